"""Builds families of series."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric

from moorage_core.columns import Column
from moorage_core.quantities import CPU, GPU, MILLI
from moorage_core.state import State

Samples = Iterable[tuple[Sequence[str], float]]


def gauge(name: str, documentation: str, labels: Sequence[str], samples: Samples) -> Metric:
    family = GaugeMetricFamily(name, documentation, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family


def in_units(resource: str, amount: float) -> float:
    """Cores, GPUs, bytes, or the resource's own unit."""
    return amount / MILLI if resource in (CPU, GPU) else amount


def amounts(state: State, row: Column, *labels: str) -> Iterator[tuple[Sequence[str], float]]:
    """Zeros too: a series that vanishes when idle breaks sums and alerts."""
    for resource, amount in zip(state.resources.keys, row.tolist(), strict=True):
        if state.resources.is_shared(resource):
            yield (*labels, resource), in_units(resource, amount)


def amounts_by(state: State, rows: Mapping[str, Column]) -> Samples:
    return (sample for label, row in rows.items() for sample in amounts(state, row, label))

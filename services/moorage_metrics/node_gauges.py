"""Measured load, and the health of nodes and queues."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage_core import limits
from moorage_core.lifecycle import HEALTH_NAMES
from moorage_core.load import SAMPLED, WIDTH, Load
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_metrics.families import gauge
from moorage_metrics.labels import Grouping
from moorage_wire.health_pb2 import HEALTH_SOUND

_UNITS = np.array([MILLI, 1, MILLI])


def load_gauges(state: State, load: Load, groups: Grouping, now_us: int) -> Iterator[Metric]:
    nodes, queues = state.nodes, state.queues
    fractions, capacity = load.of_nodes(now_us)[nodes.usable], nodes.capacity[nodes.usable, :WIDTH]
    sampled = ~np.isnan(fractions)
    in_use, offered = np.nansum(fractions * capacity, axis=0), (sampled * capacity).sum(axis=0)
    yield gauge(
        "moorage_load_ratio",
        "The fraction in use of the nodes that have a recent sample.",
        ["resource"],
        (([name], in_use[at] / offered[at]) for at, name in enumerate(SAMPLED) if offered[at]),
    )
    yield GaugeMetricFamily("moorage_nodes_sampled", "Nodes with a recent sample.", sampled.any(axis=1).sum())
    yield GaugeMetricFamily(
        "moorage_nodes_hot", "Nodes that are overloaded by use that nobody booked.", load.hot(now_us).sum()
    )

    rows = load.sampled_rows()
    uses, requests = load.of_jobs(rows, now_us), state.requests_of(rows)[:, :WIDTH]
    idle = load.gpus_idle_us(rows, now_us) >= limits.IDLE_GPU_SECONDS * 1e6
    columns = (
        np.nan_to_num(uses) / _UNITS,
        ~np.isnan(uses) * requests / _UNITS,
        idle * requests[:, GPU_COLUMN],
    )
    sums = np.zeros((queues.size, 2 * WIDTH + 1))
    add_rows(sums, state.queue_of(rows), np.column_stack(columns))
    by_queue = groups.merge(sums)
    for name, documentation, first in (
        ("moorage_queue_used", "What the queue's running jobs are measured to use.", 0),
        ("moorage_queue_measured", "What those measured jobs have requested.", WIDTH),
    ):
        series = (
            ([queue, resource], row[first + at])
            for queue, row in by_queue.items()
            for at, resource in enumerate(SAMPLED)
        )
        yield gauge(name, documentation, ["queue", "resource"], series)
    yield gauge(
        "moorage_queue_idle_gpus",
        "GPUs that the queue's jobs hold and have left idle for five minutes.",
        ["queue"],
        (([queue], row[-1] / MILLI) for queue, row in by_queue.items()),
    )


def health_gauges(state: State, groups: Grouping) -> Iterator[Metric]:
    reliability, offered = state.reliability, state.nodes.offered
    counts: Counter[int] = Counter(case.health for node, case in reliability.cases.items() if offered[node])
    counts[HEALTH_SOUND] = int(offered.sum()) - counts.total()
    yield gauge(
        "moorage_nodes_health",
        "Nodes, by what their jobs' failures tell of them.",
        ["health"],
        (([name], counts[health]) for health, name in HEALTH_NAMES.items()),
    )
    yield GaugeMetricFamily(
        "moorage_node_lowest_success_ratio",
        "The lowest estimated chance of any node to do its part for a job.",
        reliability.node_success()[offered].min(initial=1),
    )
    yield gauge(
        "moorage_queue_success_ratio",
        "The estimated chance that a job of the queue succeeds on a sound node.",
        ["queue"],
        (([name], reliability.queue_success(name)) for name in groups.own),
    )

"""The state as it stands: queues, capacity and executors."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage_core.overview import EXECUTOR_STATE_NAMES, overview
from moorage_core.quantities import CPU, GPU, MILLI
from moorage_core.state import State
from moorage_wire.model_pb2 import CORDON_CLOSED, CORDON_DRAINING


def state_gauges(state: State) -> Iterator[Metric]:
    status = overview(state)
    queues = {queue.queue.name: queue for queue in status.queues}

    def amounts(held: Mapping[str, int], *labels: str) -> Iterator[tuple[Sequence[str], float]]:
        # Zeros too: a series that vanishes when idle breaks sums and alerts.
        for resource in filter(state.resources.is_shared, state.resources.keys):
            yield (*labels, resource), held.get(resource, 0) / (MILLI if resource in (CPU, GPU) else 1)

    yield gauge(
        "moorage_queue_jobs",
        "Unfinished jobs.",
        ["queue", "state"],
        (
            ((name, job_state), getattr(queue, job_state))
            for name, queue in queues.items()
            for job_state in ("queued", "leased", "running")
        ),
    )
    yield gauge(
        "moorage_queue_allocated",
        "What the queue's jobs hold, in cores, GPUs, bytes or the resource's own unit.",
        ["queue", "resource"],
        (sample for name, queue in queues.items() for sample in amounts(queue.allocated, name)),
    )
    yield gauge(
        "moorage_queue_dominant_share_ratio",
        "The largest fraction of any one resource that the queue holds.",
        ["queue"],
        (([name], queue.dominant_share) for name, queue in queues.items()),
    )
    yield gauge(
        "moorage_queue_weight",
        "The queue's entitlement, relative to the others'.",
        ["queue"],
        (([name], queue.queue.weight) for name, queue in queues.items()),
    )
    yield gauge("moorage_capacity", "What ready executors offer.", ["resource"], amounts(status.capacity))
    yield gauge("moorage_allocated", "What jobs hold of that.", ["resource"], amounts(status.allocated))

    executors = Counter(dict.fromkeys(EXECUTOR_STATE_NAMES.values(), 0))
    nodes = executors.copy()
    for executor in status.executors:
        executors[executor.state] += 1
        nodes[executor.state] += executor.nodes
    for name, documentation, counts in (
        ("moorage_executors", "Executors.", executors),
        ("moorage_nodes", "Nodes, by their executor's state.", nodes),
    ):
        yield gauge(name, documentation, ["state"], (([key], count) for key, count in counts.items()))

    cordons = np.maximum(state.nodes.cordon, state.nodes.closed).astype(np.int64)
    for own in state.nodes.executors.values():
        if own.cordon:
            numbers = list(own.nodes.values())
            cordons[numbers] = np.maximum(cordons[numbers], own.cordon)
    cordons = cordons[state.nodes.offered]
    yield gauge(
        "moorage_nodes_cordoned",
        "Nodes on which no job may start.",
        ["cordon"],
        (
            ([name], (cordons == cordon).sum())
            for name, cordon in (("closed", CORDON_CLOSED), ("draining", CORDON_DRAINING))
        ),
    )
    yield GaugeMetricFamily("moorage_claims", "Jobs for which room is being freed.", state.claims.job.size)
    yield GaugeMetricFamily(
        "moorage_policy_revision", "The policy in force. 0 is the shipped default.", status.policy_revision
    )
    yield GaugeMetricFamily(
        "moorage_log_position", "The last commit that these series include.", status.position
    )
    yield GaugeMetricFamily("moorage_leader_epoch", "Rises with each change of leader.", status.epoch)


def gauge(
    name: str, documentation: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    family = GaugeMetricFamily(name, documentation, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family

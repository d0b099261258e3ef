"""The queues as they stand: jobs, amounts, shares and waits."""

from collections.abc import Iterator, Mapping

import numpy as np
from prometheus_client.core import Metric

from moorage_core.columns import Column
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.overview import pool_totals, share_scale, waited_for
from moorage_core.queues import amounts_of
from moorage_core.state import State
from moorage_metrics.families import amounts_by, gauge, in_units
from moorage_metrics.labels import Grouping, Labels
from moorage_wire.model_pb2 import LEASED, QUEUED, RUNNING

_UNFINISHED = [QUEUED, LEASED, RUNNING]


def group_queues(state: State, labels: Labels) -> Grouping:
    names = state.queues.names.keys
    busy = np.flatnonzero(state.queues.jobs[:, _UNFINISHED].any(axis=1))
    return labels.choose(state.queues.saved, (names[number] for number in busy.tolist()), names)


def queue_gauges(
    state: State, groups: Grouping, deserved: Mapping[str, float], now_us: int
) -> Iterator[Metric]:
    queues = state.queues
    yield gauge(
        "moorage_queue_jobs",
        "Unfinished jobs.",
        ["queue", "state"],
        (
            ((name, STATE_NAMES[job_state]), jobs[job_state])
            for name, jobs in groups.merge(queues.jobs).items()
            for job_state in _UNFINISHED
        ),
    )
    yield gauge(
        "moorage_queue_allocated",
        "What the queue's jobs hold, in cores, GPUs, bytes or the resource's own unit.",
        ["queue", "resource"],
        amounts_by(state, groups.merge(queues.used)),
    )
    yield gauge(
        "moorage_queue_requested",
        "What its queued jobs ask for.",
        ["queue", "resource"],
        amounts_by(state, groups.merge(waited_for(state))),
    )
    yield gauge(
        "moorage_queue_oldest_wait_seconds",
        "The longest wait among its queued jobs that are neither held nor waiting for other jobs.",
        ["queue"],
        (
            ([name], float(wait))
            for name, wait in groups.merge(_oldest_waits(state, now_us), np.maximum).items()
        ),
    )

    # These make no sense for several queues together.
    saved = {name: queues.saved[name] for name in groups.own}
    yield gauge(
        "moorage_queue_info",
        "1, with the queue's place in the tree.",
        ["queue", "parent", "pool"],
        (([name, queue.parent, queues.pool_of(name)], 1) for name, queue in saved.items()),
    )
    yield gauge(
        "moorage_queue_weight",
        "The queue's entitlement, relative to the others'.",
        ["queue"],
        (([name], queue.weight) for name, queue in saved.items()),
    )
    yield gauge(
        "moorage_queue_quota",
        "The quotas that are set on it.",
        ["queue", "kind", "resource"],
        (
            ([name, kind, resource], in_units(resource, amount))
            for name, queue in saved.items()
            for kind in ("guarantee", "deserved", "cap")
            for resource, amount in amounts_of(getattr(queue, kind)).items()
        ),
    )
    scales = dict(zip(state.nodes.pools.keys, share_scale(pool_totals(state)), strict=True))

    def share(name: str) -> float:
        family = [queues.names.numbers[one] for one in queues.subtree(name)]
        return float((queues.used[family].sum(axis=0) * scales.get(queues.pool_of(name), 0.0)).max())

    yield gauge(
        "moorage_queue_dominant_share_ratio",
        "The largest fraction of any one resource of its pool that the queue holds, with its children.",
        ["queue"],
        (([name], share(name)) for name in saved),
    )
    yield gauge(
        "moorage_queue_deserved_share_ratio",
        "The share that it is entitled to, given what all queues want. Only while it has queued jobs.",
        ["queue"],
        (([name], deserved[name]) for name in saved if name in deserved),
    )


def _oldest_waits(state: State, now_us: int) -> Column:
    jobs, waits = state.jobs, np.zeros(state.queues.size)
    rows = np.flatnonzero((jobs.state == QUEUED) & (jobs.gates == 0))
    np.maximum.at(waits, state.queue_of(rows), (now_us - jobs.since_us[rows]) / 1e6)
    return waits

"""The figures by which outcomes are compared. Those of waits are over the jobs that started."""

from collections import Counter
from typing import Any

import numpy as np

from moorage_core.columns import Column
from moorage_core.lifecycle import HEALTH_NAMES, MOVED, describe_end
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import MILLI
from moorage_core.simulator.outcome import REFUSED, Outcome
from moorage_wire import model_pb2 as model
from moorage_wire.health_pb2 import HEALTH_PROBING, HEALTH_QUARANTINED

Document = dict[str, Any]

# Keeps the slowdown of a very short job from swamping the mean.
SLOWDOWN_BOUND_SECONDS = 10
_WASTING = (
    model.CAUSE_PREEMPTED,
    model.CAUSE_DRAINED,
    model.CAUSE_NODE_LOST,
    model.CAUSE_GANG_RESTART,
    model.CAUSE_START_TIMEOUT,
)


def waits_and_runs(outcome: Outcome) -> tuple[Column, Column, Column]:
    """The fates that started, and the seconds before and in the last run of each, moves included."""
    last, attempts = outcome.last_attempts(), outcome.attempts
    started = np.flatnonzero(last >= 0)
    start_us, end_us = attempts.start_us[outcome.last_starts()[started]], attempts.end_us[last[started]]
    return started, (start_us - outcome.submitted_us()[started]) / SECOND_US, (end_us - start_us) / SECOND_US


def summary(outcome: Outcome) -> Document:
    attempts = outcome.attempts
    started, wait, run = waits_and_runs(outcome)
    seconds = (outcome.end_us - outcome.submitted_us().min(initial=outcome.end_us)) / SECOND_US
    # In CPU-seconds or GPU-seconds.
    work = (attempts.end_us - attempts.start_us) / SECOND_US * attempts.amount / MILLI
    room = outcome.capacity / MILLI * seconds
    preempted = attempts.cause == model.CAUSE_PREEMPTED
    names, queue = outcome.queues()
    return {
        "jobs": len(outcome.fates),
        **_waiting(wait, run),
        "utilisation": _ratio(work.sum(), room),
        "resource": outcome.resource,
        "duration_s": float(seconds),
        "refused": sum(fate.state == REFUSED for fate in outcome.fates),
        "never_started": len(outcome.fates) - started.size,
        "preemptions": int(preempted.sum()),
        "moves": int(np.isin(attempts.cause, MOVED).sum()),
        "work_lost_s": float(work[np.isin(attempts.cause, _WASTING)].sum()),
        "quarantines": _quarantines(outcome),
        "health_changes": [
            {
                "at_s": at_us / SECOND_US,
                "node": outcome.node_names[node],
                "health": HEALTH_NAMES[health],
                "reason": reason,
            }
            for at_us, node, health, reason in outcome.health_changes
        ],
        "states": dict(Counter(fate.state for fate in outcome.fates)),
        "queues": {
            name: {
                "jobs": int((queue == number).sum()),
                **_waiting(wait[queue[started] == number], run[queue[started] == number]),
                "share": _ratio(work[queue[attempts.fate] == number].sum(), room),
                "preemptions": int(preempted[queue[attempts.fate] == number].sum()),
            }
            for number, name in enumerate(names)
        },
    }


def job_records(outcome: Outcome) -> list[Document]:
    """Each job or gang, with every attempt of each member."""
    records: list[Document] = [
        {
            "name": fate.name,
            "queue": fate.queue,
            "state": fate.state,
            "reason": fate.reason,
            "submitted_s": fate.submitted_us / SECOND_US,
            "started_s": None,
            "ended_s": None,
            "attempts": [],
        }
        for fate in outcome.fates
    ]
    attempts = outcome.attempts
    reasons = {cause: describe_end(cause, None) for cause in np.unique(attempts.cause).tolist()}
    columns = *attempts[:3], attempts.start_us / SECOND_US, attempts.end_us / SECOND_US, attempts.cause
    for fate, member, node, start, end, cause in zip(*(column.tolist() for column in columns), strict=True):
        record, end, name = records[fate], end if cause else None, outcome.node_names[node]
        record["attempts"].append(
            {"rank": member, "node": name, "started_s": start, "ended_s": end, "reason": reasons[cause]}
        )
        if member == 0:
            record["started_s"], record["ended_s"] = start, end
    return records


def medians(documents: list[Any]) -> Any:
    """Of like documents, number by number. Of anything else, the first."""
    first = documents[0]
    if isinstance(first, dict):
        keys = dict.fromkeys(key for document in documents for key in document)
        return {key: medians([document[key] for document in documents if key in document]) for key in keys}
    numbers = [value for value in documents if isinstance(value, int | float)]
    if not numbers:
        return first
    median = float(np.median(numbers))
    return int(median) if isinstance(numbers[0], int) and median.is_integer() else median


def mean_between(edges_us: Column, start_us: Column, end_us: Column, amount: Column) -> Column:
    """The mean total of the amounts, each held from its start to its end, from each edge to the next."""
    times = np.concatenate((edges_us[:1], start_us, end_us, edges_us[-1:]))
    order = times.argsort(kind="stable")
    level = np.concatenate(([0.0], amount, -amount, [0.0]))[order].cumsum()
    area = np.concatenate(([0.0], (level[:-1] * np.diff(times[order])).cumsum()))
    means: Column = np.diff(np.interp(edges_us, times[order], area)) / np.diff(edges_us)
    return means


def _quarantines(outcome: Outcome) -> int:
    """A failed probe does not begin another."""
    count, latest = 0, dict[int, int]()
    for _, node, health, _ in outcome.health_changes:
        count += health == HEALTH_QUARANTINED and latest.get(node) != HEALTH_PROBING
        latest[node] = health
    return count


def _waiting(wait: Column, run: Column) -> Document:
    slowdown = np.maximum(1, (wait + run) / np.maximum(SLOWDOWN_BOUND_SECONDS, run))
    return {
        "mean_wait_s": _ratio(wait.sum(), wait.size),
        "mean_bounded_slowdown": _ratio(slowdown.sum(), wait.size),
        "p95_wait_s": float(np.percentile(wait, 95)) if wait.size else None,
        "max_wait_s": float(wait.max()) if wait.size else None,
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None

"""Turns the log's columns into one readable record per job."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from moorage_core import columns, directory
from moorage_core.columns import I8, U1, U4, Column
from moorage_core.lifecycle import (
    HEALTH_NAMES,
    NO_EXIT_CODE,
    STATE_NAMES,
    describe_end,
    for_claimant,
    queue_state_name,
    state_without_start,
)
from moorage_core.overview import EXECUTOR_STATE_NAMES
from moorage_core.quantities import format_amounts, format_duration
from moorage_core.references import format_range
from moorage_core.verbs import describe_access, describe_rights
from moorage_platform.auth import caller
from moorage_wire import access_pb2 as access
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.health_pb2 import HealthChanged

# Node number to the names of its executor and itself.
NodeNames = list[tuple[str, str]]

_CORDON_TYPES = {
    model.CORDON_NONE: "uncordoned",
    model.CORDON_CLOSED: "cordoned",
    model.CORDON_DRAINING: "draining",
}
_GATE_RECORDS: dict[tuple[int, bool], tuple[str, str]] = {
    (log.GATE_HOLD, True): ("held", ""),
    (log.GATE_HOLD, False): ("released", ""),
    (log.GATE_DEPENDENCIES, True): ("blocked", "it waits for other jobs"),
    (log.GATE_DEPENDENCIES, False): ("unblocked", "the jobs that it waited for have ended"),
}


class Rows(NamedTuple):
    """An event as records. `describe` fills in the one at an index."""

    # 0 in a record that is about no job.
    job: Column
    describe: Callable[[api.EventRecord, int], None]
    # What each does to the number of unfinished jobs.
    change: Column | int = 0


def rows_of(event: log.Event, nodes: NodeNames) -> Rows | None:
    """None for the log's own upkeep."""
    match event.WhichOneof("fact"):
        case "submitted":
            return _submitted(event.submitted)
        case "leased":
            return _leased(columns.Leased.of(event.leased), nodes)
        case "started":
            return _alike(*columns.attempts_of(event.started), "running", "")
        case "stopping":
            return _stopping(event.stopping)
        case "ended":
            return _ended(columns.Ended.of(event.ended))
        case "cancelled":
            return _cancelled(event.cancelled)
        case "gated":
            return _ranged(event.gated, *_GATE_RECORDS[event.gated.gate, event.gated.closed])
        case "reopened":
            reason = "retried by request" if event.reopened.by_request else "its gang starts again"
            return _ranged(event.reopened, "reopened", reason)._replace(change=1)
        case "amended":
            return _amended(event.amended)
        case "application_saved":
            saved = event.application_saved
            reason = f"{saved.name}@{saved.version}{', disabled' * saved.disabled}"
            return _single(api.EventRecord(type="application-saved", reason=reason))
        case "chunks_declared" | "chunks_removed":
            return _of_data(event)
        case "claimed":
            return _claimed(columns.Claimed.of(event.claimed), event.claimed.moving, nodes)
        case "unclaimed":
            jobs = columns.unpack(event.unclaimed.job, I8)
            return _alike(jobs, np.zeros(jobs.size, I8), "unclaimed", "room is no longer held for it")
        case "cordoned":
            return _cordoned(event.cordoned, nodes)
        case "health_changed" if event.health_changed.reason:
            return _health_changed(event.health_changed, nodes)
        case "policy_applied":
            policy = event.policy_applied
            reason = f"revision {policy.revision}, from {policy.origin}"
            return _single(api.EventRecord(type="policy-applied", reason=reason))
        case "pause_switched":
            pause = event.pause_switched
            return _single(api.EventRecord(type="paused" if pause.paused else "resumed", reason=pause.reason))
        case "restored":
            return _single(
                api.EventRecord(type="restored", reason=f"the next job is {event.restored.next_job}")
            )
        case "leader_elected":
            return _single(api.EventRecord(type="leader-elected", reason=event.leader_elected.leader))
        case "queue_saved":
            queue = event.queue_saved
            reason = f"{queue_state_name(queue)}, weight {queue.weight:g}"
            reason += f"; {permissions}" if (permissions := describe_access(queue.access)) else ""
            return _single(api.EventRecord(type="queue-saved", queue=queue.name, reason=reason))
        case "queue_deleted":
            return _single(api.EventRecord(type="queue-deleted", queue=event.queue_deleted.name))
        case str(fact) if fact in directory.FACTS:
            return _single(_account_record(fact.replace("_", "-"), getattr(event, fact)))
        case "executor_changed":
            change = event.executor_changed
            kind = f"executor-{EXECUTOR_STATE_NAMES[change.state]}"
            reason = f"nodes changed: {len(change.nodes)}" if change.nodes else ""
            return _single(api.EventRecord(type=kind, executor=change.executor, reason=reason))
    return None


def highest_node(event: log.Event) -> int:
    """Of those that its records name; -1 if they name none."""
    if (fact := event.WhichOneof("fact")) in ("leased", "claimed"):
        return int(columns.unpack(getattr(event, fact).node, U4).max(initial=0))
    return max(getattr(event, fact).nodes, default=-1) if fact in ("cordoned", "health_changed") else -1


def for_parent(job: int, state: int) -> str:
    """The detail of a dependency that can never hold."""
    return f"job {job} {'was ' * (state in (model.CANCELLED, model.PREEMPTED))}{STATE_NAMES[state]}"


def blames(event: log.Cancelled) -> Callable[[int], str]:
    """Gives the detail for a job, by its position among the event's jobs."""
    ends = columns.unpack(event.count, I8).cumsum()
    blamed, state = columns.unpack(event.blamed, I8), columns.unpack(event.blamed_state, U1)

    def detail(position: int) -> str:
        if not blamed.size:
            return event.detail
        row = ends.searchsorted(position, "right")
        return for_parent(int(blamed[row]), int(state[row]))

    return detail


def watched_ranges(submission: log.Event, selection: model.Selection) -> Iterator[tuple[int, int]]:
    """Its jobs that the caller may watch, in the selection's job set and queue if it names them."""
    event, asking = submission.submitted, caller.get()
    wanted = [
        selection.job_set in ("", terms.job_set)
        and selection.queue in ("", terms.queue)
        and asking.may(model.VERB_WATCH, terms.queue, submission.actor)
        for terms in event.terms
    ]
    if any(wanted):
        specs = columns.Submitted.of(event)
        own = np.array(wanted)[specs.terms_index]
        first = event.first_job + specs.size.cumsum(dtype=I8) - specs.size
        first, count = columns.as_ranges(columns.expand_ranges(first[own], specs.size[own]))
        yield from zip(first.tolist(), count.tolist(), strict=True)


def _account_record(kind: str, about: access.User | access.Group | access.Token) -> api.EventRecord:
    if isinstance(about, access.Token):
        holder = about.user or (f"executor {about.executor}" if about.executor else "a new executor")
        return api.EventRecord(type=kind, executor=about.executor, reason=f"{about.id}, for {holder}")
    facts = [about.name, describe_rights(about.rights) and f"rights: {describe_rights(about.rights)}"]
    if isinstance(about, access.User):
        facts += [f"groups: {', '.join(about.groups)}" * bool(about.groups), "disabled" * about.disabled]
    return api.EventRecord(type=kind, reason="; ".join(filter(None, facts)))


def _single(described: api.EventRecord) -> Rows:
    return Rows(np.zeros(1, I8), lambda record, _: record.MergeFrom(described))


def _alike(job: Column, attempt: Column, kind: str, reason: str) -> Rows:
    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.attempt, record.reason = kind, attempt[index], reason

    return Rows(job, describe)


def _ranged(event: log.Gated | log.Reopened, kind: str, reason: str) -> Rows:
    jobs = columns.jobs_in(event)
    return _alike(jobs, np.zeros(jobs.size, I8), kind, reason)


def _cancelled(event: log.Cancelled) -> Rows:
    blame, kind = blames(event), STATE_NAMES[state_without_start(event.cause)]

    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.reason = kind, describe_end(event.cause, None, blame(index))

    return Rows(columns.jobs_in(event), describe, -1)


def _of_data(event: log.Event) -> Rows | None:
    """What jobs declare is part of their success."""
    if name := event.chunks_declared.registration.name:
        return _single(api.EventRecord(type="data-registered", reason=name))
    if event.HasField("chunks_removed"):
        gone = event.chunks_removed
        return _single(
            api.EventRecord(type="data-removed", reason=gone.name or format_range(gone.first, gone.count))
        )
    return None


def _amended(event: log.Amended) -> Rows:
    terms_index = np.repeat(columns.unpack(event.terms_index, U4), columns.unpack(event.count, I8))
    reasons = [
        f"priority {terms.priority}, {format_amounts(terms.shape.requests)}"
        + (f", time limit {format_duration(terms.time_limit_us / 1e6)}" if terms.time_limit_us else "")
        for terms in event.terms
    ]

    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.reason = "amended", reasons[terms_index[index]]

    return Rows(columns.jobs_in(event), describe)


def _submitted(event: log.Submitted) -> Rows:
    specs = columns.Submitted.of(event)
    terms_index = np.repeat(specs.terms_index, specs.size)
    jobs = event.first_job + np.arange(terms_index.size)
    held = columns.in_ranges(jobs, columns.unpack(event.held.first, I8), columns.unpack(event.held.count, I8))

    def describe(record: api.EventRecord, index: int) -> None:
        terms = event.terms[terms_index[index]]
        record.type, record.queue, record.job_set = "submitted", terms.queue, terms.job_set
        if held[index]:
            record.reason = "held"

    return Rows(jobs, describe, 1)


def _leased(leased: columns.Leased, nodes: NodeNames) -> Rows:
    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.attempt = "leased", leased.attempt[index]
        record.executor, record.node = nodes[leased.node[index]]
        if devices := int(leased.devices[index]):
            record.gpus.extend(columns.device_list(devices))

    return Rows(leased.job, describe)


def _stopping(event: log.Stopping) -> Rows:
    (job, attempt), claimant = columns.attempts_of(event), columns.unpack(event.claimant, I8)

    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.attempt = "stopping", attempt[index]
        record.reason = describe_end(
            event.cause, None, for_claimant(claimant[index]) if claimant.size else ""
        )

    return Rows(job, describe)


def _claimed(claimed: columns.Claimed, moving: bool, nodes: NodeNames) -> Rows:
    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.reason = (
            "claimed",
            "room is held for its move" if moving else "room is being freed for it",
        )
        record.executor, record.node = nodes[claimed.node[index]]

    return Rows(claimed.job, describe)


def _cordoned(event: log.Cordoned, nodes: NodeNames) -> Rows:
    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.executor = _CORDON_TYPES[event.cordon], event.executor
        if event.nodes:
            record.node = nodes[event.nodes[index]][1]

    return Rows(np.zeros(len(event.nodes) or 1, I8), describe)


def _health_changed(event: HealthChanged, nodes: NodeNames) -> Rows:
    def describe(record: api.EventRecord, index: int) -> None:
        record.type, record.reason = f"node-{HEALTH_NAMES[event.case.health]}", event.reason
        record.executor, record.node = nodes[event.nodes[index]]

    return Rows(np.zeros(len(event.nodes), I8), describe)


def _ended(ended: columns.Ended) -> Rows:
    def describe(record: api.EventRecord, index: int) -> None:
        state, code = int(ended.state[index]), int(ended.exit_code[index])
        record.type = "requeued" if state == model.QUEUED else STATE_NAMES[state]
        record.attempt = ended.attempt[index]
        if code != NO_EXIT_CODE:
            record.exit_code = code
        if state != model.SUCCEEDED:
            record.reason = describe_end(int(ended.cause[index]), code, ended.detail.get(index, ""))

    return Rows(ended.job, describe, np.where(ended.state == model.QUEUED, 0, -1))

"""Turns the events that Armada's executor sends into reports."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moorage_armada.ids import Ids
from moorage_core import limits
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_wire import armada_executor_pb2 as wire
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model

_BY_KIND = {
    wire.FAILURE_BY_EVICTION: model.CAUSE_EVICTED,
    wire.FAILURE_OF_MEMORY: model.CAUSE_OUT_OF_MEMORY,
    wire.FAILURE_BY_DEADLINE: model.CAUSE_TIME_LIMIT,
}
# The faults that the executor itself finds have this category.
_OWN_CATEGORY = "internal"
_BY_SUBCATEGORY = {
    "active-deadline": model.CAUSE_TIME_LIMIT,
    "externally-deleted": model.CAUSE_EVICTED,
    "pod-missing": model.CAUSE_EVICTED,
    "stuck-terminating": model.CAUSE_EXIT_UNKNOWN,
    "issue-handler-error": model.CAUSE_EXIT_UNKNOWN,
}
_NEVER_RAN = ("StartError", "ContainerCannotRun")
_CONTAINERS_KEPT = 16


class Entry(NamedTuple):
    """One entry of Reports."""

    job: int
    attempt: int
    started_us: int = 0
    ended_us: int = 0
    cause: model.Cause = model.CAUSE_UNSPECIFIED
    exit_code: int = NO_EXIT_CODE
    detail: str = ""
    pod: model.PodReport | None = None


def entries_of(events: wire.RunEvents, ids: Ids, now_us: int) -> Iterator[Entry]:
    """Passes over what changes no attempt, and the runs of other installations."""
    for job_set in events.job_sets:
        for event in job_set.events:
            kind = event.WhichOneof("kind")
            if kind is None or not (key := ids.attempt_of(getattr(event, kind).run)):
                continue
            seconds, nanos = event.time.seconds, event.time.nanos
            time_us = min(seconds * 1_000_000 + max(nanos, 0) // 1000, now_us) if seconds > 0 else now_us
            if kind == "running":
                yield Entry(*key, time_us)
            elif kind == "succeeded":
                # A short pod may never have been seen running. The start counts only if it is the first.
                yield Entry(*key, time_us, time_us, model.CAUSE_EXITED, 0)
            elif event.addresses.addresses:
                yield Entry(*key, pod=model.PodReport(addresses=event.addresses.addresses))
            elif error := next((one for one in event.errors.errors if one.terminal), None):
                yield _ended_by(error, Entry(*key, ended_us=time_us))


def in_batches(entries: Sequence[Entry]) -> Iterator[protocol.Reports]:
    """Each fits in a command."""
    reports, size = protocol.Reports(), 0
    for entry in entries:
        if entry.detail:
            reports.detail[len(reports.job)] = entry.detail[: limits.DETAIL_LENGTH]
        if entry.pod is not None:
            reports.pods[len(reports.job)].CopyFrom(entry.pod)
            size += entry.pod.ByteSize() + 4 * limits.DETAIL_LENGTH
        for name in ("job", "attempt", "started_us", "ended_us", "cause", "exit_code"):
            getattr(reports, name).append(getattr(entry, name))
        size += 64 + min(len(entry.detail), limits.DETAIL_LENGTH)
        if size > limits.COMMIT_BYTES // 2:
            yield reports
            reports, size = protocol.Reports(), 0
    if reports.job:
        yield reports


def _ended_by(error: wire.RunError, entry: Entry) -> Entry:
    pod = model.PodReport(
        category=error.category[: limits.NAME_LENGTH], subcategory=error.subcategory[: limits.NAME_LENGTH]
    )
    if error.HasField("returned"):
        message = error.returned.message
        # Every attempt's pod has the same name, and the executor removes the last one only on meeting it.
        is_blameless = not error.returned.attempted or message.endswith("already exists")
        cause = model.CAUSE_UNPLACED if is_blameless else model.CAUSE_RETURNED
        return entry._replace(cause=cause, detail=message, pod=pod)

    failure = error.failure
    for one in failure.containers[:_CONTAINERS_KEPT]:
        pod.containers.add(
            name=one.metadata.name[: limits.NAME_LENGTH],
            exit_code=one.exit_code,
            reason=one.reason[: limits.NAME_LENGTH],
            message=one.message[: limits.DETAIL_LENGTH],
        )
    failed = [one for one in failure.containers if one.exit_code]
    culprit = max(failed, key=lambda one: one.kind == wire.FAILURE_OF_MEMORY, default=None)
    ran = any(one.reason not in _NEVER_RAN for one in failure.containers)
    if failure.kind in _BY_KIND:
        cause = _BY_KIND[failure.kind]
    elif error.category == _OWN_CATEGORY and error.subcategory in _BY_SUBCATEGORY:
        cause = _BY_SUBCATEGORY[error.subcategory]
    elif culprit is None or culprit.reason in _NEVER_RAN:
        cause = model.CAUSE_START_FAILED
    else:
        cause = model.CAUSE_EXITED
    return entry._replace(
        started_us=entry.ended_us if ran else 0,
        cause=cause,
        exit_code=culprit.exit_code if culprit else NO_EXIT_CODE,
        detail=failure.message.strip(),
        pod=pod,
    )

"""Tells what the log says of a job set's jobs as Armada's events, in Armada's order."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from armada_client.armada import event_pb2 as events

from moorage_api.records import NodeNames
from moorage_armada import classes
from moorage_armada.failures import CATEGORIES, CAUSES
from moorage_armada.ids import Ids
from moorage_armada.leasing import pod_name
from moorage_armada.submissions import describe_job, first_container
from moorage_core import columns
from moorage_core.columns import I8, NO_COLUMN, U4, Column, unpack
from moorage_core.lifecycle import FAILURES, HANDED_BACK, NO_EXIT_CODE, describe_end, for_claimant
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# The name of an EventMessage's variant, and its fields beyond those that all have.
_Told = tuple[str, dict[str, Any]]
# Given a job, and its row in the log's event.
_Teller = Callable[["Subject", int], Iterable[_Told]]

_EVENTS_PER_ROW = 2
_SETBACKS = (*FAILURES, model.CAUSE_NODE_LOST, model.CAUSE_EVICTED)
_ASKED_FOR = (model.CAUSE_CANCELLED, model.CAUSE_PREEMPTED)


class Place(NamedTuple):
    """Of an event in the log. It depends on nothing but the log, and so is the same for every reader."""

    position: int
    event: int
    line: int


class Subject:
    """What later events repeat of an unfinished job."""

    __slots__ = ("container", "id", "is_recalled", "may_be_vacant", "namespace", "notes", "places")

    def __init__(self, job_id: str, spec: model.JobSpec, places: dict[int, tuple[str, str]]) -> None:
        self.id, self.namespace, self.container = job_id, spec.pod.namespace, first_container(spec)
        # The executor and node of each attempt.
        self.places = places
        # By kind, the latest with who caused it.
        self.notes: dict[str, tuple[str, log.Note]] = {}
        # Known only from the read model, which tells how it is now, and not how it was.
        self.is_recalled = self.may_be_vacant = False

    def note(self, kind: str) -> tuple[str, log.Note]:
        return self.notes.pop(kind, ("", log.Note()))

    def whereabouts(self, attempt: int) -> dict[str, str]:
        executor, node = self.places.get(attempt, ("", ""))
        pod = {"pod_name": pod_name(self.id), "pod_namespace": self.namespace} if self.namespace else {}
        return {"cluster_id": executor, "node_name": node, **pod}


def jobs_of(event: log.Event) -> Column:
    """Those that Armada has an event for, one for each row."""
    match fact := event.WhichOneof("fact"):
        case "leased" | "started" | "stopping" | "ended":
            return unpack(getattr(event, fact).job, I8)
        case "cancelled" | "noted" | "reopened":
            return columns.jobs_in(getattr(event, fact))
        case "amended" if event.amended.is_reprioritized:
            return columns.jobs_in(event.amended)
        case "submitted":
            first = event.submitted.first_job
            return np.arange(first, first + int(unpack(event.submitted.count, U4).sum()))
        case "joined":
            return columns.members_in(event.joined)
    return NO_COLUMN


class Narrator:
    def __init__(
        self, ids: Ids, selection: model.Selection, pool: str, nodes: NodeNames, after: Place
    ) -> None:
        self._ids, self._pool, self._nodes, self._after = ids, pool, nodes, after
        self._queue, self._job_set = selection.queue, selection.job_set
        # None for one that has no events: a vacant place, or a job that is run again after its last.
        self.subjects: dict[int, Subject | None] = {}
        self._has_reopened = False

    def strangers(self, jobs: Column) -> list[int]:
        return [number for number in jobs.tolist() if number not in self.subjects]

    def recall(self, job: api.Job) -> None:
        places = {one.number: (one.executor, one.node) for one in job.attempts}
        subject = self.subjects[job.id] = Subject(self._ids.job(job.id), job.spec, places)
        subject.is_recalled, subject.may_be_vacant = True, bool(job.spec.scheduling.gang_id)

    def lacks_past(self, event: log.Event, rows: Column, jobs: Column) -> bool:
        """Whether a gang's member may not have come yet, or who stopped a job, and why, is not known."""
        if event.HasField("ended"):
            stopped = jobs[np.isin(columns.Ended.of(event.ended).cause[rows], _ASKED_FOR)].tolist()
            return any(one and one.is_recalled and not one.notes for one in map(self.subjects.get, stopped))
        if event.HasField("noted") or event.HasField("amended"):
            return any(one and one.may_be_vacant for one in map(self.subjects.get, jobs.tolist()))
        return False

    def arrivals(
        self,
        place: Place,
        commit: log.Commit,
        event: log.Event,
        rows: Column,
        jobs: Column,
        specs: Iterable[model.JobSpec],
    ) -> Iterator[bytes]:
        common = self._common(commit)
        job = events.JobSubmittedEvent().job
        job.queue, job.job_set_id, job.owner = self._queue, self._job_set, event.actor
        job.created.FromMicroseconds(commit.time_us)
        shared = job.SerializeToString()
        for row, number, spec in zip(rows.tolist(), jobs.tolist(), specs, strict=True):
            if spec.vacant:
                self.subjects[number] = None
                continue
            subject = self.subjects[number] = Subject(self._ids.job(number), spec, {})
            job.ParseFromString(shared)
            job.id = subject.id
            describe_job(job, spec, spec.scheduling.priority)
            yield from self._encoded(
                place, row, subject, common, (("submitted", {"job": job}), ("queued", {}))
            )

    def changes(
        self, place: Place, commit: log.Commit, event: log.Event, rows: Column, jobs: Column
    ) -> Iterator[bytes]:
        fact, common = event.WhichOneof("fact"), self._common(commit)
        if fact == "reopened":
            self.subjects |= dict.fromkeys(jobs.tolist())
            self._has_reopened = True
            return
        tell: _Teller = getattr(self, f"_{fact}")(getattr(event, str(fact)), event.actor)
        final = unpack(event.ended.state, columns.U1) != model.QUEUED if fact == "ended" else None
        for row, number in zip(rows.tolist(), jobs.tolist(), strict=True):
            if subject := self.subjects[number]:
                yield from self._encoded(place, row, subject, common, tell(subject, row))
                if fact == "cancelled" or (final is not None and final[row]):
                    del self.subjects[number]

    def _common(self, commit: log.Commit) -> bytes:
        """Every variant has these under the same numbers."""
        common = events.JobQueuedEvent(queue=self._queue, job_set_id=self._job_set)
        common.created.FromMicroseconds(commit.time_us)
        return common.SerializeToString()

    def _encoded(
        self, place: Place, row: int, subject: Subject, common: bytes, told: Iterable[_Told]
    ) -> Iterator[bytes]:
        position, event, _ = place
        for line, (kind, fields) in enumerate(told, row * _EVENTS_PER_ROW):
            if (position, event, line) > self._after:
                message = events.EventStreamMessage(
                    id=f"{position}:{event}:{line}:{self._has_reopened:d}",
                    message={kind: {"job_id": subject.id, **fields}},  # type: ignore[arg-type]
                )
                getattr(message.message, kind).MergeFromString(common)
                yield message.SerializeToString()

    def _leased(self, fact: log.Leased, _: str) -> _Teller:
        attempts, nodes = unpack(fact.attempt, U4).tolist(), unpack(fact.node, U4).tolist()

        def tell(job: Subject, row: int) -> Iterable[_Told]:
            job.places = {attempts[row]: self._nodes[nodes[row]]}
            pending = job.whereabouts(attempts[row]) | {"pool": self._pool}
            del pending["node_name"]
            return ("leased", {"cluster_id": pending["cluster_id"], "pool": self._pool}), ("pending", pending)

        return tell

    def _started(self, fact: log.Started, _: str) -> _Teller:
        attempts = unpack(fact.attempt, U4).tolist()
        return lambda job, row: [("running", job.whereabouts(attempts[row]) | {"pool": self._pool})]

    def _stopping(self, fact: log.Stopping, actor: str) -> _Teller:
        claimants = unpack(fact.claimant, I8)

        def tell(job: Subject, row: int) -> Iterable[_Told]:
            if claimants.size:
                job.notes["preempt"] = "", log.Note(preempt=for_claimant(int(claimants[row])))
            if fact.cause == model.CAUSE_CANCELLED:
                yield (
                    "cancelling",
                    _request(actor, job.notes.setdefault("cancel", (actor, log.Note()))[1].cancel),
                )

        return tell

    def _cancelled(self, fact: log.Cancelled, actor: str) -> _Teller:
        def tell(job: Subject, _: int) -> Iterable[_Told]:
            if fact.cause == model.CAUSE_REJECTED:
                return [_failure(job, 0, fact.cause, NO_EXIT_CODE, job.note("rejection")[1].rejection)]
            if fact.detail:
                return [_failure(job, 0, fact.cause, NO_EXIT_CODE, fact.detail)]
            asked = _request(
                actor,
                job.note("cancel")[1].cancel
                if fact.cause == model.CAUSE_CANCELLED
                else describe_end(fact.cause, None),
            )
            return ("cancelling", asked), ("cancelled", asked)

        return tell

    def _amended(self, fact: log.Amended, actor: str) -> _Teller:
        fields = {"new_priority": classes.to_armada(fact.terms[0].priority), "requestor": actor}
        return lambda _, __: [("reprioritized", fields)]

    def _noted(self, fact: log.Noted, actor: str) -> _Teller:
        note = log.Note.FromString(fact.note.SerializeToString())
        kind = str(note.WhichOneof("about"))

        def tell(job: Subject, _: int) -> Iterable[_Told]:
            job.notes[kind] = actor, note
            if kind == "preempt":
                yield "preempting", _request(actor, note.preempt)
            elif kind == "priority":
                yield "reprioritizing", {"new_priority": classes.to_armada(note.priority), "requestor": actor}
            elif note.pod.addresses:
                yield (
                    "ingress_info",
                    {**job.whereabouts(note.attempt), "ingress_addresses": note.pod.addresses},
                )

        return tell

    def _ended(self, fact: log.Ended, _: str) -> _Teller:
        ended = columns.Ended.of(fact)
        states = ended.state.tolist()

        def tell(job: Subject, row: int) -> Iterable[_Told]:
            if states[row] == model.SUCCEEDED:
                return [("succeeded", {})]
            attempt, cause, code = (
                int(column[row]) for column in (ended.attempt, ended.cause, ended.exit_code)
            )
            run_id = self._ids.run(int(ended.job[row]), attempt)
            return _unsuccessful(job, run_id, attempt, states[row], cause, code, ended.detail.get(row, ""))

        return tell


def _request(actor: str, reason: str) -> dict[str, str]:
    return {"requestor": actor, "reason": reason}


def _unsuccessful(
    job: Subject, run_id: str, attempt: int, state: int, cause: int, exit_code: int, detail: str
) -> Iterator[_Told]:
    executor, reason = job.whereabouts(attempt)["cluster_id"], describe_end(cause, exit_code, detail)
    if state == model.CANCELLED:
        actor, note = job.note("cancel")
        if cause != model.CAUSE_CANCELLED:
            yield "cancelling", _request("", reason)
        yield "cancelled", _request(actor, note.cancel if cause == model.CAUSE_CANCELLED else reason)
        return
    if state == model.PREEMPTED:
        actor, note = job.note("preempt")
        detail = note.preempt
        yield "preempted", {"cluster_id": executor, "run_id": run_id, **_request(actor, detail)}
    elif cause == model.CAUSE_NODE_LOST:
        yield "lease_expired", {}
    elif cause in HANDED_BACK or (state == model.QUEUED and cause not in _SETBACKS):
        attempted = cause != model.CAUSE_UNPLACED
        yield "lease_returned", {"cluster_id": executor, "reason": reason, "run_attempted": attempted}
    if state != model.QUEUED or cause in _SETBACKS:
        yield _failure(job, attempt, cause, exit_code, detail, retryable=state == model.QUEUED)


def _failure(
    job: Subject, attempt: int, cause: int, exit_code: int, detail: str, retryable: bool = False
) -> _Told:
    pod, kind = job.note("pod")[1].pod, CAUSES.get(cause, events.Error)
    containers = pod.containers[:]
    if not containers and exit_code != NO_EXIT_CODE:
        word = "OOMKilled" if kind == events.OOM else "Error"
        containers = [model.ContainerEnd(name=job.container, exit_code=exit_code, reason=word)]
    category, subcategory = (
        (pod.category, pod.subcategory) if pod.category else CATEGORIES.get(cause, ("", ""))
    )
    statuses = [
        events.ContainerStatus(
            name=one.name,
            exitCode=one.exit_code,
            reason=one.reason,
            message=one.message,
            cause=events.OOM if one.reason == "OOMKilled" else events.Error,
        )
        for one in containers
    ]
    return "failed", {
        **(job.whereabouts(attempt) if attempt else {}),
        "reason": "Lease expired"
        if cause == model.CAUSE_NODE_LOST
        else describe_end(cause, exit_code, detail),
        "cause": kind,
        "container_statuses": statuses,
        "exit_codes": {one.name: one.exit_code for one in containers},
        "failure_category": category,
        "failure_subcategory": subcategory,
        "retryable": retryable,
    }

"""Compares what clients were told, what ran, and the log. It shares no logic with the services."""

import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from moorage import Event
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from ops.faults.cluster import EXECUTORS, SLOTS
from ops.faults.load import Told
from tests.support.log_checker import LogChecker, Violation

_STATES: dict[int, str] = {model.SUCCEEDED: "succeeded", model.CANCELLED: "cancelled", model.FAILED: "failed"}
_WATCHED = {"submitted", "requeued", "leased", "running", *_STATES.values()}


class Mark(NamedTuple):
    """A line that a job wrote."""

    kind: str
    spec: int
    job: int
    attempt: int
    executor: str

    @classmethod
    def read(cls, line: str) -> "Mark":
        kind, spec, job, attempt, sandbox = line.split(maxsplit=4)
        executor = next(name for name in EXECUTORS if f"/{name}/" in sandbox)
        return cls(kind, int(spec), int(job), int(attempt), executor)


def findings(
    told: Told, marks: Sequence[Mark], commits: Sequence[log.Commit], listed: Mapping[int, str]
) -> dict[str, list[str]]:
    """For each promise, how it was broken. `listed` is each job's state in the read model."""
    checker = LogChecker()
    try:
        for commit in commits:
            checker.add(commit)
    except Violation as violation:
        return {"the log breaks an invariant": [str(violation)]}
    logged = {job.number: _STATES.get(job.state, "unfinished") for job in checker.jobs.values()}
    starts = [mark for mark in marks if mark.kind == "start"]
    return {
        "acknowledged jobs lost": list(_lost(told, marks, logged)),
        "jobs that nobody asked for": list(_unasked(told, starts, logged)),
        "attempts started twice": [
            f"attempt {attempt} of job {job}"
            for (job, attempt), times in Counter((mark.job, mark.attempt) for mark in starts).items()
            if times > 1
        ],
        "nodes overfilled": list(_overfilled(marks)),
        "healthy jobs killed": [
            f"job {job.number} is {logged[job.number]} after {job.attempt} attempts"
            for job in checker.jobs.values()
            if job.attempt > 1 or (job.state != model.SUCCEEDED and job.number not in told.cancelled)
        ],
        "gaps or repeats in a watcher's stream": [
            f"{name}: {fault}" for name, seen in told.watched.items() for fault in _misread(seen, commits)
        ],
        "jobs listed otherwise than logged": [
            f"job {job} is {logged.get(job)}, and listed as {listed.get(job)}"
            for job in sorted(logged.keys() | listed.keys())
            if logged.get(job) != listed.get(job)
        ],
    }


def _lost(told: Told, marks: Sequence[Mark], logged: Mapping[int, str]) -> Iterator[str]:
    ended = {(mark.spec, mark.job) for mark in marks if mark.kind == "end"}
    for spec, jobs in told.submitted.items():
        for job in jobs:
            if job not in logged:
                yield f"job {job} is not in the log"
            elif (spec, job) not in ended and not (job in told.cancelled and logged[job] == "cancelled"):
                yield f"job {job} is {logged[job]}, but spec {spec} never ran to its end under that number"


def _unasked(told: Told, starts: Sequence[Mark], logged: Mapping[int, str]) -> Iterator[str]:
    """A spec whose submit was never answered may have made jobs, but only once."""
    acknowledged = {job for jobs in told.submitted.values() for job in jobs}
    in_doubt: defaultdict[int, set[int]] = defaultdict(set)
    for mark in starts:
        if mark.spec in told.in_doubt:
            in_doubt[mark.spec].add(mark.job)
        elif mark.job not in told.submitted[mark.spec]:
            yield f"spec {mark.spec} ran as job {mark.job} too"
    for spec, jobs in in_doubt.items():
        if max(jobs) - min(jobs) >= len(jobs):
            yield f"spec {spec} ran as jobs {sorted(jobs)}"
    for job in sorted(logged.keys() - acknowledged.union(*in_doubt.values())):
        yield f"job {job} is in the log"


def _overfilled(marks: Sequence[Mark]) -> Iterator[str]:
    """Each job takes one slot. One that was stopped leaves no end, and is left to the log's check."""
    ended = {(mark.job, mark.attempt) for mark in marks if mark.kind == "end"}
    running: Counter[str] = Counter()
    for mark in marks:
        if (mark.job, mark.attempt) in ended:
            running[mark.executor] += 1 if mark.kind == "start" else -1
            if mark.kind == "start" and running[mark.executor] > SLOTS:
                yield f"{mark.executor} ran {running[mark.executor]} jobs once job {mark.job} had started"


def _misread(seen: Sequence[Event], commits: Sequence[log.Commit]) -> Iterator[str]:
    places = [tuple(map(int, event.id.split("."))) for event in seen]
    if places != sorted(set(places)):
        yield "its ids repeat or go back"
    got = [(int(event.id.split(".")[0]), event.type, event.job) for event in seen if event.type in _WATCHED]
    owed = list(job_records(commits))
    if got != owed:
        at = next((n for n, pair in enumerate(zip(got, owed, strict=False)) if pair[0] != pair[1]), None)
        yield f"it got {len(got)} of {len(owed)} records" if at is None else f"{got[at]} for {owed[at]}"


def job_records(commits: Sequence[log.Commit]) -> Iterator[tuple[int, str, int]]:
    """The position, type and job of each change of a job's state."""
    for position, commit in enumerate(commits, 1):
        for event in commit.events:
            match fact := event.WhichOneof("fact"):
                case "submitted":
                    first, count = event.submitted.first_job, sum(_column(event.submitted.count, "I"))
                    yield from ((position, "submitted", job) for job in range(first, first + count))
                case "leased" | "started":
                    kind = "leased" if fact == "leased" else "running"
                    yield from ((position, kind, job) for job in _column(getattr(event, fact).job))
                case "ended":
                    for job, state in zip(_column(event.ended.job), event.ended.state, strict=True):
                        yield position, _STATES.get(state, "requeued"), job
                case "cancelled":
                    ranges = zip(_column(event.cancelled.first), _column(event.cancelled.count), strict=True)
                    for first, count in ranges:
                        yield from ((position, "cancelled", job) for job in range(first, first + count))


def _column(data: bytes, code: str = "q") -> list[int]:
    return [value for (value,) in struct.iter_unpack(f"<{code}", data)]

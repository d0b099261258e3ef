"""What a run of commits does to the tables, merged so that each job is written once."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moorage_core import columns
from moorage_core.columns import I8, Column
from moorage_ingester.levels import LevelChanges
from moorage_ingester.moves import AttemptMove, JobRows, Move, NewTerms
from moorage_ingester.rows import JOB, NO_ATTEMPT, joined_rows
from moorage_ingester.submissions import SpecColumns, Submission, TermsRows, describe_spec
from moorage_platform.database import Level, storable, text_key
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_OF_ATTEMPTS = ("leased", "started", "stopping", "ended")
_OF_RANGES = ("cancelled", "reopened", "amended", "gated")
# Its place in a traceparent.
_TRACE_ID = slice(3, 35)
_QUEUED_JOB = np.array(
    [tuple({**NO_ATTEMPT, "state": model.QUEUED}.get(name, 0) for name in JOB.names or ())], JOB
)


class Rows(NamedTuple):
    """New rows for the tables of the same names."""

    submissions: Sequence[Submission]
    jobs: Column
    earlier_attempts: Column
    details: Sequence[tuple[int, int, str]]


class Changes:
    def __init__(self) -> None:
        self._submissions: list[Submission] = []
        # Each with its time.
        self.executors: list[tuple[int, log.ExecutorChanged]] = []
        self.policies: list[log.PolicyApplied] = []
        self.dependencies: list[log.Dependencies] = []
        self.levels = LevelChanges()
        self.terms = TermsRows()
        # By job, the specs that take vacant places.
        self.members: dict[int, SpecColumns] = {}
        self.notes: list[tuple[int, int, int, str, bytes]] = []
        self._rejections: list[tuple[int, int, str]] = []
        # Why queued jobs have failed, by key.
        self.reasons: dict[int, str] = {}
        self.spec_bytes = 0
        self._new_jobs: list[Column] = []
        self._moves: list[tuple[int, Move]] = []

    def add(self, event: log.Event, time_us: int, specs: Sequence[model.JobSpec] = ()) -> None:
        """`specs` is the block that the event refers to, or empty if that is gone."""
        fact = event.WhichOneof("fact")
        if fact == "submitted":
            trace_id = event.traceparent[_TRACE_ID]
            self._add_submitted(event.submitted, event.actor, time_us, trace_id, specs)
            if event.submitted.HasField("dependencies"):
                self.dependencies.append(event.submitted.dependencies)
            if event.submitted.held.first:
                self._moves.append((time_us, event.submitted.held))
        elif fact == "joined":
            entries = columns.unpack(event.joined.entry, columns.U4).tolist()
            for job, entry in zip(columns.members_in(event.joined).tolist(), entries, strict=True):
                self.members[job] = describe_spec(specs, entry)
                self.spec_bytes += len(self.members[job][2])
        elif fact == "noted":
            self._add_note(event.noted, event.actor, time_us)
        elif fact == "executor_changed":
            self.executors.append((time_us, event.executor_changed))
        elif fact == "policy_applied":
            self.policies.append(event.policy_applied)
        elif fact == "amended":
            keys = [self.terms.key_of(terms) for terms in event.amended.terms]
            self._moves.append((time_us, NewTerms(event.amended, keys)))
        elif fact == "gated":
            # What a job waits for otherwise is the scheduler's to say.
            if event.gated.gate == log.GATE_HOLD:
                self._moves.append((time_us, event.gated))
        elif fact in _OF_ATTEMPTS or fact in _OF_RANGES:
            self._moves.append((time_us, getattr(event, fact)))
            if fact == "cancelled" and (reason := event.cancelled.detail):
                self.reasons[text_key(reason)] = storable(reason)

    def touched_ranges(self) -> tuple[list[int], list[int]]:
        """The lowest and highest numbers of the ranges of stored jobs that `fold` needs."""
        first, count = self._moved_ranges
        order = first.argsort()
        low, high = first[order], np.maximum.accumulate((first + count - 1)[order])
        if self._submissions:
            oldest_new = self._submissions[0][0]
            low, high = low[low < oldest_new], np.minimum(high[low < oldest_new], oldest_new - 1)
        if not low.size:
            return [], []
        gaps = low[1:] > high[:-1] + 1
        return low[np.append(True, gaps)].tolist(), high[np.append(gaps, True)].tolist()

    def fold(self, stored: Column) -> Rows:
        """The rows that replace `stored`, and the new ones."""
        first, count = self._moved_ranges
        jobs = joined_rows([stored.take(stored["id"].argsort()), *self._new_jobs])
        table = JobRows(_split(jobs, np.concatenate((first, first + count))), self.levels)
        for time_us, move in self._moves:
            table.apply(move, time_us)
        table.count_passages()
        details = table.details + self._rejections
        return Rows(self._submissions, table.jobs, joined_rows(table.earlier_attempts), details)

    def _add_note(self, event: log.Noted, actor: str, time_us: int) -> None:
        note = event.note
        if note.rejection:
            self._rejections += (
                (job, 0, storable(note.rejection)) for job in columns.jobs_in(event).tolist()
            )
        elif note.HasField("cancel") or note.preempt or note.pod.addresses:
            first, count = (columns.unpack(column, I8) for column in (event.first, event.count))
            rest = time_us, storable(actor), note.SerializeToString()
            self.notes += (
                (*span, *rest) for span in zip(first.tolist(), (first + count - 1).tolist(), strict=True)
            )

    def _add_submitted(
        self, event: log.Submitted, user: str, time_us: int, trace_id: str, specs: Sequence[model.JobSpec]
    ) -> None:
        rows, submitter = columns.Submitted.of(event), storable(user)
        texts = [
            (storable(terms.queue), storable(terms.job_set), submitter, storable(terms.priority_class.name))
            for terms in event.terms
        ]
        keys = [
            (text_key(terms.queue), text_key(terms.job_set), self.terms.key_of(terms))
            for terms in event.terms
        ]
        starts, head = event.first_job + rows.size.cumsum(dtype=I8) - rows.size, rows.heads()
        jobs = _QUEUED_JOB.repeat(starts.size)
        jobs["id"] = jobs["first_job"] = starts
        jobs["last_id"], jobs["group_first"] = starts + rows.size - 1, starts[head]
        jobs["queue_key"], jobs["set_key"], jobs["terms_key"] = np.array(keys, I8)[rows.terms_index].T
        jobs["user_key"], jobs["name_key"] = text_key(user), rows.name_hash.view(I8)[head]
        self._new_jobs.append(jobs)
        self.levels.add([(time_us, Level.QUEUED, 1)], [np.arange(jobs.size)], jobs)
        table = (*rows[:3], starts, starts[head], np.bincount(head, rows.size).astype(I8)[head])
        for entry, terms, size, first, group_first, group_size in zip(
            *(column.tolist() for column in table), strict=True
        ):
            spec = describe_spec(specs, entry)
            self._submissions.append(
                (first, time_us, size, *texts[terms], group_first, group_size, trace_id, *spec)
            )
            self.spec_bytes += len(spec[2]) + len(spec[3])

    @cached_property
    def _moved_ranges(self) -> tuple[Column, Column]:
        """Once all events are added: each range that is moved, and each other moved job as a range of one."""
        ranged = [move for _, move in self._moves if not isinstance(move, AttemptMove)]
        singles = _joined(move.job for _, move in self._moves if isinstance(move, AttemptMove))
        return (
            np.concatenate((singles, _joined(move.first for move in ranged))),
            np.concatenate((np.ones_like(singles), _joined(move.count for move in ranged))),
        )


def spec_block_of(event: log.Event) -> int:
    """0 if it brings no specs."""
    return event.submitted.spec_block or event.joined.spec_block


def rows_changed(event: log.Event) -> int:
    """At most."""
    fact = event.WhichOneof("fact")
    if fact == "submitted":
        return len(event.submitted.entry) // columns.U4.itemsize
    if fact in _OF_RANGES:
        return int(columns.unpack(getattr(event, fact).count, I8).sum())
    return len(getattr(event, fact).job) // I8.itemsize if fact in _OF_ATTEMPTS else 0


def _joined(packed: Iterable[bytes]) -> Column:
    return columns.unpack(b"".join(packed), I8)


def _split(jobs: Column, cuts: Column) -> Column:
    """Divides rows that stand for several jobs, so that a row begins at each of `cuts`."""
    if not (jobs["last_id"] > jobs["id"]).any():
        return jobs
    starts = np.unique(np.concatenate((jobs["id"], cuts)))
    parents = jobs["id"].searchsorted(starts, side="right") - 1
    inside = (parents >= 0) & (starts <= jobs["last_id"][parents])
    parts: Column = jobs[parents[inside]]
    parts["id"] = starts[inside]
    parts["last_id"][:-1] = np.minimum(parts["last_id"][:-1], parts["id"][1:] - 1)
    return parts

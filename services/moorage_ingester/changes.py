"""What a run of commits does to the tables, merged so that each job is written once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from moorage_core import columns
from moorage_core.columns import I8, Column
from moorage_ingester.moves import AttemptMove, JobRows, Move, NewTerms
from moorage_ingester.rows import JOB, NO_ATTEMPT
from moorage_ingester.submissions import SpecColumns, Submission, TermsRows, describe_spec
from moorage_platform.database import storable, text_key
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_OF_ATTEMPTS = ("leased", "started", "stopping", "ended")
_OF_RANGES = ("cancelled", "reopened", "amended", "gated")
# The columns of `jobs` that a submission settles.
_ORIGIN = ("id", "last_id", "queue_key", "set_key", "terms_key", "user_key", "name_key")


class Rows(NamedTuple):
    """New rows for the tables of the same names."""

    submissions: Sequence[Submission]
    jobs: Column
    earlier_attempts: Column
    details: Sequence[tuple[int, int, str]]


class Changes:
    def __init__(self) -> None:
        self._submissions: list[Submission] = []
        self.nodes: dict[int, tuple[str, str]] = {}
        self.terms = TermsRows()
        # By job, the specs that take vacant places.
        self.members: dict[int, SpecColumns] = {}
        self.notes: list[tuple[int, int, int, str, bytes]] = []
        self._rejections: list[tuple[int, int, str]] = []
        # Why queued jobs have failed, by key.
        self.reasons: dict[int, str] = {}
        self.spec_bytes = 0
        self._origins: list[tuple[int, ...]] = []
        self._moves: list[tuple[int, Move]] = []

    def add(self, event: log.Event, time_us: int, specs: Sequence[model.JobSpec] = ()) -> None:
        """`specs` is the block that the event refers to, or empty if that is gone."""
        fact = event.WhichOneof("fact")
        if fact == "submitted":
            self._add_submitted(event.submitted, event.actor, time_us, specs)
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
            change = event.executor_changed
            self.nodes |= {entry.number: (change.executor, entry.node.name) for entry in change.nodes}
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
        first, count = self._moved_ranges()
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
        first, count = self._moved_ranges()
        jobs = np.concatenate((stored[stored["id"].argsort()], self._new_jobs()))
        table = JobRows(_split(jobs, np.concatenate((first, first + count))))
        for time_us, move in self._moves:
            table.apply(move, time_us)
        details = table.details + self._rejections
        return Rows(self._submissions, table.jobs, np.concatenate(table.earlier_attempts), details)

    def _add_note(self, event: log.Noted, actor: str, time_us: int) -> None:
        note = event.note
        if note.rejection:
            self._rejections += (
                (job, 0, storable(note.rejection)) for job in columns.jobs_in(event).tolist()
            )
        elif note.HasField("cancel") or note.pod.addresses:
            first, count = (columns.unpack(column, I8) for column in (event.first, event.count))
            rest = time_us, storable(actor), note.SerializeToString()
            self.notes += (
                (*span, *rest) for span in zip(first.tolist(), (first + count - 1).tolist(), strict=True)
            )

    def _add_submitted(
        self, event: log.Submitted, user: str, time_us: int, specs: Sequence[model.JobSpec]
    ) -> None:
        rows = columns.Submitted.of(event)
        submitter, user_key = storable(user), text_key(user)
        texts = [
            (storable(terms.queue), storable(terms.job_set), submitter, storable(terms.priority_class.name))
            for terms in event.terms
        ]
        keys = [
            (text_key(terms.queue), text_key(terms.job_set), self.terms.key_of(terms), user_key)
            for terms in event.terms
        ]
        starts, head = event.first_job + rows.size.cumsum(dtype=I8) - rows.size, rows.heads()
        groups = starts[head], np.bincount(head, rows.size).astype(I8)[head]
        table = (*rows[:3], starts, *groups, rows.name_hash.view(I8)[head])
        for entry, terms, size, first, group_first, group_size, name_key in zip(
            *(column.tolist() for column in table), strict=True
        ):
            spec = describe_spec(specs, entry)
            self._submissions.append((first, time_us, size, *texts[terms], group_first, group_size, *spec))
            self._origins.append((first, first + size - 1, *keys[terms], name_key))
            self.spec_bytes += len(spec[2]) + len(spec[3])

    def _new_jobs(self) -> Column:
        jobs = np.zeros(len(self._origins), JOB)
        if self._origins:
            for name, column in zip(_ORIGIN, zip(*self._origins, strict=True), strict=True):
                jobs[name] = column
            jobs["first_job"], jobs["state"] = jobs["id"], model.QUEUED
            for name, value in NO_ATTEMPT.items():
                jobs[name] = value
        return jobs

    def _moved_ranges(self) -> tuple[Column, Column]:
        """Each range that is moved, and each job with another move as a range of one."""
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

"""What a run of commits does to the tables, merged so that each job is written once."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from moorage_core import columns
from moorage_core.columns import I8, Column
from moorage_core.errors import Conflict
from moorage_ingester.rows import ATTEMPT, JOB, NO_ATTEMPT, recast
from moorage_platform.database import REBUILD_REMEDY, storable, text_key
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

COMMAND_LENGTH = 200

# As the table `submissions`.
Submission = tuple[int, int, int, str, str, str, str, str, bytes, str, int, int]
_Move = log.Leased | log.Started | log.Stopping | log.Ended | log.Cancelled
_MOVES = ("leased", "started", "stopping", "ended", "cancelled")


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
        self.spec_bytes = 0
        self._keys: list[tuple[int, int]] = []
        self._moves: list[tuple[int, _Move]] = []

    def add(self, event: log.Event, time_us: int, specs: Sequence[model.JobSpec] = ()) -> None:
        """`specs` is the block that a Submitted event refers to, or empty if that is gone."""
        fact = event.WhichOneof("fact")
        if fact == "submitted":
            self._add_submitted(event.submitted, storable(event.actor), time_us, specs)
        elif fact == "executor_changed":
            change = event.executor_changed
            self.nodes |= {entry.number: (change.executor, entry.node.name) for entry in change.nodes}
        elif fact in _MOVES:
            self._moves.append((time_us, getattr(event, fact)))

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
        table = _Table(_split(jobs, np.concatenate((first, first + count))))
        for time_us, move in self._moves:
            table.apply(move, time_us)
        return Rows(self._submissions, table.jobs, np.concatenate(table.earlier_attempts), table.details)

    def _add_submitted(
        self, event: log.Submitted, user: str, time_us: int, specs: Sequence[model.JobSpec]
    ) -> None:
        rows = columns.Submitted.of(event)
        places = [(storable(terms.queue), storable(terms.job_set)) for terms in event.terms]
        keys = [(text_key(terms.queue), text_key(terms.job_set)) for terms in event.terms]
        classes = [storable(terms.priority_class.name) for terms in event.terms]
        starts, head = event.first_job + rows.size.cumsum(dtype=I8) - rows.size, rows.heads()
        table = (*rows[:3], starts, starts[head], np.bincount(head, rows.size).astype(I8)[head])
        for entry, terms, size, first, group_first, group_size in zip(
            *(column.tolist() for column in table), strict=True
        ):
            name, command, spec = describe_spec(specs, entry)
            queue, job_set = places[terms]
            self._submissions.append(
                (
                    first,
                    time_us,
                    size,
                    name,
                    queue,
                    job_set,
                    user,
                    command,
                    spec,
                    classes[terms],
                    group_first,
                    group_size,
                )
            )
            self._keys.append(keys[terms])
            self.spec_bytes += len(spec)

    def _new_jobs(self) -> Column:
        jobs = np.zeros(len(self._submissions), JOB)
        if self._submissions:
            jobs["id"] = jobs["first_job"] = [submission[0] for submission in self._submissions]
            jobs["last_id"] = jobs["id"] + [submission[2] for submission in self._submissions] - 1
            jobs["queue_key"], jobs["set_key"] = zip(*self._keys, strict=True)
            jobs["state"] = model.QUEUED
            for name, value in NO_ATTEMPT.items():
                jobs[name] = value
        return jobs

    def _moved_ranges(self) -> tuple[Column, Column]:
        """Each cancelled range, and each job with another move as a range of one."""
        cancels = [move for _, move in self._moves if isinstance(move, log.Cancelled)]
        singles = _joined(move.job for _, move in self._moves if not isinstance(move, log.Cancelled))
        return (
            np.concatenate((singles, _joined(move.first for move in cancels))),
            np.concatenate((np.ones_like(singles), _joined(move.count for move in cancels))),
        )


def rows_changed(event: log.Event) -> int:
    """At most."""
    fact = event.WhichOneof("fact")
    if fact == "submitted":
        return len(event.submitted.entry) // columns.U4.itemsize
    if fact == "cancelled":
        return int(columns.unpack(event.cancelled.count, I8).sum())
    return len(getattr(event, fact).job) // I8.itemsize if fact in _MOVES else 0


def describe_spec(specs: Sequence[model.JobSpec], entry: int) -> tuple[str, str, bytes]:
    """The columns name, command and spec."""
    if not specs:
        return "", "", b""
    spec = specs[entry]
    command = shlex.join(spec.command[:COMMAND_LENGTH])
    if len(command) > COMMAND_LENGTH:
        command = command[: COMMAND_LENGTH - 3] + "..."
    return storable(spec.name), storable(command), spec.SerializeToString()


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


class _Table:
    """The rows that a batch touches, in ascending order, while its moves are applied one by one."""

    def __init__(self, jobs: Column) -> None:
        self.jobs = jobs
        self.earlier_attempts = [np.empty(0, ATTEMPT)]
        self.details: list[tuple[int, int, str]] = []
        self._ids = jobs["id"].copy()

    def apply(self, move: _Move, time_us: int) -> None:
        match move:
            case log.Leased():
                leased = columns.Leased.of(move)
                self._set(
                    self._rows(leased.job),
                    state=model.LEASED,
                    attempt=leased.attempt,
                    node=leased.node,
                    devices=leased.devices.view(I8),
                    leased_us=time_us,
                )
            case log.Started():
                started = columns.Started.of(move)
                self._set(self._rows(started.job), state=model.RUNNING, started_us=started.time_us)
            case log.Stopping():
                claimant = columns.unpack(move.claimant, I8) if move.claimant else 0
                self._set(self._rows(columns.unpack(move.job, I8)), cause=move.cause, claimant=claimant)
            case log.Ended():
                self._end(columns.Ended.of(move))
            case log.Cancelled():
                first, count = columns.unpack(move.first, I8), columns.unpack(move.count, I8)
                begin = self._rows(first)
                rows = columns.expand_ranges(begin, self._ids.searchsorted(first + count) - begin)
                self._set(rows, state=model.CANCELLED, cause=move.cause, ended_us=time_us)

    def _end(self, ended: columns.Ended) -> None:
        rows = self._rows(ended.job)
        self._set(
            rows, state=ended.state, cause=ended.cause, exit_code=ended.exit_code, ended_us=ended.time_us
        )
        for row, detail in ended.detail.items():
            self.details.append((int(ended.job[row]), int(ended.attempt[row]), storable(detail)))
        requeued = rows[ended.state == model.QUEUED]
        if requeued.size:
            self.earlier_attempts.append(recast(self.jobs[requeued], ATTEMPT, ATTEMPT))
            self._set(requeued, **NO_ATTEMPT)

    def _rows(self, jobs: Column) -> Column:
        rows = self._ids.searchsorted(jobs)
        if not self._ids.size or (self._ids.take(rows, mode="clip") != jobs).any():
            unknown = np.setdiff1d(jobs, self._ids)[0]
            raise Conflict(f"The log changes job {unknown}, whose row was deleted. {REBUILD_REMEDY}")
        return rows

    def _set(self, rows: Column, **values: Column | int) -> None:
        for name, value in values.items():
            self.jobs[name][rows] = value

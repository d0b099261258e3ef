"""Applies the events that change jobs to rows of the table `jobs`."""

import numpy as np

from moorage_core import columns
from moorage_core.columns import I8, U1, U4, Column
from moorage_core.errors import Conflict
from moorage_core.lifecycle import state_without_start
from moorage_ingester.levels import LevelChanges, Passage
from moorage_ingester.rows import ATTEMPT, NO_ATTEMPT, USED, recast
from moorage_platform.database import NO_NODE, REBUILD_REMEDY, Level, storable, text_key
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


class NewTerms:
    """An Amended event, with each range's key in the table `terms`."""

    def __init__(self, event: log.Amended, keys: list[int]) -> None:
        self.first, self.count = event.first, event.count
        self.keys: Column = np.array(keys, I8)[columns.unpack(event.terms_index, U4)]


AttemptMove = log.Leased | log.Started | log.Stopping | log.Ended
RangeMove = log.Cancelled | log.Reopened | log.Gated | NewTerms
Move = AttemptMove | RangeMove


class JobRows:
    """The rows that a batch touches, in ascending order, while its moves are applied one by one.

    Every range of a move must begin and end with a row.
    """

    def __init__(self, jobs: Column, levels: LevelChanges) -> None:
        self.jobs, self._levels = jobs, levels
        self.earlier_attempts = [np.empty(0, ATTEMPT)]
        self.details: list[tuple[int, int, str]] = []
        self._ids = jobs["id"].copy()
        self._passages: list[Passage] = []
        self._passing: list[Column] = []

    def apply(self, move: Move, time_us: int) -> None:
        match move:
            case log.Leased():
                leased = columns.Leased.of(move)
                rows = self._rows(leased.job)
                self._pass(rows, time_us, Level.QUEUED, -1)
                self._pass(rows, time_us, Level.ALLOCATED, 1)
                self._set(
                    rows,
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
                self._set(self._rows(columns.unpack(move.job, I8)), cause=move.cause, blamed=claimant)
            case log.Ended():
                self._end(move, time_us)
            case log.Cancelled():
                self._cancel(move, time_us)
            case log.Reopened():
                rows, _ = self._rows_within(move)
                self._requeue(rows, time_us)
                if move.by_request:
                    self._set(rows, held=False)
            case log.Gated():
                self._set(self._rows_within(move)[0], held=move.closed)
            case NewTerms():
                rows, lengths = self._rows_within(move)
                self.count_passages()
                self._levels.add_by_state(time_us, -1, self.jobs.take(rows))
                self._set(rows, terms_key=move.keys.repeat(lengths))
                self._levels.add_by_state(time_us, 1, self.jobs.take(rows))

    def _end(self, move: log.Ended, time_us: int) -> None:
        ended = columns.Ended.of(move)
        rows = self._rows(ended.job)
        self._pass(rows, time_us, Level.ALLOCATED, -1)
        self._set(
            rows, state=ended.state, cause=ended.cause, exit_code=ended.exit_code, ended_us=ended.time_us
        )
        for name in USED:
            if measured := getattr(move, name):
                self.jobs[name][rows] = columns.unpack(measured, I8)
        for row, detail in ended.detail.items():
            self.details.append((int(ended.job[row]), int(ended.attempt[row]), storable(detail)))
        if (requeued := rows[ended.state == model.QUEUED]).size:
            self._requeue(requeued, time_us)

    def _cancel(self, move: log.Cancelled, time_us: int) -> None:
        rows, lengths = self._rows_within(move)
        self._pass(rows, time_us, Level.QUEUED, -1)
        self._set(rows, state=state_without_start(move.cause), cause=move.cause, ended_us=time_us)
        if move.detail:
            self._set(rows, blamed=text_key(move.detail))
        if move.blamed:
            self._set(
                rows,
                blamed=columns.unpack(move.blamed, I8).repeat(lengths),
                blamed_state=columns.unpack(move.blamed_state, U1).repeat(lengths),
            )

    def _requeue(self, rows: Column, time_us: int) -> None:
        self._pass(rows, time_us, Level.QUEUED, 1)
        ran = rows[self.jobs["node"][rows] != NO_NODE]
        self.earlier_attempts.append(recast(self.jobs[ran], ATTEMPT, ATTEMPT))
        self._set(ran, previous_end_us=self.jobs["ended_us"][ran])
        self._set(rows, state=model.QUEUED, **NO_ATTEMPT)

    def count_passages(self) -> None:
        """Due before rows get other terms, and at the end."""
        self._levels.add(self._passages, self._passing, self.jobs)
        self._passages, self._passing = [], []

    def _pass(self, rows: Column, time_us: int, level: Level, sign: int) -> None:
        self._passages.append((time_us, level, sign))
        self._passing.append(rows)

    def _rows(self, jobs: Column) -> Column:
        rows = self._ids.searchsorted(jobs)
        if not self._ids.size or self._ids.take(rows, mode="clip").tobytes() != jobs.tobytes():
            unknown = np.setdiff1d(jobs, self._ids)[0]
            raise Conflict(f"The log changes job {unknown}, whose row was deleted. {REBUILD_REMEDY}")
        return rows

    def _rows_within(self, move: RangeMove) -> tuple[Column, Column]:
        """The rows of all its ranges, and how many each range has."""
        first, count = columns.unpack(move.first, I8), columns.unpack(move.count, I8)
        begin = self._rows(first)
        lengths = self._ids.searchsorted(first + count) - begin
        return columns.expand_ranges(begin, lengths), lengths

    def _set(self, rows: Column, **values: Column | int) -> None:
        for name, value in values.items():
            self.jobs[name][rows] = value

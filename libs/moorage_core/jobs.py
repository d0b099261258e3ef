"""The job DB: one row per job, in the order of job numbers, and no Python object per job."""

import hashlib
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column, distinct, expand_ranges
from moorage_core.table import Table
from moorage_wire.model_pb2 import LEASED, RUNNING, SUCCEEDED

# An entry of the key index is the upper half of key_low, and then a row.
_ROW_MASK = np.uint64(0xFFFFFFFF)
# Sorting longer runs together would hold up the scheduler.
_KEYS_PER_RUN = 2_000_000


class Jobs(Table):
    """The jobs of one spec (a group) are consecutive rows, and are forgotten together."""

    COLUMNS: ClassVar = {
        "number": "<i8",
        "line": "<i4",
        "job_set": "<i4",
        "state": "u1",
        "attempt": "<u4",
        "setbacks": "<u2",
        "failures": "<u2",
        "moves": "u1",
        "gates": "u1",
        "cause": "u1",
        "exit_code": "<i4",
        "node": "<i4",
        "devices": "<u8",
        "spec_block": "<u8",
        "spec_entry": "<u4",
        "member": "<i4",
        "group_size": "<i4",
        "name_hash": "<u8",
        "key_low": "<u8",
        "key_high": "<u8",
        "position": "<u8",
        "since_us": "<i8",
        "leased_us": "<i8",
    }
    RESERVED_ROWS: ClassVar = limits.UNFINISHED_JOBS + 2 * limits.FINISHED_JOBS

    number: Column
    line: Column
    job_set: Column
    state: Column
    attempt: Column
    # Retries used after lost nodes or start timeouts, and after failures. A gang's are its first job's.
    setbacks: Column
    failures: Column
    # How often it was moved, other than off a draining node.
    moves: Column
    # The sum of its closed gates.
    gates: Column
    # Of the stop order while it holds a node; afterwards, of its last attempt's end.
    cause: Column
    exit_code: Column
    # Of the latest attempt.
    node: Column
    devices: Column
    spec_block: Column
    spec_entry: Column
    member: Column
    group_size: Column
    name_hash: Column
    key_low: Column
    key_high: Column
    # Of the commit that admitted it.
    position: Column
    # When it entered its state; for a job that backs off, when that ends.
    since_us: Column
    # Of the latest attempt, by the leader's clock.
    leased_us: Column

    def __init__(self) -> None:
        super().__init__()
        # Sorted runs of entries for the first `_keyed` rows, built on demand.
        self._key_runs: list[Column] = []
        self._keyed = 0

    def rows_of(self, numbers: Column) -> Column:
        """For jobs known to be present."""
        return self.number.searchsorted(numbers)

    def rows_in(self, first: Column, count: Column) -> Column:
        """Of those jobs in these ranges of numbers that are present."""
        start = self.rows_of(first)
        return expand_ranges(start, self.rows_of(first + count) - start)

    def find(self, numbers: Column) -> tuple[Column, Column]:
        """The indices of the present ones among `numbers`, and their rows."""
        rows = self.rows_of(numbers)
        inside = (rows < self.size).nonzero()[0]
        present = inside[self.number[rows[inside]] == numbers[inside]]
        return present, rows[present]

    def placed_rows(self) -> Column:
        """Those that hold a node."""
        return self.rows_where(lambda rows: holds_node(self.state[rows]))

    def whole_groups(self, rows: Column) -> Column:
        """All rows of the groups that `rows` touch, ascending."""
        first = distinct(rows - self.member[rows])
        return expand_ranges(first, self.group_size[first])

    def keep(self, rows: Column) -> None:
        super().keep(rows)
        self._key_runs, self._keyed = [], 0

    def rows_with_keys(self, low: Column, high: Column, rank: Callable[[Column], Column]) -> Column:
        """For each key, the first row of the group that has it and ranks highest, above 0; or -1."""
        while not self.index_keys(_KEYS_PER_RUN):
            pass
        # Rank above row, so that the answer does not depend on how the runs are divided.
        best = np.zeros(low.size, np.int64)
        order = low.argsort()
        least, most = low[order] & ~_ROW_MASK, low[order] | _ROW_MASK
        for run in self._key_runs:
            start = run.searchsorted(least)
            if (hits := np.flatnonzero(run.take(start, mode="clip") - least <= _ROW_MASK)).size:
                matches = run.searchsorted(most[hits], "right") - start[hits]
                asked = order[hits].repeat(matches)
                rows = (run[expand_ranges(start[hits], matches)] & _ROW_MASK).astype(np.int64)
                same = (self.key_low[rows] == low[asked]) & (self.key_high[rows] == high[asked])
                np.maximum.at(best, asked[same], (rank(rows[same]) << 32) - rows[same])
        return np.where(best > 0, -best & 0xFFFFFFFF, -1)

    def give_keys(self, rows: Column, low: Column, high: Column) -> None:
        """For the members of a gang that each have their own."""
        self.key_low[rows], self.key_high[rows] = low, high
        self._add_to_index(rows[(low != 0) & (rows < self._keyed)])

    def index_keys(self, most_rows: int) -> bool:
        """Catches the index of keys up by so many rows. True if none is left."""
        new = slice(self._keyed, min(self.size, self._keyed + most_rows))
        keys, begins = self.key_low[new], self.member[new] == 0
        begins[1:] |= keys[1:] != keys[:-1]
        if new.start < new.stop:
            begins[0] |= keys[0] != self.key_low[new.start - 1]
        self._add_to_index(np.flatnonzero((keys != 0) & begins) + new.start)
        self._keyed = new.stop
        return self._keyed == self.size

    def _add_to_index(self, rows: Column) -> None:
        if rows.size:
            run, runs = self.key_low[rows] & ~_ROW_MASK | rows.astype(np.uint64), self._key_runs
            while runs and runs[-1].size <= min(2 * run.size, _KEYS_PER_RUN - run.size):
                run = np.concatenate((runs.pop(), run))
            run.sort()
            runs.append(run)


def holds_node(states: Column) -> Column:
    holding: Column = (states == LEASED) | (states == RUNNING)
    return holding


def is_final(states: Column) -> Column:
    return states >= SUCCEEDED


def name_digest(name: str) -> bytes:
    """The bytes of Jobs.name_hash."""
    return hashlib.blake2b(name.encode(), digest_size=8).digest() if name else bytes(8)


def key_digest(queue: str, key: str) -> bytes:
    """The bytes of Jobs.key_low and Jobs.key_high."""
    return hashlib.blake2b(f"{queue}\0{key}".encode(), digest_size=16).digest() if key else bytes(16)

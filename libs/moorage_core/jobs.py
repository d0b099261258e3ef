"""The job DB: one row per job, in the order of job numbers, and no Python object per job."""

import hashlib
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from moorage_core.columns import Column, expand_ranges
from moorage_core.table import Table
from moorage_wire.model_pb2 import LEASED, RUNNING, SUCCEEDED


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
        # Sorted (key_low, row) runs of falling size over the first `_keyed` rows, built on demand.
        self._key_runs: list[tuple[Column, Column]] = []
        self._keyed = 0

    def rows_of(self, numbers: Column) -> Column:
        """For jobs known to be present."""
        return self.number.searchsorted(numbers)

    def find(self, numbers: Column) -> tuple[Column, Column]:
        """The indices of the present ones among `numbers`, and their rows."""
        rows = self.rows_of(numbers)
        inside = np.flatnonzero(rows < self.size)
        present = inside[self.number[rows[inside]] == numbers[inside]]
        return present, rows[present]

    def whole_groups(self, rows: Column) -> Column:
        """All rows of the groups that `rows` touch, ascending."""
        first = np.unique(rows - self.member[rows])
        return expand_ranges(first, self.group_size[first])

    def keep(self, rows: Column) -> None:
        super().keep(rows)
        self._key_runs, self._keyed = [], 0

    def rows_with_keys(self, low: Column, high: Column, rank: Callable[[Column], Column]) -> Column:
        """For each key, the first row of the group that has it and ranks highest, above 0; or -1."""
        self._index_new_keys()
        # Rank above row, so that the answer does not depend on how the runs are divided.
        best = np.zeros(low.size, np.int64)
        for lows, rows in self._key_runs:
            start = lows.searchsorted(low)
            matches = lows.searchsorted(low, "right") - start
            if matches.any():
                asked, candidates = (
                    np.repeat(np.arange(low.size), matches),
                    rows[expand_ranges(start, matches)],
                )
                same = self.key_high[candidates] == high[asked]
                np.maximum.at(best, asked[same], (rank(candidates[same]) << 32) - candidates[same])
        return np.where(best > 0, -best & 0xFFFFFFFF, -1)

    def give_keys(self, rows: Column, low: Column, high: Column) -> None:
        """For the members of a gang that each have their own."""
        self.key_low[rows], self.key_high[rows] = low, high
        self._index_keys(rows[(low != 0) & (rows < self._keyed)])

    def _index_new_keys(self) -> None:
        keys, begins = self.key_low[self._keyed :], self.member[self._keyed :] == 0
        begins[1:] |= keys[1:] != keys[:-1]
        self._index_keys(np.flatnonzero((keys != 0) & begins) + self._keyed)
        self._keyed = self.size

    def _index_keys(self, rows: Column) -> None:
        if not rows.size:
            return
        rows = rows.astype("i4")
        lows = self.key_low[rows]
        while self._key_runs and self._key_runs[-1][0].size <= 2 * lows.size:
            older_lows, older_rows = self._key_runs.pop()
            lows, rows = np.concatenate((older_lows, lows)), np.concatenate((older_rows, rows))
        order = lows.argsort(kind="stable")
        self._key_runs.append((lows[order], rows[order]))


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

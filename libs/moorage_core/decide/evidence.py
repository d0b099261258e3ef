"""What the job DB tells about a node's failures: how like jobs have fared elsewhere, and its own since."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column
from moorage_core.jobs import holds_node
from moorage_core.policy.rules import SECOND_US
from moorage_core.reliability import is_blameable
from moorage_core.state import State
from moorage_wire import model_pb2 as model

NEVER = (1 << 63) - 1
RECENT_US = 3600 * SECOND_US
# Of one kin's jobs elsewhere, the latest so many are looked at, and as many spread over the rest.
_LOOKED_AT = 4_000
_PASSED_PER_EFFORT = 10


class Tally(NamedTuple):
    """Of the attempts leased since some time."""

    # They succeeded, or have run well past the time in which the node's jobs fail.
    worked: int
    failed: int
    # They still run; and when the next of them will have run that long.
    undecided: int
    next_us: int

    @property
    def works(self) -> bool:
        return self.worked >= 2 and self.worked > self.failed

    @property
    def is_broken(self) -> bool:
        return self.failed >= 3 and self.failed > self.worked


class _Index:
    """Rows by a key."""

    def __init__(self, rows: Column, keys: Column) -> None:
        order = keys.argsort(kind="stable")
        self._rows, self._keys = rows[order], keys[order]

    def __getitem__(self, key: int) -> Column:
        wanted = self._keys.dtype.type(key)
        return self._rows[self._keys.searchsorted(wanted) : self._keys.searchsorted(wanted, "right")]


class Evidence:
    """For one review of `nodes`. "Elsewhere" leaves them out, since several may be bad at once."""

    def __init__(self, state: State, nodes: Column) -> None:
        self._state, self._nodes = state, nodes
        self._is_reviewed = np.zeros(state.nodes.size, bool)
        self._is_reviewed[nodes] = True
        self._kin = np.setdiff1d(state.reliability.records.kin[nodes], np.zeros(1, "u8"))
        self._tallies: dict[tuple[int, int, int], Tally] = {}
        self._samples: dict[int, Column] = {}
        # How many rows it has had to sort through.
        self.effort = 0
        self._backlogs: dict[tuple[int, int], int] = {}

    def on_node(self, node: int, since_us: int, patience_us: int) -> Tally:
        return self._tally(self._by_node[node], since_us, patience_us)

    def earlier_on_node(self, node: int, kin: int, since_us: int, until_us: int) -> Tally:
        jobs, rows = self._state.jobs, self._by_node[node]
        is_earlier = (self._state.lines.kin[jobs.line[rows]] == kin) & (jobs.leased_us[rows] < until_us)
        return self._tally(rows[is_earlier], since_us, 0)

    def elsewhere(self, kin: int, since_us: int, patience_us: int) -> Tally:
        if (key := (kin, since_us, patience_us)) not in self._tallies:
            self._tallies[key] = self._tally(self._sample(kin), since_us, patience_us)
        return self._tallies[key]

    def runs_elsewhere(self, kin: int) -> bool:
        return kin in self._running_kin

    def backlog(self, kin: int, queued_by_us: int) -> int:
        if (key := (kin, queued_by_us)) not in self._backlogs:
            self._backlogs[key] = int((self._state.jobs.since_us[self._queued[kin]] <= queued_by_us).sum())
        return self._backlogs[key]

    def users(self, kin: list[int]) -> Counter[int]:
        """How many of these belong to each user."""
        return Counter(self._user_of[one] for one in kin if one in self._user_of)

    def _sample(self, kin: int) -> Column:
        if kin not in self._samples:
            rows = self._by_kin[kin]
            if rows.size > 2 * _LOOKED_AT:
                latest = self._state.jobs.leased_us[rows].argpartition(-_LOOKED_AT)[-_LOOKED_AT:]
                rows = np.union1d(rows[latest], rows[:: rows.size // _LOOKED_AT])
            self._samples[kin] = rows
        return self._samples[kin]

    def _tally(self, rows: Column, since_us: int, patience_us: int) -> Tally:
        jobs = self._state.jobs
        rows = rows[jobs.leased_us[rows] >= since_us]
        states = jobs.state[rows]
        proven_us = jobs.leased_us[rows[holds_node(states)]] + patience_us
        proven = proven_us <= self._state.time_us
        return Tally(
            int(np.count_nonzero(states == model.SUCCEEDED) + np.count_nonzero(proven)),
            int(np.count_nonzero(is_blameable(jobs.cause[rows], jobs.exit_code[rows]))),
            int(np.count_nonzero(~proven)),
            int(proven_us[~proven].min(initial=NEVER)),
        )

    @cached_property
    def _is_of_kin(self) -> Column:
        """By line."""
        return np.isin(self._state.lines.kin, self._kin)

    @cached_property
    def _recent(self) -> Column:
        state, jobs = self._state, self._state.jobs
        cases, records = state.reliability.cases, state.reliability.records
        began_us = [state.time_us, *(case.since_us for case in cases.values())]
        began_us += records.first_us[self._nodes[records.streak[self._nodes] > 0]].tolist()
        since_us = min(began_us) - RECENT_US
        return jobs.rows_where(lambda rows: (jobs.leased_us[rows] >= since_us) | holds_node(jobs.state[rows]))

    @cached_property
    def _by_node(self) -> _Index:
        nodes = self._state.jobs.node
        rows = self._recent[self._is_reviewed[nodes[self._recent]]]
        return _Index(rows, nodes[rows])

    @cached_property
    def _by_kin(self) -> _Index:
        jobs, rows = self._state.jobs, self._recent
        return self._index_by_kin(rows[~self._is_reviewed[jobs.node[rows]]])

    @cached_property
    def _running_kin(self) -> set[int]:
        states = self._state.jobs.state
        return {kin for kin in self._kin.tolist() if holds_node(states[self._by_kin[kin]]).any()}

    @cached_property
    def _queued(self) -> _Index:
        jobs = self._state.jobs
        rows = jobs.rows_where(lambda rows: self._is_of_kin.take(jobs.line[rows]))
        self.effort += jobs.size // _PASSED_PER_EFFORT
        return self._index_by_kin(rows[(jobs.state[rows] == model.QUEUED) & (jobs.gates[rows] == 0)])

    @cached_property
    def _user_of(self) -> dict[int, int]:
        lines = self._state.lines
        return dict(
            zip(lines.kin[self._is_of_kin].tolist(), lines.user[self._is_of_kin].tolist(), strict=True)
        )

    def _index_by_kin(self, rows: Column) -> _Index:
        lines = self._state.jobs.line
        self.effort += rows.size
        rows = rows[self._is_of_kin.take(lines[rows])]
        return _Index(rows, self._state.lines.kin.take(lines[rows]))

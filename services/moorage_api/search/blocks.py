"""A block of jobs in memory."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from moorage_core.columns import I4, I8, Column
from moorage_core.lifecycle import STATE_NAMES
from moorage_platform.job_slices import Specs, States
from moorage_wire import api_pb2 as api

# Of a row of counts by state.
STATE_COLUMNS = max(STATE_NAMES) + 1
_NEVER = np.iinfo(I8).max


class Outline(NamedTuple):
    """What is kept of a block for which there is no room, so that most narrow queries need not read it."""

    # Of every queue, set, user and label.
    hashes: Column
    states: frozenset[int]
    submitted_us: range


class Group(NamedTuple):
    """All jobs of a gang or an array, whether they match or not."""

    states: api.StateCounts
    started_us: int
    ended_us: int


class Block:
    def __init__(self, base: int, specs: Specs, states: States) -> None:
        self.base, self.specs, self.states = base, specs, states
        # What queries have counted in it. Most blocks do not change between a page's refreshes.
        self.counted: dict[Hashable, Any] = {}

    @cached_property
    def submitted_us(self) -> range:
        return range(self.specs.submitted_us.min(), self.specs.submitted_us.max() + 1)

    @cached_property
    def spec_rows(self) -> Column:
        """For each row of `states`, its row of `specs`."""
        return (self.specs.first.searchsorted(self.states.first, "right") - 1).astype(I4)

    @property
    def nbytes(self) -> int:
        return self.specs.nbytes + self.states.nbytes + I4.itemsize * self.states.first.size

    def cut_before(self, jobs: Column) -> "Block":
        """With rows divided so that one begins at each of these jobs, if the block has it."""
        states = self.states
        cuts = jobs - self.base
        cuts = cuts[(cuts > states.first[0]) & (cuts <= states.last[-1])].astype(I4)
        rows = states.first.searchsorted(cuts, "right") - 1
        cuts = np.unique(cuts[(cuts > states.first[rows]) & (cuts <= states.last[rows])])
        if not cuts.size:
            return self
        first = np.sort(np.concatenate((states.first, cuts)))
        parts = states.take(states.first.searchsorted(first, "right") - 1)
        parts.last[:-1] = np.minimum(parts.last[:-1], first[1:] - 1)
        return Block(self.base, self.specs, parts._replace(first=first))

    def sizes(self, rows: Column | slice) -> Column:
        """How many jobs each of these rows stands for."""
        sizes: Column = self.states.last[rows] - self.states.first[rows] + 1
        return sizes

    def group(self, row: int) -> Group | None:
        """The row's gang or array. None for a job that is alone."""
        specs, states = self.specs, self.states
        # A key of another type would have NumPy convert the whole column.
        group_first = specs.group_first[self.spec_rows[row]]
        after = specs.group_first.searchsorted(group_first, "right")
        end = states.first.searchsorted(specs.first[after]) if after < specs.first.size else states.first.size
        rows = slice(states.first.searchsorted(group_first), end)
        if states.last[end - 1] == group_first:
            return None
        counts = state_counts(np.bincount(states.state[rows], self.sizes(rows), STATE_COLUMNS))
        started, ended = self._times_of_groups(rows, np.zeros(1, I8))
        return Group(counts, started.item(), ended.item())

    def folded_states(self) -> States:
        """In which each row of a gang or an array has the start and the end of the whole."""
        states = self.states
        members, starts = runs_of(self.specs.group_first.take(self.spec_rows))
        if not members.size:
            return states
        started, ended = states.started_us.copy(), states.ended_us.copy()
        lengths = np.diff(starts, append=members.size)
        started[members], ended[members] = (
            times.repeat(lengths) for times in self._times_of_groups(members, starts)
        )
        return states._replace(started_us=started, ended_us=ended)

    def _times_of_groups(self, rows: Column | slice, starts: Column) -> tuple[Column, Column]:
        """The first start of each, and its last end once all its jobs have one. As for a job, 0 is none."""
        started, ended = self.states.started_us[rows], self.states.ended_us[rows]
        first = np.minimum.reduceat(np.where(started > 0, started, _NEVER), starts)
        is_over = np.minimum.reduceat(ended, starts) > 0
        return first * (first != _NEVER), np.maximum.reduceat(ended, starts) * is_over

    def outline(self) -> Outline:
        specs = self.specs
        hashes = [texts.words.hashes for texts in (specs.queue, specs.job_set, specs.user, specs.label)]
        return Outline(
            np.concatenate(hashes),
            frozenset(np.flatnonzero(np.bincount(self.states.state)).tolist()),
            self.submitted_us,
        )


def runs_of(values: Column) -> tuple[Column, Column]:
    """The places whose value a neighbour shares, and where among those each run of one value begins."""
    follows = np.append(False, values[1:] == values[:-1])
    members = np.flatnonzero(follows | np.append(follows[1:], False))
    return members, np.flatnonzero(~follows[members])


def state_counts(by_state: Column) -> api.StateCounts:
    counts = by_state.astype(I8).tolist()
    return api.StateCounts(total=sum(counts), **{name: counts[state] for state, name in STATE_NAMES.items()})

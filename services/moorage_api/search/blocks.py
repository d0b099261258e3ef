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


class Outline(NamedTuple):
    """What is kept of a block for which there is no room, so that most narrow queries need not read it."""

    # Of every queue, set, user and label.
    hashes: Column
    states: frozenset[int]
    submitted_us: range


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

    def group_states(self, row: int) -> api.StateCounts | None:
        """Of all jobs of the row's gang or array. None for a job that is alone."""
        specs, states = self.specs, self.states
        # A key of another type would have NumPy convert the whole column.
        group_first = specs.group_first[self.spec_rows[row]]
        after = specs.group_first.searchsorted(group_first, "right")
        end = states.first.searchsorted(specs.first[after]) if after < specs.first.size else states.first.size
        rows = slice(states.first.searchsorted(group_first), end)
        if states.last[end - 1] == group_first:
            return None
        return state_counts(np.bincount(states.state[rows], self.sizes(rows), STATE_COLUMNS))

    def outline(self) -> Outline:
        specs = self.specs
        hashes = [texts.words.hashes for texts in (specs.queue, specs.job_set, specs.user, specs.label)]
        return Outline(
            np.concatenate(hashes),
            frozenset(np.flatnonzero(np.bincount(self.states.state)).tolist()),
            self.submitted_us,
        )


def state_counts(by_state: Column) -> api.StateCounts:
    counts = by_state.astype(I8).tolist()
    return api.StateCounts(total=sum(counts), **{name: counts[state] for state, name in STATE_NAMES.items()})

"""Which running jobs may be moved, and how hard it would be to find each of them another place."""

from functools import cached_property

import numpy as np

from moorage_core.columns import Column, expand_ranges
from moorage_core.fleet import book
from moorage_core.policy.rules import Rules
from moorage_core.round.trial import NEVER, Trial
from moorage_core.shuffle.sketch import Sketch, room_of
from moorage_core.state import State

# A job may displace others, and those others, so many times in a row.
DEEPEST = 3
# Shapes times nodes, compared at each depth. Rarer shapes are taken to have room, until that is tried.
_COMPARISONS = 2_000_000


def unit_rows(state: State, row: int) -> range:
    """What moves if this job does: itself, or its whole gang."""
    size = int(state.lines.gang_size[state.jobs.line[row]])
    first = row - int(state.jobs.member[row]) * (size > 1)
    return range(first, first + size)


class Movers:
    """For one search."""

    def __init__(self, state: State, rules: Rules, trial: Trial, sketch: Sketch) -> None:
        self._state, self._trial, self._sketch = state, trial, sketch
        jobs, lines = state.jobs, state.lines
        rows = jobs.placed_rows()
        may_restart = lines.movable & ~_stalled_queues(trial)[lines.queue]
        rows = rows[may_restart[jobs.line[rows]] & (jobs.cause[rows] == 0) & (jobs.gates[rows] == 0)]
        # Those that may leave a draining node, to which they cannot return.
        self.willing = self._whole_gangs(rows)

        # Jobs that were spread out, or put near their data, are where they asked to be.
        shielded = lines.spread.copy()
        for shield in rules.shields:
            shielded |= np.asarray(shield(state, slice(0, lines.size)), bool)
        rows = self.willing
        if trial.inputs.in_use:
            rows = rows[trial.inputs.count[rows] == 0]
        rows = rows[~shielded[jobs.line[rows]] & (jobs.moves[rows] < rules.shuffling.per_job)]
        least_us = np.maximum(
            trial.lines.cooldown_us[jobs.line[rows]], max(1, rules.shuffling.min_run_time_us)
        )
        ripe_us = jobs.leased_us[rows] + least_us
        # Those that may be moved for any reason, and when the next will join them.
        self.ripe = self._whole_gangs(rows[ripe_us <= state.time_us])
        self.next_ripe_us = int(ripe_us[ripe_us > state.time_us].min(initial=NEVER))

        self._nodes, self._shapes = jobs.node[self.ripe], lines.shape[jobs.line[self.ripe]]
        # How deep a search each needs at least, as far as that is worked out; and what is then free.
        self._depths = np.full(self.ripe.size, DEEPEST)
        self._rooms: list[Column] = []

    def room_within(self, depth: int) -> Column:
        """As `room_of`: what a search of this depth might free. It counts on some places more than once."""
        while len(self._rooms) <= depth:
            vectors = self._sketch.unclaimed
            if self._rooms:
                self._grade(len(self._rooms) - 1)
                vectors = self._without(self._depths < len(self._rooms))
            self._rooms.append(room_of(vectors, self._trial.width))
        return self._rooms[depth]

    def on(self, node: int, depth: int) -> list[int]:
        """The rows that a search of this depth might move off the node, the most gladly moved first."""
        state, (order, nodes) = self._state, self._by_node
        own = order[nodes.searchsorted(node) : nodes.searchsorted(node, "right")]
        own = own[self._depths[own] < depth]
        rows = self.ripe[own]
        size = state.lines.gang_size[state.jobs.line[rows]]
        ranked: list[int] = rows[np.lexsort((-state.jobs.leased_us[rows], self._depths[own], size))].tolist()
        return ranked

    @cached_property
    def _by_node(self) -> tuple[Column, Column]:
        order = self._nodes.argsort(kind="stable")
        return order, self._nodes[order]

    def _grade(self, depth: int) -> None:
        open_ = np.flatnonzero(self._depths == DEEPEST)
        counts, shapes = np.bincount(self._shapes[open_]), self._trial.shapes
        commonest = (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
        has_room = np.ones(counts.size, bool)
        graded = commonest[: _COMPARISONS // self._state.nodes.size]
        demand = shapes.demand[graded]
        fitting = shapes.allowed[shapes.constraint[graded], : self._state.nodes.size]
        for column in np.flatnonzero(demand.any(axis=0)).tolist():
            fitting &= self._rooms[depth][column] >= demand[:, column, None]
        has_room[graded] = fitting.any(axis=1)
        self._depths[open_[has_room[self._shapes[open_]]]] = depth

    def _without(self, chosen: Column) -> Column:
        """The nodes' vectors if these were gone."""
        state, rows = self._state, self.ripe[chosen]
        amounts, shares = (part.copy() for part in np.hsplit(self._sketch.unclaimed, [self._trial.width]))
        book(amounts, shares, self._nodes[chosen], state.requests_of(rows), state.jobs.devices[rows])
        return np.hstack((amounts, shares))

    def _whole_gangs(self, rows: Column) -> Column:
        """Without the gangs of which a member is not among them."""
        jobs, ganged = self._state.jobs, self._state.in_gang(rows)
        firsts, members = np.unique((rows - jobs.member[rows])[ganged], return_counts=True)
        whole = firsts[members == jobs.group_size[firsts]]
        return np.sort(np.concatenate((rows[~ganged], expand_ranges(whole, jobs.group_size[whole]))))


def _stalled_queues(trial: Trial) -> Column:
    """Those in which a job that stopped could not start again: closed ones, and those above a cap."""
    tree = trial.tree
    stalled: Column = tree.closed | (tree.used + np.maximum(tree.soon, 0) > tree.cap).any(axis=1)
    for _ in range(tree.depth.max()):
        stalled[:-1] |= stalled[tree.parent[:-1]]
    return stalled

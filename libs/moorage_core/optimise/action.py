"""Moves the jobs of a round's plan to cheaper nodes. Which jobs start stays as the walk decided.

A flow carries one commodity, so each shape is solved by itself, in the room that the others leave.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moorage_core.columns import I8, NO_COLUMN, Column, expand_ranges
from moorage_core.locality.distance import COSTS, distances
from moorage_core.optimise.network import Reads, Slots, cheapest_placement, rank_within
from moorage_core.policy.rules import Optimisation
from moorage_core.resources import GPU_COLUMN
from moorage_core.round import walk
from moorage_core.round.batch_books import LIFT, PRICE_SLOTS, PUT, RESTORE
from moorage_core.round.trial import Trial
from moorage_core.state import State

# The solver cannot be interrupted, so a problem is cut to size beforehand. These are the microseconds
# that a shape, and each of its jobs, chunks and slots, is reckoned to take.
_PER_SHAPE_US, _PER_JOB_US, _PER_CHUNK_US, _PER_SLOT_US = 1_500, 8, 8, 1.5
# The part of the budget that is given out at first. The rest is for choosing, and for more slots.
_PLANNED = 0.85
_GIGABYTE = 1e9
# Sums of the same prices in another order differ by less than this part of them.
_ROUNDING = 1e-12


class Gain(NamedTuple):
    """In the unit of the policy's weights."""

    moved: int = 0
    saved: float = 0.0


class Budget:
    """A round's, over all its passes. It is spent by reckoning, and also by the stopwatch if there is one."""

    def __init__(self, microseconds: int, stopwatch: Callable[[], float]) -> None:
        self._stopwatch, self._deadline = stopwatch, stopwatch() + microseconds / 1e6
        self._left_us = float(microseconds)

    def left_us(self) -> float:
        return min(self._left_us, 1e6 * (self._deadline - self._stopwatch()))

    def spend(self, microseconds: float) -> None:
        self._left_us -= microseconds


class Optimiser:
    """For one plan. Jobs are known by their entries in it."""

    def __init__(self, state: State, trial: Trial, settings: Optimisation, budget: Budget) -> None:
        self._state, self._t, self._budget = state, trial, budget
        self._rows = trial.plan.row[: trial.plan.size]
        self._lines = state.jobs.line[self._rows]
        self._shapes = state.lines.shape[self._lines]
        self._chunks = (
            trial.inputs.count[self._rows] if trial.inputs.in_use else np.zeros(self._rows.size, I8)
        )
        self._cost_per_byte = settings.data_weight * trial.nodes.cost_unit / _GIGABYTE

    def run(self) -> Gain:
        groups = self._groups()
        if not groups or (len(groups) == 1 and not self._chunks[groups[0]].any()):
            return Gain()  # For jobs that are all alike, the walk has already taken the cheapest nodes.
        nodes = self._t.plan.node[: self._rows.size]
        before, saved = nodes.copy(), 0.0
        # Together first: alone, a shape has no reason to leave the nodes that another needs more.
        if len(groups) > 1 and self._chunks[groups[0]].any():
            saved += self._improve(groups)
        for group in groups:
            saved += self._improve([group])
        return Gain(int(np.count_nonzero(nodes != before)), saved / self._t.nodes.cost_unit)

    def _movable(self) -> Column:
        """Not those that are bound to their node by more than their shape."""
        state, t, rows, lines = self._state, self._t, self._rows, self._lines
        bound = t.nodes.is_touched[t.plan.node[: rows.size]] | np.isin(
            rows, t.plan.claim_row[: t.plan.claims]
        )
        bound |= (
            (state.lines.topology[lines] > 0) | state.lines.spread[lines] | (t.lines.avoided[lines, 0] > 0)
        )
        if t.tree.models.size:
            wants_gpus = state.shapes.request[self._shapes, GPU_COLUMN] > 0
            bound |= wants_gpus & t.tree.limited[state.lines.queue[lines]]
        if t.inputs.in_use:
            is_patient = state.jobs.since_us[rows] + state.lines.local_wait_us[lines] > state.time_us
            bound |= is_patient & (t.inputs.home[rows] > 0)
        return np.flatnonzero(~bound)

    def _groups(self) -> list[Column]:
        """By shape, as much as the budget allows. Whatever reads the most from other nodes comes first."""
        entries, left_us = self._movable(), _PLANNED * self._budget.left_us()
        if entries.size < 2:
            return []
        work = _PER_JOB_US + _PER_CHUNK_US * self._chunks[entries]
        # Even looking at their chunks takes time.
        entries = entries[work.cumsum() <= 4 * left_us]
        costs = self._reading_costs(entries)
        shapes, shape_of = np.unique(self._shapes[entries], return_inverse=True)
        turn_of = (-np.bincount(shape_of, costs, shapes.size)).argsort(kind="stable").argsort()[shape_of]
        order = np.lexsort((-costs, turn_of))
        needed = work[order].cumsum() + (turn_of[order] + 1) * self._fixed_us()
        order = order[needed <= left_us]
        return np.split(entries[order], np.flatnonzero(np.diff(turn_of[order])) + 1) if order.size else []

    def _fixed_us(self) -> float:
        return _PER_SHAPE_US + _PER_SLOT_US * self._state.nodes.size

    def _improve(self, groups: list[Column]) -> float:
        """Places these afresh, shape by shape, and keeps that only if it is cheaper. Returns by how much."""
        plan, entries = self._t.plan, np.concatenate(groups)
        needed_us = (_PER_JOB_US + _PER_CHUNK_US * self._chunks[entries]).sum() + len(
            groups
        ) * self._fixed_us()
        if (spare_us := self._budget.left_us() - needed_us) < 0:
            return 0.0
        self._budget.spend(needed_us)
        nodes, devices = plan.node[entries], plan.devices[entries]
        before = self._reading_costs(entries).sum() + self._kernel(LIFT, entries)
        after, done = 0.0, 0
        for group in groups:
            slots = self._slots(group, spare_us / 2 / len(groups))
            if slots.node.size < group.size or self._budget.left_us() < 0:
                break
            placement = cheapest_placement(self._state.nodes, group.size, slots, self._reads(group))
            after += self._kernel(PUT, group, placement) + self._reading_costs(group).sum()
            done += group.size
        if done == entries.size and after < before * (1 - _ROUNDING):
            return float(before - after)
        self._kernel(LIFT, entries[:done])
        self._t.batch.devices = devices
        self._kernel(RESTORE, entries, nodes)
        return 0.0

    def _slots(self, group: Column, spare_us: float) -> Slots:
        """With its jobs lifted. A node is priced for those that it had, and for more as time allows."""
        t, batch, count = self._t, self._t.batch, self._state.nodes.size
        had = np.bincount(t.plan.node[group], minlength=count)
        more = 1 + int(spare_us / _PER_SLOT_US / count)
        batch.update(
            shape=self._shapes[group[0]], depth=np.minimum(had + more, group.size) * ~t.nodes.is_touched
        )
        most = int(batch.depth.sum())
        batch.update(
            slot_node=np.empty(most, "i4"), slot_price=np.empty(most), slot_devices=np.empty(most, "u8")
        )
        self._kernel(PRICE_SLOTS, NO_COLUMN)
        self._budget.spend(_PER_SLOT_US * max(0, batch.slots - count - group.size))
        node = batch.slot_node[: batch.slots]
        return Slots(node, _rising(node, batch.slot_price[: batch.slots], had))

    def _reads(self, entries: Column) -> Reads:
        books, counts = self._t.inputs, self._chunks[entries]
        if not counts.any():
            return Reads(NO_COLUMN, NO_COLUMN, np.zeros(0))
        chunks = expand_ranges(books.start[self._rows[entries]], counts)
        job = np.repeat(np.arange(entries.size), counts)
        return Reads(job, books.holder[chunks], books.size[chunks] * self._cost_per_byte)

    def _reading_costs(self, entries: Column) -> Column:
        """On the nodes that the plan has for them now."""
        job, holder, cost = self._reads(entries)
        apart = distances(self._state.nodes, self._t.plan.node[entries][job], holder)
        return np.bincount(job, cost * COSTS[apart], entries.size)

    def _kernel(self, task: int, entries: Column, nodes: Column = NO_COLUMN) -> float:
        self._t.batch.update(task=task, entry=entries, node=nodes.astype(I8))
        walk.run(self._t, walk.REARRANGE)
        return self._t.batch.cost


def _rising(node: Column, price: Column, had: Column) -> Column:
    """A flow fills a node's cheapest slots first, so their prices must not fall, as they do under packing.

    Prices that rise stay as they are. Otherwise, starting from the jobs that a node had, a further one is
    never reckoned too cheap, nor one less too great a saving. So no flow is worse than the plan that it had.
    """
    if not np.count_nonzero((price[1:] < price[:-1]) & (node[1:] == node[:-1])):
        return price
    levels, level = np.unique(price, return_inverse=True)
    # The offset keeps each node's running extremes to itself.
    offset = node.astype(I8) * levels.size
    was_taken = rank_within(node) < had[node]
    lowest_after = np.minimum.accumulate((offset + np.where(was_taken, level, levels.size - 1))[::-1])[::-1]
    rising: Column = levels[np.maximum.accumulate(np.where(was_taken, lowest_after, offset + level)) - offset]
    return rising

"""Finds a place for a job or gang, and for every job that it displaces, or else changes nothing."""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from moorage_core.columns import Column
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.tree import UNLIMITED
from moorage_core.round.trial import ANYWHERE, NONE, RUNNING, Trial
from moorage_core.shuffle.movers import DEEPEST, Movers, unit_rows
from moorage_core.shuffle.sketch import Sketch, Spot
from moorage_core.shuffle.trading import Trade, Traders
from moorage_core.state import State

# The search runs in the scheduler's loop, so it looks at only so many nodes. Whatever else one look at the
# fleet or at one node's jobs takes counts as a few more.
_NODES_PER_SEARCH, _NODES_PER_LOOK = 4_000_000, 5_000
# So many nodes may fail to be cleared for one kind of member, and so many domains for one gang.
_FAILURES, _DOMAINS = 4, 4


class Search:
    def __init__(self, state: State, trial: Trial, sketch: Sketch, movers: Movers, hot: Column) -> None:
        self._state, self._trial, self._sketch, self._movers = state, trial, sketch, movers
        self._hot, self._effort = hot, _NODES_PER_SEARCH
        self._ranks: Column = trial.nodes.key
        self._most_lifted, self._anywhere = 0, np.ones(hot.size, bool)
        self._unreserved: Column = trial.nodes.until == 0

    @property
    def is_spent(self) -> bool:
        return self._effort <= 0

    def move_away(self, unit: range, most: int, ranks: Column, nodes: Column | None = None) -> bool:
        """To free room on `nodes`, those with the lowest `ranks` first, stopping at `most` jobs."""
        mark, self._ranks = self._sketch.mark(), ranks
        self._most_lifted = len(self._sketch.lifted) + most
        if self._lift(unit) and self._settle(unit, self._anywhere if nodes is None else nodes, 0):
            return True
        self._sketch.undo(mark)
        return False

    def make_room(self, unit: range, most: int, nodes: Column, deepest: int) -> bool:
        """For a queued unit on `nodes`, by moving at least one job and at most `most`."""
        sketch, t = self._sketch, self._trial
        mark, self._most_lifted = sketch.mark(), len(sketch.lifted) + most
        # Jobs go to the fullest nodes under any policy, or they would fill those that are next to be cleared.
        self._ranks = sketch.unclaimed[:, : t.width] @ self._scale(unit)
        is_own = (t.nodes.until > 0) & (t.nodes.reserved_for == unit[0])
        self._unreserved = is_own | (t.nodes.until == 0)
        for node in np.flatnonzero(is_own).tolist():
            sketch.release_reservation(node)
        if self._settle(unit, nodes, deepest) and len(sketch.lifted) > mark[1]:
            return True
        sketch.undo(mark)
        return False

    def _scale(self, unit: range) -> Column:
        """From amounts to shares of the unit's pool."""
        t = self._trial
        scale: Column = t.tree.scale[t.lines.queue[t.rows.line[unit[0]]], : t.width]
        return scale

    def _lift(self, unit: range) -> bool:
        if len(self._sketch.lifted) + len(unit) > self._most_lifted:
            return False
        for row in unit:
            self._sketch.lift(row)
        return True

    def _settle(self, unit: range, nodes: Column, depth: int) -> bool:
        """In the tightest topology that has free room. Only the required one is worth displacing for."""
        t, sketch = self._trial, self._sketch
        roles = [list(rows) for _, rows in itertools.groupby(unit, sketch.shape_of)]
        scale = self._scale(unit)
        roles.sort(key=lambda rows: -(t.shapes.demand[sketch.shape_of(rows[0]), : t.width] * scale).max())
        topology = t.lines.topology[t.rows.line[unit[0]]]
        levels = t.domains.levels[topology, : t.domains.turns[topology]].tolist()
        for turn, level in enumerate(levels, 1):
            reach = depth * (turn == len(levels))
            for inside in self._domains(roles[0], nodes, level, reach):
                mark = sketch.mark()
                if all(self._settle_role(rows, inside & self._suitable(rows), reach) for rows in roles):
                    return True
                sketch.undo(mark)
        return False

    def _domains(self, rows: list[int], nodes: Column, level: int, depth: int) -> Iterator[Column]:
        """Of those that might hold these members: the one that they are in, and then the roomiest."""
        if level == ANYWHERE:
            yield nodes
            return
        self._look(nodes.size)
        t, shape = self._trial, self._sketch.shape_of(rows[0])
        domain = t.domains.of_node[level]
        usable = nodes & self._suitable(rows) & (domain != NONE)
        free, freeable = (
            np.bincount(domain[usable], self._copies(shape, room)[usable], domain.max() + 1)
            for room in (self._sketch.room, np.maximum(self._sketch.room, self._movers.room_within(depth)))
        )
        if rows[0] in self._sketch.lifted and (home := domain[self._sketch.lifted[rows[0]].node]) != NONE:
            free[home] = np.inf
        ranked = (-free).argsort(kind="stable")
        for chosen in ranked[freeable[ranked] >= len(rows)][:_DOMAINS].tolist():
            yield nodes & (domain == chosen)

    def _copies(self, shape: int, room: Column) -> Column:
        """Per node, at most so many fit."""
        demand = self._trial.shapes.demand[shape]
        columns = demand[: self._trial.width + 1].nonzero()[0]
        copies: Column = (room[columns] // demand[columns, None]).min(axis=0)
        return copies

    def _suitable(self, rows: list[int]) -> Column:
        """For members of one shape."""
        t, line = self._trial, self._trial.rows.line[rows[0]]
        suitable: Column = t.shapes.allowed[
            t.shapes.constraint[t.lines.shape[line]], : t.nodes.key.size
        ].copy()
        avoided = t.lines.avoided[line]
        if t.lines.avoids[line] >= 0:
            suitable[avoided[avoided > 0] - 1] = False
        if t.rows.mark[rows[0]] != RUNNING:
            return suitable
        # A job that runs well is not spent on trying a node that has been failing.
        suitable[list(self._state.reliability.cases)] = False
        if t.shapes.demand[t.lines.shape[line], GPU_COLUMN] and t.tree.limited[t.lines.queue[line]]:
            # Their queue's use of a GPU model with a cap must not grow.
            is_capped = np.append((t.tree.cap < UNLIMITED).any(axis=0), False)[t.nodes.model]
            own = np.unique(t.nodes.model[t.rows.node[rows]])
            suitable &= ~is_capped | ((t.nodes.model == own[0]) & (own.size == 1))
        return suitable

    def _settle_role(self, rows: list[int], nodes: Column, depth: int) -> bool:
        sketch, shape, waiting = self._sketch, self._sketch.shape_of(rows[0]), []
        for row in reversed(rows):
            if (home := sketch.lifted.get(row)) and nodes[home.node] and sketch.has_room_at(row, home):
                sketch.put(row, home)
            else:
                waiting.append(row)
        if not waiting:
            return True
        if not self._look(nodes.size):
            return False
        for node in self._by_preference(shape, np.flatnonzero(nodes & sketch.fitting(shape)))[: len(waiting)]:
            self._fill(int(node), waiting)
        for reach in range(1, depth + 1):
            if waiting:
                self._displace(waiting, nodes & self._unreserved, reach)
        if waiting and depth == DEEPEST and self._trial.shapes.demand[shape, GPU_COLUMN]:
            self._trade_for(waiting, nodes)
        return not waiting

    def _by_preference(self, shape: int, nodes: Column) -> Column:
        keys = [self._ranks[nodes]]
        if 0 < (share := self._trial.shapes.demand[shape, GPU_COLUMN]) < MILLI:
            devices = self._sketch.vectors[nodes, self._trial.width :]
            keys.append(np.where(devices >= share, devices, MILLI).min(axis=1))
        return nodes[np.lexsort((*keys, self._hot[nodes]))]

    def _fill(self, node: int, waiting: list[int]) -> None:
        sketch = self._sketch
        while waiting:
            if (devices := sketch.devices_for(sketch.shape_of(waiting[-1]), sketch.vectors[node])) is None:
                return
            sketch.put(waiting.pop(), Spot(node, devices))

    def _displace(self, waiting: list[int], nodes: Column, depth: int) -> None:
        """Clears the nodes that lack the least, and takes from `waiting` the members that it places."""
        sketch, shape, failures = self._sketch, self._sketch.shape_of(waiting[0]), 0
        candidates = np.flatnonzero(nodes & sketch.fitting(shape, self._movers.room_within(depth)))
        if not candidates.size or not self._look(nodes.size):
            return
        for node in candidates[sketch.shortage(shape)[candidates].argsort(kind="stable")].tolist():
            while waiting and self._look(0) and (units := self._in_the_way(shape, node, depth)) is not None:
                mark, row = sketch.mark(), waiting[-1:]
                if all(map(self._lift, units)):
                    self._fill(node, row)
                if row or not all(self._settle(unit, self._anywhere, depth - 1) for unit in units):
                    sketch.undo(mark)
                    failures += 1
                    break
                waiting.pop()
            if not waiting or failures >= _FAILURES or self.is_spent:
                return

    def _in_the_way(self, shape: int, node: int, depth: int) -> list[range] | None:
        """The units without which the shape fits the node, none of them needless. None if there are none."""
        sketch, held = self._sketch, dict[range, Column]()
        for row in self._movers.on(node, depth):
            if row not in sketch.lifted:
                unit = unit_rows(self._state, row)
                held[unit] = held.get(unit, 0) + sketch.holding(row, sketch.spot_of(row).devices)
        vector = sketch.vectors[node] + sum(held.values())
        if sketch.devices_for(shape, vector) is None:
            return None
        leaving = []
        for unit, amounts in reversed(held.items()):
            if sketch.devices_for(shape, vector - amounts) is None:
                leaving.append(unit)
            else:
                vector -= amounts
        return leaving

    def _trade_for(self, waiting: list[int], nodes: Column) -> None:
        """Takes from `waiting` the members that it places."""
        sketch, shape, width, failures = self._sketch, self._sketch.shape_of(waiting[0]), self._trial.width, 0
        has_gpus = (sketch.room[width:] >= self._trial.shapes.demand[shape, width:, None]).all(axis=0)
        # A node that has shrunk under its jobs may not hold the one that comes in.
        sound = self._unreserved & (sketch.vectors >= 0).all(axis=1)
        candidates = np.flatnonzero(nodes & has_gpus & sound)
        for node in candidates[sketch.shortage(shape)[candidates].argsort(kind="stable")].tolist():
            mark, before = sketch.mark(), len(waiting)
            while len(waiting) == before and self._trade(shape, node, sound):
                self._fill(node, waiting)
            if len(waiting) == before:
                sketch.undo(mark)
                failures += 1
            if not waiting or failures >= _FAILURES or self.is_spent:
                return

    def _trade(self, shape: int, node: int, nodes: Column) -> bool:
        sketch, traders, best = self._sketch, self._traders, Trade(0, NONE, NONE)
        for row in traders.on(node):
            if best.gain < 1 and self._look(self._movers.ripe.size):
                best = max(best, traders.best_for(row, shape, self._suitable([row]) & nodes))
        pair = best.row, best.partner
        if best.gain <= 0 or not self._suitable([best.partner])[node]:
            return False
        if not all(self._lift(range(row, row + 1)) for row in pair):
            return False
        for row, other in (pair, pair[::-1]):
            sketch.put(row, sketch.lifted[other])
        return True

    @cached_property
    def _traders(self) -> Traders:
        return Traders(self._state, self._trial, self._sketch, self._movers.ripe)

    def _look(self, nodes: int) -> bool:
        self._effort -= nodes + _NODES_PER_LOOK
        return not self.is_spent

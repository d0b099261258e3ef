"""What jobs are moved for: to drain a node, to relieve a hot one, or to make room for a blocked unit."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moorage_core.columns import Claimed, Column
from moorage_core.load import HOT_FRACTION, WIDTH, Load
from moorage_core.policy.rules import Rules
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.trial import NO_ROOM, NONE, RESERVED, Trial
from moorage_core.shuffle.movers import DEEPEST, Movers, unit_rows
from moorage_core.shuffle.search import Search
from moorage_core.shuffle.sketch import Sketch
from moorage_core.state import State
from moorage_wire import model_pb2 as model

# A job leaves a hot node only for one that stays this cool, and only if it uses this much of the node.
_COOL_FRACTION, _TELLING_FRACTION = HOT_FRACTION - 0.15, 0.05
# So many blocked lines are considered in one search.
_LINES = 1_000


class Migration(NamedTuple):
    """MIGRATE: the rows are stopped, and their destinations are held for them."""

    cause: model.Cause
    rows: Column
    destinations: Claimed
    # For CAUSE_MOVED_FOR_ROOM, the unit that gets the room.
    claimant: Claimed


def draining_nodes(state: State) -> Column:
    """bool[node]: it is being drained, and still has jobs."""
    nodes = state.nodes
    by_executor = np.array([one.cordon for one in nodes.executors.values()], int)[nodes.executor]
    draining = (nodes.cordon == model.CORDON_DRAINING) | (by_executor == model.CORDON_DRAINING)
    busy: Column = draining & nodes.usable & nodes.used.any(axis=1)
    return busy


def blocked_lines(t: Trial) -> Column:
    """Those whose heads lack nothing but room, as the latest pass found."""
    lines = t.lines
    active = lines.active[: lines.active_count]
    verdict, limit = lines.verdict[active], lines.limit[active]
    blocked = (lines.served_in[active] == t.walk.number) & ((verdict == NO_ROOM) | (verdict == RESERVED))
    blocked &= (lines.possible[active] >= 0) & ~lines.surplus[active]
    _, claimed, counted_in = (books := lines.limit_used[limit]).T
    taken = books[:, 0] + claimed * (counted_in == t.walk.number)
    chosen: Column = active[blocked & ((limit == 0) | (taken < lines.max_running[active]))]
    return chosen


class Moves:
    """One search. Its methods add to `migrations`, for as long as the budget lasts."""

    def __init__(self, state: State, rules: Rules, trial: Trial, hot: Column, budget: int) -> None:
        self._state, self._rules, self._trial, self._hot, self._budget = state, rules, trial, hot, budget
        self._sketch = Sketch(trial)
        self.movers = Movers(state, rules, trial, self._sketch)
        self._search = Search(state, trial, self._sketch, self.movers, hot)
        self.migrations: list[Migration] = []

    def drain(self, draining: Column) -> None:
        state, mark, rows, stuck = self._state, self._sketch.mark(), self.movers.willing, set()
        for first in np.unique(state.unit_of(rows[draining[state.jobs.node[rows]]])).tolist():
            if self._is_over:
                break
            unit = unit_rows(state, first)
            # Or many like jobs with nowhere to go could use up every search.
            kind = state.jobs.line[first], first * (len(unit) > 1)
            if kind not in stuck and not self._search.move_away(unit, self._left, self._trial.nodes.key):
                stuck.add(kind)
        self._record(model.CAUSE_MOVED_OFF_DRAINING_NODE, mark)

    def relieve(self, load: Load) -> None:
        """One job from each node, which is then measured afresh. Only CPUs and memory make a node hot."""
        state, mark, rows, now_us = self._state, self._sketch.mark(), self.movers.ripe, self._state.time_us
        hot: Column = self._hot & (self._trial.nodes.leaving == 0)
        hot[[spot.node for spot in self._sketch.lifted.values()]] = False
        rows = rows[hot[state.jobs.node[rows]] & ~state.in_gang(rows)]
        nodes, use = state.jobs.node[rows], load.of_jobs(rows, now_us)
        use = np.where(np.isnan(use), state.requests_of(rows)[:, :WIDTH], use)[:, :GPU_COLUMN]
        scale, measured, expected = (
            grid[:, :GPU_COLUMN]
            for grid in (load.fraction_per_unit(), load.of_nodes(now_us), load.expected(now_us))
        )
        # Nothing says that a node without samples would be any better.
        expected[np.isnan(measured).all(axis=1) | self._hot] = np.inf
        relieved = set()
        for index in _by_relief(use * scale[nodes], np.nan_to_num(measured[nodes])).tolist():
            if self._is_over:
                break
            if nodes[index] not in relieved:
                after, unit = (expected + use[index] * scale).max(axis=1), unit_rows(state, rows[index])
                if self._search.move_away(unit, self._left, after, after <= _COOL_FRACTION):
                    destination = self._sketch.placed[unit[0]].node
                    expected[destination] += use[index] * scale[destination]
                    relieved.add(nodes[index])
        self._record(model.CAUSE_MOVED_OFF_HOT_NODE, mark)

    def make_room(self, lines: Column) -> None:
        """For the first of their heads that can be helped."""
        t, mark, tried = self._trial, self._sketch.mark(), set()
        for line in itertools.islice(self._in_turn(lines), _LINES if self.movers.ripe.size else 0):
            if self._is_over:
                return
            unit = range(head := int(t.lines.head[line]), head + t.lines.unit_size[line])
            kind = t.lines.shape[line], len(unit), t.lines.topology[line], line * t.lines.mixed[line]
            if kind in tried or (nodes := self._within_quotas(unit)) is None:
                continue
            tried.add(kind)
            most = min(self._left, self._rules.shuffling.per_start * len(unit))
            if self._search.make_room(unit, most, nodes, DEEPEST):
                t.tree.tokens[self._lineage(unit)] -= len(unit) * (t.tree.rate[self._lineage(unit)] > 0)
                self._record(model.CAUSE_MOVED_FOR_ROOM, mark, unit)
                return

    @property
    def _left(self) -> int:
        return self._budget - len(self._sketch.lifted)

    @property
    def _is_over(self) -> bool:
        return self._left <= 0 or self._search.is_spent

    def _in_turn(self, lines: Column) -> Iterator[int]:
        """The holders of reservations, and then by class, the queue's share, and rank within the queue."""
        t, holders = self._trial, self._trial.holders
        soon_us = self._state.time_us + self._rules.shuffling.after_us
        for row, start_us in zip(holders.row[: holders.count], holders.start_us, strict=False):
            is_its = t.lines.head[lines] == row
            lines, own = lines[~is_its], lines[is_its]
            # Nobody is moved for one that is about to start anyway.
            if not 0 < start_us <= soon_us:
                yield from own.tolist()
        share = ((t.tree.used + t.tree.past) * t.tree.scale).max(axis=1) / t.tree.weight
        keys = (
            t.lines.head[lines],
            t.lines.precedence[lines],
            share[t.lines.queue[lines]] * t.settings.fair_share,
        )
        yield from lines[np.lexsort((*keys, -t.lines.level[lines] * t.settings.preempt))].tolist()

    def _lineage(self, unit: range) -> list[int]:
        lineage = [int(self._trial.lines.queue[self._trial.rows.line[unit[0]]])]
        while (parent := int(self._trial.tree.parent[lineage[-1]])) != NONE:
            lineage.append(parent)
        return lineage

    def _within_quotas(self, unit: range) -> Column | None:
        """The nodes that the unit may start on. None if later turns have used up a cap or a rate."""
        t, tree, lineage = self._trial, self._trial.tree, self._lineage(unit)
        need = self._state.requests_of(np.array(unit)).sum(axis=0, dtype=float)
        room = (tree.cap[lineage] - tree.used[lineage] - np.maximum(tree.soon[lineage], 0)).min(axis=0)
        is_paced = (tree.rate[lineage] > 0) & (
            tree.tokens[lineage] < np.minimum(tree.burst[lineage], len(unit))
        )
        if (need > room[: t.width].clip(0)).any() or is_paced.any():
            return None
        nodes: Column = np.append(room.clip(0) >= need[GPU_COLUMN], True)[t.nodes.model]
        return nodes

    def _record(self, cause: model.Cause, mark: tuple[int, int, int], claimant: range = range(0)) -> None:
        sketch = self._sketch
        rows = np.array(sorted(list(sketch.lifted)[mark[1] :]), int)
        # A unit that came back to its own place need not stop.
        moved = np.array([sketch.placed[row] != sketch.lifted[row] for row in rows.tolist()], bool)
        rows = rows[np.isin(self._state.unit_of(rows), self._state.unit_of(rows[moved]))]
        if rows.size:
            self.migrations.append(
                Migration(cause, rows, self._claims(rows.tolist()), self._claims([*claimant]))
            )

    def _claims(self, rows: list[int]) -> Claimed:
        nodes, devices = np.array([self._sketch.placed[row] for row in rows], np.uint64).reshape(-1, 2).T
        return Claimed(self._state.jobs.number[rows], nodes.astype(int), devices)


def _by_relief(use: Column, load: Column) -> Column:
    """Orders jobs, given each one's use and its node's load as fractions, and drops those that hardly count.

    The hottest node comes first. On it, the lightest job whose leaving is enough, and then the heaviest.
    """
    heat, relief = load.max(axis=1), np.take_along_axis(use, load.argmax(axis=1, keepdims=True), 1)[:, 0]
    order = np.lexsort((-relief, np.where(heat - relief < HOT_FRACTION, relief, np.inf), -heat))
    telling: Column = order[relief[order] >= _TELLING_FRACTION]
    return telling

"""What changes about a node while its layout does not: its measured load, and its health."""

import numpy as np

from moorage_core.load import WIDTH, Load
from moorage_core.policy.rules import Rules
from moorage_core.round import walk
from moorage_core.round.room import HIGHEST_COST
from moorage_core.round.trial import NEVER, Trial
from moorage_core.state import State
from moorage_wire.health_pb2 import HEALTH_ON_TRIAL, HEALTH_PROBING, HEALTH_SUSPECT

# Pricing sorts every node, so samples reach the round at most this often.
_EVERY_US = 1_000_000
# The kernel looks through a line's list for each node.
_KEPT_OFF_NODES = 64
# Who is chosen first, whatever else the nodes cost.
_FIRST, _USUAL, _LAST = range(3)
_TURNS = {HEALTH_ON_TRIAL: _FIRST, HEALTH_PROBING: _FIRST, HEALTH_SUSPECT: _LAST}


class Pricing:
    """For one trial."""

    def __init__(self, state: State, trial: Trial, rules: Rules, load: Load) -> None:
        self._state, self._trial, self._load = state, trial, load
        self._plain_cost = trial.nodes.base_cost
        self._changes = -1 if state.reliability.cases else state.reliability.changes
        self._lines, self._slots = 0, state.nodes.slots.copy()
        self._is_loaded, self._priced_us = any(rules.load_weights), -NEVER
        nodes = trial.nodes
        nodes.load_weights = np.array(rules.load_weights if self._is_loaded else ()) * nodes.cost_unit
        nodes.load_floor = rules.load_floor

    def follow(self, now_us: int) -> None:
        state, reliability = self._state, self._state.reliability
        if self._changes != reliability.changes:
            self._changes = reliability.changes
            self._follow_slots()
            self._rank_by_health()
            self._keep_lines_off()
            self._trial.lines.avoids[:] = 0
        elif reliability.cases and self._lines != state.lines.size:
            self._keep_lines_off()
        if self._is_loaded and now_us - self._priced_us >= _EVERY_US:
            self._priced_us, nodes = now_us, self._trial.nodes
            nodes.update(load=self._load.expected(now_us), load_per_unit=self._load.fraction_per_unit())
            nodes.load_booked = nodes.used[:, :WIDTH].copy()
            self._sort()

    def _follow_slots(self) -> None:
        """Has the round read afresh the nodes whose limit on jobs has changed."""
        nodes, slots = self._trial.nodes, self._state.nodes.slots
        if (changed := np.flatnonzero(slots != self._slots)).size:
            self._slots, self._trial.lines.possible[:] = slots.copy(), 0
            new = changed[~nodes.is_touched[changed]]
            nodes.is_touched[new], nodes.touched[nodes.touched_count :][: new.size] = True, new
            nodes.touched_count += new.size

    def _rank_by_health(self) -> None:
        turns = np.full(self._plain_cost.size, _USUAL)
        for node, case in self._state.reliability.cases.items():
            turns[node] = _TURNS.get(case.health, _USUAL)
        self._trial.nodes.base_cost = self._plain_cost + (turns - turns.min(initial=_USUAL)) * HIGHEST_COST
        self._sort()

    def _keep_lines_off(self) -> None:
        """As a retry avoids the nodes that it failed on: unless no other could hold it."""
        lines, avoided = self._state.lines, self._state.lines.stores["avoided"]
        self._lines, cases = lines.size, sorted(self._state.reliability.cases.items())
        barring = [(node, case) for node, case in cases if case.kept_off or case.slots][:_KEPT_OFF_NODES]
        kept_off = np.array([kin for _, case in barring for kin in case.kept_off], "u8")
        rows = np.flatnonzero(
            np.isin(lines.kin, kept_off) | (lines.gang_size > 1) | (lines.avoided[:, 0] > 0)
        )
        kin, is_gang, columns = lines.kin[rows], lines.gang_size[rows] > 1, []
        for node, case in barring:
            is_barred = np.isin(kin, np.array(case.kept_off[:], "u8"))
            if case.slots:
                # A gang is too dear a probe, unless it is what failed there.
                is_barred |= is_gang & ~np.isin(kin, np.array(case.failed[:], "u8"))
            if is_barred.any():
                columns.append((node + 1) * is_barred)
        if columns:
            # The kernel expects a line's first entry to be set if any is.
            entries = np.sort(np.column_stack((lines.avoided[rows], *columns)), axis=1)[:, ::-1]
            width = int(np.count_nonzero(entries.any(axis=0)))
            avoided = np.zeros((lines.size, width), "i4")
            avoided[rows] = entries[:, :width]
        self._trial.lines.avoided = avoided

    def _sort(self) -> None:
        t = self._trial
        walk.run(t, walk.PRICE_NODES)
        walk.sort_nodes(t)
        if "floor" in vars(t.shapes):
            # What each shape remembers of the old order is void, unless it is that nothing fits.
            searched = (t.shapes.floor != NEVER) | (t.shapes.listed > 0)
            t.shapes.seen[searched] = t.shapes.floor[searched] = t.shapes.listed[searched] = 0

"""When to look for moves, and how many the disruption budget allows."""

import numpy as np

from moorage_core import limits
from moorage_core.lifecycle import MOVED
from moorage_core.load import Load
from moorage_core.policy.rules import SECOND_US, Rules
from moorage_core.round.indexes import Indexes
from moorage_core.round.trial import NEVER
from moorage_core.round.validate import validate_moves
from moorage_core.shuffle.purposes import Migration, Moves, blocked_lines, draining_nodes
from moorage_core.state import State

_WINDOW_US = limits.MOVE_BUDGET_SECONDS * SECOND_US


def moving_jobs(state: State) -> int:
    """Those that were stopped for a move, and have yet to start again where room is held for them."""
    rows = state.jobs.rows_of(state.claims.job)
    return int(np.isin(state.jobs.cause[rows], MOVED).sum())


def moves_of_last_hour(state: State) -> int:
    return int(np.count_nonzero(state.moved_us > state.time_us - _WINDOW_US))


def budget_left(state: State, rules: Rules) -> int:
    settings = rules.shuffling
    return min(settings.at_once - moving_jobs(state), settings.per_hour - moves_of_last_hour(state))


class Shuffler:
    """It remembers only when it last looked. The budget and each job's moves are in the state."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._searched_at, self._searched_us = -1, -NEVER
        # When time alone could next allow a move.
        self._wake_us = NEVER
        self._sampled_at, self._sampled_us = 0, -NEVER

    def due_us(self, rules: Rules) -> int:
        if not self._is_in_use(rules):
            return NEVER
        rested_us = self._searched_us + rules.shuffling.every_us
        return rested_us if self._searched_at != self._state.stirrings else max(rested_us, self._wake_us)

    def is_due(self, rules: Rules, load: Load, now_us: int) -> bool:
        if not self._is_in_use(rules):
            return False
        # Samples are not events, so nothing else tells of a node that has become hot.
        if load.version != self._sampled_at and now_us >= self._sampled_us + rules.shuffling.every_us:
            self._sampled_at, self._sampled_us = load.version, now_us
            if rules.shuffling.hot_nodes and load.hot(now_us).any():
                self._searched_at = -1
        return now_us >= self.due_us(rules)

    def plan(self, rules: Rules, indexes: Indexes, load: Load) -> list[Migration]:
        """After a pass that left nothing to do, once its deltas are applied."""
        state, t, settings = self._state, indexes.trial, rules.shuffling
        self._searched_at, self._searched_us, self._wake_us = state.stirrings, state.time_us, NEVER
        draining, hot, blocked = draining_nodes(state), load.hot(state.time_us), blocked_lines(t)
        overdue_us = state.jobs.since_us[t.lines.head[blocked]] + settings.after_us
        self._wake_us = int(overdue_us[overdue_us > state.time_us].min(initial=NEVER))
        blocked = blocked[overdue_us <= state.time_us]
        relieves = settings.hot_nodes and hot.any()
        if not (blocked.size or draining.any() or relieves):
            return []
        if recent := moves_of_last_hour(state):
            self._wake_us = min(self._wake_us, int(state.moved_us[-recent]) + _WINDOW_US)
        if (budget := budget_left(state, rules)) <= 0:
            return []

        moves = Moves(state, rules, t, hot, budget)
        self._wake_us = min(self._wake_us, moves.movers.next_ripe_us)
        if draining.any():
            moves.drain(draining)
        if relieves:
            moves.relieve(load)
        moves.make_room(blocked)
        if moves.migrations:
            # Another blocked unit may be next, so it looks again without a rest.
            self._searched_us = -NEVER
            claims = [part for one in moves.migrations for part in (one.destinations, one.claimant)]
            validate_moves(state, indexes, np.concatenate([one.rows for one in moves.migrations]), claims)
        return moves.migrations

    def _is_in_use(self, rules: Rules) -> bool:
        state = self._state
        return bool(state.lines.movable_count and "shuffle" in rules.actions and state.queues.used.any())

"""Runs a round: the policy's actions on a trial of the state, then the validator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moorage_core import columns, limits
from moorage_core.round import allocate, plugins
from moorage_core.round.allocate import Plan, Turns
from moorage_core.round.eligibility import Eligibility
from moorage_core.round.heap import Heaps
from moorage_core.round.indexes import RoomIndex, WaitingIndex
from moorage_core.round.plugins import Plugin, Preferences
from moorage_core.round.room import Room, Searches
from moorage_core.round.validate import validate
from moorage_core.round.waiting import Waiting
from moorage_core.state import State
from moorage_wire.model_pb2 import QUEUED


class Trial(NamedTuple):
    """What actions work on. They change only this, never the state."""

    room: Room
    searches: Searches
    waiting: Waiting
    turns: Turns
    queues: Heaps
    lines: Heaps
    plan: Plan


# Returns False if it stopped at the round's budget.
Action = Callable[[Trial], bool]


@dataclass(frozen=True)
class Policy:
    actions: tuple[Action, ...] = (lambda trial: allocate.allocate(*trial),)
    plugins: tuple[Plugin, ...] = (plugins.priority, plugins.drf, plugins.binpack)


class Planner:
    """The placements of each plan must be applied to the state before the next."""

    def __init__(
        self, state: State, policy: Policy | None = None, budget: int = limits.PLACEMENTS_PER_ROUND
    ) -> None:
        self._state, self._policy = state, policy or Policy()
        self._eligibility = Eligibility(state)
        self._plan = Plan(
            np.zeros(budget, "i4"), np.zeros(budget, "i4"), np.zeros(budget, "u8"), np.zeros(1, "i8")
        )
        self._waiting = WaitingIndex(state)
        self._room: RoomIndex | None = None
        self._renumberings = state.renumberings
        self._preferences = Preferences.indifferent(state)
        self._preferred_for: object = None
        self._finished = False
        self._settled_at: object = None

    def has_work(self) -> bool:
        """Whether a job could start that the last round left behind."""
        state = self._state
        return self._settled_at != self._situation() and bool(
            state.nodes.size and state.queues.jobs[:, QUEUED].any()
        )

    def plan(self) -> columns.Leased:
        trial, jobs, plan = self._trial(), self._state.jobs, self._plan
        self._finished = all(action(trial) for action in self._policy.actions)
        placed = slice(plan.size[0])
        order = plan.row[placed].argsort()
        rows, nodes, devices = plan.row[order], plan.node[order], plan.devices[order]
        if rows.size:
            validate(self._state, trial.searches.allowed, rows, nodes, devices)
        return columns.Leased(jobs.number[rows], jobs.attempt[rows] + 1, nodes, devices)

    def settle(self) -> None:
        """Call once the plan is applied."""
        self._settled_at = self._situation() if self._finished else None

    def _situation(self) -> tuple[int, ...]:
        state = self._state
        return state.next_job, state.reshuffles, state.nodes.layouts, state.nodes.bookings

    def _trial(self) -> Trial:
        state, lines = self._state, self._state.lines
        if self._renumberings != state.renumberings:
            self._renumberings, self._waiting, self._room = state.renumberings, WaitingIndex(state), None
        preferences = self._current_preferences()
        if self._room is None or self._room.layout != state.nodes.layouts:
            self._room = RoomIndex(state, preferences.unit_cost)
        searches, failed = self._room.follow(self._eligibility.allowed())
        waiting = self._waiting.follow()
        turns = Turns(
            used=state.queues.used.copy(),
            share_scale=preferences.share_scale,
            weight=preferences.weight,
            queue=lines.queue,
            shape=lines.shape,
            rank=preferences.rank,
            failed=failed,
            oldest=np.empty(state.queues.size, "i4"),
            misses=np.empty(state.queues.size, "i8"),
        )
        self._plan.size[0] = 0
        heaps = self._waiting.queue_heap, self._waiting.line_heaps
        return Trial(self._room.room, searches, waiting, turns, *heaps, self._plan)

    def _current_preferences(self) -> Preferences:
        state = self._state
        version = state.nodes.layouts, state.queues.edits, state.lines.size, state.renumberings
        if self._preferred_for != version:
            self._preferred_for, self._preferences = version, Preferences.indifferent(state)
            for plugin in self._policy.plugins:
                plugin(state, self._preferences)
        return self._preferences

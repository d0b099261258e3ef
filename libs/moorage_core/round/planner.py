"""Runs a round on the trial, and turns its plan into validated deltas."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from moorage_core import columns, limits
from moorage_core.columns import Column
from moorage_core.load import Load
from moorage_core.optimise.action import Budget, Gain, Optimiser
from moorage_core.policy.rules import ACTIONS, Rules
from moorage_core.round import walk
from moorage_core.round.indexes import Indexes
from moorage_core.round.trial import DROPPED, ENQUEUE, NEVER, NEW_CLAIM, NONE, PREEMPT, RECLAIM, Plan, Trial
from moorage_core.round.validate import validate_evictions, validate_placements
from moorage_core.shuffle.purposes import Migration
from moorage_core.shuffle.shuffler import Shuffler
from moorage_core.state import State
from moorage_wire.model_pb2 import QUEUED

_NOTHING = np.zeros(0, np.int64)
_NO_LEASES = columns.Leased(_NOTHING, _NOTHING, _NOTHING, _NOTHING)
_NO_CLAIMS = columns.Claimed(_NOTHING, _NOTHING, _NOTHING)
_NO_GAIN = Gain()


class Deltas(NamedTuple):
    """To be recorded in this order."""

    unclaimed: Column = _NOTHING  # job numbers
    leased: columns.Leased = _NO_LEASES
    victims: Column = _NOTHING  # rows
    claimants: Column = _NOTHING  # a job number for each victim
    claimed: columns.Claimed = _NO_CLAIMS
    migrations: Sequence[Migration] = ()


class Planner:
    """The deltas of each round must be applied to the state before the next."""

    def __init__(
        self,
        state: State,
        rules: Rules,
        stopwatch: Callable[[], float] = lambda: 0.0,
        budget: int = limits.PLACEMENTS_PER_ROUND,
    ) -> None:
        self._state, self._stopwatch, self._budget = state, stopwatch, budget
        self.rules = rules
        self.load = Load(state)
        self.shuffler = Shuffler(state)
        # As the latest round left them.
        self.indexes: Indexes | None = None
        self.action_seconds = [0.0] * len(ACTIONS)
        self.cut_short = False
        # The indexes have followed changes that no round has served yet.
        self.is_between_rounds = False
        # The latest pass changed something that could let another pass do more.
        self.unsettled = False
        # When time alone could next let something start.
        self.wake_us = NEVER
        self._settled_at = -1
        # What optimising the latest pass came to; and the commit whose budget for that is being spent.
        self.gain, self._optimising = _NO_GAIN, (-1, Budget(0, lambda: 0.0))

    def has_work(self, now_us: int) -> bool:
        """Whether a job could start that the last round left behind."""
        state = self._state
        if (
            self._settled_at == state.stirrings
            and not (self.cut_short or self.unsettled)
            and now_us < self.wake_us
        ):
            return False
        # With nothing queued, a round serves only to keep the list of changed rows short.
        return bool(np.count_nonzero(state.queues.jobs[:, QUEUED])) or len(state.changed_rows or ()) > 1000

    def plan(self) -> Deltas:
        """At the time of the commit in the making."""
        state, started = self._state, self._stopwatch()
        if not (self.indexes and self.indexes.is_valid(self.rules)):
            self.indexes = Indexes(state, self.rules, self._budget, self.indexes, self.load)
            # Building large ones is enough for one step, but the round is not put off twice.
            is_large = state.nodes.size + state.lines.size > limits.INDEXED_BESIDE_A_ROUND
            if is_large and not self.is_between_rounds and self.follow_changes():
                self.cut_short, self.gain = True, _NO_GAIN
                return Deltas()
        self.is_between_rounds = False
        if not self.indexes.follow(state.time_us):
            walk.run(self.indexes.trial, ENQUEUE)
            state.jobs.index_keys(limits.ROWS_FOLLOWED_PER_ROUND)
            self.cut_short, self.gain = True, _NO_GAIN
            return Deltas()
        t, action, surveyed = self.indexes.trial, ENQUEUE, False
        self.action_seconds = seconds = [0.0] * len(ACTIONS)
        while action != NONE:
            if not surveyed and action in (PREEMPT, RECLAIM):
                walk.run(t, walk.SURVEY)
                t.nodes.by_cheapest[:], surveyed = t.nodes.cheapest.argsort(kind="stable"), True
            timed, action = action, walk.run(t, action)
            seconds[timed] -= started - (started := self._stopwatch())
        self.gain = self._optimise(t) if self.rules.optimisation and t.plan.size > 1 else _NO_GAIN
        self.cut_short, self.wake_us = t.walk.cut_short, t.walk.wake_us
        deltas = Deltas(leased=self._leases(self.indexes)) if t.plan.size else Deltas()
        if t.plan.claims:
            deltas = self._with_claims(deltas, self.indexes, t.plan)
        decided = t.plan.size or deltas.claimed.job.size or deltas.unclaimed.size
        self.unsettled = (t.walk.contested and bool(decided or t.walk.learned)) or self.gain.moved > 0
        return deltas

    def follow_changes(self) -> bool:
        """Spares the next round that work, and decides nothing. False if it takes a round, as new jobs do."""
        state, indexes = self._state, self.indexes
        if not (indexes and indexes.is_valid(self.rules) and indexes.trial.rows.followed == state.jobs.size):
            return False
        indexes.follow(state.time_us)
        walk.run(indexes.trial, walk.FOLLOW)
        self.is_between_rounds = True
        return True

    def may_shuffle(self, now_us: int) -> bool:
        return self.shuffler.is_due(self.rules, self.load, now_us)

    def shuffle(self) -> Deltas:
        """Once the passes have left nothing to do. Its deltas are followed by passes again."""
        assert self.indexes
        started, self.gain = self._stopwatch(), _NO_GAIN
        migrations = self.shuffler.plan(self.rules, self.indexes, self.load)
        self.action_seconds = [(self._stopwatch() - started) * (action == "shuffle") for action in ACTIONS]
        return Deltas(migrations=migrations)

    def settle(self) -> None:
        """Call once the deltas are applied."""
        self._settled_at = self._state.stirrings
        # The kernels made these changes themselves.
        self._state.changed_rows = []

    def _optimise(self, trial: Trial) -> Gain:
        state, settings, started = self._state, self.rules.optimisation, self._stopwatch()
        assert settings
        if self._optimising[0] != state.position:
            self._optimising = state.position, Budget(settings.budget_us, self._stopwatch)
        gain = Optimiser(state, trial, settings, self._optimising[1]).run()
        self.action_seconds[ACTIONS.index("optimise")] = self._stopwatch() - started
        return gain

    def _leases(self, indexes: Indexes) -> columns.Leased:
        jobs, plan = self._state.jobs, indexes.trial.plan
        order = plan.row[: plan.size].argsort()
        rows, nodes, devices = plan.row[order].astype(np.int64), plan.node[order], plan.devices[order]
        validate_placements(self._state, indexes, rows, nodes, devices)
        return columns.Leased(jobs.number[rows], jobs.attempt[rows] + 1, nodes, devices)

    def _with_claims(self, deltas: Deltas, indexes: Indexes, plan: Plan) -> Deltas:
        numbers, status = self._state.jobs.number, plan.claim_status[: plan.claims]
        dropped = np.flatnonzero(status[: plan.old_claims] == DROPPED)
        new = np.flatnonzero(status == NEW_CLAIM)
        new = new[plan.claim_row[new].argsort()]
        order = plan.victim_row[: plan.victims].argsort()
        victims, claimants = plan.victim_row[order].astype(np.int64), plan.victim_claimant[order]
        if victims.size:
            validate_evictions(self._state, victims, claimants, plan.claim_row[new])
        claimed = columns.Claimed(numbers[plan.claim_row[new]], plan.claim_node[new], plan.claim_devices[new])
        return Deltas(numbers[plan.claim_row[dropped]], deltas.leased, victims, numbers[claimants], claimed)

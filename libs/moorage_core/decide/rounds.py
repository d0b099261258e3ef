"""Runs a round, and records what it decides."""

from collections.abc import Iterator
from typing import NamedTuple

from moorage_core import limits
from moorage_core.columns import I8, pack
from moorage_core.decide.endings import order_stop
from moorage_core.draft import SCHEDULER, Draft
from moorage_core.round.planner import Deltas, Planner
from moorage_core.shuffle.purposes import Migration
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_PASSES = 6


class Round(NamedTuple):
    position: int
    time_us: int
    # With validation and `apply`, which belong to no action.
    seconds: float
    # In the order of ACTIONS.
    action_seconds: list[float]
    placed: int
    preempted: int
    # Of those placed, the ones for which the optimise action found another node.
    optimised: int = 0


def run_passes(planner: Planner, draft: Draft) -> Iterator[Deltas]:
    """Jobs are moved only for what starting and evicting could not do."""
    yield from _passes(planner, draft)
    if not (planner.unsettled or planner.cut_short) and planner.may_shuffle(draft.state.time_us):
        deltas = planner.shuffle()
        for migration in deltas.migrations:
            _migrate(draft, migration)
        yield deltas
        if deltas.migrations:
            yield from _passes(planner, draft)


def _migrate(draft: Draft, migration: Migration) -> None:
    claimant, destinations = migration.claimant, migration.destinations.event()
    order_stop(draft, migration.rows, migration.cause, claimant.job[:1].repeat(migration.rows.size))
    destinations.moving = True
    draft.emit(log.Event(claimed=destinations))
    if claimant.job.size:
        draft.emit(log.Event(claimed=claimant.event()))


def _passes(planner: Planner, draft: Draft) -> Iterator[Deltas]:
    """Until another pass would change nothing, or the round's budget is spent."""
    draft.actor, draft.traceparent = SCHEDULER, ""
    for _ in range(_PASSES):
        deltas = planner.plan()
        if deltas.unclaimed.size:
            draft.emit(log.Event(unclaimed=log.Unclaimed(job=pack(deltas.unclaimed, I8))))
        if deltas.leased.job.size:
            draft.emit(log.Event(leased=deltas.leased.event()))
        order_stop(draft, deltas.victims, model.CAUSE_PREEMPTED, deltas.claimants)
        if deltas.claimed.job.size:
            draft.emit(log.Event(claimed=deltas.claimed.event()))
        planner.settle()
        yield deltas
        if not planner.unsettled or planner.cut_short or draft.size >= limits.COMMIT_BYTES:
            return

"""What becomes of a job, and of the rest of its gang, when an attempt ends."""

from collections.abc import Mapping

import numpy as np

from moorage_core import columns, limits
from moorage_core.columns import I8, U4, Column, as_ranges, pack
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node, is_final
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# By cause: the job's next state if it may not try again, and whether it may.
_ENDS_AS = np.full(max(model.Cause.values()) + 1, model.FAILED, np.uint8)
_ENDS_AS[model.CAUSE_CANCELLED] = model.CANCELLED
_ENDS_AS[[model.CAUSE_PREEMPTED, model.CAUSE_DRAINED]] = model.PREEMPTED
_MAY_RETRY = np.zeros(_ENDS_AS.size, bool)
_MAY_RETRY[[model.CAUSE_PREEMPTED, model.CAUSE_DRAINED, model.CAUSE_GANG_RESTART]] = True
_MAY_RETRY[[model.CAUSE_NODE_LOST, model.CAUSE_START_TIMEOUT]] = True

_NO_COLUMN = np.zeros(0, I8)


def order_stop(draft: Draft, rows: Column, cause: model.Cause, claimant: Column = _NO_COLUMN) -> None:
    if rows.size:
        jobs = draft.state.jobs
        stopping = log.Stopping(
            job=pack(jobs.number[rows], I8),
            attempt=pack(jobs.attempt[rows], U4),
            cause=cause,
            claimant=pack(claimant, I8),
        )
        draft.emit(log.Event(stopping=stopping))


def undisturbed(state: State, rows: Column) -> Column:
    """Those that hold a node and have no stop order."""
    running: Column = rows[holds_node(state.jobs.state[rows]) & (state.jobs.cause[rows] == 0)]
    return running


def cancel_queued(draft: Draft, rows: Column, cause: model.Cause) -> None:
    if rows.size:
        first, size = as_ranges(draft.state.jobs.number[rows])
        draft.emit(
            log.Event(cancelled=log.Cancelled(first=pack(first, I8), count=pack(size, I8), cause=cause))
        )


def end_as_lost(draft: Draft, rows: Column) -> bool:
    """Gives up the attempts. False if some must wait for another commit."""
    rows, rest = rows[: limits.ROWS_PER_STEP], rows[limits.ROWS_PER_STEP :]
    if rows.size:
        cause, exit_code, time_us = (
            np.full(rows.size, value) for value in (model.CAUSE_NODE_LOST, NO_EXIT_CODE, draft.state.time_us)
        )
        end_attempts(draft, rows, cause, exit_code, time_us, {})
    return not rest.size


def end_attempts(
    draft: Draft, rows: Column, cause: Column, exit_code: Column, time_us: Column, detail: Mapping[int, str]
) -> None:
    state, jobs = draft.state, draft.state.jobs
    # Once a stop is ordered, the order decides the job's next state, however the process then exits.
    order = jobs.cause[rows]
    cause = np.where(order, order, cause).astype(I8)
    after, backoff_us = _ENDS_AS[cause], _NO_COLUMN
    after[(cause == model.CAUSE_EXITED) & (exit_code == 0)] = model.SUCCEEDED
    if np.count_nonzero(_MAY_RETRY[cause]):
        after[_tries_again(state, rows, cause)] = model.QUEUED
        backoff_us = ((cause == model.CAUSE_START_TIMEOUT) & (after == model.QUEUED)) * draft.backoff_us
    ended = columns.Ended(
        jobs.number[rows], jobs.attempt[rows], after, cause, exit_code, time_us, detail, backoff_us
    )
    draft.emit(log.Event(ended=ended.event()))
    if np.count_nonzero(ganged := state.in_gang(rows)):
        _settle_gangs(draft, rows[ganged], after[ganged], order[ganged] != 0)


def _tries_again(state: State, rows: Column, cause: Column) -> Column:
    jobs = state.jobs
    again: Column = _MAY_RETRY[cause]
    again &= (cause != model.CAUSE_PREEMPTED) | state.lines.requeue[jobs.line[rows]]
    counted = (cause == model.CAUSE_NODE_LOST) | (cause == model.CAUSE_START_TIMEOUT)
    again &= ~counted | (jobs.setbacks[rows] + 1 < limits.ATTEMPTS)
    # A gang starts again whole or not at all, and a member that has ended stays so.
    essential = state.is_essential(rows)
    again[essential] &= ~_has_ended_member(state, rows[essential])
    return again


def _has_ended_member(state: State, rows: Column) -> Column:
    jobs = state.jobs
    members = jobs.whole_groups(rows)
    ended = members[is_final(jobs.state[members]) & state.is_essential(members)]
    return np.isin(rows - jobs.member[rows], ended - jobs.member[ended])


def _settle_gangs(draft: Draft, rows: Column, after: Column, ordered: Column) -> None:
    state, jobs = draft.state, draft.state.jobs
    deciding = state.is_essential(rows) & ~ordered
    for outcome, cause in ((model.FAILED, model.CAUSE_GANG_FAILED), (model.QUEUED, model.CAUSE_GANG_RESTART)):
        order_stop(draft, undisturbed(state, jobs.whole_groups(rows[deciding & (after == outcome)])), cause)
    members = jobs.whole_groups(rows)
    waiting = members[jobs.state[members] == model.QUEUED]
    cancel_queued(draft, waiting[_has_ended_member(state, waiting)], model.CAUSE_NOT_NEEDED)

"""What becomes of a job, and of the rest of its gang or sweep, when an attempt ends."""

from collections.abc import Mapping

import numpy as np

from moorage_core import columns, limits
from moorage_core.columns import I8, NO_COLUMN, U4, Column, pack, packed_ranges
from moorage_core.decide.retries import Verdicts, adapt_for_retry, judge
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node, is_final
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# The stop order for the rest of a gang, by what a member's end does to it.
_CONSEQUENCES = {
    model.GANG_FAIL: model.CAUSE_GANG_FAILED,
    model.GANG_COMPLETE: model.CAUSE_NOT_NEEDED,
    model.GANG_RESTART: model.CAUSE_GANG_RESTART,
}


def order_stop(draft: Draft, rows: Column, cause: model.Cause, claimant: Column = NO_COLUMN) -> None:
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


def note(draft: Draft, rows: Column, what: log.Note) -> None:
    if rows.size:
        first, count = packed_ranges(draft.state.jobs.number[rows])
        draft.emit(log.Event(noted=log.Noted(first=first, count=count, note=what)))


def cancel_queued(draft: Draft, rows: Column, cause: model.Cause) -> None:
    if rows.size:
        first, count = packed_ranges(draft.state.jobs.number[rows])
        draft.emit(log.Event(cancelled=log.Cancelled(first=first, count=count, cause=cause)))


def reopen(draft: Draft, rows: Column, by_request: bool) -> None:
    if rows.size:
        first, count = packed_ranges(draft.state.jobs.number[rows])
        draft.emit(log.Event(reopened=log.Reopened(first=first, count=count, by_request=by_request)))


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
    draft: Draft,
    rows: Column,
    cause: Column,
    exit_code: Column,
    time_us: Column,
    detail: dict[int, str],
    *usage: Column,
    pods: Mapping[int, model.PodReport] | None = None,
) -> None:
    """`usage` is Ended's cpu_us, peak_memory and gpu_us, if known. `detail` and `pods` are by index."""
    state, jobs = draft.state, draft.state.jobs
    verdicts = judge(draft, rows, cause, exit_code, pods or {})
    ended = columns.Ended(
        jobs.number[rows],
        jobs.attempt[rows],
        verdicts.after,
        verdicts.cause,
        exit_code,
        time_us,
        detail,
        verdicts.backoff_us,
        *usage,
    )
    if verdicts.charged.size:
        ended = ended._replace(charged=verdicts.charged)
    draft.emit(log.Event(ended=ended.event()))
    if verdicts.gang_action.size:
        _settle_gangs(draft, rows, verdicts)
    if verdicts.charged.size:
        adapt_for_retry(draft, rows[verdicts.after == model.QUEUED])
        unsuccessful = rows[verdicts.after != model.SUCCEEDED]
        _enforce_failure_limits(draft, unsuccessful[state.lines.max_failures[jobs.line[unsuccessful]] > 0])


def _settle_gangs(draft: Draft, rows: Column, verdicts: Verdicts) -> None:
    state, jobs = draft.state, draft.state.jobs
    for action, cause in _CONSEQUENCES.items():
        order_stop(draft, undisturbed(state, jobs.whole_groups(rows[verdicts.gang_action == action])), cause)
    # A gang starts again whole, with the members that had ended.
    restarting = jobs.whole_groups(rows[state.is_essential(rows) & (verdicts.after == model.QUEUED)])
    reopen(draft, restarting[is_final(jobs.state[restarting])], by_request=False)
    # Surplus members have nothing to join once a member of the minimum has ended.
    members = jobs.whole_groups(rows[state.in_gang(rows)])
    ended = members[is_final(jobs.state[members]) & state.is_essential(members)]
    waiting = members[jobs.state[members] == model.QUEUED]
    unneeded = waiting[np.isin(waiting - jobs.member[waiting], ended - jobs.member[ended])]
    cancel_queued(draft, unneeded, model.CAUSE_NOT_NEEDED)


def _enforce_failure_limits(draft: Draft, rows: Column) -> None:
    jobs = draft.state.jobs
    for first in np.unique(rows - jobs.member[rows]).tolist():
        states = jobs.state[first : first + jobs.group_size[first]]
        if np.count_nonzero(states == model.FAILED) >= draft.state.lines.max_failures[jobs.line[first]]:
            cancel_queued(draft, first + np.flatnonzero(states == model.QUEUED), model.CAUSE_FAILURE_LIMIT)

"""What becomes of a job, and of the rest of its gang, when an attempt ends."""

from collections.abc import Mapping

import numpy as np

from moorage_core import columns, limits
from moorage_core.columns import I8, U4, Column, pack
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node, is_final
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Once a stop is ordered, the order decides the job's next state, however the process then exits.
_STATE_AFTER_ORDER = np.zeros(max(model.Cause.values()) + 1, np.uint8)
_STATE_AFTER_ORDER[model.CAUSE_CANCELLED] = model.CANCELLED
_STATE_AFTER_ORDER[model.CAUSE_GANG_FAILED] = model.FAILED
_STATE_AFTER_ORDER[model.CAUSE_GANG_RESTART] = model.QUEUED


def order_stop(draft: Draft, rows: Column, cause: model.Cause) -> None:
    if rows.size:
        jobs = draft.state.jobs
        stopping = log.Stopping(
            job=pack(jobs.number[rows], I8), attempt=pack(jobs.attempt[rows], U4), cause=cause
        )
        draft.emit(log.Event(stopping=stopping))


def end_as_reported(
    draft: Draft, rows: Column, cause: Column, exit_code: Column, time_us: Column, detail: Mapping[int, str]
) -> None:
    succeeded = (cause == model.CAUSE_EXITED) & (exit_code == 0)
    _end(draft, rows, np.where(succeeded, model.SUCCEEDED, model.FAILED), cause, exit_code, time_us, detail)


def end_as_lost(draft: Draft, rows: Column) -> bool:
    """Gives up the attempts, and requeues the jobs that may try again. False if some must wait a commit."""
    state, jobs = draft.state, draft.state.jobs
    rows, rest = rows[: limits.ROWS_PER_STEP], rows[limits.ROWS_PER_STEP :]
    if rows.size:
        may_retry = jobs.attempt[rows] < limits.ATTEMPTS
        # A gang starts again whole or not at all, and a member that has ended stays so.
        members = jobs.whole_groups(rows[state.in_gang(rows)])
        ended = members[is_final(jobs.state[members])]
        may_retry &= ~np.isin(rows - jobs.member[rows], ended - jobs.member[ended])
        cause, exit_code, time_us = (
            np.full(rows.size, value) for value in (model.CAUSE_NODE_LOST, NO_EXIT_CODE, state.time_us)
        )
        _end(draft, rows, np.where(may_retry, model.QUEUED, model.FAILED), cause, exit_code, time_us, {})
    return not rest.size


def _end(
    draft: Draft,
    rows: Column,
    after: Column,
    cause: Column,
    exit_code: Column,
    time_us: Column,
    detail: Mapping[int, str],
) -> None:
    state, jobs = draft.state, draft.state.jobs
    order = jobs.cause[rows]
    ordered = order != model.CAUSE_UNSPECIFIED
    after, cause = np.where(ordered, _STATE_AFTER_ORDER[order], after), np.where(ordered, order, cause)
    ended = columns.Ended(jobs.number[rows], jobs.attempt[rows], after, cause, exit_code, time_us, detail)
    draft.emit(log.Event(ended=ended.event()))

    if (ganged := state.in_gang(rows) & ~ordered).any():
        for outcome, consequence in (
            (model.FAILED, model.CAUSE_GANG_FAILED),
            (model.QUEUED, model.CAUSE_GANG_RESTART),
        ):
            members = jobs.whole_groups(rows[ganged & (after == outcome)])
            order_stop(
                draft, members[holds_node(jobs.state[members]) & (jobs.cause[members] == 0)], consequence
            )

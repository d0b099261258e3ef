"""Follows attempts from their lease to their end."""

import numpy as np

from moorage_core import columns, limits
from moorage_core.apply.rows import drop_claims, drop_claims_of_units, move, note, note_ended
from moorage_core.columns import Column
from moorage_core.lifecycle import MOVED, NO_EXIT_CODE
from moorage_core.reliability import is_blameable
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def lease(state: State, leased: columns.Leased) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(leased.job)
    move(state, rows, model.LEASED, state.time_us)
    jobs.attempt[rows], jobs.node[rows], jobs.devices[rows] = leased.attempt, leased.node, leased.devices
    jobs.cause[rows], jobs.exit_code[rows] = model.CAUSE_UNSPECIFIED, NO_EXIT_CODE
    jobs.leased_us[rows] = state.time_us
    state.book(rows, 1)
    drop_claims(state, leased.job)
    note(state, rows)


def stop(state: State, event: log.Stopping) -> None:
    rows = state.jobs.rows_of(columns.attempts_of(event)[0])
    state.jobs.cause[rows] = event.cause
    drop_claims_of_units(state, rows)
    if event.cause in MOVED:
        _count_moves(state, rows, event.cause)
    if event.cause == model.CAUSE_START_TIMEOUT:
        state.jobs.setbacks[rows[state.jobs.member[rows] == 0]] += 1
    note(state, rows)


def _count_moves(state: State, rows: Column, cause: int) -> None:
    state.jobs.moves[rows] += cause != model.CAUSE_MOVED_OFF_DRAINING_NODE
    recent = state.moved_us[state.moved_us > state.time_us - limits.MOVE_BUDGET_SECONDS * 1_000_000]
    state.moved_us = np.append(recent, np.full(rows.size, state.time_us))


def end(state: State, ended: columns.Ended) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(ended.job)
    # Retention and back-off count by the leader's clock, whatever an executor's says.
    move(
        state, rows, ended.state, state.time_us + ended.backoff_us if ended.backoff_us.size else state.time_us
    )
    jobs.cause[rows], jobs.exit_code[rows] = ended.cause, ended.exit_code
    if ended.charged.size:
        jobs.setbacks[state.unit_of(rows[ended.charged == columns.LOST_RETRY])] += 1
        jobs.failures[state.unit_of(rows[ended.charged == columns.FAILURE_RETRY])] += 1
    if state.reliability.has_failures or np.count_nonzero(ended.exit_code):
        _learn_from(state, rows, ended)
    note_ended(state, ended.job)
    state.book(rows, -1)
    note(state, rows)


def _learn_from(state: State, rows: Column, ended: columns.Ended) -> None:
    jobs, lines, reliability = state.jobs, state.lines, state.reliability
    if np.count_nonzero(ended.exit_code):
        if (failed := rows[is_blameable(ended.cause, ended.exit_code)]).size:
            # A gang's members bring each other down, so it counts once on a node.
            keys = jobs.node[failed].astype(np.int64) << 32 | state.unit_of(failed)
            failed = failed[np.unique(keys, return_index=True)[1]]
            line, leased_us = jobs.line[failed], jobs.leased_us[failed]
            reliability.fail(
                jobs.node[failed], lines.submitter[line], lines.kin[line], leased_us, state.time_us
            )
        rows = rows[(ended.exit_code == 0) & (ended.cause == model.CAUSE_EXITED)]
    else:
        rows = rows[ended.cause == model.CAUSE_EXITED]
    reliability.succeed(jobs.node[rows], lines.submitter.take(jobs.line[rows]), jobs.leased_us[rows])

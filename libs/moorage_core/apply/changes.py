"""Cancels, gates, reopens and amends ranges of jobs."""

import numpy as np

from moorage_core import columns
from moorage_core.apply.rows import drop_claims_of_units, move, note, note_ended
from moorage_core.jobs import holds_node
from moorage_core.lifecycle import MOVED, NO_EXIT_CODE, state_without_start
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def cancel(state: State, event: log.Cancelled) -> None:
    rows, cause = state.jobs.rows_in(*columns.ranges_in(event)), event.cause
    move(state, rows, state_without_start(cause), state.time_us)
    state.jobs.cause[rows], state.jobs.exit_code[rows] = cause, NO_EXIT_CODE
    drop_claims_of_units(state, rows)
    note_ended(state, state.jobs.number[rows])
    note(state, rows)


def gate(state: State, event: log.Gated) -> None:
    rows = state.jobs.rows_in(*columns.ranges_in(event))
    if event.closed:
        state.jobs.gates[rows] |= event.gate
    else:
        state.jobs.gates[rows] &= 0xFF ^ event.gate
        # Its wait for room begins now.
        queued = rows[state.jobs.state[rows] == model.QUEUED]
        state.jobs.since_us[queued] = np.maximum(state.jobs.since_us[queued], state.time_us)
    note(state, rows)


def reopen(state: State, event: log.Reopened) -> None:
    jobs = state.jobs
    rows = jobs.rows_in(*columns.ranges_in(event))
    move(state, rows, model.QUEUED, state.time_us)
    state.data.retire_from(jobs.number[rows])
    if event.by_request:
        jobs.setbacks[rows] = jobs.failures[rows] = 0
        jobs.gates[rows] &= log.GATE_MEMBERS
        state.reruns += 1
    note(state, rows)


def amend(state: State, event: log.Amended) -> None:
    jobs = state.jobs
    rows = jobs.rows_in(*columns.ranges_in(event))
    placed = rows[holds_node(jobs.state[rows])]
    booked = state.lines.shape[jobs.line[placed]]
    terms_index = columns.unpack(event.terms_index, columns.U4).repeat(columns.ranges_in(event)[1])
    pairs = jobs.line[rows].astype(np.int64) << 32 | terms_index
    starts = np.flatnonzero(columns.begins_run(pairs))
    pairs, pair_of = np.unique(pairs[starts], return_inverse=True)
    lines = [state.lines.described(pair >> 32) for pair in pairs.tolist()]
    for line, index in zip(lines, (pairs & 0xFFFFFFFF).tolist(), strict=True):
        line.terms.CopyFrom(event.terms[index])
    jobs.line[rows] = np.array(state.number_lines(lines))[pair_of].repeat(np.diff(starts, append=rows.size))
    assert (state.lines.shape[jobs.line[placed]] == booked).all(), (
        f"commit {state.position} resizes a placed job"
    )
    # A new priority does not cost a job that is being moved its destination.
    drop_claims_of_units(state, rows[~np.isin(jobs.cause[rows], MOVED)])
    note(state, rows)

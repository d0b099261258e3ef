"""What every event about jobs does to their rows: moves them, notes them, and drops their claims."""

import numpy as np

from moorage_core import columns
from moorage_core.columns import Column
from moorage_core.lifecycle import MOVES
from moorage_core.queues import STATE_COUNT
from moorage_core.state import State

_MAY_MOVE = np.zeros((STATE_COUNT, STATE_COUNT), bool)
for _before, _afters in MOVES.items():
    _MAY_MOVE[_before, list(_afters)] = True
_FEW_ROWS = 12


def move(state: State, rows: Column, after: Column | int, since_us: Column | int) -> None:
    jobs = state.jobs
    before = jobs.state[rows]
    jobs.state[rows], jobs.since_us[rows] = after, since_us
    # A few jobs are the usual case on a small installation, and as plain numbers they cost a third.
    if rows.size <= _FEW_ROWS:
        table, is_legal = state.queues.jobs.data, True
        for row, old in zip(rows.tolist(), before.tolist(), strict=True):
            queue, new = state.lines.queue.item(jobs.line.item(row)), jobs.state.item(row)
            table[queue, old] -= 1
            table[queue, new] += 1
            is_legal &= _MAY_MOVE.item(old, new)
    else:
        counts, cells = state.queues.jobs.reshape(-1), state.queue_of(rows) * np.int64(STATE_COUNT)
        np.add.at(counts, cells + before, -1)
        np.add.at(counts, cells + after, 1)
        is_legal = _MAY_MOVE.take(before * STATE_COUNT + after).all().item()
    assert is_legal, f"commit {state.position} moves some of jobs {jobs.number[rows]} against the lifecycle"


def note(state: State, rows: Column) -> None:
    if state.changed_rows is not None:
        state.changed_rows.append(rows)


def note_ended(state: State, jobs: Column) -> None:
    if state.ended_jobs is not None:
        state.ended_jobs.append(jobs)


def drop_claims(state: State, jobs: Column) -> None:
    if state.claims.job.size:
        kept = ~np.isin(state.claims.job, jobs)
        state.claims = columns.Claimed(*(column[kept] for column in state.claims))


def drop_claims_of_units(state: State, rows: Column) -> None:
    """A gang that is being moved has members in several states, and its claim stands or falls whole."""
    if state.claims.job.size:
        gangs = state.jobs.whole_groups(rows[state.is_essential(rows)])
        drop_claims(state, state.jobs.number[np.concatenate((rows, gangs))])

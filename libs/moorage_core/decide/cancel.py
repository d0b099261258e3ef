"""Cancels queued jobs, and orders the stop of those that hold a node."""

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.decide.endings import cancel_queued, note, order_stop
from moorage_core.decide.selection import rows_with_gangs
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node, is_final
from moorage_core.locality.steps import with_needless_steps
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def cancel(draft: Draft, selection: model.Selection, reason: str | None = None) -> commands.CancelStep:
    state, jobs = draft.state, draft.state.jobs
    rows = rows_with_gangs(state, selection, draft.rights, model.VERB_CANCEL)
    rows = with_needless_steps(state, rows, draft.rights)
    states = jobs.state[rows]
    step = commands.CancelStep()
    step.counts.already_ended = int(is_final(states).sum())
    step.counts.stopping = int(holds_node(states).sum())

    pending = rows[
        (states == model.QUEUED) | (holds_node(states) & (jobs.cause[rows] != model.CAUSE_CANCELLED))
    ]
    now = _first_step(state, pending)
    step.more = now.size < pending.size
    queued = jobs.state[now] == model.QUEUED
    step.counts.cancelled = int(queued.sum())
    if reason is not None:
        note(draft, now, log.Note(cancel=reason))
    cancel_queued(draft, now[queued], model.CAUSE_CANCELLED)
    order_stop(draft, now[~queued], model.CAUSE_CANCELLED)
    return step


def _first_step(state: State, rows: Column) -> Column:
    """As many as fit in a commit, where a run of queued jobs is one entry. It splits no gang."""
    if rows.size <= limits.ROWS_PER_STEP:
        return rows
    queued = state.jobs.state[rows] == model.QUEUED
    starts_entry = np.ones(rows.size, bool)
    starts_entry[1:] = ~(queued[1:] & queued[:-1] & (np.diff(state.jobs.number[rows]) == 1))
    over = np.flatnonzero(starts_entry)[limits.ROWS_PER_STEP :]
    if not over.size:
        return rows
    cut = rows[over[:1]]
    taken: Column = rows[rows < cut - state.jobs.member[cut] * state.in_gang(cut)]
    return taken

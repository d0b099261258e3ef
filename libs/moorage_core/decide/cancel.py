"""Cancels queued jobs, and orders the stop of those that hold a node."""

import numpy as np

from moorage_core.decide.endings import cancel_queued, note, order_stop
from moorage_core.decide.portions import first_part, next_portion, room_for_entries
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node, is_final
from moorage_core.locality.steps import with_needless_steps
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def cancel(
    draft: Draft, selection: model.Selection, reason: str | None = None, resume_from: int = 0
) -> commands.CancelStep:
    state, jobs = draft.state, draft.state.jobs
    named, more_from = next_portion(draft, selection, model.VERB_CANCEL, resume_from, room_for_entries)
    rows = with_needless_steps(state, named, draft.rights)
    states, step = jobs.state[rows], commands.CancelStep(more_from=more_from)
    pending = now = rows[
        (states == model.QUEUED) | (holds_node(states) & (jobs.cause[rows] != model.CAUSE_CANCELLED))
    ]
    if rows.size > named.size:
        now = first_part(state, pending, room_for_entries(state, pending))
    if now.size < pending.size:
        # The steps come before their consumers, and have taken the room.
        step.more_from = jobs.number[named[0]]
    else:
        step.counts.already_ended = int(np.count_nonzero(is_final(states)))
        step.counts.stopping = int(np.count_nonzero(holds_node(states)))
    queued = jobs.state[now] == model.QUEUED
    step.counts.cancelled = int(np.count_nonzero(queued))
    if reason is not None:
        note(draft, now, log.Note(cancel=reason))
    cancel_queued(draft, now[queued], model.CAUSE_CANCELLED)
    order_stop(draft, now[~queued], model.CAUSE_CANCELLED)
    return step

"""Cancels queued jobs, and orders the stop of those that hold a node."""

from copy import copy

import numpy as np

from moorage_core.decide.endings import cancel_queued, note, order_stop
from moorage_core.decide.portions import first_part, next_portion, room_for_entries, with_gangs
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node, is_final
from moorage_core.locality.steps import with_needless_steps
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def cancel(
    draft: Draft, selection: model.Selection, reason: str | None = None, resume_from: int = 0
) -> commands.CancelStep:
    """More than one portion takes two passes, of which `resume_from` is negative in the second.

    The first leaves what holds a node, or its room would go to the jobs that are yet to be cancelled.
    """
    state, jobs = draft.state, draft.state.jobs
    if resume_from < 0 and not selection.filter.states:
        selection = copy(selection)
        selection.filter.states.extend((model.QUEUED, model.LEASED, model.RUNNING))
    named, more_from = next_portion(draft, selection, model.VERB_CANCEL, abs(resume_from), room_for_entries)
    if resume_from < 0:
        more_from = -more_from
    elif resume_from or more_from:
        named = named[~np.isin(named, with_gangs(state, named[holds_node(jobs.state[named])]))]
        more_from = more_from or -1
    rows = with_needless_steps(state, named, draft.rights)
    states, step = jobs.state[rows], commands.CancelStep(more_from=more_from)
    pending = now = rows[
        (states == model.QUEUED) | (holds_node(states) & (jobs.cause[rows] != model.CAUSE_CANCELLED))
    ]
    if rows.size > named.size:
        now = first_part(state, pending, room_for_entries(state, pending))
    if now.size < pending.size:
        # The steps come before their consumers, and have taken the room.
        step.more_from = resume_from or 1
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

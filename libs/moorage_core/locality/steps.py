"""Finds the steps that are of no more use once their consumers are cancelled."""

import numpy as np

from moorage_core.columns import Column, expand_ranges
from moorage_core.decide.permissions import permitted
from moorage_core.jobs import is_final
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import model_pb2 as model


def with_needless_steps(state: State, rows: Column, rights: Rights) -> Column:
    """`rows`, which are to be cancelled, and the unfinished steps for which no other job waits."""
    jobs, table = state.jobs, state.dependencies
    if not (own := np.flatnonzero(table.condition == model.AFTER_STEP)).size:
        return rows
    stays = ~is_final(jobs.state)
    stays[rows] = False
    consumers = jobs.rows_of(table.dependant[own])
    is_named = np.isin(consumers, rows - jobs.member[rows])
    own, consumers = own[is_named], consumers[is_named]
    start, stop = _spans(state, own)
    steps, served = expand_ranges(start, stop - start), consumers.repeat(stop - start)
    # Any job that one may watch can be named as a step, also somebody else's.
    user = state.lines.user
    steps = np.unique(steps[stays[steps] & (user[jobs.line[steps]] == user[jobs.line[served]])])
    if not steps.size:
        return rows

    is_waiting = np.zeros(jobs.size, bool)
    is_waiting[np.flatnonzero(stays) - jobs.member[stays]] = True
    start, stop = _spans(state, np.flatnonzero(is_waiting[jobs.rows_of(table.dependant)]))
    waiters = np.sort(start).searchsorted(steps, "right") - np.sort(stop).searchsorted(steps, "right")
    is_needless = (waiters == 0) & permitted(state, steps, rights, model.VERB_CANCEL)
    # An array or a gang goes whole or not at all.
    members = jobs.whole_groups(steps)
    members = members[stays[members]]
    groups = members - jobs.member[members]
    return np.union1d(rows, members[~np.isin(groups, groups[~np.isin(members, steps[is_needless])])])


def _spans(state: State, dependencies: Column) -> tuple[Column, Column]:
    """The rows of their parents, as starts and stops."""
    first, count = state.dependencies.first[dependencies], state.dependencies.count[dependencies]
    return state.jobs.rows_of(first), state.jobs.rows_of(first + count)

"""Cuts a change to many jobs into portions, each of which is one short step and fits in a commit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, Column, begins_run
from moorage_core.decide.job_names import unknown_job
from moorage_core.decide.selection import Selected
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node
from moorage_core.state import State
from moorage_wire import model_pb2 as model


class Portion(NamedTuple):
    rows: Column
    # The job with which the next begins, or 0.
    more_from: int


def selected_for_change(draft: Draft, selection: model.Selection, verb: int) -> Selected:
    selected = Selected(draft.state, selection, draft.rights, verb)
    if selected.unknown_names:
        raise unknown_job(selected.unknown_names[0])
    return selected


def with_gangs(state: State, rows: Column) -> Column:
    """A member brings its whole gang."""
    if not np.count_nonzero(ganged := state.in_gang(rows)):
        return rows
    members = state.jobs.whole_groups(rows[ganged])
    return rows if members.size == np.count_nonzero(ganged) else np.union1d(rows, members)


def next_portion(
    draft: Draft,
    selection: model.Selection,
    verb: int,
    resume_from: int,
    room_in: Callable[[State, Column], int],
) -> Portion:
    """`room_in` tells how many of some rows fit. The first portion checks the rights to all."""
    state, found, count = draft.state, [np.zeros(0, I8)], 0
    blocks = selected_for_change(draft, selection, verb).blocks(resume_from)
    for block in blocks:
        found.append(block)
        if (count := count + block.size) > limits.JOBS_PER_STEP:
            break
    if not (resume_from or (draft.rights.everywhere(verb) and not selection.job_set)):
        for _ in blocks:
            pass
    rows = with_gangs(state, np.concatenate(found))
    taken = first_part(state, rows, min(limits.JOBS_PER_STEP, room_in(state, rows)))
    if taken.size < rows.size:
        return Portion(taken, int(state.jobs.number[rows[taken.size]]))
    return Portion(rows, int(state.jobs.number[rows[-1]]) + 1 if count > limits.JOBS_PER_STEP else 0)


def first_part(state: State, rows: Column, count: int) -> Column:
    """So many, and the rest of the last one's gang."""
    if count >= rows.size:
        return rows
    last = rows[count - 1 : count]
    end = np.where(
        state.in_gang(last), last - state.jobs.member[last] + state.jobs.group_size[last], last + 1
    )
    return rows[: int(rows.searchsorted(end[0]))]


def room_for_entries(state: State, rows: Column) -> int:
    """In a commit, a job on a node is one entry, and so is a run of others that are alike."""
    if rows.size <= limits.ROWS_PER_STEP:
        return rows.size
    states = state.jobs.state[rows]
    begins = begins_run(state.jobs.number[rows], step=1) | begins_run(states) | holds_node(states)
    return within(begins | begins_run(state.jobs.gates[rows]), limits.ROWS_PER_STEP)


def within(begins: Column, most: int) -> int:
    """How many rows the first so many runs have."""
    starts = np.flatnonzero(begins)
    return int(starts[most]) if starts.size > most else begins.size

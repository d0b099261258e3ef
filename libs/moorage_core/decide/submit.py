"""Admits jobs, once per key."""

import numpy as np

from moorage_core import columns, limits
from moorage_core.decide.queues import existing_queue
from moorage_core.draft import Draft
from moorage_core.errors import LimitExceeded, Unavailable
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log


def submit(draft: Draft, order: log.Submitted) -> commands.Admitted:
    state = draft.state
    if order.spec_block < state.spec_floor:
        raise Unavailable("The request took so long that its specs may have been trimmed. Send it again.")
    for name in sorted({terms.queue for terms in order.terms}):
        existing_queue(state, name)
    specs = columns.Submitted.of(order)

    # One key is one spec: the first that ever had it, be that in the job DB or in this request.
    new = np.ones(specs.size.size, bool)
    keyed = np.flatnonzero(specs.key_low)
    if keyed.size:
        known = state.jobs.rows_with_keys(specs.key_low[keyed], specs.key_high[keyed])
        original = keyed[_first_with_same_key(specs.key_low[keyed], specs.key_high[keyed])]
        new[keyed] = (known < 0) & (original == keyed)
    sizes = specs.size.astype(np.int64) * new
    if state.unfinished_jobs() + sizes.sum() > limits.UNFINISHED_JOBS:
        raise LimitExceeded(
            f"More than {limits.UNFINISHED_JOBS} jobs would be unfinished. Wait for some, or cancel some."
        )

    admitted = commands.Admitted(first_job=state.next_job)
    event = log.Event(submitted=order)
    event.submitted.first_job = state.next_job
    if not new.all():
        first, size = (state.next_job + sizes.cumsum() - sizes)[original], sizes[original]
        stored = known[known >= 0]
        first[known >= 0], size[known >= 0] = state.jobs.number[stored], state.jobs.group_size[stored]
        repeated = ~new[keyed]
        admitted.duplicate_entry.extend(keyed[repeated].tolist())
        admitted.duplicate_first.extend(first[repeated].tolist())
        admitted.duplicate_count.extend(size[repeated].tolist())
        columns.Submitted(*(column[new] for column in specs)).write(event.submitted)
    if new.any():
        draft.emit(event)
    return admitted


def _first_with_same_key(low: columns.Column, high: columns.Column) -> columns.Column:
    if np.unique(low).size == low.size:
        return np.arange(low.size)
    _, first, inverse = np.unique(
        np.column_stack((low, high)), axis=0, return_index=True, return_inverse=True
    )
    return first[inverse.reshape(-1)]

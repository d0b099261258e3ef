"""Admits jobs, once per key."""

import numpy as np

from moorage_core import columns, limits
from moorage_core.decide.terms import settle_terms
from moorage_core.draft import Draft
from moorage_core.errors import LimitExceeded, Unavailable
from moorage_core.policy.rules import Rules
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log


def submit(draft: Draft, order: log.Submitted, rules: Rules) -> commands.Admitted:
    state = draft.state
    if order.spec_block < state.spec_floor:
        raise Unavailable("The request took so long that its specs may have been trimmed. Send it again.")
    event = log.Event(submitted=order)
    specs = columns.Submitted.of(order)

    # One key is one spec: the first that ever had it, be that in the job DB or in this request.
    new = np.ones(specs.size.size, bool)
    keyed = (specs.key_low * ~specs.joins).nonzero()[0]
    if keyed.size:
        known = state.jobs.rows_with_keys(specs.key_low[keyed], specs.key_high[keyed])
        original = keyed[_first_with_same_key(specs.key_low[keyed], specs.key_high[keyed])]
        new[keyed] = (known < 0) & (original == keyed)
        new = new[specs.heads()]
    sizes = specs.size.astype(np.int64) * new
    if state.unfinished_jobs() + sizes.sum() > limits.UNFINISHED_JOBS:
        raise LimitExceeded(
            f"More than {limits.UNFINISHED_JOBS} jobs would be unfinished. Wait for some, or cancel some."
        )

    admitted = commands.Admitted(first_job=state.next_job)
    event.submitted.first_job = state.next_job
    if np.count_nonzero(new) < new.size:
        head = specs.heads()
        first, size = (
            state.next_job + sizes.cumsum() - sizes,
            np.bincount(head, sizes, head.size).astype(np.int64),
        )
        first[keyed], size[keyed] = first[original], size[original]
        found, stored = keyed[known >= 0], known[known >= 0]
        first[found], size[found] = state.jobs.number[stored], state.jobs.group_size[stored]
        admitted.duplicate_entry.extend(np.flatnonzero(~new).tolist())
        admitted.duplicate_first.extend(first[head[~new]].tolist())
        admitted.duplicate_count.extend(size[head[~new]].tolist())
        specs = columns.Submitted(*(column[new] for column in specs))
    if specs.size.size:
        specs = _without_unused_terms(event.submitted, specs)
        settle_terms(state, event.submitted, specs, rules, new.size)
        specs.write(event.submitted)
        draft.emit(event)
    return admitted


def _without_unused_terms(event: log.Submitted, specs: columns.Submitted) -> columns.Submitted:
    if len(event.terms) == 1:
        return specs
    used, index = np.unique(specs.terms_index, return_inverse=True)
    for number in np.setdiff1d(np.arange(len(event.terms)), used)[::-1].tolist():
        del event.terms[number]
    return specs._replace(terms_index=index)


def _first_with_same_key(low: columns.Column, high: columns.Column) -> columns.Column:
    if np.unique(low).size == low.size:
        return np.arange(low.size)
    _, first, inverse = np.unique(
        np.column_stack((low, high)), axis=0, return_index=True, return_inverse=True
    )
    return first[inverse.reshape(-1)]

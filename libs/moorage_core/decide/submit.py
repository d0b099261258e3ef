"""Admits jobs, once per key."""

from collections.abc import Sequence

import numpy as np

from moorage_core import columns, limits
from moorage_core.admission import spec_field
from moorage_core.columns import I8, pack
from moorage_core.decide.backlogs import Backlogs
from moorage_core.decide.gathering import Arrival, arrivals
from moorage_core.decide.job_names import resolve_references
from moorage_core.decide.permissions import nearness, require_for_submit
from moorage_core.decide.rejections import reject_unfit
from moorage_core.decide.terms import settle_terms
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, Unavailable
from moorage_core.locality.checks import unknown_data
from moorage_core.policy.rules import Rules
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def submit(
    draft: Draft,
    order: log.Submitted,
    rules: Rules,
    waits: Sequence[commands.Waits] = (),
    backlogs: Backlogs | None = None,
) -> commands.Admitted:
    state = draft.state
    if order.spec_block < state.spec_floor:
        raise Unavailable("The request took so long that its specs may have been trimmed. Send it again.")
    require_for_submit(order, draft.rights)
    event = log.Event(submitted=order)
    specs = columns.Submitted.of(order)

    # One key is one spec: the first that ever had it, be that in the job DB or in this request.
    new = np.ones(specs.size.size, bool)
    keyed = (specs.key_low * ~specs.joins).nonzero()[0]
    if keyed.size:
        known = state.jobs.rows_with_keys(
            specs.key_low[keyed], specs.key_high[keyed], lambda rows: nearness(state, rows, draft.rights)
        )
        original = keyed[_first_with_same_key(specs.key_low[keyed], specs.key_high[keyed])]
        new[keyed] = (known < 0) & (original == keyed)
        new = new[specs.heads()]
    is_member = np.array([bool(terms.gang_id) for terms in order.terms])[specs.terms_index]
    lone = new & ~is_member
    sizes = specs.size.astype(np.int64) * lone
    gangs = _gang_arrivals(draft, order, specs, new & is_member, rules, state.next_job + int(sizes.sum()))
    new_jobs = int(sizes.sum()) + sum(gang.new_jobs for gang in gangs)
    if backlogs:
        backlogs.admit(draft.actor, new_jobs, rules.unfinished_jobs_per_user)
    if state.unfinished_jobs() + new_jobs > limits.UNFINISHED_JOBS:
        raise LimitExceeded(
            f"More than {limits.UNFINISHED_JOBS} jobs would be unfinished. Wait for some, or cancel some."
        )

    admitted = commands.Admitted(first_job=state.next_job)
    head = specs.heads()
    event.submitted.first_job = state.next_job
    has_duplicates = np.count_nonzero(new) < new.size
    if has_duplicates or waits:
        # Of each spec's whole group, be it new or known.
        first = state.next_job + sizes.cumsum() - sizes
        size = np.bincount(head, sizes, head.size).astype(np.int64)
        for gang in gangs:
            first[gang.entries] = gang.numbers
        if keyed.size:
            first[keyed], size[keyed] = first[original], size[original]
            found, stored = keyed[known >= 0], known[known >= 0]
            first[found], size[found] = state.jobs.number[stored], state.jobs.group_size[stored]
        size[is_member] = 1
        groups = list(zip(first[head].tolist(), size[head].tolist(), strict=True))
        _add_waits(draft, event.submitted, [one for one in waits if new[one.entry]], groups)
    if has_duplicates:
        admitted.duplicate_entry.extend(np.flatnonzero(~new).tolist())
        admitted.duplicate_first.extend(first[head[~new]].tolist())
        admitted.duplicate_count.extend(size[head[~new]].tolist())
    if has_duplicates or gangs:
        specs = columns.Submitted(*(column[lone] for column in specs))
    if specs.size.size:
        specs = _without_unused_terms(event.submitted, specs)
        settle_terms(state, event.submitted, specs, rules, new.size)
        specs.write(event.submitted)
        _admit(draft, event, specs)
    for gang in gangs:
        gang.admit(draft)
        admitted.member_entry.extend(gang.entries)
        admitted.member_job.extend(gang.numbers.tolist())
    return admitted


def _gang_arrivals(
    draft: Draft,
    order: log.Submitted,
    specs: columns.Submitted,
    members: columns.Column,
    rules: Rules,
    next_job: int,
) -> list[Arrival]:
    if not np.count_nonzero(members):
        return []
    settled = log.Submitted.FromString(order.SerializeToString())
    settle_terms(draft.state, settled, specs, rules, members.size)
    return arrivals(draft, settled, specs, members.nonzero()[0], next_job)


def _admit(draft: Draft, event: log.Event, specs: columns.Submitted) -> None:
    all_terms, first_row = event.submitted.terms[:], draft.state.jobs.size
    must_fit = [terms.must_fit for terms in all_terms]
    for terms in all_terms:
        terms.must_fit = False
    draft.emit(event)
    if any(must_fit):
        reject_unfit(draft, first_row + np.array(must_fit)[specs.terms_index].repeat(specs.size).nonzero()[0])


def _add_waits(
    draft: Draft, event: log.Submitted, waits: list[commands.Waits], groups: list[tuple[int, int]]
) -> None:
    try:
        known = resolve_references(
            draft.state,
            {one.job for wait in waits for one in wait.after if one.HasField("job")},
            draft.rights,
        )
    except (InvalidInput, NotFound) as error:
        raise type(error)(f"after: {error}") from None
    rows: dict[tuple[int, int, int, int], None] = {}
    for wait in waits:
        own = groups[wait.entry]
        if wait.data:
            if unknown := set(wait.data) - draft.state.data.registered.keys():
                raise unknown_data(spec_field(wait.entry, len(groups)), min(unknown))
            # No job is meant, so it holds at once, and the resolver then has the chunks shared out.
            rows[own[0], 0, 0, model.AFTER_OUTPUT] = None
        for dependency in wait.after:
            parent = known[dependency.job] if dependency.HasField("job") else groups[dependency.spec]
            if parent == own:
                raise InvalidInput(
                    f"{spec_field(wait.entry, len(groups))}after: a gang cannot wait for itself."
                )
            rows[own[0], *parent, dependency.condition] = None
    if rows:
        dependant, first, count, condition = zip(*rows, strict=True)
        event.dependencies.CopyFrom(
            log.Dependencies(
                dependant=pack(dependant, I8),
                first=pack(first, I8),
                count=pack(count, I8),
                condition=bytes(condition),
            )
        )
    if held := sorted({groups[wait.entry] for wait in waits if wait.held}):
        first, count = zip(*held, strict=True)
        event.held.CopyFrom(
            log.Gated(first=pack(first, I8), count=pack(count, I8), gate=log.GATE_HOLD, closed=True)
        )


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

"""Holds and releases queued jobs, reprioritizes unfinished ones, and runs ended ones again."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column, begins_run, distinct, packed_ranges
from moorage_core.decide.amendments import amend
from moorage_core.decide.endings import note, reopen
from moorage_core.decide.portions import next_portion, room_for_entries, within
from moorage_core.decide.terms import check_size, open_lineage
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, LimitExceeded
from moorage_core.jobs import is_final
from moorage_core.lifecycle import FINAL_STATES
from moorage_core.policy.rules import Rules
from moorage_core.quantities import check_duration
from moorage_core.state import State
from moorage_core.terms import check_priority, parse_request
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Each is a run of jobs in one line, and may need terms of its own in the commit.
_RUNS_PER_STEP = 1_000


def change_jobs(
    draft: Draft, request: api.ChangeJobsRequest, resume_from: int, rules: Rules, noted: bool = False
) -> commands.ChangeStep:
    state, jobs = draft.state, draft.state.jobs
    room_in = room_for_entries if request.HasField("hold") else _room_for_terms
    rows, more_from = next_portion(draft, request.selection, model.VERB_REPRIORITIZE, resume_from, room_in)
    match request.WhichOneof("change"):
        case "hold":
            changed = _hold(draft, rows, request.hold)
        case "priority":
            check_priority(request.priority)
            changed = rows[_any_of_gang(state, rows, ~is_final(jobs.state[rows]))]
            if noted:
                note(draft, rows[~is_final(jobs.state[rows])], log.Note(priority=request.priority))
            changed = changed[state.lines.priority[jobs.line[changed]] != request.priority]
            edits = _edited(state, changed, lambda terms: setattr(terms, "priority", request.priority))
            amend(draft, edits, is_reprioritized=True)
        case "rerun":
            changed = _rerun(draft, rows, request.rerun, rules)
        case _:
            raise InvalidInput("change: none was given. Give hold, priority or rerun.")
    counts = api.ChangeJobsResponse(changed=changed.size, unchanged=rows.size - changed.size)
    return commands.ChangeStep(counts=counts, more_from=more_from)


def gate(draft: Draft, rows: Column, which: log.Gate, closed: bool) -> None:
    if rows.size:
        first, count = packed_ranges(draft.state.jobs.number[rows])
        draft.emit(log.Event(gated=log.Gated(first=first, count=count, gate=which, closed=closed)))


def _room_for_terms(state: State, rows: Column) -> int:
    return min(room_for_entries(state, rows), within(begins_run(state.jobs.line[rows]), _RUNS_PER_STEP))


def _any_of_gang(state: State, rows: Column, chosen: Column) -> Column:
    """Spreads a choice to whole gangs. Other jobs stand for themselves."""
    ganged, spread = np.flatnonzero(state.in_gang(rows)), chosen.copy()
    gangs = rows[ganged] - state.jobs.member[rows[ganged]]
    spread[ganged] = np.isin(gangs, distinct(gangs[chosen[ganged]]))
    return spread


def _all_of_gang(state: State, rows: Column, chosen: Column) -> Column:
    return ~_any_of_gang(state, rows, ~chosen)


def _hold(draft: Draft, rows: Column, closed: bool) -> Column:
    """A job on a node is not held, but may be released, in case it is queued again."""
    state, jobs = draft.state, draft.state.jobs
    is_held = jobs.gates[rows] & log.GATE_HOLD > 0
    queued = jobs.state[rows] == model.QUEUED
    changed: Column = rows[
        ~is_held & _any_of_gang(state, rows, queued) if closed else is_held & ~is_final(jobs.state[rows])
    ]
    gate(draft, changed, log.GATE_HOLD, closed)
    return changed


def _edited(state: State, rows: Column, edit: Callable[[log.Terms], None]) -> list[tuple[Column, log.Terms]]:
    rows = rows[state.jobs.line[rows].argsort(kind="stable")]
    lines, changes = state.jobs.line[rows], []
    for start, stop in pairwise([*np.flatnonzero(begins_run(lines)).tolist(), rows.size]):
        changes.append((rows[start:stop], state.lines.described(lines[start]).terms))
        edit(changes[-1][1])
    return changes


def _rerun(draft: Draft, rows: Column, rerun: api.Rerun, rules: Rules) -> Column:
    state, jobs = draft.state, draft.state.jobs
    if not set(rerun.states) <= set(FINAL_STATES):
        raise InvalidInput("states: only jobs that have ended can be run again. Name final states.")
    requests = {name: parse_request(name, text) for name, text in rerun.resources.items()}
    limit_us = round(check_duration(rerun.time_limit_seconds, "time_limit_seconds") * 1e6)
    wanted = np.isin(jobs.state[rows], rerun.states[:] or [model.FAILED, model.CANCELLED, model.PREEMPTED])
    wanted &= jobs.cause[rows] != model.CAUSE_NOT_NEEDED
    if model.FAILED in rerun.states:
        wanted |= (jobs.state[rows] == model.CANCELLED) & (jobs.cause[rows] == model.CAUSE_FAILURE_LIMIT)
    chosen: Column = rows[
        _any_of_gang(state, rows, wanted) & _all_of_gang(state, rows, is_final(jobs.state[rows]))
    ]
    if state.unfinished_jobs() + chosen.size > limits.UNFINISHED_JOBS:
        raise LimitExceeded(f"More than {limits.UNFINISHED_JOBS} jobs would be unfinished. Wait for some.")

    def edit(terms: log.Terms) -> None:
        draft.rights.require(model.VERB_SUBMIT, terms.queue)
        lineage = open_lineage(state, terms.queue)
        terms.shape.pool = state.queues.pool_of(terms.queue)
        for name, amount in requests.items():
            terms.shape.requests[name] = amount
            if not amount:
                del terms.shape.requests[name]
        if rerun.HasField("time_limit_seconds"):
            terms.time_limit_us = limit_us
        members = 1 if terms.composition else terms.gang_size
        check_size({name: amount * members for name, amount in terms.shape.requests.items()}, lineage, rules)

    changes = _edited(state, chosen, edit)
    reopen(draft, chosen, by_request=True)
    if any(terms != state.lines.described(jobs.line[own[0]]).terms for own, terms in changes):
        amend(draft, changes)
    if not state.dependencies.size:
        return chosen
    dependent = np.isin(jobs.number[chosen] - jobs.member[chosen], state.dependencies.dependant)
    gate(draft, chosen[dependent], log.GATE_DEPENDENCIES, closed=True)
    return chosen

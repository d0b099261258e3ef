"""Adds submitted jobs to the job DB."""

import numpy as np

from moorage_core import columns
from moorage_core.columns import Column
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_ONE = columns.pack(1, columns.U4)


def admit(state: State, event: log.Submitted, user: str) -> None:
    specs = columns.Submitted.of(event)
    # A slice is walked faster than protobuf's own list, which ends by raising.
    all_terms = event.terms[:]
    lines = np.array(state.number_lines([log.Line(terms=terms, user=user) for terms in all_terms]))
    job_sets = np.array([state.job_sets.intern(terms.job_set) for terms in all_terms])
    jobs, start = state.jobs, state.jobs.size
    # For each job, the row of its spec. Most specs make one job, which spares the gathering.
    are_lone = event.count == _ONE * specs.size.size and b"\1" not in event.joins
    spec = slice(None) if are_lone else np.repeat(np.arange(specs.size.size), specs.size)
    terms_index = specs.terms_index[spec]
    rows = jobs.extend(terms_index.size)
    state.next_job = event.first_job + terms_index.size
    jobs.number[rows] = np.arange(event.first_job, state.next_job)
    jobs.line[rows], jobs.job_set[rows] = lines.take(terms_index), job_sets.take(terms_index)
    jobs.state[rows], jobs.since_us[rows] = model.QUEUED, state.time_us
    jobs.exit_code[rows], jobs.position[rows] = NO_EXIT_CODE, state.position
    jobs.spec_block[rows], jobs.spec_entry[rows] = event.spec_block, specs.entry[spec]
    jobs.key_low[rows], jobs.key_high[rows] = specs.key_low[spec], specs.key_high[spec]
    if isinstance(spec, slice):
        jobs.group_size[rows], jobs.name_hash[rows] = 1, specs.name_hash
    else:
        _form_groups(state, event, user, start, spec)
    if event.is_vacant:
        jobs.gates[rows] = log.GATE_MEMBERS
    if event.HasField("held"):
        jobs.gates[jobs.rows_in(*columns.ranges_in(event.held))] = log.GATE_HOLD
    if event.HasField("dependencies"):
        state.dependencies.add(event.dependencies)
        dependants = jobs.rows_of(columns.unpack(event.dependencies.dependant, columns.I8))
        jobs.gates[jobs.whole_groups(dependants)] |= log.GATE_DEPENDENCIES
    if lines.size == 1:
        state.queues.jobs[state.lines.queue.item(lines.item()), model.QUEUED] += terms_index.size
    else:
        state.count(rows, 1)


def _form_groups(state: State, event: log.Submitted, user: str, first_row: int, spec: Column) -> None:
    """The specs of one gang make one group, whose surplus has lines of its own, as a limited array has."""
    jobs, specs, rows = state.jobs, columns.Submitted.of(event), slice(first_row, None)
    head, start = specs.heads(), specs.size.cumsum(dtype=np.int64) - specs.size
    jobs.member[rows] = np.arange(spec.size) - start[head][spec]
    jobs.group_size[rows] = np.bincount(head, specs.size)[head][spec]
    jobs.name_hash[rows] = specs.name_hash[head][spec]
    limited = np.array([terms.max_running > 0 for terms in event.terms])
    for index in limited[specs.terms_index].nonzero()[0].tolist():
        terms, first = event.terms[specs.terms_index[index]], int(start[index])
        line = state.line_for(terms, user, limited_with=event.first_job + first)
        jobs.line[rows][first : first + specs.size[index]] = line
    elastic = np.array([terms.gang_min < terms.gang_size for terms in event.terms])
    for index in elastic[specs.terms_index].nonzero()[0].tolist():
        terms, first = event.terms[specs.terms_index[index]], int(start[head[index]])
        surplus = jobs.line[rows][
            max(start[index], first + terms.gang_min) : start[index] + specs.size[index]
        ]
        if surplus.size:
            surplus[:] = state.line_for(terms, user, surplus_of=event.first_job + first)


def join(state: State, event: log.Joined) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(columns.members_in(event))
    jobs.spec_block[rows], jobs.spec_entry[rows] = event.spec_block, columns.unpack(event.entry, columns.U4)
    jobs.give_keys(rows, *(columns.unpack(half, columns.U8) for half in (event.key_low, event.key_high)))
    state.gatherings.record(event.gang)

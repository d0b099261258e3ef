"""Fills an empty read model from a snapshot, when the log no longer reaches back to its start."""

from itertools import pairwise

import numpy as np

from moorage_core.columns import I8, Column
from moorage_core.jobs import holds_node, is_final
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.state import State
from moorage_ingester.changes import Changes, Rows
from moorage_ingester.levels import LevelChanges
from moorage_ingester.projection import Projection
from moorage_ingester.rows import ATTEMPT, JOB, NO_ATTEMPT, USED, recast
from moorage_ingester.specs import HELD_SPEC_BYTES, SpecFeed
from moorage_ingester.submissions import SpecColumns, Submission, describe_spec
from moorage_platform.database import NOT_MEASURED, storable, text_key
from moorage_platform.specs import SpecStore
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_JOBS_PER_WRITE = 50_000


async def seed(projection: Projection, state: State, store: SpecStore) -> None:
    jobs = state.jobs
    # Jobs that were admitted together are neighbours, and have their specs in one block.
    starts = np.flatnonzero(np.diff(jobs.spec_block.view(I8), prepend=-1))
    feed = SpecFeed(store, jobs.spec_block[starts].tolist())
    async with projection.advancing_to(state.position):
        rest = _beside_jobs(state)
        terms_keys = np.array(
            [rest.terms.key_of(state.lines.described(line).terms) for line in range(state.lines.size)], I8
        )
        submissions: list[Submission] = []
        written = spec_bytes = 0
        for start, end in pairwise([*starts.tolist(), jobs.size]):
            specs = await feed.next_block()
            first_rows = start + np.flatnonzero(_begins_spec(state, slice(start, end)))
            for row, after in pairwise([*first_rows.tolist(), end]):
                spec = describe_spec(specs, int(jobs.spec_entry[row]))
                submissions.append(_submission(state, row, after - row, spec))
                spec_bytes += len(spec[2]) + len(spec[3])
            if end == jobs.size or end - written > _JOBS_PER_WRITE or spec_bytes > HELD_SPEC_BYTES:
                rows = Rows(submissions, *_job_rows(state, slice(written, end), terms_keys), ())
                levels = LevelChanges()
                levels.add_by_state(state.time_us, 1, rows.jobs)
                await projection.insert(rows, levels)
                submissions, written, spec_bytes = [], end, 0
        await projection.write(rest)


def _beside_jobs(state: State) -> Changes:
    changes, nodes = Changes(), state.nodes
    for executor in nodes.executors.values():
        change = executor.as_change()
        for number in executor.nodes.values():
            change.nodes.add(number=number, node=nodes.described[number], removed=not nodes.offered[number])
        changes.executors.append((state.time_us, change))
    changes.dependencies.append(state.dependencies.message())
    changes.policies += [state.policy] if state.policy.revision else []
    return changes


def _begins_spec(state: State, span: slice) -> Column:
    """Whether each job is the first of its spec. A gang may have several specs."""
    begins: Column = state.jobs.member[span] == 0
    begins[0] = True
    for column in (state.jobs.spec_block, state.jobs.spec_entry):
        begins[1:] |= np.diff(column[span]) != 0
    # Each vacant place will get a spec of its own.
    begins |= state.jobs.gates[span] & log.GATE_MEMBERS > 0
    return begins


def _submission(state: State, row: int, size: int, spec: SpecColumns) -> Submission:
    jobs, lines = state.jobs, state.lines
    line, first = jobs.line[row], int(jobs.number[row])
    # Exact while any of its jobs has never left the queue, and otherwise the earliest time that is known.
    submitted_us = int(jobs.since_us[row : row + size].min())
    queue = storable(state.queues.names.keys[lines.queue[line]])
    job_set = storable(state.job_sets.keys[jobs.job_set[row]])
    user = storable(state.users.keys[lines.user[line]])
    priority_class = storable(lines.described(line).terms.priority_class.name)
    group = first - int(jobs.member[row]), int(jobs.group_size[row])
    return first, submitted_us, size, queue, job_set, user, priority_class, *group, "", *spec


def _job_rows(state: State, span: slice, terms_keys: Column) -> tuple[Column, Column]:
    """Rows for `jobs` and `earlier_attempts`. A snapshot has only a job's latest attempt and time."""
    jobs = state.jobs
    begins_spec = _begins_spec(state, span)
    continues_row = ~begins_spec & (jobs.attempt[span] == 0)
    for column in (jobs.attempt, jobs.state, jobs.cause, jobs.since_us, jobs.line, jobs.gates):
        continues_row[1:] &= column[span][1:] == column[span][:-1]
    chosen = span.start + np.flatnonzero(~continues_row)

    rows = np.zeros(chosen.size, JOB)
    rows["id"] = jobs.number[chosen]
    rows["last_id"] = jobs.number[np.append(chosen[1:], span.stop) - 1]
    rows["group_first"] = jobs.number[chosen] - jobs.member[chosen]
    rows["first_job"] = np.maximum.accumulate(jobs.number[span] * begins_spec)[~continues_row]
    rows["queue_key"] = _keys(state.queues.names.keys, state.queue_of(chosen))
    rows["set_key"] = _keys(state.job_sets.keys, jobs.job_set[chosen])
    rows["user_key"] = _keys(state.users.keys, state.lines.user[jobs.line[chosen]])
    rows["name_key"], rows["terms_key"] = jobs.name_hash[chosen].view(I8), terms_keys[jobs.line[chosen]]
    rows["held"] = jobs.gates[chosen] & log.GATE_HOLD
    for name in USED:
        rows[name] = NOT_MEASURED
    for name in ("state", "attempt", "cause", "exit_code", "node", "devices"):
        rows[name] = getattr(jobs, name)[chosen]
    rows["node"][rows["attempt"] == 0] = NO_ATTEMPT["node"]

    states, since_us = rows["state"], jobs.since_us[chosen]
    requeued = (states == model.QUEUED) & (rows["attempt"] > 0)
    # Any other job may have waited in the queue since its attempt, which would be counted as usage.
    timed = holds_node(states) | (is_final(states) & (rows["exit_code"] != NO_EXIT_CODE))
    rows["leased_us"] = jobs.leased_us[chosen] * timed
    rows["started_us"] = since_us * (states == model.RUNNING)
    rows["ended_us"] = since_us * (is_final(states) | requeued)
    earlier_attempts = recast(rows[requeued], ATTEMPT, ATTEMPT)
    for name, value in NO_ATTEMPT.items():
        rows[name][states == model.QUEUED] = value
    return rows, earlier_attempts


def _keys(names: list[str], numbers: Column) -> Column:
    distinct, places = np.unique(numbers, return_inverse=True)
    keys: Column = np.array([text_key(names[number]) for number in distinct], I8)[places]
    return keys

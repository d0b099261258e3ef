"""Folds recorded decisions into the state, in the leader, standbys and followers alike."""

from copy import copy

import numpy as np

from moorage_core import columns, directory, limits
from moorage_core.columns import Column
from moorage_core.jobs import holds_node, is_final
from moorage_core.lifecycle import MOVED, MOVES, NO_EXIT_CODE, state_without_start
from moorage_core.queues import STATE_COUNT
from moorage_core.reliability import is_blameable
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_ONE = columns.pack(1, columns.U4)
_MAY_MOVE = np.zeros((STATE_COUNT, STATE_COUNT), bool)
for _before, _afters in MOVES.items():
    _MAY_MOVE[_before, list(_afters)] = True
# By move, numbered as the cells of _MAY_MOVE: what a move adds to its queue's count of each state.
_COUNTED = np.eye(STATE_COUNT, dtype=np.int64)
_RECOUNT = (_COUNTED[None, :] - _COUNTED[:, None]).reshape(-1, STATE_COUNT)


def apply(state: State, commit: log.Commit) -> None:
    begin_commit(state, commit)
    for event in commit.events:
        apply_event(state, event)
    end_commit(state, commit)


def begin_commit(state: State, commit: log.Commit) -> None:
    if (half_life_us := state.policy.half_life_us) and commit.time_us > state.time_us:
        past, kept = state.queues.past, 0.5 ** ((commit.time_us - state.time_us) / half_life_us)
        past *= kept
        past += state.queues.used.astype(float) * (1 - kept)
    state.position += 1
    state.epoch, state.time_us = commit.epoch, commit.time_us


def end_commit(state: State, commit: log.Commit) -> None:
    receipts = state.receipts
    for receipt in commit.receipts[:]:
        receipts[receipt.command_id] = (commit.time_us, receipt.reply)
    expired_us = commit.time_us - limits.RECEIPT_SECONDS * 1e6
    while receipts and next(iter(receipts.values()))[0] < expired_us:
        receipts.popitem(last=False)


def apply_event(state: State, event: log.Event) -> None:
    fact = event.WhichOneof("fact")
    state.stirrings += fact not in ("started", "noted", "spec_floor_raised")
    match fact:
        case "submitted":
            _admit(state, event.submitted, event.actor)
        case "leased":
            _lease(state, columns.Leased.of(event.leased))
        case "started":
            started = columns.Started.of(event.started)
            _move(state, state.jobs.rows_of(started.job), model.RUNNING, started.time_us)
        case "stopping":
            rows = state.jobs.rows_of(columns.attempts_of(event.stopping)[0])
            state.jobs.cause[rows] = event.stopping.cause
            _drop_claims_of_units(state, rows)
            if event.stopping.cause in MOVED:
                _count_moves(state, rows, event.stopping.cause)
            if event.stopping.cause == model.CAUSE_START_TIMEOUT:
                state.jobs.setbacks[rows[state.jobs.member[rows] == 0]] += 1
            _note(state, rows)
        case "noted":
            pass
        case "joined":
            _join(state, event.joined)
        case "retry_policy_saved":
            state.save_retry_policy(event.retry_policy_saved)
        case "retry_policy_deleted":
            del state.retry_policies[event.retry_policy_deleted]
        case "gated":
            _gate(state, event.gated)
        case "reopened":
            _reopen(state, event.reopened)
        case "amended":
            _amend(state, event.amended)
        case "application_saved":
            state.save_application(event.application_saved)
        case "ended":
            _end(state, columns.Ended.of(event.ended))
        case "cancelled":
            _cancel(state, columns.jobs_in(event.cancelled), event.cancelled.cause)
        case "claimed":
            claimed = columns.Claimed.of(event.claimed)
            state.claims = columns.Claimed(*map(np.concatenate, zip(state.claims, claimed, strict=True)))
        case "unclaimed":
            _drop_claims(state, columns.unpack(event.unclaimed.job, columns.I8))
        case "cordoned":
            state.nodes.set_cordon(event.cordoned)
        case "health_changed":
            state.reliability.change(event.health_changed)
            for node in event.health_changed.nodes:
                state.nodes.set_health(node, event.health_changed.case, state.resources)
        case "policy_applied":
            _adopt(state, event.policy_applied)
        case "chunks_declared":
            state.data.declare(event.chunks_declared)
        case "chunks_removed":
            state.data.remove(event.chunks_removed)
        case "inputs_assigned":
            state.data.assign(event.inputs_assigned, state.jobs)
        case "executor_changed":
            state.data.follow_executor(event.executor_changed, state.nodes)
            state.change_executor(event.executor_changed)
        case "queue_saved":
            state.queues.save(event.queue_saved)
        case "queue_deleted":
            state.queues.delete(event.queue_deleted.name)
        case _ if fact in directory.FACTS:
            state.directory.apply(event)
        case "leader_elected":
            state.leader = event.leader_elected.leader
        case "forgotten":
            _forget(state, event.forgotten.ended_before_us)
        case "pause_switched":
            state.pause.CopyFrom(event.pause_switched)
        case "restored":
            state.restores.append(copy(event.restored))
            state.next_job = event.restored.next_job
        case "spec_floor_raised":
            state.spec_floor = event.spec_floor_raised.floor
        case _:
            raise AssertionError(f"commit {state.position} holds an event that this build does not know")


def _note(state: State, rows: Column) -> None:
    if state.changed_rows is not None:
        state.changed_rows.append(rows)


def _note_ended(state: State, jobs: Column) -> None:
    if state.ended_jobs is not None:
        state.ended_jobs.append(jobs)


def _drop_claims(state: State, jobs: Column) -> None:
    if state.claims.job.size:
        kept = ~np.isin(state.claims.job, jobs)
        state.claims = columns.Claimed(*(column[kept] for column in state.claims))


def _drop_claims_of_units(state: State, rows: Column) -> None:
    """A gang that is being moved has members in several states, and its claim stands or falls whole."""
    if state.claims.job.size:
        gangs = state.jobs.whole_groups(rows[state.is_essential(rows)])
        _drop_claims(state, state.jobs.number[np.concatenate((rows, gangs))])


def _count_moves(state: State, rows: Column, cause: int) -> None:
    state.jobs.moves[rows] += cause != model.CAUSE_MOVED_OFF_DRAINING_NODE
    recent = state.moved_us[state.moved_us > state.time_us - limits.MOVE_BUDGET_SECONDS * 1_000_000]
    state.moved_us = np.append(recent, np.full(rows.size, state.time_us))


def _adopt(state: State, policy: log.PolicyApplied) -> None:
    state.policy.CopyFrom(policy)
    if not policy.half_life_us:
        state.queues.past[:] = 0
    if dict(policy.floating) != state.resources.floating:
        state.rebuild([*map(state.lines.described, range(state.lines.size))], state.job_sets.keys)


def _move(state: State, rows: Column, after: Column | int, since_us: Column | int) -> None:
    jobs = state.jobs
    before = jobs.state[rows]
    jobs.state[rows], jobs.since_us[rows] = after, since_us
    # One job is the usual case on a quiet installation, and as plain numbers it costs a third.
    if rows.size == 1:
        row = rows.item()
        move = before.item() * STATE_COUNT + jobs.state.item(row)
        state.queues.jobs[state.lines.queue.item(jobs.line.item(row))] += _RECOUNT[move]
        is_legal = _MAY_MOVE.item(move)
    else:
        moves = before.astype(np.int64) * STATE_COUNT + after
        add_rows(state.queues.jobs, state.queue_of(rows), _RECOUNT.take(moves, axis=0))
        is_legal = _MAY_MOVE.take(moves).all()
    assert is_legal, f"commit {state.position} moves some of jobs {jobs.number[rows]} against the lifecycle"


def _admit(state: State, event: log.Submitted, user: str) -> None:
    specs = columns.Submitted.of(event)
    # A slice is walked faster than protobuf's own list, which ends by raising.
    all_terms = event.terms[:]
    lines = np.array([state.line_for(terms, user) for terms in all_terms])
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
        jobs.gates[jobs.rows_of(columns.jobs_in(event.held))] = log.GATE_HOLD
    if event.HasField("dependencies"):
        state.dependencies.add(event.dependencies)
        dependants = jobs.rows_of(columns.unpack(event.dependencies.dependant, columns.I8))
        jobs.gates[jobs.whole_groups(dependants)] |= log.GATE_DEPENDENCIES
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


def _join(state: State, event: log.Joined) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(columns.members_in(event))
    jobs.spec_block[rows], jobs.spec_entry[rows] = event.spec_block, columns.unpack(event.entry, columns.U4)
    jobs.give_keys(rows, *(columns.unpack(half, columns.U8) for half in (event.key_low, event.key_high)))
    state.gatherings.record(event.gang)


def _lease(state: State, leased: columns.Leased) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(leased.job)
    _move(state, rows, model.LEASED, state.time_us)
    jobs.attempt[rows], jobs.node[rows], jobs.devices[rows] = leased.attempt, leased.node, leased.devices
    jobs.cause[rows], jobs.exit_code[rows] = model.CAUSE_UNSPECIFIED, NO_EXIT_CODE
    jobs.leased_us[rows] = state.time_us
    state.book(rows, 1)
    _drop_claims(state, leased.job)
    _note(state, rows)


def _end(state: State, ended: columns.Ended) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(ended.job)
    # Retention and back-off count by the leader's clock, whatever an executor's says.
    _move(
        state, rows, ended.state, state.time_us + ended.backoff_us if ended.backoff_us.size else state.time_us
    )
    jobs.cause[rows], jobs.exit_code[rows] = ended.cause, ended.exit_code
    if ended.charged.size:
        jobs.setbacks[state.unit_of(rows[ended.charged == columns.LOST_RETRY])] += 1
        jobs.failures[state.unit_of(rows[ended.charged == columns.FAILURE_RETRY])] += 1
    if state.reliability.has_failures or np.count_nonzero(ended.exit_code):
        _learn_from(state, rows, ended)
    _note_ended(state, ended.job)
    state.book(rows, -1)
    _note(state, rows)


def _learn_from(state: State, rows: Column, ended: columns.Ended) -> None:
    jobs, lines, reliability = state.jobs, state.lines, state.reliability
    if np.count_nonzero(ended.exit_code):
        if (failed := rows[is_blameable(ended.cause, ended.exit_code)]).size:
            # A gang's members bring each other down, so it counts once on a node.
            keys = jobs.node[failed].astype(np.int64) << 32 | state.unit_of(failed)
            failed = failed[np.unique(keys, return_index=True)[1]]
            line, leased_us = jobs.line[failed], jobs.leased_us[failed]
            reliability.fail(
                jobs.node[failed], lines.submitter[line], lines.kin[line], leased_us, state.time_us
            )
        rows = rows[(ended.exit_code == 0) & (ended.cause == model.CAUSE_EXITED)]
    else:
        rows = rows[ended.cause == model.CAUSE_EXITED]
    reliability.succeed(jobs.node[rows], lines.submitter.take(jobs.line[rows]), jobs.leased_us[rows])


def _cancel(state: State, numbers: Column, cause: int) -> None:
    rows = state.jobs.rows_of(numbers)
    _move(state, rows, state_without_start(cause), state.time_us)
    state.jobs.cause[rows], state.jobs.exit_code[rows] = cause, NO_EXIT_CODE
    _drop_claims_of_units(state, rows)
    _note_ended(state, numbers)
    _note(state, rows)


def _gate(state: State, event: log.Gated) -> None:
    rows = state.jobs.rows_of(columns.jobs_in(event))
    if event.closed:
        state.jobs.gates[rows] |= event.gate
    else:
        state.jobs.gates[rows] &= 0xFF ^ event.gate
        # Its wait for room begins now.
        queued = rows[state.jobs.state[rows] == model.QUEUED]
        state.jobs.since_us[queued] = np.maximum(state.jobs.since_us[queued], state.time_us)
    _note(state, rows)


def _reopen(state: State, event: log.Reopened) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(columns.jobs_in(event))
    _move(state, rows, model.QUEUED, state.time_us)
    state.data.retire_from(jobs.number[rows])
    if event.by_request:
        jobs.setbacks[rows] = jobs.failures[rows] = 0
        jobs.gates[rows] &= log.GATE_MEMBERS
        state.reruns += 1
    _note(state, rows)


def _amend(state: State, event: log.Amended) -> None:
    jobs, numbers = state.jobs, columns.jobs_in(event)
    rows = jobs.rows_of(numbers)
    placed = rows[holds_node(jobs.state[rows])]
    booked = state.lines.shape[jobs.line[placed]]
    terms_index = np.repeat(
        columns.unpack(event.terms_index, columns.U4), columns.unpack(event.count, columns.I8)
    )
    pairs, pair_of = np.unique(jobs.line[rows].astype(np.int64) << 32 | terms_index, return_inverse=True)
    lines = []
    for pair in pairs.tolist():
        old = state.lines.described(pair >> 32)
        lines.append(
            state.line_for(event.terms[pair & 0xFFFFFFFF], old.user, old.surplus_of, old.limited_with)
        )
    jobs.line[rows] = np.array(lines)[pair_of]
    assert (state.lines.shape[jobs.line[placed]] == booked).all(), (
        f"commit {state.position} resizes a placed job"
    )
    # A new priority does not cost a job that is being moved its destination.
    _drop_claims_of_units(state, rows[~np.isin(jobs.cause[rows], MOVED)])
    _note(state, rows)


def rows_to_remember(state: State, ended_before_us: int) -> Column:
    jobs = state.jobs
    return jobs.whole_groups(np.flatnonzero(~is_final(jobs.state) | (jobs.since_us >= ended_before_us)))


def _forget(state: State, ended_before_us: int) -> None:
    jobs = state.jobs
    jobs.keep(rows_to_remember(state, ended_before_us))
    for key, gathering in list(state.gatherings.items()):
        if not jobs.find(np.array([gathering.first_job]))[0].size:
            del state.gatherings[key]
    state.dependencies.keep(jobs.find(state.dependencies.dependant)[0])
    state.data.forget(jobs.number, state.dependencies.first, state.dependencies.count)
    lines, jobs.line[:] = np.unique(jobs.line, return_inverse=True)
    job_sets, jobs.job_set[:] = np.unique(jobs.job_set, return_inverse=True)
    state.rebuild(
        [state.lines.described(line) for line in lines], [state.job_sets.keys[number] for number in job_sets]
    )

"""Folds recorded decisions into the state, in the leader, standbys and followers alike."""

import numpy as np

from moorage_core import columns, limits
from moorage_core.columns import Column
from moorage_core.demand import STATE_COUNT
from moorage_core.jobs import is_final
from moorage_core.lifecycle import MOVES, NO_EXIT_CODE
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_MAY_MOVE = np.zeros((STATE_COUNT, STATE_COUNT), bool)
for _before, _afters in MOVES.items():
    _MAY_MOVE[_before, list(_afters)] = True


def apply(state: State, commit: log.Commit) -> None:
    begin_commit(state, commit)
    for event in commit.events:
        apply_event(state, event)
    end_commit(state, commit)


def begin_commit(state: State, commit: log.Commit) -> None:
    state.position += 1
    state.epoch, state.time_us = commit.epoch, commit.time_us


def end_commit(state: State, commit: log.Commit) -> None:
    receipts = state.receipts
    for receipt in commit.receipts:
        receipts[receipt.command_id] = (commit.time_us, receipt.reply)
    expired_us = commit.time_us - limits.RECEIPT_SECONDS * 1e6
    while receipts and next(iter(receipts.values()))[0] < expired_us:
        receipts.popitem(last=False)


def apply_event(state: State, event: log.Event) -> None:
    match event.WhichOneof("fact"):
        case "submitted":
            _admit(state, event.submitted, event.actor)
        case "leased":
            _lease(state, columns.Leased.of(event.leased))
        case "started":
            started = columns.Started.of(event.started)
            _move(state, state.jobs.rows_of(started.job), model.RUNNING, started.time_us)
        case "stopping":
            state.jobs.cause[state.jobs.rows_of(columns.attempts_of(event.stopping)[0])] = (
                event.stopping.cause
            )
        case "ended":
            _end(state, columns.Ended.of(event.ended))
        case "cancelled":
            _cancel(state, state.jobs.rows_of(columns.cancelled_jobs(event.cancelled)))
        case "executor_changed":
            state.change_executor(event.executor_changed)
        case "queue_saved":
            state.queues.save(event.queue_saved)
        case "queue_deleted":
            del state.queues.saved[event.queue_deleted.name]
        case "leader_elected":
            state.leader = event.leader_elected.leader
        case "forgotten":
            _forget(state, event.forgotten.ended_before_us)
        case "spec_floor_raised":
            state.spec_floor = event.spec_floor_raised.floor
        case _:
            raise AssertionError(f"commit {state.position} holds an event that this build does not know")


def _move(state: State, rows: Column, after: Column | int, since_us: Column | int) -> None:
    jobs = state.jobs
    legal = _MAY_MOVE[jobs.state[rows], after]
    assert legal.all(), (
        f"commit {state.position} moves jobs {jobs.number[rows][~legal]} against the lifecycle"
    )
    state.count(rows, -1)
    jobs.state[rows], jobs.since_us[rows] = after, since_us
    state.count(rows, 1)


def _admit(state: State, event: log.Submitted, user: str) -> None:
    specs = columns.Submitted.of(event)
    lines = np.array([state.line_for(terms, user) for terms in event.terms])
    job_sets = np.array([state.job_sets.intern(terms.job_set) for terms in event.terms])
    spec = np.repeat(np.arange(specs.size.size), specs.size)

    jobs = state.jobs
    rows = jobs.extend(spec.size)
    state.next_job = event.first_job + spec.size
    jobs.number[rows] = np.arange(event.first_job, state.next_job)
    jobs.line[rows] = lines[specs.terms_index][spec]
    jobs.job_set[rows] = job_sets[specs.terms_index][spec]
    jobs.state[rows], jobs.since_us[rows] = model.QUEUED, state.time_us
    jobs.exit_code[rows], jobs.position[rows] = NO_EXIT_CODE, state.position
    jobs.spec_block[rows], jobs.spec_entry[rows] = event.spec_block, specs.entry[spec]
    jobs.member[rows] = columns.expand_ranges(np.zeros(specs.size.size, np.int64), specs.size)
    jobs.group_size[rows] = specs.size[spec]
    jobs.name_hash[rows] = specs.name_hash[spec]
    jobs.key_low[rows], jobs.key_high[rows] = specs.key_low[spec], specs.key_high[spec]
    state.count(rows, 1)


def _lease(state: State, leased: columns.Leased) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(leased.job)
    _move(state, rows, model.LEASED, state.time_us)
    jobs.attempt[rows], jobs.node[rows], jobs.devices[rows] = leased.attempt, leased.node, leased.devices
    jobs.cause[rows], jobs.exit_code[rows] = model.CAUSE_UNSPECIFIED, NO_EXIT_CODE
    state.book(rows, 1)


def _end(state: State, ended: columns.Ended) -> None:
    jobs = state.jobs
    rows = jobs.rows_of(ended.job)
    # Retention counts by the leader's clock, whatever an executor's says.
    _move(state, rows, ended.state, state.time_us)
    jobs.cause[rows], jobs.exit_code[rows] = ended.cause, ended.exit_code
    state.book(rows, -1)
    if (ended.state == model.QUEUED).any():
        state.reshuffles += 1


def _cancel(state: State, rows: Column) -> None:
    _move(state, rows, model.CANCELLED, state.time_us)
    state.jobs.cause[rows], state.jobs.exit_code[rows] = model.CAUSE_CANCELLED, NO_EXIT_CODE
    state.reshuffles += 1


def rows_to_remember(state: State, ended_before_us: int) -> Column:
    jobs = state.jobs
    return jobs.whole_groups(np.flatnonzero(~is_final(jobs.state) | (jobs.since_us >= ended_before_us)))


def _forget(state: State, ended_before_us: int) -> None:
    jobs = state.jobs
    jobs.keep(rows_to_remember(state, ended_before_us))
    lines, jobs.line[:] = np.unique(jobs.line, return_inverse=True)
    job_sets, jobs.job_set[:] = np.unique(jobs.job_set, return_inverse=True)
    state.reintern(
        [state.describe_line(line) for line in lines], [state.job_sets.keys[number] for number in job_sets]
    )

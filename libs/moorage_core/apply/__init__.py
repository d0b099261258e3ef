"""Folds recorded decisions into the state, in the leader, standbys and followers alike."""

from copy import copy

import numpy as np

from moorage_core import columns, directory, limits
from moorage_core.apply import arrivals, attempts, changes, forgetting
from moorage_core.apply.rows import (
    drop_claims,
    move,
)
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_OF_NO_USE_TO_A_ROUND = frozenset(
    {"started", "noted", "spec_floor_raised", "application_saved", *directory.FACTS}
    | {"retry_policy_saved", "retry_policy_deleted"}
)


def apply(state: State, commit: log.Commit) -> None:
    begin_commit(state, commit)
    for event in commit.events[:]:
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
    state.stirrings += fact not in _OF_NO_USE_TO_A_ROUND
    match fact:
        case "submitted":
            arrivals.admit(state, event.submitted, event.actor)
        case "leased":
            attempts.lease(state, columns.Leased.of(event.leased))
        case "started":
            started = columns.Started.of(event.started)
            move(state, state.jobs.rows_of(started.job), model.RUNNING, started.time_us)
        case "stopping":
            attempts.stop(state, event.stopping)
        case "noted":
            pass
        case "joined":
            arrivals.join(state, event.joined)
        case "retry_policy_saved":
            state.save_retry_policy(event.retry_policy_saved)
        case "retry_policy_deleted":
            del state.retry_policies[event.retry_policy_deleted]
        case "gated":
            changes.gate(state, event.gated)
        case "reopened":
            changes.reopen(state, event.reopened)
        case "amended":
            changes.amend(state, event.amended)
        case "application_saved":
            state.save_application(event.application_saved)
        case "ended":
            attempts.end(state, columns.Ended.of(event.ended))
        case "cancelled":
            changes.cancel(state, event.cancelled)
        case "claimed":
            claimed = columns.Claimed.of(event.claimed)
            state.claims = columns.Claimed(*map(np.concatenate, zip(state.claims, claimed, strict=True)))
        case "unclaimed":
            drop_claims(state, columns.unpack(event.unclaimed.job, columns.I8))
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
            forgetting.forget(state, event.forgotten.ended_before_us)
        case "pause_switched":
            state.pause.CopyFrom(event.pause_switched)
        case "restored":
            state.restores.append(copy(event.restored))
            state.next_job = event.restored.next_job
        case "spec_floor_raised":
            state.spec_floor = event.spec_floor_raised.floor
        case _:
            raise AssertionError(f"commit {state.position} holds an event that this build does not know")


def _adopt(state: State, policy: log.PolicyApplied) -> None:
    state.policy.CopyFrom(policy)
    if not policy.half_life_us:
        state.queues.past[:] = 0
    if dict(policy.floating) != state.resources.floating:
        state.arrange_resources()

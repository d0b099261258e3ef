"""The state as a head and raw columns, and back. Bookings and counts are derived again on loading."""

import struct
from copy import copy

import numpy as np

from moorage_core.columns import Claimed
from moorage_core.jobs import Jobs
from moorage_core.state import State
from moorage_wire import log_pb2 as log

_LENGTH = struct.Struct("<Q")


def capture(state: State, copy: bool = True) -> list[bytes]:
    """Joined, they are what `restore` takes. Unless they are copies, later commits change them."""
    head = log.SnapshotHead(
        position=state.position,
        epoch=state.epoch,
        leader=state.leader,
        time_us=state.time_us,
        next_job=state.next_job,
        spec_floor=state.spec_floor,
        queues=state.queues.saved.values(),
        lines=map(state.lines.described, range(state.lines.size)),
        users=state.directory.users.values(),
        groups=state.directory.groups.values(),
        tokens=state.directory.tokens.values(),
        job_sets=state.job_sets.keys,
        policy=state.policy,
        claims=state.claims.event(),
        moved_us=state.moved_us.tobytes(),
        dependencies=state.dependencies.message(),
        applications=(one for versions in state.applications.values() for one in versions),
        gatherings=state.gatherings.messages(),
        retry_policies=state.retry_policies.values(),
        data=state.data.message(),
        reliability=state.reliability.message(),
        pause=state.pause,
        restores=state.restores,
        job_count=state.jobs.size,
        columns=(log.Column(name=name, type=kind) for name, kind in Jobs.COLUMNS.items()),
    )
    for command_id, (time_us, reply) in state.receipts.items():
        head.receipts.add(command_id=command_id, reply=reply, time_us=time_us)
    nodes = state.nodes
    for executor in nodes.executors.values():
        change = executor.as_change()
        for number in executor.nodes.values():
            change.nodes.add(number=number, node=nodes.described[number], removed=not nodes.offered[number])
        head.executors.append(change)
        head.cordons.add(executor=executor.name, cordon=executor.cordon)
    for number in nodes.cordon.nonzero()[0].tolist():
        head.cordons.add(
            executor=nodes.executor_of(number).name, nodes=[number], cordon=nodes.cordon[number].item()
        )
    for name in state.queues.saved:
        past = zip(state.resources.keys, state.queues.past[state.queues.number(name)].tolist(), strict=True)
        if amounts := {
            resource: amount for resource, amount in past if amount and state.resources.is_shared(resource)
        }:
            head.past_usage.add(queue=name, amounts=amounts)
    encoded = head.SerializeToString(deterministic=True)
    columns = (getattr(state.jobs, name).view(np.uint8) for name in Jobs.COLUMNS)
    return [_LENGTH.pack(len(encoded)), encoded, *(one.tobytes() if copy else one.data for one in columns)]


def head_end(data: bytes) -> int:
    """How much of a snapshot `restore_access` needs, as far as its start tells."""
    return _LENGTH.size + (_LENGTH.unpack_from(data)[0] if len(data) >= _LENGTH.size else 0)


def read_head(data: bytes) -> log.SnapshotHead:
    return log.SnapshotHead.FromString(data[_LENGTH.size : head_end(data)])


def restore_access(data: bytes) -> State:
    """A state with only what tells who may do what."""
    return _access_of(read_head(data))


def _access_of(head: log.SnapshotHead) -> State:
    state = State()
    state.position = head.position
    state.restores += map(copy, head.restores)
    for queue in head.queues:
        state.queues.save(queue)
    state.directory.restore(head)
    return state


def restore(data: bytes) -> State:
    head, offset = read_head(data), head_end(data)
    state = _access_of(head)
    state.epoch, state.leader = head.epoch, head.leader
    state.time_us, state.next_job, state.spec_floor = head.time_us, head.next_job, head.spec_floor
    state.receipts.update((receipt.command_id, (receipt.time_us, receipt.reply)) for receipt in head.receipts)
    for change in head.executors:
        state.change_executor(change)
    for cordon in head.cordons:
        state.nodes.set_cordon(cordon)
    state.reliability.restore(head.reliability)
    for node, case in state.reliability.cases.items():
        state.nodes.set_health(node, case, state.resources)
    state.policy.CopyFrom(head.policy)
    state.arrange_resources()
    state.pause.CopyFrom(head.pause)
    state.claims = Claimed.of(head.claims)
    state.moved_us = np.frombuffer(head.moved_us, np.int64)
    state.dependencies.add(head.dependencies)
    state.data.restore(head.data)
    for application in head.applications:
        state.save_application(application)
    for policy in head.retry_policies:
        state.save_retry_policy(policy)
    for gathering in head.gatherings:
        state.gatherings.record(gathering)

    state.jobs.extend(head.job_count)
    for column in head.columns:
        values = np.frombuffer(data, column.type, head.job_count, offset)
        getattr(state.jobs, column.name)[:] = values
        offset += values.nbytes
    state.restore_lines(head.lines, head.job_sets)
    for past in head.past_usage:
        amounts = [past.amounts.get(name, 0.0) for name in state.resources.keys]
        state.queues.past[state.queues.number(past.queue)] = amounts
    return state

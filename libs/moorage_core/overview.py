"""The state in figures per queue, executor and node, for `moorage status` and the metrics."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.resources import JOBS_COLUMN
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.health_pb2 import Case

EXECUTOR_STATE_NAMES: dict[int, str] = {
    log.EXECUTOR_READY: "ready",
    log.EXECUTOR_CLEARING: "clearing",
    log.EXECUTOR_LOST: "lost",
}


def measured(state: State, amounts: Column) -> Column:
    """Nodes' amounts without those that are not theirs to add up: jobs, ports and floating resources."""
    kept: Column = amounts * [state.resources.is_measured(name) for name in state.resources.keys]
    return kept


def floating_totals(state: State) -> Column:
    return np.array([state.resources.floating.get(name, 0) for name in state.resources.keys])


def pool_totals(state: State) -> Column:
    """[pool, resource]: what there is to share. Every pool draws on all of a floating resource."""
    nodes = state.nodes
    totals = np.zeros((len(nodes.pools), len(state.resources)), np.int64)
    add_rows(totals, nodes.pool[nodes.usable], measured(state, nodes.capacity[nodes.usable]))
    totals += floating_totals(state)
    return totals


def share_scale(totals: Column) -> Column:
    """The share that one unit is of the whole; 0 where there is none."""
    scale: Column = np.divide(1.0, totals, out=np.zeros(totals.shape), where=totals > 0)
    return scale


def waited_for(state: State) -> Column:
    """[queue, resource], as floats, since requests may add up past int64."""
    jobs, lines = state.jobs, state.lines
    queued = np.bincount(jobs.line[jobs.state == model.QUEUED], minlength=lines.size).astype(float)
    waiting, wanted = np.flatnonzero(queued), np.zeros(state.queues.used.shape)
    add_rows(wanted, lines.queue[waiting], state.shapes.request[lines.shape[waiting]] * queued[waiting, None])
    return wanted


def named(state: State, amounts: Column) -> dict[str, int]:
    pairs = zip(state.resources.keys, amounts.tolist(), strict=True)
    return {name: amount for name, amount in pairs if amount and state.resources.is_shared(name)}


def overview(state: State) -> api.Status:
    nodes, queues = state.nodes, state.queues
    status = api.Status(
        leader=state.leader,
        epoch=state.epoch,
        position=state.position,
        policy_revision=state.policy.revision,
        capacity=named(
            state, measured(state, nodes.capacity[nodes.usable]).sum(axis=0) + floating_totals(state)
        ),
        allocated=named(state, nodes.used[nodes.usable].sum(axis=0)),
    )
    scales = dict(zip(nodes.pools.keys, share_scale(pool_totals(state)), strict=True))
    for name, queue in sorted(queues.saved.items()):
        number = queues.names.numbers[name]
        jobs, family = (
            queues.jobs[number].tolist(),
            [queues.names.numbers[one] for one in queues.subtree(name)],
        )
        status.queues.add(
            queue=queue,
            queued=jobs[model.QUEUED],
            leased=jobs[model.LEASED],
            running=jobs[model.RUNNING],
            allocated=named(state, queues.used[number]),
            success=state.reliability.queue_success(name),
            dominant_share=(queues.used[family].sum(axis=0) * scales.get(queues.pool_of(name), 0.0)).max(),
        )

    width = len(state.resources)
    sums = np.zeros((len(nodes.executors), 2 * width + 1), np.int64)
    offered = measured(state, nodes.capacity) * nodes.offered[:, None]
    add_rows(sums, nodes.executor, np.column_stack((offered, nodes.used, nodes.offered)))
    for name, executor in sorted(nodes.executors.items()):
        row = sums[executor.number]
        status.executors.add(
            name=name,
            state=EXECUTOR_STATE_NAMES[executor.state],
            cordon=executor.cordon,
            capacity=named(state, row[:width]),
            allocated=named(state, row[width:-1]),
            nodes=row[-1],
            jobs=row[width + JOBS_COLUMN],
        )
    return status


def list_nodes(state: State, request: api.ListNodesRequest) -> api.ListNodesResponse:
    nodes, response, size = state.nodes, api.ListNodesResponse(), 0
    numbers = np.flatnonzero(nodes.offered[request.start :]) + request.start
    if request.executor:
        executor = nodes.executors.get(request.executor)
        numbers = numbers[nodes.executor[numbers] == (executor.number if executor else -1)]
    for number, status in zip(numbers.tolist(), node_statuses(state, numbers.tolist()), strict=True):
        if size > limits.MIB:
            response.next = number
            break
        response.nodes.append(status)
        size += status.ByteSize()
    return response


def node_statuses(state: State, numbers: list[int]) -> Iterator[api.NodeStatus]:
    nodes, cases, sound = state.nodes, state.reliability.cases, Case()
    success = state.reliability.node_success()
    for number in numbers:
        executor = nodes.executor_of(number)
        cordon: Any = max(executor.cordon, nodes.cordon[number].item(), int(nodes.closed[number]))
        yield api.NodeStatus(
            node=nodes.described[number],
            executor=executor.name,
            state=EXECUTOR_STATE_NAMES[executor.state],
            cordon=cordon,
            jobs=nodes.used[number, JOBS_COLUMN],
            allocated=named(state, nodes.used[number]),
            health=cases.get(number, sound).health,
            success=success[number],
            probe_us=cases.get(number, sound).until_us,
        )

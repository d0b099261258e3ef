"""The state in figures per queue, executor and node, for `moorage status` and the metrics."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.resources import DEFAULT_POOL, JOBS_COLUMN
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
_NODES_PER_PAGE = 2_500


def measured(state: State, amounts: Column) -> Column:
    """Nodes' amounts without those that are not theirs to add up: jobs, ports and floating resources."""
    kept: Column = amounts * [state.resources.is_measured(name) for name in state.resources.keys]
    return kept


def floating_totals(state: State) -> Column:
    return np.array([state.resources.floating.get(name, 0) for name in state.resources.keys])


def pool_totals(state: State) -> Column:
    """[pool, resource]: what there is to share. Every pool draws on all of a floating resource."""
    nodes = state.nodes
    totals = np.zeros((len(state.resources), len(nodes.pools)), np.int64)
    for total, capacity in zip(totals, nodes.capacity.T, strict=True):
        np.add.at(total, nodes.pool, capacity * nodes.usable)
    return np.ascontiguousarray(measured(state, totals.T) + floating_totals(state))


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
    return named_rows(state, amounts[None])[0]


def named_rows(state: State, amounts: Column) -> list[dict[str, int]]:
    shared = [name for name in state.resources.keys if state.resources.is_shared(name)]
    rows = amounts[:, [state.resources.numbers[name] for name in shared]].tolist()
    return [dict(itertools.compress(zip(shared, row, strict=True), row)) for row in rows]


def _add_queues(status: api.Status, state: State) -> None:
    queues, pools = state.queues, state.nodes.pools.numbers
    parents, pool = np.full((2, queues.size), -1)
    for name, queue in queues.saved.items():
        if queue.parent:
            parents[queues.names.numbers[name]] = queues.names.numbers[queue.parent]
        else:
            pool[queues.names.numbers[name]] = pools.get(queue.pool or DEFAULT_POOL, -1)
    family, below, above = queues.used.copy(), np.arange(queues.size), parents
    while (below := below[above >= 0]).size:
        above = above[above >= 0]
        add_rows(family, above, queues.used[below])
        pool[below], above = pool[above], parents[above]
    shares = ((family * share_scale(pool_totals(state))[pool]).max(axis=1) * (pool >= 0)).tolist()
    counts, allocated = queues.jobs.tolist(), named_rows(state, queues.used)
    for name in sorted(queues.saved):
        number = queues.names.numbers[name]
        status.queues.add(
            queue=queues.saved[name],
            queued=counts[number][model.QUEUED],
            leased=counts[number][model.LEASED],
            running=counts[number][model.RUNNING],
            allocated=allocated[number],
            success=state.reliability.queue_success(name),
            dominant_share=shares[number],
        )


def overview(state: State, with_queues: bool = True) -> api.Status:
    nodes = state.nodes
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
    if with_queues:
        _add_queues(status, state)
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
    if request.cordoned:
        with_executor = np.array([bool(one.cordon) for one in nodes.executors.values()], bool)
        numbers = numbers[((nodes.cordon > 0) | nodes.closed | with_executor[nodes.executor])[numbers]]
    page = numbers[: _NODES_PER_PAGE + 1].tolist()
    for number, status in zip(page, node_statuses(state, page), strict=True):
        if size > limits.MIB or len(response.nodes) == _NODES_PER_PAGE:
            response.next = number
            break
        response.nodes.append(status)
        size += status.ByteSize()
    return response


def node_statuses(state: State, numbers: list[int]) -> Iterator[api.NodeStatus]:
    nodes, cases, sound = state.nodes, state.reliability.cases, Case()
    success = state.reliability.node_success()
    allocated = named_rows(state, nodes.used[numbers])
    for number, amounts in zip(numbers, allocated, strict=True):
        executor = nodes.executor_of(number)
        cordon: Any = max(executor.cordon, nodes.cordon[number].item(), int(nodes.closed[number]))
        yield api.NodeStatus(
            node=nodes.described[number],
            executor=executor.name,
            state=EXECUTOR_STATE_NAMES[executor.state],
            cordon=cordon,
            jobs=nodes.used[number, JOBS_COLUMN],
            allocated=amounts,
            health=cases.get(number, sound).health,
            success=success[number],
            probe_us=cases.get(number, sound).until_us,
        )

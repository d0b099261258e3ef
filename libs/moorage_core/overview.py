"""The state in figures per queue and executor, for `moorage status` and the metrics."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

EXECUTOR_STATE_NAMES: dict[int, str] = {
    log.EXECUTOR_READY: "ready",
    log.EXECUTOR_CLEARING: "clearing",
    log.EXECUTOR_LOST: "lost",
}


def total_capacity(state: State) -> Column:
    total: Column = state.nodes.capacity[state.nodes.usable].sum(axis=0)
    return total


def share_scale(state: State) -> Column:
    """Per resource, the share that one unit is of the whole; 0 where there is none."""
    total = total_capacity(state)
    scale: Column = np.divide(1.0, total, out=np.zeros(total.size), where=total > 0)
    return scale


def overview(state: State) -> api.Status:
    nodes, queues = state.nodes, state.queues

    def named(amounts: Column) -> dict[str, int]:
        return {
            name: amount
            for name, amount in zip(state.resources.keys, amounts.tolist(), strict=True)
            if amount
        }

    status = api.Status(
        leader=state.leader,
        epoch=state.epoch,
        position=state.position,
        capacity=named(total_capacity(state)),
        allocated=named(nodes.used[nodes.usable].sum(axis=0)),
    )
    shares = (queues.used * share_scale(state)).max(axis=1)
    for name, queue in sorted(queues.saved.items()):
        number = queues.names.numbers[name]
        jobs = queues.jobs[number].tolist()
        status.queues.add(
            queue=queue,
            queued=jobs[model.QUEUED],
            leased=jobs[model.LEASED],
            running=jobs[model.RUNNING],
            allocated=named(queues.used[number]),
            dominant_share=shares[number],
        )

    width = len(state.resources)
    sums = np.zeros((len(nodes.executors), 2 * width + 2), np.int64)
    per_node = np.column_stack(
        (nodes.capacity * nodes.offered[:, None], nodes.used, nodes.offered, nodes.jobs)
    )
    add_rows(sums, nodes.executor, per_node)
    for name, executor in sorted(nodes.executors.items()):
        row = sums[executor.number]
        status.executors.add(
            name=name,
            state=EXECUTOR_STATE_NAMES[executor.state],
            capacity=named(row[:width]),
            allocated=named(row[width:-2]),
            nodes=row[-2],
            jobs=row[-1],
        )
    return status

"""The nodes by cluster and rack, with who holds them. An answer is small, however large the fleet."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import NO_RACK
from moorage_core.load import Load
from moorage_core.load_reports import add_node_loads
from moorage_core.overview import measured, named, node_statuses
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN, JOBS_COLUMN
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire import api_pb2 as api
from moorage_wire import web_pb2 as web

NODES_PER_PAGE = 256
RACKS_PER_PAGE = 240
_TENANTS_PER_NODE = 200
_HOLDERS = 200
_EXECUTORS = 12


def map_fleet(state: State, load: Load, question: web.MapFleet) -> web.FleetMap:
    nodes, chosen = state.nodes, _matching(state, question)
    held = state.jobs.placed_rows()
    held = held[chosen[state.jobs.node[held]]]
    numbers = np.flatnonzero(chosen)
    racks, rack_of = _racks(state, numbers)
    columns = np.ones(numbers.size, np.int64), ~nodes.open[numbers]
    amounts = measured(state, nodes.capacity[numbers]), nodes.used[numbers]
    sums = np.zeros((len(racks), len(columns) + 2 * len(state.resources)), np.int64)
    add_rows(sums, rack_of, np.column_stack((*columns, *amounts)))
    answer = web.FleetMap(total=_rack(state, ("", ""), sums.sum(axis=0)), holders=_holders(state, held))
    if question.HasField("cluster") and not question.HasField("rack"):
        answer.executors.extend(_executors(state, numbers))

    if numbers.size > NODES_PER_PAGE and not question.HasField("rack"):
        answer.pages = -(-len(racks) // RACKS_PER_PAGE)
        for index in range(len(racks))[question.page * RACKS_PER_PAGE :][:RACKS_PER_PAGE]:
            answer.racks.append(_rack(state, racks[index], sums[index]))
        return answer
    answer.pages = -(-numbers.size // NODES_PER_PAGE)
    shown = rack_of.argsort(kind="stable")[question.page * NODES_PER_PAGE :][:NODES_PER_PAGE]
    if not question.HasField("node"):
        held = held[state.jobs.devices[held] != 0]
    for index, node in zip(rack_of[shown].tolist(), _nodes(state, load, numbers[shown], held), strict=True):
        if not answer.racks or (answer.racks[-1].cluster, answer.racks[-1].name) != racks[index]:
            answer.racks.append(_rack(state, racks[index], sums[index]))
        answer.racks[-1].nodes.append(node)
    return answer


def _matching(state: State, question: web.MapFleet) -> Column:
    nodes = state.nodes
    chosen: Column = nodes.offered.copy()
    if question.HasField("cluster"):
        chosen &= nodes.cluster == nodes.clusters.numbers.get(question.cluster, -1)
    if question.HasField("rack"):
        number = nodes.racks.numbers.get((question.cluster, question.rack), NO_RACK - 1)
        chosen &= nodes.rack == (number if question.rack else NO_RACK)
    if question.HasField("executor"):
        executor = nodes.executors.get(question.executor)
        chosen &= nodes.executor == (executor.number if executor else -1)
    if question.troubled:
        suspects = [node for node, case in state.reliability.cases.items() if case.health]
        chosen &= ~nodes.open | _marked(nodes.size, suspects)
    offers = [executor.nodes for executor in nodes.executors.values()]
    if question.HasField("node"):
        chosen &= _marked(nodes.size, [own[question.node] for own in offers if question.node in own])
    if part := question.search.lower():
        chosen &= _marked(nodes.size, [own[name] for own in offers for name in own if part in name.lower()])
    return chosen


def _marked(size: int, numbers: list[int]) -> Column:
    marks = np.zeros(size, bool)
    marks[numbers] = True
    return marks


def _racks(state: State, numbers: Column) -> tuple[list[tuple[str, str]], Column]:
    """The cluster and name of each rack, in order, and the place among them of each node's."""
    nodes = state.nodes
    rack, cluster = nodes.rack[numbers], nodes.cluster[numbers]
    keys, key_of = np.unique(np.where(rack == NO_RACK, -1 - cluster, rack), return_inverse=True)
    names = [
        nodes.racks.keys[key] if key >= 0 else (nodes.clusters.keys[-1 - key], "") for key in keys.tolist()
    ]
    # Loose hosts come last, and shorter names first, so that r10 follows r9.
    ranks = [(not cluster, cluster, len(name), name) for cluster, name in names]
    order = sorted(range(len(names)), key=ranks.__getitem__)
    return [names[at] for at in order], np.argsort(np.array(order, np.int64))[key_of]


def _rack(state: State, place: tuple[str, str], sums: Column) -> web.Rack:
    capacity, allocated = np.split(sums[2:], 2)
    return web.Rack(
        cluster=place[0],
        name=place[1],
        size=sums[0],
        closed=sums[1],
        capacity=named(state, capacity),
        allocated=named(state, allocated),
    )


def _nodes(state: State, load: Load, numbers: Column, held: Column) -> list[web.MappedNode]:
    listed = api.ListNodesResponse(nodes=node_statuses(state, numbers.tolist()))
    statuses = add_node_loads(state, load, listed).nodes
    mapped = {at: web.MappedNode(status=one) for at, one in zip(numbers.tolist(), statuses, strict=True)}
    jobs, lines = state.jobs, state.lines
    rows = held[np.isin(jobs.node[held], numbers)]
    rows = rows[(jobs.devices[rows] == 0).argsort(kind="stable")]
    shares = np.minimum(state.requests_of(rows)[:, GPU_COLUMN], MILLI)
    columns = jobs.node[rows], jobs.number[rows], state.queue_of(rows), lines.user[jobs.line[rows]]
    listed_columns = (column.tolist() for column in (*columns, jobs.devices[rows], shares))
    queues, users = state.queues.names.keys, state.users.keys
    for node, job, queue, user, devices, share in zip(*listed_columns, strict=True):
        if len(tenants := mapped[node].tenants) < _TENANTS_PER_NODE:
            tenants.add(job=job, queue=queues[queue], user=users[user], devices=devices, share=share)
    return list(mapped.values())


def _executors(state: State, numbers: Column) -> list[api.ExecutorStatus]:
    nodes = state.nodes
    present, sizes = (
        set(np.unique(nodes.executor[numbers]).tolist()),
        np.bincount(nodes.executor[nodes.offered]),
    )
    jobs = np.bincount(nodes.executor, nodes.used[:, JOBS_COLUMN]).astype(np.int64)
    found = sorted((name, one) for name, one in nodes.executors.items() if one.number in present)
    return [
        api.ExecutorStatus(name=name, cordon=one.cordon, nodes=sizes[one.number], jobs=jobs[one.number])
        for name, one in found[:_EXECUTORS]
    ]


def _holders(state: State, held: Column) -> list[api.Holder]:
    lines, users = state.lines, len(state.users)
    jobs = np.bincount(state.jobs.line[held], minlength=lines.size)
    holding = np.flatnonzero(jobs)
    pairs, pair_of = np.unique(
        lines.queue[holding].astype(np.int64) * users + lines.user[holding], return_inverse=True
    )
    sums = np.zeros((pairs.size, len(state.resources)), np.int64)
    add_rows(sums, pair_of, state.shapes.request[lines.shape[holding]] * jobs[holding, None])
    counts = np.bincount(pair_of, jobs[holding]).astype(np.int64)
    return [
        api.Holder(
            queue=state.queues.names.keys[pairs[at] // users],
            user=state.users.keys[pairs[at] % users],
            jobs=counts[at],
            allocated=named(state, sums[at]),
        )
        for at in np.lexsort((-counts, -sums[:, GPU_COLUMN]))[:_HOLDERS].tolist()
    ]

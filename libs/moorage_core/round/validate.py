"""Checks a plan against the state's exact capacities and quotas, trusting none of the kernel's books."""

import numpy as np

from moorage_core.columns import Claimed, Column, expand_ranges
from moorage_core.fleet import book, device_shares
from moorage_core.jobs import holds_node
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.indexes import Indexes
from moorage_core.round.trial import ANYWHERE, NONE
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire.model_pb2 import QUEUED


class InvalidPlan(Exception):
    """An action proposed what must not be committed."""


def validate_placements(state: State, indexes: Indexes, rows: Column, nodes: Column, devices: Column) -> None:
    """`rows` ascend."""
    jobs, fleet = state.jobs, state.nodes
    _forbid(rows[1:] <= rows[:-1], "places a job twice")
    _forbid(jobs.state[rows] != QUEUED, "places a job that is not queued")
    requests = _check_places(state, indexes, rows, nodes, devices, fleet.used, fleet.device_used)
    if indexes.tree.has_caps:
        _check_caps(state, indexes, rows, nodes, requests)


def validate_evictions(state: State, victims: Column, claimants: Column, claims: Column) -> None:
    """`victims` ascend."""
    jobs = state.jobs
    _forbid(victims[1:] <= victims[:-1], "evicts a job twice")
    _forbid(~holds_node(jobs.state[victims]) | (jobs.cause[victims] != 0), "evicts a job that is not running")
    _forbid(~state.lines.preemptible[jobs.line[victims]], "evicts a job that is not preemptible")
    _forbid(~np.isin(claimants, claims), "evicts a job for nobody")
    members = jobs.whole_groups(victims[state.is_essential(victims)])
    members = members[holds_node(jobs.state[members]) & (jobs.cause[members] == 0)]
    _forbid(~np.isin(members, victims), "evicts part of a gang")


def validate_moves(state: State, indexes: Indexes, movers: Column, claims: list[Claimed]) -> None:
    """Every mover has a claim, and all claims fit once the jobs that are being stopped are gone."""
    jobs, new = state.jobs, Claimed(*map(np.concatenate, zip(*claims, strict=True)))
    order = new.job.argsort()
    rows = jobs.rows_of(new.job[order])
    _forbid(~holds_node(jobs.state[movers]) | (jobs.cause[movers] != 0), "moves a job that is not running")
    _forbid(~state.lines.movable[jobs.line[movers]], "moves a job that does not allow it")
    _forbid(~np.isin(jobs.whole_groups(movers[state.in_gang(movers)]), movers), "moves part of a gang")
    _forbid(~np.isin(movers, rows), "moves a job to nowhere")
    _forbid(np.diff(np.sort(np.append(new.job, state.claims.job))) == 0, "claims room twice for a job")
    _forbid((jobs.state[rows] != QUEUED) & ~np.isin(rows, movers), "claims room for a job that needs none")
    leaving = np.union1d(movers, np.flatnonzero(holds_node(jobs.state) & (jobs.cause != 0)))
    books = state.nodes.used.copy(), state.nodes.device_used.copy()
    book(*books, jobs.node[leaving], -state.requests_of(leaving), jobs.devices[leaving])
    book(*books, state.claims.node, state.requests_of(jobs.rows_of(state.claims.job)), state.claims.devices)
    _check_places(state, indexes, rows, new.node[order], new.devices[order], *books)
    if np.count_nonzero(ganged := state.in_gang(rows)):
        _check_gangs(state, indexes, rows[ganged], new.node[order][ganged])


def _check_places(
    state: State,
    indexes: Indexes,
    rows: Column,
    nodes: Column,
    devices: Column,
    booked: Column,
    device_booked: Column,
) -> Column:
    """On top of what is booked. Returns the jobs' requests."""
    fleet, shapes = state.nodes, state.lines.shape.take(state.jobs.line[rows])
    _forbid(
        ~indexes.trial.shapes.allowed[state.shapes.constraint.take(shapes), nodes],
        "uses a node that the job may not",
    )
    _forbid(state.shapes.unknown.take(shapes), "grants a resource that no node has")
    if np.count_nonzero(ganged := state.in_gang(rows)):
        _check_gangs(state, indexes, rows[ganged], nodes[ganged])

    requests = state.shapes.request.take(shapes, axis=0)
    touched, local = (
        np.unique(nodes, return_inverse=True) if rows.size > 1 else (nodes, np.zeros(1, np.int64))
    )
    used = booked.take(touched, axis=0)
    add_rows(used, local, requests)
    # A node that has shrunk under its jobs may be over in what the new ones do not use.
    _forbid((used > fleet.capacity.take(touched, axis=0)).take(local, axis=0) * requests, "overfills a node")
    if np.count_nonzero(devices) or np.count_nonzero(requests[:, GPU_COLUMN]):
        _forbid(
            np.bitwise_count(devices) != -(-requests[:, GPU_COLUMN] // MILLI),
            "books the wrong number of GPUs",
        )
        _forbid(devices >> fleet.gpus(nodes).astype("u8"), "books a GPU that the node lacks")
        device_used = device_booked.take(touched, axis=0)
        job, device, share = device_shares(devices, requests, device_used.shape[1])
        np.add.at(device_used.reshape(-1), local[job] * device_used.shape[1] + device, share)
        _forbid(device_used > MILLI, "overfills a GPU")
    return requests


def _check_gangs(state: State, indexes: Indexes, rows: Column, nodes: Column) -> None:
    jobs, lines, domains = state.jobs, state.lines, indexes.trial.domains
    first = rows - jobs.member[rows]
    starting = np.unique(first[state.is_essential(rows)])
    _forbid(
        ~np.isin(expand_ranges(starting, lines.unit_size[jobs.line[starting]]), rows), "places part of a gang"
    )
    with_first = np.isin(first, starting)
    _forbid(~with_first & ~holds_node(jobs.state[first]), "places a surplus member without its gang")
    topology = lines.topology[jobs.line[rows]]
    level = domains.levels[topology, domains.turns[topology] - 1]
    if (bound := level != ANYWHERE).any():
        leading = np.where(
            with_first, nodes[rows.searchsorted(first).clip(max=rows.size - 1)], jobs.node[first]
        )
        own, leaders = (domains.of_node[level[bound], where[bound]] for where in (nodes, leading))
        _forbid((own != leaders) | (own == NONE), "spreads a gang beyond its topology")


def _check_caps(state: State, indexes: Indexes, rows: Column, nodes: Column, requests: Column) -> None:
    tree, queues, width = indexes.tree.tree, state.queues, requests.shape[1]
    used, added = np.zeros((2, *tree.cap.shape), np.int64)
    used[: queues.size] = np.column_stack((queues.used, queues.gpus[:, tree.models]))
    by_model = indexes.tree.node_model[nodes, None] == np.arange(width, tree.cap.shape[1])
    add_rows(added, state.queue_of(rows), np.column_stack((requests, by_model * requests[:, [GPU_COLUMN]])))
    for depth in range(tree.depth.max(), 0, -1):
        children = np.flatnonzero(tree.depth == depth)
        add_rows(used, tree.parent[children], used[children])
        add_rows(added, tree.parent[children], added[children])
    _forbid((used + added > tree.cap) * added, "takes a queue above its cap")


def _forbid(faults: Column, fault: str) -> None:
    if np.count_nonzero(faults):
        raise InvalidPlan(f"the plan {fault}")

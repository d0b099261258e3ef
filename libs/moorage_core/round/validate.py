"""Checks a plan against the state's exact capacities and quotas, trusting none of the kernel's books."""

import numpy as np

from moorage_core.columns import Claimed, Column, expand_ranges
from moorage_core.fleet import book
from moorage_core.jobs import holds_node
from moorage_core.resources import GPU_COLUMN
from moorage_core.round import audit
from moorage_core.round.indexes import Indexes
from moorage_core.round.trial import ANYWHERE, NONE
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire.model_pb2 import QUEUED


class InvalidPlan(Exception):
    """An action proposed what must not be committed."""


def validate_placements(state: State, indexes: Indexes, rows: Column, nodes: Column, devices: Column) -> None:
    """`rows` ascend. Nodes are int32 and devices uint64, or the kernel would be compiled again."""
    _forbid(rows[1:] <= rows[:-1], "places a job twice")
    _forbid(state.jobs.state[rows] != QUEUED, "places a job that is not queued")
    _check_places(state, indexes, rows, nodes, devices, state.nodes.used, state.nodes.device_used)
    if indexes.tree.has_caps:
        _check_caps(state, indexes, rows, nodes)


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
    _check_places(state, indexes, rows, new.node[order].astype("i4"), new.devices[order].astype("u8"), *books)


def _check_places(
    state: State,
    indexes: Indexes,
    rows: Column,
    nodes: Column,
    devices: Column,
    booked: Column,
    device_booked: Column,
) -> None:
    """On top of what is booked."""
    lines, shapes = state.jobs.line[rows], state.shapes
    fault = audit.first_fault(
        *(nodes.argsort(), state.lines.shape.take(lines), nodes, devices),
        *(shapes.request, shapes.constraint, shapes.unknown, indexes.trial.shapes.allowed),
        *(state.nodes.capacity, booked, device_booked),
        np.empty(booked.shape[1] + device_booked.shape[1], np.int64),
    )
    if fault != audit.SOUND:
        raise InvalidPlan(f"the plan {audit.FAULTS[fault]}")
    if np.count_nonzero(ganged := state.lines.gang_size.take(lines) > 1):
        _check_gangs(state, indexes, rows[ganged], nodes[ganged])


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


def _check_caps(state: State, indexes: Indexes, rows: Column, nodes: Column) -> None:
    requests = state.requests_of(rows)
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

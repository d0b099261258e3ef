"""Closes executors and nodes to new work, drains them, and opens them again."""

from collections import defaultdict

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.decide.endings import order_stop, undisturbed
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.fleet import Executor
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def existing_executor(state: State, name: str) -> Executor:
    if name not in state.nodes.executors:
        raise NotFound(f"There is no executor {quoted(name)}. `moorage status` lists them.")
    return state.nodes.executors[name]


def cordon(draft: Draft, request: api.CordonRequest) -> api.CordonResponse:
    state, jobs = draft.state, draft.state.jobs
    if request.cordon not in model.Cordon.values() or (
        request.force and request.cordon != model.CORDON_DRAINING
    ):
        raise InvalidInput(
            "cordon: give CORDON_NONE, CORDON_CLOSED or CORDON_DRAINING, and force only with the last."
        )
    by_executor = named_nodes(state, request)
    numbers = [number for own in by_executor.values() for number in own]
    if not request.nodes:
        numbers = list(existing_executor(state, request.executor).nodes.values())
        by_executor = {request.executor: []}
    held = jobs.placed_rows()
    there = held[np.isin(jobs.node[held], numbers)]
    leaving = to_evict(state, there, request.force) if request.cordon == model.CORDON_DRAINING else there[:0]

    for executor, own in by_executor.items():
        draft.emit(log.Event(cordoned=log.Cordoned(executor=executor, nodes=own, cordon=request.cordon)))
    # Opening an executor opens all of it. A node under its executor's cordon stays closed.
    if not request.nodes and not request.cordon and state.nodes.cordon[numbers].any():
        draft.emit(log.Event(cordoned=log.Cordoned(executor=request.executor, nodes=numbers)))
    order_stop(draft, leaving, model.CAUSE_DRAINED)
    running = undisturbed(state, there).size
    return api.CordonResponse(
        nodes=int(state.nodes.offered[numbers].sum()), stopping=there.size - running, running=running
    )


def named_nodes(state: State, request: api.CordonRequest) -> dict[str, list[int]]:
    executors = (
        [existing_executor(state, request.executor)] if request.executor else state.nodes.executors.values()
    )
    wanted, owners = set(request.nodes), defaultdict(list)
    for executor in executors:
        for name in wanted & executor.nodes.keys():
            owners[name].append(executor)
    found = defaultdict(list)
    for name in sorted(wanted):
        if not owners[name]:
            raise NotFound(f"There is no node {quoted(name)}. `moorage node list` lists them.")
        if len(owners[name]) > 1:
            raise InvalidInput(f"Several executors have a node {name!r}. Name one with --executor.")
        [owner] = owners[name]
        if owner.cordon and not request.cordon:
            raise InvalidInput(
                f"Node {name!r} is closed with its executor. Uncordon executor {owner.name!r}."
            )
        found[owner.name].append(owner.nodes[name])
    return found


def to_evict(state: State, rows: Column, force: bool) -> Column:
    """With the rest of their gangs."""
    jobs, lines = state.jobs, state.lines
    rows = undisturbed(state, rows)
    if not force:
        rows = rows[lines.preemptible[jobs.line[rows]]]
    rows = undisturbed(state, np.union1d(rows, jobs.whole_groups(rows[state.is_essential(rows)])))
    if rows.size > 4 * limits.ROWS_PER_STEP:
        raise LimitExceeded(
            f"This would stop more than {4 * limits.ROWS_PER_STEP} jobs. Drain fewer nodes at once."
        )
    return rows

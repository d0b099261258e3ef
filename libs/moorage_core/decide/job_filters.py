"""Narrows jobs down by queue, set, state, class, pool and place."""

from collections.abc import Iterable

import numpy as np

from moorage_core.columns import Column
from moorage_core.decide.cordons import existing_executor
from moorage_core.errors import NotFound, quoted
from moorage_core.jobs import holds_node
from moorage_core.state import State
from moorage_core.table import Interned
from moorage_wire import model_pb2 as model


def matching(state: State, wanted: model.JobFilter, rows: Column | None) -> Column:
    """Those of `rows`, or of all jobs, that pass."""
    jobs, lines = state.jobs, state.lines
    passing = np.ones(lines.size, bool)
    if wanted.queues:
        passing &= np.isin(lines.queue, _numbers(state.queues.names, wanted.queues))
    if wanted.pools:
        in_pools = (name for name in state.queues.saved if state.queues.pool_of(name) in wanted.pools)
        passing &= np.isin(lines.queue, _numbers(state.queues.names, in_pools))
    if wanted.priority_classes:
        passing &= np.isin(lines.priority_class, _numbers(lines.class_names, wanted.priority_classes))
    found: Column = passing[jobs.line].nonzero()[0] if rows is None else rows[passing[jobs.line[rows]]]
    if wanted.job_set:
        found = found[jobs.job_set[found] == state.job_sets.numbers.get(wanted.job_set, -1)]
    if wanted.states:
        found = found[np.isin(jobs.state[found], wanted.states[:])]
    if wanted.executor or wanted.node:
        found = found[holds_node(jobs.state[found]) & np.isin(jobs.node[found], _nodes(state, wanted))]
    return found


def _numbers(interned: Interned[str], names: Iterable[str]) -> list[int]:
    return [interned.numbers[name] for name in names if name in interned.numbers]


def _nodes(state: State, wanted: model.JobFilter) -> list[int]:
    nodes = existing_executor(state, wanted.executor).nodes
    if wanted.node and wanted.node not in nodes:
        raise NotFound(f"There is no node {quoted(wanted.node)}. `moorage nodes` lists them.")
    return [nodes[wanted.node]] if wanted.node else list(nodes.values())

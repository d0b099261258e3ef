"""Narrows jobs down by queue, set, state, class, pool and place."""

from collections.abc import Iterable

import numpy as np

from moorage_core.columns import Column
from moorage_core.decide.cordons import existing_executor
from moorage_core.errors import NotFound, quoted
from moorage_core.jobs import holds_node
from moorage_core.queues import STATE_COUNT
from moorage_core.state import State
from moorage_core.table import Interned
from moorage_wire import model_pb2 as model


def passing_lines(state: State, wanted: model.JobFilter) -> Column | None:
    """None if all pass."""
    if not (wanted.queues or wanted.pools or wanted.priority_classes):
        return None
    lines = state.lines
    passing = np.ones(lines.size, bool)
    if wanted.queues:
        passing &= np.isin(lines.queue, _numbers(state.queues.names, wanted.queues))
    if wanted.pools:
        in_pools = (name for name in state.queues.saved if state.queues.pool_of(name) in wanted.pools)
        passing &= np.isin(lines.queue, _numbers(state.queues.names, in_pools))
    if wanted.priority_classes:
        passing &= np.isin(lines.priority_class, _numbers(lines.class_names, wanted.priority_classes))
    return passing


def wanted_nodes(state: State, wanted: model.JobFilter) -> list[int] | None:
    if not (wanted.executor or wanted.node):
        return None
    nodes = existing_executor(state, wanted.executor).nodes
    if wanted.node and wanted.node not in nodes:
        raise NotFound(f"There is no node {quoted(wanted.node)}. `moorage nodes` lists them.")
    return [nodes[wanted.node]] if wanted.node else list(nodes.values())


def passing_rows(
    state: State, wanted: model.JobFilter, rows: Column, lines: Column | None, nodes: list[int] | None
) -> Column:
    jobs = state.jobs
    if nodes is not None:
        rows = rows[holds_node(jobs.state.take(rows))]
        rows = rows[np.isin(jobs.node[rows], nodes)]
    if lines is not None:
        rows = rows[lines.take(jobs.line.take(rows))]
    if wanted.job_set:
        rows = rows[jobs.job_set.take(rows) == state.job_sets.numbers.get(wanted.job_set, -1)]
    if wanted.states:
        rows = rows[np.isin(np.arange(STATE_COUNT), wanted.states[:]).take(jobs.state.take(rows))]
    return rows


def _numbers(interned: Interned[str], names: Iterable[str]) -> list[int]:
    return [interned.numbers[name] for name in names if name in interned.numbers]

"""The state as it stands: pools, capacity and executors."""

from collections.abc import Iterator

import numpy as np
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage_core.overview import EXECUTOR_STATE_NAMES, floating_totals, measured
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_metrics.families import amounts, amounts_by, gauge
from moorage_metrics.labels import Labels
from moorage_wire.model_pb2 import CORDON_CLOSED, CORDON_DRAINING


def pool_gauges(state: State, labels: Labels) -> Iterator[Metric]:
    """A pool's series leave out floating resources, which belong to none."""
    nodes, pools = state.nodes, state.nodes.pools.keys
    pool = nodes.pool[nodes.usable]
    groups = labels.choose(state.nodes.pools.numbers, (pools[one] for one in np.unique(pool).tolist()), pools)
    for name, meaning, of_nodes, floating in (
        ("capacity", "What ready executors offer", measured(state, nodes.capacity), floating_totals(state)),
        ("allocated", "What jobs hold on ready executors", nodes.used, 0),
    ):
        rows = np.zeros((len(pools), len(state.resources)), np.int64)
        add_rows(rows, pool, of_nodes[nodes.usable])
        yield gauge(
            f"moorage_{name}", f"{meaning}.", ["resource"], amounts(state, rows.sum(axis=0) + floating)
        )
        by_pool = amounts_by(state, groups.merge(rows))
        own = ((values, amount) for values, amount in by_pool if values[1] not in state.resources.floating)
        yield gauge(f"moorage_pool_{name}", f"{meaning} in the pool.", ["pool", "resource"], own)
    counts = groups.merge(np.bincount(pool, minlength=len(pools)))
    yield gauge(
        "moorage_pool_nodes",
        "Nodes of ready executors.",
        ["pool"],
        (([k], float(n)) for k, n in counts.items()),
    )


def state_gauges(state: State) -> Iterator[Metric]:
    executors, nodes = (
        dict.fromkeys(EXECUTOR_STATE_NAMES.values(), 0),
        dict.fromkeys(EXECUTOR_STATE_NAMES.values(), 0),
    )
    offered = np.bincount(state.nodes.executor[state.nodes.offered], minlength=len(state.nodes.executors))
    for executor in state.nodes.executors.values():
        executors[EXECUTOR_STATE_NAMES[executor.state]] += 1
        nodes[EXECUTOR_STATE_NAMES[executor.state]] += int(offered[executor.number])
    for name, documentation, counts in (
        ("moorage_executors", "Executors.", executors),
        ("moorage_nodes", "Nodes, by their executor's state.", nodes),
    ):
        yield gauge(name, documentation, ["state"], (([key], count) for key, count in counts.items()))

    cordons = np.maximum(state.nodes.cordon, state.nodes.closed).astype(np.int64)
    for own in state.nodes.executors.values():
        if own.cordon:
            numbers = list(own.nodes.values())
            cordons[numbers] = np.maximum(cordons[numbers], own.cordon)
    cordons = cordons[state.nodes.offered]
    yield gauge(
        "moorage_nodes_cordoned",
        "Nodes on which no job may start.",
        ["cordon"],
        (
            ([name], (cordons == cordon).sum())
            for name, cordon in (("closed", CORDON_CLOSED), ("draining", CORDON_DRAINING))
        ),
    )
    yield GaugeMetricFamily("moorage_paused", "1 while no job may start.", state.pause.paused)
    yield GaugeMetricFamily("moorage_claims", "Jobs for which room is being freed.", state.claims.job.size)
    yield GaugeMetricFamily(
        "moorage_policy_revision", "The policy in force. 0 is the shipped default.", state.policy.revision
    )
    yield GaugeMetricFamily(
        "moorage_log_position", "The last commit that these series include.", state.position
    )
    yield GaugeMetricFamily("moorage_leader_epoch", "Rises with each change of leader.", state.epoch)

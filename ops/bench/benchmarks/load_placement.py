"""What placing by measured load gains, where requests say little about use and others share the machines."""

from collections.abc import Iterator

import numpy as np

from moorage_core.admission import prepare
from moorage_core.decide.endings import end_attempts
from moorage_core.decide.submit import submit
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node
from moorage_core.leader import Leader
from moorage_core.load import Samples
from moorage_core.policy.shipped import shipped
from moorage_core.quantities import CPU, MILLI
from moorage_core.simulator.control_plane import EPOCH_US, apply_policy, register
from moorage_core.state import State
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest
from ops.bench.figures import Sample, Target
from ops.bench.options import Options

_CORES, _REQUEST, _TICK_SECONDS = 32, 4, 5
_MEAN_RUN_SECONDS, _BOOKED = 600, 0.65
_LOAD = "  - name: load\n"
_POLICIES = {
    "default": shipped("default"),
    "spread by requests": "actions: allocate\ntiers: [{plugins: [{name: nodeorder}]}]",
    "default with load": shipped("default") + _LOAD,
}
# The spread of the logarithm of use over request, and the part of the nodes that others keep 60% busy.
_WORLDS = {"uneven use, shared nodes": (0.8, 0.2), "uneven use": (0.8, 0.0), "exact requests": (0.0, 0.0)}


def measure(options: Options) -> Iterator[Sample]:
    nodes, seconds = options.size((40, 3600), quick=(10, 900))
    for world, (spread, shared) in _WORLDS.items():
        slowdown = {}
        for policy, source in _POLICIES.items():
            runs = [
                _slowdown(source, seed, nodes, seconds, spread, shared) for seed in range(options.size(3, 1))
            ]
            slowdown[policy] = float(np.mean(runs))
            yield Sample(f"{world}: {policy}: delay", 100 * (slowdown[policy] - 1), "%")
        if spread:
            rival = min(slowdown["default"], slowdown["spread by requests"])
            saved = 100 * (1 - (slowdown["default with load"] - 1) / (rival - 1))
            yield Sample(f"{world}: delay saved", saved, "%", Target(">", 0))


def _slowdown(policy: str, seed: int, nodes: int, seconds: int, spread: float, shared: float) -> float:
    """Time taken over work done. A node that is asked for more than its cores slows all that is on it."""
    random, leader = np.random.default_rng(seed), Leader(state := State())
    fleet = [model.Node(name=f"n{number}", capacity={CPU: _CORES * MILLI}) for number in range(nodes)]
    leader.step([apply_policy(ApplyPolicyRequest(source=policy)), register("all", fleet)], EPOCH_US)
    jobs, ended = state.jobs, np.zeros(0, int)
    order = prepare(
        [model.JobSpec(command=["work"], scheduling=model.Scheduling(resources={CPU: str(_REQUEST)}))]
    )
    rate = _BOOKED * nodes * _CORES / _REQUEST / _MEAN_RUN_SECONDS * _TICK_SECONDS
    arrivals = random.poisson(rate, seconds // _TICK_SECONDS)
    left = random.exponential(_MEAN_RUN_SECONDS, arrivals.sum())
    wanted = np.minimum(_REQUEST * random.lognormal(-(spread**2) / 2, spread, left.size), _CORES / 2)
    others = 0.6 * _CORES * (random.permutation(nodes) < shared * nodes)
    taken = done = 0.0
    for count in arrivals.tolist():
        draft = Draft(state, state.time_us + _TICK_SECONDS * 1_000_000)
        if ended.size:
            cause, exit_code, time_us = (
                np.full(ended.size, one) for one in (model.CAUSE_EXITED, 0, state.time_us)
            )
            end_attempts(draft, ended, cause, exit_code, time_us, {})
        for _ in range(count):
            submit(draft, order, leader.policies.rules)
        leader.run_round(draft)
        rows = np.flatnonzero(holds_node(jobs.state))
        node = jobs.node[rows]
        demand = others + np.bincount(node, wanted[rows], nodes)
        pace = np.minimum(1, _CORES / np.maximum(demand, 1e-9))[node]
        left[rows] -= pace * _TICK_SECONDS
        taken, done = taken + state.unfinished_jobs(), done + pace.sum()
        node_use, job_use = np.full((nodes, 3), np.nan), np.full((rows.size, 3), np.nan)
        node_use[:, 0], job_use[:, 0] = np.minimum(1, demand / _CORES), wanted[rows] * pace * MILLI
        samples = Samples(np.arange(nodes), node_use, jobs.number[rows], jobs.attempt[rows], job_use)
        leader.load.take(samples, state.time_us + _TICK_SECONDS * 1_000_000)
        ended = rows[left[rows] <= 0]
    return taken / done

"""How full a policy gets a cluster: pods are offered once each, none leaves, and misfits are dropped.

The method is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column
from moorage_core.decide.endings import end_attempts
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, MoorageError
from moorage_core.jobs import holds_node
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import GPU
from moorage_core.resources import GPU_COLUMN
from moorage_core.simulator.control_plane import ControlPlane
from moorage_core.simulator.measures import Document
from moorage_core.simulator.replay import PROGRESS_EVERY, OnProgress
from moorage_core.simulator.workload import Kind, Workload
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest

_PUBLISHED_PERCENTAGES = (100, 130)
_PATIENCE_US = 3600 * SECOND_US


class Packing(NamedTuple):
    """After each pod, as percentages of the cluster's GPUs."""

    arrived: Column
    allocated: Column
    dropped: int
    moves: int
    inflate: float

    def summary(self) -> Document:
        reached = round(100 * self.inflate)
        return {
            **{
                f"gpu_allocated_pct_at_{percent}": self._allocated_at(percent) if percent <= reached else None
                for percent in sorted({*_PUBLISHED_PERCENTAGES, reached})
            },
            "pods": self.arrived.size,
            "pods_dropped": self.dropped,
            "moves": self.moves,
        }

    def _allocated_at(self, percent: int) -> float:
        near = self.allocated[self.arrived.round() == percent]
        # In a small cluster, one pod may step right over it.
        return float(near.mean() if near.size else self.allocated[self.arrived < percent].max(initial=0))


def pack(
    workload: Workload,
    policy: ApplyPolicyRequest,
    inflate: float,
    seed: int,
    on_progress: OnProgress = lambda _: None,
) -> Packing:
    """Offers the workload's pods, shuffled and added to until they ask for `inflate` times its GPUs."""
    random = np.random.default_rng(seed)
    nodes = [node for own in workload.nodes.values() for node in own if node.capacity.get(GPU)]
    if not nodes or workload.main_resource() != GPU:
        raise InvalidInput("Packing is measured in GPUs. Give nodes that have some, and pods that want some.")
    capacity = workload.capacity(GPU)
    listed = [arrival.kind for arrival in sorted(workload.arrivals, key=lambda arrival: arrival.name)]
    pods = _inflated(listed, inflate * capacity, random)
    # Ties go to the first node, so this order is part of the draw.
    shuffled = [nodes[index] for index in random.permutation(len(nodes))]
    plane = ControlPlane(Workload({"cluster": shuffled}, [], workload.queues), policy)

    state, allocated, dropped, moves = plane.state, [], 0, 0
    for index, pod in enumerate(pods):
        try:
            job = plane.submit(pod)
        except MoorageError:
            dropped += 1
        else:
            plane.settle()
            if state.jobs.state[-1] == model.QUEUED and state.lines.movable_count:
                moves += _wait_for_moves(plane)
            if state.jobs.state[-1] == model.QUEUED:
                plane.cancel([job])
                dropped += 1
        allocated.append(state.queues.used[:, GPU_COLUMN].sum())
        if index % PROGRESS_EVERY == 0:
            on_progress(index / len(pods))
    arrived = np.cumsum([_demand(pod) for pod in pods])
    return Packing(100 * arrived / capacity, 100 * np.array(allocated) / capacity, dropped, moves, inflate)


def stop_at_once(draft: Draft) -> int:
    """Ends the attempts that were ordered to stop, and returns how many they were."""
    state = draft.state
    rows = np.flatnonzero(holds_node(state.jobs.state) & (state.jobs.cause != 0))
    if rows.size:
        cause, exit_code, time_us = (
            np.full(rows.size, value) for value in (model.CAUSE_STOPPED, NO_EXIT_CODE, state.time_us)
        )
        end_attempts(draft, rows, cause, exit_code, time_us, {})
    return rows.size


def _wait_for_moves(plane: ControlPlane) -> int:
    plane.now_us += _PATIENCE_US
    plane.settle()
    moves = stop_at_once(plane.draft())
    plane.settle()
    return moves


def _inflated(listed: Sequence[Kind], target: float, random: np.random.Generator) -> list[Kind]:
    pods = [listed[index] for index in random.permutation(len(listed))]
    total = sum(map(_demand, pods))
    if total > target:
        while total > target:
            total -= _demand(pods.pop(random.integers(len(pods))))
        return pods
    while total + _demand(pod := listed[int(random.integers(len(listed)))]) <= target:
        pods.append(pod)
        total += _demand(pod)
    return pods


def _demand(pod: Kind) -> int:
    return pod.order.terms[0].shape.requests.get(GPU, 0)

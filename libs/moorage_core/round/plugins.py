"""Plugins say what a round prefers, as arrays per resource, queue or line. None is called per job."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import GPU_COLUMN
from moorage_core.overview import share_scale
from moorage_core.state import State

# The cost of the largest node's whole amount of a resource, at weight 1.
_COST_UNIT = 1 << 28
# GPUs are what is scarce, so keeping them whole counts for more than CPUs or memory.
_GPU_WEIGHT = 4.0


@dataclass
class Preferences:
    # Per resource: the share that one unit counts for. With all 0, older queues' jobs go first.
    share_scale: Column
    # Per queue.
    weight: Column
    # Per line: lower goes first within its queue, and older on a tie.
    rank: Column
    # Per resource: the cost of one unit left free on a node. The cheapest node that fits is chosen.
    unit_cost: Column

    @classmethod
    def indifferent(cls, state: State) -> "Preferences":
        width = len(state.resources)
        return cls(np.zeros(width), np.ones(state.queues.size), np.zeros(state.lines.size), np.zeros(width))


Plugin = Callable[[State, Preferences], None]


def drf(state: State, preferences: Preferences) -> None:
    """Weighted dominant-resource fairness between queues."""
    preferences.share_scale = share_scale(state)
    preferences.weight = state.queues.weight


def priority(state: State, preferences: Preferences) -> None:
    preferences.rank -= state.lines.priority


def binpack(state: State, preferences: Preferences) -> None:
    """Best fit: the node with the least left over."""
    largest = state.nodes.capacity.max(axis=0, initial=1)
    weights = np.ones(largest.size)
    weights[GPU_COLUMN] = _GPU_WEIGHT
    preferences.unit_cost += _COST_UNIT * weights / largest

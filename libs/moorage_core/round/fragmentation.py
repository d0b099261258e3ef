"""Kernel parts for the fragmentation cost: a job goes where it takes the least worth from a node.

A node's worth is the GPUs that jobs like those seen could still use on it. round/mix.py learns the terms.
"""

import math

import numpy as np

from moorage_core.quantities import MILLI
from moorage_core.resources import CPU_COLUMN, GPU_COLUMN, MEMORY_COLUMN
from moorage_core.round.jit import part
from moorage_core.round.room import NODE_BITS, NODE_MASK, fits, place_of
from moorage_core.round.trial import NONE, Trial
from moorage_core.round.units import accepts
from moorage_core.round.vectors import FOR_LONG, add, choose_devices, look

# What the next job alone could use counts for little beside what many together could. It keeps nodes whole.
_NEXT_JOB_WEIGHT = 0.1
# Nodes of equal cost are mostly alike, so the stride through them grows by one after each so many.
_EQUALS_PER_STRIDE = 8
_EFFORT_PER_COMPARISON = 60


@part
def worth(t: Trial, node: int) -> float:
    """Of the scratch vector, in thousandths of a GPU. Taking from it never raises this."""
    mix, vector = t.mix, t.search.vector
    free, packable = 0, 0.0
    for column in range(t.width, vector.size):
        free += max(0, vector[column])
        packable += mix.device_worth[min(max(0, vector[column]), MILLI)]
    if not free:
        return 0.0
    cpu, memory = max(0, vector[CPU_COLUMN]), max(0, vector[MEMORY_COLUMN])
    if mix.cpu_per_gpu:
        packable = min(packable, cpu / mix.cpu_per_gpu)
    if mix.memory_per_gpu:
        packable = min(packable, memory / mix.memory_per_gpu)
    return float(packable + _NEXT_JOB_WEIGHT * usable_by_next(t, node) + mix.scarcity[node] * free)


@part
def usable_by_next(t: Trial, node: int) -> float:
    """The GPUs that one job drawn from the mix could choose among (Weng et al., USENIX ATC 2023)."""
    mix, vector, welcome = t.mix, t.search.vector, t.mix.welcome[node]
    cpu, memory, total, milli, usable = vector[CPU_COLUMN], vector[MEMORY_COLUMN], 0.0, 0, 0
    for kind in range(mix.kinds):
        if mix.request[kind, GPU_COLUMN] != milli:
            milli, usable = mix.request[kind, GPU_COLUMN], 0
            for column in range(t.width, vector.size):
                usable += vector[column] * (vector[column] >= min(milli, MILLI))
            if usable < milli:
                break
        is_welcome = welcome >> np.uint64(kind) & np.uint64(1) != 0
        has_room = (mix.request[kind, CPU_COLUMN] <= cpu) & (mix.request[kind, MEMORY_COLUMN] <= memory)
        total += mix.share[kind] * usable * (is_welcome & has_room)
    return total


@part
def present_worth(t: Trial, node: int) -> float:
    mix = t.mix
    if mix.worth_as_of[node] != t.nodes.changed[node]:
        mix.worth_as_of[node] = t.nodes.changed[node]
        look(t, node, FOR_LONG)
        mix.worth[node] = worth(t, node)
    return float(mix.worth[node])


@part
def worth_lost(t: Trial, shape: int, node: int) -> float:
    before, vector = present_worth(t, node), t.search.vector
    look(t, node, FOR_LONG)
    add(t, vector.reshape((1, vector.size)), 0, shape, choose_devices(t, node, shape), -1)
    return before - worth(t, node)


@part
def least_wasteful(t: Trial, shape: int, first: int) -> int:
    """Adds the worth lost to the nodes' own costs. `first` is the cheapest by those alone that fits."""
    mix, order = t.mix, t.nodes.order
    best, lowest, compared = NONE, math.inf, 0
    place, last_cost, last_worth, equals = place_of(t, t.nodes.key[first]), NONE, -1.0, 0
    while place < order.size and order[place] >> NODE_BITS < lowest:
        node, cost = order[place] & NODE_MASK, order[place] >> NODE_BITS
        t.walk.effort += 8
        if not (fits(t, shape, node) and accepts(t, shape, node)):
            place += 1 + compared // mix.breadth
            continue
        equals = equals + 1 if cost == last_cost else 0
        if not equals or present_worth(t, node) != last_worth:
            total = cost + mix.weight * worth_lost(t, shape, node)
            if total < lowest:
                best, lowest = node, total
            last_cost, last_worth = cost, present_worth(t, node)
            compared += 1
            t.walk.effort += _EFFORT_PER_COMPARISON + mix.kinds
        place += 1 << min(compared // mix.breadth, NODE_BITS)
        if equals >= _EQUALS_PER_STRIDE:
            place = max(place, min(place + equals // _EQUALS_PER_STRIDE, place_of(t, cost + 1 << NODE_BITS)))
    return best

"""Kernel parts that keep what is free on each node, and the nodes in the order of their cost."""

import numpy as np

from moorage_core import limits
from moorage_core.quantities import MILLI
from moorage_core.round.jit import part
from moorage_core.round.outlines import outline_of
from moorage_core.round.structs import IntGrid
from moorage_core.round.trial import NONE, Trial
from moorage_core.round.vectors import FOR_LONG, look

NODE_BITS = (limits.NODES - 1).bit_length()
NODE_MASK = (1 << NODE_BITS) - 1
# The most that any node may cost. Its health may add twice as much.
HIGHEST_COST = 1 << (61 - NODE_BITS)
# Two columns after the resources make a fit on single devices a plain comparison too.
DEVICE_COLUMNS = 2
# Wholly in use, and wholly booked by jobs that are yet to show.
HIGHEST_LOAD = 2.0
# After so many, some 50 ms, a round is cut short. Passing over nodes in their own order is cheaper.
LOOKS_PER_ROUND, PASSED_PER_LOOK, OUTLINES_PER_LOOK = 8_000_000, 4, 32
_KEYS_MOVED_PER_LOOK = 30


@part
def cost(t: Trial, amounts: IntGrid, row: int) -> int:
    total = 0
    for resource in range(t.width):
        total += int(amounts[row, resource] * t.nodes.unit_cost[resource])
    return total


@part
def fits(t: Trial, shape: int, node: int) -> bool:
    demand, free = t.shapes.demand, t.nodes.free
    for column in range(free.shape[1]):
        if demand[shape, column] > free[node, column]:
            return False
    return is_allowed(t, shape, node)


@part
def is_allowed(t: Trial, shape: int, node: int) -> bool:
    return bool(t.shapes.allowed[t.shapes.constraint[shape], node])


@part
def place_of(t: Trial, key: int) -> int:
    """The first place in the order with at least this key."""
    order = t.nodes.order
    low, high = 0, order.size
    while low < high:
        middle = (low + high) >> 1
        if order[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@part
def has_looked_enough(t: Trial) -> bool:
    return t.walk.looked > LOOKS_PER_ROUND


@part
def derive_free(t: Trial, node: int) -> bool:
    """True if it differs from before."""
    free, vector, width = t.nodes.free, t.search.vector, t.width
    look(t, node, FOR_LONG)
    differences, whole, largest = 0, 0, 0
    for resource in range(width):
        differences |= free[node, resource] ^ max(0, vector[resource])
        free[node, resource] = max(0, vector[resource])
    for column in range(width, vector.size):
        whole += vector[column] == MILLI
        largest = max(largest, vector[column])
    differences |= (free[node, width] ^ whole) | (free[node, width + 1] ^ largest)
    free[node, width] = whole
    free[node, width + 1] = largest
    return bool(differences)


@part
def load_cost(t: Trial, node: int) -> int:
    """What was booked since the node was priced counts in full, so that nothing stampedes onto it."""
    nodes, total = t.nodes, 0.0
    for resource in range(nodes.load_weights.size):
        # Or new jobs would count for nothing in the place of idle ones that have ended.
        known = min(nodes.load_booked[node, resource], nodes.used[node, resource])
        nodes.load_booked[node, resource] = known
        added = max(0, nodes.capacity[node, resource] - nodes.free[node, resource] - known)
        load = min(nodes.load[node, resource] + added * nodes.load_per_unit[node, resource], HIGHEST_LOAD)
        total += nodes.load_weights[resource] * max(0.0, load - nodes.load_floor)
    return int(total)


@part
def key_of(t: Trial, node: int) -> int:
    return int(
        (t.nodes.base_cost[node] + load_cost(t, node) + cost(t, t.nodes.free, node)) << NODE_BITS | node
    )


@part
def outline_all(t: Trial) -> None:
    """Once the order has been sorted afresh."""
    for place in range(t.nodes.order.size):
        t.nodes.outline[place] = outline_of(t.nodes.free, t.nodes.order[place] & NODE_MASK)


@part
def restate(t: Trial, node: int) -> None:
    """After its vectors changed: moves it to its place by cost, and to the front of the list of changes."""
    if not derive_free(t, node):
        return
    nodes, order, outline, key = t.nodes, t.nodes.order, t.nodes.outline, key_of(t, node)
    # Unsigned indices need no check for wrap-around, which lets the loops become block moves.
    one = np.uint64(1)
    old, new = np.uint64(place_of(t, nodes.key[node])), np.uint64(place_of(t, key))
    if new > old:
        new -= one
        for step in range(new - old):
            order[old + np.uint64(step)] = order[old + np.uint64(step) + one]
        for step in range(new - old):
            outline[old + np.uint64(step)] = outline[old + np.uint64(step) + one]
    else:
        for step in range(old - new):
            order[old - np.uint64(step)] = order[old - np.uint64(step) - one]
        for step in range(old - new):
            outline[old - np.uint64(step)] = outline[old - np.uint64(step) - one]
    order[new], outline[new] = key, outline_of(nodes.free, node)
    t.walk.effort += abs(int(np.int64(new) - np.int64(old))) // _KEYS_MOVED_PER_LOOK
    nodes.key[node] = key

    nodes.clock += 1
    nodes.changed[node] = nodes.clock
    if node != nodes.newest:
        newer, older = nodes.newer[node], nodes.older[node]
        nodes.older[newer] = older
        if older != NONE:
            nodes.newer[older] = newer
        nodes.older[node] = nodes.newest
        nodes.newer[nodes.newest] = node
        nodes.newest = node

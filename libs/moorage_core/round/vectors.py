"""Kernel parts for a node's vectors: what it has of each resource and of each GPU device."""

import numpy as np

from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.jit import part
from moorage_core.round.structs import IntGrid
from moorage_core.round.trial import Trial

# Views of a node: for a job that outlasts its reservation; for one that does not; once the leaving jobs
# are gone; and that, less what a reservation has taken so far.
FOR_LONG, FOR_SHORT, SOON, LATER = range(4)


@part
def look(t: Trial, node: int, view: int) -> None:
    """Fills the scratch vector."""
    nodes, vector = t.nodes, t.search.vector
    if not nodes.is_touched[node] and view <= FOR_SHORT:
        for column in range(vector.size):
            vector[column] = nodes.now[node, column]
        return
    for column in range(vector.size):
        soon = nodes.soon[node, column]
        later = soon + nodes.later[node, column] * (view in (FOR_LONG, LATER))
        vector[column] = nodes.now[node, column] + (later if view >= SOON else min(0, soon, later))


@part
def add(t: Trial, vectors: IntGrid, node: int, shape: int, devices: np.uint64, sign: int) -> None:
    for resource in range(t.width):
        vectors[node, resource] += sign * t.shapes.demand[shape, resource]
    column, share = t.width, sign * min(t.shapes.demand[shape, GPU_COLUMN], MILLI)
    while devices:
        vectors[node, column] += share * np.int64(devices & np.uint64(1))
        devices >>= np.uint64(1)
        column += 1


@part
def add_to_view(t: Trial, row: int, sign: int) -> None:
    """Adds what a job holds to the scratch vector."""
    vector = t.search.vector
    add(t, vector.reshape((1, vector.size)), 0, t.lines.shape[t.rows.line[row]], t.rows.devices[row], sign)


@part
def holds(t: Trial, shape: int) -> bool:
    """Whether the scratch vector does."""
    demand, vector = t.shapes.demand, t.search.vector
    for resource in range(t.width):
        if demand[shape, resource] > max(0, vector[resource]):
            return False
    return demand[shape, GPU_COLUMN] == 0 or has_devices(t, demand[shape, GPU_COLUMN])


@part
def has_devices(t: Trial, milli: int) -> bool:
    roomy = 0
    for column in range(t.width, t.search.vector.size):
        roomy += t.search.vector[column] >= min(milli, MILLI)
    return roomy >= max(1, milli // MILLI)


@part
def choose_devices(t: Trial, node: int, shape: int) -> np.uint64:
    """From the scratch vector: the tightest for a share of one; else whole ones, idle and lowest first."""
    milli, vector, width = t.shapes.demand[shape, GPU_COLUMN], t.search.vector, t.width
    devices, wanted, tightest = np.uint64(0), milli // MILLI, MILLI + 1
    for turn in range(2 if milli else 0):
        for column in range(width, vector.size):
            bit = np.uint64(1) << np.uint64(column - width)
            if milli < MILLI:
                if milli <= vector[column] < tightest:
                    devices, tightest = bit, vector[column]
            elif wanted and vector[column] == MILLI and (t.nodes.now[node, column] == MILLI) != turn:
                devices |= bit
                wanted -= 1
        if not wanted:
            break
    return devices


@part
def touch(t: Trial, node: int) -> None:
    nodes = t.nodes
    if not nodes.is_touched[node]:
        nodes.is_touched[node] = True
        nodes.touched[nodes.touched_count] = node
        nodes.touched_count += 1

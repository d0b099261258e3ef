"""The validator's kernel: whether jobs fit where a plan puts them. It is given the state's own arrays."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.jit import kernel

FAULTS = (
    "uses a node that the job may not",
    "grants a resource that no node has",
    "overfills a node",
    "books the wrong number of GPUs",
    "books a GPU that the node lacks",
    "overfills a GPU",
)
SOUND, FORBIDDEN_NODE, UNKNOWN_RESOURCE, FULL_NODE, GPU_COUNT, ABSENT_GPU, FULL_GPU = range(-1, len(FAULTS))


@kernel
def first_fault(
    by_node: Column,
    shapes: Column,
    nodes: Column,
    devices: Column,
    request: Column,
    constraint: Column,
    unknown: Column,
    allowed: Column,
    capacity: Column,
    booked: Column,
    device_booked: Column,
    free: Column,
) -> int:
    """`by_node` orders the placements by node. `free` is scratch space for a node's resources and devices."""
    width, node, one = capacity.shape[1], -1, np.uint64(1)
    for placed in by_node:
        shape = shapes[placed]
        if not 0 <= nodes[placed] < capacity.shape[0] or not allowed[constraint[shape], nodes[placed]]:
            return FORBIDDEN_NODE
        if unknown[shape]:
            return UNKNOWN_RESOURCE
        if nodes[placed] != node:
            node = nodes[placed]
            for resource in range(width):
                free[resource] = capacity[node, resource] - booked[node, resource]
            for device in range(device_booked.shape[1]):
                free[width + device] = MILLI - device_booked[node, device]
        for resource in range(width):
            # A node that has shrunk under its jobs may be over in what the new ones do not use.
            if request[shape, resource] > max(0, free[resource]):
                return FULL_NODE
            free[resource] -= request[shape, resource]
        wanted, mask, device = request[shape, GPU_COLUMN], devices[placed], 0
        lacking = -(-wanted // MILLI)
        while mask:
            if mask & one:
                if device >= capacity[node, GPU_COLUMN] // MILLI:
                    return ABSENT_GPU
                lacking -= 1
                free[width + device] -= min(wanted, MILLI)
                if free[width + device] < 0:
                    return FULL_GPU
            mask >>= one
            device += 1
        if lacking:
            return GPU_COUNT
    return SOUND

"""Checks a plan against exact capacities, whichever action made it. It trusts nothing of the kernels'."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import GPU_COLUMN, device_shares
from moorage_core.quantities import MILLI
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire.model_pb2 import QUEUED


class InvalidPlan(Exception):
    """An action proposed what must not be committed."""


def validate(state: State, allowed: Column, rows: Column, nodes: Column, devices: Column) -> None:
    """`rows` ascend."""
    jobs, shapes = state.jobs, state.lines.shape[state.jobs.line[rows]]
    _require(rows[1:] > rows[:-1], "places a job twice")
    _require(jobs.state[rows] == QUEUED, "places a job that is not queued")
    _require(allowed[state.shapes.constraint[shapes], nodes], "uses a node that the job may not")
    _require(~state.shapes.unknown[shapes], "grants a resource that no node has")
    if (ganged := rows[state.in_gang(rows)]).size:
        _require(np.array(jobs.whole_groups(ganged).size == ganged.size), "places part of a gang")

    requests = state.shapes.request[shapes]
    touched, local = np.unique(nodes, return_inverse=True)
    used = state.nodes.used[touched]
    add_rows(used, local, requests)
    _require(used <= state.nodes.capacity[touched], "overfills a node")

    _require(
        np.bitwise_count(devices) == -(-requests[:, GPU_COLUMN] // MILLI), "books the wrong number of GPUs"
    )
    if devices.any():
        _require(devices >> state.nodes.gpus(nodes).astype("u8") == 0, "books a GPU that the node lacks")
        device_used = state.nodes.device_used[touched]
        job, device, share = device_shares(devices, requests, device_used.shape[1])
        np.add.at(device_used.reshape(-1), local[job] * device_used.shape[1] + device, share)
        _require(device_used <= MILLI, "overfills a GPU")


def _require(holds: Column, fault: str) -> None:
    if not holds.all():
        raise InvalidPlan(f"the plan {fault}")

"""Measured load in messages: between services, and in answers to questions."""

import math

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, U4, Column, pack, packed_ranges, unpack
from moorage_core.load import SAMPLED, WIDTH, Load, Samples
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire.load_pb2 import JobLoads, LoadBatch

_F4 = np.dtype("<f4")


def encode_samples(samples: Samples) -> bytes:
    return LoadBatch(
        node=pack(samples.node, U4),
        node_use=pack(samples.node_use, _F4),
        job=pack(samples.job, I8),
        attempt=pack(samples.attempt, U4),
        job_use=pack(samples.job_use, _F4),
    ).SerializeToString()


def decode_samples(data: bytes) -> Samples:
    batch = LoadBatch.FromString(data)
    node_use, job_use = (unpack(use, _F4).reshape(-1, WIDTH) for use in (batch.node_use, batch.job_use))
    return Samples(
        unpack(batch.node, U4), node_use, unpack(batch.job, I8), unpack(batch.attempt, U4), job_use
    )


def job_loads(state: State, load: Load, numbers: Column) -> JobLoads:
    """Of those that have a recent sample."""
    rows, loads = state.jobs.find(numbers)[1], JobLoads()
    uses, idle = load.of_jobs(rows, state.time_us).tolist(), load.gpus_idle_us(rows, state.time_us).tolist()
    for number, use, idle_us in zip(state.jobs.number[rows].tolist(), uses, idle, strict=True):
        if amounts := _measured(use):
            loads.jobs[number].amounts.update(amounts)
            if idle_us >= 0:
                loads.jobs[number].gpus_idle_us = idle_us
    return loads


def holders_of_idle_gpus(state: State, load: Load, least_us: int) -> commands.Ranges:
    rows = load.sampled_rows()
    first, count = packed_ranges(state.jobs.number[rows[load.gpus_idle_us(rows, state.time_us) >= least_us]])
    newest = slice(-limits.RANGES_PER_REPLY * I8.itemsize, None)
    return commands.Ranges(first=first[newest], count=count[newest])


def add_node_loads(state: State, load: Load, listed: api.ListNodesResponse) -> api.ListNodesResponse:
    numbers = [state.nodes.executors[one.executor].nodes[one.node.name] for one in listed.nodes]
    uses, hot = load.of_nodes(state.time_us)[numbers].tolist(), load.hot(state.time_us)[numbers].tolist()
    for status, use, is_hot in zip(listed.nodes, uses, hot, strict=True):
        if amounts := _measured(use):
            status.load.update(amounts)
        status.hot = is_hot
    return listed


def _measured(use: list[float]) -> dict[str, float]:
    return {name: amount for name, amount in zip(SAMPLED, use, strict=True) if not math.isnan(amount)}

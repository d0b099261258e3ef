"""Fleets with racks, and skewed data on them, for the benchmarks of locality."""

import time

import numpy as np

from moorage_core.admission import prepare, waits_of
from moorage_core.columns import Column
from moorage_core.leader import Leader
from moorage_core.locality.distance import COSTS, distances
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import data_pb2 as wire
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command
from moorage_wire.executor_pb2 import Hello
from ops.bench.stepping import timed_step

GB = 1e9


def node_name(number: int) -> str:
    return f"n{number:05}"


def fleet(nodes: int, cpus: int, per_rack: int, policy: str = "") -> Leader:
    leader = Leader(State(), stopwatch=time.perf_counter)
    hello = Hello(executor="fleet", instance="only")
    for number in range(nodes):
        labels = {"rack": f"r{number // per_rack}"}
        hello.nodes.add(name=node_name(number), capacity={"cpu": cpus * 1000}, labels=labels)
    timed_step(leader, Command(actor="bench", register=hello))
    if policy:
        timed_step(leader, Command(actor="bench", apply_policy=api.ApplyPolicyRequest(source=policy)))
    return leader


def skewed_chunks(random: np.random.Generator, nodes: int, count: int, skew: float) -> tuple[Column, Column]:
    """Holders by Zipf's law with this exponent, and sizes that are log-normal around a gigabyte."""
    popularity = random.permutation(1 / np.arange(1, nodes + 1) ** skew)
    return random.choice(nodes, count, p=popularity / popularity.sum()), random.lognormal(
        0, 1, count
    ) * GB // 1


def chunks(holders: Column, sizes: Column) -> list[wire.Chunk]:
    placed = enumerate(zip(holders.tolist(), sizes.tolist(), strict=True))
    return [
        wire.Chunk(name=str(index), node=node_name(node), size=int(size)) for index, (node, size) in placed
    ]


def registration(name: str, holders: Column, sizes: Column) -> Command:
    request = wire.RegisterDataRequest(name=name, chunks=chunks(holders, sizes))
    return Command(actor="bench", register_data=request)


def reader(name: str, cpus: int = 1, gang: int = 1, tasks: int = 0, held: bool = False) -> model.JobSpec:
    """It does not wait for a local slot."""
    locality = wire.Locality(data=[name] if name else [], wait_seconds=0)
    scheduling = model.Scheduling(
        job_set="all", resources={"cpu": str(cpus)}, gang_size=gang, locality=locality
    )
    array = model.Array(count=tasks) if tasks else None
    return model.JobSpec(command=["work"], scheduling=scheduling, array=array, held=held)


def submission(specs: list[model.JobSpec]) -> Command:
    return Command(actor="bench", submit=prepare(specs), waits=waits_of(specs))


def traffic(state: State, readers: Column, holders: Column, sizes: Column) -> tuple[float, float]:
    """The bytes that leave their node, and the bytes weighted by how far they go."""
    apart = distances(state.nodes, readers, holders)
    return float(sizes[apart > 0].sum()), float((sizes * COSTS[apart]).sum())


def inputs_of(state: State) -> tuple[Column, Column, Column]:
    """For every chunk that was given out: its reader's row, its node and its size."""
    data = state.data
    chunks = data.chunks.rows_of(data.inputs.chunk)
    return state.jobs.rows_of(data.inputs.job), data.chunks.node[chunks], data.chunks.bytes[chunks]

"""A made-up cluster and its backlog, as the commands that the scheduler would receive."""

import itertools
import os
import random
from collections.abc import Iterator
from typing import NamedTuple

from moorage_core import limits
from moorage_core.admission import prepare
from moorage_core.limits import MIB
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command
from moorage_wire.executor_pb2 import Hello

QUEUES = [f"team-{number}" for number in range(100)]

_NODES_PER_EXECUTOR = 500
_ZONES = ("east", "west", "north")


class _NodeKind(NamedTuple):
    cpus: int
    memory_gib: int
    gpus: int = 0
    gpu_model: str = ""


_NODE_KINDS = (
    _NodeKind(32, 128),
    _NodeKind(64, 512),
    _NodeKind(48, 256, 4, "t4"),
    _NodeKind(96, 768, 8, "a100"),
    _NodeKind(128, 1024, 8, "h100"),
)


def queue_creations() -> list[Command]:
    queues = (model.Queue(name=name, weight=1 + number % 4) for number, name in enumerate(QUEUES))
    return [Command(actor="admin", create_queue=queue) for queue in queues]


def hellos(nodes: int) -> Iterator[Hello]:
    for first in range(0, nodes, _NODES_PER_EXECUTOR):
        numbers = range(first, min(nodes, first + _NODES_PER_EXECUTOR))
        yield Hello(executor=f"rack-{first}", instance="first", nodes=map(_node, numbers))


def submissions(jobs_per_queue: int) -> Iterator[Command]:
    """Without end, from the queues in turn. Each holds every shape, and each job has a name and a key."""
    size, kinds = min(jobs_per_queue, limits.SPECS_PER_REQUEST), shapes()
    specs = [model.JobSpec(command=["work"], scheduling=kinds[index % len(kinds)]) for index in range(size)]
    numbers, shuffler = itertools.count(), random.Random(0)
    for queue in itertools.cycle(QUEUES):
        shuffler.shuffle(specs)
        for spec, number in zip(specs, numbers, strict=False):
            spec.name, spec.key, spec.scheduling.queue = f"job-{number}", f"key-{number}", queue
        yield _submit(specs)


def small_submission(number: int) -> Command:
    """One job that fits in what the backlog's shapes leave of any node. The queues take turns."""
    scheduling = model.Scheduling(queue=QUEUES[number % len(QUEUES)], resources={CPU: "100m", MEMORY: "64Mi"})
    name = f"small-{number}"
    return _submit([model.JobSpec(command=["work"], name=name, key=name, scheduling=scheduling)])


def _submit(specs: list[model.JobSpec]) -> Command:
    return Command(id=os.urandom(16), actor="user", submit=prepare(specs))


def _node(number: int) -> model.Node:
    kind = _NODE_KINDS[number % len(_NODE_KINDS)]
    # As on real nodes, the system keeps a little. That leaves room for the small submissions.
    capacity = {CPU: kind.cpus * MILLI - 100, MEMORY: (kind.memory_gib * 1024 - 512) * MIB}
    labels = {"zone": _ZONES[number % len(_ZONES)]}
    if kind.gpus:
        capacity[GPU], labels["gpu-model"] = kind.gpus * MILLI, kind.gpu_model
    return model.Node(name=f"node-{number}", capacity=capacity, labels=labels)


def shapes() -> list[model.Scheduling]:
    """200 of them. Half want GPUs, whole or in part, and 90 have a selector."""
    zones = [model.Selector(key="zone", values=[zone]) for zone in _ZONES]
    large_gpus = model.Selector(key="gpu-model", values=["a100", "h100"])
    kinds: list[tuple[str, list[model.Selector]]] = [
        *(("0", selectors) for selectors in ([], [zones[0]])),
        *((gpus, []) for gpus in ("0.25", "1", "4")),
        *((gpus, [large_gpus]) for gpus in ("0.5", "2")),
    ]
    return [
        model.Scheduling(
            resources={CPU: str(cpus), MEMORY: f"{cpus * gib}Gi", GPU: gpus}, selectors=selectors
        )
        for gpus, selectors in kinds
        for cpus in (1, 2, 4, 8, 16)
        for gib in (range(1, 11) if gpus == "0" else (2, 4, 6, 8))
    ]

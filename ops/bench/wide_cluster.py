"""A made-up installation that nothing was tuned to: many queues, executors, shapes and selectors."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

from moorage_core import limits
from moorage_core.limits import MIB
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_wire import model_pb2 as model
from moorage_wire.executor_pb2 import Hello

# Nearly every job is in this set.
JOB_SET = "backlog"
NODES_PER_EXECUTOR = 100
GANG_SIZE = 1_000

_NODES_PER_QUEUE, _NODES_PER_RACK, _QUEUES_PER_DEPARTMENT = 10, 20, 50
_FOR_EVER = ["sleep", "inf"]
# Keeps real jobs off these nodes.
_TAINT = "simulated"
_ZONES = ("east", "west", "north")
# CPUs, GiB, GPUs and their model.
_NODE_KINDS = ((32, 128, 0, ""), (64, 512, 0, ""), (48, 256, 4, "t4"), (96, 768, 8, "a100"))


@dataclass(frozen=True)
class WideCluster:
    nodes: int
    jobs: int
    # Each spec is an array of this many, and has a shape of its own.
    jobs_per_shape: int

    def tenth(self) -> "WideCluster":
        return WideCluster(self.nodes // 10, self.jobs // 10, self.jobs_per_shape)

    @property
    def teams(self) -> list[str]:
        return [f"team-{number}" for number in range(self.nodes // _NODES_PER_QUEUE)]

    def queues(self) -> Iterator[model.Queue]:
        """Parents first. Every tenth team has quotas."""
        for number, name in enumerate(self.teams):
            department = f"department-{number // _QUEUES_PER_DEPARTMENT}"
            if not number % _QUEUES_PER_DEPARTMENT:
                yield model.Queue(name=department)
            queue = model.Queue(name=name, parent=department, weight=1 + number % 4)
            if number % 10 == 9:
                queue.guarantee[CPU], queue.cap[GPU] = "100", "50"
            yield queue

    def hellos(self) -> Iterator[Hello]:
        for first in range(0, self.nodes, NODES_PER_EXECUTOR):
            numbers = range(first, min(self.nodes, first + NODES_PER_EXECUTOR))
            name = f"site-{first // NODES_PER_EXECUTOR}"
            yield Hello(executor=name, instance="first", nodes=map(a_node, numbers))

    def requests(self) -> Iterator[list[model.JobSpec]]:
        """The backlog, with a gang in each request. Half of it is in the first team's queue."""
        teams, shapes = self.teams, iter(range(self.jobs // self.jobs_per_shape))
        size = min(limits.SPECS_PER_REQUEST - 1, limits.JOBS_PER_REQUEST // 10 // self.jobs_per_shape)
        while numbers := list(itertools.islice(shapes, size)):
            specs = [self.a_spec(n, teams[n // 2 % len(teams) * (n % 2)]) for n in numbers]
            for spec in specs if self.jobs_per_shape > 1 else ():
                spec.array.count = self.jobs_per_shape
            yield [*specs, a_gang(teams[numbers[0] % len(teams)])]

    def a_spec(self, number: int, queue: str) -> model.JobSpec:
        """No two numbers have the same shape. A quarter select a rack, and a quarter a zone."""
        dice = random.Random(number)
        resources = {CPU: str(dice.choice((2, 4, 8, 16, 32))), MEMORY: str(MIB * 1024 + 4096 * number)}
        if dice.random() < 0.3:
            resources[GPU] = dice.choice(("0.5", "1", "4"))
        scheduling = model.Scheduling(queue=queue, job_set=JOB_SET, resources=resources)
        scheduling.tolerations.add(key=_TAINT)
        if (choice := dice.random()) < 0.25:
            rack = dice.randrange(self.nodes // _NODES_PER_RACK)
            scheduling.selectors.add(key="rack", values=[f"rack-{rack}"])
        elif choice < 0.5:
            scheduling.selectors.add(key="zone", values=[dice.choice(_ZONES)], negated=dice.random() < 0.5)
        return model.JobSpec(
            command=_FOR_EVER, name=f"job-{number}", key=f"key-{number}", scheduling=scheduling
        )


def a_gang(queue: str) -> model.JobSpec:
    scheduling = model.Scheduling(queue=queue, job_set="gangs", gang_size=GANG_SIZE, resources={CPU: "4"})
    scheduling.tolerations.add(key=_TAINT)
    return model.JobSpec(command=_FOR_EVER, scheduling=scheduling)


def a_node(number: int) -> model.Node:
    cpus, gib, gpus, gpu_model = _NODE_KINDS[number % len(_NODE_KINDS)]
    name, rack = f"node-{number}", number // _NODES_PER_RACK
    node = model.Node(
        name=name,
        capacity={CPU: cpus * MILLI, MEMORY: gib * 1024 * MIB},
        taints={_TAINT: ""},
        labels={"host": name, "rack": f"rack-{rack}", "zone": _ZONES[rack % len(_ZONES)]},
    )
    if gpus:
        node.capacity[GPU], node.labels["gpu-model"] = gpus * MILLI, gpu_model
    return node

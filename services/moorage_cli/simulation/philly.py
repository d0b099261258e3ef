"""Reads jobs in the layout of Microsoft's Philly trace (Jeon et al., USENIX ATC 2019)."""

import math
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from moorage_cli.simulation.source import Source
from moorage_cli.terminal import counted
from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import CPU, GPU, MILLI
from moorage_core.simulator.workload import Arrival, Kind, Workload
from moorage_platform.data_files import Row, read_rows
from moorage_wire import model_pb2 as model

# The trace lists no nodes. Unless their number is given, there are enough for this mean load.
_LOAD = 0.7


class _Job(NamedTuple):
    at: float
    seconds: float
    gpus: int
    cluster: str


def read_philly(path: Path, nodes: int | None, gpus_per_node: int) -> Source:
    """Each virtual cluster is a queue, and a job that is larger than a node is a gang."""
    jobs = [
        _Job(
            _timestamp(row),
            float(row.number("duration", limits.DURATION_SECONDS)),
            row.whole("num_gpus", limits.GANG_SIZE),
            row.name("cluster"),
        )
        for row in read_rows(path, ("timestamp", "duration", "num_gpus", "cluster"))
    ]
    if not jobs:
        raise InvalidInput(f"{path} lists no jobs. Add a line for each.")
    first = min(job.at for job in jobs)
    notes = []
    if nodes is None:
        nodes = min(math.ceil(_gpus_needed(jobs, first) / gpus_per_node), limits.NODES_PER_EXECUTOR)
        notes.append(f"The nodes are enough for a mean load of {_LOAD:.0%}. --nodes sets their number.")

    @cache
    def kind(cluster: str, gpus: int) -> Kind:
        whole_nodes, rest = divmod(gpus, gpus_per_node)
        parts = [(whole_nodes, gpus_per_node), (int(rest > 0 or not gpus), rest)]
        return Kind(
            cluster,
            *(
                model.Scheduling(queue=cluster, gang_size=members, resources={CPU: "0", GPU: str(each)})
                for members, each in parts
                if members
            ),
        )

    arrivals = [
        Arrival(round((at - first) * SECOND_US), kind(cluster, gpus), round(seconds * SECOND_US), str(number))
        for number, (at, seconds, gpus, cluster) in enumerate(jobs, 1)
    ]
    fleet = [model.Node(name=f"n{n + 1}", capacity={GPU: gpus_per_node * MILLI}) for n in range(nodes)]
    queues = [(str(path), model.Queue(name=name)) for name in sorted({job.cluster for job in jobs})]
    title = f"{path.name} on {counted(nodes, 'node')} of {counted(gpus_per_node, 'GPU')}"
    return Source(title, Workload({"philly": fleet}, arrivals, queues), notes)


def _gpus_needed(jobs: list[_Job], first: float) -> float:
    span = max(1, *(max(job.at - first, job.seconds) for job in jobs))
    return max(1, sum(job.gpus * job.seconds for job in jobs) / span / _LOAD, *(job.gpus for job in jobs))


def _timestamp(row: Row) -> float:
    try:
        moment = datetime.fromisoformat(row.text("timestamp").replace("/", "-"))
    except ValueError:
        raise row.refusal(
            f"timestamp is {quoted(row.text('timestamp'))}. Write it like 2017-10-09 07:01:55."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

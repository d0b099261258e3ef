"""How a runner tells the scheduler what its nodes and jobs use."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple, Protocol

from moorage_core import limits
from moorage_executor.ledger import Key
from moorage_wire.load_pb2 import LoadSamples

UNMEASURED = -1.0


class Use(NamedTuple):
    """For a node, fractions of it. For a job: cores, bytes, and GPUs kept busy."""

    cpu: float = UNMEASURED
    memory: float = UNMEASURED
    gpu: float = UNMEASURED


class Measured(NamedTuple):
    nodes: Mapping[str, Use]
    jobs: Mapping[Key, Use]

    def messages(self) -> Iterator[LoadSamples]:
        nodes, jobs, most = iter(self.nodes), iter(self.jobs), limits.SAMPLES_PER_MESSAGE
        while names := list(islice(nodes, limits.NODES_PER_EXECUTOR)):
            cpu, memory, gpu = zip(*(self.nodes[name] for name in names), strict=True)
            yield LoadSamples(node=names, node_cpu=cpu, node_memory=memory, node_gpu=gpu)
        while keys := list(islice(jobs, most)):
            job, attempt = zip(*keys, strict=True)
            cpu, memory, gpu = zip(*(self.jobs[key] for key in keys), strict=True)
            yield LoadSamples(job=job, attempt=attempt, job_cpu=cpu, job_memory=memory, job_gpu=gpu)


class Sampler(Protocol):
    """Any executor may give one to its LeaseStream."""

    async def sample(self) -> Measured:
        """Called every LOAD_SAMPLE_SECONDS while connected. It may be slow: leases go on meanwhile."""

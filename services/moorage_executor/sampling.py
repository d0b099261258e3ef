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
        nodes, jobs = iter(self.nodes), iter(self.jobs)
        while True:
            names = list(islice(nodes, limits.NODES_PER_EXECUTOR))
            keys = list(islice(jobs, limits.SAMPLES_PER_MESSAGE - len(names)))
            if not (names or keys):
                return
            message = LoadSamples(
                node=names, job=[job for job, _ in keys], attempt=[number for _, number in keys]
            )
            for kind, uses in (
                ("node", [self.nodes[name] for name in names]),
                ("job", [self.jobs[key] for key in keys]),
            ):
                for resource, amounts in zip(Use._fields, zip(*uses, strict=True), strict=False):
                    getattr(message, f"{kind}_{resource}").extend(amounts)
            yield message


class Sampler(Protocol):
    """Any executor may give one to its LeaseStream."""

    async def sample(self) -> Measured:
        """Called every LOAD_SAMPLE_SECONDS while connected. It may be slow: leases go on meanwhile."""

"""The resources that are counted, each a column of every matrix of amounts."""

from collections.abc import Mapping

from moorage_core import limits
from moorage_core.quantities import CPU, GPU, MEMORY
from moorage_core.table import Interned

# Every job takes one, so a node's limit and a queue's cap on running jobs are amounts like any other.
JOBS = "jobs"
# A host port is a resource of which each node has one.
PORT_PREFIX = "port/"
# A pod's scratch space. Only Kubernetes' nodes keep count of it, so a node that states none sets no limit.
STORAGE = "ephemeral-storage"

BUILT_IN = (CPU, MEMORY, GPU, JOBS)
CPU_COLUMN, MEMORY_COLUMN = BUILT_IN.index(CPU), BUILT_IN.index(MEMORY)
GPU_COLUMN, JOBS_COLUMN = BUILT_IN.index(GPU), BUILT_IN.index(JOBS)

POOL_LABEL, MODEL_LABEL = "pool", "gpu-model"
RACK_LABEL, CLUSTER_LABEL = "rack", "cluster"
DEFAULT_POOL = "default"


class Resources(Interned[str]):
    def __init__(self, floating: Mapping[str, int]) -> None:
        super().__init__(*BUILT_IN, *sorted(floating))
        # Totals of those that belong to no node.
        self.floating = dict(floating)

    def unstated(self) -> list[int]:
        """The amount of each on a node that does not state it."""
        return [limits.AMOUNT if name in self.floating else _unstated(name) for name in self.keys]

    def is_measured(self, name: str) -> bool:
        """Whether nodes' amounts of it add up to something that can be shared out."""
        return name not in self.floating and not _unstated(name)

    def is_shared(self, name: str) -> bool:
        """Whether it counts towards a queue's share."""
        return name in self.floating or self.is_measured(name)


def is_implied(name: str) -> bool:
    """Whether every node has some of it without saying so."""
    return bool(_unstated(name))


def _unstated(name: str) -> int:
    return limits.AMOUNT if name in (JOBS, STORAGE) else int(name.startswith(PORT_PREFIX))

"""What an executor's options say about its nodes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_identifier, check_text
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, parse_amount
from moorage_wire.model_pb2 import Node

GPU_MODEL_LABEL = "gpu-model"
_POOL_LABEL = "pool"
_JOBS = "jobs"
_OWN_OPTIONS = {CPU: "--cpu", MEMORY: "--memory", GPU: "--gpus", _JOBS: "--max-jobs"}


@dataclass(frozen=True)
class Offer:
    capacity: Mapping[str, int]
    labels: Mapping[str, str]
    taints: Mapping[str, str]

    def node(self, name: str, capacity: Mapping[str, int], gpu_model: str = "") -> Node:
        """A node that has `capacity` and `gpu_model`, except where the options say otherwise."""
        return Node(
            name=name,
            capacity={
                resource: amount for resource, amount in {**capacity, **self.capacity}.items() if amount
            },
            labels={GPU_MODEL_LABEL: gpu_model, **self.labels} if gpu_model else self.labels,
            taints=self.taints,
        )


def parse_offer(
    cpu: str | None,
    memory: str | None,
    gpus: int | None,
    resources: Sequence[str],
    labels: Sequence[str],
    taints: Sequence[str],
    pool: str | None = None,
    max_jobs: int | None = None,
) -> Offer:
    capacity = {}
    for name, quantity in _pairs("--resource", resources, "licenses=4").items():
        if name in _OWN_OPTIONS:
            raise InvalidInput(f"--resource: {name} has an option of its own. Use {_OWN_OPTIONS[name]}.")
        capacity[name] = parse_amount(name, quantity, f"--resource {name}")
    for name, given in ((CPU, cpu), (MEMORY, memory)):
        if given is not None:
            capacity[name] = parse_amount(name, given, f"--{name}")
    if gpus is not None:
        capacity[GPU] = check_gpu_count(gpus, "--gpus") * MILLI
    if max_jobs is not None:
        capacity[_JOBS] = max_jobs
    labelled = _pairs("--label", labels, "rack=r1")
    if pool is not None:
        check_identifier(pool, "--pool")
        if labelled.setdefault(_POOL_LABEL, pool) != pool:
            raise InvalidInput("--pool: --label names another pool. Leave one out.")
    return Offer(
        capacity,
        labelled,
        _pairs("--taint", taints, "reserved or team=vision", value_optional=True),
    )


def check_gpu_count(count: int, field: str) -> int:
    if not 0 <= count <= limits.GPUS_PER_NODE:
        raise InvalidInput(f"{field}: a node cannot have {count} GPUs. Give 0 to {limits.GPUS_PER_NODE}.")
    return count


def _pairs(option: str, given: Iterable[str], example: str, value_optional: bool = False) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not (value or value_optional):
            raise InvalidInput(f"{option}: {quoted(text)} is incomplete. Write it like {example}.")
        if key in pairs:
            raise InvalidInput(f"{option}: {quoted(key)} is given twice. Give it once.")
        check_identifier(key, option)
        check_text(value, option)
        pairs[key] = value
    return pairs

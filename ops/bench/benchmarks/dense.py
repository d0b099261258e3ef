"""How much of the openb cluster's GPUs `dense` allocates."""

from collections.abc import Iterator

from ops.bench.figures import Sample, Target
from ops.bench.options import Options
from ops.bench.simulating import packings

# With 100% arrived. Each is above the published figure of FGD (Weng et al., USENIX ATC 2023).
_TARGETS = {"default": 95.7, "gpushare100": 86.9, "multigpu50": 97.4, "cpu250": 93.3, "gpuspec33": 94.0}


def measure(options: Options) -> Iterator[Sample]:
    for pods, result in packings(options, _TARGETS, "--policy=dense").items():
        target = Target(">=", _TARGETS[pods])
        yield Sample(f"{pods}, 100% arrived: GPUs allocated", result["gpu_allocated_pct_at_100"], "%", target)
        yield Sample(f"{pods}, 130% arrived: GPUs allocated", result["gpu_allocated_pct_at_130"], "%")

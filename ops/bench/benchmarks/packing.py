"""How much of the openb cluster's GPUs `best-fit` allocates, beside the published BestFit."""

from collections.abc import Iterator

from ops.bench.figures import Sample, Target
from ops.bench.options import Options
from ops.bench.simulating import packings

# With 100% and 130% arrived. Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
_BEST_FIT = {
    "default": (92.86, 93.08),
    "gpushare100": (84.62, 85.01),
    "multigpu50": (95.62, 95.74),
    "cpu250": (91.21, 91.45),
    "gpuspec33": (80.39, 93.09),
}


def measure(options: Options) -> Iterator[Sample]:
    for pods, result in packings(options, _BEST_FIT, "--policy=best-fit").items():
        for arrived, published in zip((100, 130), _BEST_FIT[pods], strict=True):
            allocated, case = result[f"gpu_allocated_pct_at_{arrived}"], f"{pods}, {arrived}% arrived"
            yield Sample(f"{case}: GPUs allocated", allocated, "%")
            yield Sample(f"{case}: off {published}", abs(allocated - published), "points", Target("<=", 1))

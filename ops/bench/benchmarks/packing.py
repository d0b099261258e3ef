"""How much of the openb cluster's GPUs each policy allocates, beside the published BestFit."""

from collections.abc import Iterator

from ops.bench.figures import Sample, Target
from ops.bench.options import Options
from ops.bench.simulating import simulate, trace

_ORIGIN = "cluster-trace-gpu-v2023/csv in GitHub's alibaba/clusterdata"
# By the percentage arrived. Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
_BEST_FIT = {100: 92.86, 130: 93.08}


def measure(options: Options) -> Iterator[Sample]:
    nodes = trace(options, "openb/openb_node_list_gpu_node.csv", _ORIGIN)
    pods = trace(options, "openb/openb_pod_list_default.csv", _ORIGIN)
    flags = "--inflate=1.3", f"--runs={options.size(10, quick=1)}", "--policy=best-fit", "--policy=default"
    for result in simulate("--openb-nodes", nodes, "--openb-pods", pods, *flags)["policies"]:
        for arrived, published in _BEST_FIT.items():
            allocated = result[f"gpu_allocated_pct_at_{arrived}"]
            case = f"{result['policy']}, {arrived}% arrived"
            yield Sample(f"{case}: GPUs allocated", allocated, "%")
            if result["policy"] == "best-fit":
                yield Sample(
                    f"{case}: off {published}", abs(allocated - published), "points", Target("<=", 0.5)
                )

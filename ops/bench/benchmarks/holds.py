"""The longest hold of the scheduler's loop by each kind of command, at one size and at ten times it.

In process and in CPU time. A hold is one step, with its round. The rounds that a command causes count towards
it. Each size has a fresh process, and runs once. The worst cases come first.
"""

import gc
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import psutil

from moorage_core.warmup import warm_up
from ops.bench.figures import Sample, Target
from ops.bench.hold_cases import Cases
from ops.bench.hold_meter import Cost
from ops.bench.options import Options
from ops.bench.wide_cluster import WideCluster

_HOLD, _GROWTH = Target("<=", 250), Target("<=", 12)
_GROWTHS_LISTED = 8
# The ratio of shorter times is mostly noise.
_LEAST_SECONDS = 0.02


class _Run(NamedTuple):
    costs: dict[str, Cost]
    memory: int
    seconds: float


def measure(options: Options) -> Iterator[Sample]:
    nodes = options.size(50_000, quick=5_000) * options.scale
    yield from _compare("deep", WideCluster(nodes, jobs=200 * nodes, jobs_per_shape=100))
    few_nodes = max(5_000, nodes // 5)
    yield from _compare("distinct", WideCluster(few_nodes, jobs=20 * few_nodes, jobs_per_shape=1))


def _compare(name: str, cluster: WideCluster) -> Iterator[Sample]:
    small, large = map(_in_fresh_process, (cluster.tenth(), cluster))
    yield Sample(f"{name}: jobs", cluster.jobs)
    yield Sample(f"{name}: shapes", cluster.jobs // cluster.jobs_per_shape)
    yield Sample(f"{name}: nodes", cluster.nodes)
    yield Sample(f"{name}: memory once full", large.memory / 2**20, "MiB")
    yield Sample(f"{name}: that over a tenth's", large.memory / small.memory, "x", _GROWTH)
    yield Sample(f"{name}: all cases' time over a tenth's", large.seconds / small.seconds, "x", _GROWTH)
    growths = {
        case: cost.total / max(small.costs[case].total, _LEAST_SECONDS) for case, cost in large.costs.items()
    }
    for case in sorted(growths, key=growths.__getitem__, reverse=True)[:_GROWTHS_LISTED]:
        yield Sample(f"{name}, over a tenth: {case}", growths[case], "x", _GROWTH)
    for case, cost in sorted(large.costs.items(), key=lambda item: -item[1].longest):
        yield Sample(f"{name}: {case}", 1e3 * cost.longest, "ms", _HOLD)


def _in_fresh_process(cluster: WideCluster) -> _Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_run, cluster).result()


def _run(cluster: WideCluster) -> _Run:
    warm_up()
    gc.freeze()  # As the scheduler does.
    before, cases = psutil.Process().memory_info().rss, Cases(cluster)
    cases.fill()
    memory = psutil.Process().memory_info().rss - before
    cases.run()
    return _Run(cases.meter.costs, memory, sum(cost.total for cost in cases.meter.costs.values()))

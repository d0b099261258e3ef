"""The policy `responsive` against EASY on real logs, as medians of runs with jittered submit times."""

from collections.abc import Iterator

from ops.bench.figures import Sample, Target
from ops.bench.options import Options
from ops.bench.simulating import SWF_LOGS, simulate, swf_log

_MEASURES = {
    "mean_bounded_slowdown": ("mean bounded slowdown", "", Target("<=", 0.5)),
    "max_wait_s": ("longest wait", "s", Target("<=", 1.5)),
}


def measure(options: Options) -> Iterator[Sample]:
    runs = options.size(10, quick=3)
    for name in options.size([*SWF_LOGS], quick=["KTH-SP2"]):
        flags = "--policy=easy", "--policy=responsive", "--jitter=60", f"--runs={runs}"
        easy, responsive = simulate("--swf", swf_log(options, name), *flags)["policies"]
        for key, (words, unit, target) in _MEASURES.items():
            yield Sample(f"{name}: {words}", responsive[key], unit)
            yield Sample(f"{name}: {words}, over EASY's", responsive[key] / easy[key], "", target)

"""`moorage simulate` on real logs: how long it takes, and how near it comes to published results."""

import time
from collections.abc import Iterator

from ops.bench.figures import Sample, Target
from ops.bench.options import Options
from ops.bench.simulating import SWF_LOGS, simulate, swf_log

_NEAR = Target("<=", 4, guarantee=True)


def measure(options: Options) -> Iterator[Sample]:
    for name in options.size([*SWF_LOGS], quick=["KTH-SP2"]):
        log = swf_log(options, name)
        for policy, reference in zip(("easy", "fcfs"), SWF_LOGS[name], strict=True):
            slowdown = simulate("--swf", log, "--policy", policy)["mean_bounded_slowdown"]
            yield Sample(f"{name}, {policy}: mean bounded slowdown", slowdown)
            yield Sample(
                f"{name}, {policy}: off {reference}", 100 * abs(slowdown / reference - 1), "%", _NEAR
            )
    # The runs above have filled the cache of compiled kernels.
    for _ in range(options.repeats):
        for policy in ("easy", "responsive", "default"):
            started = time.perf_counter()
            simulate("--swf", swf_log(options, "KTH-SP2"), "--policy", policy)
            yield Sample(f"KTH-SP2, {policy}: time", time.perf_counter() - started, "s", Target("<=", 15))

"""The wall time of `moorage up --detach` in a home that has been up before."""

import time
from collections.abc import Iterator

from ops.bench.figures import Sample, Target
from ops.bench.options import Options
from tests.support.installation import Installation


def measure(options: Options) -> Iterator[Sample]:
    with Installation() as installation:
        yield Sample("first start, in an empty home", _seconds_to_start(installation), "s")
        for _ in range(options.repeats):
            installation.down()
            yield Sample("warm start", _seconds_to_start(installation), "s", Target("<=", 5))


def _seconds_to_start(installation: Installation) -> float:
    started = time.perf_counter()
    installation.up()
    seconds = time.perf_counter() - started
    installation.cli("run", "--", "true")
    return seconds

"""Over seeded simulations: how soon a bad node is out, and whether broken jobs take a sound one out."""

from collections.abc import Iterator

import numpy as np

from ops.bench.figures import NEVER, Sample, Target
from ops.bench.options import Options
from tests.support.failing import BROKEN_JOBS, failures_until_out, quarantines, with_broken_jobs


def measure(options: Options) -> Iterator[Sample]:
    failures = [failures_until_out(seed) for seed in range(options.size(100, quick=5))]
    counts = np.array([count for count in failures if count is not None])
    yield Sample("bad nodes that stayed in", len(failures) - counts.size, "", NEVER)
    yield Sample("failures until a bad node is out, median", float(np.median(counts)), "", Target("<=", 10))
    yield Sample("failures until a bad node is out, most", counts.max(), "", Target("<=", 10))
    yield Sample("bad nodes out within 10 failures", 100 * (counts <= 10).sum() / len(failures), "%")
    for story in BROKEN_JOBS:
        outcomes = (with_broken_jobs(story, seed) for seed in range(options.size(30, quick=2)))
        yield Sample(
            f"{story}: sound nodes quarantined", sum(len(quarantines(one)) for one in outcomes), "", NEVER
        )

"""The wall time of `moorage jobs`, start-up included, on a small installation and on a large one."""

import time
from collections.abc import Iterator

from ops.bench.figures import Sample, Target, require
from ops.bench.installations import with_simulated_executors
from ops.bench.options import Options
from ops.bench.workload import await_success, distinct_jobs, submit_new

_RUNS_PER_REPEAT = 3


def measure(options: Options) -> Iterator[Sample]:
    with with_simulated_executors(1) as (installation, client):
        stored = 0
        for total in (10, options.size(100_000, quick=10_000)):
            specs = distinct_jobs(total - stored, f"up-to-{total}")
            ending, waiting = specs[: len(specs) // 2], specs[len(specs) // 2 :]
            await_success(client, *submit_new(client, ending))
            # The newest fit on no node, so the list must also say why they wait.
            for spec in waiting:
                spec.gpus = 64
            submit_new(client, waiting)
            client.jobs(limit=1)
            stored = total
            for _ in range(_RUNS_PER_REPEAT * options.repeats):
                started = time.perf_counter()
                listing = installation.cli("jobs").stdout
                seconds = time.perf_counter() - started
                require(waiting[-1].name in listing, "`moorage jobs` does not show the newest job.")
                yield Sample(f"with {total:,} jobs, half of them queued", seconds, "s", Target("<=", 0.4))

"""Distinct jobs on simulated executors, from building their specs until the read model shows them ended.

A query waits until the read model has all that the log had when it was asked. So the time of a tiny query,
asked again and again during the run, is an upper bound on the read model's lag.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from moorage import Client
from ops.bench.figures import Sample, Target, require
from ops.bench.installations import with_simulated_executors
from ops.bench.options import Options
from ops.bench.usage import metered
from ops.bench.workload import await_success, distinct_jobs, submit_new

_EXECUTORS = 2
_NODES_EACH = 500
_PROBE_PAUSE_SECONDS = 0.1


def measure(options: Options) -> Iterator[Sample]:
    count = options.size(100_000, quick=20_000)
    with with_simulated_executors(_EXECUTORS, f"--nodes={_NODES_EACH}") as (installation, client):
        for repeat in range(options.repeats):
            with metered(installation) as usage, _probing(client) as lags:
                submissions = submit_new(client, distinct_jobs(count, f"repeat-{repeat}"))
                await_success(client, *submissions)
                unfinished = client.jobs(states=["queued", "leased", "running"], limit=1)
            require(not unfinished, "The read model shows an ended job as unfinished.")
            require(client.jobs(submissions[-1], states=["succeeded"]), "The read model lacks the last job.")
            yield Sample(
                f"{count:,} jobs ended and visible", count / usage.seconds, "/s", Target(">=", 10_000)
            )
            yield Sample("the read model's worst lag", max(lags), "s")
            yield from usage.per_job(count)


@contextmanager
def _probing(client: Client) -> Iterator[list[float]]:
    lags: list[float] = []
    over = threading.Event()

    def probe() -> None:
        while not (lags and over.wait(_PROBE_PAUSE_SECONDS)):
            started = time.perf_counter()
            # No job fails, so the answer costs nothing but the wait.
            client.jobs(states=["failed"], limit=1)
            lags.append(time.perf_counter() - started)

    with ThreadPoolExecutor(1) as thread:
        probes = thread.submit(probe)
        try:
            yield lags
        finally:
            over.set()
        probes.result()

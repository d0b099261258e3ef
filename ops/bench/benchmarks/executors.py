"""What 50 and 500 connected executors cost the executor-api and the scheduler, idle and with work.

Each is a simulated one with one node and a connection of its own.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from moorage import Client, JobSpec
from moorage_core import limits
from ops.bench.figures import Sample, Target, require
from ops.bench.installations import without_executor
from ops.bench.options import Options
from ops.bench.usage import metered
from ops.bench.workload import PATIENCE_SECONDS, await_success
from tests.support.installation import Installation
from tests.support.waiting import wait_until

_EXECUTORS_PER_PROCESS = 250
_SERVICES = ("executor-api", "scheduler")
_LONE_JOBS = 300
_JOBS_PER_EXECUTOR = 20
_LONE_JOB = "CPU for a lone job"


def measure(options: Options) -> Iterator[Sample]:
    few, many = options.size((50, 500 * options.scale), quick=(10, 100))
    figures = {count: list(_with_executors(count, options)) for count in (few, many)}
    for count, samples in figures.items():
        yield from (one._replace(figure=f"{count:,} executors: {one.figure}") for one in samples)
    lone = [sum(one.value for one in samples if _LONE_JOB in one.figure) for samples in figures.values()]
    yield Sample(
        f"{_LONE_JOB} among {many:,}, over among {few}", lone[1] / lone[0], "times", Target("<=", 1.2)
    )


def _with_executors(count: int, options: Options) -> Iterator[Sample]:
    with without_executor() as (installation, client):
        gateway = psutil.Process(installation.pid("executor-api"))
        bare_bytes = gateway.memory_info().rss
        with _fleet(installation, client, count):
            yield Sample(
                "executor-api's memory for each", (gateway.memory_info().rss - bare_bytes) / count / 1e3, "kB"
            )

            with metered(installation, settle_seconds=0) as idle:
                time.sleep(options.size(4, quick=1) * limits.HEARTBEAT_SECONDS)
            idle_share = {name: idle.cpu_seconds[name] / idle.seconds for name in _SERVICES}
            yield from (
                Sample(f"idle {name}", 100 * share, "% of a core") for name, share in idle_share.items()
            )

            await_success(client, client.submit(JobSpec(["true"])))
            with metered(installation, settle_seconds=0) as usage:
                for _ in range(_LONE_JOBS):
                    await_success(client, client.submit(JobSpec(["true"])))
            for name, share in idle_share.items():
                used = usage.cpu_seconds[name] - share * usage.seconds
                yield Sample(f"{name}'s {_LONE_JOB}", 1e6 * used / _LONE_JOBS, "µs")

            jobs = count * _JOBS_PER_EXECUTOR
            with metered(installation, settle_seconds=0) as usage:
                _run_on_whole_nodes(client, jobs)
            yield Sample("jobs that each take a whole executor", jobs / usage.seconds, "/s")
            for name in _SERVICES:
                yield Sample(f"{name}'s CPU for such a job", 1e6 * usage.cpu_seconds[name] / jobs, "µs")

            started = time.perf_counter()
            gateway.kill()
            _run_on_whole_nodes(client, count)
            wait_until(lambda: installation.log("executor-api").count(" connected with") >= 2 * count)
            yield Sample("all are back after a kill of the executor-api", time.perf_counter() - started, "s")


def _run_on_whole_nodes(client: Client, jobs: int) -> None:
    """Every message then carries one job, which is the dearest way."""
    array = client.submit(JobSpec(["true"], gpus=8, array=range(jobs)))
    require(client.wait(array, timeout=PATIENCE_SECONDS).succeeded == jobs, "Some jobs did not succeed.")


@contextmanager
def _fleet(installation: Installation, client: Client, count: int) -> Iterator[None]:
    with ExitStack() as running:
        processes = []
        for first in range(0, count, _EXECUTORS_PER_PROCESS):
            share = min(_EXECUTORS_PER_PROCESS, count - first)
            process = subprocess.Popen(
                [sys.executable, "-m", "ops.bench.simulated_fleet", f"fleet-{first}", str(share)],
                env=installation.env,
                cwd=Path(__file__).parents[3],
                stderr=subprocess.DEVNULL,
            )
            processes.append(running.enter_context(process))
            running.callback(process.kill)

        def all_connected() -> bool:
            require(all(process.poll() is None for process in processes), "Simulated executors exited.")
            return len(client.status().executors) == count

        wait_until(all_connected, PATIENCE_SECONDS)
        yield

"""The wall time of a stretch of work, and the CPU time that each process of an installation spent in it."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import psutil

from ops.bench.figures import Sample
from ops.bench.roles import JOBS, KEEPER, roles
from tests.support.installation import Installation

CLIENT = "client"


@dataclass
class Usage:
    seconds: float = 0.0
    cpu_seconds: dict[str, float] = field(default_factory=dict)

    def per_job(self, jobs: int) -> Iterator[Sample]:
        for name, seconds in (*self.cpu_seconds.items(), ("all", sum(self.cpu_seconds.values()))):
            yield Sample(f"CPU per job: {name}", 1e6 * seconds / jobs, "µs")


@contextmanager
def metered(installation: Installation, settle_seconds: float = 1.0) -> Iterator[Usage]:
    """The result is filled in when the block ends. Services that trail the log may catch up first."""
    usage, before = Usage(), _cpu_seconds(installation)
    client_before, started = time.process_time(), time.perf_counter()
    yield usage
    usage.seconds = time.perf_counter() - started
    usage.cpu_seconds[CLIENT] = time.process_time() - client_before
    time.sleep(settle_seconds)
    for name, seconds in sorted(_cpu_seconds(installation).items()):
        usage.cpu_seconds[name] = seconds - before.get(name, 0.0)


def _cpu_seconds(installation: Installation) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for process, role in roles(installation).items():
        with suppress(psutil.NoSuchProcess, OSError):
            times = process.cpu_times()
            totals[role] += _own_cpu_seconds(process.pid)
            # Linux adds a process's time to its parent's once it has ended.
            if ended := times.children_user + times.children_system:
                totals[JOBS if role == KEEPER else role] += ended
    return totals


def _own_cpu_seconds(pid: int) -> float:
    """By the clock that clock_getcpuclockid(3) names. /proc's steps of 10 ms would hide an idle process."""
    return time.clock_gettime(~pid << 3 | 2)

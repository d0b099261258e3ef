"""Measures what the host and each of its jobs use."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

import anyio
import psutil

from moorage_executor.host.gpu_meter import GpuMeter, busy_fractions
from moorage_executor.keeper import processes
from moorage_executor.keeper.census import Census
from moorage_executor.keeper.messages import Attempt
from moorage_executor.ledger import Key
from moorage_executor.sampling import UNMEASURED, Measured, Use

# Linux counts CPU time in hundredths of a second, so a shorter span would give noise.
_SHORTEST_SECONDS = 0.5


class _Reading(NamedTuple):
    """Running totals. One divided by the other, between two readings, is a rate."""

    busy: float
    elapsed: float

    def rate_since(self, earlier: "_Reading") -> float:
        elapsed = self.elapsed - earlier.elapsed
        # The total falls when a process is collected by one outside the job.
        return max(0.0, self.busy - earlier.busy) / elapsed if elapsed >= _SHORTEST_SECONDS else UNMEASURED


class LoadMeter:
    def __init__(
        self, node: str, running: Mapping[Key, Attempt], gpus: Sequence[str], meter: GpuMeter
    ) -> None:
        self._node, self._running, self._gpus, self._gpu_meter = node, running, gpus, meter
        self._host = _host_reading()
        self._jobs: dict[Key, _Reading] = {}

    async def sample(self) -> Measured:
        attempts, gpus = list(self._running.values()), self._gpu_meter.recent()
        return await anyio.to_thread.run_sync(self._measure, attempts, gpus, abandon_on_cancel=True)

    def _measure(self, attempts: list[Attempt], gpus: Mapping[Key, float]) -> Measured:
        earlier, self._host = self._host, _host_reading()
        memory, busy = psutil.virtual_memory(), busy_fractions(self._gpus)
        host = Use(
            self._host.rate_since(earlier),
            1 - memory.available / memory.total,
            fmean(busy.values()) if busy else UNMEASURED,
        )
        return Measured({self._node: host}, self._measure_jobs(attempts, gpus))

    def _measure_jobs(self, attempts: list[Attempt], gpus: Mapping[Key, float]) -> dict[Key, Use]:
        earlier, self._jobs, uses = self._jobs, {}, {}
        mains = filter(None, (processes.inspect(attempt.pid) for attempt in attempts))
        if main := next(mains, None):
            census = Census(attempts, keeper=main.parent)
            for attempt in attempts:
                if members := census.members(attempt, ()):
                    cpu_seconds, resident = _totals(members)
                    reading = self._jobs[attempt.key] = _Reading(cpu_seconds, time.time())
                    cpu = reading.rate_since(earlier.get(attempt.key, _Reading(0, attempt.started_us / 1e6)))
                    # Resident sizes count a shared page once for each process, and a cgroup once.
                    charged = attempt.cgroup.working_set() if attempt.cgroup else -1
                    memory = charged if charged >= 0 else resident
                    uses[attempt.key] = Use(cpu, memory, gpus.get(attempt.key, UNMEASURED))
        return uses


def _totals(members: Sequence[processes.Process]) -> tuple[float, int]:
    """CPU seconds, with those of the children that they have collected, and resident bytes."""
    cpu_seconds, resident = 0.0, 0
    for member in members:
        with suppress(psutil.Error):
            process = psutil.Process(member.pid)
            cpu_seconds += sum(process.cpu_times()[:4])
            resident += process.memory_info().rss
    return cpu_seconds, resident


def _host_reading() -> _Reading:
    """Of the CPUs that jobs may run on."""
    everyone = psutil.cpu_times(percpu=True)
    own = [everyone[cpu] for cpu in os.sched_getaffinity(0) if cpu < len(everyone)] or everyone
    # Guests' time is part of the user's.
    elapsed = sum(sum(times) - times.guest - times.guest_nice for times in own)
    return _Reading(elapsed - sum(times.idle + times.iowait for times in own), elapsed)

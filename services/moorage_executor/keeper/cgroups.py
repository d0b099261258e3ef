"""One attempt's cgroup, in version 1 or 2: its limits, its processes and what they used."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_PERIOD_US = 100_000
_VERSION_1_MEMORY = "memory.usage_in_bytes", "total_inactive_file"


class Cgroup(Struct, array_like=True, gc=False):
    unified: bool
    # The same folder in version 2. Empty where that controller has nothing to do.
    memory_folder: str
    cpu_folder: str
    # 0 for no limit.
    memory_bytes: int
    millicores: int
    # The CPUs are a quota, and not only a weight.
    hard_cpu: bool

    @property
    def needed_at_start(self) -> bool:
        """A weight can wait, which spares short jobs the cost of a cgroup."""
        return bool(self.memory_bytes or self.hard_cpu)

    @property
    def folders(self) -> set[str]:
        return {self.memory_folder, self.cpu_folder} - {""}

    def create(self) -> None:
        """Or sets the limits again, if it exists."""
        for folder in self.folders:
            Path(folder).mkdir(0o755, exist_ok=True)
        if self.memory_bytes:
            self._limit_memory()
        if self.millicores:
            self._limit_cpu()

    def enter(self) -> None:
        """For a process with one thread. In version 1, moving just that spares a wait of milliseconds."""
        for folder in self.folders:
            write(folder, "cgroup.procs" if self.unified else "tasks", 0)

    def admit(self, pids: Iterable[int]) -> bool:
        """Whether any was moved."""
        moved = False
        for pid in set(pids) - self.pids():
            with suppress(OSError):
                for folder in self.folders:
                    write(folder, "cgroup.procs", pid)
                moved = True
        return moved

    def pids(self) -> set[int]:
        """Also of the cgroups that the job has made within."""
        groups = [group for folder in self.folders for group, _, _ in os.walk(folder)]
        return {int(pid) for group in groups for pid in words(group, "cgroup.procs")}

    def ran_out_of_memory(self) -> bool:
        events = "memory.events" if self.unified else "memory.oom_control"
        return bool(self.memory_bytes) and _number(self.memory_folder, events, "oom_kill") > 0

    def peak_memory(self) -> int:
        """-1 if unknown. One that was entered late has missed what was allocated before."""
        peak = "memory.peak" if self.unified else "memory.max_usage_in_bytes"
        return _number(self.memory_folder, peak) if self.memory_bytes else -1

    def working_set(self) -> int:
        """What it holds now, less cached files that it has not used lately. -1 if unknown."""
        names = ("memory.current", "inactive_file") if self.unified else _VERSION_1_MEMORY
        held = _number(self.memory_folder, names[0]) if self.memory_bytes else -1
        return (
            held if held < 0 else max(0, held - max(0, _number(self.memory_folder, "memory.stat", names[1])))
        )

    def cpu_us(self) -> int:
        """-1 if unknown."""
        if self.unified:
            return _number(self.cpu_folder or self.memory_folder, "cpu.stat", "usage_usec")
        return _number(self.cpu_folder, "cpuacct.usage") // 1000

    def remove(self) -> None:
        for folder in self.folders:
            remove_if_empty(folder)

    def _limit_memory(self) -> None:
        folder, limit = self.memory_folder, self.memory_bytes
        write(folder, "memory.max" if self.unified else "memory.limit_in_bytes", limit)
        # Swapping would only make it slow. Not every kernel has all of these.
        further = (
            {"memory.oom.group": 1, "memory.swap.max": 0}
            if self.unified
            else {"memory.memsw.limit_in_bytes": limit, "memory.swappiness": 0}
        )
        for name, value in further.items():
            with suppress(OSError):
                write(folder, name, value)

    def _limit_cpu(self) -> None:
        # One CPU has the weight of an ordinary process.
        if self.unified:
            write(self.cpu_folder, "cpu.weight", min(max(self.millicores // 10, 1), 10_000))
        else:
            write(self.cpu_folder, "cpu.shares", max(self.millicores * 1024 // 1000, 2))
        if self.hard_cpu:
            quota_us = max(self.millicores * _PERIOD_US // 1000, 1000)
            write(self.cpu_folder, "cpu.max" if self.unified else "cpu.cfs_quota_us", quota_us)


def remove_if_empty(folder: str) -> None:
    for group, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            Path(group).rmdir()


def write(folder: str | Path, name: str, value: object) -> None:
    file = os.open(f"{folder}/{name}", os.O_WRONLY)
    try:
        os.write(file, str(value).encode())
    finally:
        os.close(file)


def words(folder: str | Path, name: str) -> list[str]:
    """None if the file cannot be read."""
    with suppress(OSError):
        return Path(folder, name).read_text().split() if folder else []
    return []


def _number(folder: str, name: str, key: str = "") -> int:
    """The file's only number, or the one after `key`; or else -1."""
    found = words(folder, name)
    with suppress(ValueError, IndexError):
        return int(found[found.index(key) + 1 if key else 0])
    return -1

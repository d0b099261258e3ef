"""Finds the CPUs, memory and address that this process may offer."""

import os
import socket
from collections.abc import Iterator
from pathlib import Path

import psutil

from moorage_core.quantities import MILLI

_ROOT = Path("/")


def find_millicores(root: Path = _ROOT) -> int:
    bounds = [len(os.sched_getaffinity(0)) * MILLI]
    for group in _cgroups(root, "cpu"):
        quota = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdigit():
            bounds.append(max(1, int(quota[0]) * MILLI // int(quota[1])))
    return min(bounds)


def find_memory_bytes(root: Path = _ROOT) -> int:
    bounds = [int(psutil.virtual_memory().total)]
    for group in _cgroups(root, "memory"):
        words = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        bounds += [int(word) for word in words if word.isdigit()]
    return min(bounds)


def find_address(root: Path = _ROOT) -> str:
    """That of the interface with the default route. The host's name often resolves to loopback."""
    # A route is eleven words: its interface first, its metric seventh and its mask eighth.
    words = _words(root / "proc/net/route")
    routes = zip(words[11::11], words[17::11], words[18::11], strict=False)
    metrics = {interface: int(metric) for interface, metric, mask in routes if mask == "00000000"}
    up = {interface for interface, status in psutil.net_if_stats().items() if status.isup}
    candidates = [
        (address.family != socket.AF_INET, metrics.get(interface, 1 << 32), address.address)
        for interface, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if interface in up
        and address.family in (socket.AF_INET, socket.AF_INET6)
        and not address.address.startswith(("127.", "::1", "fe80:"))
    ]
    return min(candidates, key=lambda candidate: candidate[:2])[2] if candidates else "127.0.0.1"


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's groups and their ancestors, in version 1 or 2. A container shows only some of them."""
    for line in _words(root / "proc/self/cgroup", separator="\n"):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / level for level in (group, *group.parents))


def _words(*files: Path, separator: str | None = None) -> list[str]:
    try:
        return [word for file in files for word in file.read_text().strip().split(separator)]
    except OSError:
        return []

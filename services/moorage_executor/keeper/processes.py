"""What Linux tells about processes, and how to signal one without hitting its pid's next owner.

A job's processes are recognised by their *mark*: the soft RLIMIT_LOCKS. Linux stopped enforcing that
limit in 2.4.25, but every child still inherits it, through setsid, double forks and `env -i` alike.
Unlike a cgroup it needs no privilege.
"""

import ctypes
import fcntl
import os
import re
import struct
import time
from contextlib import suppress
from functools import cache
from resource import getrlimit, setrlimit
from typing import NamedTuple

_RLIMIT_LOCKS = 10
_USUAL_LOCKS = getrlimit(_RLIMIT_LOCKS)
_MARK = re.compile(rb"Max file locks +(\d+)")
_NANOSECONDS_PER_TICK = 10**9 // os.sysconf("SC_CLK_TCK")
_PR_SET_CHILD_SUBREAPER = 36
_CAP_SYS_PTRACE = 19
# Portable builds of Python lack wrappers for these two.
_SYS_PIDFD_SEND_SIGNAL = 424
_SYS_PIDFD_OPEN = 434
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 8
# The mask and the exit status of struct pidfd_info.
_PIDFD_INFO = struct.Struct("Q52xi")

_libc = ctypes.CDLL(None)


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    born_tick: int
    # It has exited, and its parent has not collected it.
    zombie: bool
    wait_status: int


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id").decode().strip()


def current_tick() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // _NANOSECONDS_PER_TICK


def become_subreaper() -> None:
    """Orphans among this process's descendants become its children, and not init's."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def wear_mark(mark: int | None) -> None:
    """Children born from now on inherit it. Where that is forbidden, ancestry alone must tell."""
    with suppress(ValueError, OSError):
        setrlimit(_RLIMIT_LOCKS, _USUAL_LOCKS if mark is None else (mark, _USUAL_LOCKS[1]))


def mark_of(pid: int) -> int | None:
    match = _MARK.search(_read(f"/proc/{pid}/limits"))
    return int(match[1]) if match else None


def inspect(pid: int) -> Process | None:
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    # A process also shows as a zombie when its first thread has left and others run on.
    zombie = fields[0] in b"ZX" and int(fields[17]) <= 1
    return Process(pid, int(fields[1]), int(fields[3]), int(fields[19]), zombie, int(fields[49]))


def all_processes() -> list[Process]:
    with os.scandir("/proc") as entries:
        pids = [int(entry.name) for entry in entries if entry.name.isdigit()]
    return [process for process in map(inspect, pids) if process]


def own_children() -> set[int]:
    """Zombies included."""
    me = os.getpid()
    if (listing := _open_list_of_children(me)) is None:
        return {process.pid for process in all_processes() if process.parent == me}
    return set(map(int, _read_from_start(listing).split()))


@cache
def _open_list_of_children(me: int) -> int | None:
    """It stays open, since it is read at each job's end. Not every kernel has it."""
    with suppress(FileNotFoundError):
        return os.open(f"/proc/self/task/{me}/children", os.O_RDONLY)
    return None


def open_pidfd(process: Process) -> int | None:
    """A descriptor that is readable once it has exited. None if it is gone, or Linux is older than 5.3."""
    pidfd: int = _libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, process.pid, 0)))
    if pidfd < 0:
        return None
    if _still_exists(process):
        return pidfd
    os.close(pidfd)
    return None


def send_signal(process: Process, *signals: int) -> None:
    pidfd = open_pidfd(process)
    for number in signals:
        if pidfd is not None:
            _libc.syscall(*map(ctypes.c_long, (_SYS_PIDFD_SEND_SIGNAL, pidfd, number, 0, 0)))
        elif _still_exists(process):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process.pid, number)
    if pidfd is not None:
        os.close(pidfd)


def foreign_wait_status(zombie: Process | None, pidfd: int | None) -> int | None:
    """How another process's child exited, if that can still be seen."""
    # Linux shows 0, as if for success, to a reader who may not trace the zombie.
    if zombie and (zombie.wait_status or _has_our_ids(zombie.pid) or _may_trace_all()):
        return zombie.wait_status
    if pidfd is not None:
        # Since 6.15, a pidfd keeps the status after the parent has collected it.
        with suppress(OSError):
            mask, status = _PIDFD_INFO.unpack(
                fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            )
            return int(status) if mask & _PIDFD_INFO_EXIT else None
    return None


def _has_our_ids(pid: int) -> bool:
    ids = re.compile(rb"^[UG]id:.*", re.MULTILINE)
    return ids.findall(_read(f"/proc/{pid}/status")) == ids.findall(_read("/proc/self/status"))


def _may_trace_all() -> bool:
    capabilities = re.search(rb"CapEff:\s*(\w+)", _read("/proc/self/status"))
    return bool(capabilities and int(capabilities[1], 16) >> _CAP_SYS_PTRACE & 1)


def _still_exists(process: Process) -> bool:
    now = inspect(process.pid)
    return now is not None and now.born_tick == process.born_tick


def _read(path: str) -> bytes:
    """Empty if the process is gone or hidden. It takes half the system calls of Path.read_bytes."""
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        file = os.open(path, os.O_RDONLY)
        try:
            return _read_from_start(file)
        finally:
            os.close(file)
    return b""


def _read_from_start(file: int) -> bytes:
    content = b""
    while piece := os.pread(file, 4096, len(content)):
        content += piece
    return content

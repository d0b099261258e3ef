"""Adds up what an attempt's processes used."""

from resource import struct_rusage

from moorage_core import limits
from moorage_executor.keeper.messages import Attempt

_KILLED = 128 + 9


def add_process(attempt: Attempt, usage: struct_rusage) -> None:
    """It includes the descendants that the process waited for."""
    attempt.cpu_us = max(attempt.cpu_us, 0) + round(1e6 * (usage.ru_utime + usage.ru_stime))
    attempt.peak_memory = max(attempt.peak_memory, usage.ru_maxrss * limits.KIB)


def settle_cgroup(attempt: Attempt) -> None:
    """Takes its figures and removes it, once no process is left."""
    if not (cgroup := attempt.cgroup):
        return
    attempt.cpu_us = max(attempt.cpu_us, cgroup.cpu_us())
    if (peak := cgroup.peak_memory()) >= 0:
        attempt.peak_memory = peak
    # Also if a shell outlived the victim and exited with 0, as version 1 allows.
    if attempt.ending not in ("stopped", "time_limit") and cgroup.ran_out_of_memory():
        attempt.ending, attempt.exit_code = "out_of_memory", attempt.exit_code or _KILLED
    cgroup.remove()

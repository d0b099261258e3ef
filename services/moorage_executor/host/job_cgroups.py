"""Finds out which limits this host lets the executor enforce, and names each attempt's cgroup."""

import os
import secrets
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from moorage_core import limits
from moorage_core.quantities import CPU, MEMORY, MILLI
from moorage_executor.keeper.cgroups import Cgroup, remove_if_empty, words, write
from moorage_executor.ledger import Key

# In version 2 a cgroup with controlled children holds no process, so ours move here. The unit names it too.
_OWN_LEAF = "moorage-executor"
_JOB_PREFIX = "moorage-job-"
# Executors that share a cgroup may have the same job numbers.
_SUFFIX = secrets.token_hex(4)
_ABANDONED_SECONDS = 60.0


@dataclass(frozen=True)
class JobCgroups:
    unified: bool = False
    # Where jobs' cgroups are made. Empty if that resource cannot be controlled.
    memory_parent: str = ""
    cpu_parent: str = ""
    hard_cpu: bool = False

    def describe(self) -> str:
        memory = "Memory limits are enforced" if self.memory_parent else "Memory limits are not enforced"
        cpu = "quotas" if self.hard_cpu else "weights"
        state = f"{memory}, and CPU requests are {cpu if self.cpu_parent else 'not enforced'}"
        if self.memory_parent and self.cpu_parent:
            return f"{state} (cgroups version {1 + self.unified})."
        return f"{state}. The executor needs a cgroup of its own for that: see docs/executors.md."

    def cgroup_for(self, key: Key, requests: Mapping[str, int]) -> Cgroup | None:
        memory = requests.get(MEMORY, 0) if self.memory_parent else 0
        millicores = requests.get(CPU, 0) if self.cpu_parent else 0
        if not (memory or millicores):
            return None
        name = f"/{_JOB_PREFIX}{key[0]}.{key[1]}-{_SUFFIX}"
        return Cgroup(
            self.unified,
            self.memory_parent + name if memory else "",
            self.cpu_parent + name if millicores else "",
            memory,
            millicores,
            self.hard_cpu and bool(millicores),
        )

    def remove_abandoned(self, in_use: Iterable[Cgroup]) -> None:
        """The empty cgroups of keepers that were killed and never replaced."""
        spared = {folder for cgroup in in_use for folder in cgroup.folders}
        for parent in {self.memory_parent, self.cpu_parent} - {""}:
            for group in Path(parent).glob(f"{_JOB_PREFIX}*"):
                with suppress(OSError):
                    old = group.stat().st_mtime < time.time() - _ABANDONED_SECONDS
                    if old and str(group) not in spared and not words(group, "cgroup.procs"):
                        remove_if_empty(str(group))


def prepare_cgroups(hard_cpu: bool) -> JobCgroups:
    """Call it before the keeper starts, because it may move this process."""
    own = own_cgroups(_read("/proc/self/cgroup"), _read("/proc/self/mountinfo"))
    unified = MEMORY not in own and CPU not in own
    if unified and "" in own:
        parent = own[""].parent if own[""].name == _OWN_LEAF else own[""]
        with suppress(OSError):
            _control_children(parent)
        own = dict.fromkeys(words(parent, "cgroup.subtree_control"), parent)
    memory, cpu = str(own.get(MEMORY, "")), str(own.get(CPU, ""))
    return JobCgroups(
        unified,
        memory if _works(JobCgroups(unified, memory_parent=memory)) else "",
        cpu if _works(JobCgroups(unified, cpu_parent=cpu)) else "",
        hard_cpu,
    )


def own_cgroups(memberships: str, mounts: str) -> dict[str, Path]:
    """This process's folder for each controller of version 1, and under "" for version 2."""
    paths = {
        controller: Path(path)
        for _, controllers, path in (line.split(":", 2) for line in memberships.splitlines())
        for controller in controllers.split(",")
    }
    folders = {}
    for fields in map(str.split, mounts.splitlines()):
        mounted, point, kind, options = fields[3], fields[4], fields[-3], fields[-1]
        for controller in {"cgroup": options.split(","), "cgroup2": [""]}.get(kind, ()):
            path = paths.get(controller)
            if path and path.is_relative_to(mounted) and ".." not in path.parts:
                folders[controller] = point / path.relative_to(mounted)
    return folders


def _control_children(parent: Path) -> None:
    offered = {MEMORY, CPU} & set(words(parent, "cgroup.controllers"))
    if not (wanted := offered - set(words(parent, "cgroup.subtree_control"))):
        return
    residents = words(parent, "cgroup.procs")
    # Others' processes are moved only where systemd has said that the cgroup is theirs to arrange.
    if set(residents) - {str(os.getpid())} and not _is_delegated(parent):
        return
    (parent / _OWN_LEAF).mkdir(exist_ok=True)
    # Twice, for those that were born meanwhile.
    for _ in range(2):
        for pid in words(parent, "cgroup.procs"):
            with suppress(ProcessLookupError):
                write(parent / _OWN_LEAF, "cgroup.procs", pid)
    for controller in sorted(wanted, reverse=True):
        write(parent, "cgroup.subtree_control", f"+{controller}")


def _is_delegated(group: Path) -> bool:
    return not {"user.delegate", "trusted.delegate"}.isdisjoint(os.listxattr(group))


def _works(cgroups: JobCgroups) -> bool:
    if not (probe := cgroups.cgroup_for((0, 0), {MEMORY: 64 * limits.MIB, CPU: MILLI})):
        return False
    try:
        probe.create()
    except OSError:
        return False
    finally:
        probe.remove()
    return True


def _read(path: str) -> str:
    with suppress(OSError):
        return os.fsdecode(Path(path).read_bytes())
    return ""

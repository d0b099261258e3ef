"""Namespaces and cgroups in which a kubelet changes nothing of its host."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tests.support.waiting import wait_until

# A kubelet refuses a loopback address. This one exists only in the private network.
NODE_ADDRESS = "10.99.0.1"

_CGROUPS = Path("/sys/fs/cgroup")
# What a kubelet would otherwise set for the whole machine. It is shown these values instead.
_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def lack() -> str:
    if os.geteuid():
        return "A kubelet needs root."
    if "memory" not in _hierarchies():
        return "This machine has only cgroup v2, which the testbed cannot set up. Use one with v1."
    return ""


def run(command: Sequence[str]) -> int:
    """In new namespaces of every kind but users', and in new children of this process's cgroups."""
    children = [
        _mount_point(controllers) / own.lstrip("/") / f"moorage-kubelet-{os.getpid()}"
        for controllers, own in _hierarchies().items()
    ]

    def join() -> None:
        for child in children:
            (child / "cgroup.procs").write_text("0")

    namespaces = ("--mount", "--cgroup", "--pid", "--uts", "--ipc", "--net")
    # As process 1, the shell collects orphans. Its end is that of every pod.
    init = ("sh", "-c", '"$@"; exit $?', "init")
    try:
        for child in children:
            child.mkdir()
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (child / setting).exists():
                    (child / setting).write_text((child.parent / setting).read_text())
        unshare = ["unshare", *namespaces, "--fork", "--kill-child", "--mount-proc", *init, *command]
        return subprocess.run(unshare, preexec_fn=join, check=False).returncode
    finally:
        wait_until(lambda: all(map(_remove_cgroup, children)))


def furnish(folder: Path) -> None:
    """The first thing to do inside."""
    if os.getppid() != 1:
        raise SystemExit("This step is only for the testbed's own namespaces.")
    _run("umount", "--recursive", _CGROUPS)
    for place in (_CGROUPS, "/run", "/var/log"):
        _run("mount", "-t", "tmpfs", "tmpfs", place)
    # Its size is the node's scratch space, of which each of Armada's jobs books 8Gi and uses none.
    _run("mount", "-t", "tmpfs", "-o", "size=256G", "tmpfs", "/var/lib")
    for controllers in _hierarchies():
        (place := _mount_point(controllers)).mkdir()
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        _run("mount", "-t", "cgroup", "-o", options, "cgroup", place)
    for name, value in _SYSCTLS.items():
        (stand_in := folder / name.replace("/", ".")).write_text(f"{value}\n")
        _run("mount", "--bind", stand_in, f"/proc/sys/{name}")
    _run("mount", "--make-rshared", "/")
    _run("ip", "link", "set", "lo", "up")
    _run("ip", "address", "add", f"{NODE_ADDRESS}/32", "dev", "lo")


def _hierarchies() -> dict[str, str]:
    """This process's cgroup in each of version 1, by its controllers."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path for _, controllers, path in lines if controllers}


def _mount_point(controllers: str) -> Path:
    return _CGROUPS / controllers.removeprefix("name=")


def _remove_cgroup(top: Path) -> bool:
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
    return not top.exists()


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)

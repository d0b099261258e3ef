"""Runs the programs that real processes are compared with, each out of the network's reach."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ops.bench.figures import Skipped, require
from ops.bench.workload import PATIENCE_SECONDS, distinct_jobs

# Peers listen on every interface, so they get a network that holds only lo. Nothing of theirs outlives it.
_NAMESPACES = ["--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
# With no address but 127.0.0.1, Slurm's look-ups take IPv4 to be absent.
_SET_UP = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"'


def xargs_rate(count: int, slots: int) -> float:
    arguments = "\n".join(str(spec.command[1]) for spec in distinct_jobs(count))
    started = time.perf_counter()
    subprocess.run(["xargs", f"-P{slots}", "-n1", "/bin/true"], input=arguments, text=True, check=True)
    return count / (time.perf_counter() - started)


def hyperqueue_rate(python: Path, count: int, slots: int, keeps_output: bool) -> float:
    flags = ["--output-files"] * keeps_output
    return count / _figures_of(python.absolute(), "hyperqueue_peer.py", count, slots, *flags)[0]


def slurm_rate(prefix: Path, count: int, slots: int, most_seconds: float) -> float:
    """Over the jobs that have ended when the time is up."""
    return _slurm_figures(prefix, slots, "rate", count, most_seconds)[0]


def srun_seconds(prefix: Path, runs: int, pause_seconds: float) -> list[float]:
    """From the start of each `srun` until its job reads the clock."""
    return _slurm_figures(prefix, os.cpu_count() or 1, "latency", runs, pause_seconds)


def _slurm_figures(prefix: Path, *arguments: object) -> list[float]:
    if os.getuid():
        raise Skipped("the comparison with Slurm, whose daemons need root.")
    return _figures_of(Path(sys.executable), "slurm_peer.py", prefix, *arguments)


def _figures_of(python: Path, script: str, *arguments: object) -> list[float]:
    """The numbers in the last line that the script prints."""
    # A user namespace lets anyone make the others.
    unshare = ["unshare", "--map-root-user"] if os.getuid() else ["unshare"]
    command = [
        *unshare,
        *_NAMESPACES,
        "sh",
        "-c",
        _SET_UP,
        "sh",
        python,
        "-I",
        Path(__file__).with_name(script),
        *arguments,
    ]
    with tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder:
        done = subprocess.run(
            list(map(str, command)),
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    require(not done.returncode, f"{script} failed: {done.stderr[-2000:]}")
    return list(map(float, done.stdout.splitlines()[-1].split()))

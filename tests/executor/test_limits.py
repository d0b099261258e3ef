"""Memory, CPUs and disk: what a job may use, and what it is reported to have used."""

import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import anyio
import pynvml
import pytest

from moorage_core.limits import MIB
from moorage_executor.host.gpu_meter import GpuMeter
from moorage_executor.host.job_cgroups import own_cgroups
from moorage_executor.keeper.cgroups import Cgroup
from moorage_executor.keeper.journal import Journal
from moorage_wire.model_pb2 import CAUSE_EXITED, CAUSE_OUT_OF_MEMORY, CAUSE_SIGNALLED, CAUSE_START_FAILED
from tests.support.waiting import wait_until

HOG = f"{sys.executable} -c 'memory = b\"x\" * (100 << 20)'"
SMALL = {"memory": 48 * MIB, "cpu": 500}


@pytest.fixture
def confining(new_executor):
    def start(*options):
        executor = new_executor("host", *options)
        executor.start()
        if "not enforced" in executor.log.read_text():
            pytest.skip("This process may not make cgroups.")
        return executor

    return start


def cgroup_of(executor, job) -> Cgroup:
    return Journal(executor.state / "journal").attempts[job, 1].cgroup


def test_only_a_job_that_passes_its_own_request_runs_out_of_memory(plane, confining):
    confining()
    over = [
        plane.shell(script, requests=SMALL)
        for script in (f"exec {HOG}", f"{HOG}; exit 0", f"{HOG}; sleep 600")
    ]
    within, unlimited = plane.shell(HOG, requests={"memory": 256 * MIB}), plane.shell(HOG)
    killed = plane.shell("kill -KILL $$", requests=SMALL)
    for end in map(plane.end, over):
        assert end[:2] == (CAUSE_OUT_OF_MEMORY, 137)
        assert "48Mi" in end.detail
    for end in map(plane.end, (within, unlimited)):
        assert end[:2] == (CAUSE_EXITED, 0)
        assert 100 * MIB < end.usage[1] < 256 * MIB
    assert plane.end(killed).cause == CAUSE_SIGNALLED


def test_a_limited_job_starts_like_any_other(plane, confining):
    confining()
    script = "ls /proc/$$/fd; grep SigIgn /proc/$$/status; cut -d' ' -f6 /proc/$$/stat; echo $$"
    *descriptors, _, ignored, session, pid = plane.output(plane.shell(script, requests=SMALL)).split()
    assert (descriptors, int(ignored, 16) & 0x7FFFFFFF, session) == (["0", "1", "2"], 0, pid)
    end = plane.end(plane.lease("no-such-program", requests=SMALL))
    assert (end.cause, end.exit_code, end.started_us) == (CAUSE_START_FAILED, 127, 0)
    assert "'no-such-program'" in end.detail


def test_a_limit_outlasts_executor_and_keeper_and_its_cgroup_is_then_removed(plane, confining, tmp_path):
    executor, gate = confining(), tmp_path / "gate"
    job = plane.shell(f"echo ready; until [ -e {gate} ]; do sleep 0.05; done; {HOG}", requests=SMALL)
    plane.first_line(job)
    folders = [Path(folder) for folder in cgroup_of(executor, job).folders]
    assert all(folder.is_dir() for folder in folders)
    executor.end(signal.SIGKILL)
    executor.keeper().kill()
    executor.start()
    gate.touch()
    assert plane.end(job).cause == CAUSE_OUT_OF_MEMORY
    assert not any(folder.exists() for folder in folders)


def test_a_job_that_lasts_gets_its_weight_with_all_its_processes(plane, confining):
    executor = confining()
    job = plane.shell("(setsid sleep 600 &); echo ready; exec sleep 600", requests={"cpu": 2000})
    plane.first_line(job)
    cgroup = cgroup_of(executor, job)
    wait_until(lambda: len(cgroup.pids()) == 2)
    name, weight = ("cpu.weight", 200) if cgroup.unified else ("cpu.shares", 2048)
    assert int(Path(cgroup.cpu_folder, name).read_text()) == weight
    plane.stop(job)
    plane.end(job)
    assert not Path(cgroup.cpu_folder).exists()


def test_a_quota_throttles_a_busy_job(plane, confining):
    confining().end()  # Where there are no cgroups, the option is refused.
    executor = confining("--cpu-quota")
    job = plane.shell("echo ready; while :; do :; done", requests={"cpu": 100})
    plane.first_line(job)
    statistics = Path(cgroup_of(executor, job).cpu_folder, "cpu.stat")
    assert wait_until(lambda: "nr_throttled 0" not in statistics.read_text())


def test_without_cgroups_nothing_is_enforced_and_use_is_still_reported(plane, new_executor):
    executor = new_executor("host", "--no-cgroups", "--gpus", "1")
    executor.start()
    assert executor.log.read_text().count("not enforced") == 1
    spin = f"{sys.executable} -c 'import time\nwhile time.process_time() < 0.2: pass'"
    end = plane.end(plane.shell(f"{HOG}; {spin}", requests=SMALL))
    cpu_us, peak_memory, gpu_us = end.usage
    assert (end.exit_code, cpu_us >= 200_000, peak_memory > 100 * MIB, gpu_us) == (0, True, True, 0)


def test_a_job_is_killed_once_its_output_or_its_sandbox_is_too_large(plane, new_executor, tmp_path):
    new_executor("host", "--max-output", "1Mi", "--max-sandbox", "2Mi").start()
    (tmp_path / "large").write_bytes(b"x" * 3 * MIB)
    linking = plane.shell(f"ln -s {tmp_path} folder; ln -s {tmp_path}/large; echo ready; sleep 600")
    plane.first_line(linking)
    loud = plane.shell("trap '' TERM; head -c 600k /dev/zero | tee -a /dev/stderr; sleep 600")
    large = plane.shell("mkdir -p a/b; head -c 3M /dev/urandom > a/b/c; sleep 600")
    for job, words in ((loud, "output passed 1Mi"), (large, "sandbox passed 2Mi")):
        assert plane.end(job)[:2] == (CAUSE_SIGNALLED, 137)
        assert words in plane.end(job).detail
    assert linking not in plane.ends


def test_a_gpus_busy_time_is_shared_among_those_who_hold_it(monkeypatch):
    def rates(index):
        if index == 3:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return SimpleNamespace(gpu=(100, 50, 80)[index])

    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", int)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", rates)
    meter, bookings = GpuMeter(), [(["0", "1"], 2000), (["2"], 750), (["2"], 250), (["3"], 1000), ([], 0)]
    keys = [(job, 1) for job in range(len(bookings))]
    for key, booking in zip(keys, bookings, strict=True):
        meter.book(key, *booking)
    anyio.run(meter.sample, keys, 10.0)
    assert [meter.recent(), meter.recent()] == [pytest.approx({(0, 1): 1.5, (1, 1): 0.6, (2, 1): 0.2}), {}]
    assert [meter.settle(key) for key in keys] == [15_000_000, 6_000_000, 2_000_000, -1, 0]


@pytest.mark.parametrize(
    ("memberships", "mounts", "folders"),
    [
        (
            "0::/system.slice/m.service",
            "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate",
            {"": "/sys/fs/cgroup/system.slice/m.service"},
        ),
        (
            "4:memory:/docker/abc/own\n2:cpu,cpuacct:/../outside",
            "1 0 0:1 /docker/abc /cg/memory rw - cgroup cgroup rw,memory\n"
            "2 0 0:2 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct",
            {"memory": "/cg/memory/own"},
        ),
    ],
    ids=["version 2", "version 1 in a container"],
)
def test_the_executors_own_cgroups_are_found_under_their_mounts(memberships, mounts, folders):
    assert own_cgroups(memberships, mounts) == {name: Path(folder) for name, folder in folders.items()}

"""What a host executor finds, offers, refuses and cleans up."""

import os
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pynvml
import pytest
from click.testing import CliRunner

from moorage_cli.main import moorage
from moorage_core import limits
from moorage_core.gpu_models import short_model
from moorage_executor.host import discovery
from moorage_executor.host.gpus import find_gpus
from tests.support.waiting import wait_until


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.fixture
def install_gpus(monkeypatch):
    def install(*names):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
        monkeypatch.setattr(pynvml, "nvmlShutdown", lambda: None)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: len(names))
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", int)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetName", names.__getitem__)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetUUID", "GPU-{}abc-def".format)

    return install


def test_the_options_describe_the_one_node(new_executor):
    options = (
        "--name box --cpu 3 --memory 1Gi --gpus 2 --label gpu-model=t4 --address 10.1.2.3 --ignore-images"
    )
    hello = new_executor("host", *options.split()).start()
    (node,) = hello.nodes
    assert (hello.executor, hello.simulated, node.name) == ("box", False, "box")
    assert node.capacity == {"cpu": 3000, "memory": 1 << 30, "gpu": 2000}
    assert (node.labels, node.address, node.runs_images) == ({"gpu-model": "t4"}, "10.1.2.3", True)


def test_by_default_it_offers_this_host_and_keeps_its_state_folder_to_itself(plane, host):
    (node,) = plane.hellos[0].nodes
    assert (node.name, node.runs_images) == (socket.gethostname(), False)
    assert 0 < node.capacity["cpu"] <= 1000 * os.cpu_count()
    socket.create_server(
        (node.address, 0), family=socket.AF_INET6 if ":" in node.address else socket.AF_INET
    ).close()
    status, words = host.refusal()
    assert status == 1
    assert "Another executor is using" in words


def test_a_folder_with_other_files_is_not_taken_over(new_executor, tmp_path):
    folder = write_files(tmp_path / "thesis", {"draft.tex": ""})
    status, words = new_executor("host", "--state-dir", str(folder)).refusal()
    assert (status, [file.name for file in folder.iterdir()]) == (2, ["draft.tex"])
    assert "a folder of its own" in words


def test_a_journal_from_another_version_is_refused(new_executor):
    executor = new_executor("host")
    write_files(executor.state, {"executor.lock": "", "journal": '{"format": 99}\n'})
    assert "has format 99" in executor.refusal()[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("host --cpu lots", "--cpu: 'lots' is not a quantity"),
        ("host --memory 4m", "Did you mean 4Mi?"),
        ("host --gpus 65", "Give 0 to 64"),
        ("host --resource gpu=1", "Use --gpus"),
        ("host --label rack", "Write it like rack=r1"),
        ("host --taint a --taint a=b", "given twice"),
        ("host --name=", "--name"),
        ("host --map-user ada", "Write it like ada=alovelace"),
        ("host --map-user ada=root", "--map-user"),
        ("host --max-output big", "--max-output: 'big' is not a quantity"),
        ("host --cpu-quota --no-cgroups", "Drop it or --no-cgroups"),
        ("join nowhere", "Write it as HOST:PORT"),
        ("join 127.0.0.1:1 --cpu lots", "--cpu: 'lots' is not a quantity"),
        ("simulated --speed nan", "--speed"),
        ("simulated --nodes 5 --nodes-file nodes.csv", "Drop --nodes"),
        ("simulated --nodes-file /no/such.csv", "Cannot read /no/such.csv"),
    ],
)
def test_bad_options_are_refused_by_name(arguments, words):
    result = CliRunner().invoke(moorage, ["executor", *arguments.split()])
    assert result.exit_code == 2
    assert words in result.output


def test_old_sandboxes_go_unless_a_job_still_runs_among_them(plane, host):
    def sandbox_of(job, script):
        leases = plane.leases(
            {"command": ["sh", "-c", f"{script}; echo $MOORAGE_SANDBOX; sleep $0", str(job // 5000 * 600)]}
        )
        leases.job[0] = job
        plane.send(leases=leases)
        return Path(plane.first_line(job))

    old, recent, running = (sandbox_of(job, "mkdir -p a/b; chmod 500 a") for job in (1000, 2000, 5000))
    plane.output(1000)
    plane.output(2000)
    plane.output(plane.lease("true"))  # Its launch tells the keeper to forget the others.
    host.end()
    long_ago = time.time() - limits.FINISHED_JOB_SECONDS - 60
    for sandbox in (old, running):
        os.utime(sandbox.parent, (long_ago, long_ago))
    host.start()
    wait_until(lambda: sorted(shard.name for shard in old.parents[1].iterdir()) == ["0", "2", "5"])
    assert (old.exists(), recent.exists(), running.exists()) == (False, True, True)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/team/job\n",
            "sys/fs/cgroup/team/job/cpu.max": "max 100000\n",
            "sys/fs/cgroup/team/job/memory.max": "max\n",
            "sys/fs/cgroup/team/cpu.max": "50000 100000\n",
            "sys/fs/cgroup/team/memory.max": "1048576\n",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "1048576\n",
        },
    ],
    ids=["version 2", "version 1 in a container"],
)
def test_the_tightest_cgroup_bounds_the_offer(tmp_path, files):
    root = write_files(tmp_path, files)
    assert (discovery.find_millicores(root), discovery.find_memory_bytes(root)) == (500, 1 << 20)


def test_the_default_address_is_on_the_default_route(tmp_path, monkeypatch):
    addresses = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "eth0": "10.0.0.5"}
    interfaces = {
        name: [SimpleNamespace(family=socket.AF_INET, address=ip)] for name, ip in addresses.items()
    }
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: interfaces)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: dict.fromkeys(addresses, SimpleNamespace(isup=True)))
    routes = (
        "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT\n"
        "docker0 000011AC 00000000 0001 0 0 0 0000FFFF 0 0 0\n"
        "eth0 00000000 0100000A 0003 0 0 100 00000000 0 0 0\n"
    )
    assert discovery.find_address(write_files(tmp_path, {"proc/net/route": routes})) == "10.0.0.5"


@pytest.mark.parametrize(
    ("visible", "wanted", "ids"),
    [
        (None, None, ["0", "1", "2"]),
        (None, 1, ["0"]),
        (None, 0, []),
        ("", None, []),
        ("2, 0", None, ["2", "0"]),
        ("1,-1,2", None, ["1"]),
        ("GPU-1abc,7", None, ["GPU-1abc"]),
        ("2", 3, ["2", "3", "4"]),
    ],
)
def test_only_visible_gpus_are_offered(install_gpus, monkeypatch, visible, wanted, ids):
    install_gpus(*["NVIDIA H100 80GB HBM3"] * 3)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert find_gpus(wanted) == (ids, "h100" if ids else "")


def test_mixed_gpus_have_no_model(install_gpus):
    install_gpus("Tesla T4", "NVIDIA L4")
    assert find_gpus(None) == (["0", "1"], "")


def test_without_a_driver_there_are_only_the_gpus_asked_for(install_gpus, monkeypatch):
    def fail():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_DRIVER_NOT_LOADED)

    install_gpus()
    monkeypatch.setattr(pynvml, "nvmlInit", fail)
    assert (find_gpus(None).ids, find_gpus(2).ids) == ([], ["0", "1"])


def test_model_names_are_short():
    models = {
        "Tesla V100-SXM2-32GB": "v100",
        "NVIDIA A100-SXM4-80GB": "a100",
        "NVIDIA L40S": "l40s",
        "NVIDIA RTX A6000": "a6000",
        "NVIDIA GeForce RTX 3080 Ti": "rtx3080ti",
        "NVIDIA RTX 6000 Ada Generation": "rtx6000ada",
        "NVIDIA TITAN Xp": "titanxp",
    }
    assert {name: short_model(name) for name in models} == models

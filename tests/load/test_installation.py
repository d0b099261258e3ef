"""Load and quarantine as users meet them, on real processes."""

import asyncio
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from grpclib.exceptions import GRPCError

from moorage import Client, JobSpec
from moorage_platform.home import Home, executor_target
from moorage_platform.rpc_client import credentials, open_channel
from moorage_wire.executor_grpc import ExecutorsStub
from moorage_wire.load_pb2 import LoadSamples, ReportLoadRequest
from tests.metrics.scraping import scrape
from tests.support.waiting import wait_until

EXAMPLE = Path(__file__).parents[2] / "ops" / "example_collector.py"
HOLD_MEMORY = "import time; held = b'x' * (60 << 20); time.sleep(600)"


@pytest.fixture(scope="module")
def client(installation):
    with Client(home=installation.home) as client:
        yield client


@contextmanager
def pool(installation, client, name, nodes):
    """Simulated nodes, and their only queue."""
    flags = "--name", name, "--pool", name, "--taint", "fake", "--nodes", str(nodes)
    with subprocess.Popen(
        [*installation.command, "executor", "simulated", *flags], env=installation.env
    ) as one:
        try:
            client.create_queue(name, pool=name)
            wait_until(lambda: client.nodes(executor=name))
            yield
        finally:
            one.kill()


def report(installation, executor="", **samples):
    async def call():
        target = executor_target(home=Home(installation.home))
        request = ReportLoadRequest(executor=executor, samples=LoadSamples(**samples))
        with closing(open_channel(target)) as channel:
            return await ExecutorsStub(channel).ReportLoad(request, metadata=credentials(target))

    return asyncio.run(call())


def metrics(installation):
    home = Home(installation.home)
    return scrape(home.endpoints()["metrics"].split("/")[2], home.token("metrics"))


@pytest.fixture(scope="module")
def hog(client):
    return client.submit(JobSpec([sys.executable, "-c", HOLD_MEMORY], cpu=2, memory="1Gi"))


def test_a_collector_reports_nodes_and_finds_idle_gpus(installation, client, hog):
    with pool(installation, client, "far", nodes=2):
        sleeper = JobSpec(["sleep", "600"], queue="far", tolerations=["fake"], gpus=2)
        idle, busy = (client.submit(sleeper).first for _ in range(2))
        wait_until(lambda: len(client.jobs(queue="far", states=["running"])) == 2)

        def found_idle():
            samples = {"job": [idle, busy, 999], "job_gpu": [0, 1.5, 0], "node_cpu": [0.95, 0.5]}
            reply = report(installation, node=["far-0", "nowhere"], **samples)
            assert (reply.unknown_nodes, reply.jobs_not_running) == (["nowhere"], [999])
            used = metrics(installation).get(("moorage_queue_used", "far", "gpu"))
            return client.jobs(gpus_idle_for=0) and used == pytest.approx(1.5)

        wait_until(found_idle)
        [listed] = installation.json("jobs", "--idle-for", "0s")
        assert (listed["id"], listed["load"]["amounts"]) == (idle, {"gpu": 0})
        assert client.jobs(busy, gpus_idle_for=0) == client.jobs(gpus_idle_for="1h") == []
        assert "gpu 1.5 of 2" in installation.cli("job", busy).stdout
        assert "cpu 95% (hot)" in installation.cli("nodes").stdout
        assert metrics(installation)["moorage_nodes_hot",] >= 1

        subprocess.run([sys.executable, EXAMPLE, "far-1", "--once"], env=installation.env, check=True)
        wait_until(lambda: client.nodes(executor="far")[1].load.keys() == {"cpu", "memory"})


@pytest.mark.parametrize(
    ("samples", "complaint"),
    [
        ({"node": ["a"], "node_cpu": [85]}, "node_cpu: 85 is more than the node"),
        ({"job": [1, 2], "job_memory": [1]}, "job_memory: give one number for each job"),
        ({"job": range(50_001)}, "at most 50,000"),
        ({"executor": "nobody"}, "There is no executor"),
    ],
)
def test_samples_that_could_be_misread_are_refused(installation, samples, complaint):
    with pytest.raises(GRPCError, match=complaint):
        report(installation, **samples)


def test_a_bad_host_is_quarantined_visibly_and_released(installation, client):
    flags = "--name", "bad", "--cpu", "8", "--memory", "1Gi", "--state-dir", installation.folder / "bad"
    command, env = [*installation.command, "executor", "host", *flags], {**installation.env, "TZ": "BAD"}
    with subprocess.Popen(command, env=env) as executor:
        try:
            wait_until(lambda: client.nodes(executor="bad"))

            def is_out():
                client.wait(client.submit(JobSpec(["sh", "-c", 'test "$TZ" != BAD'], array=range(14))))
                return client.nodes(executor="bad")[0].health == "quarantined"

            wait_until(is_out)
            assert "quarantined" in installation.cli("nodes").stdout
            assert "failing every job: bad." in client.status().alerts[0]
            [event] = [one for one in client.events() if one.type == "node-quarantined"]
            assert event.node == "bad" and "like jobs worked on other nodes" in event.reason
            wait_until(lambda: metrics(installation)["moorage_nodes_health", "quarantined"] == 1)
            assert installation.json("node", "release", "bad") == {"released": ["bad"]}
            assert not client.status().alerts
        finally:
            executor.kill()


def test_the_host_executor_measures_itself_and_its_jobs(client, hog):
    def measured():
        load = client.job(hog).load
        # Half of it, since the average is slow to rise if the first sample came before the memory was taken.
        return load and "cpu" in load.amounts and load.amounts["memory"] > 30 << 20

    wait_until(measured)
    [host] = client.nodes(executor=client.job(hog).attempts[0].executor)
    assert 0 < host.load["memory"] < 1 and "gpu" not in client.job(hog).load.amounts

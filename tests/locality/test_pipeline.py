"""Real producers and consumers on three host executors, through the CLI, a job file and the SDK."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from moorage import Chunk, Client, InvalidInput, JobSpec, NotFound
from tests.support.installation import Installation
from tests.support.waiting import wait_until

HOSTS = {"ant": "r1", "bee": "r1", "cat": "r2"}

PRODUCER = """
import os, pathlib, moorage
for part in range(2):
    path = pathlib.Path(os.environ["MOORAGE_SANDBOX"], f"part, {part}")
    path.write_text(os.environ["MOORAGE_RANK"] * (300 + 400 * part))
    moorage.declare_chunk(path)
"""
# The hosts share this disk, so a chunk is local if it lies in the state folder of the reader's executor.
CONSUMER = """
import json, os, pathlib, moorage
host = os.environ["MOORAGE_SANDBOX"].partition("/sandboxes/")[0]
own = moorage.own_chunks()
texts = [pathlib.Path(chunk.name).read_text() for chunk in own if chunk.name.startswith(host + "/")]
text = "".join(texts)
print(json.dumps([sorted(set(text)), len(text), [[one.node, one.distance] for one in own]]))
"""
PIPELINE = f"""
jobs:
  extract: {{command: [{sys.executable}, produce.py], nodes: 3, spread: true}}
  train: {{command: [{sys.executable}, consume.py], nodes: 3, needs: extract}}
  report:
    command: [sh, -c, 'cut -d, -f1,2,3,7 "$MOORAGE_INPUTS"']
    array: 0-1
    needs: extract
    prepare:
      selector: [rack=r2]
      command:
      - sh
      - -c
      - for n in $(seq $MOORAGE_CONSUMER_RANKS); do echo "merged-$n,$(wc -l < "$MOORAGE_INPUTS")"; done
        > "$MOORAGE_SANDBOX/moorage-chunks.csv"
"""


@pytest.fixture(scope="module")
def installation():
    with Installation() as installation, ExitStack() as executors:
        installation.up("--no-executor")
        for name, rack in HOSTS.items():
            flags = "--name", name, "--cpu", "4", "--label", f"rack={rack}", "--address", "127.0.0.1"
            command = [
                *installation.command,
                "executor",
                "host",
                *flags,
                "--state-dir",
                installation.folder / name,
            ]
            executor = executors.enter_context(subprocess.Popen(command, env=installation.env))
            executors.callback(executor.kill)
        with Client(home=installation.home) as client:
            wait_until(lambda: len(client.nodes()) == len(HOSTS))
        yield installation


@pytest.fixture
def client(installation):
    with Client(home=installation.home) as client:
        yield client


def output(client, job):
    return b"".join(client.logs(job)).decode()


def test_a_pipeline_reads_every_chunk_where_it_was_made(installation, client):
    for name, text in (("produce.py", PRODUCER), ("consume.py", CONSUMER), ("pipeline.yaml", PIPELINE)):
        (installation.folder / name).write_text(text)
    submitted = installation.json("submit", "pipeline.yaml", "--wait")["jobs"]
    assert [one["name"] for one in submitted] == ["extract", "train", "report"]
    extract, train, report = (one["first"] for one in submitted)

    made_on = {client.job(extract + rank).node: str(rank) for rank in range(3)}
    assert made_on.keys() == HOSTS.keys()
    hosts = [client.job(train + rank).node for rank in range(3)]
    assert sorted(hosts) == sorted(HOSTS)
    for rank, host in enumerate(hosts):
        assert json.loads(output(client, train + rank)) == [[made_on[host]], 1000, [[host, "node"]] * 2]

    # The step ran once, and read a header and all six chunks.
    assert client.job("report-prepare").attempt == 1
    assert [output(client, report + task) for task in (0, 1)] == [
        f"name,size,node,distance\nmerged-{n},7,cat,node\n" for n in (1, 2)
    ]
    assert installation.cli("data", "inputs", "train").stdout.count(" node ") == 6
    assert f"job {extract}-{extract + 2}  6" in installation.cli("data", "list").stdout


def test_a_consumer_fails_with_the_reason_of_its_step(installation, client):
    done = installation.cli(
        "run", "--name", "doomed", "--prepare", "sh -c 'exit 7'", "--", "true", check=False
    )
    job, step = client.job("doomed"), client.job("doomed-prepare")
    reason = f"the step that prepares its input failed: job {step.id}: exited with code 7"
    assert (job.state, job.reason, job.spec.needs) == ("failed", reason, ("doomed-prepare",))
    assert done.returncode == 1 and reason in done.stderr
    assert client.wait(job.id).unsuccessful[0].reason == client.why(job.id).reason == reason
    assert [event.reason for event in client.events(job.id) if event.type == "failed"] == [reason]


def test_a_job_that_misdeclares_its_chunks_fails_and_is_told_the_line(client):
    job = client.run(
        JobSpec(["sh", "-c", "printf 'a,1\\nb,many\\n' > moorage-chunks.csv"], working_directory="")
    )
    assert (job.state, job.cause) == ("failed", "bad-chunks")
    assert "moorage-chunks.csv, line 2: size" in job.reason


def test_outside_data_is_registered_read_and_removed(installation, client):
    table = "Node;Name;Size\r\nbee;/data/b;2Gi\r\ncat;/data/c;1Ki\r\n"
    assert "2 chunks on 2 nodes" in installation.cli("data", "register", "images", "-", input=table).stdout
    assert client.run(JobSpec(["true"], data="images")).node == "bee"
    client.register_data("images", [Chunk("/data/a", 5, "ant")])
    assert [(one.name, one.node, one.source) for one in client.chunks("images")] == [
        ("/data/a", "ant", "images")
    ]

    assert installation.json("data", "remove", "images")["size"] == 5
    for attempt in (client.check, client.submit):
        with pytest.raises(NotFound, match="no data set 'images'"):
            attempt(JobSpec(["true"], data="images"))
    with pytest.raises(InvalidInput, match=r"^prepare\.resources\.cpu"):
        client.submit(JobSpec(["true"], prepare=JobSpec(["true"], cpu="much")))


def test_a_consumer_with_nothing_to_read_is_told_so(client):
    producer = JobSpec(["true"])
    _, consumer = client.submit_many(
        [producer, JobSpec(["sh", "-c", 'wc -l < "$MOORAGE_INPUTS"'], needs=producer)]
    )
    assert client.wait(consumer).ok and output(client, consumer) == "1\n"

"""Real processes checkpoint and move between two host executors."""

import subprocess
from contextlib import ExitStack

import pytest

from moorage import Client, JobSpec
from tests.metrics.scraping import scrape
from tests.support.installation import Installation
from tests.support.waiting import wait_until

POLICY = """
actions: allocate, backfill, shuffle
configurations:
- {name: shuffle, arguments: {every: 0.1s, after: 0s, min-run-time: 0s, hot-nodes: false}}
tiers: [{plugins: [{name: binpack}]}]
"""
# After TERM it takes until the test lets it go to write its checkpoint.
TRAINER = """
trap 'until [ -e go ]; do sleep 0.05; done; echo "attempt $MOORAGE_ATTEMPT" >> saved; exit 1' TERM
echo "after:" $(cat saved 2> /dev/null); touch "ready-$MOORAGE_ATTEMPT"; sleep 600 & wait
"""


@pytest.fixture
def installation():
    with Installation() as installation, ExitStack() as executors:
        installation.up("--no-executor")
        for name in ("ant", "bee"):
            flags = (
                f"--name={name}",
                "--cpu=4",
                f"--label=host={name}",
                f"--state-dir={installation.folder / name}",
            )
            command = [*installation.command, "executor", "host", *flags, "--address=127.0.0.1"]
            executor = executors.enter_context(subprocess.Popen(command, env=installation.env))
            executors.callback(executor.kill)
        yield installation


def test_a_job_moves_for_a_gang_and_off_a_draining_node(installation):
    folder = installation.folder
    (folder / "train.sh").write_text(TRAINER)
    (folder / "policy.yaml").write_text(POLICY)
    (folder / "job.yaml").write_text("jobs:\n  trainer: {command: [sh, train.sh], movable: yes, grace: 10m}")
    with Client(home=installation.home) as client:
        wait_until(lambda: len(client.nodes()) == 2)
        filler = client.submit(JobSpec(["sleep", "600"], cpu=4, selectors=["host=bee"]))
        installation.cli("submit", "job.yaml")
        wait_until((folder / "ready-1").exists)
        client.cancel(filler)
        client.submit(JobSpec(["sleep", "600"], selectors=["host=bee"], movable=True))
        client.wait(filler)
        gang = client.submit(JobSpec(["true"], cpu=2, nodes=2, same="host"))
        for_gang = f"moved: to make room for job {gang.first}"

        tried = installation.cli("policy", "apply", "policy.yaml", "--dry-run").stdout
        assert "ant to bee" in tried and for_gang in tried
        client.apply_policy(POLICY)
        wait_until(lambda: client.job("trainer").reason == f"being stopped: {for_gang}")
        assert client.why("trainer").reason.endswith("room is held for it on node bee")
        assert client.why(gang).reason.endswith("to move away")
        assert (client.report().round.moving, client.job("trainer").node) == (1, "ant")
        (folder / "go").touch()
        assert client.wait(gang).ok
        wait_until((folder / "ready-2").exists)

        client.drain_nodes("bee")
        wait_until((folder / "ready-3").exists)
        assert installation.cli("logs", "trainer").stdout == "after: attempt 1 attempt 2\n"
        job = client.job("trainer")
        assert job.spec.movable
        assert [(one.node, one.cause, one.reason) for one in job.attempts] == [
            ("ant", "moved-for-room", for_gang),
            ("bee", "moved-off-draining-node", "moved off a draining node"),
            ("ant", "", ""),
        ]
        held = [(event.node, event.reason) for event in client.events("trainer") if event.type == "claimed"]
        assert held == [("bee", "room is held for its move"), ("ant", "room is held for its move")]

    address = installation.json("status")["endpoints"]["metrics"].split("/")[2]
    token = installation.json("token")["token"]
    series = [("moorage_moves_total", "default", reason) for reason in ("room", "drain", "hot")]
    wait_until(lambda: list(map(scrape(address, token).get, series)) == [1, 1, 0])

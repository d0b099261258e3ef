"""`moorage policy` and `moorage up --policy`, with and without a real installation."""

import os
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from moorage import Client, JobSpec
from moorage_core.policy.shipped import shipped
from moorage_platform.home import Home
from tests.metrics.scraping import scrape
from tests.policy.writing import with_plugins
from tests.support.waiting import wait_until

PACK = with_plugins("binpack, arguments: {binpack.resources.gpu: 10}")
SPREAD = with_plugins("nodeorder, arguments: {nodeorder.resources.gpu: 10}")
BAD = SPREAD.replace("10", "heavy")


@contextmanager
def two_nodes(installation, client):
    command = [*installation.command, "executor", "simulated", "--nodes", "2", "--gpus", "8"]
    with subprocess.Popen(command, env=installation.env) as executor:
        try:
            wait_until(lambda: client.status().executors)
            yield
        finally:
            executor.kill()


def submit(client):
    return client.submit(JobSpec(["sleep", "3600"], gpus=1)).id


def node_of(client, job):
    [attempt] = wait_until(lambda: client.job(job).attempts)
    return attempt.node


def refused_metric(installation):
    home = Home(installation.home)
    series = scrape(urlsplit(home.endpoints()["metrics"]).netloc, home.token("metrics"))
    return series.get(("moorage_policy_refused",))


def test_a_shipped_policy_is_shown_and_checked_without_an_installation(new_installation):
    down = new_installation()
    (down.folder / "mine.yaml").write_text(down.cli("policy", "show", "best-fit").stdout)
    checked = down.json("policy", "check", "mine.yaml")
    assert checked["valid"] and checked["weights"] == {"cpu": 1, "gpu": 1, "memory": 0, "others": 0}
    assert "easy is valid" in down.cli("policy", "check", "easy").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("policy", "check", "bad.yaml"), "bad.yaml, line 4: nodeorder.resources.gpu: 'heavy'"),
        (("policy", "check", "gone.yaml"), "No such file"),
        (("policy", "show", "eazy"), "Use one of: default"),
        (("up", "--detach", "--policy", "bad.yaml"), "bad.yaml, line 4"),
        (("up", "--detach", "--policy", "eazy"), "no file or shipped policy"),
        (("up", "--detach", "--policy", "/dev/stdin"), "cannot watch"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(new_installation, arguments, words):
    down = new_installation()
    (down.folder / "bad.yaml").write_text(BAD)
    done = down.cli(*arguments, check=False, input=PACK)
    assert done.returncode == 2 and words in done.stderr
    assert not down.home.exists()


def test_a_bad_reload_keeps_the_last_good_policy(new_installation):
    installation = new_installation()
    file = installation.folder / "policy.yaml"
    file.write_text(PACK)
    installation.up("--no-executor", "--policy", "policy.yaml")
    scheduler = installation.pid("scheduler")
    with Client(home=installation.home) as client, two_nodes(installation, client):
        assert (client.policy().revision, client.policy().source) == (1, PACK)
        first = submit(client)
        node = node_of(client, first)

        file.write_text(BAD)
        assert "line 4: nodeorder.resources.gpu" in wait_until(lambda: client.status().policy_error)
        wait_until(lambda: refused_metric(installation) == 1)
        assert client.status().policy_revision == 1
        assert node_of(client, submit(client)) == node

        file.with_suffix(".new").write_text(SPREAD)
        file.with_suffix(".new").replace(file)
        wait_until(lambda: client.status().policy_revision == 2)
        assert client.status().policy_error == ""
        assert node_of(client, submit(client)) != node
        assert (client.job(first).state, node_of(client, first)) == ("running", node)

        file.unlink()
        assert "No such file" in wait_until(lambda: client.status().policy_error)
        file.write_text(SPREAD)
        wait_until(lambda: not client.status().policy_error)
        assert client.status().policy_revision == 2
        assert installation.pid("scheduler") == scheduler

        # The next leader clears the refusal once it has read the file, and leaves the later policy in force.
        client.apply_policy(PACK)
        file.unlink()
        os.kill(scheduler, signal.SIGTERM)
        wait_until(lambda: installation.pids().get("scheduler", scheduler) != scheduler)
        wait_until(lambda: client.status().policy_error)
        file.write_text(SPREAD)
        wait_until(lambda: not client.status().policy_error)
        assert (client.policy().revision, client.policy().source) == (3, PACK)


def test_a_dry_run_lists_what_applying_then_starts(new_installation):
    installation = new_installation()
    (installation.folder / "held.yaml").write_text(PACK + "limits: {running-jobs: 0}\n")
    installation.up("--no-executor", "--policy", "fcfs")
    assert installation.cli("policy", "show").stdout == shipped("fcfs")
    assert "as revision 2" in installation.cli("policy", "apply", "held.yaml").stdout
    with Client(home=installation.home) as client, two_nodes(installation, client):
        job = submit(client)
        rehearsal = installation.cli("policy", "apply", "default", "--dry-run").stdout
        assert "start 1 job and preempt 0. Revision 2 stays" in rehearsal
        assert client.job(job).state == "queued"

        assert installation.json("policy", "apply", "default")["revision"] == 3
        assert rehearsal.split()[-4:] == [str(job), "default", node_of(client, job), "start"]
        assert "in force already" in installation.cli("policy", "apply", "default").stdout
        assert "Applied easy as revision 4" in installation.cli("up", "--detach", "--policy", "easy").stderr

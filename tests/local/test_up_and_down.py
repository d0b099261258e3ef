"""Starting, stopping and starting again."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from moorage_cli.local import programs
from tests.support.waiting import wait_until

UNTIL_RELEASED = "echo started >> starts; until [ -e released ]; do sleep 0.05; done; exit 7"


def start_held_job(installation):
    job = installation.cli("run", "--detach", "--", "sh", "-c", UNTIL_RELEASED).stdout.strip()
    wait_until((installation.folder / "starts").exists)
    return job


def assert_held_job_ran_once(installation, job):
    (installation.folder / "released").touch()
    installation.cli("wait", job, check=False)
    assert installation.json("job", job)["exit_code"] == 7
    assert (installation.folder / "starts").read_text() == "started\n"


def test_state_addresses_and_kept_jobs_survive_down_and_up_in_an_awkward_home(new_installation):
    installation = new_installation(home_name="a 'long' home, 100% é " * 8).up()
    installation.cli("queue", "create", "kept")
    job = start_held_job(installation)
    endpoints, token = installation.json("status")["endpoints"], installation.json("token")

    refusal = installation.cli("down", check=False)
    assert refusal.returncode == 1
    assert "still running 1 job" in refusal.stderr

    installation.down("--keep-jobs")
    assert installation.pids() == {}
    assert "not running" in installation.cli("jobs", check=False).stderr

    assert installation.json("up", "--detach", "--cpu", "5")["endpoints"] == endpoints
    assert installation.json("status")["capacity"]["cpu"] == 5
    assert installation.json("token") == token
    assert "kept" in [queue["name"] for queue in installation.json("queue", "list")]
    assert_held_job_ran_once(installation, job)


def test_down_can_cancel_running_and_queued_jobs_and_leaves_no_process(new_installation):
    installation = new_installation().up("--cpu", "1")
    start_held_job(installation)
    installation.cli("run", "--detach", "--array", "1-3", "--", "touch", "ran")

    assert installation.json("down", "--cancel-jobs")["cancelled"] == 4

    wait_until(lambda: not installation.all_processes())
    assert not (installation.folder / "ran").exists()
    assert installation.json("down")["was_up"] is False


def test_a_killed_supervisor_leaves_only_the_jobs_and_up_recovers(new_installation):
    installation = new_installation().up()
    job = start_held_job(installation)

    psutil.Process(installation.pid("api")).parent().kill()

    wait_until(lambda: not installation.pids())
    assert installation.json("up", "--detach")["already_up"] is False
    assert_held_job_ran_once(installation, job)


def test_simultaneous_starts_give_each_home_one_supervisor_and_its_own_ports(new_installation):
    first, second = new_installation(), new_installation()

    with ThreadPoolExecutor() as threads:
        reports = list(
            threads.map(lambda one: one.json("up", "--detach", "--no-executor"), [first, first, second])
        )

    assert sorted(report["already_up"] for report in reports) == [False, False, True]
    assert reports[0]["processes"] == reports[1]["processes"]
    assert set(reports[0]["endpoints"].values()).isdisjoint(reports[2]["endpoints"].values())
    assert "executor" not in second.pids()


def test_in_the_foreground_it_uses_its_own_servers_and_ctrl_c_stops_everything(new_installation):
    installation = new_installation()
    env = {
        **installation.env,
        "MOORAGE_NATS_TOKEN": "meant for another server",
        "MOORAGE_SNAPSHOT_SECONDS": "77",
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*installation.command, "up", "--json"], env=env, **pipes) as up:
        json.loads(up.stdout.readline())
        assert psutil.Process(installation.pid("scheduler")).environ()["MOORAGE_SNAPSHOT_SECONDS"] == "77"
        assert "MOORAGE_NATS_TOKEN" not in psutil.Process(installation.pid("executor")).environ()
        up.send_signal(signal.SIGINT)
        assert "Not using MOORAGE_NATS_TOKEN" in up.stderr.read()

    assert up.returncode == 0
    wait_until(lambda: not installation.all_processes())


def test_a_failed_start_shows_the_cause_and_leaves_nothing_running(new_installation):
    installation = new_installation()
    broken = installation.folder / "nats-server"
    real = programs.find(programs.NATS).path
    broken.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && exec "{real}" "$1"\necho the disk is on fire\nexit 1\n'
    )
    broken.chmod(0o755)

    failure = installation.cli("up", "--detach", env={"MOORAGE_NATS_SERVER": str(broken)}, check=False)

    assert failure.returncode == 1
    assert "nats does not start" in failure.stderr
    assert "the disk is on fire" in failure.stderr
    wait_until(lambda: not installation.all_processes())


@pytest.mark.parametrize(
    ("arguments", "env", "code", "complaint"),
    [
        ("up -d --memory lots", {}, 2, "--memory: 'lots' is not a quantity"),
        ("up -d --no-executor --gpus 1", {}, 2, "no executor to take --gpus=1"),
        ("up -d", {"MOORAGE_SNAPSHOT_SECONDS": "soon"}, 2, "MOORAGE_SNAPSHOT_SECONDS"),
        ("up -d", {"MOORAGE_POSTGRES": "/missing/postgres"}, 1, "Correct MOORAGE_POSTGRES"),
        ("up -d", {"MOORAGE_HOME": "/dev/null/home"}, 1, "Set MOORAGE_HOME"),
        ("down --keep-jobs --cancel-jobs", {}, 2, "Give one"),
        ("serve ingester", {}, 2, "needs MOORAGE_NATS_URL and MOORAGE_DATABASE_URL"),
    ],
)
def test_bad_input_is_refused_with_cause_and_remedy(new_installation, arguments, env, code, complaint):
    installation = new_installation()

    refusal = installation.cli(*arguments.split(), env=env, check=False)

    assert refusal.returncode == code
    assert complaint in refusal.stderr
    assert "Traceback" not in refusal.stderr
    assert installation.all_processes() == []


def test_the_demo_runs_to_its_end():
    root = Path(__file__).parents[2]
    demo = subprocess.run(
        [sys.executable, "-m", "ops.demo"], cwd=root, capture_output=True, text=True, check=False
    )

    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "step 3 of job 1" in demo.stdout
    assert "Moorage is down" in demo.stdout

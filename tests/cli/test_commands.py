"""The commands that wait for, list and explain jobs, and those for queues and the installation."""

import json
import os
import pty
import signal
from pathlib import Path

import pytest

from moorage import Client, JobSpec
from moorage_cli.main import COMMANDS


@pytest.fixture
def client(installation):
    with Client(home=installation.home) as client:
        yield client


def test_help_lists_every_command(installation):
    listed = installation.cli("--help").stdout.partition("Commands:")[2]
    assert [name for name in COMMANDS if f"\n  {name} " not in listed] == []


def test_wait_names_what_failed_or_is_unfinished(installation, client):
    good, bad, stuck = client.submit_many([JobSpec(["true"]), JobSpec(["false"]), JobSpec(["true"], cpu=99)])
    assert installation.json("wait", good.id)["succeeded"] == 1

    done = installation.cli("wait", good.id, bad.id, check=False)
    assert (done.returncode, done.stdout) == (1, "2 jobs: 1 succeeded, 1 failed.\n")
    assert f"Job {bad.id} failed: exited with code 1" in done.stderr

    done = installation.cli("wait", good.id, stuck.id, "--timeout", "100ms", "--json", check=False)
    assert (done.returncode, json.loads(done.stdout)["timed_out"]) == (1, True)
    assert f"Job {stuck.id} is queued" in done.stderr
    assert installation.json("why", stuck.id)["reason"] == client.why(stuck).reason != ""


def test_a_long_wait_shows_a_bar_on_a_terminal(installation, client, start):
    array = client.submit(JobSpec(["true"], cpu=99, array=range(7)))
    screen, terminal = pty.openpty()
    wait = start("wait", array.id, stderr=terminal, env={**installation.env, "TERM": "xterm"})
    shown = b""
    while b"0/7" not in shown:
        shown += os.read(screen, 4096)
    wait.send_signal(signal.SIGINT)
    assert wait.wait() == 130
    os.close(screen)
    os.close(terminal)


def test_cancel_returns_once_the_whole_gang_has_stopped(installation, client):
    script = "trap 'sleep 0.$((MOORAGE_RANK * 5)); exit' TERM; echo up; sleep 60 & wait"
    gang = client.submit(JobSpec(["sh", "-c", script], nodes=2))
    assert [next(client.logs(job, follow=True)) for job in gang.jobs] == [b"up\n"] * 2
    assert installation.cli("cancel", gang.first).stdout == "2 cancelled.\n"
    assert client.job(gang).counts["cancelled"] == 2
    assert installation.cli("cancel", gang.id).stdout == "2 already ended.\n"


def test_cancel_says_when_a_stop_is_not_yet_confirmed(installation, client):
    job = client.submit(
        JobSpec(["sh", "-c", "trap '' TERM; echo $$; exec sleep 600"], grace="10m", job_set="deaf")
    )
    pid = int(next(client.logs(job, follow=True)))
    assert installation.json("cancel", "--set", "deaf", "--no-wait")["stopping"] == 1
    done = installation.cli("cancel", job.id, "--timeout", "100ms", check=False)
    assert (done.returncode, done.stdout) == (1, "1 stopping.\n")
    os.kill(pid, signal.SIGKILL)


def test_the_table_shows_the_newest_and_the_json_all(installation, client):
    array = client.submit(JobSpec(["true"], cpu=99, array=range(60), job_set="sixty", name="many"))
    table = installation.cli("jobs", "--set", "sixty")
    assert [int(row.split()[0]) for row in table.stdout.splitlines()[1:]] == list(array.jobs[::-1][:50])
    assert "more" in table.stderr
    listed = installation.json("jobs", "--set", "sixty", "--state", "queued,running")
    assert len(listed) == 60
    assert {"id": array.first, "name": "many", "state": "queued", "queue": "default"}.items() <= listed[
        -1
    ].items()
    assert installation.json("jobs", "--set", "sixty", "--state", "failed") == []

    group = installation.json("job", array.id)
    assert (group["id"], group["state"], group["counts"]["queued"]) == (array.id, "queued", 60)
    assert "60 queued" in installation.cli("job", "many").stdout


def test_users_text_cannot_drive_the_terminal(installation, client):
    job = client.run(JobSpec(["\x1b[2J[bold]\x9b\nnext"], env={"SECRET": "hunter2"}))
    for command in (["jobs"], ["job"], ["why"], ["wait"], ["events", "--job"]):
        done = installation.cli(*command, job.id, check=False)
        shown = done.stdout + done.stderr
        assert shown.replace("\n", "").isprintable()
        assert "hunter2" not in shown
    assert r"\x1b[2J[bold]\x9b\nnext" in installation.cli("job", job.id).stdout


def test_logs_picks_the_rank_and_the_stream(installation, client):
    gang = client.run(JobSpec(["sh", "-c", r"echo out $MOORAGE_RANK; printf 'é\377' >&2"], nodes=2))
    assert installation.cli("logs", gang.id, "--rank", 1, "--attempt", 1).stdout == "out 1\n"
    assert installation.json("logs", gang.id, "--stderr", "--follow") == {
        "stream": "stderr",
        "text": r"é\xff",
    }


def test_watching_a_set_that_was_once_idle(installation, client, start, tmp_path):
    first = client.run(JobSpec(["true"], job_set="s"))
    script = "until [ -e go ]; do sleep 0.05; done"
    second = client.submit(JobSpec(["sh", "-c", script], job_set="s", working_directory=tmp_path))
    watch = start("events", "--set", "s", "--until-idle", "--json")
    seen = []
    while not seen or (seen[-1]["job"], seen[-1]["type"]) != (second.first, "running"):
        seen.append(json.loads(watch.stdout.readline()))
    assert watch.poll() is None
    (tmp_path / "go").touch()
    seen += map(json.loads, watch.stdout)
    assert watch.wait() == 0
    assert [event["job"] for event in seen if event["type"] == "succeeded"] == [first.id, second.first]

    again = installation.cli("events", "--set", "s", "--until-idle", "--from", seen[0]["id"]).stdout
    assert [line.split()[0] for line in again.splitlines()] == [event["id"] for event in seen[1:]]


def test_a_closed_pipe_is_no_error_worth_words(client, start):
    array = client.submit(JobSpec(["true"], cpu=99, array=range(5000)))
    events = start("events", "--job", array.id)
    events.stdout.readline()
    events.stdout.close()
    assert (events.wait(), events.stderr.read()) == (141, b"")


@pytest.mark.parametrize("args", ["jobs --json", "run echo lost"])
def test_a_full_disk_is_a_failure_with_a_message(start, args):
    with Path("/dev/full").open("wb") as full:
        command = start(*args.split(), stdout=full)
    [message] = command.stderr.readlines()
    assert (command.wait(), b"No space left" in message) == (1, True)


def test_a_queue_from_creation_to_deletion(installation):
    assert installation.json("queue", "create", "vision", "--weight", 2)["weight"] == 2
    assert installation.cli("queue", "create", "vision", check=False).returncode == 2
    assert "weight 0.5" in installation.cli("queue", "update", "vision", "--weight", 0.5).stdout
    assert ["vision", "open", "0.5"] in [
        row.split()[:3] for row in installation.cli("queue", "list").stdout.splitlines()
    ]
    installation.cli("queue", "delete", "vision")
    assert [queue["name"] for queue in installation.json("queue", "list")] == ["default"]


@pytest.mark.parametrize("args", ["job 999999999", "logs no-such-name", "cancel", "jobs --state done"])
def test_bad_input_exits_with_2(installation, args):
    done = installation.cli(*args.split(), check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr


def test_status_and_token_are_enough_to_connect_from_elsewhere(installation, tmp_path):
    status = installation.json("status")
    assert set(status["endpoints"]) == {"grpc", "executor_grpc", "http", "metrics"}
    assert {process["name"]: process["pid"] for process in status["processes"]} == installation.pids()
    elsewhere = {"MOORAGE_HOME": str(tmp_path)}
    done = installation.cli("status", env=elsewhere, check=False)
    assert (done.returncode, "moorage up" in done.stderr) == (1, True)

    token = installation.cli("token").stdout.strip()
    remote = {**elsewhere, "MOORAGE_URL": status["endpoints"]["grpc"], "MOORAGE_TOKEN": token}
    assert status["leader"] in installation.cli("status", env=remote).stdout


def test_status_shows_the_processes_while_the_api_hangs(installation):
    api = installation.pid("api")
    os.kill(api, signal.SIGSTOP)
    try:
        done = installation.cli("status", "--json", check=False)
    finally:
        os.kill(api, signal.SIGCONT)
    status = json.loads(done.stdout)
    assert done.returncode == 1
    assert {"name": "api", "pid": api} in status["processes"]
    assert status["endpoints"]["grpc"] in status["error"]

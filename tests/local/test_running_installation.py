"""What one `moorage up` looks like from outside, and how it copes with the death of its processes."""

import os
import signal
import stat
import time

import psutil

from tests.support.waiting import wait_until

SERVICES = {"api", "scheduler", "executor-api", "ingester", "metrics"}
NAMES = {"nats", "postgres", "executor", *SERVICES}


def tokens(installation):
    return {file.name: file.read_text().strip() for file in (installation.home / "tokens").iterdir()}


def test_a_job_can_run_as_soon_as_up_returns(installation):
    status = installation.json("status")
    assert {process["name"] for process in status["processes"]} == NAMES
    assert status["capacity"] == {"cpu": 8, "memory": 8 << 30, "gpu": 2}
    assert installation.cli("run", "--", "echo", "hello").stdout == "hello\n"


def test_only_the_owner_can_read_the_state(installation):
    assert stat.S_IMODE(installation.home.stat().st_mode) == 0o700
    modes = {
        file.name: stat.S_IMODE(file.stat().st_mode) for file in (installation.home / "tokens").iterdir()
    }
    assert modes == dict.fromkeys(["api", "executor", "metrics", "nats"], 0o600)


def test_every_port_is_on_loopback(installation):
    listening = [
        connection.laddr.ip
        for pid in installation.pids().values()
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert listening == ["127.0.0.1"] * 5


def test_each_process_gets_only_its_own_secrets_and_none_on_its_command_line(installation):
    held = {}
    for name, pid in installation.pids().items():
        process = psutil.Process(pid)
        assert not any(token in " ".join(process.cmdline()) for token in tokens(installation).values())
        if name in SERVICES or name == "executor":
            environment = " ".join(process.environ().values())
            held[name] = {role for role, token in tokens(installation).items() if token in environment}

    assert held == {
        "api": {"nats", "api"},
        "scheduler": {"nats"},
        "executor-api": {"nats", "executor"},
        "ingester": {"nats"},
        "metrics": {"nats", "metrics", "api"},
        "executor": set(),
    }


def test_the_followers_of_the_log_give_way(installation):
    nicer = {name for name, pid in installation.pids().items() if psutil.Process(pid).nice() > os.nice(0)}
    assert nicer == {"ingester", "metrics"}


def test_an_idle_supervisor_never_wakes(installation):
    supervisor = psutil.Process(installation.pid("api")).parent()

    def sleeps_through_a_second():
        before = supervisor.num_ctx_switches()
        time.sleep(1.1)
        return supervisor.num_ctx_switches() == before

    assert wait_until(sleeps_through_a_second, seconds=20)


def test_a_second_up_changes_nothing(installation):
    before = installation.pids()

    assert "already up" in installation.cli("up", "--detach").stdout
    other_options = installation.cli("up", "--detach", "--cpu", "3", check=False)

    assert other_options.returncode == 1
    assert "moorage down" in other_options.stderr
    assert installation.pids() == before


def test_every_process_comes_back_after_a_kill(installation):
    job = installation.cli("run", "--detach", "--", "true").stdout.strip()
    installation.cli("wait", job)
    before = installation.pids()

    for pid in before.values():
        os.kill(pid, signal.SIGKILL)

    wait_until(lambda: {name for name, pid in installation.pids().items() if pid != before[name]} == NAMES)
    # A command gives up within seconds on an api that it has never reached.
    wait_until(lambda: installation.cli("status", check=False).returncode == 0)
    assert installation.cli("run", "--", "echo", "back").stdout == "back\n"
    assert installation.json("job", job)["state"] == "succeeded"
    assert "api was killed by signal 9" in installation.log("supervisor")

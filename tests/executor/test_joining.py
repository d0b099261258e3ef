"""Other hosts join a real installation, and a gang's ranks meet across them."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from moorage_cli.joining import systemd
from moorage_cli.local.ports import reserve_port
from moorage_cli.main import moorage
from tests.support.installation import Installation
from tests.support.waiting import wait_until

MEET = """
import os, socket, time
address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
host = os.environ["MOORAGE_SANDBOX"].split("/executor/")[0].rpartition("/")[2]
if os.environ["MOORAGE_RANK"] == "0":
    peer = socket.create_server(address).accept()[0]
else:
    while (peer := socket.socket()).connect_ex(address):
        time.sleep(0.05)
peer.sendall(f"{host}\\n".encode())
print(host, peer.makefile().readline(), end="")
"""


@pytest.fixture(scope="module")
def joined():
    """An installation with the hosts `left` and `right`, which came by its invitation."""
    with ExitStack() as held:
        started = []
        held.callback(lambda: [process.wait() for process in started])
        installation = held.enter_context(Installation())
        installation.up("--no-executor", "--executor-listen", f"127.0.0.1:{reserve_port(held)}")
        for name in ("left", "right"):
            line = installation.cli("executor", "invite", *[name] * (name == "right")).stdout.strip()
            line = line.replace("| moorage", f"| {shlex.join(installation.command)}")
            options = f"--foreground --name {name} --cpu 1 --address 127.0.0.1"
            env = {**installation.env, "MOORAGE_HOME": str(installation.folder / name)}
            started.append(subprocess.Popen(f"{line} {options}", shell=True, env=env))
        wait_until(lambda: len(installation.json("status")["executors"]) == 2)
        yield installation


def test_two_ranks_meet_at_the_rendezvous_address_across_two_hosts(joined):
    gang = joined.cli("run", "--detach", "--nodes", 2, "--", sys.executable, "-c", MEET).stdout.strip()
    joined.cli("wait", gang, "--timeout", "60s")
    heard = {joined.cli("logs", gang, "--rank", rank).stdout for rank in (0, 1)}
    assert heard == {"left right\n", "right left\n"}


def test_the_token_is_stored_privately_and_a_wrong_one_not_at_all(joined):
    invitation = joined.json("executor", "invite")
    stored = joined.folder / "left" / "executor.env"
    assert ("TOKEN=moorage_" in stored.read_text(), stored.stat().st_mode & 0o777) == (True, 0o600)
    join = "executor", "join", invitation["address"], "--foreground", "--name", "left"
    for token, words in (
        ("wrong", "does not know this token"),
        ("", "No token"),
        (invitation["token"], "There is an executor 'left' already"),
    ):
        refused = joined.cli(*join, input=token, check=False)
        assert refused.returncode
        assert words in refused.stderr
    assert not (joined.home / "executor.env").exists()
    # With the stored token it gets as far as the state folder, which is taken.
    again = joined.cli(*join, env={"MOORAGE_HOME": str(stored.parent)}, check=False)
    assert "Another executor is using" in again.stderr


def test_under_systemd_joining_installs_and_starts_a_unit(joined, tmp_path, monkeypatch):
    verify = shutil.which("systemd-analyze")
    (tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/calls\n')
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.setattr(systemd, "can_install", lambda: True)
    monkeypatch.setattr(systemd, "UNIT_FILE", unit := tmp_path / systemd.UNIT)
    monkeypatch.setattr(systemd, "ENVIRONMENT_FILE", tmp_path / "executor.env")
    invitation = joined.json("executor", "invite")
    arguments = ["executor", "join", invitation["address"], "--label", "note=50% $off"]
    assert CliRunner().invoke(moorage, arguments, input=invitation["token"]).exit_code == 0
    assert (tmp_path / "calls").read_text().split() == ["daemon-reload", "enable", "restart"]
    assert f'host --label "note=50%% $$off" --state-dir={systemd.STATE_FOLDER}\n' in unit.read_text()
    assert invitation["token"] not in unit.read_text()
    if verify:
        subprocess.run([verify, "verify", unit], check=True)


def test_a_closed_installation_says_how_to_open_it(tmp_path):
    (tmp_path / "tokens").mkdir()
    (tmp_path / "tokens" / "executor").write_text("secret")
    (tmp_path / "endpoints.json").write_text(json.dumps({"executor_grpc": "127.0.0.1:1"}))
    (tmp_path / "options.json").write_text("{}")
    result = CliRunner().invoke(moorage, ["executor", "invite"], env={"MOORAGE_HOME": str(tmp_path)})
    assert (result.exit_code, "--executor-listen" in result.output) == (1, True)

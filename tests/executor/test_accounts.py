"""Whose jobs an executor takes, and as which account it runs them."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from moorage_wire.model_pb2 import CAUSE_EXITED, CAUSE_START_FAILED, CAUSE_STOPPED
from tests.executor.scripted import ME

PASSWD = """\
root:x:0:0::/root:/bin/sh
backup:x:34:34::/:/bin/sh
ada:x:41001:41001::/home/ada:/bin/sh
bob:x:41002:41002::/home/bob:/bin/sh
"""
GROUP = "root:x:0:\nlab:x:42000:ada\n"


def wrap(executor, *wrapper):
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], check=False).returncode:
        pytest.skip("This process may not make that namespace.")
    executor.command[:0] = wrapper
    return executor


@pytest.fixture
def as_root(new_executor, tmp_path):
    """Starts an executor that sees accounts which nothing else on this host does."""
    if os.getuid():
        pytest.skip("Only root can change accounts.")
    (tmp_path / "passwd").write_text(PASSWD)
    (tmp_path / "group").write_text(GROUP)
    script = 'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/group" /etc/group && exec "$@"'

    def start(*options):
        executor = wrap(new_executor("host", *options), "unshare", "--mount", "sh", "-c", script, tmp_path)
        executor.start()
        return executor

    return start


@pytest.fixture
def not_root(new_executor):
    """Starts an executor of an ordinary user, and returns that user's name."""

    def start(*options):
        name = ME if os.getuid() else "uid-41001"
        executor = new_executor("host", *(option.format(own=name) for option in options))
        (executor if os.getuid() else wrap(executor, "unshare", "--map-user=41001")).start()
        return name

    return start


@pytest.fixture
def public():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def test_a_job_has_its_submitters_account_and_a_sandbox_even_under_a_private_home(plane, as_root):
    executor = as_root("--map-user", "lovelace=ada")
    script = """grep -E '^(Uid|Gid|Groups|CapEff)' /proc/self/status; echo $HOME $USER $LOGNAME
        touch $MOORAGE_SANDBOX/result; echo again >> /dev/stdout"""
    job = plane.shell(script, user="lovelace", working_directory=str(executor.state))
    assert [line.split() for line in plane.output(job).splitlines()] == [
        ["Uid:", *["41001"] * 4],
        ["Gid:", *["41001"] * 4],
        ["Groups:", "41001", "42000"],
        ["CapEff:", "0" * 16],
        ["/home/ada", "ada", "ada"],
        ["again"],
    ]
    (result,) = executor.state.glob("sandboxes/*/*/*/result")
    for path, mode in ((result.parent, 0o700), (Path(f"{result.parent}.stdout"), 0o600)):
        assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (41001, mode)
    assert plane.end(plane.lease("no-such-program", user="ada")).exit_code == 127


def test_a_job_can_read_nothing_of_another_user_or_of_the_executor(plane, as_root, public):
    state = public / "state"
    as_root("--state-dir", str(state))
    adas = plane.shell("echo secret > notes; pwd; sleep 600", user="ada")
    sandbox = plane.first_line(adas)
    paths = [f"{sandbox}/notes", f"{sandbox}.stdout", state, *state.iterdir(), Path(sandbox).parent]
    script = 'for path; do [ -r "$path" -o -w "$path" ] && echo "$path"; done; pwd'
    bobs = plane.lease("sh", "-c", script, "sh", *map(str, paths), user="bob", working_directory=sandbox)
    assert plane.output(bobs) == f"{Path(sandbox).parent}/{bobs}.1\n"
    plane.stop(adas)
    assert plane.end(adas)[:2] == (CAUSE_STOPPED, 143)


def test_a_new_keeper_learns_that_another_accounts_job_succeeded(plane, as_root, public):
    executor = as_root()
    job = plane.shell(f"until [ -e {public}/gate ]; do sleep 0.05; done", user="ada")
    plane.started(job)
    executor.keeper().kill()
    (public / "gate").touch()
    assert plane.end(job)[:2] == (CAUSE_EXITED, 0)


def test_root_refuses_those_without_a_persons_account_and_runs_its_own_jobs(plane, as_root):
    executor = as_root()
    for user, words in (("carol", "no account 'carol'"), ("backup", "system account"), ("", "no account")):
        end = plane.end(plane.lease("true", user=user))
        assert end.cause == CAUSE_START_FAILED
        assert words in end.detail
        assert f"--map-user {user}=ACCOUNT" in end.detail
    assert plane.output(plane.lease("id", "-u", user="root")) == "0\n"
    executor.command.append("--share-account")
    assert "would give every submitter root" in executor.refusal()[1]


def test_root_keeps_others_sandboxes_out_of_a_folder_that_they_could_swap(plane, as_root, public):
    os.chown(public, 41001, 41001)
    as_root("--state-dir", str(public / "state"))
    assert f"Others than root can change {public}" in plane.end(plane.lease("true", user="ada")).detail


def test_an_ordinary_executor_takes_only_its_own_users_jobs_and_those_mapped_to_it(plane, not_root):
    own = not_root("--map-user", "lovelace={own}")
    assert [plane.end(plane.lease("true", user=user)).exit_code for user in (own, "lovelace")] == [0, 0]
    end = plane.end(plane.lease("true", user="stranger"))
    assert end.cause == CAUSE_START_FAILED
    assert "--share-account" in end.detail


def test_a_shared_account_takes_everyones_jobs(plane, not_root):
    not_root("--share-account")
    assert plane.end(plane.lease("true", user="stranger")).exit_code == 0

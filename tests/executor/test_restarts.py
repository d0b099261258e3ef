"""Whichever of the executor, its keeper and the control plane dies, no job is lost and none runs twice."""

import os
import re
import signal
import subprocess

import psutil
import pytest

from moorage_executor.keeper.journal import Journal
from moorage_executor.keeper.messages import Attempt
from moorage_wire.model_pb2 import CAUSE_EXIT_UNKNOWN, CAUSE_EXITED, CAUSE_STOPPED, CAUSE_TIME_LIMIT, JobSpec
from tests.executor.scripted import is_running
from tests.support.waiting import wait_until


class Gated:
    """A running job that exits with `code` when told to."""

    def __init__(self, plane, folder, code, **options):
        self._gate = folder / f"gate-{code}"
        os.mkfifo(self._gate)
        self.job = plane.shell(f"echo $$; read line < {self._gate}; exit {code}", **options)
        self.process = psutil.Process(int(plane.first_line(self.job)))
        plane.started(self.job)

    def finish(self):
        self._gate.write_text("\n")
        wait_until(lambda: not is_running(self.process))


def kill(process):
    process.kill()
    wait_until(lambda: not is_running(process))


def held(hello):
    return dict(zip(hello.held.job, hello.held.ended, strict=True))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restarted_executor_learns_every_exit_code(plane, host, tmp_path, how):
    meanwhile, later = Gated(plane, tmp_path, 3), Gated(plane, tmp_path, 4)
    host.end(how)
    meanwhile.finish()
    hello = host.start()
    assert hello.instance == plane.hellos[0].instance
    assert held(hello) == {meanwhile.job: True, later.job: False}
    later.finish()
    assert [plane.end(gated.job)[:2] for gated in (meanwhile, later)] == [
        (CAUSE_EXITED, 3),
        (CAUSE_EXITED, 4),
    ]


def test_a_time_limit_holds_without_an_executor_and_the_keeper_then_leaves(plane, host):
    plane.acknowledging = False
    job = plane.shell("echo ready; sleep 600", time_limit=1)
    plane.first_line(job)
    host.end(signal.SIGKILL)
    wait_until(lambda: host.keeper() is None)
    assert held(host.start()) == {job: True}
    assert plane.end(job)[:2] == (CAUSE_TIME_LIMIT, 143)


def test_a_new_keeper_adopts_the_jobs_of_a_killed_one(plane, host, tmp_path):
    meanwhile, later = Gated(plane, tmp_path, 0), Gated(plane, tmp_path, 4)
    daemonic = plane.shell("(setsid env -i /bin/sh -c 'echo $$; exec sleep 600' &); sleep 600")
    daemon = psutil.Process(int(plane.first_line(daemonic)))
    limited = Gated(plane, tmp_path, 9, time_limit=1.5)
    host.process.send_signal(signal.SIGSTOP)
    kill(host.keeper())
    meanwhile.finish()
    host.process.send_signal(signal.SIGCONT)
    assert plane.end(meanwhile.job)[:2] == (CAUSE_EXITED, 0)
    later.finish()
    assert plane.end(later.job)[:2] == (CAUSE_EXITED, 4)
    plane.stop(daemonic)
    assert plane.end(daemonic)[:2] == (CAUSE_STOPPED, 143)
    assert not is_running(daemon)
    assert plane.end(limited.job).cause == CAUSE_TIME_LIMIT
    # No zombie is left to the executor.
    assert wait_until(lambda: psutil.Process(host.process.pid).children() == [host.keeper()])


def test_an_exit_that_nothing_saw_is_reported_as_unknown(plane, host, tmp_path):
    unseen, survivor = Gated(plane, tmp_path, 3), Gated(plane, tmp_path, 4)
    host.end(signal.SIGKILL)
    kill(host.keeper())
    unseen.finish()
    try:
        unseen.process.wait(10)
    except psutil.TimeoutExpired:
        pytest.skip("This system's init leaves zombies, so the exit status stays visible.")
    assert held(host.start())[survivor.job] is False
    assert plane.end(unseen.job)[:2] == (CAUSE_EXIT_UNKNOWN, -1)
    plane.stop(survivor.job)
    # Only since Linux 6.15 can a process always learn how another's child exited.
    old_linux = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15)
    assert plane.end(survivor.job)[:2] in [(CAUSE_STOPPED, 143), (CAUSE_STOPPED, -1 if old_linux else 143)]
    assert not is_running(survivor.process)


def test_after_a_reboot_a_recorded_pid_is_left_alone(plane, host, tmp_path):
    before = Gated(plane, tmp_path, 3)
    host.end(signal.SIGKILL)
    kill(host.keeper())
    journal = Journal(host.state / "journal")
    journal.header.boot = "an earlier boot"
    journal.rewrite()
    host.start()
    assert plane.end(before.job)[:3] == (CAUSE_EXIT_UNKNOWN, -1, "The host restarted while it ran.")
    assert is_running(before.process)


def test_the_next_owner_of_a_recorded_pid_is_never_signalled(plane, host):
    host.end()
    wait_until(lambda: host.keeper() is None)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        journal = Journal(host.state / "journal")
        overdue = Attempt(
            (7, 1), mark=1 << 61, grace_seconds=0, traceparent="", tick=1, term_at=1, pid=stranger.pid
        )
        journal.commit([overdue])
        host.start()
        assert plane.end(7).cause == CAUSE_EXIT_UNKNOWN
        assert stranger.poll() is None


def test_killing_keepers_in_the_middle_of_a_burst_runs_each_job_exactly_once(plane, host, tmp_path):
    runs = tmp_path / "runs"
    runs.touch()
    leases = plane.leases(JobSpec(command=["sh", "-c", f"echo $MOORAGE_JOB_ID >> {runs}; exit 9"]), jobs=600)
    keeper = host.keeper()
    plane.send(leases=leases)
    for progress in (1, 200, 400):
        wait_until(lambda progress=progress: runs.read_text().count("\n") >= progress)
        kill(keeper)
        keeper = wait_until(host.keeper)
    assert {plane.end(job)[:2] for job in leases.job} == {(CAUSE_EXITED, 9)}
    assert sorted(map(int, runs.read_text().split())) == list(leases.job)


def test_work_outlives_the_control_plane_and_is_reported_when_it_returns(plane, host, tmp_path):
    meanwhile, later = Gated(plane, tmp_path, 3), Gated(plane, tmp_path, 4)
    plane.down()
    meanwhile.finish()
    plane.up()
    assert held(plane.hello(2))[later.job] is False
    assert plane.end(meanwhile.job)[:2] == (CAUSE_EXITED, 3)
    assert is_running(later.process)


def test_another_incarnation_stops_and_forgets_everything(plane, host, tmp_path):
    old = Gated(plane, tmp_path, 3)
    plane.down()
    plane.incarnation = "second"
    plane.up()
    assert held(plane.hello(2)) == {}
    assert not is_running(old.process)
    assert plane.reply(plane.ask(old.job)).unknown
    # The new log may use the same number again.
    leases = plane.leases(JobSpec(command=["echo", "new"]))
    leases.job[0] = old.job
    plane.send(leases=leases)
    assert plane.output(old.job) == "new\n"


def test_the_keeper_holds_no_credentials(plane, host):
    assert not any(
        plane.token in value or "MOORAGE" in name for name, value in host.keeper().environ().items()
    )

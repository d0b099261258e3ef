import psutil
import pytest

from moorage_wire.model_pb2 import CAUSE_EXITED, CAUSE_STOPPED, CAUSE_TIME_LIMIT
from tests.executor.scripted import is_running
from tests.support.waiting import wait_until

# Each prints the pid of a child that tries to get away.
ESCAPES = {
    "background": "sleep 600 & echo $!",
    "new session": "setsid sh -c 'echo $$; exec sleep 600' &",
    "daemon without environment": "(setsid env -i /bin/sh -c 'echo $$; cd /; exec sleep 600 >&- 2>&-' &)",
    "deaf daemon": "(setsid env -i /bin/sh -c 'trap \"\" TERM; echo $$; exec sleep 600' &)",
    "without its mark": "bash -c 'ulimit -Sx unlimited; sleep 600 & echo $!'",
}


def test_a_stop_sends_term_and_lets_the_handler_finish(shared):
    job = shared.shell(
        "trap 'sleep 0.1 && echo saved; exit 7' TERM; sleep 600 & echo ready; wait", grace_seconds=600
    )
    shared.first_line(job)
    shared.stop(job)
    assert shared.end(job)[:2] == (CAUSE_STOPPED, 7)
    assert shared.output(job) == "ready\nsaved\n"


def test_kill_follows_the_grace(shared):
    job = shared.shell("trap '' TERM; echo ready; sleep 600", grace_seconds=0.1)
    shared.first_line(job)
    shared.stop(job)
    assert shared.end(job)[:2] == (CAUSE_STOPPED, 137)


def test_a_paused_job_is_woken_to_take_its_term(shared):
    job = shared.shell("echo $$; kill -STOP $$", grace_seconds=600)
    process = psutil.Process(int(shared.first_line(job)))
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
    shared.stop(job)
    assert shared.end(job)[:2] == (CAUSE_STOPPED, 143)


def test_a_time_limit_stops_the_job(shared):
    assert shared.end(shared.lease("sleep", "600", time_limit=0.1))[:2] == (CAUSE_TIME_LIMIT, 143)


def test_the_longest_time_limit_does_no_harm(shared):
    assert shared.end(shared.lease("sleep", "0.1", time_limit=3e8))[:2] == (CAUSE_EXITED, 0)


def test_a_stop_for_an_unknown_attempt_is_answered(shared):
    shared.stop(10**9)
    end = shared.end(10**9)
    assert (end.cause, end.exit_code, end.started_us) == (CAUSE_STOPPED, -1, 0)


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_a_stop_reaches_every_child_and_nobody_else(shared, escape):
    job, neighbour = (shared.shell(f"{escape}\nsleep 600", grace_seconds=0.2) for _ in range(2))
    child, neighbours_child = (psutil.Process(int(shared.first_line(j))) for j in (job, neighbour))
    shared.stop(job)
    assert shared.end(job).cause == CAUSE_STOPPED
    assert (is_running(child), is_running(neighbours_child)) == (False, True)
    shared.stop(neighbour)
    shared.end(neighbour)
    assert not is_running(neighbours_child)


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
def test_what_a_job_leaves_behind_is_gone_before_its_end_is_reported(shared, escape):
    neighbour = shared.lease("sleep", "600")
    job = shared.shell(
        f"{escape}\nuntil [ -s /proc/$$/fd/1 ]; do sleep 0.01; done; exit 5", grace_seconds=0.2
    )
    assert shared.end(job)[:2] == (CAUSE_EXITED, 5)
    assert not psutil.pid_exists(int(shared.output(job)))
    assert neighbour not in shared.ends
    shared.stop(neighbour)
    shared.end(neighbour)


def test_a_job_that_keeps_forking_is_stopped_whole(shared):
    job = shared.shell(
        "trap '' TERM; echo $$; while :; do (sleep 600 &); sleep 0.01; done", grace_seconds=0.1
    )
    keeper = psutil.Process(int(shared.first_line(job))).parent()
    shared.stop(job)
    assert shared.end(job)[:2] == (CAUSE_STOPPED, 137)
    assert keeper.children() == []

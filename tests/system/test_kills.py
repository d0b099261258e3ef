"""One installation suffers every kill in turn."""

import signal
from contextlib import suppress

import psutil
import pytest

from tests.system.inside import checked_log, kill_and_await_restart, tracebacks


@pytest.mark.parametrize(
    "name", ["nats", "postgres", "api", "scheduler", "executor-api", "ingester", "metrics", "executor"]
)
def test_killing_one_process_loses_no_job_and_runs_none_twice(installation, client, workload, name):
    workload.start_held(job_set=name)
    known_before = len(checked_log(installation).jobs) - 1
    workload.start_stream()
    kill_and_await_restart(installation, name)
    workload.await_more()
    workload.finish()
    workload.check_each_ran_once()
    assert len(checked_log(installation).jobs) == known_before + len(workload.acknowledged)
    assert {(job.state, job.attempt) for job in client.jobs(*workload.acknowledged)} == {("succeeded", 1)}
    assert not tracebacks(installation)


def test_killing_the_keeper_ends_every_job_once_and_runs_none_twice(installation, client, workload):
    held = workload.start_held()
    workload.start_stream()
    # Jobs are forked from it, and look like it until they have run their program.
    keepers = []
    for process in installation.all_processes():
        with suppress(psutil.Error):
            keepers += [process] * ("moorage_executor.keeper" in process.cmdline())
    min(keepers, key=psutil.Process.create_time).send_signal(signal.SIGKILL)
    workload.await_more()
    workload.finish()
    progress = client.wait(*workload.acknowledged, timeout=90)
    # Only the keeper could have learnt the exit codes of the jobs that it had started.
    assert {outcome.cause for outcome in progress.unsuccessful} <= {"exit-unknown"}
    runs = workload.runs()
    assert set(runs.values()) == {1} and held in runs
    assert set(workload.acknowledged) - runs.keys() <= {outcome.job for outcome in progress.unsuccessful}
    assert not checked_log(installation).unfinished

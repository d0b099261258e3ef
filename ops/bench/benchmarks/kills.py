"""kill -9 of each supervised process in turn, and of the keeper, while real jobs are submitted and run.

Each job appends its own mark to one file, so the count of runs does not rest on what Moorage says.
"""

import itertools
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from moorage import Client, JobSpec, Submission, WaitTimeout
from ops.bench.figures import NEVER, Sample
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.roles import KEEPER, roles
from ops.bench.workload import await_success
from tests.support.installation import Installation
from tests.support.waiting import wait_until

_SLOTS = 8
_JOB_SECONDS = 0.2
# A little less than the slots can take, so that jobs are at every stage of their lives and no backlog grows.
_SUBMIT_PAUSE_SECONDS = 1.25 * _JOB_SECONDS / _SLOTS
_DRAIN_SECONDS = 60


def measure(options: Options) -> Iterator[Sample]:
    with with_host_executor(f"--cpu={_SLOTS}") as (installation, client), ThreadPoolExecutor(1) as thread:
        marks, over = installation.folder / "marks", threading.Event()
        marks.touch()
        submitting = thread.submit(_keep_submitting, client, marks, over)
        try:
            recoveries = {}
            for name in [*installation.pids(), KEEPER]:
                _await_more_runs(marks, submitting)
                recoveries[name] = _kill_and_recover(installation, client, name)
        finally:
            over.set()
        acknowledged = submitting.result()
        with suppress(WaitTimeout):
            client.wait(job_set="marking", timeout=_DRAIN_SECONDS)
        succeeded = {job.id for job in client.jobs(job_set="marking", states=["succeeded"])}
        runs = Counter(map(int, marks.read_text().split()))
    lost = [job for mark, job in enumerate(acknowledged) if not runs[mark] or job.first not in succeeded]
    yield Sample("processes killed", len(recoveries))
    yield Sample("jobs acknowledged", len(acknowledged))
    yield Sample("lost: never ran, or not shown as succeeded", len(lost), target=NEVER)
    yield Sample("run more than once", sum(count > 1 for count in runs.values()), target=NEVER)
    for name, seconds in recoveries.items():
        yield Sample(f"recovery from losing {name}", seconds, "s")


def _keep_submitting(client: Client, marks: Path, over: threading.Event) -> list[Submission]:
    """Without keys, which would hide a request that took effect twice."""
    script = f'echo "$1" >> "$2"; sleep {_JOB_SECONDS}'
    specs = (
        JobSpec(["sh", "-c", script, "sh", str(mark), marks], job_set="marking") for mark in itertools.count()
    )
    acknowledged = []
    while not over.wait(_SUBMIT_PAUSE_SECONDS):
        acknowledged.append(client.submit(next(specs)))
    return acknowledged


def _await_more_runs(marks: Path, submitting: Future[list[Submission]]) -> None:
    """A kill proves something only while the workload flows."""
    wanted = marks.read_text().count("\n") + _SLOTS
    wait_until(lambda: submitting.done() or marks.read_text().count("\n") >= wanted)


def _kill_and_recover(installation: Installation, client: Client, name: str) -> float:
    """The seconds until it is back, and a new job has run and is shown as ended."""

    def current_pid() -> int | None:
        if name != KEEPER:
            return installation.pids().get(name)
        # The oldest, because a job looks like its keeper until it has started its program.
        keepers = [process for process, role in roles(installation).items() if role == KEEPER]
        return min(keepers, key=psutil.Process.create_time).pid if keepers else None

    victim, started = wait_until(current_pid), time.perf_counter()
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: current_pid() not in (None, victim))
    probe = client.submit(JobSpec(["true"], priority=1))
    await_success(client, probe)
    client.jobs(probe)
    return time.perf_counter() - started

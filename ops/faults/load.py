"""Users who submit, cancel and watch while the faults strike, and who note all that they are told."""

import itertools
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Self

from moorage import Client, Event, JobSpec, Unavailable
from ops.faults.cluster import EXECUTORS, Cluster

JOB_SET = "load"
# Appends are atomic, so the file's order is the order in which things happened.
_MARK = 'echo "{} $1 $MOORAGE_JOB_ID $MOORAGE_ATTEMPT $PWD" >> "$2"'
_LONG_JOBS_WAIT = 'until [ -e "$2.over" ]; do sleep 1; done'
# Past this many jobs that have not started, users hold back, so that recovery is not hidden by a backlog.
_BACKLOG = 30
_KINDS: dict[str, dict[str, object]] = {"array": {"array": range(3)}, "gang": {"nodes": 2}}


@dataclass
class Told:
    """By the mark that each spec has as its argument. No spec has a key, which would hide a repeat."""

    submitted: dict[int, range] = field(default_factory=dict)
    # Their submit failed, so they may or may not exist.
    in_doubt: set[int] = field(default_factory=set)
    # Jobs whose cancel was asked for.
    cancelled: set[int] = field(default_factory=set)
    watched: dict[str, list[Event]] = field(default_factory=dict)


class Load:
    def __init__(self, cluster: Cluster, random: Random, per_second: float) -> None:
        self._cluster, self._random, self._pause_seconds = cluster, random, 1 / per_second
        self.marks: Path = cluster.folder / "marks"
        self.marks.touch()
        self.told = Told(watched={"quick": [], "slow": []})
        self.slow_watcher_reads = threading.Event()
        self.slow_watcher_reads.set()
        self._numbers = itertools.count()
        self._enough = threading.Event()
        self._threads = ThreadPoolExecutor(8)
        self._client = cluster.client()
        self._users: list[Future[None]] = []

    def __enter__(self) -> Self:
        for executor in EXECUTORS:
            self._submit(_LONG_JOBS_WAIT, selectors=[f"host={executor}"])
        self._users = [self._threads.submit(self._keep_submitting) for _ in range(2)]
        # They follow for ever, so nothing must wait for their threads.
        for name in self.told.watched:
            threading.Thread(target=self._watch, args=[name, self._cluster.client()], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._enough.set()
        self._client.close()
        self._threads.shutdown(wait=False)

    def probe(self) -> Future[None]:
        """Done once a job submitted now has run, and is listed as having succeeded."""

        def run() -> None:
            while (job := self._submit("true", priority=1)) is None:
                pass
            self._client.wait(job)
            self._client.jobs(job)

        return self._threads.submit(run)

    def finish(self) -> Future[None]:
        def run() -> None:
            for user in self._users:
                user.result()
            self.marks.with_suffix(".over").touch()
            self._client.wait(job_set=JOB_SET)

        self._enough.set()
        return self._threads.submit(run)

    def _keep_submitting(self) -> None:
        while not self._enough.wait(2 * self._pause_seconds * self._random.uniform(0.5, 1.5)):
            if self._backlog() > _BACKLOG:
                continue
            kind = self._random.choices(["lone", "array", "gang", "cancelled"], [14, 2, 2, 2])[0]
            job = self._submit(f"sleep {self._random.uniform(0.1, 1.0):.2f}", **_KINDS.get(kind, {}))
            if job and kind == "cancelled":
                time.sleep(self._random.uniform(0, 0.3))
                self.told.cancelled.add(job)
                self._client.cancel(job)

    def _backlog(self) -> int:
        jobs = sum(map(len, list(self.told.submitted.values())))
        return jobs - len(self.told.cancelled) - self.marks.read_bytes().count(b"start ")

    def _submit(self, work: str, **options: object) -> int | None:
        mark, script = next(self._numbers), f"{_MARK.format('start')}; {work}; {_MARK.format('end')}"
        command = ["sh", "-c", script, "sh", str(mark), str(self.marks)]
        spec = JobSpec(command, job_set=JOB_SET, working_directory="", **options)  # type: ignore[arg-type]
        try:
            self.told.submitted[mark] = self._client.submit(spec).jobs
        except Unavailable:
            self.told.in_doubt.add(mark)
            return None
        return self.told.submitted[mark].start

    def _watch(self, name: str, client: Client) -> None:
        for event in client.events(start=1, follow=True):
            self.told.watched[name].append(event)
            if name == "slow":
                self.slow_watcher_reads.wait()
                time.sleep(0.01)

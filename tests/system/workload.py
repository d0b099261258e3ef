"""Real jobs that leave a line each time that they run, and that last for as long as a test wants."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from moorage import Client, JobSpec
from tests.support.waiting import wait_until

_RECORD = 'echo "$MOORAGE_JOB_ID" >> runs'


class Workload:
    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder = client, folder
        (folder / "runs").touch()
        self.acknowledged: list[int] = []
        self._enough = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._enough.set()
        self.release()
        self._thread.shutdown()

    def submit(self, script: str = "true", **options: object) -> int:
        spec = JobSpec(["sh", "-c", f"{_RECORD}; {script}"], working_directory=self._folder, **options)
        self.acknowledged.append(job := self._client.submit(spec).first)
        return job

    def start_held(self, before: str = "true", after: str = "true", **options: object) -> int:
        """Returns once the job runs. It goes on until `release`."""
        job = self.submit(f"{before}; until [ -e released ]; do sleep 0.1; done; {after}", **options)
        wait_until(lambda: self.runs()[job])
        return job

    def release(self) -> None:
        (self._folder / "released").touch()

    def runs(self) -> Counter[int]:
        return Counter(map(int, (self._folder / "runs").read_text().split()))

    def start_stream(self) -> None:
        """Submits short jobs in the background, until `stop_stream`."""

        def submit_until_enough() -> None:
            while not self._enough.wait(0.02):
                self.submit("sleep 0.05")

        self._stream = self._thread.submit(submit_until_enough)
        self.await_more()

    def await_more(self) -> None:
        """Returns once jobs submitted from now on have run."""
        later = len(self.acknowledged) + 3
        wait_until(lambda: self._stream.done() or self.runs().keys() & self.acknowledged[later:])
        assert not self._stream.done(), self._stream.exception()

    def stop_stream(self) -> None:
        self._enough.set()
        self._stream.result()

    def finish(self) -> None:
        self.stop_stream()
        self.release()

    def check_each_ran_once(self) -> None:
        progress = self._client.wait(*self.acknowledged, timeout=90)
        assert progress.ok, progress
        assert self.runs() == Counter(set(self.acknowledged))
        assert len(set(self.acknowledged)) == len(self.acknowledged)

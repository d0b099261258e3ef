"""Queues between an executor's stream and the log, from which batches are taken."""

from collections import deque

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_wire import executor_pb2 as protocol


class Attempts:
    """Job and attempt numbers, first in, first out."""

    def __init__(self) -> None:
        self._parts: deque[tuple[Column, Column]] = deque()

    def __bool__(self) -> bool:
        return bool(self._parts)

    def add(self, job: Column, attempt: Column) -> None:
        if job.size:
            self._parts.append((job, attempt))

    def put_back(self, job: Column, attempt: Column) -> None:
        if job.size:
            self._parts.appendleft((job, attempt))

    def take(self, most: int) -> tuple[Column, Column]:
        jobs, attempts = [], []
        while self._parts and most:
            job, attempt = self._parts.popleft()
            self.put_back(job[most:], attempt[most:])
            jobs.append(job[:most])
            attempts.append(attempt[:most])
            most -= jobs[-1].size
        if len(jobs) == 1:
            return jobs[0], attempts[0]
        return np.concatenate(jobs), np.concatenate(attempts)


def merge_reports(waiting: deque[protocol.Reports]) -> protocol.Reports:
    """Takes as many batches as make one command."""
    merged = waiting.popleft()
    while waiting and len(merged.job) + len(waiting[0].job) <= limits.REPORTS_PER_BATCH:
        if merged.ByteSize() + waiting[0].ByteSize() > limits.COMMIT_BYTES:
            break
        later = waiting.popleft()
        for entry, detail in later.detail.items():
            merged.detail[len(merged.job) + entry] = detail
        for entry, chunks in later.chunks.items():
            merged.chunks[len(merged.job) + entry].CopyFrom(chunks)
        for entry, pod in later.pods.items():
            merged.pods[len(merged.job) + entry].CopyFrom(pod)
        later.ClearField("pods")
        later.ClearField("detail")
        later.ClearField("chunks")
        merged.MergeFrom(later)
    return merged

"""The scheduler's spans: the commit that admits a traced submit, and the rounds that place its jobs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from moorage_core.columns import I8, U4, unpack
from moorage_core.decide.rounds import Round
from moorage_core.policy.rules import ACTIONS
from moorage_platform.tracing import TRACED_JOBS_PER_REQUEST, Attributes, Tracing
from moorage_wire import log_pb2 as log

# Past this many, the older half of the traced submits get no more round spans.
_SUBMITS_REMEMBERED = 100_000


class StepTimes(NamedTuple):
    decided_us: int
    committed_us: int


class JobTraces:
    def __init__(self, tracing: Tracing) -> None:
        self._tracing = tracing
        # Of each traced submit, in the order of job numbers. The arrays' unused ends are never touched.
        self._parents: list[str] = []
        self._first, self._end = np.empty((2, _SUBMITS_REMEMBERED), I8)

    def record(
        self,
        data: bytes,
        position: int,
        ran: Round | None,
        arrivals: Iterable[tuple[str, int]],
        at: StepTimes,
    ) -> None:
        """`arrivals` has the traceparent and the arrival time of each traced command in the commit."""
        commit: Attributes = {"moorage.position": position, "moorage.commit.bytes": len(data)}
        admitted = set()
        for parent, arrived_us in arrivals:
            admit = self._tracing.record("admit", parent, arrived_us, at.committed_us, commit)
            self._tracing.record("commit", admit, *at, commit)
            admitted.add(parent)
        if not (admitted or (ran and ran.placed and self._parents)):
            return
        placed: set[str] = set()
        for event in log.Commit.FromString(data).events:
            if event.traceparent and event.HasField("submitted"):
                self._remember(event.submitted, event.traceparent)
            elif event.HasField("leased"):
                placed.update(self._parents_of(event.leased))
        if ran:
            for parent in placed:
                began_us = at.decided_us - int(ran.seconds * 1e6)
                self._tracing.record("round", parent, began_us, at.decided_us, _attributes(ran))
                if parent not in admitted:
                    self._tracing.record("commit", parent, *at, commit)

    def _remember(self, submitted: log.Submitted, parent: str) -> None:
        if len(self._parents) == _SUBMITS_REMEMBERED:
            half = _SUBMITS_REMEMBERED // 2
            del self._parents[:half]
            self._first[:-half], self._end[:-half] = self._first[half:], self._end[half:]
        jobs = min(int(unpack(submitted.count, U4).sum()), TRACED_JOBS_PER_REQUEST)
        row = len(self._parents)
        self._first[row], self._end[row] = submitted.first_job, submitted.first_job + jobs
        self._parents.append(parent)

    def _parents_of(self, leased: log.Leased) -> list[str]:
        jobs = unpack(leased.job, I8)
        rows = self._first[: len(self._parents)].searchsorted(jobs, "right") - 1
        return [self._parents[row] for row in rows[(rows >= 0) & (jobs < self._end[rows])].tolist()]


def _attributes(ran: Round) -> Attributes:
    seconds = zip(ACTIONS, ran.action_seconds, strict=True)
    return {
        "moorage.position": ran.position,
        "moorage.round.placed": ran.placed,
        "moorage.round.preempted": ran.preempted,
        **{f"moorage.round.{action}_seconds": spent for action, spent in seconds if spent},
    }

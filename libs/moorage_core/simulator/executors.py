"""Executors that do as the log says, and know how long each job really takes."""

import heapq
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column, Started
from moorage_core.decide.endings import end_attempts
from moorage_core.lifecycle import MOVED, NO_EXIT_CODE
from moorage_core.simulator.control_plane import EPOCH_US, ControlPlane
from moorage_core.simulator.outcome import HealthChange
from moorage_core.simulator.workload import NEVER, Arrival
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# In place of a cause: report the start; or report nothing, but let the leader's timers look.
_STARTS, _OVERDUE = 0, -1
# How long a job lasts on a broken node.
_EATEN_AFTER_US = 1_000_000


@dataclass(slots=True)
class Run:
    """One attempt of one job."""

    job: int
    attempt: int
    node: int
    start_us: int
    end_us: int = NEVER
    cause: int = 0
    exit_code: int = 0


class Executors:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._state = plane, plane.state
        # By job number, less 1.
        self.arrivals: list[Arrival] = []
        self.runs: list[Run] = []
        self.broken_nodes: set[str] = set()
        self.health_changes: list[HealthChange] = []
        self._live: dict[int, Run] = {}
        # How long each job that was moved had run by its latest checkpoint.
        self._saved_us: dict[int, int] = {}
        # What is planned for each time, as (run, cause); and a heap of those times.
        self._due: dict[int, list[tuple[Run, int]]] = {}
        self._times_us: list[int] = []

    def next_us(self) -> int:
        while self._times_us:
            planned = self._due[self._times_us[0]]
            while planned and planned[-1][0].end_us != NEVER:
                planned.pop()
            if planned:
                return self._times_us[0]
            del self._due[heapq.heappop(self._times_us)]
        return NEVER

    def report(self) -> None:
        """All that has happened by now."""
        now_us = self._plane.now_us
        starts: list[tuple[int, ...]] = []
        ends: dict[int, tuple[int, ...]] = {}
        while self._times_us and self._times_us[0] <= now_us:
            for run, cause in self._due.pop(heapq.heappop(self._times_us)):
                if run.end_us != NEVER or cause == _OVERDUE:
                    continue
                if cause == _STARTS:
                    starts.append((run.job, run.attempt, EPOCH_US + now_us))
                elif run.job not in ends:
                    exit_code = run.exit_code if cause == model.CAUSE_EXITED else NO_EXIT_CODE
                    ends[run.job] = run.job, cause, exit_code, EPOCH_US + now_us
        for batch in _batches(starts) if starts else ():
            self._plane.draft().emit(log.Event(started=Started(*batch).event()))
        for batch in _batches([*ends.values()]) if ends else ():
            rows = self._state.jobs.rows_of(batch[0])
            end_attempts(self._plane.draft(), rows, batch[1], batch[2], batch[3], {})

    def obey(self, events: Iterable[log.Event]) -> None:
        now_us = self._plane.now_us
        # `array` unpacks a short column several times faster than NumPy does.
        for event in events:
            match event.WhichOneof("fact"):
                case "leased":
                    leased = event.leased
                    columns = array("q", leased.job), array("I", leased.attempt), array("I", leased.node)
                    for job, attempt, node in zip(*columns, strict=True):
                        self._start(Run(job, attempt, node, now_us))
                case "stopping":
                    for job in array("q", event.stopping.job):
                        if event.stopping.cause in MOVED:
                            self._checkpoint(self._live[job])
                        self._plan(
                            now_us + self.arrivals[job - 1].stop_us, self._live[job], model.CAUSE_STOPPED
                        )
                case "ended":
                    for job, cause in zip(array("q", event.ended.job), event.ended.cause, strict=True):
                        run = self._live.pop(job)
                        run.end_us, run.cause = now_us, cause
                case "health_changed" if event.health_changed.reason:
                    change = event.health_changed
                    self.health_changes += (
                        HealthChange(now_us, node, change.case.health, change.reason) for node in change.nodes
                    )

    def _checkpoint(self, run: Run) -> None:
        ran_us = self._plane.now_us - run.start_us - self.arrivals[run.job - 1].start_us
        self._saved_us[run.job] = self._saved_us.get(run.job, 0) + max(0, ran_us)

    def _start(self, run: Run) -> None:
        self.runs.append(run)
        self._live[run.job] = run
        arrival = self.arrivals[run.job - 1]
        kind, running_us = arrival.kind, run.start_us + arrival.start_us
        # Only a gang's start timeout tells a leased job from a running one, so the others save the step.
        if kind.members > 1:
            self._plan(running_us, run, _STARTS)
            if arrival.start_us:
                line = self._state.jobs.line[self._state.jobs.rows_of(np.array(run.job))]
                self._plan(run.start_us + int(self._state.lines.start_timeout_us[line]), run, _OVERDUE)
        run_us = arrival.run_us - self._saved_us.get(run.job, 0) * (arrival.run_us < NEVER)
        run.exit_code = arrival.exit_code
        if self.broken_nodes and self._state.nodes.described[run.node].name in self.broken_nodes:
            run.exit_code = 1
            self._plan(running_us + min(run_us, _EATEN_AFTER_US), run, model.CAUSE_EXITED)
        elif run_us <= kind.limit_us:
            self._plan(running_us + run_us, run, model.CAUSE_EXITED)
        else:
            self._plan(running_us + kind.limit_us, run, model.CAUSE_TIME_LIMIT)

    def _plan(self, at_us: int, run: Run, cause: int) -> None:
        if at_us in self._due:
            self._due[at_us].append((run, cause))
        elif at_us < NEVER:
            self._due[at_us] = [(run, cause)]
            heapq.heappush(self._times_us, at_us)


def _batches(rows: list[tuple[int, ...]]) -> Iterator[Column]:
    """As columns."""
    for first in range(0, len(rows), limits.REPORTS_PER_BATCH):
        yield np.array(rows[first : first + limits.REPORTS_PER_BATCH], np.int64).T

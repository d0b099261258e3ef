"""Executors that do as the log says, and know how long each job really takes."""

import heapq
import itertools
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

from moorage_core import limits
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.simulator.control_plane import EPOCH_US
from moorage_core.simulator.workload import NEVER, Arrival
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command

# In place of a cause: report the start; or report nothing, but let the leader's timers look.
_STARTS, _OVERDUE = 0, -1


@dataclass(slots=True)
class Run:
    """One attempt of one job."""

    job: int
    attempt: int
    node: int
    start_us: int
    end_us: int = NEVER
    cause: int = 0


class Executors:
    def __init__(self, state: State) -> None:
        self._state = state
        # By job number.
        self.arrivals: dict[int, Arrival] = {}
        self.runs: list[Run] = []
        self._live: dict[int, Run] = {}
        # A heap of (time, tie-break, run, cause).
        self._due: list[tuple[int, int, Run, int]] = []
        self._order = itertools.count()

    def next_us(self) -> int:
        due = self._due
        while due and due[0][2].end_us != NEVER:
            heapq.heappop(due)
        return due[0][0] if due else NEVER

    def reports(self, now_us: int) -> list[Command]:
        """Of all that has happened by now."""
        nodes = self._state.nodes
        batches: list[Command] = []
        filling: dict[int, Command] = {}
        while self.next_us() <= now_us:
            _, _, run, cause = heapq.heappop(self._due)
            if cause == _OVERDUE:
                continue
            command = filling.get(number := nodes.executor[run.node])
            if command is None or len(command.report.reports.job) == limits.REPORTS_PER_BATCH:
                executor = nodes.executor_of(run.node)
                command = filling[number] = Command(actor=f"executor:{executor.name}")
                command.report.executor, command.report.session = executor.name, executor.session
                batches.append(command)
            reports = command.report.reports
            reports.job.append(run.job)
            reports.attempt.append(run.attempt)
            reports.started_us.append(0 if cause else EPOCH_US + now_us)
            reports.ended_us.append(EPOCH_US + now_us if cause else 0)
            reports.cause.append(cast(model.Cause, cause))
            exited = cause == model.CAUSE_EXITED
            reports.exit_code.append(self.arrivals[run.job].exit_code if exited else NO_EXIT_CODE)
        return batches

    def obey(self, events: Iterable[log.Event], now_us: int) -> None:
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
                        self._plan(now_us + self.arrivals[job].stop_us, self._live[job], model.CAUSE_STOPPED)
                case "ended":
                    for job, cause in zip(array("q", event.ended.job), event.ended.cause, strict=True):
                        run = self._live.pop(job)
                        run.end_us, run.cause = now_us, cause

    def _start(self, run: Run) -> None:
        self.runs.append(run)
        self._live[run.job] = run
        arrival = self.arrivals[run.job]
        kind, running_us = arrival.kind, run.start_us + arrival.start_us
        # Only a gang's start timeout tells a leased job from a running one, so the others save the step.
        if kind.members > 1:
            self._plan(running_us, run, _STARTS)
            if arrival.start_us:
                line = self._state.jobs.line[self._state.jobs.number.searchsorted(run.job)]
                self._plan(run.start_us + int(self._state.lines.start_timeout_us[line]), run, _OVERDUE)
        if arrival.run_us <= kind.limit_us:
            self._plan(running_us + arrival.run_us, run, model.CAUSE_EXITED)
        else:
            self._plan(running_us + kind.limit_us, run, model.CAUSE_TIME_LIMIT)

    def _plan(self, at_us: int, run: Run, cause: int) -> None:
        if at_us < NEVER:
            heapq.heappush(self._due, (at_us, next(self._order), run, cause))

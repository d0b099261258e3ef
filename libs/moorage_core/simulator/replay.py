"""Runs a workload through time. All ends and arrivals of an instant are applied, and then one round runs."""

from collections import defaultdict, deque
from collections.abc import Callable
from functools import cache
from operator import attrgetter

import numpy as np

from moorage_core import limits
from moorage_core.errors import MoorageError
from moorage_core.lifecycle import STATE_NAMES, describe_end
from moorage_core.simulator.control_plane import ControlPlane
from moorage_core.simulator.executors import Executors
from moorage_core.simulator.outcome import REFUSED, Attempts, Fate, Outcome
from moorage_core.simulator.workload import NEVER, Fault, Workload
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest

# Called now and then with the fraction of the work that is done.
OnProgress = Callable[[float], object]
PROGRESS_EVERY = 256

# A gang counts as being in the first of these that any of its members is in.
_TELLING_FIRST = (
    model.FAILED,
    model.RUNNING,
    model.LEASED,
    model.QUEUED,
    model.PREEMPTED,
    model.SUCCEEDED,
    model.CANCELLED,
)
_TELLS = np.argsort([model.JOB_STATE_UNSPECIFIED, *_TELLING_FIRST])


def replay(
    workload: Workload, policy: ApplyPolicyRequest, on_progress: OnProgress = lambda _: None
) -> Outcome:
    return _Replay(workload, policy).run(on_progress)


class _Replay:
    def __init__(self, workload: Workload, policy: ApplyPolicyRequest) -> None:
        self._workload = workload
        self._plane = ControlPlane(workload, policy)
        self._executors = Executors(self._plane)
        self._arrivals = sorted(workload.arrivals, key=lambda arrival: arrival.at_us)
        self._incidents = deque(sorted(workload.incidents, key=lambda incident: incident.at_us))
        # For each arrival so far, its first job; or 0, and an entry in `_refusals`.
        self._first_jobs: list[int] = []
        self._refusals: dict[int, str] = {}
        self._named: defaultdict[str, list[int]] = defaultdict(list)
        self._has_timers = bool(workload.incidents) or any(arrival.start_us for arrival in self._arrivals)

    def run(self, on_progress: OnProgress) -> Outcome:
        until_us, now_us, instants = self._workload.until_us, 0, 0
        while (next_us := self._next_us()) <= until_us and next_us < NEVER:
            if not self._has_future():
                break
            now_us = next_us
            self._live_through(now_us)
            instants += 1
            if instants % PROGRESS_EVERY == 0:
                on_progress(min(len(self._executors.runs), len(self._first_jobs)) / len(self._arrivals))
        goes_on = until_us < NEVER and self._plane.state.unfinished_jobs()
        return self._outcome(until_us if goes_on else now_us)

    def _has_future(self) -> bool:
        """The reviews of nodes may go on after the last job, and would only lengthen the outcome."""
        state = self._plane.state
        if not state.reliability.has_failures:
            return True
        return bool(self._incidents or len(self._first_jobs) < len(self._arrivals) or state.unfinished_jobs())

    def _next_us(self) -> int:
        arrived = len(self._first_jobs)
        return min(
            self._arrivals[arrived].at_us if arrived < len(self._arrivals) else NEVER,
            self._incidents[0].at_us if self._incidents else NEVER,
            self._executors.next_us(),
            self._plane.wake_us(),
        )

    def _live_through(self, now_us: int) -> None:
        plane, arrivals = self._plane, self._arrivals
        plane.now_us = now_us
        self._executors.report()
        # After the reports, so that a start at its very deadline is in time.
        if self._has_timers:
            plane.fire_timers()
        while self._incidents and self._incidents[0].at_us <= now_us:
            _, action, origin = self._incidents.popleft()
            if isinstance(action, Fault):
                broken = self._executors.broken_nodes
                (broken.add if action.is_broken else broken.discard)(action.node)
            elif not isinstance(action, str):
                plane.send([action(plane.state)], origin)
            elif self._named[action]:
                plane.cancel(self._named[action])
        while (index := len(self._first_jobs)) < len(arrivals) and arrivals[index].at_us <= now_us:
            self._submit(index)
        self._executors.obey(plane.settle())

    def _submit(self, index: int) -> None:
        """With the like arrivals that follow it at once, as one request."""
        arrivals, arrival, stop = self._arrivals, self._arrivals[index], index + 1
        members = arrival.kind.members
        end = min(len(arrivals), index + limits.SPECS_PER_REQUEST // members)
        while stop < end and arrivals[stop] == arrival:
            stop += 1
        try:
            first = self._plane.submit(arrival.kind, stop - index)
        except MoorageError as refusal:
            self._refusals |= dict.fromkeys(range(index, stop), str(refusal))
            self._first_jobs += [0] * (stop - index)
            return
        jobs = range(first, first + (stop - index) * members)
        self._first_jobs += jobs[::members]
        self._executors.arrivals += [arrival] * len(jobs)
        if self._incidents:
            self._named[arrival.name] += jobs[::members]

    def _outcome(self, end_us: int) -> Outcome:
        state, resource = self._plane.state, self._workload.main_resource()
        runs = self._executors.runs
        job, node, start_us, ended_us, cause = (
            np.fromiter(map(attrgetter(name), runs), np.int64, len(runs))
            for name in ("job", "node", "start_us", "end_us", "cause")
        )
        rows, admitted = state.jobs.rows_of(job), np.flatnonzero(self._first_jobs)
        member = state.jobs.member[rows]
        fate = admitted[np.array(self._first_jobs)[admitted].searchsorted(job - member)]
        amount = state.requests_of(rows)[:, state.resources.numbers[resource]]
        return Outcome(
            self._fates(),
            Attempts(fate, member, node, start_us, np.minimum(ended_us, end_us), cause, amount),
            [described.name for described in state.nodes.described],
            resource,
            self._workload.capacity(resource),
            end_us,
            self._executors.health_changes,
        )

    def _fates(self) -> list[Fate]:
        jobs = self._plane.state.jobs
        # For each group, the row that tells most: by state, and then with a cause of its own.
        keys = jobs.cause == model.CAUSE_GANG_FAILED, _TELLS[jobs.state], jobs.number - jobs.member
        telling = np.lexsort(keys)[jobs.member == 0]
        waiting = jobs.number[telling[jobs.state[telling] == model.QUEUED]].tolist()
        held_by = iter(self._plane.reasons(waiting))
        ends = zip(
            *(column[telling].tolist() for column in (jobs.state, jobs.cause, jobs.exit_code)), strict=True
        )
        fates, describe = [], cache(describe_end)
        for index, (first, arrival) in enumerate(zip(self._first_jobs, self._arrivals, strict=False)):
            if first:
                state, cause, exit_code = next(ends)
                name = STATE_NAMES[model.RUNNING if state == model.LEASED else state]
                reason = next(held_by) if state == model.QUEUED else describe(cause, exit_code)
            else:
                name, reason = REFUSED, self._refusals[index]
            fates.append(Fate(arrival.name, arrival.kind.queue, arrival.at_us, name, reason))
        return fates

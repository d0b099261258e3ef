"""Follows each attempt from its record in the journal to the end of its last process."""

import os
import random
import select
import signal
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from moorage_executor.keeper import processes
from moorage_executor.keeper.census import Census
from moorage_executor.keeper.journal import Journal
from moorage_executor.keeper.layout import Sandboxes
from moorage_executor.keeper.messages import Attempt, Ending, Key, Launch
from moorage_executor.keeper.processes import Process
from moorage_executor.keeper.spawn import StartFailure, spawn, was_spawned

# Between looks at a process that no pidfd can watch, and at one that has survived KILL.
_LOOK_AGAIN_SECONDS = 0.25
# Well under the usual limit of 1,024 descriptors.
_MOST_PIDFDS = 900


@dataclass(slots=True, eq=False)
class _Run:
    """An attempt that may still have processes."""

    attempt: Attempt
    # An earlier keeper spawned it, so its processes are not this one's descendants.
    adopted: bool = False
    # Its processes at the last census, and the pids that have had their TERM.
    members: Sequence[Process] = ()
    terminated: frozenset[int] = frozenset()
    pidfd: int | None = None
    looked_empty: bool = False


class Supervisor:
    def __init__(self, state: Path, journal: Journal, poller: select.epoll) -> None:
        self.environment: dict[str, str] = {}
        # Attempts that the executor has not heard the latest of.
        self.started: dict[Key, Attempt] = {}
        self.ended: list[Attempt] = []
        self._state = state
        self._journal = journal
        self._poller = poller
        self._sandboxes = Sandboxes(state, journal.header.incarnation)
        self._runs: dict[Key, _Run] = {}
        self._by_main_pid: dict[int, _Run] = {}
        self._by_pidfd: dict[int, _Run] = {}
        # When each run next needs a look, on the monotonic clock.
        self._due: dict[_Run, float] = {}

    @property
    def idle(self) -> bool:
        return not self._runs

    def next_due(self) -> float | None:
        return min(self._due.values(), default=None)

    def recover(self) -> None:
        """Adopts what an earlier keeper left running."""
        header, boot = self._journal.header, processes.boot_id()
        unfinished = [attempt for attempt in self._journal.attempts.values() if not attempt.ended_us]
        for attempt in unfinished:
            if header.boot != boot:
                _lose(attempt, "The host restarted while it ran.")
                attempt.ended_us = _now_us()
            elif attempt.pid or was_spawned(self._sandboxes.sandbox(attempt.key)):
                run = self._runs[attempt.key] = _Run(attempt, adopted=True)
                self._due[run] = 0.0
            else:
                # It never started, so it may be launched again.
                del self._journal.attempts[attempt.key]
        if unrecorded := [run.attempt for run in self._runs.values() if not run.attempt.pid]:
            census = Census(unrecorded)
            for attempt in unrecorded:
                if main := census.unrecorded_main(attempt):
                    attempt.pid, attempt.tick = main.pid, main.born_tick
        header.boot = boot
        self._journal.rewrite()

    def join(self, incarnation: str) -> None:
        self._journal.attempts.clear()
        self._journal.header.incarnation = incarnation
        self._journal.rewrite()
        self._sandboxes = Sandboxes(self._state, incarnation)

    def launch(self, launches: Sequence[Launch]) -> None:
        fresh = [launch for launch in launches if launch.key not in self._journal.attempts]
        tick, now = processes.current_tick(), _now_us()
        attempts = [
            Attempt(
                launch.key,
                mark=random.getrandbits(61) | 1 << 61,
                grace_seconds=launch.grace_seconds,
                traceparent=launch.traceparent,
                tick=tick,
                term_at=_time_limit_at(launch),
                started_us=now,
            )
            for launch in fresh
        ]
        try:
            self._journal.commit(attempts)
        except OSError as error:
            for attempt in attempts:
                self._fail(attempt, StartFailure(f"Cannot write to {self._state}: {error.strerror}."))
            return
        for launch, attempt in zip(fresh, attempts, strict=True):
            self._spawn(launch, attempt)
        processes.wear_mark(None)
        os.chdir("/")

    def stop(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if (run := self._runs.get(key)) and not run.attempt.kill_at:
                self._begin_stop(run, "stopped")

    def reap(self) -> None:
        while exited := _exited_child():
            if run := self._by_main_pid.pop(exited.si_pid, None):
                _record_exit(run.attempt, exited.si_status * (1 if exited.si_code == os.CLD_EXITED else -1))
                if run.members or self._may_have_leftovers(run):
                    self._begin_stop(run, None)
                else:
                    self._finish(run)
            # Last, because a zombie keeps its status for the next keeper until the journal has it.
            os.waitpid(exited.si_pid, 0)

    def notice_exit(self, pidfd: int) -> None:
        if run := self._by_pidfd.get(pidfd):
            self._due[run] = 0.0

    def tend(self) -> None:
        """Enforces time limits, sends signals, and notices when an attempt has no process left."""
        clock = time.monotonic()
        if due := [run for run, at in self._due.items() if at <= clock]:
            census = Census([run.attempt for run in self._runs.values()])
            for run in due:
                self._look_at(run, census)

    def _spawn(self, launch: Launch, attempt: Attempt) -> None:
        processes.wear_mark(attempt.mark)
        attempt.started_us = _now_us()
        try:
            attempt.pid = spawn(launch, self.environment, self._sandboxes.sandbox(launch.key))
        except FileExistsError:
            _lose(attempt, "This attempt has run here before, so it was not started again.")
            self._close(attempt)
        except StartFailure as failure:
            self._fail(attempt, failure)
        except ValueError as error:
            self._fail(attempt, StartFailure(f"Its command or environment is malformed: {error}."))
        else:
            attempt.tick, attempt.term_at = processes.current_tick(), _time_limit_at(launch)
            self._journal.note(attempt)
            self.started[attempt.key] = attempt
            run = self._runs[attempt.key] = self._by_main_pid[attempt.pid] = _Run(attempt)
            if attempt.term_at:
                self._due[run] = attempt.term_at

    def _may_have_leftovers(self, run: _Run) -> bool:
        """Whatever outlives a main process is the keeper's child by now, or descends from one."""
        strays = processes.own_children().difference(self._by_main_pid, (run.attempt.pid,))
        if not strays:
            return False
        other_marks = {other.attempt.mark for other in self._runs.values() if other is not run}
        return any(processes.mark_of(stray) not in other_marks for stray in strays)

    def _begin_stop(self, run: _Run, ending: Ending | None) -> None:
        attempt = run.attempt
        attempt.ending = attempt.ending or ending
        attempt.kill_at = attempt.kill_at or time.monotonic() + attempt.grace_seconds
        self._journal.note(attempt)
        self._due[run] = 0.0

    def _look_at(self, run: _Run, census: Census) -> None:
        attempt, clock = run.attempt, time.monotonic()
        main = census.main(attempt)
        if run.adopted and not attempt.main_exited and (main is None or main.zombie):
            self._learn_adopted_exit(run, main)
        if not attempt.kill_at and 0 < attempt.term_at <= clock:
            self._begin_stop(run, "time_limit")
        run.members = census.members(attempt, run.members)
        if attempt.main_exited and not run.members:
            # A census can miss a process whose parent forked and exited meanwhile, unless we reap that.
            if run.looked_empty or not run.adopted:
                self._finish(run)
            run.looked_empty = True
            return
        run.looked_empty = False
        if attempt.kill_at:
            _signal_members(run, kill=attempt.kill_at <= clock)
        due = attempt.kill_at or attempt.term_at
        awaited = run.members[0] if attempt.main_exited else main if run.adopted else None
        if (awaited and not self._watch(run, awaited)) or 0 < due <= clock:
            due = clock + _LOOK_AGAIN_SECONDS
        if due:
            self._due[run] = due
        else:
            del self._due[run]

    def _learn_adopted_exit(self, run: _Run, zombie: Process | None) -> None:
        status = processes.foreign_wait_status(zombie, run.pidfd)
        if status is None:
            _lose(run.attempt, "It ended while neither its executor nor its keeper could see how.")
        else:
            _record_exit(run.attempt, os.waitstatus_to_exitcode(status))
        self._begin_stop(run, None)

    def _watch(self, run: _Run, process: Process) -> bool:
        # Opened first: if the process has just been collected, only the old pidfd knows its status.
        if len(self._by_pidfd) >= _MOST_PIDFDS or (pidfd := processes.open_pidfd(process)) is None:
            return False
        self._unwatch(run)
        run.pidfd, self._by_pidfd[pidfd] = pidfd, run
        self._poller.register(pidfd, select.EPOLLIN | select.EPOLLONESHOT)
        return True

    def _unwatch(self, run: _Run) -> None:
        if run.pidfd is not None:
            del self._by_pidfd[run.pidfd]
            os.close(run.pidfd)

    def _finish(self, run: _Run) -> None:
        del self._runs[run.attempt.key]
        self._due.pop(run, None)
        self._unwatch(run)
        self._close(run.attempt)

    def _fail(self, attempt: Attempt, failure: StartFailure) -> None:
        attempt.ending, attempt.exit_code, attempt.detail = "start_failed", failure.exit_code, str(failure)
        attempt.started_us = 0
        self._close(attempt)

    def _close(self, attempt: Attempt) -> None:
        attempt.ended_us = max(_now_us(), attempt.started_us)
        self._journal.note(attempt)
        self.started.pop(attempt.key, None)
        self.ended.append(attempt)


def _signal_members(run: _Run, kill: bool) -> None:
    if kill:
        for process in run.members:
            processes.send_signal(process, signal.SIGKILL)
        return
    # After the first TERM only new orphans get one, so that a handler's own commands may finish.
    pids = frozenset(process.pid for process in run.members)
    targets = [
        p for p in run.members if not run.terminated or not (p.pid in run.terminated or p.parent in pids)
    ]
    # Parents first: a shell whose child ended first could exit before its own handler ran.
    for process in sorted(targets, key=lambda process: (process.born_tick, process.pid)):
        processes.send_signal(process, signal.SIGTERM, signal.SIGCONT)
    run.terminated |= {process.pid for process in targets}


def _exited_child() -> os.waitid_result | None:
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return None


def _record_exit(attempt: Attempt, code: int) -> None:
    """A negative code is the number of a signal."""
    attempt.main_exited = True
    attempt.exit_code = code if code >= 0 else 128 - code
    attempt.ending = attempt.ending or ("exited" if code >= 0 else "signalled")


def _lose(attempt: Attempt, detail: str) -> None:
    attempt.main_exited = True
    if attempt.ending is None:
        attempt.ending, attempt.detail = "unknown", detail


def _time_limit_at(launch: Launch) -> float:
    return launch.time_limit_seconds and time.monotonic() + launch.time_limit_seconds


def _now_us() -> int:
    return time.time_ns() // 1000

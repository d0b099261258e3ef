"""Follows each attempt from its record in the journal to the end of its last process."""

import math
import os
import random
import select
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

from moorage_executor.keeper import processes, usage
from moorage_executor.keeper.census import Census
from moorage_executor.keeper.journal import Journal
from moorage_executor.keeper.layout import Sandboxes
from moorage_executor.keeper.messages import Attempt, Ending, Key, Launch
from moorage_executor.keeper.news import News
from moorage_executor.keeper.ports import PORTS, free_ports
from moorage_executor.keeper.processes import Process
from moorage_executor.keeper.spawn import Spawner, StartFailure, was_spawned

# Between looks at a process that no pidfd can watch, and at one that has survived KILL.
_LOOK_AGAIN_SECONDS = 0.25
# Well under the usual limit of 1,024 descriptors.
_MOST_PIDFDS = 900
# A job gets its CPU weight at the first whole second after this age, so that many share one census.
_WEIGH_AFTER_SECONDS = 0.5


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
    # Most jobs end before their cgroup is made, and are spared the look for it.
    has_cgroup: bool = False


class Supervisor:
    def __init__(self, state: Path, journal: Journal, poller: select.epoll) -> None:
        self.environment: dict[str, str] = {}
        self.news = News()
        self._state = state
        self._journal = journal
        self._poller = poller
        self._sandboxes = Sandboxes(state, journal.header.incarnation)
        self._runs: dict[Key, _Run] = {}
        self._by_main_pid: dict[int, _Run] = {}
        self._by_pidfd: dict[int, _Run] = {}
        # When each run next needs a look, on the monotonic clock.
        self._due: dict[_Run, float] = {}
        # When to move the processes of runs that were started outside their cgroups, earliest first.
        self._unweighed: dict[_Run, float] = {}
        self._spawner = Spawner()

    @property
    def idle(self) -> bool:
        return not self._runs

    def seconds_left(self) -> float:
        """Until a run needs a look, or news is due."""
        due = min([*self._due.values(), *islice(self._unweighed.values(), 1)], default=math.inf)
        return min(max(0.0, due - time.monotonic()), self.news.seconds_left(now_us()))

    def recover(self) -> None:
        """Adopts what an earlier keeper left running."""
        header, boot = self._journal.header, processes.boot_id()
        unfinished = [attempt for attempt in self._journal.attempts.values() if not attempt.ended_us]
        for attempt in unfinished:
            if header.boot != boot:
                _lose(attempt, "The host restarted while it ran.")
                attempt.ended_us = now_us()
            elif attempt.pid or was_spawned(self._sandboxes.sandbox(attempt.key)):
                run = self._runs[attempt.key] = _Run(attempt, adopted=True, has_cgroup=True)
                self._due[run] = 0.0
                self._weigh_later(run)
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

    def launch(self, launches: Sequence[Launch], between: Callable[[], None]) -> None:
        """Calls `between` before each start."""
        fresh = [launch for launch in launches if launch.key not in self._journal.attempts]
        tick, now = processes.current_tick(), now_us()
        attempts = [
            Attempt(
                launch.key,
                mark=random.getrandbits(61) | 1 << 61,
                grace_seconds=launch.grace_seconds,
                traceparent=launch.traceparent,
                tick=tick,
                term_at=_time_limit_at(launch),
                started_us=now,
                cgroup=launch.cgroup,
            )
            for launch in fresh
        ]
        try:
            self._journal.commit(attempts)
        except OSError as error:
            for attempt in attempts:
                self._fail(attempt, StartFailure(f"Cannot write to {self._state}: {error.strerror}."))
            return
        for index, (launch, attempt) in enumerate(zip(fresh, attempts, strict=True)):
            self.news.unspawned = len(fresh) - index
            between()
            self._spawn(launch, attempt)
        self.news.unspawned = 0
        processes.wear_mark(None)
        os.chdir("/")

    def stop(self, keys: Iterable[Key]) -> None:
        for key in keys:
            if (run := self._runs.get(key)) and not run.attempt.kill_at:
                self._begin_stop(run, "stopped")

    def kill(self, verdicts: Iterable[tuple[Key, str]]) -> None:
        for key, reason in verdicts:
            if run := self._runs.get(key):
                if run.attempt.ending is None:
                    run.attempt.detail = reason
                run.attempt.kill_at = time.monotonic()
                self._begin_stop(run, "killed")

    def renew_limits(self) -> None:
        """To restart the unit, an older systemd needs the controllers turned off, which erases them."""
        for run in self._runs.values():
            if run.has_cgroup and run.attempt.cgroup and run.attempt.cgroup.unified:
                with suppress(OSError):
                    run.attempt.cgroup.create()

    def reap(self) -> None:
        while exited := _exited_child():
            if run := self._by_main_pid.pop(exited.si_pid, None):
                self._reap_main(run, exited)
                continue
            mark = processes.mark_of(exited.si_pid)
            used = os.wait4(exited.si_pid, 0)[2]
            if run := next((run for run in self._runs.values() if run.attempt.mark == mark), None):
                usage.add_process(run.attempt, used)

    def notice_exit(self, pidfd: int) -> None:
        if run := self._by_pidfd.get(pidfd):
            self._due[run] = 0.0

    def tend(self) -> None:
        """Enforces time limits, sends signals, and notices when an attempt has no process left."""
        clock = time.monotonic()
        due = [run for run, at in self._due.items() if at <= clock]
        unweighed = list(takewhile(lambda run: self._unweighed[run] <= clock, self._unweighed))
        if due or unweighed:
            census = Census([run.attempt for run in self._runs.values()])
            for run in unweighed:
                self._weigh(run, census)
            for run in due:
                self._look_at(run, census)

    def _spawn(self, launch: Launch, attempt: Attempt) -> None:
        processes.wear_mark(attempt.mark)
        attempt.started_us = now_us()
        try:
            self._give_ports(launch, attempt)
            attempt.pid = self._spawner.spawn(launch, self.environment, self._sandboxes.sandbox(launch.key))
        except FileExistsError:
            _lose(attempt, "This attempt has run here before, so it was not started again.")
            self._close(attempt)
        except StartFailure as failure:
            self._fail(attempt, failure)
        else:
            attempt.tick, attempt.term_at = processes.current_tick(), _time_limit_at(launch)
            self._journal.note(attempt)
            self.news.add_start(attempt)
            run = self._runs[attempt.key] = self._by_main_pid[attempt.pid] = _Run(attempt)
            run.has_cgroup = bool(attempt.cgroup and attempt.cgroup.needed_at_start)
            if attempt.term_at:
                self._due[run] = attempt.term_at
            self._weigh_later(run)

    def _give_ports(self, launch: Launch, attempt: Attempt) -> None:
        if launch.port_count:
            promised = {port for run in self._runs.values() for port in run.attempt.ports}
            attempt.ports = tuple(free_ports(launch.port_count, promised))
            if len(attempt.ports) < launch.port_count:
                raise StartFailure(
                    f"Only {len(attempt.ports)} ports from {PORTS[0]} to {PORTS[-1]} are free. Ask for fewer."
                )
            launch.environment.update({f"PORT{index}": str(port) for index, port in enumerate(attempt.ports)})

    def _weigh_later(self, run: _Run) -> None:
        if run.attempt.cgroup and not run.attempt.cgroup.needed_at_start:
            self._unweighed[run] = math.ceil(time.monotonic() + _WEIGH_AFTER_SECONDS)

    def _weigh(self, run: _Run, census: Census) -> None:
        del self._unweighed[run]
        if cgroup := run.attempt.cgroup:
            run.has_cgroup = True
            with suppress(OSError):
                cgroup.create()
                if cgroup.admit(p.pid for p in census.members(run.attempt, run.members) if not p.zombie):
                    # One of them may have forked since the census.
                    self._weigh_later(run)

    def _reap_main(self, run: _Run, exited: os.waitid_result) -> None:
        attempt = run.attempt
        _record_exit(attempt, exited.si_status * (1 if exited.si_code == os.CLD_EXITED else -1))
        if attempt.exit_code and (failure := self._spawner.failure_of(attempt.pid)):
            _record_failure(attempt, failure)
        # First, because a zombie keeps its status for the next keeper until the journal has it.
        self._journal.note(attempt)
        usage.add_process(attempt, os.wait4(attempt.pid, 0)[2])
        if run.members or self._may_have_leftovers(run):
            self._begin_stop(run, None)
        else:
            self._finish(run)

    def _may_have_leftovers(self, run: _Run) -> bool:
        """Whatever outlives a main process is the keeper's child by now, or descends from one."""
        strays = processes.own_children().difference(self._by_main_pid)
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
        self._unweighed.pop(run, None)
        if run.has_cgroup:
            usage.settle_cgroup(run.attempt)
        self._close(run.attempt)

    def _fail(self, attempt: Attempt, failure: StartFailure) -> None:
        _record_failure(attempt, failure)
        self._close(attempt)

    def _close(self, attempt: Attempt) -> None:
        attempt.ended_us = max(now_us(), attempt.started_us)
        self._journal.note(attempt)
        self.news.add_end(attempt)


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


def _record_failure(attempt: Attempt, failure: StartFailure) -> None:
    attempt.ending, attempt.exit_code, attempt.detail = "start_failed", failure.exit_code, str(failure)
    attempt.started_us = 0


def _lose(attempt: Attempt, detail: str) -> None:
    attempt.main_exited = True
    if attempt.ending is None:
        attempt.ending, attempt.detail = "unknown", detail


def _time_limit_at(launch: Launch) -> float:
    return launch.time_limit_seconds and time.monotonic() + launch.time_limit_seconds


def now_us() -> int:
    return time.time_ns() // 1000

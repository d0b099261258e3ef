"""Which of the host's processes belong to which attempt."""

import os
from collections import defaultdict
from collections.abc import Collection

from moorage_executor.keeper.messages import Attempt
from moorage_executor.keeper.processes import Process, all_processes, mark_of


class Census:
    """One look at every process. It takes milliseconds, so a job that leaves nothing behind needs none."""

    def __init__(self, live: Collection[Attempt], keeper: int = 0) -> None:
        self._keeper = keeper or os.getpid()
        self._alone = len(live) == 1
        self._by_pid = {process.pid: process for process in all_processes() if process.pid != self._keeper}
        self._children: dict[int, list[Process]] = defaultdict(list)
        self._marked: dict[int | None, list[Process]] = defaultdict(list)
        marks = {attempt.mark for attempt in live}
        for process in self._by_pid.values():
            self._children[process.parent].append(process)
            if (mark := mark_of(process.pid)) in marks:
                self._marked[mark].append(process)
            elif process.parent == self._keeper:
                # Some job's, though it has shed the mark.
                self._marked[None].append(process)

    def main(self, attempt: Attempt) -> Process | None:
        process = self._by_pid.get(attempt.pid)
        return process if process and process.born_tick <= attempt.tick else None

    def unrecorded_main(self, attempt: Attempt) -> Process | None:
        """For an attempt whose keeper died between spawning it and noting the pid."""
        # That keeper wore the mark too, but was born earlier.
        leaders = [
            p for p in self._marked[attempt.mark] if p.session == p.pid and p.born_tick >= attempt.tick
        ]
        return min(leaders, key=lambda process: (process.born_tick, process.pid), default=None)

    def members(self, attempt: Attempt, seen_before: Collection[Process]) -> list[Process]:
        """Its processes, oldest first.

        The keeper's own zombies count: one of them may have forked after this census listed the pids.
        """
        pending = [*self._marked[attempt.mark], *filter(None, [self.main(attempt)])]
        pending += [stray for stray in self._marked[None] if self._alone or stray.session == attempt.pid]
        if attempt.cgroup:
            pending += filter(None, map(self._by_pid.get, attempt.cgroup.pids()))
        for earlier in seen_before:
            if (process := self._by_pid.get(earlier.pid)) and process.born_tick == earlier.born_tick:
                pending.append(process)
        found: set[Process] = set()
        while pending:
            if (process := pending.pop()) not in found:
                found.add(process)
                pending += self._children[process.pid]
        members = [process for process in found if not process.zombie or process.parent == self._keeper]
        return sorted(members, key=lambda process: process.born_tick)

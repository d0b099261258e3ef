"""Opens the gates of jobs whose dependencies are met, and ends those whose dependencies never can be."""

from collections import defaultdict, deque

import numpy as np

from moorage_core.columns import I8, U1, Column, pack
from moorage_core.decide.changes import gate
from moorage_core.draft import SCHEDULER, Draft
from moorage_core.jobs import is_final
from moorage_core.locality.checks import READING
from moorage_core.locality.consumers import Consumers, fail_with_step
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# The first job, and how many.
Parents = tuple[int, int]

# Dependencies settled in one commit. A longer chain of failures goes on in the next.
_PER_STEP = 10_000


class Resolver:
    """An index derived from the state. Each range of parents watches one of its unfinished jobs."""

    def __init__(self, state: State) -> None:
        self._state, self._consumers = state, Consumers(state)
        self._start_afresh()

    def has_work(self) -> bool:
        state = self._state
        is_due = bool(self._due or state.ended_jobs) or self._version() != (self._indexed_at, self._rows)
        return is_due or self._consumers.has_work()

    def settle(self, draft: Draft) -> None:
        state = self._state
        if self._version()[0] != self._indexed_at:
            self._start_afresh()
        self._index_new_rows()
        for numbers in state.ended_jobs or ():
            self._wake(numbers)
        # Within this step, the rows that are about to be cancelled.
        doomed = np.zeros(state.jobs.size if self._due else 0, bool)
        free: list[int] = []
        blames: list[tuple[int, int, int]] = []
        settled = 0
        while self._due and settled < _PER_STEP:
            parents = self._due.popleft()
            settled += 1 + self._look_at(parents, doomed, free, blames)
        draft.actor, draft.traceparent = SCHEDULER, ""
        if blames:
            self._cancel(draft, blames)
        if others := [one for one in free if one not in self._readers]:
            gate(draft, self._gated_rows(np.array(others)), log.GATE_DEPENDENCIES, closed=False)
        # With nothing waited for, nobody needs to hear of ends.
        state.ended_jobs = [] if self._watchers else None
        self._consumers.settle(draft, [one for one in free if one in self._readers])
        self._readers.difference_update(free, (dependant for dependant, *_ in blames))

    def _version(self) -> tuple[tuple[int, int], int]:
        return (self._state.reruns, self._state.renumberings), self._state.dependencies.size

    def _start_afresh(self) -> None:
        self._indexed_at, self._rows = self._version()[0], 0
        self._dependants: dict[Parents, list[tuple[int, int]]] = {}
        self._watchers: defaultdict[int, list[Parents]] = defaultdict(list)
        self._unmet: dict[int, int] = {}
        self._due: deque[Parents] = deque()
        # The dependants that read chunks, and those whose own step is what has failed.
        self._readers, self._let_down = set[int](), set[int]()
        self._consumers.start_afresh()

    def _index_new_rows(self) -> None:
        table = self._state.dependencies
        rows, self._rows = np.arange(self._rows, table.size), table.size
        if not rows.size:
            return
        waiting = self._gated_rows(table.dependant[rows])
        jobs = self._state.jobs
        rows = rows[np.isin(table.dependant[rows], jobs.number[waiting] - jobs.member[waiting])]
        for dependant, first, count, condition in zip(
            *(getattr(table, name)[rows].tolist() for name in table.COLUMNS), strict=True
        ):
            if (first, count) not in self._dependants:
                self._dependants[first, count] = []
                self._due.append((first, count))
            self._dependants[first, count].append((dependant, condition))
            self._unmet[dependant] = self._unmet.get(dependant, 0) + 1
            if condition in READING:
                self._readers.add(dependant)

    def _gated_rows(self, dependants: Column) -> Column:
        jobs = self._state.jobs
        rows = jobs.whole_groups(jobs.rows_of(dependants))
        gated: Column = rows[
            (jobs.gates[rows] & log.GATE_DEPENDENCIES > 0) & (jobs.state[rows] == model.QUEUED)
        ]
        return gated

    def _wake(self, ended: Column) -> None:
        for number in sorted(self._watchers.keys() & ended.tolist()):
            self._due += self._watchers.pop(number)

    def _look_at(
        self, parents: Parents, doomed: Column, free: list[int], blames: list[tuple[int, int, int]]
    ) -> int:
        """Returns how many dependencies it settled."""
        jobs = self._state.jobs
        start, stop = jobs.rows_of(np.array([parents[0], sum(parents)])).tolist()
        states = np.where(doomed[start:stop], model.CANCELLED, jobs.state[start:stop])
        unfinished = (~is_final(states)).nonzero()[0]
        if unfinished.size:
            # One from the middle, so that the range is looked at only a few times in whichever order it ends.
            self._watchers[int(jobs.number[start + unfinished[unfinished.size // 2]])].append(parents)
            return 0
        needless = (jobs.cause[start:stop] == model.CAUSE_NOT_NEEDED) & ~doomed[start:stop]
        spoilers = ((states != model.SUCCEEDED) & ~needless).nonzero()[0]
        if (failed := spoilers[states[spoilers] == model.FAILED]).size:
            spoilers = failed
        blamed = (
            (int(jobs.number[start + spoilers[0]]), int(states[spoilers[0]]))
            if spoilers.size
            else (parents[0], model.SUCCEEDED)
        )
        unmet = (model.AFTER_OK, *READING) if spoilers.size else (model.AFTER_FAILURE,)
        dependants = self._dependants.pop(parents)
        for dependant, condition in dependants:
            if dependant not in self._unmet:
                continue
            self._unmet[dependant] -= 1
            # Parents that are forgotten met the condition in their time, or the dependant would be gone too.
            if condition in unmet and stop - start == parents[1]:
                del self._unmet[dependant]
                blames.append((dependant, *blamed))
                self._doom(dependant, doomed)
                if condition == model.AFTER_STEP and blamed[1] == model.FAILED:
                    self._let_down.add(dependant)
            elif not self._unmet[dependant]:
                del self._unmet[dependant]
                free.append(dependant)
        return len(dependants)

    def _doom(self, dependant: int, doomed: Column) -> None:
        jobs = self._state.jobs
        start = int(jobs.number.searchsorted(dependant))
        group = slice(start, start + jobs.group_size[start])
        doomed[group] = (jobs.gates[group] & log.GATE_DEPENDENCIES > 0) & (jobs.state[group] == model.QUEUED)
        self._wake(jobs.number[group])

    def _cancel(self, draft: Draft, blames: list[tuple[int, int, int]]) -> None:
        for dependant, step, _ in (blame for blame in blames if blame[0] in self._let_down):
            fail_with_step(draft, self._gated_rows(np.array([dependant])), step)
        self._let_down.clear()
        jobs, table = self._state.jobs, np.array(sorted(blames), I8)
        rows = self._gated_rows(table[:, 0])
        numbers = jobs.number[rows]
        blame = table[table[:, 0].searchsorted(numbers - jobs.member[rows])]
        starts = np.flatnonzero((np.diff(numbers, prepend=-1) != 1) | (np.diff(blame[:, 1], prepend=-1) != 0))
        if rows.size:
            cancelled = log.Cancelled(
                first=pack(numbers[starts], I8),
                count=pack(np.diff(starts, append=rows.size), I8),
                cause=model.CAUSE_DEPENDENCY,
                blamed=pack(blame[starts, 1], I8),
                blamed_state=pack(blame[starts, 2], U1),
            )
            draft.emit(log.Event(cancelled=cancelled))

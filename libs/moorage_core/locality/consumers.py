"""Lets consumers go once they have their chunks, and fails those that cannot have them."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, Column, packed_ranges
from moorage_core.decide.changes import gate
from moorage_core.draft import Draft
from moorage_core.errors import MoorageError, quoted
from moorage_core.jobs import holds_node
from moorage_core.lifecycle import NO_EXIT_CODE, describe_end
from moorage_core.locality.assigning import assignment
from moorage_core.locality.catalogue import are_present
from moorage_core.locality.checks import READING
from moorage_core.locality.describing import describe_chunks
from moorage_core.state import State
from moorage_wire import data_pb2 as wire
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Counted in chunks: the work after which the rest is left to the next commit, and what a consumer adds.
_WORK_PER_STEP, _WORK_PER_CONSUMER = 20_000, 200
# So many rows are scanned, or copied when an assignment is replaced, for the work of one chunk.
_SCANNED_PER_CHUNK, _COPIED_PER_CHUNK = 1_000, 20
_NOTHING = np.zeros(0, I8)


class Consumers:
    """Derived from the state. The resolver hands over those whose dependencies are met."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._ready: deque[int] = deque()
        self._watched = -1, -1, 0
        # Jobs of unfinished consumers that need a lost chunk, ascending; and one such chunk for each.
        self._stricken = self._lacking = _NOTHING

    def start_afresh(self) -> None:
        self._ready.clear()

    def has_work(self) -> bool:
        return bool(self._ready) or (
            self._state.data.inputs.size > 0 and (self._watched != self._version() or self._doomed().size > 0)
        )

    def settle(self, draft: Draft, freed: Iterable[int]) -> None:
        self._ready.extend(freed)
        if self._ready:
            self._let_some_go(draft)
        if self._state.data.inputs.size:
            self._watch()
            self._fail_doomed(draft)

    def _let_some_go(self, draft: Draft) -> None:
        state, work, going = self._state, 0, [_NOTHING]
        while self._ready and work < _WORK_PER_STEP:
            removals = state.data.inputs.removals
            work += _WORK_PER_CONSUMER + self._let_go(draft, self._ready.popleft(), going)
            work += (state.data.chunks.size + state.dependencies.size) // _SCANNED_PER_CHUNK
            work += (state.data.inputs.removals - removals) * state.data.inputs.size // _COPIED_PER_CHUNK
        gate(draft, np.unique(np.concatenate(going)), log.GATE_DEPENDENCIES, closed=False)

    def _let_go(self, draft: Draft, consumer: int, going: list[Column]) -> int:
        """Adds its rows to `going`, unless it fails. Returns the number of its chunks."""
        state, jobs, table = self._state, self._state.jobs, self._state.dependencies
        group = jobs.whole_groups(jobs.rows_of(np.array([consumer])))
        rows = group[(jobs.gates[group] & log.GATE_DEPENDENCIES > 0) & (jobs.state[group] == model.QUEUED)]
        own = np.flatnonzero(table.dependant == consumer)
        own = own[np.isin(table.condition[own], READING)]
        if not rows.size:
            return 0
        try:
            assigned = assignment(state, int(group[0]), table.first[own], table.count[own])
        except MoorageError as error:
            fail_queued(draft, rows, model.CAUSE_NO_INPUT, str(error))
            return 0
        if assigned.rank or consumer in state.data.inputs.spans:
            draft.emit(log.Event(inputs_assigned=assigned))
        going.append(rows)
        return len(assigned.chunk) // I8.itemsize

    def _version(self) -> tuple[int, int, int]:
        state, inputs = self._state, self._state.data.inputs
        return state.nodes.layouts + state.data.wipes, inputs.removals, inputs.size

    def _watch(self) -> None:
        state, data, version = self._state, self._state.data, self._version()
        if version == self._watched:
            return
        start = self._watched[2] if version[:2] == self._watched[:2] else 0
        if not start:
            self._stricken = self._lacking = _NOTHING
        self._watched = version
        if not start and are_present(state.nodes).all() and not data.chunks.wiped.any():
            return
        entries = np.arange(start, data.inputs.size) if start else data.inputs.unfinished(state.jobs)
        entries = entries[data.are_lost(data.chunks.rows_of(data.inputs.chunk[entries]), state.nodes)]
        lines = state.jobs.line[state.jobs.rows_of(data.inputs.job[entries])]
        entries = entries[~state.lines.allows_lost[lines]]
        self._stricken, first = np.unique(
            np.append(self._stricken, data.inputs.job[entries]), return_index=True
        )
        self._lacking = np.append(self._lacking, data.inputs.chunk[entries])[first]

    def _doomed(self) -> Column:
        """Indices of the stricken that would start next. One that runs may have read its chunks already."""
        if not self._stricken.size:
            return _NOTHING
        state, jobs = self._state, self._state.jobs
        index, rows = jobs.find(self._stricken)
        waits = (jobs.state[rows] == model.QUEUED) & (jobs.gates[rows] == 0)
        index, rows = index[waits], rows[waits]
        members = jobs.whole_groups(rows[state.in_gang(rows)])
        stopping = members[holds_node(jobs.state[members])]
        doomed: Column = index[~np.isin(rows - jobs.member[rows], stopping - jobs.member[stopping])]
        return doomed

    def _fail_doomed(self, draft: Draft) -> None:
        """All of them, before the round can start one."""
        state, jobs, doomed = self._state, self._state.jobs, self._doomed()
        if not doomed.size:
            return
        rows, lacking = jobs.rows_of(self._stricken[doomed]), state.data.chunks.rows_of(self._lacking[doomed])
        gangs, units = np.unique(state.unit_of(rows), return_index=True)
        named = units[: limits.UNSUCCESSFUL_LISTED].tolist()
        for unit, chunk in zip(named, describe_chunks(state, lacking[named]), strict=True):
            fail_queued(draft, self._queued_with(rows[unit : unit + 1]), model.CAUSE_NO_INPUT, _loss(chunk))
        fail_queued(
            draft, self._queued_with(gangs), model.CAUSE_NO_INPUT, "One of its chunks was lost with its node."
        )
        self._stricken, self._lacking = np.delete(self._stricken, doomed), np.delete(self._lacking, doomed)

    def _queued_with(self, rows: Column) -> Column:
        jobs = self._state.jobs
        rows = np.union1d(rows, jobs.whole_groups(rows[self._state.in_gang(rows)]))
        queued: Column = rows[jobs.state[rows] == model.QUEUED]
        return queued


def fail_queued(draft: Draft, rows: Column, cause: model.Cause, detail: str) -> None:
    if rows.size:
        first, count = packed_ranges(draft.state.jobs.number[rows])
        failed = log.Cancelled(first=first, count=count, cause=cause, detail=detail[: limits.DETAIL_LENGTH])
        draft.emit(log.Event(cancelled=failed))


def fail_with_step(draft: Draft, rows: Column, step: int) -> None:
    jobs = draft.state.jobs
    row = jobs.number.searchsorted(step)
    exit_code = int(jobs.exit_code[row])
    end = describe_end(int(jobs.cause[row]), None if exit_code == NO_EXIT_CODE else exit_code)
    fail_queued(draft, rows, model.CAUSE_STEP_FAILED, f"job {step}: {end}")


def _loss(chunk: wire.Chunk) -> str:
    remedy = (
        f"retry job {chunk.source} with --state succeeded"
        if chunk.source.isdecimal()
        else "register the data afresh"
    )
    loss = f"Chunk {quoted(chunk.name)} was lost with node {chunk.node}."
    return f"{loss} Bring that back or {remedy}, then retry."

"""Records the chunks that jobs have made, and registers and removes data sets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, U4, Column, pack
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, LimitExceeded, MoorageError, NotFound, PermissionDenied, quoted
from moorage_core.locality.catalogue import CURRENT
from moorage_core.locality.checks import check_chunks, check_set_name
from moorage_core.locality.listing import sources_named, summary
from moorage_core.references import format_range
from moorage_core.state import State
from moorage_wire import data_pb2 as wire
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


class Declarations:
    """Those of one report. A job with a faulty one fails, or its readers would go short."""

    def __init__(self, state: State) -> None:
        self._state, self._finder = state, _NodeFinder(state)
        self._accepted: dict[int, tuple[Sequence[wire.Chunk], list[int]]] = {}
        self._count = 0

    def judge(
        self,
        declared: Mapping[int, wire.Chunks],
        rows: Column,
        cause: Column,
        exit_code: Column,
    ) -> dict[int, str]:
        """By index in `rows`. Changes the `cause` of those that fail, and returns their details."""
        jobs, faults = self._state.jobs, {}
        for index, one in declared.items():
            row = int(rows[index])
            if cause[index] == model.CAUSE_EXITED and not exit_code[index] and not jobs.cause[row]:
                try:
                    self._accept(row, one)
                except MoorageError as error:
                    cause[index], faults[index] = model.CAUSE_BAD_CHUNKS, str(error)[: limits.DETAIL_LENGTH]
        return faults

    def record(self, draft: Draft) -> None:
        """Once the attempts have ended, since a gang may yet start again."""
        jobs = self._state.jobs
        sources, chunks, nodes = list[int](), list[wire.Chunk](), list[int]()
        for row, (own, places) in self._accepted.items():
            if jobs.state[row] == model.SUCCEEDED:
                sources += [int(jobs.number[row])] * len(own)
                chunks += own
                nodes += places
        if chunks:
            draft.emit(log.Event(chunks_declared=_declared(sources, chunks, nodes)))

    def _accept(self, row: int, declared: wire.Chunks) -> None:
        if declared.error:
            raise InvalidInput(declared.error)
        chunks = declared.chunks[:]
        check_chunks(chunks, limits.CHUNKS_PER_JOB)
        _check_room(self._state, self._count + len(chunks))
        own = int(self._state.jobs.node[row])
        self._accepted[row] = chunks, [self._finder.find(chunk, own) for chunk in chunks]
        self._count += len(chunks)


def register(draft: Draft, request: wire.RegisterDataRequest) -> wire.DataSet:
    state, data, chunks = draft.state, draft.state.data, request.chunks[:]
    check_set_name(request.name, "name")
    if request.name in data.registered:
        _check_owner(draft, request.name, {data.registered[request.name].owner})
    elif len(data.registered) >= limits.DATA_SETS:
        raise LimitExceeded(f"There are {limits.DATA_SETS:,} data sets, which is the most. Remove one.")
    if not chunks:
        raise InvalidInput("chunks: none was given. Give at least one.")
    check_chunks(chunks, limits.CHUNKS_PER_CONSUMER)
    _check_room(state, len(chunks))
    finder, source = _NodeFinder(state), -data.next_chunk
    event = _declared([source] * len(chunks), chunks, [finder.find(chunk) for chunk in chunks])
    event.registration.CopyFrom(
        wire.Registration(name=request.name, source=source, owner=draft.actor, saved_us=state.time_us)
    )
    draft.emit(log.Event(chunks_declared=event))
    return summary(state, request.name, np.arange(data.chunks.size - len(chunks), data.chunks.size))


def remove(draft: Draft, name: str) -> wire.DataSet:
    """Only Moorage's record goes. Jobs that have been given their chunks keep them."""
    state, (first, count) = draft.state, sources_named(draft.state, name, draft.rights)
    rows = state.data.rows_from(np.array([first]), np.array([count]))
    if not (rows := rows[state.data.chunks.status[rows] == CURRENT]).size:
        raise NotFound(f"Job {name} has declared no chunks. `moorage data list` shows what there is.")
    removed = summary(state, name if first < 0 else format_range(first, count), rows)
    owners = {removed.owner}
    if first > 0:
        lines = state.jobs.line[state.jobs.rows_of(state.data.chunks.source[rows])]
        owners = {state.users.keys[user] for user in np.unique(state.lines.user[lines]).tolist()}
    _check_owner(draft, name, owners)
    event = wire.ChunksRemoved(name=name) if first < 0 else wire.ChunksRemoved(first=first, count=count)
    draft.emit(log.Event(chunks_removed=event))
    return removed


class _NodeFinder:
    def __init__(self, state: State) -> None:
        self._nodes = state.nodes

    def find(self, chunk: wire.Chunk, own: int | None = None) -> int:
        """`own` is the declaring job's node, whose executor settles an ambiguous name."""
        nodes, blame = self._nodes, f"chunk {quoted(chunk.name)}"
        if not chunk.node:
            if own is None:
                raise InvalidInput(f"{blame}: it has no node. Name the one that holds it.")
            return own
        executor = (
            nodes.executors.get(chunk.executor) if own is None or chunk.executor else nodes.executor_of(own)
        )
        if executor and chunk.node in executor.nodes:
            return executor.nodes[chunk.node]
        found = [] if chunk.executor else self._by_name.get(chunk.node, [])
        if not found:
            where = f" on executor {quoted(chunk.executor)}" if chunk.executor else ""
            raise NotFound(
                f"{blame}: there is no node {quoted(chunk.node)}{where}. `moorage nodes` lists them."
            )
        if len(found) > 1:
            raise InvalidInput(
                f"{blame}: several executors have a node {chunk.node!r}. Give its executor too."
            )
        return found[0]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for executor in self._nodes.executors.values():
            for name, number in executor.nodes.items():
                numbers[name].append(number)
        return numbers


def _declared(sources: list[int], chunks: Sequence[wire.Chunk], nodes: list[int]) -> wire.ChunksDeclared:
    return wire.ChunksDeclared(
        source=pack(sources, I8),
        node=pack(nodes, U4),
        size=pack([chunk.size for chunk in chunks], I8),
        names="\n".join(chunk.name for chunk in chunks),
    )


def _check_room(state: State, wanted: int) -> None:
    if not state.data.room(wanted):
        raise LimitExceeded(
            f"chunks: Moorage keeps track of {limits.CHUNKS:,} at most. Free some with `moorage data remove`."
        )


def _check_owner(draft: Draft, name: str, owners: set[str]) -> None:
    if (others := owners - {draft.actor}) and model.RIGHT_JOBS not in draft.rights.held:
        raise PermissionDenied(f"The data of {quoted(name)} is {min(others)}'s. Ask them, or an admin.")

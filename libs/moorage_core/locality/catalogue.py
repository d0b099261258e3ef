"""The part of the state that knows every chunk, and whom it is given to."""

from typing import ClassVar

import numpy as np

from moorage_core import limits
from moorage_core.columns import I4, I8, U4, Column, as_ranges, in_ranges, unpack
from moorage_core.fleet import Nodes
from moorage_core.jobs import Jobs, is_final
from moorage_core.table import Table
from moorage_wire import data_pb2 as wire
from moorage_wire import log_pb2 as log

# Chunks.status. A RETIRED one stays for those who were given it. A REMOVED one stands for all that its job
# had declared, so that a later consumer fails and does not just find nothing to read.
CURRENT, RETIRED, REMOVED = range(3)
NO_HOME = -1


class Chunks(Table):
    """In the order of their numbers."""

    COLUMNS: ClassVar = {
        "number": "<i8",
        "source": "<i8",
        "node": "<i4",
        "bytes": "<i8",
        "status": "u1",
        "wiped": "?",
    }
    number: Column
    # A job's number, or below 0 a registration's.
    source: Column
    node: Column
    bytes: Column
    status: Column
    # Its executor has come back without its state folder.
    wiped: Column

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def rows_of(self, numbers: Column) -> Column:
        return self.number.searchsorted(numbers)

    def keep(self, rows: Column) -> None:
        super().keep(rows)
        self.names = [self.names[row] for row in rows.tolist()]


class Inputs(Table):
    """One row for each chunk that a job reads. A consumer's rows are consecutive, and ordered by job."""

    COLUMNS: ClassVar = {"consumer": "<i8", "job": "<i8", "chunk": "<i8", "home": "<i4"}
    # The first job of the gang or array.
    consumer: Column
    job: Column
    chunk: Column
    home: Column

    def __init__(self) -> None:
        super().__init__()
        self.spans: dict[int, slice] = {}
        # How often rows have gone, so that derived indexes see when they are stale.
        self.removals = 0

    def keep(self, rows: Column) -> None:
        super().keep(rows)
        self.removals += 1
        self.index()

    def index(self) -> None:
        starts = np.flatnonzero(np.diff(self.consumer, prepend=0))
        spans = map(slice, starts.tolist(), [*starts[1:].tolist(), self.size])
        self.spans = dict(zip(self.consumer[starts].tolist(), spans, strict=False))

    def unfinished(self, jobs: Jobs) -> Column:
        """The rows of the consumers that have a reader which has not ended."""
        is_live = ~is_final(jobs.state[jobs.rows_of(self.job)])
        return np.flatnonzero(np.isin(self.consumer, self.consumer[is_live]))

    def rows_of(self, consumer: int, job: int) -> Column:
        span = self.spans.get(consumer, slice(0, 0))
        return np.arange(*(span.start + self.job[span].searchsorted([job, job + 1])))


class Catalogue:
    def __init__(self) -> None:
        self.chunks, self.inputs = Chunks(), Inputs()
        self.registered: dict[str, wire.Registration] = {}
        # Their names, by source.
        self.set_names: dict[int, str] = {}
        self.next_chunk = 1
        # For derived indexes.
        self.wipes = 0

    def declare(self, event: wire.ChunksDeclared) -> None:
        if name := event.registration.name:
            self.remove(wire.ChunksRemoved(name=name))
            self._register(event.registration)
        rows = self._add(unpack(event.source, I8), event.names.split("\n"))
        self.chunks.node[rows], self.chunks.bytes[rows] = unpack(event.node, U4), unpack(event.size, I8)

    def remove(self, event: wire.ChunksRemoved) -> None:
        if event.name in self.registered:
            source = self.registered.pop(event.name).source
            del self.set_names[source]
            self._retire(self.chunks.source == source)
        elif event.count:
            rows = self.rows_from(np.array([event.first]), np.array([event.count]))
            jobs = np.unique(self.chunks.source[rows])
            self._retire(rows)
            marks = self._add(jobs, [""] * jobs.size)
            self.chunks.status[marks] = REMOVED

    def assign(self, event: wire.InputsAssigned, jobs: Jobs) -> None:
        inputs, ranks = self.inputs, unpack(event.rank, U4)
        if event.drops_finished:
            inputs.keep(inputs.unfinished(jobs))
        if event.consumer in inputs.spans:
            inputs.keep(np.flatnonzero(inputs.consumer != event.consumer))
        if ranks.size:
            rows = inputs.spans[event.consumer] = inputs.extend(ranks.size)
            inputs.consumer[rows], inputs.job[rows] = event.consumer, event.consumer + ranks.astype(I8)
            inputs.chunk[rows], inputs.home[rows] = unpack(event.chunk, I8), unpack(event.home, I4)

    def retire_from(self, jobs: Column) -> None:
        """They run again, and will declare their chunks afresh."""
        if self.chunks.size:
            self._retire(self.rows_from(*as_ranges(jobs)))

    def follow_executor(self, change: log.ExecutorChanged, nodes: Nodes) -> None:
        """Before the change. A new instance has lost its sandboxes, but not what lies outside Moorage."""
        chunks, executor = self.chunks, nodes.executors.get(change.executor)
        if chunks.size and executor and executor.instance != change.instance:
            chunks.wiped |= (chunks.source > 0) & (nodes.executor[chunks.node] == executor.number)
            self.wipes += 1

    def forget(self, remembered: Column, first: Column, count: Column) -> None:
        """Keeps what belongs to the jobs that are `remembered`, and to the ranges that they depend on."""
        if self.inputs.size:
            self.inputs.keep(np.flatnonzero(np.isin(self.inputs.consumer, remembered)))
        if self.chunks.size:
            source = self.chunks.source
            self._retire((source > 0) & ~np.isin(source, remembered) & ~_in_any(source, first, count))

    def rows_from(self, first: Column, count: Column) -> Column:
        """The chunks of these ranges of sources, but for the retired ones."""
        return np.flatnonzero(_in_any(self.chunks.source, first, count) & (self.chunks.status != RETIRED))

    def are_lost(self, rows: Column, nodes: Nodes) -> Column:
        lost: Column = self.chunks.wiped[rows] | ~are_present(nodes)[self.chunks.node[rows]]
        return lost

    def room(self, wanted: int) -> bool:
        """Whether so many more chunks may be declared."""
        most = limits.CHUNKS - wanted
        return self.chunks.size <= most or int(np.count_nonzero(self.chunks.status == CURRENT)) <= most

    def message(self) -> wire.DataState:
        return wire.DataState(
            next_chunk=self.next_chunk,
            registrations=self.registered.values(),
            names="\n".join(self.chunks.names),
            chunk_columns={name: getattr(self.chunks, name).tobytes() for name in Chunks.COLUMNS},
            input_columns={name: getattr(self.inputs, name).tobytes() for name in Inputs.COLUMNS},
        )

    def restore(self, message: wire.DataState) -> None:
        self.next_chunk = message.next_chunk
        for one in message.registrations:
            self._register(one)
        for table, stored in ((self.chunks, message.chunk_columns), (self.inputs, message.input_columns)):
            for name, kind in table.COLUMNS.items():
                values = np.frombuffer(stored[name], kind)
                table.extend(values.size - table.size)
                getattr(table, name)[:] = values
        self.chunks.names = message.names.split("\n") if self.chunks.size else []
        self.inputs.index()

    def _register(self, registration: wire.Registration) -> None:
        # A copy, so that the commit that it came in can be freed.
        self.registered[registration.name] = wire.Registration.FromString(registration.SerializeToString())
        self.set_names[registration.source] = registration.name

    def _add(self, sources: Column, names: list[str]) -> slice:
        rows = self.chunks.extend(sources.size)
        self.chunks.number[rows] = np.arange(self.next_chunk, self.next_chunk + sources.size)
        self.chunks.source[rows] = sources
        self.chunks.names += names
        self.next_chunk += sources.size
        return rows

    def _retire(self, which: Column) -> None:
        chunks = self.chunks
        chunks.status[which] = RETIRED
        needed = chunks.status != RETIRED
        # Dropping rows copies all the others, so it waits until that is worth it.
        if np.count_nonzero(needed) < 0.75 * chunks.size:
            needed |= np.isin(chunks.number, self.inputs.chunk)
            if np.count_nonzero(needed) < 0.75 * chunks.size:
                chunks.keep(np.flatnonzero(needed))


def are_present(nodes: Nodes) -> Column:
    """For each node, that it is still offered by an executor that is not lost."""
    alive = np.array([one.state != log.EXECUTOR_LOST for one in nodes.executors.values()], bool)
    present: Column = nodes.offered & alive[nodes.executor]
    return present


def _in_any(numbers: Column, first: Column, count: Column) -> Column:
    """The ranges may overlap, and be in any order."""
    if first.size == 1:
        inside: Column = (numbers >= first[0]) & (numbers < first[0] + count[0])
        return inside
    order = first.argsort()
    return in_ranges(numbers, first[order], np.maximum.accumulate((first + count)[order]) - first[order])

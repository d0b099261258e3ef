"""Streams the events of one job set from the log, from any event's id on."""

import re
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, suppress
from itertools import islice

import anyio.lowlevel
import numpy as np
from armada_client.armada import event_pb2 as events

from moorage_api.armada.narration import Narrator, Place, jobs_of
from moorage_api.armada.parts import Parts
from moorage_api.armada.queries import stored_jobs
from moorage_api.records import watched_ranges
from moorage_api.scheduler import range_list
from moorage_armada.submissions import task_of
from moorage_core import columns
from moorage_core.columns import I8, U4, Column, in_ranges, unpack
from moorage_core.errors import InvalidInput, NotFound, Unavailable, quoted
from moorage_core.sweeps import parameters_of
from moorage_platform.auth import caller
from moorage_platform.log import read_commits
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_EVENT_ID = re.compile(r"(\d{1,18}):(\d{1,9}):(\d{1,12}):([01])", re.ASCII)
_EVENTS_PER_WRITE = 1_000


def watch(parts: Parts, request: events.WatchRequest) -> AsyncGenerator[list[bytes]]:
    asked = events.JobSetRequest(
        id=request.job_set_id, queue=request.queue, from_message_id=request.from_id, watch=True
    )
    return read_events(parts, asked)


async def read_events(parts: Parts, request: events.JobSetRequest) -> AsyncGenerator[list[bytes]]:
    after, has_reopened = _parse_id(request.from_message_id)
    if not request.id:
        raise InvalidInput("id: it is empty. Name a job set.")
    await parts.queue(request.queue)
    pool = parts.access.state.queues.pool_of(request.queue)
    selection = model.Selection(job_set=request.id, queue=request.queue)
    known_at, found = await parts.scheduler.inspect(selection, allow_empty=True)
    if request.errorIfMissing and not found.progress.total:
        raise NotFound(f"Job set {quoted(request.id)} of queue {quoted(request.queue)} has no job of yours.")
    if after.position > known_at:
        raise InvalidInput("from_message_id: it lies past the log's end. Leave it out to start afresh.")
    yield []
    first = max(found.first_position or known_at + 1, await parts.bus.log_start())
    # Only a reading from the start tells which jobs were run again after their last event.
    start = first if has_reopened else max(first, after.position)
    while request.watch or start <= known_at:
        narrator = Narrator(parts.ids, selection, pool, parts.events.nodes, after)
        reader = _Reader(parts, narrator, selection, range_list(found.jobs), known_at, start > first)
        try:
            async with aclosing(reader.follow(start, request.watch)) as writes:
                async for messages in writes:
                    yield messages
            return
        except _SkippedTooMuch as stop:
            start, after = first, max(after, stop.place._replace(line=-1))


class _SkippedTooMuch(Exception):
    """What is to be told at `place` depends on a part of the log that a resumed reading left out."""

    def __init__(self, place: Place) -> None:
        self.place = place


class _Reader:
    """Picks out the set's jobs, and finds what the narrator must know of them."""

    def __init__(
        self,
        parts: Parts,
        narrator: Narrator,
        selection: model.Selection,
        ranges: list[tuple[int, int]],
        known_at: int,
        has_skipped: bool,
    ) -> None:
        """`ranges` are the set's jobs as of the position `known_at`."""
        self._parts, self._selection, self._known_at = parts, selection, known_at
        self._ranges: Column = np.array(ranges, I8).reshape(-1, 2)
        self._narrator, self._has_skipped = narrator, has_skipped

    async def follow(self, start: int, is_endless: bool) -> AsyncGenerator[list[bytes]]:
        async with aclosing(read_commits(self._parts.bus, start - 1)) as batches:
            async for batch in batches:
                ready: list[bytes] = []
                try:
                    for position, commit in batch:
                        if position > self._known_at and not is_endless:
                            break
                        async for messages in self._read(position, commit):
                            if len(ready := ready + messages) >= _EVENTS_PER_WRITE:
                                yield ready
                                ready = []
                                await anyio.lowlevel.checkpoint()
                except _SkippedTooMuch:
                    yield ready
                    raise
                yield ready
                if batch[-1][0] >= self._known_at and not is_endless:
                    return

    async def _read(self, position: int, commit: log.Commit) -> AsyncGenerator[list[bytes]]:
        for index, event in enumerate(commit.events[:]):
            if position > self._known_at and event.HasField("submitted"):
                self._admit(event)
            jobs = jobs_of(event)
            if not (jobs.size and (rows := in_ranges(jobs, *self._ranges.T).nonzero()[0]).size):
                continue
            place, own = Place(position, index, 0), jobs[rows]
            if event.HasField("submitted") or event.HasField("joined"):
                told = self._narrator.arrivals(
                    place, commit, event, rows, own, await self._specs(event, rows, own)
                )
            else:
                if event.HasField("leased"):
                    await self._parts.events.learn_nodes(commit)
                await self._recall(place, self._narrator.strangers(own))
                if self._has_skipped and self._narrator.lacks_past(event, rows, own):
                    raise _SkippedTooMuch(place)
                told = self._narrator.changes(place, commit, event, rows, own)
            while messages := list(islice(told, _EVENTS_PER_WRITE)):
                yield messages

    def _admit(self, event: log.Event) -> None:
        if new := list(watched_ranges(event, self._selection)):
            self._ranges = np.concatenate((self._ranges, new))

    async def _specs(self, event: log.Event, rows: Column, jobs: Column) -> Iterable[model.JobSpec]:
        if event.HasField("joined"):
            block, entries = event.joined.spec_block, unpack(event.joined.entry, U4)
            indexes = np.zeros_like(rows)
        else:
            specs = columns.Submitted.of(event.submitted)
            block, entries = event.submitted.spec_block, specs.entry.repeat(specs.size)
            indexes = rows - (specs.size.cumsum(dtype=I8) - specs.size).repeat(specs.size)[rows]
        found: Iterable[model.JobSpec] | None = None
        with suppress(NotFound):
            whole = map((await self._parts.specs.read(block)).specs.__getitem__, entries[rows].tolist())
            found = _of_tasks(whole, indexes.tolist())
        if found is None:
            stored = {
                job.id: task_of(job.spec, job.parameters)
                for job in await stored_jobs(self._parts, jobs.tolist(), details=True)
            }
            found = (stored.get(number, model.JobSpec()) for number in jobs.tolist())
        return (
            found
            if caller.get().may(model.VERB_READ, self._selection.queue, event.actor)
            else _blanked(found)
        )

    async def _recall(self, place: Place, numbers: list[int]) -> None:
        """For jobs that were submitted before the reading began."""
        if not numbers:
            return
        try:
            stored = await stored_jobs(self._parts, numbers, details=True)
        except Unavailable:
            if self._has_skipped:
                raise _SkippedTooMuch(place) from None
            raise
        self._narrator.subjects |= dict.fromkeys(numbers)
        for job in stored:
            if not job.spec.vacant:
                self._narrator.recall(job)


def _of_tasks(specs: Iterable[model.JobSpec], indexes: Iterable[int]) -> Iterator[model.JobSpec]:
    for spec, index in zip(specs, indexes, strict=True):
        yield task_of(spec, parameters_of(spec.array, index)) if spec.HasField("array") else spec


def _blanked(specs: Iterable[model.JobSpec]) -> Iterator[model.JobSpec]:
    return (model.JobSpec(vacant=spec.vacant, pod=model.Pod(namespace=spec.pod.namespace)) for spec in specs)


def _parse_id(text: str) -> tuple[Place, bool]:
    if not text:
        return Place(0, 0, 0), False
    if not (match := _EVENT_ID.fullmatch(text)):
        raise InvalidInput(
            f"from_message_id: {quoted(text)} is no id of this server's. Leave it out to start afresh."
        )
    return Place(int(match[1]), int(match[2]), int(match[3])), match[4] == "1"

"""Streams the log's records to one watcher, from a cursor."""

import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing

import anyio.lowlevel
import numpy as np

from moorage_api.lookup import Lookup
from moorage_api.records import NodeNames, highest_node, rows_of, watched_ranges
from moorage_api.scheduler import range_list
from moorage_core import directory
from moorage_core.columns import I8, Column, in_ranges, unpack
from moorage_core.decide.tokens import may_manage
from moorage_core.errors import InvalidInput, LogGap, quoted
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.log import read_commits
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_CURSOR = re.compile(r"(\d{1,18})(?:\.(\d{1,9})(?:@([0-9a-f]{6}))?)?", re.ASCII)
_RECORDS_PER_MESSAGE = 2_000


class Events:
    def __init__(self, bus: Bus, lookup: Lookup, restores: Sequence[log.Restored]) -> None:
        self._bus, self._lookup, self._restores = bus, lookup, restores
        # Node numbers are never reused, so their names stay true.
        self.nodes: NodeNames = []

    async def watch(self, request: api.WatchEventsRequest) -> AsyncGenerator[api.EventRecords]:
        start, skipped, era = _parse_cursor(request.start)
        if skipped and era != self._era_at(start):
            latest = self._restores[-1].position if self._restores else 1
            raise LogGap(
                f"start: event {request.start} is not in this log, as after a restore from a backup that "
                f"was made before it. Start at position {latest}, or earlier."
            )
        watcher = await self._watcher(request)
        is_restricted = not caller.get().everywhere(model.VERB_WATCH)
        if start > watcher.known_at + 1 and start > await self._bus.log_end(start - 1) + 1:
            raise InvalidInput(f"start: the log ends at position {watcher.known_at}, before {start}.")
        start = start or max(watcher.first_position, await self._bus.log_start())
        # Tells the caller that its request stands, and that what happens from now on will reach it.
        yield api.EventRecords()
        if start > watcher.known_at and watcher.is_done(watcher.known_at):
            return
        async with aclosing(read_commits(self._bus, start - 1)) as batches:
            async for batch in batches:
                for position, commit in batch:
                    await self.learn_nodes(commit)
                    if is_restricted and any(event.HasField("submitted") for event in commit.events):
                        await caller.get().catch_up(position)  # Its queue may be as new.
                    for full in watcher.add(
                        position,
                        commit,
                        self.nodes,
                        skipped if position == start else 0,
                        self._era_at(position),
                    ):
                        yield full
                        await anyio.lowlevel.checkpoint()
                    if done := watcher.is_done(position):
                        break
                if watcher.message.records:
                    yield watcher.take()
                if done:
                    return

    def _era_at(self, position: int) -> str:
        """Positions are used again after a restore, so ids say which restore they follow."""
        return next((one.incarnation[:6] for one in self._restores[::-1] if one.position <= position), "")

    async def _watcher(self, request: api.WatchEventsRequest) -> "_Watcher":
        selection = request.selection
        if selection.jobs or selection.job_set:
            found = await self._lookup.find(selection, allow_empty=True)
            unfinished = int(unpack(found.inspection.unfinished.count, I8).sum())
            first_position = 0 if found.forgotten else found.inspection.first_position
            return _Watcher(request, found.position, unfinished, found.ranges(), first_position)
        if not caller.get().everywhere(model.VERB_WATCH):
            reply = await self._lookup.scheduler.ask(
                commands.Command(inspect=commands.Inspect(everything=True))
            )
            await caller.get().catch_up(reply.position)
            unfinished = int(unpack(reply.inspection.unfinished.count, I8).sum())
            return _Watcher(request, reply.position, unfinished, range_list(reply.inspection.jobs), 0)
        if not request.until_idle:
            return _Watcher(request, await self._bus.log_end(), 0, None, 0)
        status = await self._lookup.scheduler.status()
        unfinished = sum(queue.queued + queue.leased + queue.running for queue in status.queues)
        return _Watcher(request, status.position, unfinished, None, 0)

    async def learn_nodes(self, commit: log.Commit) -> None:
        for event in commit.events:
            while highest_node(event) >= (first := len(self.nodes)):
                question = commands.Command(name_nodes=commands.NameNodes(first=first))
                names = (await self._lookup.scheduler.ask(question)).node_names
                self.nodes[first : first + len(names.node)] = zip(names.executor, names.node, strict=True)


class _Watcher:
    def __init__(
        self,
        request: api.WatchEventsRequest,
        known_at: int,
        unfinished: int,
        ranges: list[tuple[int, int]] | None,
        first_position: int,
    ) -> None:
        """`unfinished` and `ranges` are as of the position `known_at`. No ranges means everything."""
        self._request, self._unfinished = request, unfinished
        self._ranges: Column | None = None if ranges is None else np.array(ranges, I8).reshape(-1, 2)
        self._is_unselected = not (request.selection.jobs or request.selection.job_set)
        self.known_at, self.first_position = known_at, first_position
        self.message = api.EventRecords()

    def is_done(self, position: int) -> bool:
        request = self._request
        return position >= self.known_at and (
            not request.follow or (request.until_idle and not self._unfinished)
        )

    def take(self) -> api.EventRecords:
        message, self.message = self.message, api.EventRecords()
        return message

    def add(
        self, position: int, commit: log.Commit, nodes: NodeNames, skipped: int, era: str
    ) -> Iterator[api.EventRecords]:
        """Adds the selected records, less the commit's first `skipped`. Yields messages as they fill."""
        offset = 0
        for event in commit.events:
            if (rows := rows_of(event, nodes)) is None:
                continue
            if position > self.known_at and event.HasField("submitted"):
                self._admit(event, self._request.selection)
            if not rows.job.any():
                own = np.full(rows.job.size, self._is_unselected and _is_shown(event))
            elif self._ranges is None:
                own = np.ones(rows.job.size, bool)
            else:
                own = in_ranges(rows.job, *self._ranges.T)
            if position > self.known_at:
                self._unfinished += int((own * rows.change).sum())
            own[: max(0, skipped - offset)] = False
            actor, time_us = event.actor, commit.time_us
            for index in np.flatnonzero(own).tolist():
                record = self.message.records.add(
                    position=position, index=offset + index, time_us=time_us, actor=actor, job=rows.job[index]
                )
                rows.describe(record, index)
                if era:
                    record.era = era
                if len(self.message.records) == _RECORDS_PER_MESSAGE:
                    yield self.take()
            offset += rows.job.size

    def _admit(self, event: log.Event, selection: model.Selection) -> None:
        if (
            self._ranges is not None
            and (self._is_unselected or selection.job_set)
            and (new := list(watched_ranges(event, selection)))
        ):
            self._ranges = np.concatenate((self._ranges, new))


def _is_shown(event: log.Event) -> bool:
    """For one that is about no job."""
    asking = caller.get()
    match fact := event.WhichOneof("fact"):
        case "queue_saved" | "queue_deleted":
            return asking.sees_queue(getattr(event, fact).name)
        case "token_saved" | "token_revoked":
            return may_manage(asking, getattr(event, fact))
        case "chunks_removed" if not event.chunks_removed.name:
            return event.actor == asking.name or asking.everywhere(model.VERB_WATCH)
    return fact not in directory.FACTS or model.RIGHT_USERS in asking.held


def _parse_cursor(text: str) -> tuple[int, int, str]:
    """The first position to read (0 for "the earliest"), how many of its records to skip, and their era."""
    if not text:
        return 0, 0, ""
    if not (match := _CURSOR.fullmatch(text.strip())):
        raise InvalidInput(
            f"start: {quoted(text)} is not a place in the log. Give a position (17) or an id (17.3)."
        )
    return int(match[1]), int(match[2]) + 1 if match[2] else 0, match[3] or ""

"""Follows the log's end once, for all the callers who wait for something to happen to their jobs."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager

import anyio

from moorage_api.access_copy import AccessCopy
from moorage_core.columns import I8, unpack
from moorage_core.errors import LogGap, Unavailable
from moorage_platform.bus import Bus
from moorage_platform.log import read_commits
from moorage_wire import log_pb2 as log

_ALL_JOBS = 1 << 63
# While every caller is patient, the log is read in larger and cheaper batches.
_PAUSE_SECONDS = 0.1
# More than one batch of the log can hold.
_HELD_BYTES, _EVENT_OVERHEAD_BYTES = 64 << 20, 1 << 10


class Watch:
    """Collects the events that lease, start, end or reopen a job between `lowest` and `highest`."""

    def __init__(self) -> None:
        self.lowest, self.highest = 0, _ALL_JOBS
        self.is_patient = False
        self.wants_starts = True
        self.events: list[tuple[int, log.Event]] = []
        self.arrived = asyncio.Event()
        self.held_bytes = 0
        self.broken = False

    async def take(self, after: int) -> list[log.Event]:
        """Waits for events past the position `after`."""
        while True:
            await self.arrived.wait()
            if self.broken:
                raise Unavailable("The api fell behind the log. Ask again.")
            self.arrived.clear()
            self.held_bytes = 0
            events, self.events = [event for position, event in self.events if position > after], []
            if events:
                return events


class Tail:
    def __init__(self, bus: Bus, access: AccessCopy) -> None:
        self._bus, self.access = bus, access
        self._watches: set[Watch] = set()
        self._watch_began = asyncio.Event()
        access.on_demand = self._watch_began.set

    @contextmanager
    def watch(self) -> Iterator[Watch]:
        """Start this before asking the scheduler, so that nothing falls between its answer and the events."""
        watch = Watch()
        self._watches.add(watch)
        self._watch_began.set()
        try:
            yield watch
        finally:
            self._watches.discard(watch)

    async def follow(self) -> None:
        while True:
            start = self.access.state.position
            try:
                async with aclosing(read_commits(self._bus, start, pausing=True)) as batches:
                    async for batch in batches:
                        self._watch_began.clear()
                        self.access.take(batch)
                        for position, commit in batch if self._watches else ():
                            for event in commit.events[:]:
                                self._offer(position, event)
                        await self._pause()
            except LogGap:
                await self.access.reload()
                if self.access.state.position <= start:
                    raise
                for watch in self._watches:
                    watch.broken = True
                    watch.arrived.set()

    async def _pause(self) -> None:
        if all(watch.is_patient for watch in self._watches):
            with anyio.move_on_after(_PAUSE_SECONDS):
                await self._watch_began.wait()

    def _offer(self, position: int, event: log.Event) -> None:
        match fact := event.WhichOneof("fact"):
            case "leased" | "started" if not any(watch.wants_starts for watch in self._watches):
                return
            case "leased" | "started" | "ended":
                jobs = unpack(getattr(event, fact).job, I8)
                lowest, highest = int(jobs.min()), int(jobs.max())
            case "cancelled" | "reopened":
                first, count = unpack(getattr(event, fact).first, I8), unpack(getattr(event, fact).count, I8)
                lowest, highest = int(first.min()), int((first + count).max() - 1)
            case _:
                return
        for watch in self._watches:
            if watch.lowest <= highest and lowest <= watch.highest:
                watch.events.append((position, event))
                watch.held_bytes += event.ByteSize() + _EVENT_OVERHEAD_BYTES
                # Its caller has stopped reading. It is told to ask again, and loses nothing by that.
                if watch.held_bytes > _HELD_BYTES:
                    watch.broken = True
                    watch.events.clear()
                watch.arrived.set()

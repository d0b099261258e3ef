"""The api's copy of who may do what. It follows the log, so that no call has to ask."""

import asyncio
from collections.abc import Callable
from typing import Self

import anyio

from moorage_core import directory, limits
from moorage_core.apply import apply_event
from moorage_core.errors import Unavailable
from moorage_core.state import State
from moorage_platform.bus import Bus
from moorage_platform.snapshots import load_access, load_state
from moorage_wire import log_pb2 as log

_FACTS = frozenset({"queue_saved", "queue_deleted", "restored", *directory.FACTS})


class AccessCopy:
    """The api's one reader of the log's end feeds it. Its state holds no jobs."""

    def __init__(self, bus: Bus, state: State) -> None:
        self._bus, self.state = bus, state
        self._advanced = asyncio.Event()
        # Called when somebody waits for the reader.
        self.on_demand: Callable[[], None] = lambda: None
        # Called with each batch, once it has been taken in.
        self.on_batch: Callable[[list[tuple[int, log.Commit]]], None] = lambda batch: None

    @classmethod
    async def load(cls, bus: Bus) -> Self:
        return cls(bus, await load_state(bus, load=load_access))

    async def reload(self) -> None:
        """After falling behind the trimmed log."""
        self.state = await load_state(self._bus, load=load_access)
        self._advanced.set()

    def take(self, batch: list[tuple[int, log.Commit]]) -> None:
        for _, commit in batch:
            for event in commit.events[:]:
                if event.WhichOneof("fact") in _FACTS:
                    apply_event(self.state, event)
        self.state.position = batch[-1][0]
        self._advanced.set()
        self.on_batch(batch)

    async def reach(self, position: int) -> None:
        while self.state.position < position:
            self._advanced.clear()
            self.on_demand()
            await self._advanced.wait()

    async def catch_up(self, position: int = 0) -> None:
        with anyio.move_on_after(limits.SERVICE_PATIENCE_SECONDS):
            return await self.reach(position or await self._bus.log_end())
        raise Unavailable("The api has fallen behind the log. Ask again.")

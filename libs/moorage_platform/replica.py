"""A copy of the scheduler's state, kept current by the same `apply`."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from moorage_core.apply import apply
from moorage_core.errors import LogGap
from moorage_core.state import State
from moorage_platform.bus import Bus
from moorage_platform.log import read_commits
from moorage_platform.snapshots import load_state
from moorage_wire import log_pb2 as log


class Replica:
    def __init__(self, bus: Bus, state: State) -> None:
        self._bus = bus
        self.state = state
        self._advanced = asyncio.Event()

    async def follow(
        self,
        on_commit: Callable[[log.Commit], None] = lambda commit: None,
        on_reload: Callable[[], None] = lambda: None,
    ) -> None:
        """Runs until cancelled. After falling behind the trimmed log, it goes on from a snapshot."""
        while True:
            try:
                async with aclosing(read_commits(self._bus, self.state.position)) as batches:
                    async for batch in batches:
                        for _, commit in batch:
                            apply(self.state, commit)
                            on_commit(commit)
                        self._advanced.set()
            except LogGap:
                newer = await load_state(self._bus)
                if newer.position <= self.state.position:
                    raise
                self.state = newer
                on_reload()
                self._advanced.set()

    async def catch_up(self, position: int = 0) -> None:
        await self.reach(position or await self._bus.log_end())

    async def reach(self, position: int) -> None:
        while self.state.position < position:
            self._advanced.clear()
            await self._advanced.wait()

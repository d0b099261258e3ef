"""The leader's snapshots and trimming, off its loop."""

import asyncio
import logging
from collections.abc import Callable

import anyio
import nats.errors

from moorage_core.errors import MoorageError
from moorage_core.state import State
from moorage_platform import snapshots
from moorage_platform.bus import SPECS, Bus
from moorage_platform.clock import now_us
from moorage_platform.settings import Settings
from moorage_scheduler.capturing import Captured, capture
from moorage_scheduler.trimming import trim
from moorage_wire import commands_pb2 as commands

# Bounds what a restart has to replay when the log grows fast.
_COMMITS_PER_SNAPSHOT = 10_000

logger = logging.getLogger(__name__)


class Housekeeping:
    def __init__(
        self, bus: Bus, settings: Settings, state: State, tidy: Callable[[commands.Tidy], None]
    ) -> None:
        self._bus, self._settings, self._state, self._tidy = bus, settings, state, tidy
        self._captured_position = state.position
        self._saved_position = 0
        self._wanted = False
        self._captured: tuple[int, int, Captured] | None = None
        self._ready = asyncio.Event()

    def committed(self) -> None:
        """Call when the state equals the log."""
        due = self._wanted or self._state.position - self._captured_position >= _COMMITS_PER_SNAPSHOT
        if due and not self._captured:
            self._wanted, self._captured = False, self._capture()
            self._ready.set()

    async def run(self) -> None:
        floor, period_seconds = 0, self._settings.snapshot_seconds
        finished_us = int(self._settings.finished_job_seconds * 1e6)
        # Snapshots that a busy log brings forward do not put this off, or it would never be tidied.
        tidy_at = anyio.current_time() + period_seconds
        while True:
            with anyio.CancelScope(deadline=tidy_at):
                await self._ready.wait()
            self._ready.clear()
            try:
                if self._captured:
                    await self._save(*self._captured)
                if anyio.current_time() >= tidy_at:
                    tidy_at = anyio.current_time() + period_seconds
                    if self._state.position > self._saved_position:
                        # The floor lags a period behind, for the requests that are on their way.
                        self._tidy(commands.Tidy(spec_floor=floor, finished_us=finished_us))
                        self._wanted = True
                        floor = (await self._bus.stream_state(SPECS)).last_seq + 1
                await trim(self._bus, now_us(), int(self._settings.log_retention_seconds * 1e6))
            except (nats.errors.Error, MoorageError) as error:
                logger.warning("A snapshot or trim failed, and will be tried again: %s", error)

    async def save_before_stopping(self) -> None:
        if self._state.position > self._saved_position:
            await self._save(*self._capture())

    def _capture(self) -> tuple[int, int, Captured]:
        self._captured_position = self._state.position
        return self._state.position, self._state.time_us, capture(self._state)

    async def _save(self, position: int, time_us: int, captured: Captured) -> None:
        try:
            await snapshots.store(self._bus, position, time_us, await captured())
            self._saved_position = position
        finally:
            self._captured = None

"""Whether this process is live (a restart would not help) and ready (it can do its work now)."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

import anyio

from moorage_core import limits
from moorage_core.errors import MoorageError

if TYPE_CHECKING:
    from moorage_platform.bus import Bus

_POLL_SECONDS = 0.02


class Vitals:
    """Its complaints go to anyone who asks, so they name no address, user or job."""

    def __init__(self, awaited: str = "") -> None:
        self._awaited = awaited
        self._bus: Bus | None = None
        self._position: Callable[[], int] = lambda: 0
        self._busy_since: float | None = None
        # Where it was first seen behind the log, and when.
        self._behind: tuple[int, float] | None = None
        self._asking: asyncio.Task[int | None] | None = None
        self.leading = False

    def wait_for(self, awaited: str) -> None:
        """Not ready, though no restart would help."""
        self._awaited, self._bus, self._behind = awaited, None, None

    def serve(self) -> None:
        self.wait_for("")

    def follow(self, bus: "Bus", position: Callable[[], int]) -> None:
        """Ready for as long as `position` keeps up with the log."""
        self.serve()
        self._bus, self._position = bus, position

    @property
    def position(self) -> int | None:
        return self._position() if self._bus else None

    @contextmanager
    def busy(self) -> Iterator[None]:
        """For work that holds up all else, and that waits for nothing outside the process."""
        self._busy_since = time.monotonic()
        try:
            yield
        finally:
            self._busy_since = None

    async def why_not_ready(self) -> str:
        if not (bus := self._bus):
            return self._awaited and f"waiting for {self._awaited}"
        if (end := await self._log_end(bus)) is None:
            return "waiting for NATS"
        with anyio.move_on_after(limits.READY_LAG_SECONDS):
            while self._position() < end:
                await anyio.sleep(_POLL_SECONDS)
            return self._stuck()
        return "behind the log"

    async def why_not_live(self) -> str:
        """That there is an answer at all shows that the event loop turns."""
        if bus := self._bus:
            if bus.client.is_closed:
                return "the connection to NATS is closed for good"
            end = await self._log_end(bus)
            position, now = self._position(), time.monotonic()
            if end is None or position >= end:
                self._behind = None
            elif self._behind is None or self._behind[0] != position:
                self._behind = position, now
            elif now - self._behind[1] > limits.STUCK_SECONDS:
                return "it has stopped reading the log"
        return self._stuck()

    def _stuck(self) -> str:
        since = self._busy_since
        return "a step does not end" if since and time.monotonic() - since > limits.STUCK_SECONDS else ""

    async def _log_end(self, bus: "Bus") -> int | None:
        """One question to NATS at a time, however many probes there are."""

        async def ask() -> int | None:
            with anyio.move_on_after(limits.READY_LAG_SECONDS), suppress(MoorageError):
                return await bus.log_end() if bus.client.is_connected else None
            return None

        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(ask())
        return await asyncio.shield(self._asking)


_own: ContextVar[Vitals] = ContextVar("vitals")


def vitals() -> Vitals:
    """Those of the service in which this task runs. Tasks started after the first call share them."""
    if (own := _own.get(None)) is None:
        _own.set(own := Vitals())
    return own

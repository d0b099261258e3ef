"""Following the log a little behind, for services that nothing waits on to start a job."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

import anyio
import nats.errors
from nats.aio.msg import Msg

from moorage_core import limits
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.log import read_commits
from moorage_wire import log_pb2 as log

Batch = list[tuple[int, log.Commit]]

_WANTED = "wanted"
# Short jobs on few slots make hundreds of tiny commits a second, and a batch costs more than its commits.
_BUSY_COMMITS, _TINY_COMMIT_BYTES = 4, 4 * limits.KIB
_BUSY_DELAY_SECONDS = 0.25


async def read_commits_lazily(bus: Bus, after: int, delay_seconds: float) -> AsyncGenerator[Batch]:
    """As `read_commits`, but each batch is held until its last commit is `delay_seconds` old.

    Meanwhile the next batch grows, and the CPU is left to the services that are starting the job.
    A backlog is old already, and is read at full speed. A stream of tiny commits is held for longer,
    unless somebody calls `hurry`.
    """
    async with _Demand.on(bus) as demand, aclosing(read_commits(bus, after, pausing=True)) as batches:
        async for batch in batches:
            await anyio.sleep(_time_until_aged(batch, delay_seconds))
            if delay_seconds < _BUSY_DELAY_SECONDS and _is_busy(batch):
                with anyio.move_on_after(_time_until_aged(batch, _BUSY_DELAY_SECONDS)):
                    await demand.reach(batch[0][0])
            yield batch


async def hurry(bus: Bus, position: int) -> None:
    """Tells lazy readers that somebody waits for them to reach `position`. If it is lost, they only lag."""
    with suppress(nats.errors.Error):
        await bus.client.publish(bus.subject(_WANTED), b"%d" % position)


class _Demand:
    """The furthest position that anybody has waited for."""

    def __init__(self) -> None:
        self._position = 0
        self._raised = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def on(cls, bus: Bus) -> AsyncIterator["_Demand"]:
        demand = cls()
        subscription = await bus.client.subscribe(bus.subject(_WANTED), cb=demand._hear)
        try:
            yield demand
        finally:
            with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
                await subscription.unsubscribe()

    async def reach(self, position: int) -> None:
        while self._position < position:
            self._raised.clear()
            await self._raised.wait()

    async def _hear(self, message: Msg) -> None:
        self._position = max(self._position, int(message.data))
        self._raised.set()


def _time_until_aged(batch: Batch, seconds: float) -> float:
    age_seconds = max(0.0, (now_us() - batch[-1][1].time_us) / 1e6)
    return max(0.0, seconds - age_seconds)


def _is_busy(batch: Batch) -> bool:
    return len(batch) >= _BUSY_COMMITS and all(commit.ByteSize() < _TINY_COMMIT_BYTES for _, commit in batch)

"""Puts a History into a real NATS, as the api and the scheduler would."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio

from moorage_core import snapshot
from moorage_core.apply import apply
from moorage_core.state import State
from moorage_platform import snapshots
from moorage_platform.bus import EVENTS, SPECS, Bus
from moorage_platform.log import LogWriter
from moorage_platform.settings import Settings
from moorage_platform.specs import SpecStore
from tests.ingester.histories import History


async def publish(bus: Bus, history: History, position: int | None = None) -> None:
    """Appends the commits up to `position` that the log lacks."""
    for block in history.blocks[(await bus.stream_state(SPECS)).last_seq :]:
        await SpecStore(bus).write(block)
    end = await bus.log_end()
    for place, commit in enumerate(history.commits[end:position], end + 1):
        await LogWriter(bus).append(place, commit.SerializeToString())


def replayed(history: History, position: int | None = None) -> State:
    state = State()
    for commit in history.commits[:position]:
        apply(state, commit)
    return state


async def save_snapshot(bus: Bus, history: History, position: int) -> None:
    state = replayed(history, position)
    await snapshots.save(bus, position, state.time_us, snapshot.capture(state))


async def trim(bus: Bus, through: int) -> None:
    await bus.jetstream.purge_stream(EVENTS, seq=through + 1)


@asynccontextmanager
async def running(serve: Callable[[Settings], Awaitable[None]], settings: Settings) -> AsyncIterator[None]:
    """The service, in this process. It must still be running at the end."""
    # A scope, as in `run_service`: Python 3.11's `wait_for`, which nats-py uses, can swallow a task's cancel.
    scope = anyio.CancelScope()

    async def serve_in_scope() -> None:
        with scope:
            await serve(settings)

    service = asyncio.create_task(serve_in_scope())
    try:
        yield
    finally:
        scope.cancel()
        await service

"""The api's connections to PostgreSQL, and what its statements share."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Self

import anyio
import asyncpg

from moorage_core import limits
from moorage_core.errors import Unavailable
from moorage_platform import database
from moorage_platform.auth import caller
from moorage_platform.database import Connection, text_key
from moorage_wire import model_pb2 as model

# Each (first job, count).
Ranges = Sequence[tuple[int, int]]

HIGHEST_JOB = 1 << 62
_CONNECTIONS = 8


class Outage(Unavailable):
    """PostgreSQL itself does not answer."""


class Connections:
    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]") -> None:
        self._pool = pool

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str) -> AsyncIterator[Self]:
        async def connect(*_: object, **__: object) -> "asyncpg.Connection[asyncpg.Record]":
            return await database.open_connection(url)

        pool = await asyncpg.create_pool(min_size=0, max_size=_CONNECTIONS, connect=connect, reset=_keep)
        try:
            yield cls(pool)
        finally:
            pool.terminate()

    @asynccontextmanager
    async def connection(self, seconds: float | None = None) -> AsyncIterator[Connection]:
        try:
            with anyio.fail_after(seconds or limits.SERVICE_PATIENCE_SECONDS):
                async with self._pool.acquire() as connection:
                    try:
                        yield connection
                    except anyio.get_cancelled_exc_class():
                        # Handing it back would wait for the server, which may be what hangs.
                        connection.terminate()
                        raise
        except database.OUTAGES as error:
            raise Outage(
                f"PostgreSQL does not answer ({str(error) or 'timed out'}), so jobs cannot be looked up. "
                "They run on meanwhile. Check the database and MOORAGE_DATABASE_URL."
            ) from None

    @asynccontextmanager
    async def snapshot(self, seconds: float | None = None) -> AsyncIterator[Connection]:
        """A connection on which all statements see the same log position."""
        async with self.connection(seconds) as connection:
            await connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection
            # After an error, the pool rolls back.
            await connection.execute("COMMIT")


async def _keep(connection: object) -> None:
    """No query changes its session, so the pool need not spend a round trip on resetting it."""


def sql(name: str) -> str:
    return database.load_sql("moorage_api", name)


def watched() -> tuple[list[int] | None, int]:
    """The keys of the queues that the caller may watch (None for all), and its own."""
    asking = caller.get()
    if asking.everywhere(model.VERB_WATCH):
        return None, 0
    return list(map(text_key, asking.queues_with(model.VERB_WATCH))), text_key(asking.name)


def range_ends(
    ranges: Ranges | None, lowest: int = 1, highest: int = HIGHEST_JOB
) -> tuple[list[int], list[int]]:
    """The first and the last jobs of ascending, separate ranges that cover `ranges`, or all for None."""
    lows: list[int] = []
    highs: list[int] = []
    for start, count in [(1, HIGHEST_JOB)] if ranges is None else sorted(ranges):
        first, last = max(start, lowest), min(start + count - 1, highest)
        if highs and first <= highs[-1] + 1:
            highs[-1] = max(highs[-1], last)
        elif first <= last:
            lows.append(first)
            highs.append(last)
    return lows, highs


def with_queues_below(queue: str) -> list[str]:
    """What a filter by queue means. Where a hidden queue's children stand is not for the caller to learn."""
    asking = caller.get()
    if not queue:
        return []
    return list(asking.follower.state.queues.subtree(queue)) if asking.sees_queue(queue) else [queue]

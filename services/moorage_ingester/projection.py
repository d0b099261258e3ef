"""The read model's tables, written together with the log position that they stand for."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

import anyio

from moorage_core.quantities import CPU, GPU, MEMORY
from moorage_ingester.changes import Changes, Rows
from moorage_ingester.rows import JOB, as_copy, from_records
from moorage_ingester.schema import migrate, sql
from moorage_platform import database
from moorage_platform.database import Connection
from moorage_wire import log_pb2 as log

_REMEMBERED_TERMS = 100_000
# Well within the time for which prune_shared.sql leaves unused terms alone.
_TERMS_TRUSTED_SECONDS = 600


class Overtaken(Exception):
    """The database is no longer where this ingester left it: another one has written."""


class Projection:
    def __init__(self, connection: Connection, incarnation: str, position: int) -> None:
        self.position = position
        self._connection = connection
        self._incarnation = incarnation
        self._turn = anyio.Lock(fast_acquire=True)
        self._closed = anyio.Event()
        # Spares most batches a statement.
        self._stored_terms: set[int] = set()
        self._terms_trusted_until = 0.0
        connection.add_termination_listener(lambda _: self._closed.set())

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, incarnation: str) -> AsyncIterator[Self]:
        # What a crash of PostgreSQL takes back is read from the log again. See `durable_position`.
        connection = await database.open_connection(url, synchronous_commit="off")
        try:
            yield cls(connection, incarnation, await migrate(connection, incarnation))
        finally:
            connection.terminate()

    @asynccontextmanager
    async def advancing_to(self, position: int) -> AsyncIterator[None]:
        """What is written within is stored together with `position`, or not at all.

        After an error the projection is spent, and closing it rolls back.
        """
        async with self._turn:
            await self._connection.execute("BEGIN")
            moved = await self._connection.fetchval(
                sql("advance_bookmark"), self.position, position, database.SCHEMA_VERSION, self._incarnation
            )
            if moved is None:
                raise Overtaken
            yield
            await self._connection.execute("COMMIT")
            self.position = position

    async def write(self, changes: Changes) -> None:
        """Takes the changed rows out and copies them back in, which costs PostgreSQL less than updating."""
        lows, highs = changes.touched_ranges()
        taken = await self._connection.fetchval(sql("take_jobs"), lows, highs) if lows else b""
        await self.insert(changes.fold(from_records(taken, JOB)))
        if members := changes.members:
            await self._connection.execute(
                sql("fill_places"), list(members), *zip(*members.values(), strict=True)
            )
        if changes.notes:
            await self._connection.copy_records_to_table("notes", records=changes.notes)
        await self.save_nodes(changes.nodes)
        await self.save_terms(changes.terms)
        if reasons := changes.reasons:
            await self._connection.execute(sql("save_reasons"), list(reasons), list(reasons.values()))

    async def insert(self, rows: Rows) -> None:
        for table, array in (("jobs", rows.jobs), ("earlier_attempts", rows.earlier_attempts)):
            if len(array):
                # asyncpg sends a buffer as it is, which its stubs do not know. Bytes would name a file.
                source: Any = memoryview(as_copy(array))
                await self._connection.copy_to_table(table, source=source, format="binary")
        for table, records in (("submissions", rows.submissions), ("details", rows.details)):
            if records:
                await self._connection.copy_records_to_table(table, records=records)

    async def save_nodes(self, nodes: Mapping[int, tuple[str, str]]) -> None:
        """`nodes` gives the executor and the name for a number, which stands for them for good."""
        if nodes:
            names = (
                [database.storable(name) for name in column] for column in zip(*nodes.values(), strict=True)
            )
            await self._connection.execute(sql("save_nodes"), list(nodes), *names)

    async def save_terms(self, terms: Mapping[int, bytes]) -> None:
        if len(self._stored_terms) > _REMEMBERED_TERMS or anyio.current_time() > self._terms_trusted_until:
            self._stored_terms.clear()
            self._terms_trusted_until = anyio.current_time() + _TERMS_TRUSTED_SECONDS
        if keys := [key for key in terms if key not in self._stored_terms]:
            encoded = [terms[key] for key in keys]
            requests = [log.Terms.FromString(data).shape.requests for data in encoded]
            amounts = ([request.get(name, 0) for request in requests] for name in (CPU, GPU, MEMORY))
            await self._connection.execute(sql("save_terms"), keys, *amounts, encoded)
            self._stored_terms.update(keys)

    async def durable_position(self) -> int:
        """A position that no crash of PostgreSQL can take back."""
        async with self._turn:
            position: int | None = await self._connection.fetchval(sql("flush_bookmark"), self._incarnation)
        if position is None:
            raise Overtaken
        return position

    async def raise_once_closed(self) -> None:
        """An idle ingester must notice too, since the server may come back without its latest commits."""
        await self._closed.wait()
        raise ConnectionResetError("the server closed the connection")

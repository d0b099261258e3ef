"""The read model's tables, written together with the log position that they stand for."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

import anyio
import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.resources import PORT_PREFIX
from moorage_ingester import slices
from moorage_ingester.changes import Changes, Rows
from moorage_ingester.levels import LevelChanges, save_nodes
from moorage_ingester.rows import JOB, as_copy, dependency_rows, from_records
from moorage_ingester.schema import migrate, sql
from moorage_platform import database
from moorage_platform.database import Connection
from moorage_wire import log_pb2 as log

_REMEMBERED_TERMS = 100_000
# Well within the time for which prune_shared.sql leaves unused terms alone.
_TERMS_TRUSTED_SECONDS = 600
_SESSION_SETTINGS = {
    # What a crash of PostgreSQL takes back is read from the log again. See `durable_position`.
    "synchronous_commit": "off",
    # Planning would cost a small batch more than running. With only index look-ups, one plan suits any size.
    "plan_cache_mode": "force_generic_plan",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
}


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
        connection = await database.open_connection(url, **_SESSION_SETTINGS)
        try:
            yield cls(connection, incarnation, await migrate(connection, incarnation))
        finally:
            connection.terminate()

    @asynccontextmanager
    async def advancing_to(self, position: int | None) -> AsyncIterator[None]:
        """What is written within is stored together with `position` (None: the same), or not at all.

        After an error the projection is spent, and closing it rolls back.
        """
        async with self._turn:
            position = self.position if position is None else position
            # Without arguments, two statements take one round trip.
            begin = sql("begin_advancing").format(
                old=self.position,
                new=position,
                version=database.SCHEMA_VERSION,
                incarnation=self._incarnation.encode().hex(),
            )
            if await self._connection.execute(begin) != "UPDATE 1":
                raise Overtaken
            yield
            await self._connection.execute("COMMIT")
            self.position = position

    async def write(self, changes: Changes) -> None:
        """Takes the changed rows out and copies them back in, which costs PostgreSQL less than updating."""
        lows, highs = changes.touched_ranges()
        taken = await self._connection.fetchval(sql("take_jobs"), lows, highs) if lows else b""
        rows = changes.fold(from_records(taken, JOB))
        if changes.executors:
            await save_nodes(self._connection, changes.executors, changes.terms, changes.levels)
        await self.insert(rows, changes.levels)
        if members := changes.members:
            places = list(members), *zip(*members.values(), strict=True)
            filled = await self._connection.fetch(sql("fill_places"), *places)
            await self._append(slices.slices_of(list(map(tuple, filled)), np.empty(0, JOB)), LevelChanges())
        if changes.notes:
            await self._connection.copy_records_to_table("notes", records=changes.notes)
        if changes.dependencies:
            await self._copy("dependencies", np.concatenate(list(map(dependency_rows, changes.dependencies))))
        await self._save_terms(changes.terms)
        if reasons := changes.reasons:
            await self._connection.execute(sql("save_reasons"), list(reasons), list(reasons.values()))
        for policy in changes.policies:
            texts = map(database.storable, (policy.actor, policy.origin, policy.source))
            await self._connection.execute(
                sql("save_policy"), policy.revision, policy.time_us, *texts, limits.POLICY_REVISIONS
            )

    async def insert(self, rows: Rows, levels: LevelChanges) -> None:
        await self._copy("jobs", rows.jobs)
        await self._copy("earlier_attempts", rows.earlier_attempts)
        for table, records in (("submissions", rows.submissions), ("details", rows.details)):
            if records:
                await self._connection.copy_records_to_table(table, records=records)
        await self._append(slices.slices_of(rows.submissions, rows.jobs), levels)

    async def roll_up_levels(self, now_us: int) -> float:
        """Updates the history of use and backlog, too costly for each batch. Returns the seconds taken."""
        window = now_us // 1_000_000, database.HISTORY_POINTS + 1
        async with self.advancing_to(None):
            began = anyio.current_time()
            await self._connection.execute("SET LOCAL enable_seqscan = on; SET LOCAL work_mem = '64MB'")
            await self._connection.execute(
                sql("roll_up_levels"), database.HISTORY_STEPS, *window, database.Level.CAPACITY
            )
        return anyio.current_time() - began

    async def _append(self, new: list[slices.Slice], levels: LevelChanges) -> None:
        changes = levels.columns()
        if new or changes[0]:
            columns = zip(*new, strict=True) if new else [()] * len(slices.Slice._fields)
            for added in await self._connection.fetch(sql("append"), *columns, *changes):
                await slices.tidy(self._connection, *added)

    async def _copy(self, table: str, rows: Column) -> None:
        if len(rows):
            # asyncpg sends a buffer as it is, which its stubs do not know. Bytes would name a file.
            source: Any = memoryview(as_copy(rows))
            await self._connection.copy_to_table(table, source=source, format="binary")

    async def _save_terms(self, terms: Mapping[int, bytes]) -> None:
        if len(self._stored_terms) > _REMEMBERED_TERMS or anyio.current_time() > self._terms_trusted_until:
            self._stored_terms.clear()
            self._terms_trusted_until = anyio.current_time() + _TERMS_TRUSTED_SECONDS
        if keys := [key for key in terms if key not in self._stored_terms]:
            encoded = [terms[key] for key in keys]
            shapes = [log.Terms.FromString(data).shape for data in encoded]
            pools = [database.storable(shape.pool) for shape in shapes]
            await self._connection.execute(
                sql("save_terms"), keys, pools, list(map(_amounts, shapes)), encoded
            )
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


def _amounts(shape: log.Shape) -> str:
    return json.dumps(
        {name: each for name, each in shape.requests.items() if not name.startswith(PORT_PREFIX)}
    )

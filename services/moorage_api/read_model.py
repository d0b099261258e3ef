"""The history that the ingester keeps in PostgreSQL: waiting for it, and looking things up in it."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, NoReturn, Self

import anyio
import asyncpg
from asyncpg import Record

from moorage_api.connections import Connections, Outage, Ranges, range_ends, sql, watched
from moorage_api.job_rows import outcome_of
from moorage_api.search.searching import Search
from moorage_core import limits
from moorage_core.errors import Conflict, InvalidInput, NotFound, Unavailable
from moorage_core.lifecycle import FINAL_STATES
from moorage_platform import database
from moorage_platform.database import text_key
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Tells the ingester which position is waited for.
_Hurry = Callable[[int], Awaitable[None]]

_HIGHEST_REVISION = 1 << 62
# Leaves connections for look-ups, however many reports are asked for.
_REPORTS_AT_ONCE = 2
_WARMING_PAUSE_SECONDS = 60.0
# A server that is restarting is back within this time. One that is not should not hold callers for long.
_OUTAGE_PATIENCE_SECONDS = 3.0
_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.1


class Note(NamedTuple):
    actor: str
    note: log.Note


class ReadModel:
    def __init__(self, connections: Connections, incarnation: str, hurry: _Hurry | None = None) -> None:
        self.connections, self.search = connections, Search(connections)
        self._incarnation, self._hurry = incarnation, hurry
        self._scans = anyio.Semaphore(_REPORTS_AT_ONCE)

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, incarnation: str, hurry: _Hurry | None = None) -> AsyncIterator[Self]:
        """Connects only when asked something, so PostgreSQL need not be up."""
        async with Connections.open(url) as connections:
            yield cls(connections, incarnation, hurry)

    async def reach(self, position: int) -> None:
        """Waits until the read model includes the commit at `position`."""
        began = advanced = answered = anyio.current_time()
        furthest = 0
        while True:
            try:
                reached = await self._position()
            except Outage:
                if anyio.current_time() - answered > _OUTAGE_PATIENCE_SECONDS:
                    raise
            else:
                if reached is not None and reached >= position:
                    return
                answered = anyio.current_time()
                if reached is not None and reached > furthest:
                    furthest, advanced = reached, answered
                if answered - advanced > limits.SERVICE_PATIENCE_SECONDS:
                    raise Unavailable(
                        f"The read model is stuck at log position {furthest} of {position}. "
                        "Jobs run on meanwhile. Check that the ingester is running, and read its log."
                    )
            if self._hurry:
                await self._hurry(position)
            # Asking only while someone waits costs an idle system nothing, and leaves no state to go stale.
            waited = anyio.current_time() - began
            await anyio.sleep(min(max(waited / 8, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))

    async def keep_warm(self) -> NoReturn:
        """So that no query has much to read first. An unusable database is for queries to report."""
        while True:
            with suppress(Unavailable, Conflict):
                if await self._position():
                    await self.search.warm_up()
            await anyio.sleep(_WARMING_PAUSE_SECONDS)

    async def job(self, number: int, details: bool = False) -> api.Job | None:
        """None also if the caller may not watch it."""
        listed = await self.search.list_jobs(api.ListJobsRequest(details=details), [(number, 1)])
        return listed.jobs[0] if listed.jobs else None

    async def newest_named(self, name: str) -> tuple[int, int] | None:
        """The first job and the size of the newest submission with this name."""
        async with self.connections.connection() as connection:
            row = await connection.fetchrow(sql("newest_named"), database.storable(name), *watched())
        return (row["group_first"], row["group_size"]) if row else None

    async def known_as(self, external_id: str, queue: str, job_set: str, most: int) -> list[int]:
        """The newest jobs with this external id, whoever may see them."""
        texts = map(database.storable, (queue, job_set))
        async with self.connections.connection() as connection:
            return [
                row[0] for row in await connection.fetch(sql("known_as"), text_key(external_id), *texts, most)
            ]

    async def notes(self, jobs: Sequence[int]) -> defaultdict[int, list[Note]]:
        """Oldest first, for jobs that the caller is known to see."""
        notes = defaultdict(list)
        async with self.connections.connection() as connection:
            for job, actor, note in await connection.fetch(sql("notes"), jobs):
                notes[job].append(Note(actor, log.Note.FromString(note)))
        return notes

    async def owners(self, ranges: Ranges) -> list[tuple[int, str, str]]:
        """The lowest job of `ranges` (first, count) for each queue and user that has any."""
        async with self.connections.connection() as connection:
            return list(map(tuple, await connection.fetch(sql("owners"), *range_ends(ranges))))

    async def progress(self, ranges: Ranges) -> api.Progress:
        """How the jobs of `ranges` (first, count) ended."""
        lows, highs = range_ends(ranges)
        unsuccessful_states = [state for state in FINAL_STATES if state != model.SUCCEEDED]
        async with self.connections.snapshot() as connection:
            counts = {
                row[0]: row[1]
                for row in await connection.fetch(sql("count_states"), lows, highs, model.CAUSE_NOT_NEEDED)
            }
            unsuccessful = await connection.fetch(
                sql("unsuccessful"),
                lows,
                highs,
                unsuccessful_states,
                limits.UNSUCCESSFUL_LISTED,
                model.CAUSE_NOT_NEEDED,
            )
        total = sum(highs) - sum(lows) + len(lows)
        if missing := total - sum(counts.values()):
            raise NotFound(
                f"No record remains of {missing:,} of the selected jobs: they ended before the history "
                "begins. `moorage jobs` lists those that are known."
            )
        return api.Progress(
            total=total,
            succeeded=counts.get(model.SUCCEEDED),
            failed=counts.get(model.FAILED),
            cancelled=counts.get(model.CANCELLED),
            preempted=counts.get(model.PREEMPTED),
            not_needed=counts.get(model.JOB_STATE_UNSPECIFIED),
            unsuccessful=map(outcome_of, unsuccessful),
        )

    async def policies(self, request: api.ListPoliciesRequest) -> api.ListPoliciesResponse:
        if request.limit > (most := limits.POLICIES_PER_PAGE):
            raise InvalidInput(f"limit: {request.limit:,} is too many. Ask for at most {most} a page.")
        before = min(request.before_revision or _HIGHEST_REVISION, _HIGHEST_REVISION)
        async with self.connections.connection() as connection:
            rows = await connection.fetch(sql("policies"), before, request.limit or most)
        return api.ListPoliciesResponse(policies=[api.Policy(**dict(row)) for row in rows])

    async def scan(self, statement: str, *arguments: object) -> list[Record]:
        """For a report, which may take long: the caller sets the time limit."""
        async with self._scans, self.connections.snapshot(math.inf) as connection:
            await connection.execute(sql("allow_scans"))
            return await connection.fetch(statement, *arguments)

    async def _position(self) -> int | None:
        """None until the ingester has migrated the database."""
        async with self.connections.connection() as connection:
            try:
                bookmark = await database.read_bookmark(connection, self._incarnation)
            except asyncpg.UndefinedTableError:
                return None
        return bookmark.position if bookmark.schema_version == database.SCHEMA_VERSION else None

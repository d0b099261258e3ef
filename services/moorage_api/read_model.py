"""Queries on the history that the ingester keeps in PostgreSQL."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

import anyio
import asyncpg
from asyncpg import Record

from moorage_api import stored_sweeps
from moorage_api.job_rows import attempt_of, job_of, outcome_of, withhold_spec
from moorage_core import limits
from moorage_core.errors import InvalidInput, NotFound, Unavailable
from moorage_core.lifecycle import FINAL_STATES, STATE_NAMES
from moorage_platform import database
from moorage_platform.auth import caller
from moorage_platform.database import NO_NODE, Connection, text_key
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

Ranges = Sequence[tuple[int, int]]
# Given the highest job and a number of rows.
_Fetch = Callable[[int, int], Awaitable[list[Record]]]
# Tells the ingester which position is waited for.
_Hurry = Callable[[int], Awaitable[None]]

_DEFAULT_PAGE = 1_000
_GROUPS_PER_PAGE = 200
_ROWS_PER_STEP = 25
_CONNECTIONS = 8
# For someone who watches more, it is quicker to pass over the jobs of the others.
_QUEUES_MERGED = 32
_HIGHEST_JOB = 1 << 62
# A server that is restarting is back within this time. One that is not should not hold callers for long.
_OUTAGE_PATIENCE_SECONDS = 3.0
_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.1


class _Outage(Unavailable):
    """PostgreSQL itself does not answer."""


class Note(NamedTuple):
    actor: str
    note: log.Note


class ReadModel:
    def __init__(self, pool: "asyncpg.Pool[Record]", incarnation: str, hurry: _Hurry | None = None) -> None:
        self._pool, self._hurry = pool, hurry
        self._incarnation = incarnation
        self._sweeps = stored_sweeps.StoredSweeps()
        # Leaves connections for look-ups, however many reports are asked for.
        self._scans = anyio.Semaphore(_CONNECTIONS // 4)

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, incarnation: str, hurry: _Hurry | None = None) -> AsyncIterator[Self]:
        """Connects only when asked something, so PostgreSQL need not be up."""

        async def connect(*_: object, **__: object) -> "asyncpg.Connection[Record]":
            return await database.open_connection(url)

        pool = await asyncpg.create_pool(min_size=0, max_size=_CONNECTIONS, connect=connect, reset=_keep)
        try:
            yield cls(pool, incarnation, hurry)
        finally:
            pool.terminate()

    async def reach(self, position: int) -> None:
        """Waits until the read model includes the commit at `position`."""
        began = advanced = answered = anyio.current_time()
        furthest = 0
        while True:
            try:
                reached = await self._position()
            except _Outage:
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

    async def list_jobs(self, request: api.ListJobsRequest, ranges: Ranges | None) -> api.ListJobsResponse:
        """One page, newest first. `ranges` (first, count) stands for `request.jobs`; None is all jobs.

        It holds only what the caller may watch.
        """
        _check(request)
        limit = request.limit or _DEFAULT_PAGE
        if request.one_per_group:
            limit = min(limit, _GROUPS_PER_PAGE)
        async with self._snapshot() as connection:
            # One job more than the page holds tells whether another page follows.
            highest = request.before - 1 if request.before else _HIGHEST_JOB
            find = _newest_of_groups if request.one_per_group else _newest_jobs
            numbered = await find(partial(_page_rows, connection, request, ranges), highest, limit + 1)
            page = _affordable(numbered[:limit], request.details)
            sizes = {row["first_job"]: row["sweep_bytes"] for _, row in page if row["sweep_bytes"]}
            sweeps = await self._sweeps.read(connection, sizes)
            jobs: Iterable[api.Job] = (
                job_of(number, row, sweeps.get(row["first_job"])) for number, row in page
            )
            if request.details:
                jobs = await _in_detail(connection, page, jobs)
        response = api.ListJobsResponse()
        size = 0
        for job in jobs:
            size += job.ByteSize() + 8  # With its tag and length.
            if size > limits.RESPONSE_BYTES and response.jobs:
                break
            response.jobs.append(job)
        if len(response.jobs) < len(numbered):
            last = response.jobs[-1]
            response.next_before = last.group_first if request.one_per_group else last.id
        return response

    async def newest_named(self, name: str) -> tuple[int, int] | None:
        """The first job and the size of the newest submission with this name."""
        async with self._connection() as connection:
            row = await connection.fetchrow(sql("newest_named"), database.storable(name), *watched())
        return (row["group_first"], row["group_size"]) if row else None

    async def known_as(self, external_id: str, queue: str, job_set: str, most: int) -> list[int]:
        """The newest jobs with this external id, whoever may see them."""
        texts = map(database.storable, (queue, job_set))
        async with self._connection() as connection:
            return [
                row[0] for row in await connection.fetch(sql("known_as"), text_key(external_id), *texts, most)
            ]

    async def notes(self, jobs: Sequence[int]) -> defaultdict[int, list[Note]]:
        """Oldest first, for jobs that the caller is known to see."""
        notes = defaultdict(list)
        async with self._connection() as connection:
            for job, actor, note in await connection.fetch(sql("notes"), jobs):
                notes[job].append(Note(actor, log.Note.FromString(note)))
        return notes

    async def owners(self, ranges: Ranges) -> list[tuple[int, str, str]]:
        """The lowest job of `ranges` (first, count) for each queue and user that has any."""
        async with self._connection() as connection:
            return list(map(tuple, await connection.fetch(sql("owners"), *_bounds(ranges, _HIGHEST_JOB))))

    async def progress(self, ranges: Ranges) -> api.Progress:
        """How the jobs of `ranges` (first, count) ended."""
        lows, highs = _bounds(ranges, _HIGHEST_JOB)
        unsuccessful_states = [state for state in FINAL_STATES if state != model.SUCCEEDED]
        async with self._snapshot() as connection:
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

    async def scan(self, statement: str, *arguments: object) -> list[Record]:
        """For a report, which may take long: the caller sets the time limit."""
        async with self._scans, self._snapshot(math.inf) as connection:
            await connection.execute(sql("allow_scans"))
            return await connection.fetch(statement, *arguments)

    async def _position(self) -> int | None:
        """None until the ingester has migrated the database."""
        async with self._connection() as connection:
            try:
                bookmark = await database.read_bookmark(connection, self._incarnation)
            except asyncpg.UndefinedTableError:
                return None
        return bookmark.position if bookmark.schema_version == database.SCHEMA_VERSION else None

    @asynccontextmanager
    async def _connection(self, seconds: float | None = None) -> AsyncIterator[Connection]:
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
            raise _Outage(
                f"PostgreSQL does not answer ({str(error) or 'timed out'}), so jobs cannot be looked up. "
                "They run on meanwhile. Check the database and MOORAGE_DATABASE_URL."
            ) from None

    @asynccontextmanager
    async def _snapshot(self, seconds: float | None = None) -> AsyncIterator[Connection]:
        """A connection on which all statements see the same log position."""
        async with self._connection(seconds) as connection:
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


def _check(request: api.ListJobsRequest) -> None:
    if request.limit > limits.JOBS_PER_PAGE:
        raise InvalidInput(
            f"limit: {request.limit:,} is too many. Ask for at most {limits.JOBS_PER_PAGE:,} jobs a page."
        )
    if request.before < 0:
        raise InvalidInput("before: it is negative. Pass the last page's next_before, or 0 for the first.")
    if unknown := set(request.states) - STATE_NAMES.keys():
        raise InvalidInput(f"states: {min(unknown)} is no job state. Use {', '.join(STATE_NAMES.values())}.")


def _bounds(ranges: Ranges, highest: int) -> tuple[list[int], list[int]]:
    """The lowest and the highest jobs of ascending, separate ranges that cover `ranges` up to `highest`."""
    lows: list[int] = []
    highs: list[int] = []
    for first, count in sorted(ranges):
        last = min(first + count - 1, highest)
        if highs and first <= highs[-1] + 1:
            highs[-1] = max(highs[-1], last)
        elif first <= last:
            lows.append(first)
            highs.append(last)
    return lows, highs


async def _page_rows(
    connection: Connection, request: api.ListJobsRequest, ranges: Ranges | None, highest: int, limit: int
) -> list[Record]:
    states = sorted(set(request.states))
    keys = text_key(request.queue), text_key(request.job_set)
    arguments: tuple[object, ...]
    queues, user = watched()
    if ranges is None and queues is not None and len(queues) <= _QUEUES_MERGED and not request.job_set:
        page, arguments = "page_of_watched", (highest, states or list(STATE_NAMES))
    elif ranges is None and (states or any(keys)):
        page, arguments = "page_of_states", (highest, states or list(STATE_NAMES))
    else:
        lows, highs = _bounds([(1, highest)] if ranges is None else ranges, highest)
        page, arguments = "page_of_ranges", (lows[::-1], highs[::-1], states)
    return await connection.fetch(
        sql("describe_page").format(page=sql(page)), *arguments, *keys, limit, queues, user
    )


async def _newest_jobs(fetch: _Fetch, highest: int, limit: int) -> list[tuple[int, Record]]:
    rows = await fetch(highest, limit)
    each_job = ((number, row) for row in rows for number in range(row["highest"], row["lowest"] - 1, -1))
    return list(islice(each_job, limit))


async def _newest_of_groups(fetch: _Fetch, highest: int, limit: int) -> list[tuple[int, Record]]:
    """In small steps, each of which jumps over the rest of a group, however many rows that has."""
    found: list[tuple[int, Record]] = []
    while len(found) < limit and (rows := await fetch(highest, _ROWS_PER_STEP)):
        for row in rows:
            if row["highest"] <= highest:
                found.append((row["highest"], row))
                highest = row["group_first"] - 1
    return found[:limit]


def _affordable(numbered: list[tuple[int, Record]], details: bool) -> list[tuple[int, Record]]:
    """Specs and sweeps are large: the first jobs, up to those whose specs could not fit the response."""
    spec_bytes = sweep_bytes = last_submission = 0
    for index, (_, row) in enumerate(numbered):
        if spec_bytes > limits.RESPONSE_BYTES or sweep_bytes > stored_sweeps.CACHE_BYTES:
            return numbered[:index]
        if details:
            spec_bytes += row["spec_bytes"]
        if row["first_job"] != last_submission:
            last_submission = row["first_job"]
            sweep_bytes += row["sweep_bytes"]
    return numbered


async def _in_detail(
    connection: Connection, page: list[tuple[int, Record]], jobs: Iterable[api.Job]
) -> Iterator[api.Job]:
    submissions = list({row["first_job"] for _, row in page})
    specs = {row["first_job"]: row["spec"] for row in await connection.fetch(sql("specs"), submissions)}
    earlier = defaultdict(list)
    for attempt in await connection.fetch(sql("earlier_attempts"), [number for number, _ in page]):
        earlier[attempt["id"]].append(attempt)

    def completed(job: api.Job, row: Record) -> api.Job:
        job.spec.ParseFromString(specs[row["first_job"]])
        if not caller.get().may(model.VERB_READ, job.queue, job.user):
            withhold_spec(job)
        if priority_class := row["priority_class"]:
            job.spec.scheduling.priority_class = priority_class
        latest = [row] if row["node"] != NO_NODE else []
        job.attempts.extend(map(attempt_of, earlier[job.id] + latest))
        return job

    return map(completed, jobs, (row for _, row in page))

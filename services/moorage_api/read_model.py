"""Queries on the history that the ingester keeps in PostgreSQL."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from itertools import accumulate, islice
from typing import Self

import anyio
import asyncpg
from asyncpg import Record

from moorage_api.records import for_claimant
from moorage_core import limits
from moorage_core.columns import device_list
from moorage_core.errors import InvalidInput, NotFound, Unavailable
from moorage_core.lifecycle import FINAL_STATES, NO_EXIT_CODE, STATE_NAMES, describe_end
from moorage_platform import database
from moorage_platform.database import NO_NODE, Connection, text_key
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

Ranges = Sequence[tuple[int, int]]

_DEFAULT_PAGE = 1_000
_CONNECTIONS = 8
_HIGHEST_JOB = 1 << 62
# A server that is restarting is back within this time. One that is not should not hold callers for long.
_OUTAGE_PATIENCE_SECONDS = 3.0
_SHORTEST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.1


class _Outage(Unavailable):
    """PostgreSQL itself does not answer."""


class ReadModel:
    def __init__(self, pool: "asyncpg.Pool[Record]", incarnation: str) -> None:
        self._pool = pool
        self._incarnation = incarnation

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, incarnation: str) -> AsyncIterator[Self]:
        """Connects only when asked something, so PostgreSQL need not be up."""

        async def connect(*_: object, **__: object) -> "asyncpg.Connection[Record]":
            return await database.open_connection(url)

        pool = await asyncpg.create_pool(min_size=0, max_size=_CONNECTIONS, connect=connect, reset=_keep)
        try:
            yield cls(pool, incarnation)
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
            # Asking only while someone waits costs an idle system nothing, and leaves no state to go stale.
            waited = anyio.current_time() - began
            await anyio.sleep(min(max(waited / 8, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))

    async def list_jobs(self, request: api.ListJobsRequest, ranges: Ranges | None) -> api.ListJobsResponse:
        """One page, newest first. `ranges` (first, count) stands for `request.jobs`; None is all jobs."""
        _check(request)
        limit = request.limit or _DEFAULT_PAGE
        async with self._snapshot() as connection:
            # One job more than the page holds tells whether another page follows.
            rows = await _page_rows(connection, request, ranges, limit + 1)
            numbered = list(islice(_each_job(rows), limit + 1))
            jobs: Iterable[api.Job]
            if request.details:
                jobs = await _jobs_in_detail(connection, numbered[:limit])
            else:
                jobs = (_job(number, row) for number, row in numbered[:limit])
        response = api.ListJobsResponse()
        size = 0
        for job in jobs:
            size += job.ByteSize() + 8  # With its tag and length.
            if size > limits.RESPONSE_BYTES and response.jobs:
                break
            response.jobs.append(job)
        if len(response.jobs) < len(numbered):
            response.next_before = response.jobs[-1].id
        return response

    async def newest_named(self, name: str) -> tuple[int, int] | None:
        """The first job and the size of the newest submission with this name."""
        async with self._connection() as connection:
            row = await connection.fetchrow(_sql("newest_named"), database.storable(name))
        return (row["group_first"], row["group_size"]) if row else None

    async def progress(self, ranges: Ranges) -> api.Progress:
        """How the jobs of `ranges` (first, count) ended."""
        lows, highs = _bounds(ranges, _HIGHEST_JOB)
        unsuccessful_states = [state for state in FINAL_STATES if state != model.SUCCEEDED]
        async with self._snapshot() as connection:
            counts = {
                row[0]: row[1]
                for row in await connection.fetch(_sql("count_states"), lows, highs, model.CAUSE_NOT_NEEDED)
            }
            unsuccessful = await connection.fetch(
                _sql("unsuccessful"),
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
            unsuccessful=map(_outcome, unsuccessful),
        )

    async def _position(self) -> int | None:
        """None until the ingester has migrated the database."""
        async with self._connection() as connection:
            try:
                bookmark = await database.read_bookmark(connection, self._incarnation)
            except asyncpg.UndefinedTableError:
                return None
        return bookmark.position if bookmark.schema_version == database.SCHEMA_VERSION else None

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        try:
            with anyio.fail_after(limits.SERVICE_PATIENCE_SECONDS):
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
    async def _snapshot(self) -> AsyncIterator[Connection]:
        """A connection on which all statements see the same log position."""
        async with self._connection() as connection:
            await connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection
            # After an error, the pool rolls back.
            await connection.execute("COMMIT")


async def _keep(connection: object) -> None:
    """No query changes its session, so the pool need not spend a round trip on resetting it."""


def _sql(name: str) -> str:
    return database.load_sql("moorage_api", name)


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
    connection: Connection, request: api.ListJobsRequest, ranges: Ranges | None, limit: int
) -> list[Record]:
    highest = request.before - 1 if request.before else _HIGHEST_JOB
    states = sorted(set(request.states))
    keys = text_key(request.queue), text_key(request.job_set)
    arguments: tuple[object, ...]
    if ranges is None and (states or any(keys)):
        page, arguments = "page_of_states", (highest, states or list(STATE_NAMES))
    else:
        lows, highs = _bounds([(1, highest)] if ranges is None else ranges, highest)
        page, arguments = "page_of_ranges", (lows[::-1], highs[::-1], states)
    return await connection.fetch(_sql("describe_page").format(page=_sql(page)), *arguments, *keys, limit)


def _each_job(rows: Iterable[Record]) -> Iterator[tuple[int, Record]]:
    for row in rows:
        for number in range(row["highest"], row["lowest"] - 1, -1):
            yield number, row


async def _jobs_in_detail(connection: Connection, numbered: list[tuple[int, Record]]) -> Iterator[api.Job]:
    # Specs are large: fetch only those that could fit the response.
    sizes = accumulate((row["spec_bytes"] for _, row in numbered), initial=0)
    numbered = [job for job, before in zip(numbered, sizes, strict=False) if before <= limits.RESPONSE_BYTES]
    submissions = list({row["first_job"] for _, row in numbered})
    specs = {row["first_job"]: row["spec"] for row in await connection.fetch(_sql("specs"), submissions)}
    earlier = defaultdict(list)
    for attempt in await connection.fetch(_sql("earlier_attempts"), [number for number, _ in numbered]):
        earlier[attempt["id"]].append(attempt)

    def in_detail(number: int, row: Record) -> api.Job:
        job = _job(number, row)
        job.spec.ParseFromString(specs[row["first_job"]])
        if priority_class := row["priority_class"]:
            job.spec.scheduling.priority_class = priority_class
        latest = [row] if row["node"] != NO_NODE else []
        job.attempts.extend(map(_attempt, earlier[number] + latest))
        return job

    return (in_detail(number, row) for number, row in numbered)


def _job(number: int, row: Record) -> api.Job:
    return api.Job(
        id=number,
        name=row["name"],
        state=row["state"],
        queue=row["queue"],
        job_set=row["job_set"],
        user=row["submitter"],
        reason=_reason(row, ended=row["state"] in FINAL_STATES),
        exit_code=_exit_code(row),
        attempt=row["attempt"],
        node=row["node_name"],
        submitted_us=row["submitted_us"],
        started_us=row["started_us"],
        ended_us=row["ended_us"],
        group_first=row["group_first"],
        group_size=row["group_size"],
        command=row["command"],
        cause=row["cause"],
    )


def _attempt(row: Record) -> api.Attempt:
    return api.Attempt(
        number=row["attempt"],
        executor=row["executor"],
        node=row["node_name"],
        gpus=device_list(row["devices"] % (1 << 64)),  # PostgreSQL has no unsigned integers.
        leased_us=row["leased_us"],
        started_us=row["started_us"],
        ended_us=row["ended_us"],
        cause=row["cause"],
        exit_code=_exit_code(row),
        reason=_reason(row, ended=row.get("state") not in (model.LEASED, model.RUNNING)),
    )


def _outcome(row: Record) -> api.Outcome:
    return api.Outcome(
        job=row["job"],
        state=row["state"],
        exit_code=_exit_code(row),
        reason=_reason(row, ended=True),
        cause=row["cause"],
    )


def _exit_code(row: Record) -> int | None:
    code: int = row["exit_code"]
    return None if code == NO_EXIT_CODE else code


def _reason(row: Record, ended: bool) -> str:
    # A job that was queued again keeps its attempt's number, but that attempt's detail is not its own.
    detail = row["detail"] if row["node"] != NO_NODE else ""
    words = describe_end(
        row["cause"], _exit_code(row), for_claimant(row["claimant"]) if row["claimant"] else detail
    )
    return words if ended or not words else f"being stopped: {words}"

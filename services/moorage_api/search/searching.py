"""The answers to queries about stored jobs."""

import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager

import anyio
import numpy as np

from moorage_api import job_pages
from moorage_api.connections import HIGHEST_JOB, Connections, Ranges, range_ends, sql
from moorage_api.search.blocks import Block
from moorage_api.search.cache import BlockCache
from moorage_api.search.counting import Tally
from moorage_api.search.matching import Filter, check_query
from moorage_api.search.ordering import Order, Placed
from moorage_api.stored_sweeps import StoredSweeps
from moorage_core import limits
from moorage_core.columns import I8
from moorage_core.errors import InvalidInput, LimitExceeded
from moorage_core.references import format_range
from moorage_platform.auth import caller
from moorage_platform.database import Connection
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

_DEFAULT_PAGE = 1_000
# Leaves connections for look-ups and reports.
_SCANS_AT_ONCE = 4


class Search:
    """In each method, `ranges` stands for the query's `jobs` and `gpus_idle_us`. None is all jobs."""

    def __init__(self, connections: Connections) -> None:
        self._connections, self._cache, self._sweeps = connections, BlockCache(), StoredSweeps()
        self._scans = anyio.Semaphore(_SCANS_AT_ONCE)

    async def list_jobs(self, request: api.ListJobsRequest, ranges: Ranges | None) -> api.ListJobsResponse:
        limit, order = _page_size(request.limit), Order(request)
        if order.after and order.by == api.BY_NUMBER and not request.fold:
            job = order.after.job
            ends = range_ends(ranges, *((job + 1, HIGHEST_JOB) if order.ascending else (1, job - 1)))
        else:
            ends = range_ends(ranges)
        # One job more than the page holds tells whether another page follows.
        if _needs_no_scan(request, ranges):
            async with self._connections.snapshot() as connection:
                rows = await job_pages.newest_within(connection, ends, limit + 1)
                placed = [Placed(0, number) for number, _ in rows]
                jobs = await job_pages.describe(connection, self._sweeps, rows[:limit], request.details)
        else:
            async with self._scan(request.query, ends, order.ascending) as (connection, blocks, wanted):
                placed = await order.first(blocks, wanted, limit + 1)
                rows = await job_pages.rows_of(connection, [place.job for place in placed[:limit]])
                jobs = await job_pages.describe(connection, self._sweeps, rows, request.details)
        response, size = api.ListJobsResponse(), 0
        places, row_of = {place.job: place for place in placed}, dict(rows)
        for described in jobs:
            if group := places[described.id].group:
                described.group_states.CopyFrom(group.states)
                described.started_us, described.ended_us = group.started_us, group.ended_us
                described.command = row_of[described.id]["command"]  # The sweep's, not one task's.
            size += described.ByteSize() + 8  # With its tag and length.
            if size > limits.RESPONSE_BYTES - 10 * limits.KIB and response.jobs:
                break
            response.jobs.append(described)
        if response.jobs and response.jobs[-1].id != placed[-1].job:
            response.next_cursor = order.cursor_after(places[response.jobs[-1].id])
        return response

    async def count_jobs(self, request: api.CountJobsRequest, ranges: Ranges | None) -> api.CountJobsResponse:
        limit, tally = _page_size(request.limit), Tally(request)
        async with self._scan(request.query, range_ends(ranges), ascending=False) as (_, blocks, wanted):
            return await tally.page(blocks, wanted, limit)

    async def find_jobs(self, query: api.JobQuery, ranges: Ranges | None) -> api.FoundJobs:
        found = api.FoundJobs()
        async with self._scan(query, range_ends(ranges), ascending=True) as (_, blocks, wanted):
            async for stored in blocks:
                block, rows = wanted.rows(stored)
                if not rows.size:
                    continue
                first, last = (column[rows].astype(I8) + block.base for column in block.states[:2])
                gaps = first[1:] > last[:-1] + 1
                first, last = first[np.append(True, gaps)], last[np.append(gaps, True)]
                if len(found.jobs) + first.size > limits.REFERENCES_PER_SELECTION:
                    raise LimitExceeded(
                        f"The matching jobs make over {limits.REFERENCES_PER_SELECTION:,} separate ranges. "
                        "Add a filter, and take them in parts."
                    )
                found.jobs.extend(map(format_range, first.tolist(), (last - first + 1).tolist()))
                found.count += int(block.sizes(rows).sum())
        return found

    async def warm_up(self) -> None:
        """Reads the newest blocks, so that the first query need not."""
        async with self._connections.snapshot(math.inf) as connection:
            await self._cache.fill(connection)

    @asynccontextmanager
    async def _scan(
        self, query: api.JobQuery, ends: tuple[list[int], list[int]], ascending: bool
    ) -> AsyncIterator[tuple[Connection, AsyncGenerator[Block], Filter]]:
        """A snapshot, its blocks that may have matching jobs, and what finds those."""
        check_query(query)
        with anyio.move_on_after(limits.REPORT_SECONDS) as timer:
            async with self._scans, self._connections.snapshot(math.inf) as connection:
                nodes = None
                if query.executor or query.node:
                    nodes = await connection.fetchval(sql("node_numbers"), query.executor, query.node)
                wanted = Filter(query, ends, nodes)
                async with aclosing(self._cache.blocks(connection, wanted, ascending)) as blocks:
                    yield connection, blocks, wanted
        if timer.cancelled_caught:
            raise LimitExceeded(
                f"The query took more than {limits.REPORT_SECONDS:g} s. Give it a window of time, or a "
                "queue, set, user or label."
            )


def _needs_no_scan(request: api.ListJobsRequest, ranges: Ranges | None) -> bool:
    """Whether the primary key gives the page, as for a look at one job."""
    return (
        not (request.order or request.ascending or request.fold)
        and all(field.name in ("jobs", "gpus_idle_us") for field, _ in request.query.ListFields())
        and (ranges is not None or caller.get().everywhere(model.VERB_WATCH))
    )


def _page_size(limit: int) -> int:
    if limit > limits.JOBS_PER_PAGE:
        raise InvalidInput(f"limit: {limit:,} is too many. Ask for at most {limits.JOBS_PER_PAGE:,} a page.")
    return limit or _DEFAULT_PAGE

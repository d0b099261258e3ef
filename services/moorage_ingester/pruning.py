"""Deletes the history of jobs that ended long ago. Any number of ingesters may do so at once."""

import logging
from contextlib import AsyncExitStack

import anyio
import nats.errors
import numpy as np

from moorage_core.columns import Column
from moorage_core.errors import MoorageError
from moorage_ingester import slices
from moorage_ingester.schema import sql
from moorage_platform import database, snapshots
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.database import Connection

# What bounds each table. A test fails for a table that is missing here.
TABLES = {
    "submissions": "prune_jobs",
    "jobs": "prune_jobs",
    "earlier_attempts": "prune_jobs",
    "details": "prune_jobs, and prune_shared for the reasons that jobs share",
    "dependencies": "prune_jobs",
    "slices": "prune_jobs",
    "level_changes": "Projection.roll_up_levels",
    "levels": "prune_levels",
    "policies": "limits.POLICY_REVISIONS",
    "notes": "prune_notes",
    "terms": "prune_shared",
    "nodes": "limits.NODES",
    "bookmark": "its one row",
}

_LONGEST_PAUSE_SECONDS = 3600.0
_GROUPS_PER_STEP = 2_000
_JOBS_PER_STEP = 20_000
# Finding the unused ones takes a pass over all jobs, which a few rows are not worth.
_SHARED_ROWS_LEFT_ALONE = 10_000
_SCAN_SECONDS = 3600

logger = logging.getLogger(__name__)


async def keep_pruning(bus: Bus, url: str, history_seconds: float) -> None:
    pause_seconds = min(history_seconds / 4, _LONGEST_PAUSE_SECONDS)
    await anyio.sleep(min(pause_seconds, 60))
    while True:
        try:
            async with AsyncExitStack() as held:
                connection = await database.open_connection(url)
                held.callback(connection.terminate)
                await prune_levels(connection, now_us())
                await prune(bus, connection, now_us() - int(history_seconds * 1e6))
        except (*database.OUTAGES, nats.errors.Error, MoorageError) as error:
            logger.warning("Old history could not be deleted, which will be tried again: %s", error)
        await anyio.sleep(pause_seconds)


async def prune(bus: Bus, connection: Connection, before_us: int) -> None:
    """Only jobs that the scheduler has forgotten go, since the log may still speak of any other."""
    position = (await database.read_bookmark(connection, bus.incarnation)).position
    usable = [one for one in await snapshots.stored_snapshots(bus) if one.position <= position]
    if not (usable and await connection.fetchval(sql("has_old_jobs"), before_us)):
        return
    head, remembered = await snapshots.load_column(bus, usable[-1], "number")
    await prune_jobs(connection, remembered, head.next_job, before_us)
    await connection.execute(sql("prune_notes"), before_us, timeout=_SCAN_SECONDS)
    if await connection.fetchval(sql("count_shared"), head.next_job) > _SHARED_ROWS_LEFT_ALONE:
        await prune_shared(connection)


async def prune_jobs(connection: Connection, remembered: Column, next_job: int, before_us: int) -> None:
    """A gang or an array goes as a whole, once the last of it is old enough."""
    after = 0
    while groups := await connection.fetch(sql("oldest_groups"), after, next_job, _GROUPS_PER_STEP):
        first, size, submitted_us = np.array(groups, np.int64).T
        if submitted_us.min() >= before_us:
            return
        forgotten = remembered.searchsorted(first) == remembered.searchsorted(first + size)
        bounds = first[forgotten].tolist(), (first + size - 1)[forgotten].tolist()
        lows, highs, jobs = [], [], 0
        ended = sorted(map(tuple, await connection.fetch(sql("ended_before"), *bounds, before_us)))
        lowest, highest = np.array(ended, np.int64).reshape(-1, 2).T
        await slices.remove(connection, lowest, highest - lowest + 1)
        for low, high in ended:
            # From the top, so that a group that is cut short is found again by its first job.
            for top in range(high, low - 1, -_JOBS_PER_STEP):
                lows.append(max(low, top - _JOBS_PER_STEP + 1))
                highs.append(top)
                if (jobs := jobs + top - lows[-1] + 1) >= _JOBS_PER_STEP:
                    await connection.execute(sql("prune_jobs"), lows, highs)
                    lows, highs, jobs = [], [], 0
        await connection.execute(sql("prune_jobs"), lows, highs)
        after = int(first[-1])


async def prune_levels(connection: Connection, time_us: int) -> None:
    async with connection.transaction():
        await connection.execute("SET LOCAL enable_seqscan = on")
        await connection.execute(sql("prune_levels"), time_us // 1_000_000, database.HISTORY_POINTS + 1)


async def prune_shared(connection: Connection) -> None:
    async with connection.transaction():
        await connection.execute("SET LOCAL enable_seqscan = on")
        await connection.execute(sql("prune_shared"), timeout=_SCAN_SECONDS)

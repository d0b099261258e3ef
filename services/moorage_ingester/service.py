"""The ingester: keeps the read model in step with the log, through outages of either side."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import aclosing
from typing import NoReturn

import anyio

from moorage_core.errors import Conflict, LogGap, Unavailable
from moorage_ingester.changes import Changes, rows_changed, spec_block_of
from moorage_ingester.projection import Overtaken, Projection
from moorage_ingester.pruning import keep_pruning
from moorage_ingester.seed import seed
from moorage_ingester.specs import HELD_SPEC_BYTES, SpecFeed
from moorage_platform import database
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.database import secured_url
from moorage_platform.pacing import read_commits_lazily
from moorage_platform.presence import attend
from moorage_platform.settings import Settings
from moorage_platform.snapshots import load_state
from moorage_platform.specs import SpecStore
from moorage_platform.tracing import Tracing
from moorage_platform.vitals import vitals
from moorage_wire import log_pb2 as log

Batch = list[tuple[int, log.Commit]]

LINGER_SECONDS = 0.025
RECORD_SECONDS = 3.0
RETRY_SECONDS = 0.25
# About a second's work, so that waiting queries see progress.
ROWS_PER_TRANSACTION = 50_000
# Of the ingester's time, as long as the pauses need not be longer.
_ROLL_UP_SHARE = 0.02
_LONGEST_ROLL_UP_PAUSE_SECONDS = 30.0

logger = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    settings.require("nats_url", "database_url")
    tracing = Tracing("ingester")
    async with attend(settings, "ingester") as bus, anyio.create_task_group() as tasks:
        tasks.start_soon(keep_pruning, bus, secured_url(settings), settings.history_seconds)
        specs = SpecStore(bus)
        last_complaint = ""
        vitals().wait_for("PostgreSQL")
        while True:
            try:
                async with Projection.open(secured_url(settings), bus.incarnation) as projection:
                    if last_complaint:
                        logger.info("Going on from log position %d", projection.position)
                        last_complaint = ""
                    await _Ingester(bus, specs, projection, tracing).run()
            except* Overtaken:
                # The pause leaves the work to the other ingester for as long as that one lives.
                await anyio.sleep(4 * RETRY_SECONDS)
            except* (*database.OUTAGES, Unavailable) as outage:
                vitals().wait_for("NATS" if isinstance(outage.exceptions[0], Unavailable) else "PostgreSQL")
                if (complaint := _describe(outage.exceptions[0])) != last_complaint:
                    last_complaint = complaint
                    logger.warning("%s", complaint)
                await anyio.sleep(RETRY_SECONDS)


def _describe(error: BaseException) -> str:
    if isinstance(error, Unavailable):
        return str(error)
    return f"Waiting for PostgreSQL ({str(error) or 'timed out'}). If this lasts, check MOORAGE_DATABASE_URL."


class _Ingester:
    """Lasts as long as one connection to PostgreSQL."""

    def __init__(self, bus: Bus, specs: SpecStore, projection: Projection, tracing: Tracing) -> None:
        self._bus = bus
        self._specs = specs
        self._projection = projection
        self._tracing = tracing
        self._advanced, self._levels_changed = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._projection.raise_once_closed)
            vitals().wait_for("the read model to be built")
            await self._find_start()
            vitals().follow(self._bus, lambda: self._projection.position)
            tasks.start_soon(self._record_progress)
            tasks.start_soon(self._roll_up_levels)
            await self._follow()

    async def _find_start(self) -> None:
        position = self._projection.position
        if position > (end := await self._bus.log_end(position)):
            raise Conflict(
                f"The read model is at position {position}, but the log ends at {end}: NATS has lost "
                f"commits, or was restored without the database. {database.REBUILD_REMEDY}"
            )
        if position == 0:
            # An earlier database's mark must not let the log be trimmed under this rebuild.
            await self._bus.record_ingested(0)
            if await self._bus.log_start() > 1:
                state = await load_state(self._bus, oldest=True)
                logger.info("Rebuilding the read model from the snapshot at position %d", state.position)
                await seed(self._projection, state, self._specs)

    async def _follow(self) -> None:
        try:
            async with aclosing(
                read_commits_lazily(self._bus, self._projection.position, LINGER_SECONDS)
            ) as batches:
                async for batch in batches:
                    for part in _transactions(batch):
                        await self._ingest(part)
        except LogGap as gap:
            # The log was rightly trimmed if another ingester has come further meanwhile.
            if await self._projection.durable_position() != self._projection.position:
                raise Overtaken from None
            raise LogGap(f"The read model cannot go on. {gap} {database.REBUILD_REMEDY}") from None

    async def _ingest(self, batch: Batch) -> None:
        began_us = now_us()
        events = [(event, commit.time_us) for _, commit in batch for event in commit.events]
        submits = [event for event, _ in events if event.HasField("submitted")]
        blocks = [spec_block_of(event) for event, _ in events]
        feed = SpecFeed(self._specs, filter(None, blocks))
        async with self._projection.advancing_to(batch[-1][0]):
            changes = Changes()
            for (event, time_us), block in zip(events, blocks, strict=True):
                changes.add(event, time_us, await feed.next_block() if block else ())
                if changes.spec_bytes > HELD_SPEC_BYTES:
                    await self._projection.write(changes)
                    changes = Changes()
            await self._projection.write(changes)
        self._advanced.set()
        if events:
            self._levels_changed.set()
        for event in submits:
            if event.traceparent:
                attributes = {"moorage.job": event.submitted.first_job}
                self._tracing.record("ingest", event.traceparent, began_us, now_us(), attributes)

    async def _record_progress(self) -> NoReturn:
        """Tells the scheduler how much of the log it may trim."""
        while True:
            self._advanced.clear()
            await self._bus.record_ingested(await self._projection.durable_position())
            await self._advanced.wait()
            await anyio.sleep(RECORD_SECONDS)

    async def _roll_up_levels(self) -> NoReturn:
        while True:
            self._levels_changed.clear()
            seconds = await self._projection.roll_up_levels(now_us())
            await self._levels_changed.wait()
            await anyio.sleep(
                min(max(RECORD_SECONDS, seconds / _ROLL_UP_SHARE), _LONGEST_ROLL_UP_PAUSE_SECONDS)
            )


def _transactions(batch: Batch) -> Iterator[Batch]:
    start = rows = 0
    for end, (_, commit) in enumerate(batch, 1):
        rows += sum(map(rows_changed, commit.events))
        if rows >= ROWS_PER_TRANSACTION or end == len(batch):
            yield batch[start:end]
            start, rows = end, 0

"""What bounds the read model's rows and an executor's sandboxes."""

import os
import time

import pytest

from moorage_api.read_model import ReadModel
from moorage_executor.host.retention import discard_shards
from moorage_ingester import pruning
from moorage_ingester.projection import Projection
from moorage_platform.bus import connect
from moorage_platform.database import open_connection
from moorage_platform.settings import Settings
from moorage_wire import api_pb2 as api
from tests.ingester.histories import a_random_history
from tests.ingester.publishing import publish, replayed, save_snapshot
from tests.ingester.reading import all_jobs, run_sql


@pytest.mark.anyio
async def test_every_table_has_something_that_bounds_it(database_url):
    async with Projection.open(database_url, "one"):
        tables = await run_sql(database_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'moorage'")
    assert {name for (name,) in tables} == pruning.TABLES.keys()


@pytest.mark.anyio
async def test_only_old_jobs_that_the_scheduler_has_forgotten_are_deleted(settings, monkeypatch):
    for name, value in {"_GROUPS_PER_STEP": 3, "_JOBS_PER_STEP": 2, "_SHARED_ROWS_LEFT_ALONE": 0}.items():
        monkeypatch.setattr(pruning, name, value)
    history, url = a_random_history(seed=1, steps=300), settings.database_url
    began_us = history.commits[0].time_us
    history.forget()
    remembered = set(replayed(history).jobs.number.tolist())
    assert remembered and remembered < history.jobs.keys()
    async with (
        connect(settings, "test") as bus,
        Projection.open(url, bus.incarnation) as projection,
        ReadModel.open(url, bus.incarnation) as read_model,
    ):
        await publish(bus, history)
        await history.project(projection)
        await save_snapshot(bus, history, len(history.commits))
        connection = await open_connection(url)
        await connection.execute("UPDATE terms SET saved_at = '2000-01-01'")
        await connection.execute("INSERT INTO terms VALUES (7, '', '{}', '', '2000-01-01')")
        await connection.execute("INSERT INTO terms VALUES (8, '', '{}', '')")
        await connection.execute("INSERT INTO details VALUES (-7, 0, 'a reason that no job has')")
        gone = min(history.jobs.keys() - remembered)
        for job in (gone, min(remembered)):
            await connection.execute("INSERT INTO notes VALUES ($1, $1, 0, 'ann', '')", job)

        await pruning.prune(bus, connection, began_us)
        assert await all_jobs(read_model) == history.newest_first()
        assert (await read_model.search.count_jobs(api.CountJobsRequest(), None)).total.total == len(
            history.jobs
        )
        await pruning.prune(bus, connection, history.now_us + 10**9)
        assert await all_jobs(read_model) == [job for job in history.newest_first() if job.id in remembered]

        assert (await read_model.search.count_jobs(api.CountJobsRequest(), None)).total.total == len(
            remembered
        )
        for table, job in (("submissions", "first_job"), ("earlier_attempts", "id"), ("details", "id")):
            assert {row[0] for row in await connection.fetch(f"SELECT {job} FROM {table}")} <= remembered
        assert [row[0] for row in await connection.fetch("SELECT first_job FROM notes")] == [min(remembered)]
        assert [row[0] for row in await connection.fetch("SELECT key FROM terms WHERE key IN (7, 8)")] == [8]
        await connection.close()


def test_old_sandboxes_go_and_newer_ones_only_for_a_full_disk(tmp_path):
    shards = {name: tmp_path / "of-one" / name for name in ("busy", "old", "older-new", "new")}
    for age, shard in zip((900, 800, 20, 10), shards.values(), strict=True):
        shard.mkdir(parents=True)
        os.utime(shard, (time.time() - age,) * 2)

    def left_after(**settings):
        discard_shards(tmp_path, [str(shards["busy"])], Settings(sandbox_seconds=600, **settings))
        return [name for name, shard in shards.items() if shard.exists()]

    assert left_after() == left_after() == ["busy", "older-new", "new"]
    assert left_after(sandbox_free_percent=101) == ["busy", "new"]

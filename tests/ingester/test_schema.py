"""Which databases the ingester and the api accept, and how the api waits for one."""

import asyncio

import asyncpg
import pytest

from moorage_api import read_model as read_model_module
from moorage_api.read_model import ReadModel
from moorage_core import limits
from moorage_core.errors import Conflict, InvalidInput, Unavailable
from moorage_ingester import rows
from moorage_ingester.projection import Projection
from moorage_ingester.schema import migrations
from moorage_platform.database import SCHEMA_VERSION
from moorage_wire import api_pb2 as api
from tests.ingester.reading import run_sql

pytestmark = pytest.mark.anyio


async def migrate(url: str, incarnation: str = "one") -> None:
    async with Projection.open(url, incarnation):
        pass


async def test_ingesters_that_start_together_migrate_once(database_url):
    await asyncio.gather(*(migrate(database_url) for _ in range(4)))
    assert await run_sql(database_url, "SELECT schema_version FROM moorage.bookmark") == [(SCHEMA_VERSION,)]
    assert len(migrations()) == SCHEMA_VERSION


@pytest.mark.parametrize(
    ("table", "layout"),
    [
        ("jobs", rows.JOB),
        ("earlier_attempts", rows.ATTEMPT),
        ("dependencies", rows.DEPENDENCY),
    ],
)
async def test_the_fixed_width_tables_match_their_records(database_url, table, layout):
    await migrate(database_url)
    stored = await run_sql(
        database_url,
        f"SELECT attname, attlen FROM pg_attribute WHERE attrelid = 'moorage.{table}'::regclass "
        "AND attnum > 0 AND attnotnull ORDER BY attnum",
    )
    assert stored == [(name, layout[name].itemsize) for name in layout.names]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [("incarnation = 'two'", "another log.*moorage rebuild"), ("schema_version = 999", "Upgrade Moorage")],
)
async def test_a_database_of_another_log_or_a_newer_release_is_refused(database_url, change, complaint):
    await migrate(database_url)
    await run_sql(database_url, f"UPDATE moorage.bookmark SET {change}")
    with pytest.raises(Conflict, match=complaint):
        await migrate(database_url)
    async with ReadModel.open(database_url, "one") as read_model:
        with pytest.raises(Conflict, match=complaint):
            await read_model.reach(0)


async def test_a_database_that_cannot_hold_all_text_is_refused(postgres_server):
    await run_sql(
        postgres_server.url, "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0"
    )
    url = await postgres_server.create_database()
    (name,) = (await run_sql(url, "SELECT current_database()"))[0]
    with pytest.raises(Conflict, match="LATIN1"):
        await migrate(url.replace(name, "latin"))


async def test_a_malformed_url_is_refused_without_being_quoted():
    with pytest.raises(InvalidInput, match="MOORAGE_DATABASE_URL") as refusal:
        await migrate("mysql://ann:secret@127.0.0.1/jobs")
    assert "secret" not in str(refusal.value)


async def test_a_query_gives_up_on_an_ingester_that_makes_no_progress(database_url, monkeypatch):
    async with ReadModel.open(database_url, "one") as read_model:
        monkeypatch.setattr(limits, "SERVICE_PATIENCE_SECONDS", 0.5)
        with pytest.raises(Unavailable, match="ingester is running"):
            await read_model.reach(1)


async def test_queries_say_when_postgres_is_down_and_work_once_it_is_back(
    database_url, postgres_server, monkeypatch
):
    monkeypatch.setattr(read_model_module, "_OUTAGE_PATIENCE_SECONDS", 0.1)
    await migrate(database_url)
    async with ReadModel.open(database_url, "one") as read_model:
        await read_model.reach(0)
        postgres_server.stop()
        try:
            with pytest.raises(Unavailable, match="PostgreSQL does not answer"):
                await read_model.search.list_jobs(api.ListJobsRequest(), None)
            with pytest.raises(Unavailable, match="PostgreSQL does not answer"):
                await read_model.reach(0)
        finally:
            postgres_server.start()
        assert await read_model.search.list_jobs(api.ListJobsRequest(), None) == api.ListJobsResponse()


async def test_queries_that_hang_are_given_up_and_do_not_use_up_the_connections(database_url, monkeypatch):
    await migrate(database_url)
    async with ReadModel.open(database_url, "one") as read_model:
        blocker = await asyncpg.connect(database_url)
        await blocker.execute("BEGIN; LOCK moorage.jobs")
        with monkeypatch.context() as patch:
            patch.setattr(limits, "SERVICE_PATIENCE_SECONDS", 0.5)
            queries = [read_model.search.list_jobs(api.ListJobsRequest(), None) for _ in range(20)]
            errors = await asyncio.gather(*queries, return_exceptions=True)
        assert all(isinstance(error, Unavailable) for error in errors), errors
        await blocker.close()
        assert await read_model.search.list_jobs(api.ListJobsRequest(), None) == api.ListJobsResponse()

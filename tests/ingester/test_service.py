"""The ingester between a real NATS and a real PostgreSQL."""

from contextlib import asynccontextmanager

import anyio
import psutil
import pytest

from moorage_api.read_model import ReadModel
from moorage_core.errors import Conflict, LogGap
from moorage_ingester import seed, service
from moorage_ingester.projection import Projection
from moorage_ingester.service import serve
from moorage_platform.bus import SPECS, connect
from moorage_wire import model_pb2 as model
from tests.ingester.histories import History, a_random_history, a_spec
from tests.ingester.publishing import publish, running, save_snapshot, trim
from tests.ingester.reading import all_jobs, run_sql

pytestmark = pytest.mark.anyio


@pytest.fixture
async def bus(settings):
    async with connect(settings, "test") as bus:
        yield bus


@pytest.fixture
async def ingested(settings, bus):
    """Returns every job, once the read model has reached the log's end."""
    async with ReadModel.open(settings.database_url, bus.incarnation) as read_model:

        async def jobs():
            await read_model.reach(await bus.log_end())
            return await all_jobs(read_model)

        yield jobs


async def test_it_projects_the_log_keeps_forgotten_jobs_and_frees_the_log(
    settings, bus, ingested, monkeypatch
):
    monkeypatch.setattr(service, "RECORD_SECONDS", 0.01)
    monkeypatch.setattr(service, "ROWS_PER_TRANSACTION", 40)
    monkeypatch.setattr(service, "HELD_SPEC_BYTES", 100)
    history = a_random_history(seed=1)
    history.forget()
    await publish(bus, history, 80)
    async with running(serve, settings):
        await publish(bus, history)
        assert await ingested() == history.newest_first()
        while await bus.ingested() != len(history.commits):
            await anyio.sleep(0.02)


async def test_two_ingesters_and_their_restarts_double_and_lose_nothing(settings, bus, ingested):
    history = a_random_history(seed=2, steps=200)
    for position in range(40, 200, 40):
        async with running(serve, settings), running(serve, settings):
            await anyio.sleep(0.1)
            await publish(bus, history, position)
    async with running(serve, settings), running(serve, settings):
        await publish(bus, history)
        assert await ingested() == history.newest_first()


async def test_it_rides_out_outages_of_both_servers(settings, bus, ingested, postgres_server, nats_server):
    history = a_random_history(seed=3)
    postgres_server.stop()
    async with running(serve, settings):
        try:
            await publish(bus, history, 40)
        finally:
            postgres_server.start()
        await ingested()
        nats_server.kill()
        nats_server.start()
        await publish(bus, history)
        assert await ingested() == history.newest_first()


@asynccontextmanager
async def crashing_afterwards(postgres_server):
    """Asynchronous commits made within stay in PostgreSQL's memory, and are lost."""
    (row,) = await run_sql(
        postgres_server.url, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
    )
    writer = psutil.Process(*row)
    writer.suspend()
    try:
        yield
    finally:
        # The server then ends all of its sessions, and recovers from its disk.
        writer.kill()
        postgres_server.restart()


async def test_an_idle_ingester_repeats_what_a_crash_of_postgres_took_back(
    settings, bus, ingested, postgres_server, monkeypatch
):
    monkeypatch.setattr(service, "RECORD_SECONDS", 1000)
    history = a_random_history(seed=4)
    await publish(bus, history, 30)
    async with running(serve, settings):
        await ingested()
        async with crashing_afterwards(postgres_server):
            await publish(bus, history)
            await ingested()
        assert await ingested() == history.newest_first()


async def test_the_position_that_frees_the_log_survives_a_crash_of_postgres(database_url, postgres_server):
    history = a_random_history(seed=4)
    async with Projection.open(database_url, "one") as projection, crashing_afterwards(postgres_server):
        await history.project(projection, 50)
        assert await projection.durable_position() == 50
    async with Projection.open(database_url, "one") as projection:
        assert projection.position == 50


@pytest.mark.parametrize("position", [2, 150])
async def test_an_empty_database_is_rebuilt_from_the_oldest_snapshot(
    settings, bus, ingested, monkeypatch, position
):
    monkeypatch.setattr(seed, "_JOBS_PER_WRITE", 30)
    history = a_random_history(seed=5, steps=250)
    await publish(bus, history)
    await save_snapshot(bus, history, position)
    await save_snapshot(bus, history, 200)
    await trim(bus, through=position)

    async with running(serve, settings):
        jobs = await ingested()
    async with ReadModel.open(settings.database_url, bus.incarnation) as read_model:
        assert await all_jobs(read_model, ascending=True) == jobs[::-1]

    def essentials(job):
        latest = [(each.number, each.executor, each.node, list(each.gpus)) for each in job.attempts[-1:]]
        fields = (
            "id name state queue job_set user exit_code attempt group_first group_size command spec cause "
            "requests priority time_limit_us held"
        )
        return [getattr(job, field) for field in fields.split()], latest

    assert list(map(essentials, jobs)) == list(map(essentials, history.newest_first()))
    later = [
        job for job in history.newest_first() if job.submitted_us > history.commits[position - 1].time_us
    ]
    assert later and jobs[: len(later)] == later


async def test_a_deleted_spec_block_costs_only_its_names_and_commands(settings, bus, ingested):
    history = History()
    history.cancel(history.submit(a_spec("old", queue="vision")))
    history.submit(a_spec("new"))
    await publish(bus, history)
    await bus.jetstream.delete_msg(SPECS, 1)
    async with running(serve, settings):
        assert [(job.name, job.queue, job.state) for job in await ingested()] == [
            ("new", "default", model.QUEUED),
            ("", "vision", model.CANCELLED),
        ]


@pytest.mark.parametrize(
    ("published", "trimmed", "refusal"), [(10, 0, Conflict), (40, 30, LogGap)], ids=["ahead", "behind"]
)
async def test_a_database_that_the_log_does_not_continue_is_refused(
    settings, bus, published, trimmed, refusal
):
    history = a_random_history(seed=6)
    async with Projection.open(settings.database_url, bus.incarnation) as projection:
        await history.project(projection, 20)
    await publish(bus, history, published)
    if trimmed:
        await trim(bus, through=trimmed)
    with pytest.RaisesGroup(pytest.RaisesExc(refusal, match="moorage rebuild"), flatten_subgroups=True):
        await serve(settings)

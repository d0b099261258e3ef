"""From commits to rows to answers, on a real PostgreSQL."""

import random
from collections import Counter

import asyncpg
import pytest

from moorage_api import stored_sweeps
from moorage_api.read_model import ReadModel
from moorage_core import columns, limits
from moorage_core.columns import I8
from moorage_core.errors import NotFound
from moorage_ingester.changes import Changes
from moorage_ingester.projection import Overtaken, Projection
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.ingester.histories import History, a_random_history, a_spec, submitted_event
from tests.ingester.reading import all_jobs, dump, run_sql

pytestmark = pytest.mark.anyio


@pytest.fixture
async def projection(database_url):
    async with Projection.open(database_url, "one") as projection:
        yield projection


@pytest.fixture
async def read_model(database_url):
    async with ReadModel.open(database_url, "one") as read_model:
        yield read_model


@pytest.mark.parametrize("seed", range(8))
async def test_any_batching_of_a_log_gives_the_same_rows_and_the_right_jobs(database_url, read_model, seed):
    history, dice = a_random_history(seed), random.Random(seed)
    end = len(history.commits)
    dumps = []
    for cuts in ([], range(1, end), sorted(dice.sample(range(1, end), 12))):
        await run_sql(database_url, "DROP SCHEMA IF EXISTS moorage CASCADE")
        async with Projection.open(database_url, "one") as projection:
            for position in (*cuts, end):
                await history.project(projection, position)
        dumps.append(await dump(database_url))
    assert dumps[0] == dumps[1] == dumps[2]
    assert await all_jobs(read_model) == history.newest_first()


async def test_progress_counts_overlapping_ranges_once(projection, read_model):
    history = a_random_history(seed=101, steps=300)
    history.cancel(history.submit(a_spec(tasks=500)))
    await history.project(projection)
    last = len(history.jobs) - 7

    progress = await read_model.progress([(20, last - 19), (5, 40)])

    jobs = [history.jobs[number] for number in range(5, last + 1)]
    states = Counter(job.state for job in jobs)
    assert (progress.total, progress.succeeded, progress.failed, progress.cancelled) == (
        len(jobs),
        *(states[state] for state in (model.SUCCEEDED, model.FAILED, model.CANCELLED)),
    )
    unsuccessful = [job for job in jobs if job.state > model.SUCCEEDED][: limits.UNSUCCESSFUL_LISTED]
    assert [(each.job, each.state, each.reason, each.exit_code) for each in progress.unsuccessful] == [
        (job.id, job.state, job.reason, job.exit_code) for job in unsuccessful
    ]
    with pytest.raises(NotFound, match="No record remains of 3 "):
        await read_model.progress([(last + 1, 10)])


async def test_a_million_tasks_and_their_cancel_take_a_row_each_side_of_a_leased_one(
    database_url, projection, read_model
):
    specs = [a_spec("sweep", tasks=1_000_000)]
    rest = log.Cancelled(
        first=columns.pack([1, 500_001], I8),
        count=columns.pack([499_999, 500_000], I8),
        cause=model.CAUSE_CANCELLED,
    )
    for event in (
        log.Event(submitted=submitted_event(1, 1, specs)),
        log.Event(leased=columns.Leased([500_000], [1], [0], [0]).event()),
        log.Event(cancelled=rest),
    ):
        changes = Changes()
        changes.add(event, 1, specs)
        async with projection.advancing_to(projection.position + 1):
            await projection.write(changes)

    tables = await dump(database_url)
    assert (len(tables["submissions"]), len(tables["jobs"])) == (1, 3)
    page = await read_model.search.list_jobs(api.ListJobsRequest(limit=3), [(1, 500_001)])
    assert [(job.id, job.name, job.state) for job in page.jobs] == [
        (500_001, "sweep", model.CANCELLED),
        (500_000, "sweep", model.LEASED),
        (499_999, "sweep", model.CANCELLED),
    ]
    assert (await read_model.progress([(1, 1_000_000)])).cancelled == 999_999


async def test_a_name_finds_its_newest_submission_whatever_it_contains(projection, read_model):
    names = ["'; DROP TABLE jobs; --", "100%_\\", "{page}", "⚓" * limits.NAME_LENGTH, "tab\tand\nline"]
    history = History()
    history.submit(*(a_spec(name) for name in names))
    history.submit(*(a_spec(name, tasks=10) for name in names))
    await history.project(projection)

    assert [await read_model.newest_named(name) for name in names] == [(6 + 10 * i, 10) for i in range(5)]
    assert [await read_model.newest_named(name) for name in ("", "100%", "\0")] == [None] * 3
    assert await all_jobs(read_model) == history.newest_first()


async def test_a_page_of_large_jobs_is_shorter_and_their_commands_are_cut(projection, read_model):
    history = History()
    history.submit(
        *[a_spec(command=["echo", "a b", "x" * 120_000])] * 30, a_spec(command=["y" * 99_000], tasks=50)
    )
    await history.project(projection)

    page = await read_model.search.list_jobs(api.ListJobsRequest(details=True), None)
    assert limits.RESPONSE_BYTES - 130_000 < page.ByteSize() <= limits.RESPONSE_BYTES
    jobs = await all_jobs(read_model)
    assert [job.spec for job in jobs] == [job.spec for job in history.newest_first()]
    assert jobs[-1].command == "echo 'a b' " + "x" * 186 + "..."


async def test_of_two_writers_at_one_position_only_the_first_writes(database_url, projection, read_model):
    history = a_random_history(seed=102)
    async with Projection.open(database_url, "one") as rival:
        await history.project(projection, 60)
        with pytest.raises(Overtaken):
            await history.project(rival)
    await history.project(projection)
    assert await all_jobs(read_model) == history.newest_first()


async def test_a_failed_write_leaves_neither_rows_nor_position(database_url):
    history = a_random_history(seed=103)
    async with Projection.open(database_url, "one") as projection:
        await history.project(projection, 40)
        before = await dump(database_url)
        await run_sql(database_url, "ALTER TABLE moorage.details ADD CHECK (false) NOT VALID")
        with pytest.raises(asyncpg.CheckViolationError):
            await history.project(projection)
    assert await dump(database_url) == before


async def test_a_mixed_gang_is_found_whole_and_members_that_were_not_needed_count_apart(
    projection, read_model
):
    history = History()
    chief, *workers = history.submit(a_spec("gang"), a_spec("gang", tasks=3, joins_gang=True))
    history.lease([chief])
    history.end([chief])
    history.cancel(workers, model.CAUSE_NOT_NEEDED)
    await history.project(projection)
    assert await read_model.newest_named("gang") == (chief, 4)
    progress = await read_model.progress([(chief, 4)])
    assert (progress.succeeded, progress.not_needed, progress.cancelled) == (1, 3, 0)
    assert not progress.unsuccessful


async def test_dependants_name_the_job_that_they_blame_until_they_are_queued_again(projection, read_model):
    history = History()
    history.submit(a_spec(), a_spec(), a_spec(tasks=3), a_spec())
    doomed = log.Cancelled(
        first=columns.pack([3, 6], I8),
        count=columns.pack([3, 1], I8),
        cause=model.CAUSE_DEPENDENCY,
        blamed=columns.pack([1, 2], I8),
        blamed_state=bytes([model.FAILED, model.SUCCEEDED]),
    )
    history.commit(log.Event(cancelled=doomed))
    history.reopen([4])
    await history.project(projection)

    reasons = {job.id: job.reason for job in await all_jobs(read_model)}
    assert "job 1 failed" in reasons[3] and reasons[5] == reasons[3]
    assert "job 2 succeeded" in reasons[6]
    assert reasons[4] == ""
    unsuccessful = (await read_model.progress([(3, 4)])).unsuccessful
    assert [outcome.reason for outcome in unsuccessful] == [reasons[3], reasons[5], reasons[6]]


async def test_a_million_tasks_stay_one_row_when_held_changed_and_queued_again(
    database_url, projection, read_model
):
    specs, whole = (
        [a_spec(tasks=1_000_000)],
        {"first": columns.pack([1], I8), "count": columns.pack([10**6], I8)},
    )
    for event in (
        log.Event(submitted=submitted_event(1, 1, specs)),
        log.Event(cancelled=log.Cancelled(**whole, cause=model.CAUSE_FAILURE_LIMIT)),
        log.Event(reopened=log.Reopened(**whole)),
        log.Event(amended=log.Amended(**whole, terms_index=bytes(4), terms=[log.Terms(priority=7)])),
        log.Event(gated=log.Gated(**whole, gate=log.GATE_HOLD, closed=True)),
    ):
        changes = Changes()
        changes.add(event, 1, specs)
        async with projection.advancing_to(projection.position + 1):
            await projection.write(changes)

    tables = await dump(database_url)
    assert (len(tables["jobs"]), len(tables["earlier_attempts"])) == (1, 0)
    (job,) = await all_jobs(read_model, [(777, 1)])
    assert (job.state, job.priority, job.held, job.reason) == (model.QUEUED, 7, True, "")


async def test_a_task_is_listed_with_its_own_parameters_and_without_the_table(
    projection, read_model, monkeypatch
):
    monkeypatch.setattr(stored_sweeps, "CACHE_BYTES", 100_000)
    paths = [f"{row} {'x' * 1000}" for row in range(60)]
    sweep = a_spec(command=["train", "{seed}", "{other}", "{path}"], tasks=120)
    sweep.array.table.add(name="path", values=paths)
    sweep.array.grid.add(name="seed", first=5, count=2)
    history = History()
    history.submit(sweep, sweep, sweep)
    await history.project(projection)

    page = await read_model.search.list_jobs(api.ListJobsRequest(), None)
    assert 120 < len(page.jobs) < 360
    jobs = (await all_jobs(read_model))[::-1]
    assert [dict(job.parameters) for job in jobs] == [
        {"path": path, "seed": seed} for path in paths for seed in "56"
    ] * 3
    assert jobs[123].command.startswith("train 6 '{other}' '1 xxx")
    assert (jobs[0].spec.array, jobs[0].spec.command) == (model.Array(count=120), sweep.command)

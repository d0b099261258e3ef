"""The metrics service on a real NATS."""

import asyncio
from collections import Counter

import msgspec
import pytest

from moorage_core import columns, limits
from moorage_core.errors import InvalidInput
from moorage_core.lifecycle import FINAL_STATES, STATE_NAMES
from moorage_metrics import service, services
from moorage_metrics.service import serve
from moorage_platform.bus import connect
from moorage_platform.commands import PULSES
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.ingester.histories import QUEUES, History, a_random_history, a_spec
from tests.ingester.publishing import publish, running, save_snapshot, trim
from tests.metrics.scraping import Series, get, scrape
from tests.support.waiting import wait_until

pytestmark = pytest.mark.anyio


@pytest.fixture
async def bus(settings):
    async with connect(settings, "test") as bus:
        yield bus


async def series_once(settings, name: str, value: float) -> Series:
    def check() -> Series | None:
        series = scrape(settings.metrics_listen, settings.metrics_token)
        return series if series.get((name,)) == value else None

    return await asyncio.to_thread(wait_until, check)


async def series_after(settings, bus, history: History, position: int | None = None) -> Series:
    await publish(bus, history, position)
    return await series_once(settings, "moorage_log_position", await bus.log_end())


async def test_gauges_show_the_present_and_counters_skip_history(settings, bus):
    history = History()
    old = history.submit(a_spec(queue="vision", tasks=5))
    history.lease(old[:1])
    await publish(bus, history)
    async with running(serve, settings):
        await series_after(settings, bus, history)
        new = history.submit(a_spec(queue="vision", tasks=3))
        history.lease([old[1], *new[:2]])
        history.start([old[1], *new[:2]])
        history.end(new[:1], model.FAILED, exit_code=1)
        history.end(old[:1], model.QUEUED, model.CAUSE_NODE_LOST, exit_code=None)
        history.cancel(old[3:])
        series = await series_after(settings, bus, history)

    expected = {
        ("moorage_queue_jobs", "vision", "queued"): 3,
        ("moorage_queue_jobs", "vision", "leased"): 0,
        ("moorage_queue_jobs", "vision", "running"): 2,
        ("moorage_queue_allocated", "vision", "cpu"): 2,
        ("moorage_queue_allocated", "speech", "gpu"): 0,
        ("moorage_queue_dominant_share_ratio", "vision"): 2 / 3000,
        ("moorage_queue_weight", "vision"): 1,
        ("moorage_queue_requested", "vision", "cpu"): 3,
        ("moorage_queue_info", "", "default", "vision"): 1,
        ("moorage_pool_capacity", "default", "gpu"): 192,
        ("moorage_pool_allocated", "default", "cpu"): 2,
        ("moorage_pool_nodes", "default"): 3,
        ("moorage_capacity", "gpu"): 192,
        ("moorage_allocated", "cpu"): 2,
        ("moorage_executors", "ready"): 1,
        ("moorage_executors", "lost"): 0,
        ("moorage_nodes", "ready"): 3,
        ("moorage_leader_epoch",): 1,
        ("moorage_jobs_submitted_total", "vision"): 3,
        ("moorage_jobs_leased_total", "vision"): 3,
        ("moorage_jobs_requeued_total", "vision"): 1,
        ("moorage_jobs_ended_total", "vision", "failed"): 1,
        ("moorage_jobs_ended_total", "vision", "cancelled"): 2,
        ("moorage_jobs_ended_total", "default", "succeeded"): 0,
        # A commit a second: the old job waited three of them, and the new ones one.
        ("moorage_job_queue_wait_seconds_sum",): 5,
        ("moorage_job_queue_wait_seconds_bucket", "2.0"): 2,
        ("moorage_job_queue_wait_seconds_bucket", "+Inf"): 3,
        ("moorage_job_start_delay_seconds_sum",): 0.75,
        # The lost attempt never started, so it has no run time.
        ("moorage_job_run_seconds_count",): 1,
        ("moorage_job_run_seconds_sum",): 1.25,
    }
    assert {key: series[key] for key in expected} == pytest.approx(expected)


async def test_counters_add_up_over_a_random_history_in_which_jobs_are_forgotten(settings, bus):
    history = a_random_history(seed=7)
    history.forget()
    a_random_history(seed=8, history=history)
    async with running(serve, settings):
        await series_once(settings, "moorage_log_position", 0)
        series = await series_after(settings, bus, history)

    for queue in QUEUES:
        jobs = [job for job in history.jobs.values() if job.queue == queue]
        states = Counter(job.state for job in jobs)
        assert series["moorage_jobs_submitted_total", queue] == len(jobs) > 0
        assert series["moorage_jobs_leased_total", queue] == sum(job.attempt for job in jobs)
        ends = {
            state: series["moorage_jobs_ended_total", queue, STATE_NAMES[state]] for state in FINAL_STATES
        }
        reopened = series["moorage_jobs_reopened_total", queue]
        assert sum(ends.values()) - reopened == sum(states[state] for state in FINAL_STATES)
        assert reopened > 0 and all(ends[state] >= states[state] for state in FINAL_STATES)
        for state in STATE_NAMES.keys() - set(FINAL_STATES):
            assert series["moorage_queue_jobs", queue, STATE_NAMES[state]] == states[state]
        assert series["moorage_out_of_memory_total", queue] == sum(
            attempt.cause == model.CAUSE_OUT_OF_MEMORY for job in jobs for attempt in job.attempts
        )


async def test_it_goes_on_from_a_snapshot_when_the_log_is_trimmed_under_it(settings, bus, monkeypatch):
    history = History()
    history.submit(a_spec(tasks=2))
    history.submit(a_spec(tasks=10))
    history.submit(a_spec(tasks=100))
    read_on, read = asyncio.Event(), service.read_commits_lazily

    async def stalling_after_the_first_submit(bus, after, delay_seconds):
        if after == 0:
            async for batch in read(bus, after, delay_seconds):
                yield batch
                if (after := batch[-1][0]) == 3:
                    break
        await read_on.wait()
        async for batch in read(bus, after, delay_seconds):
            yield batch

    monkeypatch.setattr(service, "read_commits_lazily", stalling_after_the_first_submit)
    async with running(serve, settings):
        await series_once(settings, "moorage_log_position", 0)
        await series_after(settings, bus, history, 3)
        await publish(bus, history)
        await save_snapshot(bus, history, 4)
        await trim(bus, through=4)
        read_on.set()
        series = await series_after(settings, bus, history)

    assert series["moorage_queue_jobs", "default", "queued"] == 112
    assert series["moorage_jobs_submitted_total", "default"] == 102


async def test_pulses_give_rounds_and_commits_but_a_deposed_leaders_do_not(settings, bus):
    pulses = [
        commands.Pulse(epoch=2, position=7, round_seconds=[0.001, 0.2], commit_seconds=[0.004]),
        commands.Pulse(epoch=1, position=6, round_seconds=[9.0]),
        commands.Pulse(epoch=2, position=8, expiry_paused=True, silent_executors=40),
    ]
    async with running(serve, settings):
        await series_once(settings, "moorage_log_position", 0)
        for pulse in pulses:
            await bus.client.publish(bus.subject(PULSES), pulse.SerializeToString())
        series = await series_once(settings, "moorage_leader_log_position", 8)

    assert series["moorage_round_seconds_count",] == 2
    assert series["moorage_round_seconds_bucket", "0.001"] == 1
    assert series["moorage_commit_seconds_sum",] == 0.004
    assert series["moorage_expiry_paused",] == 1
    assert series["moorage_executors_silent",] == 40


async def test_a_queues_name_stays_text_and_leaves_with_the_queue(settings, bus):
    queue = model.Queue(name='a"} 1\nb\\⚓', weight=2.5)
    history = History()
    history.commit(log.Event(queue_saved=queue))
    async with running(serve, settings):
        assert (await series_after(settings, bus, history))["moorage_queue_weight", queue.name] == 2.5
        history.commit(log.Event(queue_deleted=queue))
        assert not [key for key in await series_after(settings, bus, history) if queue.name in key]


async def test_only_health_is_open_and_no_series_are_made_up_without_nats(settings, nats_server, monkeypatch):
    monkeypatch.setattr(service, "START_PATIENCE_SECONDS", 0.01)
    user_token = settings.api_tokens.partition(":")[2]

    async def status(path: str, token: str = "") -> int:
        return await asyncio.to_thread(wait_until, lambda: get(settings.metrics_listen, path, token)[0])

    nats_server.stop()
    async with running(serve, settings):
        assert (await status("/livez"), await status("/health")) == (200, 503)
        assert await status("/metrics", settings.metrics_token) == 503
        nats_server.start()
        await series_once(settings, "moorage_log_position", 0)
        tokens = ("", "wrong", settings.executor_token, settings.metrics_token, user_token)
        assert [await status("/metrics", token) for token in tokens] == [401, 401, 401, 200, 200]


async def test_it_does_not_start_without_any_token(settings):
    with pytest.raises(InvalidInput, match="MOORAGE_METRICS_TOKEN"):
        await serve(msgspec.structs.replace(settings, api_tokens="", metrics_token=""))


async def test_preemptions_claims_cordons_and_the_policy_have_series(settings, bus):
    history = History()
    async with running(serve, settings):
        await series_after(settings, bus, history)
        victim, claimant = history.submit(a_spec(queue="vision"), a_spec())
        history.lease([victim])
        history.stop([victim], model.CAUSE_PREEMPTED, claimant)
        history.commit(
            log.Event(claimed=columns.Claimed([claimant], [0], [0]).event()),
            log.Event(cordoned=log.Cordoned(executor="rack", cordon=model.CORDON_CLOSED)),
            log.Event(cordoned=log.Cordoned(executor="rack", nodes=[2], cordon=model.CORDON_DRAINING)),
            log.Event(policy_applied=log.PolicyApplied(revision=4)),
        )
        await series_after(settings, bus, history)
        for refused in (False, True):
            pulse = commands.Pulse(epoch=1, action_seconds={"allocate": 0.25}, policy_refused=refused)
            await bus.client.publish(bus.subject(PULSES), pulse.SerializeToString())
        series = await series_once(settings, "moorage_policy_refused", 1)

    expected = {
        ("moorage_preemptions_total", "vision"): 1,
        ("moorage_preemptions_total", "default"): 0,
        ("moorage_claims",): 1,
        ("moorage_nodes_cordoned", "closed"): 2,
        ("moorage_nodes_cordoned", "draining"): 1,
        ("moorage_policy_revision",): 4,
        ("moorage_action_seconds_total", "allocate"): 0.5,
    }
    assert {name: series[name] for name in expected} == expected


async def test_queues_past_the_limit_share_one_label_and_nothing_is_lost(settings, bus, monkeypatch):
    monkeypatch.setattr(limits, "LABELLED_QUEUES", 2)
    history, names = History(), [f"team-{number}" for number in range(20)]
    history.commit(*(log.Event(queue_saved=model.Queue(name=name, weight=1)) for name in names))
    async with running(serve, settings):
        await series_after(settings, bus, history)
        history.submit(a_spec(queue="team-7", tasks=2), a_spec(queue="team-9", tasks=3))
        await series_after(settings, bus, history)
        history.submit(*(a_spec(queue=name) for name in names))
        series = await series_after(settings, bus, history)

    expected = {"team-7": 3, "team-9": 4, "(other)": 18}
    assert {label for key in series for label in key if label in names} == {"team-7", "team-9"}
    assert {queue: series["moorage_queue_jobs", queue, "queued"] for queue in expected} == expected
    assert {queue: series["moorage_jobs_submitted_total", queue] for queue in expected} == expected
    assert (
        series["moorage_queue_oldest_wait_seconds", "team-7"]
        > series["moorage_queue_oldest_wait_seconds", "(other)"]
    )


async def test_a_missing_ingester_shows_as_no_copies_and_a_lag(settings, bus, monkeypatch):
    monkeypatch.setattr(services, "ROLL_CALL_SECONDS", 0.05)
    history = History()
    history.submit(a_spec())
    history.submit(a_spec())
    await publish(bus, history)
    await bus.record_ingested(await bus.log_end() - 2)

    def answered() -> Series | None:
        series = scrape(settings.metrics_listen, settings.metrics_token)
        return (
            series
            if series.get(("moorage_service_copies", "metrics")) and series["moorage_nats_up",]
            else None
        )

    async with running(serve, settings):
        series = await asyncio.to_thread(wait_until, answered)

    assert series["moorage_service_copies", "ingester"] == 0
    assert series["moorage_service_lag_commits", "ingester"] == 2
    assert series["moorage_service_lag_seconds", "ingester"] > 0
    assert series["moorage_stream_bytes", "events"] > 0

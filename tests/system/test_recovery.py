"""Outages, lost executors, and restarts on a trimmed log."""

import asyncio
import time

import asyncpg
import pytest

from moorage_platform.bus import Bus
from tests.support.installation import Installation
from tests.support.waiting import wait_until
from tests.system.inside import (
    ask_nats,
    checked_log,
    environment_of,
    kill_and_await_restart,
    paused,
    tracebacks,
)

LOSS_SECONDS = 3
QUICK_LOSS = {"MOORAGE_EXECUTOR_LOSS_SECONDS": str(LOSS_SECONDS)}
QUICK_TRIMS = {"MOORAGE_SNAPSHOT_SECONDS": "0.3", "MOORAGE_LOG_RETENTION_SECONDS": "0.5"}


@pytest.fixture
def installation(new_installation, request) -> Installation:
    return new_installation().up("--cpu", "4", env=request.param)


@pytest.mark.parametrize("installation", [QUICK_LOSS], indirect=True)
def test_a_control_plane_outage_kills_nothing(installation, client, workload):
    workload.start_held()
    for name in ("nats", "executor-api"):
        with paused(installation.pid(name)):
            time.sleep(LOSS_SECONDS + 1)
        assert client.wait(workload.submit()).ok
    workload.release()
    workload.check_each_ran_once()
    assert not checked_log(installation).seen.keys() & {"stopping", "EXECUTOR_LOST"}
    assert not tracebacks(installation)


@pytest.mark.parametrize("installation", [QUICK_LOSS], indirect=True)
def test_a_lost_executor_stops_its_stale_run_before_it_takes_work(installation, client, workload, tmp_path):
    slow_to_stop = "trap 'sleep 0.5; echo stopped >> story; exit' TERM; echo started >> story"
    job = workload.start_held(f"{slow_to_stop}; echo attempt $MOORAGE_ATTEMPT", "echo done")
    output = client.logs(job, follow=True)
    assert next(output) == b"attempt 1\n"
    with paused(installation.pid("executor")):
        assert any(event.type == "requeued" for event in client.events(job, follow=True))
    assert next(output) == b"attempt 2\n"
    workload.release()
    assert b"".join(output) == b"done\n"
    assert (tmp_path / "story").read_text().split() == ["started", "stopped", "started"]
    assert [attempt.cause for attempt in client.job(job).attempts] == ["node-lost", "exited"]
    assert checked_log(installation).seen["EXECUTOR_CLEARING"]
    assert not tracebacks(installation)


async def drop_read_model(url: str) -> None:
    connection = await asyncpg.connect(url)
    await connection.execute("DROP SCHEMA moorage CASCADE")
    await connection.close()


@pytest.mark.parametrize("installation", [QUICK_TRIMS], indirect=True)
def test_state_survives_trimming_down_and_up_and_the_loss_of_the_read_model(installation, client, workload):
    client.create_queue("vision", weight=3)
    held = workload.start_held(cpu=3, queue="vision", key="once")
    blocked = workload.submit(cpu=2)
    submitted_at, environment = client.status().position, environment_of(installation, "api")
    workload.start_stream()
    wait_until(lambda: ask_nats(environment, Bus.log_start) > submitted_at)
    workload.stop_stream()

    installation.down("--keep-jobs")
    installation.up("--cpu", "4", env=QUICK_TRIMS)
    assert {queue.name: queue.weight for queue in client.queues()} == {"default": 1, "vision": 3}
    assert workload.submit(queue="vision", key="once") == workload.acknowledged.pop() == held
    assert not tracebacks(installation)

    asyncio.run(drop_read_model(environment_of(installation, "api")["MOORAGE_DATABASE_URL"]))
    kill_and_await_restart(installation, "ingester")
    assert [job.state for job in client.jobs(held, blocked)] == ["queued", "running"]
    assert client.job(blocked).spec.resources["cpu"] == "2"
    workload.release()
    workload.check_each_ran_once()
    assert {job.state for job in client.jobs()} == {"succeeded"}

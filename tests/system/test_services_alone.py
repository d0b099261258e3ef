"""`moorage serve` against servers that Moorage did not start, with no supervisor to restart anything."""

import signal

import msgspec
import pytest

from moorage import Client
from moorage_cli.local.ports import accepts_connections
from moorage_platform.home import split_address
from tests.support.waiting import wait_until
from tests.system.inside import Alone, ask_nats, check_log, paused, tracebacks


@pytest.fixture
def installation(new_installation):
    """Never brought up: it only gives the processes a home, and ends them."""
    return new_installation()


@pytest.fixture
def environment(settings):
    return {name: str(value) for name, value in msgspec.to_builtins(settings).items()} | {
        "MOORAGE_EXECUTOR_URL": settings.executor_listen
    }


@pytest.fixture
def services(installation, environment):
    names = ("api", "scheduler", "executor-api", "ingester", "metrics")
    started = {name: Alone(installation, environment, "serve", name) for name in names}
    Alone(installation, environment, "executor", "host", "--cpu", "8").await_line("Connected")
    return started


@pytest.fixture
def client(services, settings):
    wait_until(lambda: accepts_connections(split_address(settings.grpc_listen, "")[1]))
    with Client(settings.grpc_listen, settings.api_tokens.partition(":")[2]) as client:
        yield client


def test_a_standby_takes_over_from_a_frozen_leader_and_from_a_dead_one(
    installation, environment, services, client, workload
):
    first, second = services["scheduler"], Alone(installation, environment, "serve", "scheduler")
    second.await_line("Standing by")
    workload.start_held()
    workload.start_stream()
    with paused(first.pid):
        workload.await_more()
        assert f"/{second.pid}/" in client.status().leader
    first.await_line("Standing by", times=2)
    workload.await_more()

    second.process.kill()
    workload.await_more()
    assert f"/{first.pid}/" in client.status().leader
    workload.finish()
    workload.check_each_ran_once()
    assert len(ask_nats(environment, check_log).jobs) == len(workload.acknowledged)

    for service in services.values():
        service.process.send_signal(signal.SIGTERM)
    assert {service.process.wait() for service in services.values()} == {0}
    assert not tracebacks(installation)


def test_work_goes_on_while_postgres_is_stopped(installation, postgres_server, client, workload):
    earlier = workload.submit()
    assert client.wait(earlier).ok and client.jobs(earlier)
    postgres_server.stop()
    try:
        talker, victim = workload.start_held("echo before", "echo after"), workload.start_held(name="victim")
        assert client.cancel("victim").stopping == 1
        assert client.wait(victim).cancelled == 1
        output = client.logs(talker, follow=True)
        assert next(output) == b"before\n"
        workload.release()
        assert b"".join(output) == b"after\n"
        assert client.wait(earlier, talker).ok
        assert b"".join(client.logs(talker)) == b"before\nafter\n"
    finally:
        postgres_server.start()
    assert [job.state for job in client.jobs()] == ["cancelled", "succeeded", "succeeded"]
    assert not tracebacks(installation)

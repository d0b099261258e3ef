"""Fixtures that start real servers and real installations."""

import asyncio
import faulthandler
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from moorage_cli.local.ports import LOOPBACK, reserve_port
from moorage_cli.local.programs import MissingProgram
from moorage_core.verbs import ALL_RIGHTS
from moorage_executor.host.accounts import own_user_name
from moorage_platform.auth import Caller, Unfollowed, caller
from moorage_platform.settings import Settings
from tests.support.installation import Installation
from tests.support.kubernetes import Cluster
from tests.support.kubernetes_programs import deployment_programs, kubernetes_programs, prometheus_programs
from tests.support.servers import NatsServer, PostgresServer

TEARDOWN_SECONDS = 180

# For tests that use the api's parts directly. Each call to a service sets its own.
caller.set(Caller("tests", (), ALL_RIGHTS, Unfollowed()))
# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A folder's tests share servers, so each folder goes to one worker."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown() -> Generator[None, None, None]:
    """pytest-timeout stops its clock when a test fails, which is when a teardown is likeliest to hang."""
    faulthandler.dump_traceback_later(TEARDOWN_SECONDS, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


@pytest.fixture(scope="session")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def nats_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[NatsServer]:
    with NatsServer(tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[PostgresServer]:
    """Shared by all tests: one that stops it must start it again."""
    folder = tmp_path_factory.mktemp("postgres")
    with PostgresServer(folder) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def database_url(postgres_server: PostgresServer) -> str:
    # In a thread, so that it leaves the event loop of an async test alone.
    with ThreadPoolExecutor() as thread:
        return thread.submit(asyncio.run, postgres_server.create_database()).result()


@pytest.fixture
def settings(nats_server: NatsServer, database_url: str) -> Iterator[Settings]:
    """For a fresh NATS and a fresh database. The API's one user is this account."""
    with ExitStack() as ports:
        yield Settings(
            nats_url=nats_server.url,
            nats_token=nats_server.token,
            database_url=database_url,
            api_tokens=f"{own_user_name()}:{secrets.token_hex(24)}",
            executor_token=secrets.token_hex(24),
            metrics_token=secrets.token_hex(24),
            grpc_listen=f"{LOOPBACK}:{reserve_port(ports)}",
            executor_listen=f"{LOOPBACK}:{reserve_port(ports)}",
            http_listen=f"{LOOPBACK}:{reserve_port(ports)}",
            metrics_listen=f"{LOOPBACK}:{reserve_port(ports)}",
        )


@pytest.fixture(scope="module")
def installation() -> Iterator[Installation]:
    with Installation() as shared:
        yield shared.up("--cpu", "8", "--memory", "8Gi", "--gpus", "2")


@pytest.fixture
def new_installation() -> Iterator[Callable[..., Installation]]:
    """Makes installations that are not yet up: `new_installation().up("--cpu", "2")`."""
    with ExitStack() as made:
        yield lambda **options: made.enter_context(Installation(**options))


def _found(programs: Callable[[], Path]) -> Path:
    try:
        return programs()
    except MissingProgram as missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))


@pytest.fixture(scope="session")
def deployment_tools() -> Path:
    """The folder of helm and docker-compose."""
    return _found(deployment_programs)


@pytest.fixture(scope="session")
def prometheus_tools() -> Path:
    """The folder of prometheus and promtool."""
    return _found(prometheus_programs)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """Shared, so use namespaces and nodes of your own."""
    with Cluster(_found(kubernetes_programs), tmp_path_factory.mktemp("kubernetes")) as started:
        yield started
    shutil.rmtree(started.folder)

"""Reaches an installation's two servers: those that the settings name, or those of `moorage up`."""

import errno
import json
import logging
import os
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from secrets import token_hex

import anyio
import asyncpg
import msgspec
from nats.aio.client import Client
from nats.js.errors import NotFoundError

from moorage_cli.local.files import Log
from moorage_cli.local.launch import Server
from moorage_cli.local.lock import try_lock
from moorage_cli.local.ports import LOOPBACK, accepts_connections, reserve_port
from moorage_cli.local.private_nats import PrivateNats
from moorage_cli.local.private_postgres import PrivatePostgres
from moorage_core import limits
from moorage_core.errors import Conflict, InvalidInput, Unavailable
from moorage_platform import database
from moorage_platform.bus import EVENTS, Bus, dialled, patiently, prepare
from moorage_platform.home import Home
from moorage_platform.settings import Settings

_START_SECONDS = 120


def own_home() -> Home | None:
    """None if the environment points at an installation that `moorage up` does not run."""
    return None if os.environ.get("MOORAGE_NATS_URL") or os.environ.get("MOORAGE_URL") else Home.find()


@contextmanager
def running_servers() -> Iterator[Settings]:
    if (home := own_home()) is None:
        yield _given_settings()
        return
    home.endpoints()  # Refuses a home that is down.
    port = json.loads((home.path / "ports.json").read_text())["nats"]
    postgres = PrivatePostgres(home.path / "postgres")
    try:
        yield _private_settings(f"nats://{LOOPBACK}:{port}", home.token("nats"), postgres)
    finally:
        postgres.close()


@contextmanager
def empty_servers() -> Iterator[Settings]:
    """For a restore. A home's two servers run, without any service, while the block lasts."""
    if (home := own_home()) is None:
        yield _given_settings()
        return
    with try_lock(home) as lock, ExitStack() as held:
        if lock is None:
            raise Conflict(f"Moorage is up in {home.path}. Restore into a new MOORAGE_HOME.")
        nats = PrivateNats(home.path / "nats", port := reserve_port(held), token_hex(24))
        postgres = PrivatePostgres(home.path / "postgres")
        held.callback(postgres.close)
        held.enter_context(_running(nats, Log(home, "nats"), lambda: accepts_connections(port)))
        held.enter_context(_running(postgres, Log(home, "postgres"), postgres.accepts_connections))
        yield _private_settings(nats.url, nats.token, postgres)


@asynccontextmanager
async def nats_client(settings: Settings) -> AsyncIterator[Client]:
    """A service waits for NATS for ever. A person should not have to."""
    logging.getLogger("moorage_platform.bus").setLevel(logging.ERROR)
    async with AsyncExitStack() as held:
        with anyio.move_on_after(limits.SERVICE_PATIENCE_SECONDS / 3) as patience:
            client = await held.enter_async_context(dialled(settings, "operator"))
        if patience.cancelled_caught:
            raise Unavailable("NATS does not answer. Check that it runs, and MOORAGE_NATS_URL.")
        yield client


async def existing_bus(client: Client) -> Bus:
    try:
        log = await patiently(
            lambda: client.jetstream().stream_info(EVENTS), limits.SERVICE_PATIENCE_SECONDS / 3
        )
    except NotFoundError:
        raise Conflict("This NATS holds no log of Moorage. Check MOORAGE_NATS_URL.") from None
    return await prepare(client, log.config.num_replicas or 1, set())


@asynccontextmanager
async def postgres_connection(settings: Settings) -> "AsyncIterator[asyncpg.Connection[asyncpg.Record]]":
    settings.require("database_url")
    try:
        # A backup's transaction stays open while a large table is written out.
        connection = await database.open_connection(
            database.secured_url(settings), idle_in_transaction_session_timeout="0", enable_seqscan="on"
        )
        try:
            yield connection
        finally:
            connection.terminate()
    except database.OUTAGES as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Unavailable(
            f"PostgreSQL fails ({str(error) or 'timed out'}). Check that it runs, and MOORAGE_DATABASE_URL."
        ) from None


def _given_settings() -> Settings:
    settings = Settings.from_environment()
    if not settings.nats_url:
        raise InvalidInput(
            "This command works on NATS and PostgreSQL, and MOORAGE_URL leads to neither. Give it "
            "MOORAGE_NATS_URL, MOORAGE_NATS_TOKEN and MOORAGE_DATABASE_URL, as the ingester has them."
        )
    return settings


def _private_settings(nats_url: str, nats_token: str, postgres: PrivatePostgres) -> Settings:
    return msgspec.structs.replace(
        Settings(), nats_url=nats_url, nats_token=nats_token, database_url=postgres.url()
    )


@contextmanager
def _running(server: Server, log: Log, is_ready: Callable[[], bool]) -> Iterator[None]:
    launch, deadline = server.launch(), time.monotonic() + _START_SECONDS
    with log.path.open("ab") as output:
        process: subprocess.Popen[bytes] = launch.start(output)
    try:
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise Conflict(f"A server does not start. The end of {log.path}:\n{log.tail()}")
            time.sleep(0.02)
        yield
    finally:
        process.send_signal(launch.stop_signal)
        process.wait()

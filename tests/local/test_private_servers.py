"""The private nats-server and PostgreSQL, without the rest of Moorage."""

import asyncpg
import nats
import psutil
import pytest

from moorage_core import limits
from tests.support.servers import PostgresServer

pytestmark = pytest.mark.anyio


async def test_nats_keeps_an_acknowledged_write_through_a_kill(nats_server):
    connection = await nats.connect(nats_server.url, token=nats_server.token)
    assert connection.max_payload == limits.NATS_PAYLOAD_BYTES
    await connection.jetstream().add_stream(name="KEPT", subjects=["kept"])
    await connection.jetstream().publish("kept", b"fact")
    await connection.close()

    nats_server.kill()
    nats_server.start()

    connection = await nats.connect(nats_server.url, token=nats_server.token)
    assert (await connection.jetstream().get_msg("KEPT", 1)).data == b"fact"
    await connection.close()


async def test_nats_refuses_a_client_without_the_token(nats_server):
    with pytest.raises(nats.errors.Error, match="Authorization"):
        await nats.connect(nats_server.url, allow_reconnect=False)


async def test_postgres_is_unprivileged_and_has_no_port(postgres_server, database_url):
    connection = await asyncpg.connect(database_url)
    assert await connection.fetchval("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0
    await connection.close()

    process = psutil.Process(postgres_server.pid)
    assert process.uids().effective != 0
    assert process.net_connections("tcp") == []


async def test_postgres_in_a_long_private_path_recovers_from_a_kill_despite_a_busy_backend(tmp_path):
    folder = tmp_path / ("a long name, with 'quotes' " * 6)
    folder.mkdir(0o700)
    with PostgresServer(folder) as server:
        connection = await asyncpg.connect(server.url)
        await connection.execute("CREATE TABLE kept AS SELECT 42 AS answer")
        # A stopped backend cannot notice that its postmaster is gone.
        psutil.Process(connection.get_server_pid()).suspend()

        server.kill()
        server.start()

        connection.terminate()
        connection = await asyncpg.connect(server.url)
        assert await connection.fetchval("SELECT answer FROM kept") == 42
        await connection.close()

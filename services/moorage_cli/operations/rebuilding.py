"""Has the ingester build the read model afresh."""

from collections.abc import Callable

import anyio
import asyncpg

from moorage_cli.operations.site import existing_bus, nats_client, postgres_connection
from moorage_core import limits
from moorage_core.errors import Conflict, Unavailable
from moorage_executor.host.accounts import own_user_name
from moorage_platform import database
from moorage_platform.commands import CommandSender
from moorage_platform.settings import Settings
from moorage_wire.api_pb2 import GetStatusRequest
from moorage_wire.commands_pb2 import Command

_INGESTER_SECONDS = 4 * limits.SERVICE_PATIENCE_SECONDS
# The schema itself stays, since an operator may have made it for a role that could not.
_DROP_ALL = """
DO $$ DECLARE statement text; BEGIN
    FOR statement IN
        SELECT format('DROP TABLE IF EXISTS moorage.%I CASCADE', tablename)
        FROM pg_tables WHERE schemaname = 'moorage'
        UNION ALL
        SELECT format('DROP FUNCTION IF EXISTS moorage.%I CASCADE', proname)
        FROM pg_proc WHERE pronamespace = to_regnamespace('moorage')
    LOOP
        EXECUTE statement;
    END LOOP;
END $$
"""


async def rebuild(settings: Settings, agreed_to_loss: bool, on_progress: Callable[[int, int], None]) -> int:
    """Returns the log position that the new read model has reached."""
    async with nats_client(settings) as client, postgres_connection(settings) as connection:
        bus = await existing_bus(client)
        try:
            foreign = await connection.fetchval("SELECT incarnation <> $1 FROM bookmark", bus.incarnation)
        except asyncpg.UndefinedTableError:
            foreign = False
        if not agreed_to_loss and (foreign or await bus.log_start() > 1):
            cause = "The database belongs to another log" if foreign else "The log has been trimmed"
            raise Conflict(
                f"{cause}, so a rebuild loses history that only the database has. "
                "Keep a copy of it, and add --lose-history."
            )
        async with connection.transaction():
            if await connection.fetchval("SELECT to_regclass('bookmark')"):
                await connection.execute("LOCK bookmark")  # Ingesters take it first too.
            await connection.execute(_DROP_ALL)
        # An idle ingester notices with the next commit, which any question makes.
        question = Command(actor=own_user_name(), get_status=GetStatusRequest())
        end = (await CommandSender(bus).send(question)).position
        began = anyio.current_time()
        while (reached := await _position(connection, bus.incarnation)) is None or reached < end:
            if reached is None and anyio.current_time() - began > _INGESTER_SECONDS:
                raise Unavailable("The read model is empty, and no ingester has begun on it. Start one.")
            on_progress(reached or 0, end)
            await anyio.sleep(0.1)
        return reached


async def _position(connection: database.Connection, incarnation: str) -> int | None:
    try:
        return (await database.read_bookmark(connection, incarnation)).position
    except asyncpg.UndefinedTableError:
        return None

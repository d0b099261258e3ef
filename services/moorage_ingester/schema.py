"""Brings a database to this release's schema."""

from importlib.resources import files

from moorage_core.errors import Conflict
from moorage_platform import database
from moorage_platform.database import Connection

# Rewriting a large table takes long.
_MIGRATION_SECONDS = 86_400


def sql(name: str) -> str:
    return database.load_sql("moorage_ingester", name)


def migrations() -> list[str]:
    """Migration n takes the schema from version n - 1 to n."""
    scripts = sorted((files("moorage_ingester") / "migrations").iterdir(), key=lambda script: script.name)
    return [script.read_text() for script in scripts if script.name.endswith(".sql")]


async def migrate(connection: Connection, incarnation: str, version: int | None = None) -> int:
    """Applies the migrations that are missing, all or none. Returns the read model's log position."""
    encoding = await connection.fetchval("SHOW server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise Conflict(
            f"The database's encoding is {encoding}, which cannot hold every job's name. "
            "Create one with `CREATE DATABASE moorage ENCODING 'UTF8' TEMPLATE template0`."
        )
    async with connection.transaction():
        await connection.execute(sql("prepare_schema"))
        bookmark = await database.read_bookmark(connection, incarnation)
        if missing := migrations()[bookmark.schema_version : version]:
            for migration in missing:
                await connection.execute(migration, timeout=_MIGRATION_SECONDS)
            await connection.execute(sql("mark_migrated"), version or database.SCHEMA_VERSION, incarnation)
    return bookmark.position

"""A backup is a zip file: a manifest, NATS's copy of each stream, and PostgreSQL's of each table."""

import os
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from moorage_cli.operations.site import existing_bus, nats_client, postgres_connection
from moorage_cli.operations.stream_copies import copy_out
from moorage_core import limits
from moorage_core.errors import Conflict, InvalidInput, Unavailable
from moorage_platform import database
from moorage_platform.bus import EVENTS, SNAPSHOTS, SPECS, Bus
from moorage_platform.settings import Settings
from moorage_platform.snapshots import stored_snapshots
from moorage_platform.uploads import UPLOADS

MANIFEST = "manifest.json"
COPY_SECONDS = 86_400
# Each refers only to what those after it hold by then, and so the installation need not stop.
_STREAMS = (SNAPSHOTS, EVENTS, SPECS, UPLOADS)
_TRIES = 3
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'moorage' ORDER BY 1"


class Manifest(msgspec.Struct):
    format: int
    incarnation: str
    made_at: datetime
    # Of the last commit in it.
    position: int = 0
    streams: dict[str, dict[str, Any]] = {}
    # 0 and none in a backup without history.
    schema_version: int = 0
    tables: list[str] = []


async def back_up(settings: Settings, file: Path, history: bool) -> Manifest:
    """The file appears whole, and on disk, or not at all."""
    draft = file.with_name(f".{file.name}.{os.getpid()}.partial")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}. Choose another place.") from None
    try:
        with os.fdopen(descriptor, "wb") as output:
            async with nats_client(settings) as client:
                bus = await existing_bus(client)
                for _ in range(_TRIES):
                    output.seek(0)
                    output.truncate()
                    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                        if manifest := await _fill(archive, bus, settings, history):
                            break
                else:
                    raise Unavailable(
                        f"The log was trimmed during each of {_TRIES} tries. "
                        "Raise MOORAGE_LOG_RETENTION_SECONDS to many times what a backup takes."
                    )
            output.flush()
            os.fsync(descriptor)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    return manifest


async def _fill(archive: zipfile.ZipFile, bus: Bus, settings: Settings, history: bool) -> Manifest | None:
    """None if the log was trimmed meanwhile, so that the parts may not fit together."""
    await stored_snapshots(bus)  # Refuses a newer format, which this manifest would misstate.
    manifest = Manifest(limits.FORMAT_VERSION, bus.incarnation, datetime.now(UTC))
    start = await bus.log_start()
    if history:
        await _copy_tables(archive, settings, manifest, start)
    present = {info.config.name for info in await bus.jetstream.streams_info()}
    for stream in (name for name in _STREAMS if name in present):
        # NATS has compressed it already.
        with archive.open(zipfile.ZipInfo(f"streams/{stream}"), "w", force_zip64=True) as member:
            manifest.streams[stream] = await copy_out(bus.client, stream, member)
    manifest.position = manifest.streams[EVENTS]["state"]["last_seq"]
    archive.writestr(MANIFEST, msgspec.json.encode(manifest))
    return manifest if await bus.log_start() == start else None


async def _copy_tables(archive: zipfile.ZipFile, settings: Settings, manifest: Manifest, start: int) -> None:
    try:
        async with (
            postgres_connection(settings) as connection,
            connection.transaction(isolation="repeatable_read", readonly=True),
        ):
            bookmark = await database.read_bookmark(connection, manifest.incarnation)
            if 0 < bookmark.position < start - 1:
                raise Conflict(f"The read model is older than the log's start. {database.REBUILD_REMEDY}")
            manifest.schema_version = bookmark.schema_version
            manifest.tables = [row[0] for row in await connection.fetch(_TABLES)]
            for table in manifest.tables:
                with archive.open(f"tables/{table}", "w", force_zip64=True) as member:
                    output: Any = member
                    await connection.copy_from_table(
                        table, output=output, format="binary", timeout=COPY_SECONDS
                    )
    except (Unavailable, Conflict) as error:
        raise type(error)(f"{error} With --no-history, the backup does without the database.") from None

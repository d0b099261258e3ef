"""Fills empty servers from a backup, as a new incarnation in which scheduling is paused."""

import secrets
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from nats.aio.client import Client

from moorage_cli.operations.backing_up import COPY_SECONDS, MANIFEST, Manifest
from moorage_cli.operations.site import nats_client, postgres_connection
from moorage_cli.operations.stream_copies import copy_in
from moorage_core.apply import apply
from moorage_core.decide.pausing import first_job_after_restore, restoration
from moorage_core.errors import Conflict, InvalidInput
from moorage_core.jobs import holds_node
from moorage_executor.host.accounts import own_user_name
from moorage_ingester.schema import migrate
from moorage_platform import database
from moorage_platform.bus import EVENTS, SNAPSHOTS, SPECS, Bus, open_bus, patiently, stream_subject
from moorage_platform.clock import now_us
from moorage_platform.database import Connection
from moorage_platform.log import LogWriter, check_format, read_commits
from moorage_platform.settings import Settings
from moorage_platform.snapshots import load_state

# The log bears this until all is in place, and until then every service refuses it.
_UNFINISHED = "restoring"
_MANIFEST_BYTES = 1 << 20


class Restored(msgspec.Struct):
    backup_made_at: datetime
    incarnation: str
    position: int
    first_job: int
    unfinished_jobs: int
    # They held a node when the backup was made.
    interrupted_jobs: int
    history: bool


@contextmanager
def opened(file: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Checks all of it first, so that a bad file changes nothing."""
    try:
        archive = zipfile.ZipFile(file)
        text = archive.open(MANIFEST).read(_MANIFEST_BYTES)
        check_format(msgspec.json.decode(text, type=_AnyManifest).format, "The backup")
        manifest = msgspec.json.decode(text, type=Manifest)
        for stream in {EVENTS, SPECS, SNAPSHOTS, *manifest.streams}:
            archive.getinfo(f"streams/{manifest.streams[stream]['config']['name']}")
        for table in manifest.tables:
            archive.getinfo(f"tables/{table}")
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
    except OSError as error:
        raise InvalidInput(
            f"Cannot read {file}: {error.strerror}. Name a file of `moorage backup`."
        ) from None
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, msgspec.DecodeError) as error:
        raise InvalidInput(f"{file} is damaged, or no backup of Moorage ({error}). Use another.") from None
    if manifest.schema_version > database.SCHEMA_VERSION:
        raise Conflict(
            f"The backup has schema version {manifest.schema_version}, which is newer. Upgrade Moorage."
        )
    with archive:
        yield archive, manifest


class _AnyManifest(msgspec.Struct):
    format: int


async def restore(
    settings: Settings, archive: zipfile.ZipFile, manifest: Manifest, first_job: int | None
) -> Restored:
    incarnation = secrets.token_hex(6)
    async with nats_client(settings) as client, postgres_connection(settings) as connection:
        await _require_empty(client, connection)
        made: list[str] = []
        try:
            async with connection.transaction():
                await _copy_tables(connection, archive, manifest, incarnation)
                for stream in sorted(manifest.streams, key=lambda name: name != EVENTS):
                    made.append(stream)
                    described = _renamed(manifest.streams[stream], incarnation, settings.nats_replicas)
                    await copy_in(client, described, archive.open(f"streams/{stream}"))
                bus = await patiently(lambda: open_bus(client, incarnation, settings.nats_replicas, set()))
                restored = await _begin_anew(bus, manifest, first_job)
            config = (await patiently(lambda: bus.jetstream.stream_info(EVENTS))).config
            await bus.jetstream.update_stream(config, subjects=[bus.stream_subject(EVENTS)])
        except Exception:
            for stream in made:
                await client.request(f"$JS.API.STREAM.DELETE.{stream}", timeout=10)
            raise
    return restored


async def _require_empty(client: Client, connection: Connection) -> None:
    streams = await patiently(client.jetstream().streams_info)
    in_use = {
        "NATS holds Moorage's streams": any(
            (one.config.name or "").startswith("MOORAGE_") for one in streams
        ),
        "the database holds a read model": await connection.fetchval("SELECT to_regclass('bookmark')"),
    }
    if found := [words for words, holds in in_use.items() if holds]:
        raise Conflict(
            f"A restore overwrites nothing, but {' and '.join(found)}. Use a new MOORAGE_HOME; or stop the "
            "services, and give NATS an empty store and PostgreSQL an empty database."
        )


async def _copy_tables(
    connection: Connection, archive: zipfile.ZipFile, manifest: Manifest, incarnation: str
) -> None:
    """In the backup's own schema version. The ingester migrates it from there."""
    if manifest.tables:
        await migrate(connection, incarnation, manifest.schema_version)
        await connection.execute("DELETE FROM bookmark")
        for table in manifest.tables:
            source: Any = archive.open(f"tables/{table}")
            await connection.copy_to_table(table, source=source, format="binary", timeout=COPY_SECONDS)
        await connection.execute("UPDATE bookmark SET incarnation = $1", incarnation)


def _renamed(described: dict[str, Any], incarnation: str, replicas: int) -> dict[str, Any]:
    config = described["config"] | {"num_replicas": replicas}
    if (name := config["name"]) in (EVENTS, SPECS, SNAPSHOTS):
        config["subjects"] = [stream_subject(_UNFINISHED if name == EVENTS else incarnation, name)]
    return described | {"config": config}


async def _begin_anew(bus: Bus, manifest: Manifest, wanted_first_job: int | None) -> Restored:
    state, unfinished = await load_state(bus), replace(bus, incarnation=_UNFINISHED)
    end = await unfinished.log_end()
    async with aclosing(read_commits(unfinished, state.position)) as batches:
        while state.position < end:
            for _, commit in await anext(batches):
                apply(state, commit)
    first_job = first_job_after_restore(state, wanted_first_job)
    data = restoration(state, bus.incarnation, first_job, own_user_name(), now_us())
    await LogWriter(unfinished).append(state.position, data)
    return Restored(
        backup_made_at=manifest.made_at,
        incarnation=bus.incarnation,
        position=state.position,
        first_job=first_job,
        unfinished_jobs=state.unfinished_jobs(),
        interrupted_jobs=int(holds_node(state.jobs.state).sum()),
        history=bool(manifest.tables),
    )

"""The checks behind `moorage doctor`. Each says what it found, and what to do if that is not well."""

import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Literal

import anyio
import msgspec
import nats.errors
import zstandard
from nats.aio.msg import Msg

from moorage import Client
from moorage_cli.local import registry
from moorage_cli.local.files import logs_folder
from moorage_cli.operations.site import existing_bus, nats_client, postgres_connection
from moorage_cli.terminal import counted
from moorage_core import limits
from moorage_core.errors import MoorageError
from moorage_platform import database, snapshots
from moorage_platform.bus import EVENTS, SNAPSHOTS, SPECS, Bus
from moorage_platform.clock import now_us
from moorage_platform.home import Home
from moorage_platform.log import check_format
from moorage_platform.presence import ROLL_CALL, SERVICES
from moorage_platform.settings import Settings
from moorage_wire import log_pb2 as log
from moorage_wire.telemetry_pb2 import Presence

_PATIENCE_SECONDS = 5.0
_LAG_SECONDS = 60
_SKEW_SECONDS = 5
_LITTLE_DISK_BYTES = 2048 * limits.MIB
_FREQUENT_EXITS = 3
# Less might fit into the last page of a file on a full disk.
_PROBE_BYTES = 64 * limits.KIB
# Three times as many as the scheduler lets pass between two.
_COMMITS_WITHOUT_SNAPSHOT = 30_000


class Finding(msgspec.Struct):
    check: str
    result: Literal["ok", "warning", "failed", "skipped"]
    detail: str


def _judged(check: str, found: str, worry: object = "") -> Finding:
    return Finding(check, "warning", f"{found}. {worry}") if worry else Finding(check, "ok", found)


def examine_home(home: Home) -> Iterator[Finding]:
    entries = registry.read(home).values()
    ailing = [one.name for one in entries if not one.is_alive() or one.exits >= _FREQUENT_EXITS]
    if not any(one.is_alive() for one in entries):
        yield Finding("processes", "failed", f"Moorage is not running in {home.path}. Run `moorage up`.")
    else:
        worry = ailing and f"Down, or restarted often: {', '.join(ailing)}. See {logs_folder(home)}."
        yield _judged("processes", f"{sum(one.is_alive() for one in entries)} running", worry)
    with suppress(OSError):
        free = min(shutil.disk_usage(home.path / name).free for name in ("nats", "postgres"))
        shortage = free < _LITTLE_DISK_BYTES and "NATS stops when the disk is full. Free some space."
        yield _judged("disk", f"{_size(free)} free under {home.path}", shortage)


def examine_api() -> Iterator[Finding]:
    try:
        with Client(patience=_PATIENCE_SECONDS) as client:
            status = client.status()
            yield Finding("api", "ok", f"you are {status.user}, and {status.leader} leads")
            states = Counter(executor.state for executor in status.executors)
            worry = "None can take work." if not states["ready"] else ""
            if states["silent"] or states["clearing"]:
                worry = "`moorage executor list` names them."
            found = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
            yield _judged("executors", found, worry)
            yield _judged("policy", f"revision {status.policy_revision}", status.policy_error)
            yield from (Finding("scheduling", "warning", alert) for alert in status.alerts)
    except MoorageError as error:
        yield Finding("api", "failed", str(error))


async def examine_servers(settings: Settings) -> list[Finding]:
    findings: list[Finding] = []
    try:
        async with nats_client(settings) as client:
            version = client.connected_server_version
            findings.append(Finding("nats", "ok", f"version {version.major}.{version.minor}.{version.patch}"))
            bus = await existing_bus(client)
            for check, examine in _CHECKS.items():
                try:
                    findings += [finding async for finding in examine(bus, settings)]
                except (MoorageError, nats.errors.Error, zstandard.ZstdError) as error:
                    findings.append(Finding(check, "failed", str(error)))
    except MoorageError as error:
        findings.append(Finding("streams" if findings else "nats", "failed", str(error)))
    return findings


async def _streams(bus: Bus, settings: Settings) -> AsyncIterator[Finding]:
    infos = [await bus.jetstream.stream_info(name) for name in (EVENTS, SPECS, SNAPSHOTS)]
    peers = [peer for info in infos if info.cluster for peer in info.cluster.replicas or ()]
    behind = sorted({peer.name or "" for peer in peers if peer.offline or not peer.current})
    account = await bus.jetstream.account_info()
    found = f"{_size(account.storage)} stored, {counted(infos[0].config.num_replicas or 1, 'replica')}"
    worry = f"Not current: {', '.join(behind)}. Check those servers, and their disks." if behind else ""
    if 0 < account.limits.max_storage < 1.25 * account.storage:
        worry += f"The account may store only {_size(account.limits.max_storage)}. Raise that."
    yield _judged("streams", found, worry)
    try:
        await bus.leader_lease.put("probe.doctor", bytes(_PROBE_BYTES))
    except nats.errors.Error as error:
        yield Finding("writes", "failed", f"NATS stores nothing ({error}). Free disk space, and restart it.")


async def _log(bus: Bus, settings: Settings) -> AsyncIterator[Finding]:
    stored, start, end = await snapshots.stored_snapshots(bus), await bus.log_start(), await bus.log_end()
    if latest := await _commit(bus, end):
        check_format(latest.format, "The log")
        ahead = (latest.time_us - now_us()) / 1e6
        worry = ahead > _SKEW_SECONDS and f"Its time is {ahead:.0f} s ahead of this clock. Synchronise them."
        yield _judged("log", f"positions {start} to {end}, format {latest.format}", worry)
    newest = stored[-1].position if stored else 0
    if newest + 1 < start:
        yield Finding(
            "snapshots", "failed", "None reaches the log, so no service can start. Restore a backup."
        )
        return
    if stored:
        await snapshots.load(bus, stored[-1])
    worry = end - newest > _COMMITS_WITHOUT_SNAPSHOT and "That is old. Read the scheduler's log."
    yield _judged("snapshots", f"{len(stored)} kept, the newest at {newest}" if stored else "none yet", worry)


async def _services(bus: Bus, settings: Settings) -> AsyncIterator[Finding]:
    copies: Counter[str] = Counter()

    async def count(message: Msg) -> None:
        copies[Presence.FromString(message.data).service] += 1 if message.data else 0

    await bus.client.subscribe(inbox := bus.client.new_inbox(), cb=count)
    await bus.client.publish(bus.subject(ROLL_CALL), reply=inbox)
    began = time.monotonic()
    await anyio.sleep(0.3)
    while not all(map(copies.get, SERVICES)) and time.monotonic() - began < _PATIENCE_SECONDS:
        await anyio.sleep(0.1)
    found = ", ".join(f"{copies[name]} {name}" for name in SERVICES)
    if missing := [name for name in SERVICES if not copies[name]]:
        result: Literal["warning", "failed"] = "warning" if missing == ["metrics"] else "failed"
        yield Finding("services", result, f"{found}. Start those that are missing, or read their logs.")
    else:
        yield Finding("services", "ok", found)


async def _read_model(bus: Bus, settings: Settings) -> AsyncIterator[Finding]:
    if not settings.database_url:
        yield Finding("read model", "skipped", "MOORAGE_DATABASE_URL is not set.")
        return
    async with postgres_connection(settings) as connection:
        position = (await database.read_bookmark(connection, bus.incarnation)).position
        size = await connection.fetchval("SELECT pg_database_size(current_database())")
    if position > await bus.log_end() or 0 < position < await bus.log_start() - 1:
        yield Finding(
            "read model", "failed", f"The log has no position {position}. {database.REBUILD_REMEDY}"
        )
        return
    waiting = await _commit(bus, position + 1)
    lag = (now_us() - waiting.time_us) / 1e6 if waiting else 0
    worry = (
        lag > _LAG_SECONDS and f"It is {lag:.0f} s behind, and the log grows meanwhile. Check the ingester."
    )
    yield _judged("read model", f"at position {position}, {_size(size)}", worry)


_CHECKS = {"streams": _streams, "log": _log, "services": _services, "read model": _read_model}


async def _commit(bus: Bus, position: int) -> log.Commit | None:
    message = await bus.message_from(EVENTS, position) if position else None
    return log.Commit.FromString(message.data or b"") if message else None


def _size(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"

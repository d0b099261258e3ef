"""The connection to NATS, and the streams, buckets and subjects of one incarnation."""

import asyncio
import logging
import random
import secrets
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import anyio
import nats.errors
from nats.aio.client import Client
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, BucketNotFoundError, KeyNotFoundError, NotFoundError
from nats.js.kv import KeyValue

from moorage_core import limits
from moorage_core.errors import Conflict, Unauthenticated, Unavailable
from moorage_platform import tls
from moorage_platform.nats_client import DirectClient
from moorage_platform.settings import Settings
from moorage_platform.steering import stay_with_majority

EVENTS = "MOORAGE_EVENTS"
SPECS = "MOORAGE_SPECS"
SNAPSHOTS = "MOORAGE_SNAPSHOTS"
RETRY_SECONDS = 0.05

# A server that is cut off answers as a stream's leader for up to 20 s, and we leave it sooner.
_STALE_SECONDS = 30.0
_INGESTED = "ingested"
_WRONG_LAST_SEQUENCE = 10071
# From a replicated stream, while an earlier write is still being agreed on.
_LAST_SEQUENCE_UNSETTLED = 10164

logger = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class Bus:
    client: Client
    jetstream: JetStreamContext
    # Made with the log. It is part of every subject, so that nobody can write to a recreated one.
    incarnation: str
    leader_lease: KeyValue
    _marks: KeyValue
    # Called when the connection is back, since whatever was in flight is lost.
    on_reconnect: set[Callable[[], None]]

    def subject(self, *parts: str | int) -> str:
        return ".".join(map(str, ("moorage", self.incarnation, *parts)))

    def stream_subject(self, stream: str) -> str:
        return stream_subject(self.incarnation, stream)

    async def stream_state(self, stream: str, known: int = 0) -> api.StreamState:
        """`known` is a sequence that it should have reached. One of several servers may not know yet."""
        deadline = anyio.current_time() + _STALE_SECONDS
        while True:
            info = await patiently(lambda: self.jetstream.stream_info(stream))
            if info.config.subjects != [self.stream_subject(stream)]:
                raise Conflict(
                    f"The stream {stream} was replaced while this service ran. Restart the service."
                )
            if (
                info.state.last_seq >= known
                or info.config.num_replicas == 1
                or anyio.current_time() > deadline
            ):
                return info.state
            await anyio.sleep(5 * RETRY_SECONDS)

    async def message_from(self, stream: str, sequence: int) -> api.RawStreamMsg | None:
        """The first message at or after `sequence`."""
        subject = stream_subject("*", stream)  # What was restored bears an earlier incarnation.
        try:
            return await patiently(lambda: self.jetstream.get_msg(stream, sequence, subject, next=True))
        except NotFoundError:
            return None

    async def log_end(self, known: int = 0) -> int:
        return (await self.stream_state(EVENTS, known)).last_seq

    async def log_start(self) -> int:
        """The position of the oldest commit that is kept."""
        return max(1, (await self.stream_state(EVENTS)).first_seq)

    async def record_ingested(self, position: int) -> None:
        await patiently(lambda: self._marks.put(f"{self.incarnation}.{_INGESTED}", str(position).encode()))

    async def ingested(self) -> int:
        try:
            return int(
                (await patiently(lambda: self._marks.get(f"{self.incarnation}.{_INGESTED}"))).value or 0
            )
        except KeyNotFoundError:
            return 0


def is_fenced(error: Exception) -> bool:
    return isinstance(error, APIError) and error.err_code == _WRONG_LAST_SEQUENCE


def is_passing(error: Exception) -> bool:
    """NATS is restarting, electing or out of reach, as opposed to saying no."""
    # The client never dials again once it is closed, as it is after most protocol errors.
    if isinstance(error, NotFoundError | nats.errors.ConnectionClosedError):
        return False
    if isinstance(error, APIError):
        return error.code in (None, 408, 500, 503) or error.err_code == _LAST_SEQUENCE_UNSETTLED
    return isinstance(error, nats.errors.Error) and not isinstance(
        error, KeyNotFoundError | BucketNotFoundError
    )


async def patiently(call: Callable[[], Awaitable[T]], seconds: float = limits.SERVICE_PATIENCE_SECONDS) -> T:
    """Repeats a call that is safe to repeat through a short outage of NATS."""
    deadline = anyio.current_time() + seconds
    while True:
        try:
            return await call()
        except nats.errors.Error as error:
            if not is_passing(error):
                raise
            if anyio.current_time() > deadline:
                raise Unavailable(
                    f"NATS does not answer ({error}). Check that it runs and has disk space."
                ) from None
        await anyio.sleep(RETRY_SECONDS)


@asynccontextmanager
async def connect(settings: Settings, name: str) -> AsyncIterator[Bus]:
    """Waits for NATS for as long as it takes, and creates what is missing in it."""
    on_reconnect: set[Callable[[], None]] = set()
    async with dialled(settings, name, on_reconnect) as client:
        bus = await patiently(lambda: prepare(client, settings.nats_replicas, on_reconnect), float("inf"))
        with ExitStack() as steering:
            if settings.nats_replicas > 1:
                task = asyncio.create_task(stay_with_majority(client, bus.leader_lease, name))
                steering.callback(task.cancel)
            yield bus


@asynccontextmanager
async def dialled(
    settings: Settings, name: str, on_reconnect: Collection[Callable[[], None]] = ()
) -> AsyncIterator[Client]:
    """Only the connection. It creates nothing."""
    settings.require("nats_url")
    client = DirectClient()
    try:
        await _dial(client, settings, name, on_reconnect)
        _check_server(client)
        yield client
    finally:
        with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error, OSError, RuntimeError):
            await client.close()


async def _dial(
    client: Client, settings: Settings, name: str, on_reconnect: Collection[Callable[[], None]]
) -> None:
    last_complaint = ""

    async def reconnected() -> None:
        for callback in list(on_reconnect):
            callback()

    async def complain(error: Exception) -> None:
        nonlocal last_complaint
        if "authorization violation" in str(error).lower() and not client.is_reconnecting:
            raise Unauthenticated("NATS refuses the credentials. Check MOORAGE_NATS_TOKEN.")
        if str(error) != last_complaint:
            last_complaint = str(error)
            logger.warning("NATS: %s", last_complaint or type(error).__name__)

    urls = [url.strip() for url in settings.nats_url.split(",")]
    await client.connect(
        # Shuffled once, so that the server that has just failed is always the last to be tried again.
        random.sample(urls, len(urls)),
        dont_randomize=True,
        tls=_tls_for(urls, settings),
        name=f"moorage-{name}",
        token=settings.nats_token or None,
        error_cb=complain,
        reconnected_cb=reconnected,
        max_reconnect_attempts=-1,
        reconnect_time_wait=RETRY_SECONDS * 2,  # type: ignore[arg-type]
        # A server whose machine dies closes no connection. Leave it within 4 s, if there is another.
        ping_interval=1 if settings.nats_replicas > 1 else 10,
        max_outstanding_pings=3,
        connect_timeout=1 if settings.nats_replicas > 1 else 2,
        pending_size=2 * limits.NATS_PAYLOAD_BYTES,
    )


def _tls_for(urls: list[str], settings: Settings) -> ssl.SSLContext | None:
    """With a context, the client refuses every server that offers no TLS."""
    parts = [urlsplit(url if "://" in url else f"nats://{url}") for url in urls]
    if not settings.nats_tls_cert and not any(part.scheme in ("tls", "wss") for part in parts):
        for part in parts:
            tls.check_plaintext(
                part.hostname or "", settings.allow_plaintext, "MOORAGE_NATS_URL", "Use tls://"
            )
        return None
    context = tls.trusting(settings.tls_ca)
    if settings.nats_tls_cert:
        tls.load_identity(context, settings.nats_tls_cert, settings.nats_tls_key, "MOORAGE_NATS_TLS_CERT")
    return context


async def _create_stream(jetstream: JetStreamContext, config: api.StreamConfig) -> None:
    """A cluster that has just formed may not know all its servers yet, so it is tried for a while."""
    with anyio.move_on_after(limits.SERVICE_PATIENCE_SECONDS):
        while True:
            # Losing the race to another service is as good as winning it.
            with suppress(APIError):
                await jetstream.add_stream(config)
            with suppress(NotFoundError):
                await jetstream.stream_info(config.name or "")
                return
            await anyio.sleep(5 * RETRY_SECONDS)


def _check_server(client: Client) -> None:
    version = client.connected_server_version
    if (version.major, version.minor, version.patch) < limits.OLDEST_NATS_SERVER:
        raise Conflict(
            f"nats-server {version.major}.{version.minor}.{version.patch} can lose acknowledged writes. "
            f"Use {'.'.join(map(str, limits.OLDEST_NATS_SERVER))} or later."
        )
    if client.max_payload < limits.NATS_PAYLOAD_BYTES:
        raise Conflict(
            f"NATS takes messages of only {client.max_payload} bytes. "
            f"Set `max_payload: {limits.NATS_PAYLOAD_BYTES // limits.MIB}MB` in its configuration."
        )


def stream_subject(incarnation: str, stream: str) -> str:
    return f"moorage.{incarnation}.{stream.removeprefix('MOORAGE_').lower()}"


async def prepare(client: Client, replicas: int, on_reconnect: set[Callable[[], None]]) -> Bus:
    jetstream = client.jetstream(timeout=2)

    async def stream(name: str, incarnation: str) -> str:
        """The incarnation that the stream has, once it exists."""
        try:
            info = await jetstream.stream_info(name)
        except NotFoundError:
            config = api.StreamConfig(
                name=name,
                subjects=[stream_subject(incarnation, name)],
                storage=api.StorageType.FILE,
                num_replicas=replicas,
                allow_direct=name == SPECS,
            )
            await _create_stream(jetstream, config)
            info = await jetstream.stream_info(name)
        return (info.config.subjects or [".."])[0].split(".")[1]

    try:
        incarnation = await stream(EVENTS, secrets.token_hex(6))
        for name in (SPECS, SNAPSHOTS):
            if await stream(name, incarnation) != incarnation:
                raise Conflict(
                    f"The stream {name} belongs to another log than {EVENTS}, as after a restore that "
                    "was cut short. Run `moorage restore` on an empty NATS."
                )
    except NotFoundError:
        raise Conflict(
            f"NATS cannot create streams with {replicas} replicas. Check its log and disk."
        ) from None
    return await open_bus(client, incarnation, replicas, on_reconnect)


async def open_bus(
    client: Client, incarnation: str, replicas: int, on_reconnect: set[Callable[[], None]]
) -> Bus:
    """Takes the streams on trust."""
    jetstream = client.jetstream(timeout=2)

    async def bucket(name: str, ttl: float | None) -> KeyValue:
        try:
            return await jetstream.key_value(name)
        except BucketNotFoundError:
            return await jetstream.create_key_value(api.KeyValueConfig(name, ttl=ttl, replicas=replicas))

    leader_lease = await bucket("MOORAGE_LEADER", limits.LEADER_LEASE_SECONDS)
    return Bus(
        client, jetstream, incarnation, leader_lease, await bucket("MOORAGE_MARKS", None), on_reconnect
    )

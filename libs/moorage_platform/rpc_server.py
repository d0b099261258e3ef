"""The listening side of gRPC: tokens, size limits, gzip, errors, health and reflection."""

import asyncio
import logging
import resource
import struct
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
from google.protobuf.message import DecodeError
from grpclib.const import Cardinality, Status
from grpclib.events import RecvRequest, listen
from grpclib.exceptions import GRPCError, StreamTerminatedError
from grpclib.health.check import ServiceCheck
from grpclib.health.service import Health
from grpclib.protocol import H2Protocol, Peer
from grpclib.reflection.service import ServerReflection
from grpclib.server import Server, Stream

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, MoorageError, PermissionDenied, Unauthenticated
from moorage_platform.allowance import Allowances, Call
from moorage_platform.auth import caller
from moorage_platform.gates import Gate
from moorage_platform.listener import BACKLOG, Listener
from moorage_platform.methods import ANYONE, rule_for
from moorage_platform.rpc_client import KEEPALIVE, LargeFrames
from moorage_platform.service import sole_error
from moorage_platform.tls import is_loopback
from moorage_platform.unpacked_size import check_unpacked_size, may_swell
from moorage_platform.vitals import vitals

if TYPE_CHECKING:
    from grpclib._typing import IServable, IServerMethodFunc

_FRAME_HEADER = struct.Struct(">?I")

logger = logging.getLogger(__name__)


@asynccontextmanager
async def serve_grpc(services: "Sequence[IServable]", listener: Listener, gate: Gate) -> AsyncIterator[None]:
    allowances = Allowances()
    # Each executor and client holds a connection, and the usual soft limit allows only about 1,000.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    async def guard(event: RecvRequest) -> None:
        event.method_func = partial(_guarded, gate, allowances, event, event.method_func)

    own = vitals()

    async def is_ready() -> bool:
        return not await own.why_not_ready()

    health = Health(dict.fromkeys(services, (ServiceCheck(is_ready, check_ttl=1),)))
    server = _LargeFrameServer(ServerReflection.extend([*services, health]), config=KEEPALIVE)
    listen(server, RecvRequest, guard)
    await server.start(sock=listener.socket(), backlog=BACKLOG, ssl=listener.tls("h2"))
    rechecking = asyncio.create_task(gate.keep_rechecking())
    try:
        yield
    finally:
        await allowances.drain()
        rechecking.cancel()
        server.close()
        with anyio.move_on_after(1, shield=True), suppress(StreamTerminatedError):
            await server.wait_closed()


async def send_encoded(stream: Stream[Any, Any], messages: Sequence[bytes]) -> None:
    """In one write, which for small messages costs a tenth of sending each by itself."""
    if not stream._send_initial_metadata_done:
        await stream.send_initial_metadata()
    if messages:
        await stream._stream.send_data(
            b"".join(_FRAME_HEADER.pack(False, len(one)) + one for one in messages)
        )


async def _guarded(
    gate: Gate,
    allowances: Allowances,
    event: RecvRequest,
    method: "IServerMethodFunc",
    stream: Stream[Any, Any],
) -> None:
    held: AbstractContextManager[None] = nullcontext()
    try:
        if (rule := rule_for(*event.method_name.split("/")[1:])) != ANYONE:
            authorization = str(event.metadata.get("authorization", ""))
            proof, admitted = await gate.admit(rule, authorization, partial(_is_local, event.peer))
            caller.set(admitted)
            if stream._cardinality is not Cardinality.UNARY_UNARY:
                held = gate.holding(proof, admitted)
        user = caller.get().name if rule.who == "user" else None
        call = Call(allowances, user, stream._cardinality is Cardinality.UNARY_UNARY)
        stream._stream = _BoundedFrames(stream._stream, call, stream._recv_type)  # type: ignore[assignment]
        try:
            with held, call:
                await method(stream)
        except ExceptionGroup as group:
            raise sole_error(group) from None
    except MoorageError as error:
        if isinstance(error, Unauthenticated | PermissionDenied):
            logger.info("Refused %s from %s: %s", event.method_name, _host_of(event.peer), error)
        raise GRPCError(Status[error.code], str(error)) from None
    except DecodeError as error:
        raise GRPCError(Status.INVALID_ARGUMENT, f"The request is malformed: {error}") from None


def _host_of(peer: Peer) -> str:
    return (peer.addr() or ("",))[0]


def _is_local(peer: Peer) -> bool:
    own = peer._transport.get_extra_info("sockname") or (None,)
    return is_loopback(host := _host_of(peer)) or host == own[0]


def allow_request_bytes(stream: Stream[Any, Any], most: int) -> None:
    """For a method that takes larger messages than the others."""
    stream._stream.most_bytes = most  # type: ignore[attr-defined]


class _LargeFrameServer(Server):
    def _protocol_factory(self) -> H2Protocol:
        return LargeFrames.like(super()._protocol_factory())


class _BoundedFrames:
    """Stands between grpclib and its HTTP/2 stream, because grpclib has neither a size limit nor gzip.

    grpclib reads each message as a header and then a body; an empty body is read too.
    """

    def __init__(self, inner: Any, call: Call, message_type: Any) -> None:
        self._type = message_type
        self._inner, self._call, self.most_bytes = inner, call, limits.REQUEST_BYTES
        self._body: bytes | None = None
        self.send_data = inner.send_data  # Spares each message the detour below.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    async def recv_data(self, size: int) -> bytes:
        if self._body is not None:
            body, self._body = self._body, None
            return body
        if not (header := await self._inner.recv_data(size)):
            return b""
        compressed, length = _FRAME_HEADER.unpack(header)
        _check_size(length, self.most_bytes)
        self._call.hold(length)
        body = await self._inner.recv_data(length)
        self._body = _inflate(body, self.most_bytes) if compressed else body
        self._call.hold(len(self._body))
        if self.most_bytes == limits.REQUEST_BYTES and may_swell(self._body):
            await self._call.in_turn(partial(check_unpacked_size, self._body, self._type.DESCRIPTOR))
        return _FRAME_HEADER.pack(False, len(self._body))


def _inflate(body: bytes, most: int = limits.REQUEST_BYTES) -> bytes:
    inflater = zlib.decompressobj(wbits=31)
    try:
        inflated = inflater.decompress(body, most + 1)
    except zlib.error:
        raise InvalidInput("The request is compressed, but not with gzip. Use gzip or none.") from None
    _check_size(len(inflated), most)
    # The start of a message can be a valid message that asks for something else.
    if not inflater.eof or inflater.unused_data:
        raise InvalidInput("The request is not one whole gzip stream. Send it again, or uncompressed.")
    return inflated


def _check_size(length: int, most: int) -> None:
    if length > most:
        raise LimitExceeded(f"request: larger than the limit of {most // limits.MIB} MiB. Send it in parts.")

"""The listening side of gRPC: tokens, size limits, gzip, errors, health and reflection."""

import struct
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import anyio
from google.protobuf.message import DecodeError
from grpclib.const import Status
from grpclib.events import RecvRequest, listen
from grpclib.exceptions import GRPCError, StreamTerminatedError
from grpclib.health.check import ServiceCheck
from grpclib.health.service import Health
from grpclib.protocol import H2Protocol
from grpclib.reflection.service import ServerReflection
from grpclib.server import Server, Stream

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, MoorageError
from moorage_platform.auth import Gate, caller
from moorage_platform.methods import ANYONE, rule_for
from moorage_platform.rpc_client import KEEPALIVE, LargeFrames
from moorage_platform.service import listening_socket, sole_error
from moorage_platform.vitals import vitals

if TYPE_CHECKING:
    from grpclib._typing import IServable

_FRAME_HEADER = struct.Struct(">?I")


@asynccontextmanager
async def serve_grpc(services: "Sequence[IServable]", address: str, gate: Gate) -> AsyncIterator[None]:
    async def guard(event: RecvRequest) -> None:
        method, name = event.method_func, event.method_name

        async def guarded(stream: Stream[Any, Any]) -> None:
            try:
                if (rule := rule_for(*name.split("/")[1:])) != ANYONE:
                    caller.set(await gate.admit(rule, str(event.metadata.get("authorization", ""))))
                stream._stream = _BoundedFrames(stream._stream)  # type: ignore[assignment]
                try:
                    await method(stream)
                except ExceptionGroup as group:
                    raise sole_error(group) from None
            except MoorageError as error:
                raise GRPCError(Status[error.code], str(error)) from None
            except DecodeError as error:
                raise GRPCError(Status.INVALID_ARGUMENT, f"The request is malformed: {error}") from None

        event.method_func = guarded

    own = vitals()

    async def is_ready() -> bool:
        return not await own.why_not_ready()

    health = Health(dict.fromkeys(services, (ServiceCheck(is_ready, check_ttl=1),)))
    server = _LargeFrameServer(ServerReflection.extend([*services, health]), config=KEEPALIVE)
    listen(server, RecvRequest, guard)
    await server.start(sock=listening_socket(address))
    try:
        yield
    finally:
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


class _LargeFrameServer(Server):
    def _protocol_factory(self) -> H2Protocol:
        return LargeFrames.like(super()._protocol_factory())


class _BoundedFrames:
    """Stands between grpclib and its HTTP/2 stream, because grpclib has neither a size limit nor gzip.

    grpclib reads each message as a header and then a body; an empty body is read too.
    """

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self._body: bytes | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    async def recv_data(self, size: int) -> bytes:
        if self._body is not None:
            body, self._body = self._body, None
            return body
        if not (header := await self._inner.recv_data(size)):
            return b""
        compressed, length = _FRAME_HEADER.unpack(header)
        _check_size(length)
        body = await self._inner.recv_data(length)
        self._body = _inflate(body) if compressed else body
        return _FRAME_HEADER.pack(False, len(self._body))


def _inflate(body: bytes) -> bytes:
    inflater = zlib.decompressobj(wbits=31)
    try:
        inflated = inflater.decompress(body, limits.REQUEST_BYTES + 1)
    except zlib.error:
        raise InvalidInput("The request is compressed, but not with gzip. Use gzip or none.") from None
    _check_size(len(inflated))
    # The start of a message can be a valid message that asks for something else.
    if not inflater.eof or inflater.unused_data:
        raise InvalidInput("The request is not one whole gzip stream. Send it again, or uncompressed.")
    return inflated


def _check_size(length: int) -> None:
    if length > limits.REQUEST_BYTES:
        raise LimitExceeded(
            f"request: larger than the limit of {limits.REQUEST_BYTES // limits.MIB} MiB. Send it in parts."
        )

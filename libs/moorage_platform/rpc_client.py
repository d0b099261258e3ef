"""The dialling side of gRPC, for the SDK and executors."""

import os
import ssl
from asyncio import BaseTransport
from typing import Any, cast

from grpclib.client import Channel
from grpclib.config import Configuration
from grpclib.const import Status
from grpclib.encoding.proto import ProtoCodec
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError
from grpclib.protocol import H2Protocol
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from moorage_core.errors import MoorageError, Unavailable, error_for
from moorage_platform import tls
from moorage_platform.home import PLAIN_SCHEME, TLS_SCHEME, Target

# Pings find a peer that vanished without closing the connection.
KEEPALIVE = Configuration(
    _keepalive_time=20.0,
    _keepalive_timeout=20.0,
    _http2_max_pings_without_data=0,
    _http2_min_sent_ping_interval_without_data=10.0,
)

_FRAME_BYTES = 1 << 20

# Everything that a call can raise; `as_error` translates it.
CALL_FAILURES = (GRPCError, StreamTerminatedError, ProtocolError, H2Error, OSError)


class _Forgiving:
    """uvloop raises if a closed transport is written to, where grpclib expects asyncio's silence."""

    def __init__(self, transport: Any) -> None:
        self._transport = transport

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


class LargeFrames(H2Protocol):
    """Invites the peer to send large frames. At the default of 16 KiB, framing costs more than all else."""

    def connection_made(self, transport: BaseTransport) -> None:
        super().connection_made(cast(BaseTransport, _Forgiving(transport)))
        http2 = self.connection._connection
        # At once, since h2 would refuse a large frame that arrives together with the acknowledgement.
        http2.max_inbound_frame_size = _FRAME_BYTES
        http2.update_settings({SettingCodes.MAX_FRAME_SIZE: _FRAME_BYTES})
        self.connection.flush()

    @classmethod
    def like(cls, plain: H2Protocol) -> H2Protocol:
        return cls(plain.handler, plain.config, plain.h2_config)


class TargetChannel(Channel):
    def __init__(self, target: Target, config: Configuration = KEEPALIVE) -> None:
        context = (
            _context(os.environ.get("MOORAGE_TLS_CA", ""), bool(target.fingerprint)) if target.tls else None
        )
        # Naming the codec spares the import of Google's error details.
        super().__init__(target.host, target.port, config=config, codec=ProtoCodec(), ssl=context)
        self.target = target

    async def _create_connection(self) -> H2Protocol:
        protocol = await super()._create_connection()
        if self.target.fingerprint:
            transport = protocol.connection._transport
            shown = transport.get_extra_info("ssl_object")
            if not shown or tls.fingerprint(shown.getpeercert(True)) != self.target.fingerprint:
                transport.abort()
                raise ssl.SSLCertVerificationError(1, "its fingerprint is not the one in the address")
        return protocol

    def _protocol_factory(self) -> H2Protocol:
        return LargeFrames.like(super()._protocol_factory())

    async def __connect__(self) -> H2Protocol:
        protocol = await super().__connect__()
        # As a load balancer with nothing behind it does. grpclib would go on, and fail obscurely.
        if not self._connected:
            raise ConnectionResetError("the connection was closed at once")
        return protocol


def open_channel(target: Target) -> Channel:
    return TargetChannel(target)


def _context(ca_file: str, is_pinned: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_pinned else tls.trusting(ca_file)
    if is_pinned:
        # The fingerprint is checked in their place, before any call is made.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    return context


def credentials(target: Target) -> dict[str, str]:
    return {"authorization": f"Bearer {target.present_token()}"}


def as_error(failure: Exception, target: Target) -> MoorageError:
    if isinstance(failure, GRPCError) and failure.status is not Status.CANCELLED:
        return error_for(failure.status.name, failure.message or failure.status.name)
    remedy = "Check `moorage status` where it runs."
    if isinstance(failure, ssl.SSLCertVerificationError):
        remedy = (
            "Ask for a new invitation."
            if target.fingerprint
            else "Use the name in its certificate, and set MOORAGE_TLS_CA to the authority that signed it."
        )
    elif isinstance(failure, ssl.SSLError | ConnectionResetError) and target.tls:
        remedy += f" If it speaks no TLS, and you trust the network, start the address with {PLAIN_SCHEME}"
    elif isinstance(failure, StreamTerminatedError) and not target.tls:
        remedy += f" If it speaks TLS, start the address with {TLS_SCHEME}"
    cause = str(failure) or type(failure).__name__
    return Unavailable(f"Cannot reach Moorage at {target.host}:{target.port} ({cause}). {remedy}")

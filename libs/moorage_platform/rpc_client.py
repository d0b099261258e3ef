"""The dialling side of gRPC, for the SDK and executors."""

from asyncio import BaseTransport

from grpclib.client import Channel
from grpclib.config import Configuration
from grpclib.const import Status
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError
from grpclib.protocol import H2Protocol
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from moorage_core.errors import MoorageError, Unavailable, error_for
from moorage_platform.home import Target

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


class LargeFrames(H2Protocol):
    """Invites the peer to send large frames. At the default of 16 KiB, framing costs more than all else."""

    def connection_made(self, transport: BaseTransport) -> None:
        super().connection_made(transport)
        http2 = self.connection._connection
        # At once, since h2 would refuse a large frame that arrives together with the acknowledgement.
        http2.max_inbound_frame_size = _FRAME_BYTES
        http2.update_settings({SettingCodes.MAX_FRAME_SIZE: _FRAME_BYTES})
        self.connection.flush()

    @classmethod
    def like(cls, plain: H2Protocol) -> H2Protocol:
        return cls(plain.handler, plain.config, plain.h2_config)


class LargeFrameChannel(Channel):
    def _protocol_factory(self) -> H2Protocol:
        return LargeFrames.like(super()._protocol_factory())

    async def __connect__(self) -> H2Protocol:
        protocol = await super().__connect__()
        # As a load balancer with nothing behind it does. grpclib would go on, and fail obscurely.
        if not self._connected:
            raise ConnectionResetError("the connection was closed at once")
        return protocol


def open_channel(target: Target) -> Channel:
    return LargeFrameChannel(target.host, target.port, config=KEEPALIVE)


def credentials(target: Target) -> dict[str, str]:
    return {"authorization": f"Bearer {target.token}"}


def as_error(failure: Exception, target: Target) -> MoorageError:
    if isinstance(failure, GRPCError) and failure.status is not Status.CANCELLED:
        return error_for(failure.status.name, failure.message or failure.status.name)
    return Unavailable(
        f"Cannot reach Moorage at {target.host}:{target.port} ({str(failure) or type(failure).__name__}). "
        "Check `moorage status` where it runs."
    )

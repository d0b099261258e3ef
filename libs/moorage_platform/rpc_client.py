"""The dialling side of gRPC, for the SDK and executors."""

from grpclib.client import Channel
from grpclib.config import Configuration
from grpclib.const import Status
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError
from h2.exceptions import H2Error

from moorage_core.errors import MoorageError, Unavailable, error_for
from moorage_platform.home import Target

# Pings find a peer that vanished without closing the connection.
KEEPALIVE = Configuration(
    _keepalive_time=20.0,
    _keepalive_timeout=20.0,
    _http2_max_pings_without_data=0,
    _http2_min_sent_ping_interval_without_data=10.0,
)

# Everything that a call can raise; `as_error` translates it.
CALL_FAILURES = (GRPCError, StreamTerminatedError, ProtocolError, H2Error, OSError)


def open_channel(target: Target) -> Channel:
    return Channel(target.host, target.port, config=KEEPALIVE)


def credentials(target: Target) -> dict[str, str]:
    return {"authorization": f"Bearer {target.token}"}


def as_error(failure: Exception, target: Target) -> MoorageError:
    if isinstance(failure, GRPCError) and failure.status is not Status.CANCELLED:
        return error_for(failure.status.name, failure.message or failure.status.name)
    return Unavailable(
        f"Cannot reach Moorage at {target.host}:{target.port} ({str(failure) or type(failure).__name__}). "
        "Check `moorage status` where it runs."
    )

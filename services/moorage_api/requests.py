"""Takes the one request of a call to the native API."""

from typing import Any, TypeVar

from grpclib.server import Stream

from moorage_core.errors import InvalidInput

T = TypeVar("T")


async def sole_request(stream: Stream[T, Any]) -> T:
    request: Any = await stream.recv_message()
    if request is None:
        raise InvalidInput("The call holds no request. Send one message.")
    size = request.ByteSize()
    request.DiscardUnknownFields()
    if request.ByteSize() != size:
        raise InvalidInput(
            "The request has a field that this installation does not know. Upgrade it, or use its SDK."
        )
    return request  # type: ignore[no-any-return]

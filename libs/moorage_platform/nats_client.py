"""nats-py's client, with fewer tasks between a message and the socket.

As it comes, each message passes through a queue and a task of its own, both ways. For the small commits
of short jobs, that costs as much as the round. This leans on private methods, so the version is capped.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

# With more than this unsent, writing is left to nats-py's own task, which waits for the server.
_UNSENT_BYTES = 1 << 16

Callback = TypeVar("Callback", bound=Callable[..., Awaitable[None]])


def never_waits(callback: Callback) -> Callback:
    """For a subscription's callback, which is then called as the socket is read. It bounds what it keeps."""
    callback.never_waits = True  # type: ignore[attr-defined]
    return callback


class DirectClient(Client):
    def __init__(self) -> None:
        super().__init__()
        self._request_numbers = itertools.count()

    async def _attempt_reconnect(self) -> None:
        """nats-py would first wait until a server that is gone had taken what is buffered for it."""
        if socket := self._socket():
            socket.abort()
        await super()._attempt_reconnect()

    async def _flush_pending(self, force_flush: bool = False) -> Any:
        socket = self._socket() if self.is_connected and not force_flush else None
        if not socket or socket.is_closing() or socket.get_write_buffer_size() > _UNSENT_BYTES:
            return await super()._flush_pending(force_flush)
        # uvloop joins the writes of one turn of the loop.
        socket.writelines(self._pending)
        self._pending, self._pending_data_size = [], 0
        return None

    async def _process_msg(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes) -> None:
        callback: Any = (subscription := self._subs.get(sid)) and subscription._cb
        if not hasattr(callback, "never_waits"):
            await super()._process_msg(sid, subject, reply, data, headers)
            return
        parsed = await self._process_headers(headers) if headers else None
        try:
            await callback(Msg(self, subject.decode(), reply.decode(), data, parsed))
        except Exception as error:  # It would end the reading for every subscription.
            await self._error_cb(error)

    async def _request_new_style(
        self,
        subject: str,
        payload: bytes,
        timeout: float = 1,
        headers: dict[str, Any] | None = None,
    ) -> Msg:
        if not self._resp_sub_prefix:
            await self._init_request_sub()
        assert self._resp_sub_prefix
        inbox, loop = (
            f"{self._resp_sub_prefix.decode()}{next(self._request_numbers)}",
            asyncio.get_running_loop(),
        )
        answer: asyncio.Future[Msg | None] = loop.create_future()
        self._resp_map[inbox] = answer
        timer = loop.call_later(timeout, self._answer, inbox, None)
        try:
            await self.publish(subject, payload, inbox, headers)
            if (message := await answer) is None:
                raise nats.errors.TimeoutError
            return message
        finally:
            timer.cancel()
            self._resp_map.pop(inbox, None)

    @never_waits
    async def _request_sub_callback(self, msg: Msg) -> None:
        self._answer(msg.subject, msg)

    def _answer(self, inbox: str, message: Msg | None) -> None:
        if (answer := self._resp_map.get(inbox)) and not answer.done():
            answer.set_result(message)

    def _socket(self) -> asyncio.WriteTransport | None:
        """None for a WebSocket."""
        writer: asyncio.StreamWriter | None = getattr(self._transport, "_io_writer", None)
        return writer.transport if writer else None

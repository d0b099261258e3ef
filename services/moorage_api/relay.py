"""Requests to an executor, through the executor-api that holds its stream."""

import asyncio

import nats.errors

from moorage_platform.bus import Bus
from moorage_platform.commands import output_subject
from moorage_wire.executor_pb2 import OutputReply, OutputRequest

# How long an executor may take to reconnect before it counts as out of reach.
RECONNECT_SECONDS = 4.0

_PIECES_AHEAD = 6
# Of all readers together. NATS drops a client for which 64 MB are waiting.
_PIECES_AHEAD_IN_ALL = 48
_on_their_way: set[asyncio.Task[OutputReply | None]] = set()


class Relay:
    """Asks for the next pieces while the last is being sent on, so that every hop is kept busy."""

    def __init__(self, bus: Bus, executor: str) -> None:
        self._bus, self._subject = bus, output_subject(bus, executor)
        # By offset, in order.
        self._ahead: dict[int, asyncio.Task[OutputReply | None]] = {}

    async def ask(self, request: OutputRequest, end: int | None = None) -> OutputReply | None:
        """None if the executor does not answer. Nothing from `end` on is read ahead."""
        if (early := self._ahead.pop(request.offset, None)) is None:
            self.close()
        reply = await (early or self._send(request.SerializeToString(), request.wait_seconds))
        if reply is None or reply.unknown or reply.error:
            self.close()
        elif reply.size > request.offset + request.max_bytes:
            self._read_ahead(request, reply.size if end is None else min(reply.size, end))
        return reply

    def close(self) -> None:
        while self._ahead:
            self._ahead.popitem()[1].cancel()

    def _read_ahead(self, request: OutputRequest, end: int) -> None:
        later, step = OutputRequest(), request.max_bytes
        later.CopyFrom(request)
        later.wait_seconds = 0
        for offset in range(request.offset + step, end, step)[:_PIECES_AHEAD]:
            if offset not in self._ahead and len(_on_their_way) < _PIECES_AHEAD_IN_ALL:
                later.offset = offset
                task = self._ahead[offset] = asyncio.create_task(self._send(later.SerializeToString(), 0))
                _on_their_way.add(task)
                task.add_done_callback(_on_their_way.discard)

    async def _send(self, request: bytes, wait_seconds: float) -> OutputReply | None:
        try:
            answer = await self._bus.client.request(self._subject, request, wait_seconds + RECONNECT_SECONDS)
        except nats.errors.Error:
            return None
        return OutputReply.FromString(answer.data) if answer.data else None

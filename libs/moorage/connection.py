"""Calls to the api that ride out restarts and failovers."""

import asyncio
import dataclasses
import os
import random
import sys
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from grpclib.client import UnaryStreamMethod, UnaryUnaryMethod
from grpclib.const import Status
from grpclib.exceptions import GRPCError

from moorage_core.errors import MoorageError, Unavailable
from moorage_platform.home import Target
from moorage_platform.rpc_client import CALL_FAILURES, KEEPALIVE, TargetChannel, as_error, credentials
from moorage_wire.api_grpc import MoorageStub

Sent = TypeVar("Sent")
Received = TypeVar("Received")

# Long enough for a supervised api to restart, and short enough for a mistyped address.
FIRST_CONTACT_SECONDS = 5.0
_NOTICE_SECONDS = 2.0
_TICK_SECONDS = 0.5
# Servers allow 100 streams on a connection, and further calls would wait for one to end.
_CALLS_PER_CHANNEL = 64
# With a window no larger than a stream's, one unread stream would stall all the others.
_CONFIGURATION = dataclasses.replace(KEEPALIVE, http2_connection_window_size=1 << 30)
# grpclib asserts when a stream ends in the middle of a message.
_FAILURES = (*CALL_FAILURES, AssertionError)


class _Channel(TargetChannel):
    def __init__(self, target: Target) -> None:
        super().__init__(target, _CONFIGURATION)
        self.stub = MoorageStub(self)
        self.calls = 0
        self.failed = False

    @property
    def spent(self) -> bool:
        """grpclib would dial again by itself, but the api may have moved."""
        return self.failed or (self._protocol is not None and not self._connected)

    def metadata(self) -> dict[str, str]:
        metadata = credentials(self.target)
        if "opentelemetry.trace" in sys.modules:
            from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

            TraceContextTextMapPropagator().inject(metadata)
        return metadata

    def __del__(self) -> None:
        """grpclib logs an error for an unclosed channel, which a script that just ends has not earned."""


@dataclasses.dataclass
class _Outage:
    """The time since one call last heard from the api."""

    endless: bool
    began: float = dataclasses.field(default_factory=time.monotonic)
    pause: float = 0.05
    noticed: bool = False
    error: Unavailable | None = None


class Connection:
    def __init__(
        self,
        resolve: Callable[[], Target],
        patience: float,
        on_outage: Callable[[Unavailable], object] | None,
    ) -> None:
        self._resolve = resolve
        self._patience = patience
        self._on_outage = on_outage
        # By loop, so that a forked child leaves its parent's sockets alone.
        self._channels: dict[asyncio.AbstractEventLoop, list[_Channel]] = {}
        self._answered = False
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for channel in self._channels.pop(asyncio.get_running_loop(), []):
            channel.close()

    async def call(
        self, method: Callable[[MoorageStub], UnaryUnaryMethod[Sent, Received]], request: Sent
    ) -> Received:
        """Sends the same request until it is answered, or patience runs out."""
        outage = _Outage(endless=False)
        while True:
            try:
                with self._channel() as channel:
                    reply = method(channel.stub)(request, metadata=channel.metadata())
                    return await self._await_api(reply, channel, outage)
            except Unavailable as error:
                await self._pause(outage, error)

    async def stream(
        self,
        method: Callable[[MoorageStub], UnaryStreamMethod[Sent, Received]],
        request: Sent,
        *,
        endless: bool,
    ) -> AsyncGenerator[Received]:
        """After a break, sends `request` again as it then stands: the caller keeps its place in it."""
        outage = _Outage(endless)
        while True:
            try:
                with self._channel() as channel:
                    async with method(channel.stub).open(metadata=channel.metadata()) as stream:

                        async def receive(first: bool) -> Received | None:
                            if first:
                                await stream.send_message(request, end=True)
                            message = await stream.recv_message()
                            if message is None:
                                await stream.recv_trailing_metadata()
                            return message

                        message = await self._await_api(receive(first=True), channel, outage)
                        while message is not None:
                            yield message
                            outage = _Outage(endless)
                            message = await self._await_api(receive(first=False), channel, outage)
                return
            except Unavailable as error:
                await self._pause(outage, error)

    @contextmanager
    def _channel(self) -> Iterator[_Channel]:
        if self._closed:
            raise MoorageError("This client is closed. Make a new one.")
        channels = self._channels.setdefault(asyncio.get_running_loop(), [])
        for spent in [channel for channel in channels if channel.spent and not channel.calls]:
            channels.remove(spent)
            spent.close()
        channel = next((one for one in channels if one.calls < _CALLS_PER_CHANNEL and not one.spent), None)
        if channel is None:
            channels.append(channel := _Channel(self._resolve()))
        channel.calls += 1
        try:
            yield channel
        except _FAILURES as failure:
            if isinstance(failure, GRPCError) and failure.status is not Status.CANCELLED:
                self._answered = True
            else:
                channel.failed = True
            raise as_error(failure, channel.target) from None
        finally:
            channel.calls -= 1

    async def _await_api(
        self, step: Coroutine[Any, Any, Received], channel: _Channel, outage: _Outage
    ) -> Received:
        # grpclib reports a lost connection by cancelling the waiting task. Were that the caller's
        # own, its timeouts and task groups would later take the cancellation for a real one.
        task, probe = start(step), None
        try:
            while True:
                may_be_silent = outage.endless and self._answered
                await asyncio.wait([task], timeout=None if may_be_silent else _TICK_SECONDS)
                if task.done():
                    result = task.result()
                    self._answered = True
                    return result
                if not self._answered and probe is None:
                    probe = start(self._probe(channel))
                if not (outage.endless and self._answered):
                    self._endure(outage, outage.error or _no_answer(channel.target))
        finally:
            task.cancel()
            if probe is not None:
                probe.cancel()

    async def _probe(self, channel: _Channel) -> None:
        """Tells an api that is waiting, for a leader or a job, from an address where nothing answers."""
        from grpclib.health.v1.health_grpc import HealthStub
        from grpclib.health.v1.health_pb2 import HealthCheckRequest

        with suppress(*_FAILURES):
            await HealthStub(channel).Check(HealthCheckRequest())
            self._answered = True

    async def _pause(self, outage: _Outage, error: Unavailable) -> None:
        if not self._answered:
            self._resolve()  # A home that is not up fails at once.
        if outage.error is None and outage.endless and self._answered:
            outage.began = time.monotonic()  # The silence before the break was no outage.
        outage.error = error
        self._endure(outage, error)
        await asyncio.sleep(outage.pause * random.uniform(0.5, 1.0))
        outage.pause = min(2 * outage.pause, _TICK_SECONDS)

    def _endure(self, outage: _Outage, error: Unavailable) -> None:
        """Gives up, or tells the caller once that it is being kept waiting."""
        lasted = time.monotonic() - outage.began
        if not self._answered and lasted >= FIRST_CONTACT_SECONDS:
            raise error from None
        if lasted >= self._patience and not (outage.endless and self._answered):
            raise error from None
        if lasted >= _NOTICE_SECONDS and not outage.noticed and self._on_outage is not None:
            outage.noticed = True
            self._on_outage(error)


def new_request_id() -> str:
    return os.urandom(16).hex()


def start(step: Coroutine[Any, Any, Received]) -> asyncio.Task[Received]:
    task = asyncio.create_task(step)
    # The failure of a step that was abandoned is of no interest; asyncio would log it.
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


def _no_answer(target: Target) -> Unavailable:
    return Unavailable(
        f"No answer from Moorage at {target.host}:{target.port}. Check `moorage status` where it runs."
    )

"""The executor's end of the lease stream, shared by every kind of executor."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

import anyio
from anyio.abc import TaskGroup
from grpclib.client import Stream
from grpclib.exceptions import StreamTerminatedError

from moorage_core import limits
from moorage_core.errors import AlreadyExists, MoorageError, Superseded, Unavailable
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_executor.ledger import Ledger
from moorage_executor.offered_nodes import OfferedNodes
from moorage_executor.runner import Runner
from moorage_executor.sampling import Sampler
from moorage_platform.clock import now_us
from moorage_platform.home import Target, executor_target
from moorage_platform.rpc_client import CALL_FAILURES, as_error, credentials, open_channel
from moorage_platform.vitals import vitals
from moorage_wire.executor_grpc import ExecutorsStub
from moorage_wire.executor_pb2 import (
    FromExecutor,
    Hello,
    Leases,
    OutputReply,
    OutputRequest,
    Stops,
    ToExecutor,
)
from moorage_wire.load_pb2 import LoadSamples
from moorage_wire.model_pb2 import CAUSE_STOPPED, Node

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.05
_LAST_RETRY_SECONDS = 1.0
_FIRST_SAMPLE_SECONDS = 1.0


class LeaseStream:
    def __init__(
        self, name: str, nodes: Sequence[Node], runner: Runner, ledger: Ledger, sampler: Sampler | None = None
    ) -> None:
        self._name = name
        self._sampler = sampler
        self._nodes = OfferedNodes(nodes)
        self._runner = runner
        self._ledger = ledger
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._last_complaint = ""

    def change_nodes(self, offered: Iterable[Node] = (), removed: Iterable[str] = ()) -> None:
        """Only what differs is sent, ahead of later reports. Each change costs the scheduler its indexes."""
        if self._nodes.change(offered, removed):
            self._ledger.send_now.set()

    async def run(self) -> None:
        """Connects again and again. Only a final refusal ends it, and running work outlives that too."""
        while True:
            try:
                # grpclib interrupts a call by cancelling its task, and never takes that back. anyio would
                # later mistake the task for cancelled, so each call gets a task that ends with it.
                incarnation = await asyncio.create_task(self._connect(executor_target()))
                await self._runner.join(incarnation)
                self._ledger.clear()
            except (Unavailable, Superseded, AlreadyExists) as error:
                vitals().wait_for("an executor-api")
                if str(error) != self._last_complaint:
                    self._last_complaint = str(error)
                    log.warning("%s Trying again.", str(error).rstrip(".") + ".")
                await anyio.sleep(self._retry_seconds)
                self._retry_seconds = min(1.5 * self._retry_seconds, _LAST_RETRY_SECONDS)

    async def _connect(self, target: Target) -> str:
        """Serves one stream until it fails. Returns only to name another incarnation."""
        first = FromExecutor(hello=Hello(executor=self._name, simulated=self._runner.simulated))
        self._nodes.open_stream(first.hello)
        first.hello.sent_us = now_us()
        first.hello.instance = self._runner.instance
        first.hello.incarnation = self._runner.incarnation
        self._ledger.open_stream(first.hello.held)
        try:
            with closing(open_channel(target)) as channel:
                async with ExecutorsStub(channel).Connect.open(metadata=credentials(target)) as stream:
                    with anyio.fail_after(limits.CLIENT_PATIENCE_SECONDS):
                        await stream.send_message(first)
                        answer = await stream.recv_message()
                    if answer is not None:
                        incarnation = answer.welcome.incarnation
                        if not self._runner.incarnation:
                            await self._runner.join(incarnation)  # On first contact, nothing is held.
                        elif incarnation != self._runner.incarnation:
                            log.warning("Moorage has a new log. Stopping the jobs of the old one.")
                            await stream.cancel()
                            return incarnation
                        log.info("Connected to %s:%d as %s.", target.host, target.port, first.hello.executor)
                        vitals().serve()
                        self._retry_seconds, self._last_complaint = _FIRST_RETRY_SECONDS, ""
                        session = _Session(stream, self._runner, self._ledger, self._nodes)
                        await session.serve(answer, self._sampler)
                    # On this exception grpclib raises the server's own status, if one arrived.
                    raise StreamTerminatedError("the stream ended")
        except CALL_FAILURES as failure:
            raise as_error(failure, target) from None


class _Session:
    """One welcomed stream."""

    def __init__(
        self, stream: Stream[FromExecutor, ToExecutor], runner: Runner, ledger: Ledger, nodes: OfferedNodes
    ) -> None:
        self._stream = stream
        self._runner = runner
        self._ledger = ledger
        self._nodes = nodes
        self._credit_granted = 0
        self._replies: deque[OutputReply] = deque()
        self._samples: deque[LoadSamples] = deque()
        self._heartbeat_due = False

    async def serve(self, first: ToExecutor, sampler: Sampler | None) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._receive, first, tasks)
            tasks.start_soon(self._send)
            tasks.start_soon(self._beat)
            if sampler:
                tasks.start_soon(self._sample, sampler)
            self._ledger.send_now.set()

    async def _receive(self, message: ToExecutor | None, tasks: TaskGroup) -> None:
        with suppress(*CALL_FAILURES):
            while message is not None:
                self._handle(message, tasks)
                message = await self._stream.recv_message()
        tasks.cancel_scope.cancel()

    def _handle(self, message: ToExecutor, tasks: TaskGroup) -> None:
        if message.acknowledged:
            self._runner.forget(self._ledger.acknowledge(message.acknowledged))
        if message.HasField("leases"):
            self._take(message.leases)
        if message.HasField("stops"):
            self._stop(message.stops)
        for request in message.output or ():
            tasks.start_soon(self._answer, request)
        # Credit travels with reports, unless too little is left to wait for one.
        if self._credit_owed() > self._credit_granted:
            self._ledger.send_now.set()

    def _take(self, leases: Leases) -> None:
        self._credit_granted -= len(leases.job)
        keys = zip(leases.job[:], leases.attempt[:], strict=True)
        fresh = {key: entry for entry, key in enumerate(keys) if key not in self._ledger}
        self._ledger.hold(fresh)
        for entry in leases.traceparent or ():
            if (key := (leases.job[entry], leases.attempt[entry])) in fresh:
                self._ledger.trace(key, leases.traceparent[entry])
        self._runner.start(leases, fresh.items())

    def _stop(self, stops: Stops) -> None:
        keys, now = list(zip(stops.job, stops.attempt, strict=True)), now_us()
        self._runner.stop([key for key in keys if self._ledger.is_live(key)])
        strangers = [key for key in keys if key not in self._ledger]
        self._ledger.report_ends([(key, 0, now, CAUSE_STOPPED, NO_EXIT_CODE, "") for key in strangers])

    async def _answer(self, request: OutputRequest) -> None:
        try:
            reply = await self._runner.read_output(request)
        except MoorageError as error:
            reply = OutputReply(error=str(error))
        reply.id = request.id
        self._replies.append(reply)
        self._ledger.send_now.set()

    def _credit_owed(self) -> int:
        return (
            min(self._runner.credit_window, self._nodes.most_held - len(self._ledger)) - self._credit_granted
        )

    async def _send(self) -> None:
        # The receiver meets the same failure, and ends the session.
        with suppress(*CALL_FAILURES):
            while await self._ledger.send_now.wait():
                self._ledger.send_now.clear()
                message = self._next_message()
                if self._heartbeat_due or message.ListFields():
                    self._heartbeat_due = False
                    await self._stream.send_message(message)

    def _next_message(self) -> FromExecutor:
        message = FromExecutor()
        if self._nodes.take_changes(message.nodes):
            # Together they might not fit in one message.
            self._ledger.send_now.set()
            return message
        if self._samples:
            self._ledger.send_now.set()
            return FromExecutor(load=self._samples.popleft())
        self._ledger.take_batch(message.reports)
        if (owed := self._credit_owed()) > self._credit_granted // 2:
            message.credit = owed
            self._credit_granted += owed
        room = limits.OUTPUT_PIECE_BYTES
        while self._replies and room > 0:
            room -= self._replies[0].ByteSize()
            message.output.append(self._replies.popleft())
        if self._replies:
            self._ledger.send_now.set()
        return message

    async def _beat(self) -> None:
        while True:
            await anyio.sleep(limits.HEARTBEAT_SECONDS)
            self._heartbeat_due = True
            self._ledger.send_now.set()

    async def _sample(self, sampler: Sampler) -> None:
        # The first comes early, so that a new node's load is soon known.
        await anyio.sleep(_FIRST_SAMPLE_SECONDS)
        complaint = ""
        while True:
            try:
                self._samples = deque((await sampler.sample()).messages())
                self._ledger.send_now.set()
            # Jobs matter more than their measurement.
            except Exception as error:
                if complaint != (complaint := repr(error)):
                    log.warning("Cannot measure the load: %s", complaint)
            await anyio.sleep(limits.LOAD_SAMPLE_SECONDS)

"""One executor's lease stream, from its registration on."""

import asyncio
import itertools
import time
import uuid
from collections import deque
from contextlib import suppress

import anyio
import nats.errors
import numpy as np
from grpclib.server import Stream
from nats.aio.msg import Msg

from moorage_armada.ids import Ids
from moorage_core.columns import I8
from moorage_core.decide.reports import current_attempts
from moorage_core.errors import Superseded
from moorage_core.fleet import Executor
from moorage_executor_api.batches import Attempts, merge_reports
from moorage_executor_api.leases import fill_leases, still_due
from moorage_executor_api.load_relay import LoadRelay
from moorage_platform.bus import Bus
from moorage_platform.commands import CommandSender, output_subject
from moorage_platform.replica import Replica
from moorage_platform.specs import SpecStore
from moorage_platform.tracing import Tracing
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

LeaseStream = Stream[protocol.FromExecutor, protocol.ToExecutor]

_LEASES_PER_MESSAGE = 2_000
_STOPS_PER_MESSAGE = 20_000
_OUTPUT_REQUESTS = 10_000
# An acknowledgement only lets the executor forget, so it waits this long for a message to ride on.
_ACKNOWLEDGE_SECONDS = 0.05


def actor(executor: str) -> str:
    return f"executor:{executor}"


def node_command(executor: str, session: int, changes: protocol.NodeChanges) -> commands.Command:
    """With an id, so that a delayed copy cannot undo later changes."""
    order = commands.ChangeNodes(executor=executor, session=session, changes=changes)
    return commands.Command(id=uuid.uuid4().bytes, actor=actor(executor), change_nodes=order)


class Session:
    def __init__(
        self,
        bus: Bus,
        sender: CommandSender,
        replica: Replica,
        specs: SpecStore,
        tracing: Tracing,
        hello: protocol.Hello,
        registered: commands.Registered,
    ) -> None:
        """Takes what the executor is owed from the replica, which must have reached the registration."""
        self._bus, self._sender, self._replica, self._specs, self._tracing = (
            bus,
            sender,
            replica,
            specs,
            tracing,
        )
        self.name, self._actor, self._number = hello.executor, actor(hello.executor), registered.session
        self.leases, self.stops = Attempts(), Attempts()
        self._ids = Ids(bus.incarnation)
        self.wake = asyncio.Event()
        self.heard_at = time.monotonic()
        self._superseded = False
        self._credit = 0
        self._reports: deque[protocol.Reports] = deque()
        self._node_changes: deque[protocol.NodeChanges] = deque()
        self._reported = asyncio.Event()
        self._acknowledged = self._acknowledged_sent = 0
        self._acknowledge_timer: asyncio.TimerHandle | None = None
        self._output_requests: list[protocol.OutputRequest] = []
        self._output_inboxes: dict[int, str] = {}
        self._output_ids = itertools.count(1)
        self._stale = set(zip(registered.stale.job, registered.stale.attempt, strict=True))

        state, jobs, executor = replica.state, replica.state.jobs, self._executor()
        rows = state.rows_on(executor)
        _, held = current_attempts(state, executor, *np.array([hello.held.job[:], hello.held.attempt[:]], I8))
        unsent = np.setdiff1d(rows[jobs.state[rows] == model.LEASED], held)
        stopping = rows[jobs.cause[rows] != 0]
        self.leases.add(jobs.number[unsent], jobs.attempt[unsent])
        self.stops.add(jobs.number[stopping], jobs.attempt[stopping])
        self.stops.add(*np.array([registered.stale.job[:], registered.stale.attempt[:]], I8))

    def supersede(self) -> None:
        self._superseded = True
        self.wake.set()

    async def run(self, stream: LeaseStream, load: LoadRelay) -> None:
        subscription = await self._bus.client.subscribe(output_subject(self._bus, self.name), cb=self._relay)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._send, stream)
                tasks.start_soon(self._commit_reports)
                await self._receive(stream, load)
                tasks.cancel_scope.cancel()
        finally:
            with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
                await subscription.unsubscribe()
                # An empty answer says that none will come, so that readers need not wait out their timeout.
                for inbox in list(self._output_inboxes.values()):
                    await self._bus.client.publish(inbox)

    def _executor(self) -> Executor:
        executor = self._replica.state.nodes.executors[self.name]
        if self._superseded or executor.session != self._number:
            raise Superseded(f"This stream no longer speaks for executor {self.name!r}. Connect again.")
        return executor

    async def _receive(self, stream: LeaseStream, load: LoadRelay) -> None:
        async for message in stream:
            self.heard_at = time.monotonic()
            if message.credit:
                self._credit += message.credit
                if self.leases:
                    self.wake.set()
            if message.HasField("nodes"):
                self._node_changes.append(message.nodes)
                self._reported.set()
            if message.HasField("reports"):
                self._reports.append(message.reports)
                self._reported.set()
            if message.HasField("load"):
                load.hear(self._executor(), message.load)
            for reply in message.output or ():
                if inbox := self._output_inboxes.pop(reply.id, None):
                    with suppress(nats.errors.Error):
                        await self._bus.client.publish(inbox, reply.SerializeToString())

    async def _commit_reports(self) -> None:
        while True:
            await self._reported.wait()
            self._reported.clear()
            while self._node_changes or self._reports:
                # First, so that a job that is handed back for a node's sake is not sent there again.
                if self._node_changes:
                    changes = self._node_changes.popleft()
                    await self._sender.send(node_command(self.name, self._number, changes))
                    continue
                reports = merge_reports(self._reports)
                order = commands.Report(executor=self.name, session=self._number, reports=reports)
                if self._stale:
                    ends = zip(reports.job, reports.attempt, reports.ended_us, strict=False)
                    self._stale -= {(job, attempt) for job, attempt, ended_us in ends if ended_us}
                    order.cleared = not self._stale
                reply = await self._sender.send(commands.Command(actor=self._actor, report=order))
                # Once acknowledged, an attempt is forgotten: the replica must by then know that it ended.
                await self._replica.reach(reply.position)
                self._acknowledged = reports.batch
                if not self._acknowledge_timer:
                    self._acknowledge_timer = asyncio.get_running_loop().call_later(
                        _ACKNOWLEDGE_SECONDS, self.wake.set
                    )

    async def _send(self, stream: LeaseStream) -> None:
        while True:
            self.wake.clear()
            ready = self._executor().state == log.EXECUTOR_READY
            message = protocol.ToExecutor(output=self._output_requests)
            self._output_requests = []
            if self._acknowledged > self._acknowledged_sent:
                message.acknowledged = self._acknowledged_sent = self._acknowledged
            if self._acknowledge_timer:
                self._acknowledge_timer.cancel()
                self._acknowledge_timer = None
            # Stops are taken before leases are filtered, so a lease never follows its own stop.
            if self.stops:
                job, attempt = self.stops.take(_STOPS_PER_MESSAGE)
                message.stops.job.extend(job.tolist())
                message.stops.attempt.extend(attempt.tolist())
            if ready and self._credit and self.leases:
                await self._add_leases(message)
            if message.ListFields():
                await stream.send_message(message)
            if not (self.stops or (ready and self._credit and self.leases)):
                await self.wake.wait()

    async def _add_leases(self, message: protocol.ToExecutor) -> None:
        job, attempt = self.leases.take(min(self._credit, _LEASES_PER_MESSAGE))
        due = still_due(self._replica.state, job, attempt)
        if due.job.size:
            sent = await fill_leases(message.leases, due, self._specs, self._tracing, self._ids)
            self._credit -= sent
            self.leases.put_back(due.job[sent:], due.attempt[sent:])

    async def _relay(self, message: Msg) -> None:
        request = protocol.OutputRequest.FromString(message.data)
        request.id = next(self._output_ids)
        self._output_inboxes[request.id] = message.reply
        self._output_inboxes.pop(request.id - _OUTPUT_REQUESTS, None)
        self._output_requests.append(request)
        self.wake.set()

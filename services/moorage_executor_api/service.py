"""Accepts executors' streams, and hands each the leases and stops that the log holds for it."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

import anyio
import nats.errors
from grpclib.server import Stream

from moorage_core import limits
from moorage_core.columns import U4, Column, attempts_of, unpack
from moorage_core.errors import InvalidInput, Unavailable
from moorage_core.liveness import heartbeat_seconds
from moorage_core.node_parts import hold_back_new_nodes
from moorage_executor_api.armada.service import ArmadaExecutors
from moorage_executor_api.guests import GuestDesk
from moorage_executor_api.load_relay import LoadRelay
from moorage_executor_api.session import LeaseStream, Session, actor, node_command
from moorage_executor_api.uploads import keep_trimming_uploads, require_upload
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.commands import HEARTBEATS, CommandSender
from moorage_platform.gates import ExecutorsGate
from moorage_platform.listener import Listener
from moorage_platform.presence import attend
from moorage_platform.replica import Replica
from moorage_platform.rpc_server import serve_grpc
from moorage_platform.settings import Settings
from moorage_platform.snapshots import load_state
from moorage_platform.specs import SpecStore
from moorage_platform.tracing import Tracing
from moorage_platform.uploads import UploadStore
from moorage_platform.vitals import vitals
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire.executor_grpc import ExecutorsBase
from moorage_wire.files_pb2 import UploadPart
from moorage_wire.load_pb2 import ReportLoadRequest, ReportLoadResponse

logger = logging.getLogger(__name__)


async def serve(settings: Settings) -> None:
    settings.require("nats_url")
    listener = Listener.of(settings, "executor_listen")
    async with attend(settings, "executor-api") as bus, anyio.create_task_group() as tasks:
        replica = Replica(bus, await load_state(bus))
        armadas = ArmadaExecutors(bus, replica, settings)
        specs = SpecStore(bus)
        await specs.accept_offers()
        executors = Executors(bus, replica, specs, armadas)
        tasks.start_soon(replica.follow, executors.route, executors.drop_all)
        # Executors' silence counts from the first heartbeat, and none can register before this.
        await replica.reach(await bus.log_end())
        tasks.start_soon(executors.load.run)
        tasks.start_soon(keep_trimming_uploads, bus, replica)
        gate = ExecutorsGate(settings, replica, CommandSender(bus))
        async with serve_grpc([executors, armadas], listener, gate):
            vitals().follow(bus, lambda: replica.state.position)
            await executors.send_heartbeats(heartbeat_seconds(settings.executor_loss_seconds))


class Executors(ExecutorsBase):
    def __init__(self, bus: Bus, replica: Replica, specs: SpecStore, armadas: ArmadaExecutors) -> None:
        self._bus, self._replica, self._armadas = bus, replica, armadas
        self._sender, self._specs, self._tracing = CommandSender(bus), specs, Tracing("executor-api")
        self._sessions: dict[str, Session] = {}
        self.load = LoadRelay(bus, replica)

    async def Connect(self, stream: LeaseStream) -> None:
        first = await stream.recv_message()
        if first is None or not first.HasField("hello"):
            raise InvalidInput("hello: the stream's first message must hold it.")
        hello = first.hello
        await caller.get().speak_for(hello.executor)
        welcome = protocol.ToExecutor(welcome=protocol.Welcome(incarnation=self._bus.incarnation))
        if hello.incarnation not in ("", self._bus.incarnation):
            await stream.send_message(welcome)
            return
        if not self._bus.client.is_connected:
            raise Unavailable("This executor-api cannot reach NATS")
        node_count, later_nodes = len(hello.nodes), hold_back_new_nodes(hello, self._replica.state.nodes)
        reply = await self._sender.send(commands.Command(actor=actor(hello.executor), register=hello))
        for changes in later_nodes:
            await self._sender.send(node_command(hello.executor, reply.registered.session, changes))
        await self._replica.reach(reply.position)

        # No await between these two, so that each lease comes from the state or from `route`, never both.
        session = Session(
            self._bus, self._sender, self._replica, self._specs, self._tracing, hello, reply.registered
        )
        older, self._sessions[session.name] = self._sessions.get(session.name), session
        if older:
            older.supersede()
        about = {"executor": session.name}
        logger.info("Executor %s connected with %d nodes", session.name, node_count, extra=about)
        try:
            await stream.send_message(welcome)
            await session.run(stream, self.load)
        finally:
            if self._sessions.get(session.name) is session:
                del self._sessions[session.name]
                logger.info("Executor %s disconnected", session.name, extra=about)
                await self._publish(commands.Heartbeat(departed=[session.name]))

    async def ReadUpload(self, stream: Stream[UploadPart, UploadPart]) -> None:
        wanted = await stream.recv_message() or UploadPart()
        await require_upload(self._bus, self._replica, self._specs, wanted.sha256)
        async for data in UploadStore(self._bus).read(wanted.sha256, wanted.index):
            await stream.send_message(UploadPart(data=data))

    async def ReportLoad(self, stream: Stream[ReportLoadRequest, ReportLoadResponse]) -> None:
        request = await stream.recv_message() or ReportLoadRequest()
        request.executor = request.executor or caller.get().name
        await caller.get().speak_for(request.executor)
        await stream.send_message(await self.load.report(request))

    async def Guests(self, stream: Stream[protocol.GuestsRequest, protocol.GuestsResponse]) -> None:
        request = await stream.recv_message() or protocol.GuestsRequest()
        await caller.get().speak_for(request.executor)
        desk = GuestDesk(self._bus, self._replica, self._sender, self._specs, request.executor)
        await stream.send_message(await desk.answer(request))

    def route(self, commit: log.Commit) -> None:
        jobs = self._replica.state.jobs
        for event in commit.events[:]:
            match event.WhichOneof("fact"):
                case "leased":
                    job, attempt = attempts_of(event.leased)
                    for session, own in self._by_session(unpack(event.leased.node, U4)):
                        session.leases.add(job[own], attempt[own])
                case "stopping":
                    job, attempt = attempts_of(event.stopping)
                    present, rows = jobs.find(job)
                    for session, own in self._by_session(jobs.node[rows]):
                        session.stops.add(job[present[own]], attempt[present[own]])
                case "noted":
                    self._armadas.hear_of(event.noted)
                case "executor_changed" if event.executor_changed.executor in self._sessions:
                    self._sessions[event.executor_changed.executor].wake.set()

    def drop_all(self) -> None:
        """After commits were skipped, only a new registration tells what each executor is owed."""
        for session in self._sessions.values():
            session.supersede()

    async def send_heartbeats(self, period_seconds: float) -> None:
        was_connected = True
        while True:
            # The leader may hear another copy, and would take this one's executors for lost. They must move.
            if not (was_connected or self._bus.client.is_connected):
                self.drop_all()
            was_connected = self._bus.client.is_connected
            recently = time.monotonic() - 1.5 * limits.HEARTBEAT_SECONDS
            heard = [name for name, session in self._sessions.items() if session.heard_at > recently]
            await self._publish(commands.Heartbeat(executors=heard + self._armadas.heard_since(recently)))
            await anyio.sleep(period_seconds)

    def _by_session(self, nodes: Column) -> Iterator[tuple[Session, Column]]:
        """Wakes each session that has some of `nodes`, and yields it with their indices."""
        fleet = self._replica.state.nodes
        owners = fleet.executor[nodes]
        order, start = owners.argsort(kind="stable"), 0
        for owner, run in groupby(owners[order].tolist()):
            stop = start + len(list(run))
            if session := self._sessions.get(fleet.executor_names[owner]):
                session.wake.set()
                yield session, order[start:stop]
            start = stop

    async def _publish(self, heartbeat: commands.Heartbeat) -> None:
        # One that waited in a buffer for NATS to return would tell of the past.
        if self._bus.client.is_connected:
            with suppress(nats.errors.Error):
                await self._bus.client.publish(self._bus.subject(HEARTBEATS), heartbeat.SerializeToString())

"""Answers each call from the log as it then stands, so that any copy of the service can take any call."""

import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import anyio.to_thread
import nats.errors
import numpy as np
from google.protobuf.empty_pb2 import Empty
from grpclib.server import Stream
from nats.aio.msg import Msg

from moorage_armada.ids import Ids
from moorage_core import limits
from moorage_core.columns import I8, Column, jobs_in
from moorage_core.decide.reports import current_attempts
from moorage_core.errors import InvalidInput, LimitExceeded, PermissionDenied, Superseded, Unavailable
from moorage_core.fleet import Executor
from moorage_core.jobs import holds_node
from moorage_core.names import check_identifier
from moorage_executor_api.armada.run_events import Entry, entries_of, in_batches
from moorage_executor_api.armada.run_leases import check_rights, run_lease
from moorage_executor_api.armada.snapshots import Holdings, NodeReader, node_changes
from moorage_executor_api.leases import fill_leases, still_due
from moorage_executor_api.session import actor, node_command
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.commands import CommandSender, output_subject
from moorage_platform.replica import Replica
from moorage_platform.rpc_server import allow_request_bytes
from moorage_platform.settings import Settings
from moorage_platform.specs import SpecStore
from moorage_platform.tracing import Tracing
from moorage_wire import armada_executor_pb2 as wire
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.armada_executor_grpc import ExecutorApiBase

logger = logging.getLogger(__name__)

# Its record of what it started is the cluster's pods, which outlast its restarts.
_INSTANCE = "armada"
# Reading more would hold up the other executors.
_NODES_FOR_THREAD = 500
_CANCELS_PER_MESSAGE = 20_000
_EXPOSED_REMEMBERED = 10_000
_NO_OUTPUT = "it is Armada's, which sends none. Use kubectl logs on the pod."

Key = tuple[int, int]


@dataclass
class _Cluster:
    """Only what this copy can do without."""

    heard_at: float = 0.0
    nodes: NodeReader = field(default_factory=NodeReader)
    # Started attempts that its last snapshot lacked.
    missing: set[Key] = field(default_factory=set)
    complaint: str = ""


class ArmadaExecutors(ExecutorApiBase):
    def __init__(self, bus: Bus, replica: Replica, settings: Settings) -> None:
        self._bus, self._replica, self._settings, self._ids = bus, replica, settings, Ids(bus.incarnation)
        self._sender, self._specs, self._tracing = CommandSender(bus), SpecStore(bus), Tracing("executor-api")
        self._clusters: dict[str, _Cluster] = {}
        # The latest attempts whose addresses are in the log, which the state does not show.
        self._exposed: dict[Key, None] = {}

    def heard_since(self, moment: float) -> list[str]:
        return [name for name, cluster in self._clusters.items() if cluster.heard_at > moment]

    async def LeaseJobRuns(self, stream: Stream[wire.Snapshot, wire.Order]) -> None:
        allow_request_bytes(stream, limits.ARMADA_EXECUTOR_BYTES)
        snapshot = await stream.recv_message() or wire.Snapshot()
        check_identifier(name := snapshot.executor, "executor_id")
        await caller.get().speak_for(name)
        cluster = self._clusters.get(name) or await self._meet(name)
        if self._registered(name):
            cluster.heard_at = time.monotonic()
        if len(snapshot.nodes) > _NODES_FOR_THREAD:
            held, nodes = await anyio.to_thread.run_sync(self._read, snapshot, cluster)
        else:
            held, nodes = self._read(snapshot, cluster)
        # A run that another copy has just leased would otherwise look unknown, and be cancelled.
        await self._catch_up()
        if not self._registered(name):
            await self._register(name, held, nodes)
            cluster.heard_at = time.monotonic()
        await self._follow_nodes(name, cluster, nodes)
        await self._settle(name, cluster, held)

        unwanted = self._unwanted(name, held)
        for start in range(0, len(unwanted), _CANCELS_PER_MESSAGE):
            part = unwanted[start : start + _CANCELS_PER_MESSAGE]
            await stream.send_message(wire.Order(cancel=wire.RunIds(runs=part)))
        for lease in await self._leases(name, held, min(snapshot.most_leases, limits.ARMADA_LEASES)):
            await stream.send_message(wire.Order(lease=lease))
        await stream.send_message(wire.Order(end=Empty()))

    async def ReportEvents(self, stream: Stream[wire.RunEvents, Empty]) -> None:
        """Answers once they are in the log, for the executor then forgets a run that has ended."""
        allow_request_bytes(stream, limits.ARMADA_EXECUTOR_BYTES)
        events = await stream.recv_message() or wire.RunEvents()
        await self._catch_up()
        for name, entries in self._news(list(entries_of(events, self._ids, now_us()))).items():
            if not caller.get().speaks_for(name):
                raise PermissionDenied("events: one is of another executor's run. Use that executor's token.")
            await self._report(name, entries)
        await stream.send_message(Empty())

    def hear_of(self, noted: log.Noted) -> None:
        if noted.note.pod.addresses:
            self._exposed[int(jobs_in(noted)[0]), noted.note.attempt] = None
            if len(self._exposed) > _EXPOSED_REMEMBERED:
                del self._exposed[next(iter(self._exposed))]

    def _read(self, snapshot: wire.Snapshot, cluster: _Cluster) -> tuple[Holdings, dict[str, model.Node]]:
        held = Holdings.of(snapshot, self._ids)
        return held, cluster.nodes.read(snapshot, held.occupied)

    def _registered(self, name: str) -> bool:
        executor = self._replica.state.nodes.executors.get(name)
        return executor is not None and executor.instance == _INSTANCE and executor.state != log.EXECUTOR_LOST

    def _executor(self, name: str) -> Executor:
        if not self._registered(name):
            raise Superseded(f"Executor {name!r} has just been given up or replaced. Ask again.")
        return self._replica.state.nodes.executors[name]

    async def _meet(self, name: str) -> _Cluster:
        async def refuse_output(request: Msg) -> None:
            if self._registered(name):
                await request.respond(protocol.OutputReply(error=_NO_OUTPUT).SerializeToString())

        cluster = self._clusters[name] = _Cluster()
        with suppress(nats.errors.Error):
            await self._bus.client.subscribe(output_subject(self._bus, name), cb=refuse_output)
        return cluster

    async def _catch_up(self) -> None:
        try:
            await self._replica.reach(await self._bus.log_end())
        except nats.errors.Error:
            raise Unavailable("NATS does not answer. Check that it runs.") from None

    async def _send(self, command: commands.Command) -> None:
        await self._replica.reach((await self._sender.send(command)).position)

    async def _register(self, name: str, held: Holdings, nodes: Mapping[str, model.Node]) -> None:
        """It is new or was lost, so all that it holds is stale. One such run shows that as well as all."""
        first = next(node_changes(self._replica.state, Executor(-1, name), nodes), protocol.NodeChanges())
        hello = protocol.Hello(executor=name, instance=_INSTANCE, nodes=first.offered, sent_us=now_us())
        hello.loss_seconds = self._settings.armada_loss_seconds
        if held.own or held.outdated:
            hello.held.MergeFrom(protocol.Held(job=[0], attempt=[0], ended=[False]))
        await self._send(commands.Command(id=uuid.uuid4().bytes, actor=actor(name), register=hello))
        logger.info("Armada's executor %s connected with %d nodes", name, len(nodes))

    async def _follow_nodes(self, name: str, cluster: _Cluster, nodes: Mapping[str, model.Node]) -> None:
        executor = self._executor(name)
        try:
            for changes in node_changes(self._replica.state, executor, nodes):
                await self._send(node_command(name, executor.session, changes))
        except (InvalidInput, LimitExceeded) as error:
            # What already runs there must still be looked after.
            if str(error) != cluster.complaint:
                logger.warning("The changes to the nodes of executor %s are refused: %s", name, error)
            cluster.complaint = str(error)

    async def _settle(self, name: str, cluster: _Cluster, held: Holdings) -> None:
        """Ends the attempts that the snapshot lacks, unless they have yet to be sent."""
        state, jobs, now = self._replica.state, self._replica.state.jobs, now_us()
        rows = self._absent(name, held)
        stopped = jobs.cause[rows] != 0
        started = ~stopped & (jobs.state[rows] == model.RUNNING)
        nodes = jobs.node[rows]
        homeless = ~stopped & ~started & (~state.nodes.offered[nodes] | state.nodes.closed[nodes])
        # One snapshot proves nothing: it may have been delayed since before the lease.
        before, cluster.missing = cluster.missing, set(self._keys(rows[started]))
        ends = (
            (self._keys(rows[stopped]), model.CAUSE_STOPPED, ""),
            (self._keys(rows[homeless]), model.CAUSE_UNPLACED, "The node is gone or cordoned."),
            (sorted(before & cluster.missing), model.CAUSE_EVICTED, "Its pod is gone, and no end was seen."),
        )
        await self._report(
            name, [Entry(*key, 0, now, cause, detail=why) for keys, cause, why in ends for key in keys]
        )
        executor = self._executor(name)
        if executor.state == log.EXECUTOR_CLEARING and not (held.own or held.outdated):
            order = commands.Report(executor=name, session=executor.session, cleared=True)
            await self._send(commands.Command(actor=actor(name), report=order))

    def _unwanted(self, name: str, held: Holdings) -> list[str]:
        """Runs that have ended are among them: only so does the executor forget them."""
        index, rows = self._current(name, held)
        unwanted = np.ones(len(held.own), bool)
        unwanted[index] = self._replica.state.jobs.cause[rows] != 0
        own = list(held.own.values())
        return [*(own[place] for place in np.flatnonzero(unwanted).tolist()), *held.outdated, *held.inherited]

    async def _leases(self, name: str, held: Holdings, most: int) -> list[wire.RunLease]:
        """A lease is sent until a snapshot lists its run."""
        if self._executor(name).state != log.EXECUTOR_READY:
            return []
        state, jobs = self._replica.state, self._replica.state.jobs
        rows = self._absent(name, held)
        rows = rows[(jobs.state[rows] == model.LEASED) & (jobs.cause[rows] == 0)]
        rows = rows[jobs.since_us[rows].argsort(kind="stable")[:most]]
        if not rows.size:
            return []
        due, leases = still_due(state, jobs.number[rows], jobs.attempt[rows]), protocol.Leases()
        nodes = [state.nodes.described[number] for number in jobs.node[rows].tolist()]
        preemptible = state.lines.preemptible[jobs.line[rows]].tolist()
        ready, refused = [], []
        for entry in range(await fill_leases(leases, due, self._specs, self._tracing, self._ids)):
            try:
                check_rights(leases.specs[leases.spec[entry]], state.queues)
                ready.append(
                    run_lease(leases, entry, nodes[entry], preemptible[entry], self._ids, self._settings)
                )
            except InvalidInput as error:
                key = leases.job[entry], leases.attempt[entry]
                refused.append(Entry(*key, 0, now_us(), model.CAUSE_START_FAILED, detail=str(error)))
        await self._report(name, refused)
        return ready

    def _news(self, entries: Sequence[Entry]) -> dict[str, list[Entry]]:
        """By executor, those that could change an attempt. Only a snapshot confirms an ordered stop."""
        state, jobs = self._replica.state, self._replica.state.jobs
        job, attempt = np.array([entry[:2] for entry in entries], I8).reshape(-1, 2).T
        index, rows = jobs.find(job)
        live = holds_node(jobs.state[rows]) & (jobs.attempt[rows] == attempt[index]) & (jobs.cause[rows] == 0)
        by_executor = defaultdict(list)
        for place, row in zip(index[live].tolist(), rows[live].tolist(), strict=True):
            entry, name = entries[place], state.nodes.executor_of(jobs.node[row]).name
            is_repeat = entry[:2] in self._exposed if entry.pod else jobs.state[row] == model.RUNNING
            if self._registered(name) and (entry.ended_us or not is_repeat):
                by_executor[name].append(entry)
        return by_executor

    async def _report(self, name: str, entries: Sequence[Entry]) -> None:
        for reports in in_batches(entries):
            order = commands.Report(executor=name, session=self._executor(name).session, reports=reports)
            await self._send(commands.Command(actor=actor(name), report=order))

    def _current(self, name: str, held: Holdings) -> tuple[Column, Column]:
        job, attempt = np.array(list(held.own), I8).reshape(-1, 2).T
        return current_attempts(self._replica.state, self._executor(name), job, attempt)

    def _absent(self, name: str, held: Holdings) -> Column:
        return np.setdiff1d(self._replica.state.rows_on(self._executor(name)), self._current(name, held)[1])

    def _keys(self, rows: Column) -> Iterator[Key]:
        jobs = self._replica.state.jobs
        return zip(jobs.number[rows].tolist(), jobs.attempt[rows].tolist(), strict=True)

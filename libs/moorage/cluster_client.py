"""The half of AsyncClient that runs the cluster: queues, nodes, executors and the policy."""

from collections.abc import Sequence
from typing import Unpack

from moorage import cluster_decoding as decoding
from moorage import fields
from moorage.cluster_records import (
    CordonChange,
    ExecutorStatus,
    NodeStatus,
    Policy,
    PolicyChange,
    Queue,
    QueueStatus,
    Report,
    Status,
)
from moorage.connection import Connection, new_request_id
from moorage.history import History
from moorage.moments import Moment
from moorage.profiles import Profile
from moorage.queue_settings import QueueSettings, encode_queue
from moorage.specs import Duration
from moorage.usage import Usage, UsageQuery, Window
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.health_pb2 import ReleaseNodesRequest
from moorage_wire.telemetry_pb2 import ProfileRequest


class ClusterClient:
    _connection: Connection

    async def status(self) -> Status:
        request = api.GetStatusRequest()
        return decoding.status(await self._connection.call(lambda stub: stub.GetStatus, request))

    async def report(self, queue: str = "") -> Report:
        """The latest scheduling round, and how one queue or each stands."""
        request = api.GetReportRequest(queue=fields.text("queue", queue))
        return decoding.report(await self._connection.call(lambda stub: stub.GetReport, request))

    async def usage(
        self,
        *,
        by: str | Sequence[str] = "queue",
        since: Moment | None = None,
        until: Moment | None = None,
        queue: str = "",
        user: str = "",
    ) -> list[Usage]:
        """Hours requested and used, by any of queue, user, set, name and day. By default of 30 days."""
        query = UsageQuery(by, Window(since, until), queue, user)
        return query.rows(await self._connection.call(lambda stub: stub.GetUsage, query.request))

    async def history(self, span: Duration = "1d", *, queue: str = "") -> History:
        """Capacity, use and backlog up to now, of everything or of one queue. It is a few seconds behind."""
        request = api.GetHistoryRequest(
            span_seconds=fields.seconds("span", span), queue=fields.text("queue", queue)
        )
        return History.of(await self._connection.call(lambda stub: stub.GetHistory, request))

    async def profile(
        self, service: str, *, seconds: Duration = limits.DEFAULT_PROFILE_SECONDS
    ) -> list[Profile]:
        """Watches each running copy of a service for that long. The leading scheduler comes first."""
        request = ProfileRequest(
            service=fields.text("service", service), seconds=fields.seconds("seconds", seconds)
        )
        stream = self._connection.stream(lambda stub: stub.Profile, request, endless=False)
        found = {
            message.process.instance: Profile.of(message)
            async for message in stream
            if message.process.instance
        }
        return sorted(found.values(), key=lambda one: (not one.leading, one.instance))

    async def policy(self) -> Policy:
        """The one in force."""
        request = api.GetPolicyRequest()
        return decoding.policy(await self._connection.call(lambda stub: stub.GetPolicy, request))

    async def apply_policy(self, source: str, *, origin: str = "", dry_run: bool = False) -> PolicyChange:
        """`source` is a policy file's text, and `origin` its name. An invalid one changes nothing."""
        if not isinstance(source, str):
            raise fields.wrong_type("source", source, "the policy's text, as from Path.read_text()")
        request = api.ApplyPolicyRequest(
            request_id=new_request_id(),
            source=fields.text("source", source),
            origin=fields.text("origin", origin),
            dry_run=bool(dry_run),
        )
        return decoding.policy_change(await self._connection.call(lambda stub: stub.ApplyPolicy, request))

    async def queues(self) -> list[QueueStatus]:
        """Each parent comes right before its children."""
        return list((await self.status()).queues)

    async def create_queue(self, name: str, **settings: Unpack[QueueSettings]) -> Queue:
        request = api.SaveQueueRequest(request_id=new_request_id(), queue=encode_queue(name, settings))
        return decoding.queue(await self._connection.call(lambda stub: stub.CreateQueue, request))

    async def update_queue(self, name: str, **settings: Unpack[QueueSettings]) -> Queue:
        """Changes the settings, and the entries of quotas, that are given."""
        return await self._update(encode_queue(name, settings))

    async def cordon_queue(self, name: str) -> Queue:
        """It takes jobs, but starts none."""
        return await self._update(model.Queue(name=fields.text("name", name), cordoned=True))

    async def uncordon_queue(self, name: str) -> Queue:
        return await self._update(model.Queue(name=fields.text("name", name), cordoned=False))

    async def drain_queue(self, name: str) -> Queue:
        """It runs the jobs that it has, but takes no more."""
        return await self._update(model.Queue(name=fields.text("name", name), draining=True))

    async def open_queue(self, name: str) -> Queue:
        """Ends a drain and a cordon."""
        return await self._update(model.Queue(name=fields.text("name", name), cordoned=False, draining=False))

    async def _update(self, changes: model.Queue) -> Queue:
        request = api.SaveQueueRequest(request_id=new_request_id(), queue=changes)
        return decoding.queue(await self._connection.call(lambda stub: stub.UpdateQueue, request))

    async def delete_queue(self, name: str) -> Queue:
        """With unfinished jobs its state is "removed": it drains, and goes once it is empty."""
        request = api.DeleteQueueRequest(request_id=new_request_id(), name=fields.text("name", name))
        return decoding.queue(await self._connection.call(lambda stub: stub.DeleteQueue, request))

    async def nodes(self, *, executor: str = "", cordoned: bool = False) -> list[NodeStatus]:
        """`cordoned` keeps only those that are cordoned, draining or drained."""
        request = api.ListNodesRequest(executor=fields.text("executor", executor), cordoned=cordoned)
        found: list[NodeStatus] = []
        while True:
            page = await self._connection.call(lambda stub: stub.ListNodes, request)
            found += map(decoding.node, page.nodes)
            if not page.next:
                return found
            request.start = page.next

    async def cordon_nodes(self, *nodes: str, executor: str = "") -> CordonChange:
        """No job starts there, and those that run go on. `executor` settles an ambiguous name."""
        return await self._cordon(executor, _some(nodes), model.CORDON_CLOSED)

    async def uncordon_nodes(self, *nodes: str, executor: str = "") -> CordonChange:
        return await self._cordon(executor, _some(nodes), model.CORDON_NONE)

    async def drain_nodes(self, *nodes: str, executor: str = "", force: bool = False) -> CordonChange:
        """Cordons them, and stops and requeues their preemptible jobs; with `force`, all their jobs."""
        return await self._cordon(executor, _some(nodes), model.CORDON_DRAINING, force)

    async def release_nodes(self, *nodes: str, executor: str = "") -> list[str]:
        """Ends their quarantine, or any suspicion of them. Returns those that were not sound."""
        request = ReleaseNodesRequest(
            request_id=new_request_id(),
            executor=fields.text("executor", executor),
            nodes=fields.texts("nodes", _some(nodes)),
        )
        return list((await self._connection.call(lambda stub: stub.ReleaseNodes, request)).released)

    async def executors(self) -> list[ExecutorStatus]:
        return list((await self.status()).executors)

    async def cordon_executor(self, name: str) -> CordonChange:
        """Cordons every node that it has or gets."""
        return await self._cordon(name, (), model.CORDON_CLOSED)

    async def uncordon_executor(self, name: str) -> CordonChange:
        """Opens all its nodes, also those that were cordoned singly."""
        return await self._cordon(name, (), model.CORDON_NONE)

    async def drain_executor(self, name: str, *, force: bool = False) -> CordonChange:
        """As `drain_nodes`, for all of its nodes."""
        return await self._cordon(name, (), model.CORDON_DRAINING, force)

    async def forget_executor(self, name: str) -> ExecutorStatus:
        """Declares a silent executor lost at once, so that its jobs are queued again."""
        request = api.ForgetExecutorRequest(request_id=new_request_id(), executor=fields.text("name", name))
        return decoding.executor(await self._connection.call(lambda stub: stub.ForgetExecutor, request))

    async def pause(self, reason: str = "") -> bool:
        """No job starts until `resume`; those that run go on. False if scheduling was paused already."""
        return await self._switch_pause(api.PauseRequest(paused=True, reason=fields.text("reason", reason)))

    async def resume(self) -> bool:
        """After `pause` or a restore. False if scheduling was not paused."""
        return await self._switch_pause(api.PauseRequest())

    async def _switch_pause(self, request: api.PauseRequest) -> bool:
        request.request_id = new_request_id()
        return (await self._connection.call(lambda stub: stub.Pause, request)).changed

    async def _cordon(
        self, executor: str, nodes: Sequence[str], cordon: model.Cordon, force: bool = False
    ) -> CordonChange:
        request = api.CordonRequest(
            request_id=new_request_id(),
            executor=fields.text("executor", executor),
            nodes=fields.texts("nodes", nodes),
            cordon=cordon,
            force=bool(force),
        )
        reply = await self._connection.call(lambda stub: stub.CordonNodes, request)
        return CordonChange(reply.nodes, reply.stopping, reply.running)


def _some(nodes: Sequence[str]) -> Sequence[str]:
    # To the api, no nodes means the whole executor, which an empty list must not close by accident.
    if not nodes:
        raise InvalidInput("nodes: none was given. Name at least one.")
    return nodes

"""Wires the api together, and maps each gRPC method to the part that answers it."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any, TypeVar

import anyio
from grpclib.server import Stream

from moorage_api.access_copy import AccessCopy
from moorage_api.accounts import AccountMethods
from moorage_api.applications import Applications
from moorage_api.armada.parts import Parts
from moorage_api.armada.service import armada_services
from moorage_api.events import Events
from moorage_api.explaining import explain_job
from moorage_api.files import Files
from moorage_api.history import history
from moorage_api.listing import count_jobs, find_jobs, list_jobs
from moorage_api.lookup import Lookup
from moorage_api.output import read_output
from moorage_api.pipelines import pipeline
from moorage_api.profiling import profile
from moorage_api.read_model import ReadModel
from moorage_api.requests import sole_request as _request
from moorage_api.scheduler import Scheduler
from moorage_api.submitting import Submitter
from moorage_api.tail import Tail
from moorage_api.uploads import Uploads
from moorage_api.usage import report_usage
from moorage_api.waiting import wait
from moorage_api.web.service import Web
from moorage_armada.ids import Ids
from moorage_armada.pod_checks import check_pods
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.database import secured_url
from moorage_platform.gates import UsersGate
from moorage_platform.http_server import serve_http
from moorage_platform.listener import Listener
from moorage_platform.pacing import hurry
from moorage_platform.presence import attend
from moorage_platform.probes import probe_routes
from moorage_platform.rpc_server import serve_grpc
from moorage_platform.settings import Settings
from moorage_platform.specs import SpecStore
from moorage_platform.tracing import Tracing
from moorage_platform.vitals import vitals
from moorage_wire import api_pb2 as api
from moorage_wire import data_pb2 as data
from moorage_wire import files_pb2 as files
from moorage_wire import health_pb2 as health
from moorage_wire import model_pb2 as model
from moorage_wire import telemetry_pb2 as telemetry
from moorage_wire.api_grpc import MoorageBase
from moorage_wire.commands_pb2 import Command

_TRACEPARENT = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")

T = TypeVar("T")


async def serve(settings: Settings) -> None:
    settings.require(
        "nats_url",
        "database_url",
        "admins" if settings.oidc_issuer and not settings.api_tokens else "api_tokens",
    )
    grpc, http = Listener.of(settings, "grpc_listen"), Listener.of(settings, "http_listen")
    async with (
        attend(settings, "api") as bus,
        ReadModel.open(secured_url(settings), bus.incarnation, partial(hurry, bus)) as read_model,
        anyio.create_task_group() as tasks,
    ):
        access = await AccessCopy.load(bus)
        tail, gate = Tail(bus, access), UsersGate(settings, access)
        tracing = Tracing("api", settings.traces_per_second)
        tasks.start_soon(tail.follow)
        tasks.start_soon(read_model.keep_warm)
        await access.reach(await bus.log_end())
        native = Api(bus, tail, read_model, tracing)
        web = Web(settings, bus, access, gate, native)
        async with serve_grpc([native, web, *armada_services(native.parts(access))], grpc, gate):
            vitals().follow(bus, lambda: access.state.position)
            await serve_http(probe_routes(), http, gate, web)


class Api(AccountMethods, MoorageBase):
    def __init__(self, bus: Bus, tail: Tail, read_model: ReadModel, tracing: Tracing) -> None:
        self._bus, self._tail, self._scheduler = bus, tail, Scheduler(bus)
        self._lookup = Lookup(self._scheduler, read_model)
        self._files, self._uploads = Files(bus, self._lookup, tail), Uploads(bus)
        self._applications = Applications(self._scheduler, self._uploads)
        self._submitter = Submitter(
            self._scheduler, SpecStore(bus), self._applications, self._uploads, tracing
        )
        self._events = Events(bus, self._lookup, tail.access.state.restores)

    def parts(self, access: AccessCopy) -> Parts:
        """For Armada's API."""
        shared = self._scheduler, self._lookup, self._submitter, SpecStore(self._bus), self._events
        return Parts(self._bus, Ids(self._bus.incarnation), self._tail, access, *shared)

    async def Submit(self, stream: Stream[api.SubmitRequest, api.SubmitResponse]) -> None:
        parent = _TRACEPARENT.fullmatch(str(stream.metadata and stream.metadata.get("traceparent")))
        request = await _request(stream)
        check_pods(request.specs[:])
        await stream.send_message(await self._submitter.submit(request, parent[0] if parent else ""))

    async def Cancel(self, stream: Stream[api.CancelRequest, api.CancelResponse]) -> None:
        request = await _request(stream)
        await stream.send_message(await self._scheduler.cancel(request.selection, request.request_id))

    async def ChangeJobs(self, stream: Stream[api.ChangeJobsRequest, api.ChangeJobsResponse]) -> None:
        await stream.send_message(await self._scheduler.change(await _request(stream)))

    async def Wait(self, stream: Stream[api.WaitRequest, api.Progress]) -> None:
        await _send_all(stream, wait(self._lookup, self._tail, (await _request(stream)).selection))

    async def ListJobs(self, stream: Stream[api.ListJobsRequest, api.ListJobsResponse]) -> None:
        await stream.send_message(await list_jobs(self._bus, self._lookup, await _request(stream)))

    async def CountJobs(self, stream: Stream[api.CountJobsRequest, api.CountJobsResponse]) -> None:
        await stream.send_message(await count_jobs(self._bus, self._lookup, await _request(stream)))

    async def FindJobs(self, stream: Stream[api.JobQuery, api.FoundJobs]) -> None:
        await stream.send_message(await find_jobs(self._bus, self._lookup, await _request(stream)))

    async def GetHistory(self, stream: Stream[api.GetHistoryRequest, api.History]) -> None:
        request, connections = await _request(stream), self._lookup.read_model.connections
        await stream.send_message(await history(connections, request, now_us()))

    async def GetPipeline(self, stream: Stream[api.GetPipelineRequest, api.Pipeline]) -> None:
        await stream.send_message(await pipeline(self._lookup, await _request(stream)))

    async def ListPolicies(self, stream: Stream[api.ListPoliciesRequest, api.ListPoliciesResponse]) -> None:
        request, read_model = await _request(stream), self._lookup.read_model
        await read_model.reach(await self._bus.log_end())
        await stream.send_message(await read_model.policies(request))

    async def ReadOutput(self, stream: Stream[api.ReadOutputRequest, api.OutputPiece]) -> None:
        await _send_all(stream, read_output(self._bus, self._lookup, self._tail, await _request(stream)))

    async def ListFiles(self, stream: Stream[files.ListFilesRequest, files.FileListing]) -> None:
        await stream.send_message(await self._files.list(await _request(stream)))

    async def ReadFile(self, stream: Stream[files.ReadFileRequest, files.FilePiece]) -> None:
        await _send_all(stream, self._files.read(await _request(stream)))

    async def PutUploadPart(self, stream: Stream[files.UploadPart, files.Upload]) -> None:
        await stream.send_message(await self._uploads.put(await _request(stream)))

    async def KeepUpload(self, stream: Stream[files.Upload, files.Upload]) -> None:
        await stream.send_message(await self._uploads.keep(await _request(stream)))

    async def SaveApplication(self, stream: Stream[api.ApplicationRequest, model.Application]) -> None:
        await stream.send_message(await self._applications.save(await _request(stream)))

    async def SwitchApplication(self, stream: Stream[api.ApplicationRequest, model.Application]) -> None:
        await stream.send_message(await self._applications.switch(await _request(stream)))

    async def ListApplications(
        self, stream: Stream[api.ListApplicationsRequest, api.ListApplicationsResponse]
    ) -> None:
        found = await self._applications.find((await _request(stream)).reference)
        await stream.send_message(api.ListApplicationsResponse(applications=found))

    async def RegisterData(self, stream: Stream[data.RegisterDataRequest, data.DataSet]) -> None:
        request = await _request(stream)
        reply = await self._scheduler.order(Command(register_data=request), request.request_id)
        await stream.send_message(reply.data_set)

    async def RemoveData(self, stream: Stream[data.RemoveDataRequest, data.DataSet]) -> None:
        request = await _request(stream)
        reply = await self._scheduler.order(Command(remove_data=request), request.request_id)
        await stream.send_message(reply.data_set)

    async def ListData(self, stream: Stream[data.ListDataRequest, data.ListDataResponse]) -> None:
        reply = await self._scheduler.ask(Command(list_data=await _request(stream)))
        await stream.send_message(reply.data_sets)

    async def ListChunks(self, stream: Stream[data.ListChunksRequest, data.ListChunksResponse]) -> None:
        reply = await self._scheduler.ask(Command(list_chunks=await _request(stream)))
        await stream.send_message(reply.chunks)

    async def WatchEvents(self, stream: Stream[api.WatchEventsRequest, api.EventRecords]) -> None:
        await _send_all(stream, self._events.watch(await _request(stream)))

    async def CreateQueue(self, stream: Stream[api.SaveQueueRequest, model.Queue]) -> None:
        request = await _request(stream)
        await self._edit_queue(stream, Command(create_queue=request.queue), request.request_id)

    async def UpdateQueue(self, stream: Stream[api.SaveQueueRequest, model.Queue]) -> None:
        request = await _request(stream)
        await self._edit_queue(stream, Command(update_queue=request.queue), request.request_id)

    async def DeleteQueue(self, stream: Stream[api.DeleteQueueRequest, model.Queue]) -> None:
        request = await _request(stream)
        await self._edit_queue(
            stream, Command(delete_queue=model.Queue(name=request.name)), request.request_id
        )

    async def GetStatus(self, stream: Stream[api.GetStatusRequest, api.Status]) -> None:
        await _request(stream)
        status = await self._scheduler.status()
        status.incarnation, status.user = self._bus.incarnation, caller.get().name
        await stream.send_message(status)

    async def Profile(self, stream: Stream[telemetry.ProfileRequest, telemetry.ProcessProfile]) -> None:
        await _send_all(stream, profile(self._bus, await _request(stream)))

    async def GetPolicy(self, stream: Stream[api.GetPolicyRequest, api.Policy]) -> None:
        reply = await self._scheduler.ask(Command(get_policy=await _request(stream)))
        await stream.send_message(reply.policy)

    async def ApplyPolicy(self, stream: Stream[api.ApplyPolicyRequest, api.ApplyPolicyResponse]) -> None:
        request = await _request(stream)
        command, scheduler = Command(apply_policy=request), self._scheduler
        reply = await (
            scheduler.ask(command) if request.dry_run else scheduler.order(command, request.request_id)
        )
        await stream.send_message(reply.policy_applied)

    async def ListNodes(self, stream: Stream[api.ListNodesRequest, api.ListNodesResponse]) -> None:
        reply = await self._scheduler.ask(Command(list_nodes=await _request(stream)))
        await stream.send_message(reply.nodes)

    async def CordonNodes(self, stream: Stream[api.CordonRequest, api.CordonResponse]) -> None:
        request = await _request(stream)
        reply = await self._scheduler.order(Command(cordon=request), request.request_id)
        await stream.send_message(reply.cordoned)

    async def ReleaseNodes(
        self, stream: Stream[health.ReleaseNodesRequest, health.ReleaseNodesResponse]
    ) -> None:
        request = await _request(stream)
        reply = await self._scheduler.order(Command(release_nodes=request), request.request_id)
        await stream.send_message(reply.released)

    async def ForgetExecutor(self, stream: Stream[api.ForgetExecutorRequest, api.ExecutorStatus]) -> None:
        request = await _request(stream)
        reply = await self._scheduler.order(Command(forget_executor=request), request.request_id)
        await stream.send_message(reply.executor)

    async def Pause(self, stream: Stream[api.PauseRequest, api.PauseResponse]) -> None:
        request = await _request(stream)
        reply = await self._scheduler.order(Command(pause=request), request.request_id)
        await stream.send_message(reply.paused)

    async def ExplainJob(self, stream: Stream[api.ExplainJobRequest, api.Why]) -> None:
        await stream.send_message(await explain_job(self._lookup, await _request(stream)))

    async def GetReport(self, stream: Stream[api.GetReportRequest, api.SchedulingReport]) -> None:
        reply = await self._scheduler.ask(Command(get_report=await _request(stream)))
        await stream.send_message(reply.report)

    async def GetUsage(self, stream: Stream[api.GetUsageRequest, api.UsageReport]) -> None:
        request, read_model = await _request(stream), self._lookup.read_model
        await read_model.reach(await self._bus.log_end())
        await stream.send_message(await report_usage(read_model, request, now_us()))

    async def _edit_queue(self, stream: Stream[Any, model.Queue], command: Command, request_id: str) -> None:
        await stream.send_message((await self._scheduler.order(command, request_id)).queue)


async def _send_all(stream: Stream[Any, T], messages: AsyncGenerator[T]) -> None:
    async with aclosing(messages):
        async for message in messages:
            await stream.send_message(message)

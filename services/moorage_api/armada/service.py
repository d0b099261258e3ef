"""Maps each of Armada's gRPC methods to the function that answers it."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from armada_client.armada import binoculars_pb2, event_pb2, health_pb2, job_pb2, submit_pb2
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message_factory import GetMessageClass
from grpclib.const import Cardinality, Handler
from grpclib.server import Stream

from moorage_api.armada import changes, fleet, job_sets, logs, queries, queues, reports, retry_policies
from moorage_api.armada.parts import Parts
from moorage_core.errors import Conflict, InvalidInput, LimitExceeded
from moorage_platform.rpc_server import send_encoded
from moorage_wire import armada_fleet_pb2, armada_reports_pb2

# Given the parts and the request. A stream's yields lists of encoded messages; None stands for Empty.
_Answer = Callable[[Parts, Any], Any]


class Service:
    """For grpclib, which needs no generated code but this mapping."""

    def __init__(self, parts: Parts, file: FileDescriptor, name: str, answers: dict[str, _Answer]) -> None:
        self._parts, self._service, self._answers = parts, file.services_by_name[name], answers

    def __mapping__(self) -> dict[str, Handler]:
        mapping = {}
        for method in self._service.methods:
            request, reply = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
            cardinality = Cardinality.UNARY_STREAM if method.server_streaming else Cardinality.UNARY_UNARY
            handle = partial(self._handle, self._answers[method.name], reply)
            mapping[f"/{self._service.full_name}/{method.name}"] = Handler(
                handle, cardinality, request, reply
            )
        return mapping

    async def _handle(self, answer: _Answer, reply: type, stream: Stream[Any, Any]) -> None:
        if (request := await stream.recv_message()) is None:
            raise InvalidInput("The call holds no request. Send one message.")
        try:
            if not isinstance(answering := answer(self._parts, request), AsyncGenerator):
                return await stream.send_message(await answering or reply())
            async with aclosing(answering):
                async for messages in answering:
                    await send_encoded(stream, messages)
        except LimitExceeded as error:
            # Armada's clients would take RESOURCE_EXHAUSTED for a passing fault, and send it again.
            raise Conflict(str(error)) from None


def armada_services(parts: Parts) -> list[Service]:
    return [Service(parts, *service) for service in SERVICES]


async def _health(_: Parts, __: object) -> health_pb2.HealthCheckResponse:
    return health_pb2.HealthCheckResponse(status=health_pb2.HealthCheckResponse.SERVING)


_QUEUE_EDITS: dict[str, _Answer] = {
    "CreateQueue": queues.create,
    "CreateQueues": queues.create_many,
    "UpdateQueue": queues.update,
    "UpdateQueues": queues.update_many,
    "DeleteQueue": queues.delete,
    "GetQueue": queues.get,
    "GetQueues": queues.get_all,
}
SERVICES: list[tuple[FileDescriptor, str, dict[str, _Answer]]] = [
    (
        submit_pb2.DESCRIPTOR,
        "Submit",
        {
            "SubmitJobs": changes.submit,
            "CancelJobs": changes.cancel,
            "CancelJobSet": changes.cancel_set,
            "ReprioritizeJobs": changes.reprioritize,
            "PreemptJobs": changes.preempt,
            "Health": _health,
            **_QUEUE_EDITS,
        },
    ),
    (
        submit_pb2.DESCRIPTOR,
        "QueueService",
        {
            "CordonQueue": partial(queues.cordon, closed=True),
            "UncordonQueue": partial(queues.cordon, closed=False),
            "PreemptOnQueue": changes.preempt_on_queue,
            "CancelOnQueue": changes.cancel_on_queue,
            **_QUEUE_EDITS,
        },
    ),
    (
        submit_pb2.DESCRIPTOR,
        "RetryPolicyService",
        {
            "CreateRetryPolicy": retry_policies.create,
            "UpdateRetryPolicy": retry_policies.update,
            "DeleteRetryPolicy": retry_policies.delete,
            "GetRetryPolicy": retry_policies.get,
            "GetRetryPolicies": retry_policies.get_all,
        },
    ),
    (
        event_pb2.DESCRIPTOR,
        "Event",
        {"GetJobSetEvents": job_sets.read_events, "Watch": job_sets.watch, "Health": _health},
    ),
    (
        job_pb2.DESCRIPTOR,
        "Jobs",
        {
            "GetJobStatus": queries.states,
            "GetJobStatusUsingExternalJobUri": queries.states_by_uri,
            "GetJobDetails": queries.details,
            "GetJobErrors": queries.errors,
            "GetJobRunDetails": queries.runs,
            "GetActiveQueues": queries.active_queues,
        },
    ),
    (
        armada_fleet_pb2.DESCRIPTOR,
        "Executor",
        {
            "UpsertExecutorSettings": fleet.save_settings,
            "DeleteExecutorSettings": fleet.delete_settings,
            "PreemptOnExecutor": fleet.preempt,
            "CancelOnExecutor": fleet.cancel,
            "DeleteExecutor": fleet.forget,
        },
    ),
    (armada_fleet_pb2.DESCRIPTOR, "Node", {"PreemptOnNode": fleet.preempt, "CancelOnNode": fleet.cancel}),
    (
        armada_reports_pb2.DESCRIPTOR,
        "SchedulerReporting",
        {
            "GetSchedulingReport": reports.overall,
            "GetQueueReport": reports.of_queue,
            "GetJobReport": reports.of_job,
        },
    ),
    (binoculars_pb2.DESCRIPTOR, "Binoculars", {"Logs": logs.read, "Cordon": fleet.cordon_node}),
]

"""Operations on whole clusters and on nodes."""

from armada_client.armada.binoculars_pb2 import CordonRequest

from moorage_api.armada.parts import Parts
from moorage_armada.classes import classes_meant
from moorage_core.errors import InvalidInput
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.armada_fleet_pb2 import ClusterJobs, ClusterName, ClusterSettings, NodeJobs
from moorage_wire.commands_pb2 import Command


async def save_settings(parts: Parts, settings: ClusterSettings) -> None:
    if settings.cordoned and not settings.reason:
        raise InvalidInput("cordonReason: it is empty. Say why the cluster is cordoned.")
    cordon = model.CORDON_CLOSED if settings.cordoned else model.CORDON_NONE
    await parts.scheduler.order(
        Command(cordon=api.CordonRequest(executor=settings.executor, cordon=cordon)), ""
    )


async def delete_settings(parts: Parts, request: ClusterName) -> None:
    await save_settings(parts, ClusterSettings(executor=request.executor))


async def forget(parts: Parts, request: ClusterName) -> None:
    await parts.scheduler.order(
        Command(forget_executor=api.ForgetExecutorRequest(executor=request.executor)), ""
    )


async def cordon_node(parts: Parts, request: CordonRequest) -> None:
    order = api.CordonRequest(nodes=[request.node_name], cordon=model.CORDON_CLOSED)
    await parts.scheduler.order(Command(cordon=order), "")


async def cancel(parts: Parts, request: ClusterJobs | NodeJobs) -> None:
    await parts.scheduler.cancel(_selection(request), reason="")


async def preempt(parts: Parts, request: ClusterJobs | NodeJobs) -> None:
    await parts.scheduler.order(Command(preempt=_selection(request)), "")


def _selection(request: ClusterJobs | NodeJobs) -> model.Selection:
    wanted = model.JobFilter(
        executor=request.executor, queues=request.queues, priority_classes=classes_meant(request.classes)
    )
    if isinstance(request, NodeJobs):
        wanted.node = request.node
    else:
        wanted.pools.extend(request.pools)
    if not wanted.executor or (isinstance(request, NodeJobs) and not wanted.node):
        raise InvalidInput("name: it is empty. Name the executor, and for a node the node too.")
    return model.Selection(filter=wanted)

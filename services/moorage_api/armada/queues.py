"""Creates, replaces, deletes and lists queues. As in Armada, creating and updating are both upserts."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress

from armada_client.armada import submit_pb2 as armada

from moorage_api.armada.parts import Parts
from moorage_armada.queues import to_armada, to_moorage
from moorage_core.errors import AlreadyExists, MoorageError, NotFound, Unavailable, quoted
from moorage_platform.auth import caller
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command


async def create(parts: Parts, queue: armada.Queue) -> None:
    await _save(parts, to_moorage(queue, owner=caller.get().name))


async def update(parts: Parts, queue: armada.Queue) -> None:
    await _save(parts, to_moorage(queue))


async def create_many(parts: Parts, request: armada.QueueList) -> armada.BatchQueueCreateResponse:
    failed = await _failures(parts, request, create)
    return armada.BatchQueueCreateResponse(
        failed_queues=[armada.QueueCreateResponse(queue=queue, error=error) for queue, error in failed]
    )


async def update_many(parts: Parts, request: armada.QueueList) -> armada.BatchQueueUpdateResponse:
    failed = await _failures(parts, request, update)
    return armada.BatchQueueUpdateResponse(
        failed_queues=[armada.QueueUpdateResponse(queue=queue, error=error) for queue, error in failed]
    )


async def delete(parts: Parts, request: armada.QueueDeleteRequest) -> None:
    with suppress(NotFound):
        await parts.scheduler.order(Command(delete_queue=model.Queue(name=request.name)), "")


async def cordon(parts: Parts, request: armada.QueueCordonRequest, closed: bool) -> None:
    await parts.scheduler.order(Command(update_queue=model.Queue(name=request.name, cordoned=closed)), "")


async def get(parts: Parts, request: armada.QueueGetRequest) -> armada.Queue:
    if (queue := await parts.queue(request.name)).removed:
        raise NotFound(f"Queue {quoted(request.name)} was deleted. It goes once its jobs have ended.")
    return to_armada(queue)


async def get_all(parts: Parts, request: armada.StreamingQueueGetRequest) -> AsyncGenerator[list[bytes]]:
    saved, sees = (await parts.queues()).saved, caller.get().sees_queue
    names = sorted(name for name, queue in saved.items() if sees(name) and not queue.removed)
    messages = [
        armada.StreamingQueueMessage(queue=to_armada(saved[name])) for name in names[: request.num or None]
    ]
    messages.append(armada.StreamingQueueMessage(end=armada.EndMarker()))
    yield [message.SerializeToString() for message in messages]


async def _save(parts: Parts, queue: model.Queue) -> None:
    try:
        await parts.scheduler.order(Command(create_queue=queue), "")
    except AlreadyExists:
        await parts.scheduler.order(Command(update_queue=queue), "")


async def _failures(
    parts: Parts, request: armada.QueueList, save: Callable[[Parts, armada.Queue], Awaitable[None]]
) -> list[tuple[armada.Queue, str]]:
    failed = []
    for queue in request.queues:
        try:
            await save(parts, queue)
        except Unavailable:
            raise
        except MoorageError as error:
            failed.append((queue, str(error)))
    return failed

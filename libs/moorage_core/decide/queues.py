"""Creates, changes and deletes queues."""

import difflib
from collections.abc import Collection

from moorage_core import limits
from moorage_core.draft import Draft
from moorage_core.errors import AlreadyExists, Conflict, InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.names import check_identifier
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_WEIGHTS = (1e-6, 1e6)


def unknown_queue(name: str, known: Collection[str]) -> NotFound:
    near = difflib.get_close_matches(name, known, 1) if len(known) <= 1000 else []
    hint = f"Did you mean {near[0]!r}? Otherwise, create" if near else "Create"
    return NotFound(f"queue: there is no queue {quoted(name)}. {hint} it with `moorage queue create`.")


def existing_queue(state: State, name: str) -> model.Queue:
    if name not in state.queues.saved:
        raise unknown_queue(name, state.queues.saved)
    return state.queues.saved[name]


def create(draft: Draft, queue: model.Queue) -> model.Queue:
    check_identifier(queue.name, "name")
    if queue.name in draft.state.queues.saved:
        raise AlreadyExists(f"Queue {queue.name!r} exists already. Change it with `moorage queue update`.")
    if len(draft.state.queues.saved) >= limits.QUEUES:
        raise LimitExceeded(f"There are {limits.QUEUES} queues already. Delete some first.")
    return _save(draft, model.Queue(weight=1.0), queue)


def update(draft: Draft, queue: model.Queue) -> model.Queue:
    return _save(draft, existing_queue(draft.state, queue.name), queue)


def delete(draft: Draft, name: str) -> model.Queue:
    queues, queue = draft.state.queues, existing_queue(draft.state, name)
    if name == DEFAULT_QUEUE:
        raise Conflict(f"Queue {name!r} takes the jobs that name no queue, and cannot be deleted.")
    if unfinished := queues.jobs[queues.names.numbers[name], : model.SUCCEEDED].sum():
        raise Conflict(
            f"Queue {name!r} has {unfinished} unfinished jobs. Wait for them or cancel them first."
        )
    draft.emit(log.Event(queue_deleted=queue))
    return queue


def _save(draft: Draft, before: model.Queue, changes: model.Queue) -> model.Queue:
    event = log.Event(queue_saved=before)
    queue = event.queue_saved
    queue.MergeFrom(changes)
    if not _WEIGHTS[0] <= queue.weight <= _WEIGHTS[1]:
        raise InvalidInput(f"weight: {queue.weight:g} is out of range. Give 0.000001 to 1000000.")
    draft.emit(event)
    return queue

"""Creates, changes and deletes queues."""

import difflib
import itertools
from collections import Counter
from collections.abc import Collection

from moorage_core import limits
from moorage_core.decide.retry_policies import existing_policy
from moorage_core.draft import Draft
from moorage_core.errors import AlreadyExists, Conflict, InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.names import check_identifier, check_text
from moorage_core.policy.rules import Rules
from moorage_core.quantities import CPU, GPU, MEMORY, format_amount, unit_of
from moorage_core.queues import QUOTAS, amounts_of
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.resources import BUILT_IN, DEFAULT_POOL, JOBS, PORT_PREFIX
from moorage_core.state import State
from moorage_core.verbs import VERB_NAMES
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_WEIGHTS = (1e-6, 1e6)
# What flags and other schedulers call the built-in resources. A quota under such a name would limit nothing.
_MEANT = {"cpus": CPU, "mem": MEMORY, "gpus": GPU, "nvidia.com/gpu": GPU}


def unknown_queue(name: str, known: Collection[str]) -> NotFound:
    near = difflib.get_close_matches(name, known, 1) if len(known) <= 1000 else []
    hint = f"Did you mean {near[0]!r}? Otherwise, create" if near else "Create"
    return NotFound(f"queue: there is no queue {quoted(name)}. {hint} it with `moorage queue create`.")


def existing_queue(state: State, name: str) -> model.Queue:
    if name not in state.queues.saved:
        raise unknown_queue(name, state.queues.saved)
    return state.queues.saved[name]


def create(draft: Draft, queue: model.Queue, rules: Rules) -> model.Queue:
    check_identifier(queue.name, "name")
    saved = draft.state.queues.saved
    if queue.name in saved and not saved[queue.name].removed:
        raise AlreadyExists(f"Queue {queue.name!r} exists already. Change it with `moorage queue update`.")
    if len(saved) >= limits.QUEUES:
        raise LimitExceeded(f"There are {limits.QUEUES} queues already. Delete some first.")
    return _save(draft, model.Queue(weight=1.0), queue, rules)


def update(draft: Draft, queue: model.Queue, rules: Rules) -> model.Queue:
    return _save(draft, existing_queue(draft.state, queue.name), queue, rules)


def delete(draft: Draft, name: str) -> model.Queue:
    """The queue as it was, or marked as removed if it has yet to drain."""
    queues, queue = draft.state.queues, existing_queue(draft.state, name)
    if name == DEFAULT_QUEUE:
        raise Conflict(f"Queue {name!r} takes the jobs that name no queue, and cannot be deleted.")
    if children := queues.children.get(name):
        raise Conflict(f"Queue {name!r} has children, such as {min(children)!r}. Delete or move them first.")
    event = log.Event(queue_saved=queue) if queues.unfinished(name) else log.Event(queue_deleted=queue)
    if event.HasField("queue_saved"):
        event.queue_saved.removed = True
    else:
        event.queue_deleted.ClearField("removed")
    draft.emit(event)
    return event.queue_saved if event.HasField("queue_saved") else event.queue_deleted


def drained(state: State) -> list[str]:
    """Removed queues that are now empty."""
    return [
        name
        for name, queue in state.queues.saved.items()
        if queue.removed and not state.queues.unfinished(name)
    ]


def _save(draft: Draft, before: model.Queue, changes: model.Queue, rules: Rules) -> model.Queue:
    if changes.HasField("removed"):
        raise InvalidInput("removed: it cannot be set. Delete the queue, or create it again.")
    event = log.Event(queue_saved=before)
    queue = event.queue_saved
    if changes.HasField("access"):
        _check_access(changes.access)
        queue.ClearField("access")
    if changes.HasField("profile"):
        _check_profile(draft.state, changes.profile)
        queue.ClearField("profile")
    queue.MergeFrom(changes)
    for field in (*QUOTAS, "largest_job"):
        quota = getattr(queue, field)
        for name in [name for name in quota if not quota[name].strip()]:
            del quota[name]
    if not _WEIGHTS[0] <= queue.weight <= _WEIGHTS[1]:
        raise InvalidInput(f"weight: {queue.weight:g} is out of range. Give 0.000001 to 1000000.")
    if not 0 <= queue.start_rate <= 1e9:
        raise InvalidInput(f"start_rate: {queue.start_rate:g} is out of range. Give starts per second, or 0.")
    if changes.priority_class and changes.priority_class not in rules.classes:
        raise InvalidInput(
            f"priority_class: the policy has no class {quoted(changes.priority_class)}. "
            f"Use one of: {', '.join(sorted(rules.classes))}."
        )
    _check_place(draft.state, queue)
    _check_quotas(draft.state, queue)
    draft.emit(event)
    return queue


def _check_access(access: model.Access) -> None:
    if sum(len(one.subjects) or 1 for one in access.permissions) > limits.SUBJECTS_PER_QUEUE:
        raise LimitExceeded(f"access: name at most {limits.SUBJECTS_PER_QUEUE} subjects. Use groups.")
    for permission in access.permissions:
        if not VERB_NAMES.keys() >= set(permission.verbs) or len(permission.verbs) > 2 * len(VERB_NAMES):
            raise InvalidInput(
                f"access: a verb is unknown or repeated. Use {', '.join(VERB_NAMES.values())}."
            )
        for subject in permission.subjects:
            if not (name := subject.user or subject.group):
                raise InvalidInput("access: a subject has no name. Name a user or a group.")
            check_text(name, "access", 2 * limits.NAME_LENGTH)


def _check_profile(state: State, profile: model.QueueProfile) -> None:
    if profile.ByteSize() > limits.QUEUE_PROFILE_BYTES:
        raise LimitExceeded(f"labels: they take over {limits.QUEUE_PROFILE_BYTES} bytes. Give fewer.")
    for name in profile.retry_policies:
        existing_policy(state, name)


def _check_place(state: State, queue: model.Queue) -> None:
    queues, pool = state.queues, queue.pool or DEFAULT_POOL
    check_identifier(pool, "pool")
    if queue.parent:
        if queue.parent not in queues.saved:
            raise NotFound(f"parent: there is no queue {quoted(queue.parent)}. Create it first.")
        above = list(queues.lineage(queue.parent))
        if queue.name in (one.name for one in above):
            raise InvalidInput(f"parent: {queue.parent!r} lies under {queue.name!r}. Choose another.")
        if queue.parent == DEFAULT_QUEUE or above[0].removed:
            raise Conflict(f"parent: queue {queue.parent!r} cannot have children. Choose another.")
        if not queues.children.get(queue.parent) and queues.unfinished(queue.parent):
            raise Conflict(
                f"parent: {queue.parent!r} has unfinished jobs, and a parent takes none. Wait for them."
            )
        if len(above) + _height(state, queue.name) > limits.QUEUE_DEPTH:
            raise LimitExceeded(
                f"parent: queues nest at most {limits.QUEUE_DEPTH} deep. Choose a higher parent."
            )
        pool = queues.pool_of(queue.parent)
        if queue.pool:
            raise InvalidInput(f"pool: a child is in its parent's pool, {pool!r}. Leave it empty.")
    if queue.name in queues.saved and pool != queues.pool_of(queue.name) and queues.unfinished(queue.name):
        raise Conflict(f"pool: {queue.name!r} has unfinished jobs in its present pool. Drain it first.")


def _height(state: State, name: str) -> int:
    return 1 + max((_height(state, child) for child in state.queues.children.get(name, ())), default=0)


def _check_quotas(state: State, queue: model.Queue) -> None:
    amounts = {}
    for field in (*QUOTAS, "largest_job"):
        quota = getattr(queue, field)
        if len(quota) > limits.RESOURCE_NAMES:
            raise LimitExceeded(f"{field}: name at most {limits.RESOURCE_NAMES} resources.")
        for name in quota:
            check_quota_name(name, field)
        amounts[field] = amounts_of(quota, field)
    for lower, upper in itertools.combinations(QUOTAS, 2):
        for name in amounts[lower].keys() & amounts[upper].keys():
            if amounts[lower][name] > amounts[upper][name]:
                raise InvalidInput(
                    f"{lower}.{name}: {getattr(queue, lower)[name]} is more than its {upper}, "
                    f"{getattr(queue, upper)[name]}. Keep guarantee <= deserved <= cap."
                )
    saved = state.queues.saved
    for parent in (queue, *([saved[queue.parent]] if queue.parent else [])):
        if not (parent.guarantee or parent.deserved or parent.cap):
            continue
        children = [saved[name] for name in state.queues.children.get(parent.name, ()) if name != queue.name]
        _check_children(parent, children if parent is queue else [*children, queue])


def _check_children(parent: model.Queue, children: list[model.Queue]) -> None:
    for field in ("guarantee", "deserved"):
        promised: Counter[str] = Counter()
        for child in children:
            promised.update(amounts_of(getattr(child, field)))
        for name, most in (amounts_of(parent.cap) | amounts_of(getattr(parent, field))).items():
            if promised[name] > most:
                raise InvalidInput(
                    f"{field}.{name}: the children of {parent.name!r} would have "
                    f"{format_amount(unit_of(name), promised[name])} in all, but it has only "
                    f"{format_amount(unit_of(name), most)}. Lower theirs, or raise its own."
                )


def check_quota_name(name: str, field: str) -> None:
    check_identifier(name, field)
    if name.startswith(PORT_PREFIX) or (field == "largest_job" and (name == JOBS or name != unit_of(name))):
        raise InvalidInput(f"{field}: {quoted(name)} cannot be limited here. Name a resource, such as gpu.")
    right = name.lower()
    for miss, meant in _MEANT.items():
        if f"{right}/".startswith(f"{miss}/"):
            right = meant + right.removeprefix(miss)
    if right != name and unit_of(right) in BUILT_IN:
        raise InvalidInput(f"{field}: {quoted(name)} would match nothing. Write it as {right!r}.")

"""Armada's queues as Moorage's, and back."""

from collections.abc import Iterable

from armada_client.armada import submit_pb2 as armada

from moorage_core.errors import InvalidInput, quoted
from moorage_wire import model_pb2 as model

_Permissions = armada.Queue.Permissions
# Whoever watches a queue in Armada sees its jobs' specs. Moorage's lesser `watch` has no name there, and
# is not shown: a queue that is read and written back would grant more than it did.
_VERBS = {
    "submit": model.VERB_SUBMIT,
    "cancel": model.VERB_CANCEL,
    "preempt": model.VERB_PREEMPT,
    "reprioritize": model.VERB_REPRIORITIZE,
    "watch": model.VERB_READ,
}
_VERB_NAMES = {verb: name for name, verb in _VERBS.items()}
_LARGEST_FACTOR = 1e6


def to_moorage(queue: armada.Queue, owner: str = "") -> model.Queue:
    """Sets all that Armada knows of, and so leaves a queue's other settings as they are.

    `owner` stands in for user owners that are not given.
    """
    if not 1 <= queue.priority_factor <= _LARGEST_FACTOR:
        raise InvalidInput(f"priority_factor: {queue.priority_factor:g} is out of range. Give 1 to 1000000.")
    _refuse_class_limits(queue)
    labels = dict(label.partition("=")[::2] for label in queue.labels_deprecated) | dict(queue.labels)
    if not all(key and value for key, value in labels.items()):
        raise InvalidInput("labels: a key or a value is empty. Give both.")
    kept = armada.Queue(
        priority_factor=queue.priority_factor,
        resource_limits=queue.resource_limits,
        resource_limits_by_priority_class_name=queue.resource_limits_by_priority_class_name,
    )
    profile = model.QueueProfile(
        labels=labels, retry_policies=queue.retry_policies, origin=kept.SerializeToString(deterministic=True)
    )
    owners = [model.Subject(user=name) for name in queue.user_owners or filter(None, [owner])]
    owners += (model.Subject(group=name) for name in queue.group_owners)
    permissions = [model.Permission(subjects=owners, verbs=_VERBS.values())] if owners else []
    return model.Queue(
        name=queue.name,
        weight=1 / queue.priority_factor,
        cordoned=queue.cordoned,
        profile=profile,
        access=model.Access(permissions=[*permissions, *map(_permission, queue.permissions)]),
    )


def to_armada(queue: model.Queue) -> armada.Queue:
    shown = armada.Queue.FromString(queue.profile.origin)
    # Dividing twice need not give back the factor that was sent.
    if not shown.priority_factor or 1 / shown.priority_factor != queue.weight:
        shown.priority_factor = 1 / queue.weight
    shown.name, shown.cordoned = queue.name, queue.cordoned
    shown.labels.update(queue.profile.labels)
    shown.retry_policies.extend(queue.profile.retry_policies)
    for permission in queue.access.permissions:
        verbs = dict.fromkeys(_VERB_NAMES[verb] for verb in permission.verbs if verb in _VERB_NAMES)
        if permission.verbs and not verbs:
            continue
        shown.permissions.add(
            subjects=[
                _Permissions.Subject(kind="User" if one.user else "Group", name=one.user or one.group)
                for one in permission.subjects
            ],
            verbs=verbs,
        )
    return shown


def _permission(given: armada.Queue.Permissions) -> model.Permission:
    if unknown := [verb for verb in given.verbs if verb not in _VERBS]:
        raise InvalidInput(f"permissions: {quoted(unknown[0])} is no verb. Use {', '.join(_VERBS)}.")
    return model.Permission(subjects=_subjects(given.subjects), verbs=[_VERBS[verb] for verb in given.verbs])


def _subjects(given: Iterable[armada.Queue.Permissions.Subject]) -> Iterable[model.Subject]:
    for subject in given:
        if subject.kind not in ("User", "Group"):
            raise InvalidInput(
                f"permissions: {quoted(subject.kind)} is no kind of subject. Use User or Group."
            )
        yield (
            model.Subject(user=subject.name) if subject.kind == "User" else model.Subject(group=subject.name)
        )


def _refuse_class_limits(queue: armada.Queue) -> None:
    for limit in queue.resource_limits_by_priority_class_name.values():
        by_pool = (
            pool.maximum_resource_fraction for pool in limit.maximum_resource_fraction_by_pool.values()
        )
        if any(part < 1 for parts in (limit.maximum_resource_fraction, *by_pool) for part in parts.values()):
            raise InvalidInput(
                "resource_limits_by_priority_class_name: Moorage caps a queue by amounts, and not by a "
                "fraction for each class. Leave it out, and use `moorage queue update --cap`."
            )

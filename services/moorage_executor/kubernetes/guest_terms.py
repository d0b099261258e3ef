"""The job or gang that stands for pods which others have created."""

import hashlib
from collections.abc import Sequence
from itertools import groupby

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada.pod_terms import scheduling_of
from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_executor.kubernetes.marks import PREFIX
from moorage_executor.kubernetes.settings import Settings
from moorage_wire.executor_pb2 import GuestUnit

# Each is read from a pod's annotations or labels.
QUEUE, PRIORITY_CLASS, GANG, GANG_SIZE, SAME = (
    PREFIX + name for name in ("queue", "priority-class", "gang", "gang-size", "same")
)
_INDEX = "batch.kubernetes.io/job-completion-index"


def stated(pod: core.Pod, key: str) -> str:
    return str(pod.metadata.annotations.get(key) or pod.metadata.labels.get(key, "")).strip()


def owner_of(pod: core.Pod) -> str:
    return str(next((owner.uid for owner in pod.metadata.ownerReferences if owner.controller), ""))


def gang_size(pods: Sequence[core.Pod]) -> int:
    """Of pods that name the same gang."""
    sizes = {stated(pod, GANG_SIZE) for pod in pods}
    text = sizes.pop()
    if sizes or not (text.isascii() and text.isdecimal() and 0 < int(text[:9]) <= limits.GUESTS_PER_GANG):
        raise InvalidInput(
            f"{GANG_SIZE}: give every pod of the gang the same, from 1 to {limits.GUESTS_PER_GANG}."
        )
    return int(text)


def seniority(pod: core.Pod) -> tuple[int, str, int, str]:
    """An indexed Job's pods keep their order as ranks."""
    index = pod.metadata.annotations.get(_INDEX, "")
    return len(index), index, pod.metadata.creationTimestamp.seconds, pod.metadata.name


def unit_for(pods: Sequence[core.Pod], settings: Settings) -> GuestUnit:
    first, unit = pods[0], GuestUnit()
    namespace, gang = first.metadata.namespace, stated(first, GANG)
    for key in (QUEUE, PRIORITY_CLASS, SAME):
        if any(stated(pod, key) != stated(first, key) for pod in pods):
            raise InvalidInput(f"{key}: the pods of gang {quoted(gang)} disagree. Give them all the same.")
    if stated(first, GANG_SIZE) and not gang:
        raise InvalidInput(f"{GANG}: the pod gives a gang's size and no name. Add that.")
    if any(pod.spec.resourceClaims for pod in pods):
        raise InvalidInput("resourceClaims: Moorage cannot allocate them. Use the cluster's own scheduler.")
    queue, rank = _queue(first, settings), 0
    for scheduling, alike in groupby(pods, lambda pod: scheduling_of(pod.spec)):
        spec = unit.specs.add(scheduling=scheduling)
        for pod in alike:
            spec.pod.guests[rank], rank = pod.metadata.uid, rank + 1
        spec.name = f"{namespace}/{gang if len(pods) > 1 else first.metadata.name}"[: limits.NAME_LENGTH]
        spec.pod.namespace, spec.scheduling.queue = namespace, queue
        spec.scheduling.priority_class, spec.scheduling.same = (
            stated(first, PRIORITY_CLASS),
            stated(first, SAME),
        )
        owners = (owner.name for owner in first.metadata.ownerReferences if owner.controller)
        spec.scheduling.job_set = "/".join([namespace, *owners])[: limits.NAME_LENGTH]
    # So that offering the same pods again, as after a restart, makes no second job.
    unit.key = hashlib.sha256(" ".join(pod.metadata.uid for pod in pods).encode()).hexdigest()
    return unit


def _queue(pod: core.Pod, settings: Settings) -> str:
    namespace = pod.metadata.namespace
    if not (queues := settings.guests.get(namespace)):
        raise InvalidInput(
            f"Namespace {namespace} has no queue. Have it added to `guests` in the executor's settings."
        )
    if (queue := stated(pod, QUEUE) or queues[0]) not in queues:
        raise InvalidInput(
            f"{QUEUE}: namespace {namespace} may not use {quoted(queue)}. Use {' or '.join(queues)}."
        )
    return queue

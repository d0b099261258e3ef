"""Armada's submit requests as job specs, and stored specs as Armada's jobs."""

import re
from collections.abc import Callable, Mapping

from armada_client.armada import submit_pb2 as armada
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada import classes, pod_rules
from moorage_armada.exposure import check_exposure
from moorage_armada.pod_terms import NVIDIA_GPU
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.process_checks import RESERVED_VARIABLES
from moorage_core.quantities import GPU
from moorage_core.sweeps import substitute
from moorage_wire import model_pb2 as model

_PREFIX = "armadaproject.io/"
GANG_ID, GANG_SIZE = f"{_PREFIX}gangId", f"{_PREFIX}gangCardinality"
GANG_LABEL, _FAIL_FAST = f"{_PREFIX}gangNodeUniformityLabel", f"{_PREFIX}failFast"
_EXTERNAL_URI = f"{_PREFIX}externalJobUri"
_NATIVE_CONTAINER = "job"
_POD_BYTES = 65_535
_CLIENT_ID_BYTES = 100
_RETURNED_RETRIES = 3
_EXPANSION_FACTOR = 16
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_JOB_ID = re.compile(r"\{\{JobId\}\}|\{JobId\}")
# In Armada a job whose node is lost fails, one that is preempted ends, and one that cannot fit is rejected.
_MANNERS = model.Scheduling(
    never_requeued=True, must_fit=True, retry=model.Retry(lost=0, returned=_RETURNED_RETRIES)
)


def specs_for(
    request: armada.JobSubmitRequest, new_spec: Callable[[], model.JobSpec] = model.JobSpec
) -> list[model.JobSpec]:
    """One for each item. It takes the request apart, and raises on the first fault."""
    for field in ("queue", "job_set_id"):
        if not getattr(request, field):
            raise InvalidInput(f"{field}: it is empty. Every request needs a queue and a job set.")
    scheduling = model.Scheduling(queue=request.queue, job_set=request.job_set_id)
    scheduling.MergeFrom(_MANNERS)
    common, items = model.JobSpec(scheduling=scheduling).SerializeToString(), request.job_request_items[:]
    specs = [new_spec() for _ in items]
    for index, item in enumerate(items):
        try:
            _fill(specs[index], item, common)
        except (InvalidInput, LimitExceeded) as error:
            raise InvalidInput(f"job {index}: {error}") from None
    return specs


def first_container(spec: model.JobSpec) -> str:
    return spec.pod.container or _NATIVE_CONTAINER


def describe_job(job: armada.Job, spec: model.JobSpec, priority: int) -> None:
    """Completes a job that has its id. One that came without a pod is shown as the pod it resembles."""
    job.priority = classes.to_armada(priority)
    if not spec.HasField("pod"):
        _add_likeness(job.pod_spec.containers.add(), spec)
        return
    pod = spec.pod
    item = armada.JobSubmitRequestItem.FromString(pod.origin)
    job.namespace, job.client_id = pod.namespace, spec.key
    if priority == spec.scheduling.priority:
        job.priority = item.priority
    job.pod_spec.MergeFromString(pod.spec)
    for name in ("labels", "annotations"):
        if pairs := getattr(pod, name):
            getattr(job, name).update({key: with_job_id(pairs[key], job.id) for key in pairs})
    if item.ingress or item.services:
        job.ingress.extend(item.ingress)
        job.services.extend(item.services)


def task_of(spec: model.JobSpec, parameters: Mapping[str, str]) -> model.JobSpec:
    """As much of a sweep's spec as `describe_job` shows, for one of its tasks."""
    if not parameters or spec.HasField("pod"):
        return spec
    command = [substitute(word, parameters) for word in spec.command]
    return model.JobSpec(command=command, image=spec.image, scheduling=spec.scheduling)


def with_job_id(text: str, job_id: str) -> str:
    return _JOB_ID.sub(lambda match: "JobId" if match[0].startswith("{{") else job_id, text)


def _fill(spec: model.JobSpec, item: armada.JobSubmitRequestItem, common: bytes) -> None:
    pod, namespace, client_id = _only_pod(item), item.namespace, item.client_id
    if not namespace:
        raise InvalidInput("namespace: it is empty. Name the one that the pod is to run in.")
    if len(client_id.encode()) > _CLIENT_ID_BYTES:
        raise InvalidInput(f"client_id: it is over {_CLIENT_ID_BYTES} bytes. Shorten it.")
    spec.MergeFromString(pod_rules.settle(pod) + common)
    _add_process(spec, pod.containers[0])
    spec.key, kept = client_id, spec.pod
    kept.spec, kept.namespace = pod.SerializeToString(), namespace
    item.ClearField("pod_spec")
    item.ClearField("pod_specs")
    item.ClearField("client_id")
    if len(item.ListFields()) > 1:
        _add_extras(spec, item)
    kept.origin = item.SerializeToString()


def _add_extras(spec: model.JobSpec, item: armada.JobSubmitRequestItem) -> None:
    spec.external_id = item.external_job_uri
    if item.priority:
        spec.scheduling.priority = classes.to_moorage(item.priority)
        item.priority = classes.rounded_priority(item.priority)
    if item.ingress or item.services:
        check_exposure(item)
        spec.scheduling.needs_pods = True
    if item.labels:
        spec.pod.labels.MergeFrom(item.labels)
        item.ClearField("labels")
    if item.annotations:
        spec.pod.annotations.MergeFrom(item.annotations)
        item.ClearField("annotations")
        _follow_annotations(spec)


def _only_pod(item: armada.JobSubmitRequestItem) -> core.PodSpec:
    lone = item.HasField("pod_spec")
    if lone + len(item.pod_specs) != 1:
        raise InvalidInput("pod_spec: a job has exactly one pod. Give it in pod_spec or in pod_specs.")
    pod: core.PodSpec = item.pod_spec if lone else item.pod_specs[0]
    if pod.ByteSize() > _POD_BYTES:
        raise InvalidInput(f"pod_spec: it is over {_POD_BYTES} bytes. Put the data in a file or an image.")
    return pod


def _add_process(spec: model.JobSpec, container: core.Container) -> None:
    """What a host can run in the pod's stead, if that is all there is to it."""
    command, variables, is_plain = container.command[:] + container.args[:], _Variables(container), True
    for variable in container.env[:]:
        if variable.HasField("valueFrom") or variable.name in RESERVED_VARIABLES:
            is_plain = False
        else:
            variables.known[variable.name] = variables.expanded(variable.value)
    spec.command.extend(map(variables.expanded, command) if "$" in "".join(command) else command)
    if not (is_plain and command and variables.are_expanded):
        spec.scheduling.needs_pods = True
    elif variables.known and not spec.scheduling.needs_pods:
        spec.env.update(variables.known)


class _Variables:
    """Fills in $(NAME) as a kubelet does. References can multiply, so past a bound it leaves them to one."""

    __slots__ = ("_added", "_most", "are_expanded", "known")

    def __init__(self, container: core.Container) -> None:
        self.known: dict[str, str] = {}
        self.are_expanded, self._added = True, 0
        self._most = min(_EXPANSION_FACTOR * container.ByteSize(), _POD_BYTES)

    def expanded(self, text: str) -> str:
        if "$" not in text:
            return text
        # Searching on from each "$(" that is never closed would take quadratic time.
        end = text.rfind(")") + 1
        return _REFERENCE.sub(self._value, text[:end]) + text[end:].replace("$$", "$")

    def _value(self, reference: re.Match[str]) -> str:
        if reference[1] is None:
            return "$"
        value = self.known.get(reference[1], reference[0])
        self._added += len(value)
        self.are_expanded = self._added <= self._most
        return value if self.are_expanded else reference[0]


def _follow_annotations(spec: model.JobSpec) -> None:
    annotations, scheduling = spec.pod.annotations, spec.scheduling
    spec.external_id = spec.external_id or annotations.get(_EXTERNAL_URI, "")
    if GANG_ID in annotations and (size := _gang_size(spec.pod)) > 1:
        if annotations.setdefault(_FAIL_FAST, "true") != "true":
            raise InvalidInput(f"{_FAIL_FAST}: a gang is never retried. Leave it out, or give true.")
        scheduling.gang_id, scheduling.gang_size = annotations[GANG_ID], size
        scheduling.same = annotations.get(GANG_LABEL, "")
        scheduling.gang_rules.on_failure = model.GANG_CONTINUE
    if annotations.get(_FAIL_FAST) == "true":
        scheduling.retry.returned, scheduling.retry.own = 0, True


def _gang_size(pod: model.Pod) -> int:
    text = pod.annotations.get(GANG_SIZE, "")
    if not pod.annotations[GANG_ID]:
        raise InvalidInput(f"{GANG_ID}: it is empty. Name the gang, or leave it out.")
    if not (text.isdecimal() and len(text) < 10 and 0 < int(text) <= limits.GANG_SIZE):
        raise InvalidInput(f"{GANG_SIZE}: {quoted(text)} is no gang's size. Give 1 to {limits.GANG_SIZE}.")
    return int(text)


def _add_likeness(container: core.Container, spec: model.JobSpec) -> None:
    container.name, container.image = _NATIVE_CONTAINER, spec.image
    container.command.extend(spec.command)
    resources = container.resources
    for name, text in spec.scheduling.resources.items():
        own = NVIDIA_GPU if name == GPU else name
        resources.requests[own].string = resources.limits[own].string = text.removesuffix("B")

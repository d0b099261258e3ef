"""Armada's stock checks on a submitted pod, and the defaults that it then adds."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada.classes import DEFAULT_CLASS, STOCK_CLASSES
from moorage_armada.pod_terms import NVIDIA_GPU, amounts_of, requests_of, scheduling_of
from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.quantities import GPU, MEMORY
from moorage_wire import model_pb2 as model

_DEFAULT_RESOURCES = {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "8Gi"}
_LONGEST_GRACE_SECONDS = 300
_DEADLINE_HOURS, _GPU_DEADLINE_HOURS = 72, 336


class _Settled(NamedTuple):
    """Encoded, to be merged into each pod that is alike."""

    pod_defaults: bytes
    # For the init containers, and then the others.
    resource_defaults: list[bytes]
    spec: bytes


def settle(pod: core.PodSpec) -> bytes:
    """Checks the pod and adds its defaults. Returns its JobSpec, encoded, but for command and variables."""
    outline = core.PodSpec()
    outline.CopyFrom(pod)
    # These are what most often tells one job from the next.
    for container in outline.containers[:]:
        container.ClearField("command")
        container.ClearField("args")
        container.ClearField("env")
    settled = _settled(outline.SerializeToString(deterministic=True))
    _add_defaults(pod, settled.pod_defaults, settled.resource_defaults)
    return settled.spec


@lru_cache(maxsize=1024)
def _settled(outline: bytes) -> _Settled:
    pod = core.PodSpec.FromString(outline)
    _check(pod)
    containers, first = (*pod.initContainers, *pod.containers), pod.containers[0]
    defaults = _pod_defaults(pod).SerializeToString(), [_missing(one.resources) for one in containers]
    _add_defaults(pod, *defaults)
    spec = model.JobSpec(
        image=first.image,
        working_directory=first.workingDir if first.workingDir.startswith("/") else "",
        grace_seconds=pod.terminationGracePeriodSeconds,
        scheduling=scheduling_of(pod),
        pod=model.Pod(container=first.name),
    )
    scheduling = spec.scheduling
    scheduling.needs_pods = len(containers) > 1 or bool(pod.volumes or first.envFrom)
    scheduling.time_limit_seconds = min(pod.activeDeadlineSeconds, limits.DURATION_SECONDS)
    scheduling.priority_class = pod.priorityClassName
    if pod.priorityClassName in STOCK_CLASSES:
        scheduling.fallback_class = STOCK_CLASSES[pod.priorityClassName]
    return _Settled(*defaults, spec.SerializeToString(deterministic=True))


def _add_defaults(pod: core.PodSpec, pod_defaults: bytes, resource_defaults: list[bytes]) -> None:
    pod.MergeFromString(pod_defaults)
    for container, missing in zip(pod.initContainers[:] + pod.containers[:], resource_defaults, strict=True):
        container.resources.MergeFromString(missing)


def _pod_defaults(pod: core.PodSpec) -> core.PodSpec:
    priority_class, wants_gpus = pod.priorityClassName or DEFAULT_CLASS, requests_of(pod)[GPU] > 0
    defaults = core.PodSpec(
        priorityClassName=priority_class, terminationGracePeriodSeconds=pod.terminationGracePeriodSeconds or 1
    )
    if not pod.HasField("activeDeadlineSeconds"):
        defaults.activeDeadlineSeconds = 3600 * (_GPU_DEADLINE_HOURS if wants_gpus else _DEADLINE_HOURS)
    taints = ["armada"] + [f"pc-{priority_class}"] * (priority_class in STOCK_CLASSES) + ["gpu"] * wants_gpus
    for taint in taints:
        defaults.tolerations.add(
            key=f"armadaproject.io/{taint}", operator="Equal", value="true", effect="NoSchedule"
        )
    return defaults


def _missing(resources: core.ResourceRequirements) -> bytes:
    missing = core.ResourceRequirements()
    for name in _DEFAULT_RESOURCES.keys() - resources.requests.keys():
        missing.requests[name].string = missing.limits[name].string = _DEFAULT_RESOURCES[name]
    return missing.SerializeToString(deterministic=True)


def _check(pod: core.PodSpec) -> None:
    if not pod.containers:
        raise InvalidInput("containers: the pod has none. Give it one.")
    if not 0 <= pod.terminationGracePeriodSeconds <= _LONGEST_GRACE_SECONDS:
        raise InvalidInput(f"terminationGracePeriodSeconds: give 0 to {_LONGEST_GRACE_SECONDS}.")
    if pod.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution:
        raise InvalidInput("affinity: preferred node affinity is not supported. Require it, or leave it out.")
    containers = (*pod.initContainers, *pod.containers)
    for container in containers:
        try:
            _check_resources(container.resources)
        except InvalidInput as error:
            raise InvalidInput(f"container {quoted(container.name)}: {error}") from None
    ports = Counter(port.containerPort for container in containers for port in container.ports)
    if repeated := [port for port, count in ports.items() if count > 1]:
        raise InvalidInput(f"ports: container port {repeated[0]} is exposed more than once. Keep one.")


def _check_resources(resources: core.ResourceRequirements) -> None:
    if not (resources.requests or resources.limits):
        raise InvalidInput("it has no resources specified. Give it requests, and limits that equal them.")
    if GPU in resources.requests:
        raise InvalidInput(f"resources.{GPU}: Kubernetes does not know this name. Write {NVIDIA_GPU}.")
    requested, allowed = amounts_of(resources.requests), amounts_of(resources.limits)
    if unequal := sorted(name for name, _ in requested.items() ^ allowed.items()):
        raise InvalidInput(f"its request and its limit for {unequal[0]} differ. Give both, and the same.")
    if requested.get(MEMORY, limits.MIB) < limits.MIB:
        raise InvalidInput("its memory is below 1Mi. Give it more, or add the unit that is missing.")

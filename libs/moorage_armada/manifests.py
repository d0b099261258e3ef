"""The pod for one entry of a lease message, whether its job came as a pod or as a command."""

import math
from collections.abc import Mapping

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada.pod_terms import NVIDIA_GPU, quantity_text
from moorage_core.errors import InvalidInput
from moorage_core.leased import (
    command_with,
    grace_of,
    parameters_at,
    place_variables,
    setup_script,
    variables_with,
)
from moorage_core.limits import MIB
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_core.resources import STORAGE
from moorage_wire.executor_pb2 import Grant, Leases
from moorage_wire.model_pb2 import JobSpec

# Of a job that came as a command: its container, and its sandbox's volume and place.
JOB_CONTAINER = "job"
SANDBOX_VOLUME = "sandbox"
SANDBOX = "/moorage/sandbox"

# A pod has a network of its own, so every port is free.
_FIRST_PORT = 10_000
# The first two arguments are one script, for bash and for any other shell.
_BEST_SHELL = """\
for_bash=$1 for_sh=$2
shift 2
if command -v bash >/dev/null; then exec bash -c "$for_bash" set-up "$@"; fi
exec sh -c "$for_sh" set-up "$@"
"""
# A container runtime would make the folder if it were missing.
_IN_DIRECTORY = 'cd "$1" || exit 126; shift; exec "$@"'


def is_native(spec: JobSpec) -> bool:
    return not spec.pod.spec


def pod_for(
    leases: Leases, entry: int, default_image: str = "", more_variables: Mapping[str, str] | None = None
) -> core.Pod:
    """Not yet bound, and with a name and a namespace only if the job has them.

    Raises for what a pod cannot honour. Input files are the caller's to put in place, or to refuse.
    """
    spec, grant = leases.specs[leases.spec[entry]], leases.grants[leases.grant[entry]]
    variables = {**place_variables(leases, entry), **(more_variables or {})}
    if traceparent := leases.traceparent.get(entry, ""):
        variables["TRACEPARENT"] = traceparent
    pod = core.Pod()
    if is_native(spec):
        _add_container(pod.spec, spec, grant, parameters_at(leases, entry), variables, default_image)
    else:
        pod.spec.ParseFromString(spec.pod.spec)
        pod.metadata.name, pod.metadata.namespace = spec.pod.name, spec.pod.namespace
        pod.metadata.labels.update(spec.pod.labels)
        pod.metadata.annotations.update(spec.pod.annotations)
        for container in (*pod.spec.initContainers, *pod.spec.containers):
            add_variables(container, variables)
    pod.spec.restartPolicy = "Never"
    if grant.time_limit_us:
        pod.spec.activeDeadlineSeconds = math.ceil(grant.time_limit_us / 1e6)
    return pod


def add_variables(container: core.Container, variables: Mapping[str, str]) -> None:
    """Those that it does not set itself."""
    own = {variable.name for variable in container.env}
    for name, value in variables.items():
        if name not in own:
            container.env.add(name=name, value=literal(value))


def literal(text: str) -> str:
    """Kubernetes would expand $(NAME) in a command or a variable, and halve $$."""
    return text.replace("$", "$$")


def _add_container(
    pod: core.PodSpec,
    spec: JobSpec,
    grant: Grant,
    parameters: Mapping[str, str],
    place: Mapping[str, str],
    default_image: str,
) -> None:
    if not (image := spec.image or default_image):
        raise InvalidInput("image: a pod needs one. Give the job an --image.")
    container = pod.containers.add(name=JOB_CONTAINER, image=image)
    container.command.extend(map(literal, _wrapped(spec, command_with(spec, parameters))))
    # The folder that it was submitted from is not in the image, whose own then stands for it.
    if not spec.working_directory:
        container.workingDir = SANDBOX
    ports = {f"PORT{index}": str(_FIRST_PORT + index) for index in range(spec.ports)}
    add_variables(
        container, {**variables_with(spec, parameters), **place, **ports, "MOORAGE_SANDBOX": SANDBOX}
    )
    for port in spec.scheduling.host_ports:
        container.ports.add(containerPort=port, hostPort=port)
    _add_requests(container.resources, grant.requests)
    container.volumeMounts.add(name=SANDBOX_VOLUME, mountPath=SANDBOX)
    pod.volumes.add(name=SANDBOX_VOLUME).volumeSource.emptyDir.SetInParent()
    # The 64Mi that a container gets there is too little for PyTorch's loaders and for NCCL.
    container.volumeMounts.add(name="shared-memory", mountPath="/dev/shm")
    pod.volumes.add(name="shared-memory").volumeSource.emptyDir.medium = "Memory"
    for toleration in spec.scheduling.tolerations:
        if toleration.HasField("value"):
            pod.tolerations.add(key=toleration.key, operator="Equal", value=toleration.value)
        else:
            pod.tolerations.add(key=toleration.key, operator="Exists")
    pod.terminationGracePeriodSeconds = math.ceil(grace_of(spec))
    # As process 1, a program that has no handler for TERM would ignore it.
    pod.shareProcessNamespace = True
    pod.enableServiceLinks = False


def _wrapped(spec: JobSpec, command: list[str]) -> list[str]:
    if spec.setup:
        scripts = (setup_script(spec.setup, for_bash) for for_bash in (True, False))
        command = ["sh", "-c", _BEST_SHELL, "set-up", *scripts, *command]
    if spec.needs_directory:
        command = ["sh", "-c", _IN_DIRECTORY, "moorage", spec.working_directory, *command]
    return command


def _add_requests(resources: core.ResourceRequirements, requests: Mapping[str, int]) -> None:
    """As on a host, CPUs are a weight and memory is a limit. Other resources only Moorage counts."""
    if requests.get(GPU, 0) % MILLI:
        raise InvalidInput("resources.gpu: Kubernetes cannot give a pod part of a GPU. Ask for a whole one.")
    for name, amount in requests.items():
        is_extended = "." in name.rpartition("/")[0] or name.startswith("hugepages-")
        if name in (CPU, MEMORY, GPU, STORAGE) or is_extended:
            known_as = NVIDIA_GPU if name == GPU else name
            is_round = name in (MEMORY, STORAGE) and not amount % MIB
            text = f"{amount // MIB}Mi" if is_round else quantity_text(name, amount)
            resources.requests[known_as].string = text
            if name != CPU:
                resources.limits[known_as].string = text

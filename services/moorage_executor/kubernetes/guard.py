"""Refuses what would give a job more than its queue is allowed. Pods are made with the executor's rights."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from moorage_armada.pod_terms import requests_of
from moorage_core.errors import InvalidInput, quoted
from moorage_core.quantities import format_amount
from moorage_executor.kubernetes.marks import PREFIX
from moorage_executor.kubernetes.settings import Allowance

# With NVIDIA's container runtime, it alone decides which GPUs a container gets.
VISIBLE_GPUS = "NVIDIA_VISIBLE_DEVICES"

# The field, the setting that must cover it, and the name that it must cover.
Need = tuple[str, str, str]

# What containers have anyway, as in the "baseline" of Kubernetes' pod security standards.
_USUAL_CAPABILITIES = frozenset(
    [
        "AUDIT_WRITE",
        "CHOWN",
        "DAC_OVERRIDE",
        "FOWNER",
        "FSETID",
        "KILL",
        "MKNOD",
        "NET_BIND_SERVICE",
        "SETFCAP",
        "SETGID",
        "SETPCAP",
        "SETUID",
        "SYS_CHROOT",
    ]
)
# Those that could only ever narrow a container's rights, or choose among its own users.
_HARMLESS_SECURITY = frozenset(
    [
        "runAsUser",
        "runAsGroup",
        "runAsNonRoot",
        "readOnlyRootFilesystem",
        "allowPrivilegeEscalation",
        "supplementalGroups",
        "supplementalGroupsPolicy",
        "fsGroup",
        "fsGroupChangePolicy",
    ]
)
# Controllers and webhooks act on keys with a prefix: they give out cloud roles, networks and routes.
_HARMLESS_KEYS = ("app.kubernetes.io/*", "armadaproject.io/*", "prometheus.io/*")
# By these a controller would take the pod for one of its own.
_CONTROLLERS_KEYS = ("controller-uid", "job-name", "pod-template-hash", "controller-revision-hash")


class Guard:
    def __init__(self, queue: str, allowance: Allowance) -> None:
        self._queue, self.allowance = queue, allowance

    def require(self, field: str, setting: str, name: str) -> None:
        if not self.allowance.covers(setting, name):
            raise InvalidInput(
                f"{field}: queue {self._queue!r} may not use this here. Leave it out, or have "
                f"{quoted(name)} added to `{setting}` in the executor's settings."
            )

    def namespace(self, wanted: str) -> str:
        if not (own := self.allowance.namespaces):
            raise InvalidInput(f"Queue {self._queue!r} has no namespace in this cluster. Use another queue.")
        if wanted and wanted not in own:
            raise InvalidInput(
                f"namespace: queue {self._queue!r} may not use {quoted(wanted)}. Use {' or '.join(own)}, "
                "or have it added to `namespaces` in the executor's settings."
            )
        return wanted or own[0]

    def check_pod(self, pod: core.Pod, booked: Mapping[str, int]) -> None:
        self.check_metadata(pod.metadata)
        self.check_known(pod.spec, "spec")
        for field in ("nodeName", "resourceClaims", "schedulingGates", "ephemeralContainers"):
            if getattr(pod.spec, field):
                raise InvalidInput(f"{field}: Moorage places the pod, and cannot honour this. Leave it out.")
        for need in _needs_of(pod.spec):
            self.require(*need)
        for name, amount in requests_of(pod.spec).items():
            if amount > booked.get(name, 0):
                raise InvalidInput(
                    f"resources.{name}: its pod requests {format_amount(name, amount)}, but the job has "
                    f"{format_amount(name, booked.get(name, 0))}. Make them agree."
                )

    def check_metadata(self, metadata: ObjectMeta) -> None:
        for field in ("labels", "annotations"):
            for key in getattr(metadata, field):
                if key.lower().startswith(PREFIX):
                    raise InvalidInput(f"{field}: {quoted(key)} is among Moorage's own keys. Choose another.")
                is_heeded = "/" in key and not any(fnmatchcase(key, one) for one in _HARMLESS_KEYS)
                if is_heeded or key in _CONTROLLERS_KEYS:
                    self.require(f"{field}.{key}", "metadata", key)

    def check_known(self, message: Message, field: str) -> None:
        """A field that is newer than these rules could mean anything."""
        if "unknown-fields" not in self.allowance.allow:
            known = type(message).FromString(encoded := message.SerializeToString())
            known.DiscardUnknownFields()
            if known.ByteSize() != len(encoded):
                self.require(next(_unknown_fields(message, field), field), "allow", "unknown-fields")


def _needs_of(pod: core.PodSpec) -> Iterator[Need]:
    for field in ("hostNetwork", "hostPID", "hostIPC"):
        if getattr(pod, field):
            yield field, "allow", "host-namespaces"
    for field in ("serviceAccountName", "serviceAccount"):
        if getattr(pod, field):
            yield field, "service-accounts", getattr(pod, field)
    if pod.automountServiceAccountToken:
        yield "automountServiceAccountToken", "service-accounts", _account(pod)
    if pod.priorityClassName:
        yield "priorityClassName", "priority-classes", pod.priorityClassName
    if pod.runtimeClassName:
        yield "runtimeClassName", "runtime-classes", pod.runtimeClassName
    for secret in pod.imagePullSecrets:
        yield "imagePullSecrets", "secrets", secret.name
    yield from _security_needs(pod.securityContext, "securityContext")
    for volume in pod.volumes:
        yield from _volume_needs(pod, volume.volumeSource, f"volumes.{volume.name}")
    for container in (*pod.initContainers, *pod.containers):
        yield from _container_needs(container, f"containers.{container.name}")


def _account(pod: core.PodSpec) -> str:
    return str(pod.serviceAccountName or pod.serviceAccount or "default")


def _container_needs(container: core.Container, field: str) -> Iterator[Need]:
    yield from _security_needs(container.securityContext, f"{field}.securityContext")
    if any(port.hostPort for port in container.ports):
        yield f"{field}.ports.hostPort", "allow", "host-ports"
    if any(mount.mountPropagation == "Bidirectional" for mount in container.volumeMounts):
        yield f"{field}.volumeMounts.mountPropagation", "allow", "privileged"
    for variable in container.env:
        if variable.name == VISIBLE_GPUS:
            yield f"{field}.env.{VISIBLE_GPUS}", "allow", "privileged"
        if variable.HasField("valueFrom"):
            yield from _reference_needs(variable.valueFrom, f"{field}.env.{variable.name}")
    for source in container.envFrom:
        yield from _reference_needs(source, f"{field}.envFrom")
    # The kubelet makes these calls, from the node's own network.
    probes = container.livenessProbe, container.readinessProbe, container.startupProbe
    handlers: list[core.ProbeHandler | core.LifecycleHandler] = [
        *(probe.handler for probe in probes),
        container.lifecycle.postStart,
        container.lifecycle.preStop,
    ]
    if any(handler.httpGet.host or handler.tcpSocket.host for handler in handlers):
        yield f"{field}: the host of a probe or hook", "allow", "host-namespaces"


def _security_needs(context: Message, field: str) -> Iterator[Need]:
    for described, value in context.ListFields():
        match name := described.name:
            case "capabilities":
                harmless = _USUAL_CAPABILITIES.issuperset(value.add)
            case "seccompProfile" | "appArmorProfile":
                harmless = value.type == "RuntimeDefault"
            case "procMount":
                harmless = value == "Default"
            case _:
                harmless = name in _HARMLESS_SECURITY or not value
        if not harmless:
            yield f"{field}.{name}", "allow", "privileged"


def _volume_needs(pod: core.PodSpec, source: core.VolumeSource, field: str) -> Iterator[Need]:
    for described, value in source.ListFields():
        match kind := described.name:
            case "hostPath":
                yield f"{field}.hostPath", "host-paths", value.path
                if ".." in value.path.split("/"):
                    raise InvalidInput(f"{field}.hostPath: it holds '..'. Write the path without.")
            case "persistentVolumeClaim":
                yield f"{field}.{kind}", "volume-claims", value.claimName
            case "secret":
                yield f"{field}.secret", "secrets", value.secretName
            case "configMap":
                yield f"{field}.configMap", "config-maps", value.localObjectReference.name
            case "projected":
                for projection in value.sources:
                    yield from _reference_needs(projection, f"{field}.projected")
                    if projection.HasField("serviceAccountToken"):
                        yield f"{field}.projected.serviceAccountToken", "service-accounts", _account(pod)
            case _ if kind not in ("emptyDir", "downwardAPI"):
                yield f"{field}.{kind}", "volumes", kind


def _reference_needs(source: Message, field: str) -> Iterator[Need]:
    for described, value in source.ListFields():
        for kind, setting in (("secret", "secrets"), ("configMap", "config-maps")):
            if described.name.startswith(kind):
                yield f"{field}.{described.name}", setting, value.localObjectReference.name


def _unknown_fields(message: Message, field: str) -> Iterator[str]:
    if unknown := UnknownFieldSet(message):
        yield f"{field}: its unknown field {unknown[0].field_number}"
    for described, value in message.ListFields():
        if described.message_type and not described.message_type.GetOptions().map_entry:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _unknown_fields(inner, f"{field}.{described.name}")

"""The Services and Ingresses of jobs and gangs."""

import asyncio
from collections import defaultdict
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.api.networking.v1 import generated_pb2 as networking
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta

from moorage_core.errors import InvalidInput, quoted
from moorage_executor.kubernetes.api import ApiError, KubeApi, decode, path_of, patiently
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.guard import Guard
from moorage_executor.kubernetes.marks import EXECUTOR_LABEL, GANG_LABEL
from moorage_executor.kubernetes.settings import Settings
from moorage_executor.ledger import Key
from moorage_wire import model_pb2 as model

Exposing = TypeVar("Exposing", core.Service, networking.Ingress)

# Any other field could draw traffic that is meant for someone else.
_SERVICE_FIELDS = frozenset(
    [
        "ports",
        "selector",
        "clusterIP",
        "type",
        "sessionAffinity",
        "sessionAffinityConfig",
        "publishNotReadyAddresses",
    ]
)


class Exposure:
    """What one job asks for, checked. Each object is owned by the pod, so Kubernetes removes it with that."""

    def __init__(
        self, asked: model.Pod, own_labels: dict[str, str], guard: Guard, settings: Settings
    ) -> None:
        self._services = [core.Service.FromString(encoded) for encoded in asked.services]
        self._ingresses = [networking.Ingress.FromString(encoded) for encoded in asked.ingresses]
        for service in self._services:
            _check_service(service, guard)
            # It must reach this attempt's pod, and no other.
            service.spec.selector.update(own_labels)
        for ingress in self._ingresses:
            self._finish_ingress(ingress, asked, settings)
        every: list[core.Service | networking.Ingress] = [*self._services, *self._ingresses]
        for one in every:
            if not (asked.name and one.metadata.name.startswith(f"{asked.name}-")):
                raise InvalidInput(
                    f"pod: {quoted(one.metadata.name)} must be named after its pod. Rename it."
                )
            guard.check_metadata(one.metadata)
            guard.check_known(one.spec, one.metadata.name)
            labels, annotations = {**one.metadata.labels, **own_labels}, one.metadata.annotations
            one.metadata.CopyFrom(ObjectMeta(name=one.metadata.name, labels=labels, annotations=annotations))

    async def create(self, api: KubeApi, pod: core.Pod, node_address: str) -> dict[int, str]:
        """Returns where each port is reached from outside the cluster."""
        addresses = {}
        for service in self._services:
            for port in (await _create_for(api, pod, "services", service)).spec.ports:
                if port.nodePort:
                    addresses[port.port] = f"{node_address}:{port.nodePort}"
        for ingress in self._ingresses:
            for rule in (await _create_for(api, pod, "ingresses", ingress)).spec.rules:
                for path in rule.ingressRuleValue.http.paths:
                    addresses[path.backend.service.port.number] = rule.host
        return addresses

    def _finish_ingress(self, ingress: networking.Ingress, asked: model.Pod, settings: Settings) -> None:
        if not settings.ingress_domain:
            raise InvalidInput("ingress: this executor's settings have no ingress-domain. Have one added.")
        if ingress.spec.HasField("defaultBackend") or ingress.spec.ingressClassName:
            raise InvalidInput("ingress: it may have only rules and tls. Leave the rest out.")
        own = {service.metadata.name for service in self._services}

        def completed(host: str) -> str:
            if not host.endswith(f"{asked.name}.{asked.namespace}.") or "*" in host:
                raise InvalidInput(
                    f"ingress: the host {quoted(host)} must end in 'POD.NAMESPACE.'. Change it."
                )
            return host + settings.ingress_domain

        for rule in ingress.spec.rules:
            rule.host = completed(rule.host)
            if not own.issuperset(path.backend.service.name for path in rule.ingressRuleValue.http.paths):
                raise InvalidInput("ingress: it leads to a service that is not the job's. Name one of those.")
        for tls in ingress.spec.tls:
            tls.hosts[:] = map(completed, tls.hosts[:])
            tls.secretName += settings.ingress_certificate_suffix


def _check_service(service: core.Service, guard: Guard) -> None:
    spec = service.spec
    for described, value in spec.ListFields():
        if value and described.name not in _SERVICE_FIELDS:
            raise InvalidInput(f"services.{described.name}: a job's service cannot have it. Leave it out.")
    if spec.type not in ("", "ClusterIP", "NodePort") or spec.clusterIP not in ("", "None"):
        raise InvalidInput("services: use ClusterIP or NodePort, and leave the address to the cluster.")
    if spec.type == "NodePort":
        guard.require("services.type", "allow", "node-ports")


async def _create_for(api: KubeApi, pod: core.Pod, resource: str, wanted: Exposing) -> Exposing:
    namespace, metadata = pod.metadata.namespace, wanted.metadata
    metadata.ownerReferences.add(apiVersion="v1", kind="Pod", name=pod.metadata.name, uid=pod.metadata.uid)
    create = partial(api.create, path_of(resource, namespace), wanted)
    try:
        return await patiently(create)
    except ApiError as error:
        if error.status != HTTPStatus.CONFLICT:
            raise
        # An earlier attempt's may not have been collected yet.
        if not await _delete_own(api, type(wanted), path_of(resource, namespace, metadata.name), metadata):
            raise
    return await patiently(create)


async def _delete_own(api: KubeApi, kind: type[Exposing], path: str, like: ObjectMeta) -> bool:
    """Returns whether the name is now free."""
    try:
        found = decode(kind, await patiently(partial(api.call, "GET", path))).metadata
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return True
    if is_own := found.labels.get(EXECUTOR_LABEL) == like.labels[EXECUTOR_LABEL]:
        await api.delete(path, found.uid)
    return bool(is_own)


class GangServices:
    """A headless Service gives a gang's pods their names. It lasts as long as any of them."""

    def __init__(self, api: KubeApi) -> None:
        self._api = api
        self._members: defaultdict[tuple[str, str], set[Key]] = defaultdict(set)
        self._creations: dict[tuple[str, str], asyncio.Task[None]] = {}

    def note(self, attempt: Attempt) -> None:
        if gang := _gang_of(attempt):
            self._members[gang].add(attempt.key)

    async def enter(self, attempt: Attempt) -> None:
        if gang := _gang_of(attempt):
            self.note(attempt)
            if gang not in self._creations:
                self._creations[gang] = asyncio.create_task(self._create(*gang, attempt.pod.metadata))
            await asyncio.shield(self._creations[gang])

    async def leave(self, attempt: Attempt) -> None:
        if gang := _gang_of(attempt):
            self._members[gang].discard(attempt.key)
            if not self._members[gang]:
                del self._members[gang]
                self._creations.pop(gang, None)
                await _delete_own(self._api, core.Service, path_of("services", *gang), attempt.pod.metadata)

    async def _create(self, namespace: str, name: str, member: ObjectMeta) -> None:
        labels = {key: member.labels[key] for key in (EXECUTOR_LABEL, GANG_LABEL)}
        spec = core.ServiceSpec(clusterIP="None", selector=labels, publishNotReadyAddresses=True)
        service = core.Service(metadata=ObjectMeta(name=name, labels=labels), spec=spec)
        try:
            await patiently(partial(self._api.create, path_of("services", namespace), service))
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise


def _gang_of(attempt: Attempt) -> tuple[str, str] | None:
    name = not attempt.mark.guest and attempt.pod.metadata.labels.get(GANG_LABEL)
    return (attempt.pod.metadata.namespace, name) if name else None

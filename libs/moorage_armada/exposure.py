"""The Services and Ingresses that one of Armada's jobs asks for."""

from collections import Counter
from collections.abc import Collection, Mapping

from armada_client.armada import submit_pb2 as armada
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.api.networking.v1 import generated_pb2 as networking
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta

from moorage_armada.pod_terms import is_sidecar
from moorage_core.errors import InvalidInput
from moorage_wire import model_pb2 as model


def check_exposure(item: armada.JobSubmitRequestItem) -> None:
    if not all(ingress.ports for ingress in item.ingress):
        raise InvalidInput("ingress: one has no ports. Give it some, or leave it out.")
    uses = Counter(port for ingress in item.ingress for port in set(ingress.ports))
    if shared := [port for port, count in uses.items() if count > 1]:
        raise InvalidInput(f"ingress: port {shared[0]} is in two of them. Keep it in one.")


class Exposure:
    """Adds them to a pod that has its name. Ports that no container has are passed over."""

    def __init__(
        self, pod: model.Pod, spec: core.PodSpec, selector: Mapping[str, str], meta: ObjectMeta
    ) -> None:
        self._pod, self._selector, self._meta = pod, selector, meta
        self._services: list[core.Service] = []
        self._ports = [
            core.ServicePort(
                name=f"{container.name}-{port.containerPort}", port=port.containerPort, protocol=port.protocol
            )
            for container in (*spec.containers, *filter(is_sidecar, spec.initContainers))
            for port in container.ports
            if not port.hostPort
        ]

    def add(self, item: armada.JobSubmitRequestItem) -> None:
        for service in item.services:
            if ports := self._among(service.ports):
                is_node_port = service.type == armada.NodePort
                self._add_service(ports, "NodePort" if is_node_port else "ClusterIP", is_node_port)
        for ingress in item.ingress:
            if ports := self._among(ingress.ports):
                covering = (one for one in self._services if all(port in one.spec.ports for port in ports))
                target = next(covering, None) or self._add_service(ports, "ClusterIP", ingress.use_clusterIP)
                self._add_ingress(ingress, ports, target.metadata.name)

    def _among(self, numbers: Collection[int]) -> list[core.ServicePort]:
        return [port for port in self._ports if port.port in numbers]

    def _add_service(self, ports: list[core.ServicePort], kind: str, has_address: bool) -> core.Service:
        spec = core.ServiceSpec(type=kind, selector=self._selector, ports=ports)
        if not has_address:
            spec.clusterIP = "None"
        service = core.Service(metadata=self._meta, spec=spec)
        service.metadata.name = f"{self._pod.name}-service-{len(self._services)}"
        self._services.append(service)
        self._pod.services.append(service.SerializeToString())
        return service

    def _add_ingress(self, asked: armada.IngressConfig, ports: list[core.ServicePort], service: str) -> None:
        pod, ingress = self._pod, networking.Ingress()
        ingress.metadata.annotations.MergeFrom(asked.annotations)
        ingress.metadata.MergeFrom(self._meta)
        ingress.metadata.name = f"{pod.name}-ingress-{len(pod.ingresses)}"
        for port in ports:
            rule = ingress.spec.rules.add(host=f"{port.name}-{pod.name}.{pod.namespace}.")
            backend = rule.ingressRuleValue.http.paths.add(path="/", pathType="Prefix").backend.service
            backend.name, backend.port.number = service, port.port
        if asked.tls_enabled:
            hosts = [rule.host for rule in ingress.spec.rules]
            ingress.spec.tls.add(hosts=hosts, secretName=asked.cert_name or f"{pod.namespace}-")
        pod.ingresses.append(ingress.SerializeToString())

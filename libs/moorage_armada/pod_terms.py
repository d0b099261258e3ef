"""What a pod asks of a node, in Moorage's terms."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.api.resource.generated_pb2 import Quantity

from moorage_core.errors import InvalidInput, quoted
from moorage_core.quantities import CPU, GPU, format_amount, parse_rounded_up
from moorage_wire import model_pb2 as model

NVIDIA_GPU = "nvidia.com/gpu"
HOSTNAME_LABEL = "kubernetes.io/hostname"
_LONGEST_NUMBER = 18


def resource_name(name: str) -> str:
    """Moorage's name for one of Kubernetes' resources."""
    return GPU if name == NVIDIA_GPU else name


def amounts_of(quantities: Mapping[str, Quantity]) -> Counter[str]:
    """Under Moorage's names and in its units."""
    return Counter({resource_name(name): _amount(name, quantities[name].string) for name in quantities})


def quantity_text(resource: str, amount: int) -> str:
    """Exact, and understood by both Kubernetes and Moorage."""
    return format_amount(resource, amount) if resource in (CPU, GPU) else str(amount)


def is_sidecar(init_container: core.Container) -> bool:
    return init_container.restartPolicy == "Always"


def requests_of(pod: core.PodSpec) -> Counter[str]:
    """As Kubernetes counts: the most that it needs at any moment of its life, plus its overhead."""
    lasting: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in pod.initContainers:
        if is_sidecar(container):
            lasting += _requested(container.resources)
        else:
            peak |= lasting + _requested(container.resources)
    for container in pod.containers:
        lasting += _requested(container.resources)
    whole_pod = amounts_of(pod.resources.requests)
    return Counter({**(peak | lasting), **whole_pod}) + amounts_of(pod.overhead)


def scheduling_of(pod: core.PodSpec) -> model.Scheduling:
    """Its requests, node rules and host ports. Raises for a rule that placement could not keep."""
    _refuse_rules_between_pods(pod)
    requests = {CPU: 0, **requests_of(pod)}
    scheduling = model.Scheduling(
        resources={name: quantity_text(name, amount) for name, amount in requests.items()},
        host_ports=sorted(set(_host_ports(pod))),
        tolerations=_tolerations(pod.tolerations),
    )
    for key, value in sorted(pod.nodeSelector.items()):
        scheduling.selectors.add(key=key, values=[value])
    if pod.nodeName:
        scheduling.selectors.add(key=HOSTNAME_LABEL, values=[pod.nodeName])
    for term in pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
        rules = [_selector(rule.key, rule) for rule in term.matchExpressions]
        rules += (_selector(HOSTNAME_LABEL, rule) for rule in term.matchFields)
        scheduling.any_of.add(all_of=rules)
    return scheduling


@lru_cache(maxsize=4096)
def _amount(name: str, text: str) -> int:
    return parse_rounded_up(resource_name(name), text, f"resources.{name}")


def _requested(resources: core.ResourceRequirements) -> Counter[str]:
    """A limit stands in for a request that is left out."""
    return Counter({**amounts_of(resources.limits), **amounts_of(resources.requests)})


def _host_ports(pod: core.PodSpec) -> Iterable[int]:
    for container in (*filter(is_sidecar, pod.initContainers), *pod.containers):
        for port in container.ports:
            if (number := port.hostPort or (port.containerPort if pod.hostNetwork else 0)) > 0:
                yield number


def _tolerations(tolerations: Iterable[core.Toleration]) -> Iterable[model.Toleration]:
    for one in tolerations:
        # One with a time limit lets a pod linger on a failing node. It should not start there.
        if one.effect != "PreferNoSchedule" and not one.HasField("tolerationSeconds"):
            yield model.Toleration(key=one.key, value=None if one.operator == "Exists" else one.value)


def _selector(key: str, rule: core.NodeSelectorRequirement) -> model.Selector:
    values = rule.values[:]
    match rule.operator:
        case "In" | "NotIn" if values:
            return model.Selector(key=key, values=values, negated=rule.operator == "NotIn")
        case "Exists" | "DoesNotExist" if not values:
            return model.Selector(key=key, negated=rule.operator == "DoesNotExist")
        case "Gt" if _is_one_number(values):
            return model.Selector(key=key, above=int(values[0]))
        case "Lt" if _is_one_number(values):
            return model.Selector(key=key, below=int(values[0]))
    raise InvalidInput(
        f"affinity: the rule {quoted(rule.operator)} on {quoted(key)} is malformed. Use In or NotIn with "
        "values, Exists or DoesNotExist with none, or Gt or Lt with one whole number."
    )


def _is_one_number(values: list[str]) -> bool:
    return len(values) == 1 and len(values[0]) <= _LONGEST_NUMBER and values[0].removeprefix("-").isdecimal()


def _refuse_rules_between_pods(pod: core.PodSpec) -> None:
    for name in ("podAffinity", "podAntiAffinity"):
        if getattr(pod.affinity, name).requiredDuringSchedulingIgnoredDuringExecution:
            raise InvalidInput(
                f"affinity.{name}: placement cannot keep a required rule between pods. "
                "Use node affinity, or a gang with a label that its nodes must share."
            )
    if any(rule.whenUnsatisfiable == "DoNotSchedule" for rule in pod.topologySpreadConstraints):
        raise InvalidInput("topologySpreadConstraints: placement cannot keep DoNotSchedule. Leave it out.")

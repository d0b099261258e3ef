"""Plugins that say where a job goes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from moorage_core import limits
from moorage_core.policy.arguments import resource_name
from moorage_core.policy.plugin import LARGEST_WEIGHT, InvalidInput, Plugin, Rules, argument
from moorage_core.policy.rules import Fragmentation
from moorage_core.quantities import CPU, MEMORY

_HELD = ("NodeAffinity", "NodePorts", "TaintToleration")
_ABSENT = (
    "PodAffinity",
    "NodeVolumeLimits",
    "VolumeZone",
    "PodTopologySpread",
    "VolumeBinding",
    "DynamicResourceAllocation",
)
_SCORERS = (
    "balancedresource",
    "nodeaffinity",
    "podaffinity",
    "tainttoleration",
    "imagelocality",
    "podtopologyspread",
)


class Predicates(Plugin):
    FOREIGN: ClassVar = {
        **{f"predicate.{name}Enable": (True,) for name in _HELD},
        **{f"predicate.{name}Enable": (False,) for name in _ABSENT},
        "predicate.CacheEnable": (True, False),
    }
    ALWAYS_ON: ClassVar = {"enablePredicate": "selectors, taints and ports hold under any policy"}

    def configure(self, rules: Rules) -> None:
        """Predicates hold whether or not a policy lists them."""


@dataclass
class NodeOrder(Plugin):
    FOREIGN: ClassVar = {f"{name}.weight": (0,) for name in _SCORERS}
    spread: float = argument(1.0, key="leastrequested.weight")
    pack: float = argument(0.0, key="mostrequested.weight")
    weights: Mapping[str, float] = argument({}, key="nodeorder.resources")

    def configure(self, rules: Rules) -> None:
        _add_weights(rules, self.pack - self.spread, {CPU: 1.0, MEMORY: 1.0, **self.weights}, 0.0)


@dataclass
class Binpack(Plugin):
    weight: float = argument(1.0, key="binpack.weight")
    cpu: float = argument(1.0, key="binpack.cpu")
    memory: float = argument(1.0, key="binpack.memory")
    resources: tuple[str, ...] = argument((), key="binpack.resources")
    weights: Mapping[str, float] = argument({}, key="binpack.resources")
    others: float = argument(0.0, key="binpack.others")

    def configure(self, rules: Rules) -> None:
        listed = dict.fromkeys(map(resource_name, self.resources), 1.0)
        weights = {**listed, CPU: self.cpu, MEMORY: self.memory, **self.weights}
        _add_weights(rules, self.weight, weights, self.others)


def _add_weights(rules: Rules, scale: float, weights: Mapping[str, float], others: float) -> None:
    for name in {**rules.resource_weights, **weights}:
        earlier = rules.resource_weights.get(name, rules.other_weight)
        rules.resource_weights[name] = earlier + scale * weights.get(name, others)
    rules.other_weight += scale * others


@dataclass
class MeasuredLoad(Plugin):
    weight: float = argument(10.0, key="load.weight", most=100)
    cpu: float = argument(1.0, key="load.cpu", most=100)
    memory: float = argument(1.0, key="load.memory", most=100)
    gpu: float = argument(0.0, key="load.gpu", most=100)
    above: float = argument(0.0, key="load.above", most=1)

    def configure(self, rules: Rules) -> None:
        rules.load_weights = self.weight * self.cpu, self.weight * self.memory, self.weight * self.gpu
        rules.load_floor = self.above


@dataclass
class LeastFragmentation(Plugin):
    weight: float = argument(Fragmentation.weight, key="fragmentation.weight", most=LARGEST_WEIGHT)
    scarcity: float = argument(Fragmentation.scarcity, key="fragmentation.scarcity", most=100)
    breadth: int = argument(Fragmentation.breadth, key="fragmentation.breadth", least=1, most=limits.NODES)

    def configure(self, rules: Rules) -> None:
        rules.fragmentation = Fragmentation(self.weight, self.scarcity, self.breadth)


@dataclass
class NetworkTopology(Plugin):
    FOREIGN: ClassVar = {
        "weight": (1,),
        "hypernode.binpack.cpu": (),
        "hypernode.binpack.memory": (),
        "hypernode.binpack.resources": (),
        "hypernode.binpack.normal-pod.enable": (False,),
        "hypernode.binpack.normal-pod.fading": (),
    }
    levels: tuple[str, ...] = ("rack", "block")

    def configure(self, rules: Rules) -> None:
        if not 0 < len(self.levels) <= limits.TOPOLOGY_LEVELS:
            raise InvalidInput(f"levels: name 1 to {limits.TOPOLOGY_LEVELS} node labels, tightest first.")
        rules.near = self.levels

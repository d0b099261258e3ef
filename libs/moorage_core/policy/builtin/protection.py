"""Plugins that protect running jobs, and the room that waiting ones hold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from moorage_core.policy.plugin import InvalidInput, Plugin, Rules, argument
from moorage_core.policy.rules import SECOND_US, Quarantine

if TYPE_CHECKING:
    from moorage_core.columns import Column
    from moorage_core.state import State

_CRITICAL_CLASSES = ("system-cluster-critical", "system-node-critical")


@dataclass
class Gang(Plugin):
    ALWAYS_ON: ClassVar = dict.fromkeys(
        ("enableJobReady", "enableJobPipelined"), "a gang starts whole under any policy"
    )
    start_timeout_us: int = 600 * SECOND_US
    back_off_us: int = 60 * SECOND_US

    def configure(self, rules: Rules) -> None:
        rules.start_timeout_us, rules.backoff_us = self.start_timeout_us, self.back_off_us


@dataclass
class Conformance(Plugin):
    queues: tuple[str, ...] = ("kube-system",)

    def configure(self, rules: Rules) -> None:
        rules.shields.append(self._shielded)

    def _shielded(self, state: "State", lines: slice) -> "Column":
        names, queues = state.lines.class_names.numbers, state.queues
        shielded = state.lines.preemptible[lines] & False
        for name in names.keys() & _CRITICAL_CLASSES:
            shielded |= state.lines.priority_class[lines] == names[name]
        for name in {one for top in queues.saved.keys() & self.queues for one in queues.subtree(top)}:
            shielded |= state.lines.queue[lines] == queues.names.numbers[name]
        return shielded


@dataclass
class Cooldown(Plugin):
    cooldown_time_us: int = 600 * SECOND_US

    def configure(self, rules: Rules) -> None:
        rules.cooldown_us = self.cooldown_time_us


@dataclass
class Overcommit(Plugin):
    overcommit_factor: float = argument(1.2, least=1, most=1000)

    def configure(self, rules: Rules) -> None:
        rules.overcommit = self.overcommit_factor


@dataclass
class NodeQuarantine(Plugin):
    """It holds with these defaults under any policy."""

    enabled: bool = Quarantine.enabled
    share: float = argument(Quarantine.share, most=0.5)
    probe_after_us: int = Quarantine.probe_after_us

    def configure(self, rules: Rules) -> None:
        if self.probe_after_us < SECOND_US:
            raise InvalidInput(
                "probe-after: a bad node would be given one job after another. Give 1s or more."
            )
        rules.quarantine = Quarantine(self.enabled, self.share, self.probe_after_us)

"""Plugins that say whose turn it is."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, ClassVar

from moorage_core import limits
from moorage_core.policy.plugin import InvalidInput, LineOrder, Plugin, Rules
from moorage_core.policy.rules import SECOND_US, Responsiveness

if TYPE_CHECKING:
    from moorage_core.columns import Column
    from moorage_core.state import State


class Priority(Plugin):
    ALWAYS_ON: ClassVar = {"enablePreemptable": "preempt takes only from lower classes"}

    def configure(self, rules: Rules) -> None:
        levels = {one.priority for one in rules.classes.values()}

        def by_class(state: "State", lines: slice) -> "Column":
            # Two steps a level, so that a priority from an older policy falls between its neighbours.
            priority = state.lines.class_priority[lines]
            keys: Column = 0 * priority.astype("i8")
            for level in levels:
                keys += priority < level
                keys += priority <= level
            return keys

        rules.line_orders.append(LineOrder(2 * len(levels) + 1, by_class))
        rules.line_orders.append(LineOrder(2 * limits.PRIORITY + 1, _by_job_priority))


def _by_job_priority(state: "State", lines: slice) -> "Column":
    keys: Column = limits.PRIORITY - state.lines.priority[lines].astype("i8")
    return keys


@dataclass
class Drf(Plugin):
    half_life_us: int = 0

    def configure(self, rules: Rules) -> None:
        rules.fair_share, rules.half_life_us = True, self.half_life_us


class Proportion(Plugin):
    ALWAYS_ON: ClassVar = {
        "enabledAllocatable": "caps hold under any policy",
        "enableReclaimable": "reclaim takes only from queues above their entitlement",
    }

    def configure(self, rules: Rules) -> None:
        rules.fair_share = rules.entitled_first = True


@dataclass
class Capacity(Proportion):
    FOREIGN: ClassVar = {
        "ancestorReclaimLevel": (0,),
        "capacity.DynamicResourceAllocationEnable": (False,),
        "capacity.DRAConsumableCapacityEnable": (False,),
    }
    hold_guarantees: bool = False

    def configure(self, rules: Rules) -> None:
        super().configure(rules)
        rules.hold_guarantees = self.hold_guarantees


@dataclass
class Sla(Plugin):
    sla_waiting_time_us: int = 24 * 3600 * SECOND_US

    def configure(self, rules: Rules) -> None:
        if not self.sla_waiting_time_us:
            raise InvalidInput("sla-waiting-time: 0 would make every job overdue. Give a longer time.")
        rules.sla_us = self.sla_waiting_time_us
        rules.line_orders.append(LineOrder(2, None))


class Responsive(Responsiveness, Plugin):
    def configure(self, rules: Rules) -> None:
        rules.responsiveness = Responsiveness(**asdict(self))

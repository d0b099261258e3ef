"""Volcano's switches, each of which takes one say away from a plugin."""

import copy
from collections.abc import Mapping

from moorage_core.policy.arguments import read_truth
from moorage_core.policy.document import Entry
from moorage_core.policy.plugin import Plugin
from moorage_core.policy.rules import Rules

_PROTECTION = ("shields", "cooldown_us")
# The fields of Rules that a plugin may not change once the switch is false.
_SAYS = {
    "enableJobOrder": ("line_orders", "sla_us", "responsiveness"),
    "enableQueueOrder": ("fair_share", "half_life_us", "entitled_first"),
    "enableNodeOrder": (
        "resource_weights",
        "other_weight",
        "node_costs",
        "near",
        "load_weights",
        "fragmentation",
    ),
    "enabledHyperNodeOrder": ("near",),
    "enableJobEnqueued": ("overcommit",),
    "enablePreemptable": _PROTECTION,
    "enableReclaimable": _PROTECTION,
}
_EVICTIONS = {"preempt": "enablePreemptable", "reclaim": "enableReclaimable"}
SWITCHES = (
    *_SAYS,
    "enableBestNode",
    "enableHierarchy",
    "enableJobPipelined",
    "enableJobReady",
    "enableJobStarving",
    "enablePredicate",
    "enablePreemptive",
    "enableReservedNodes",
    "enableTargetJob",
    "enableTaskOrder",
    "enabledAllocatable",
    "enabledClusterOrder",
    "enabledHyperNodeGradient",
    "enabledOverused",
    "enabledSubJobOrder",
    "enabledSubJobPipelined",
    "enabledSubJobReady",
    "enabledVictim",
)


def configure_switched(plugin: Plugin, entries: Mapping[str, Entry], rules: Rules) -> None:
    """Lets the plugin configure `rules`, and takes back what the switches among `entries` deny it."""
    off = {key: entry for key, entry in entries.items() if key in SWITCHES and not read_truth(entry)}
    for switch, entry in off.items():
        if switch in plugin.ALWAYS_ON:
            raise entry.refusal(f"{switch} cannot be false here: {plugin.ALWAYS_ON[switch]}. Remove it.")
    before = {field: copy.copy(getattr(rules, field)) for fields in _SAYS.values() for field in fields}
    plugin.configure(rules)

    # A job is protected from both kinds of eviction or from neither, so those in use must agree.
    in_use = {switch for action, switch in _EVICTIONS.items() if action in rules.actions}
    protects = any(getattr(rules, field) != before[field] for field in _PROTECTION)
    for switch, entry in off.items():
        if switch in _EVICTIONS.values() and switch not in in_use:
            continue
        if switch in in_use and protects and not in_use <= off.keys():
            raise entry.refusal(
                f"{switch}: this plugin protects from preempt and reclaim alike. "
                "Set both enablePreemptable and enableReclaimable to false, or neither."
            )
        for field in _SAYS.get(switch, ()):
            setattr(rules, field, before[field])

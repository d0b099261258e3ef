"""The plugins that come with Moorage, under Volcano's names where it has them."""

from moorage_core.policy.builtin import ordering, placement, protection
from moorage_core.policy.plugin import Plugin

BUILT_IN_PLUGINS: dict[str, type[Plugin]] = {
    "priority": ordering.Priority,
    "drf": ordering.Drf,
    "proportion": ordering.Proportion,
    "capacity": ordering.Capacity,
    "sla": ordering.Sla,
    "responsive": ordering.Responsive,
    "predicates": placement.Predicates,
    "nodeorder": placement.NodeOrder,
    "binpack": placement.Binpack,
    "fragmentation": placement.LeastFragmentation,
    "load": placement.MeasuredLoad,
    "network-topology-aware": placement.NetworkTopology,
    "gang": protection.Gang,
    "conformance": protection.Conformance,
    "cdp": protection.Cooldown,
    "cooldown": protection.Cooldown,
    "quarantine": protection.NodeQuarantine,
    "overcommit": protection.Overcommit,
}

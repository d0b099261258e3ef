"""The section `tiers`: finds each plugin, and lets it add to the rules in the file's order."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points

from moorage_core.errors import InvalidInput, quoted
from moorage_core.policy.arguments import read_arguments
from moorage_core.policy.builtin import BUILT_IN_PLUGINS
from moorage_core.policy.document import Entry
from moorage_core.policy.plugin import LARGEST_WEIGHT, Plugin
from moorage_core.policy.rules import Rules
from moorage_core.policy.switches import SWITCHES, configure_switched

ENTRY_POINT_GROUP = "moorage.plugins"
_UNSUPPORTED = (
    "deviceshare",
    "extender",
    "nodegroup",
    "numa-aware",
    "pdb",
    "rescheduling",
    "resource-strategy-fit",
    "resourcequota",
    "task-topology",
    "tdm",
    "usage",
)
# The round packs all of a line's keys into one integer.
_ORDER_SPAN = 2**48


def read_tiers(section: Entry, rules: Rules) -> None:
    lines: dict[type[Plugin], int] = {}
    for tier in section.items():
        tier.keys(("plugins",))
        for item in tier.required("plugins").items():
            entries = item.keys(("name", "arguments", *SWITCHES))
            named = item.required("name")
            with named.blamed(), _failures_refused(named.text()):
                kind = _find(named)
                if kind in lines:
                    raise InvalidInput(f"the plugin {named.text()!r} is on line {lines[kind]} too. Keep one.")
                lines[kind] = named.line
                arguments = entries["arguments"].mapping() if "arguments" in entries else {}
                _configure(named.text(), read_arguments(kind, arguments, kind.FOREIGN), entries, rules)


def _configure(name: str, plugin: Plugin, entries: dict[str, Entry], rules: Rules) -> None:
    earlier = [*rules.node_costs, *rules.shields, *rules.line_orders]
    configure_switched(plugin, entries, rules)
    _check_bounds(rules)
    if name not in BUILT_IN_PLUGINS:
        # Not at the top, so that other policies compile without NumPy.
        from moorage_core.policy.guard import guard_additions

        guard_additions(name, rules, earlier)


def _find(named: Entry) -> type[Plugin]:
    name = named.text()
    if name in BUILT_IN_PLUGINS:
        return BUILT_IN_PLUGINS[name]
    installed = entry_points(group=ENTRY_POINT_GROUP)
    named.check_among(name, {*BUILT_IN_PLUGINS, *installed.names}, "plugin", _UNSUPPORTED)
    if len(offers := sorted({point.value for point in installed.select(name=name)})) > 1:
        raise InvalidInput(f"the plugin {name!r} is both {' and '.join(offers)}. Uninstall one of them.")
    kind = installed[name].load()
    if not (isinstance(kind, type) and issubclass(kind, Plugin)):
        raise TypeError(f"{installed[name].value} is no subclass of Plugin")
    return kind


@contextmanager
def _failures_refused(name: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    # Whatever another package's code does, the scheduler must go on with the policy that it has.
    except (Exception, SystemExit) as error:
        raise InvalidInput(
            f"the plugin {quoted(name)} failed with {type(error).__name__}: {str(error)[:300]}. "
            "Mend its package, or remove it from the policy."
        ) from None


def _check_bounds(rules: Rules) -> None:
    spans = [order.span for order in rules.line_orders]
    if min(spans, default=1) < 1 or math.prod(spans) >= _ORDER_SPAN:
        raise InvalidInput(
            f"the job orders so far have the spans {spans}. Keep each positive and their product under 2**48."
        )
    for name, weight in (*rules.resource_weights.items(), ("other resources", rules.other_weight)):
        if not abs(weight) <= LARGEST_WEIGHT:
            raise InvalidInput(f"the weight of {name} comes to {weight:g}. Keep it within ±{LARGEST_WEIGHT}.")

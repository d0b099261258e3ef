"""Armada's priorities and priority classes, and Moorage's."""

import math
from collections.abc import Iterable

from moorage_core import limits
from moorage_core.errors import InvalidInput

DEFAULT_CLASS = "armada-default"
# What stands in for each, unless the policy defines a class of that name. Empty: the queue's own.
STOCK_CLASSES = {DEFAULT_CLASS: "", "armada-preemptible": "preemptible", "armada-resilient": ""}

_LOWEST = (1 << 32) - 1
# Up to here each priority keeps its own rank. The rest share what is left, on a logarithmic scale.
_EXACT = limits.PRIORITY * 9 // 10
_STEPS_PER_LOG = (limits.PRIORITY - _EXACT) / math.log(_LOWEST / _EXACT)


def rounded_priority(asked: float) -> int:
    if math.isnan(asked):
        raise InvalidInput("priority: it is not a number. Give 0 or more; lower goes first.")
    return int(min(max(asked, 0), _LOWEST) + 0.5)


def to_moorage(asked: float) -> int:
    """In Armada the lower priority goes first, and in Moorage the higher."""
    priority = rounded_priority(asked)
    return -(priority if priority <= _EXACT else _EXACT + round(math.log(priority / _EXACT) * _STEPS_PER_LOG))


def to_armada(priority: int) -> int:
    if -priority <= _EXACT:
        return -priority
    return round(_EXACT * math.exp((-priority - _EXACT) / _STEPS_PER_LOG))


def classes_meant(names: Iterable[str]) -> list[str]:
    """The classes that jobs which named one of these may have got."""
    return sorted({one for name in names for one in (name, STOCK_CLASSES.get(name, name) or "default")})

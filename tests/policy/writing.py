"""Short ways to write and compile policies."""

import pytest

from moorage_core.errors import InvalidInput
from moorage_core.policy.compile import compile_policy

ALLOCATE = "actions: allocate\n"


def with_plugins(*plugins, actions="allocate, preempt, reclaim"):
    """Each is the inside of a flow mapping, from its name on. The first is on line 4."""
    return f"actions: {actions}\ntiers:\n- plugins:\n" + "".join(f"  - {{name: {one}}}\n" for one in plugins)


def rules_of(source):
    return compile_policy(source, "p.yaml")


def refusal_of(source):
    with pytest.raises(InvalidInput) as caught:
        rules_of(source)
    return str(caught.value)

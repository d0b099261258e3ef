"""Compiles or loads the kernel, so that no real round waits for that."""

from moorage_core.policy.rules import Rules
from moorage_core.round.planner import Planner
from moorage_core.state import State


def warm_up() -> None:
    Planner(State(), Rules(), budget=1).plan()

"""Compiles or loads the kernels, so that no real round waits for that."""

import numpy as np

from moorage_core.policy.rules import Rules
from moorage_core.round.planner import Planner
from moorage_core.round.validate import validate_placements
from moorage_core.state import State


def warm_up() -> None:
    state = State()
    planner = Planner(state, Rules(), budget=1)
    planner.plan()
    assert planner.indexes
    validate_placements(state, planner.indexes, np.zeros(0, "i8"), np.zeros(0, "i4"), np.zeros(0, "u8"))

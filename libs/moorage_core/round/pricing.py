"""The part of a node's cost that changes while its layout does not: its measured load."""

import numpy as np

from moorage_core.load import WIDTH, Load
from moorage_core.policy.rules import Rules
from moorage_core.round import walk
from moorage_core.round.trial import NEVER, Trial

# Pricing sorts every node, so samples reach the round at most this often.
_EVERY_US = 1_000_000


class Pricing:
    """For one trial."""

    def __init__(self, trial: Trial, rules: Rules, load: Load) -> None:
        self._trial, self._load = trial, load
        self._is_loaded, self._priced_us = any(rules.load_weights), -NEVER
        nodes = trial.nodes
        nodes.load_weights = np.array(rules.load_weights if self._is_loaded else ()) * nodes.cost_unit
        nodes.load_floor = rules.load_floor

    def follow(self, now_us: int) -> None:
        if self._is_loaded and now_us - self._priced_us >= _EVERY_US:
            self._priced_us, nodes = now_us, self._trial.nodes
            nodes.update(load=self._load.expected(now_us), load_per_unit=self._load.fraction_per_unit())
            nodes.load_booked = nodes.used[:, :WIDTH].copy()
            self._sort()

    def _sort(self) -> None:
        t = self._trial
        walk.run(t, walk.PRICE_NODES)
        t.nodes.order[:] = np.sort(t.nodes.key)
        if "floor" in vars(t.shapes):
            # What each shape remembers of the old order is void, unless it is that nothing fits.
            searched = (t.shapes.floor != NEVER) | (t.shapes.listed > 0)
            t.shapes.seen[searched] = t.shapes.floor[searched] = t.shapes.listed[searched] = 0

"""A plugin that prefers cheap nodes, by a label such as price=2.5."""

import re
from dataclasses import dataclass

import numpy as np

from moorage_core.columns import Column
from moorage_core.policy.plugin import LARGEST_WEIGHT, Plugin, Rules, argument
from moorage_core.state import State

_PRICE = re.compile(r"\d{1,9}(\.\d+)?")


@dataclass
class Cheapest(Plugin):
    label: str = "price"
    # What the dearest node costs. With binpack's weight 1, a node's whole CPU left free costs 1.
    weight: float = argument(10.0, most=LARGEST_WEIGHT)

    def configure(self, rules: Rules) -> None:
        rules.node_costs.append(self.costs)

    def costs(self, state: State) -> Column:
        """A node without a price counts as the dearest."""
        labels = [node.labels.get(self.label, "") for node in state.nodes.described]
        prices = np.array([float(text) if _PRICE.fullmatch(text) else np.nan for text in labels])
        dearest = np.nanmax(prices, initial=0) or 1.0
        costs: Column = self.weight * np.nan_to_num(prices / dearest, nan=1.0)
        return costs

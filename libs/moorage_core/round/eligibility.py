"""Which nodes a shape may use at all, whatever is free on them."""

from collections.abc import Sequence

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import Nodes
from moorage_core.node_filters import filters, in_pool
from moorage_core.round.trial import NONE
from moorage_core.state import State
from moorage_wire import log_pb2 as log


def domains_at(nodes: Nodes, labels: Sequence[str]) -> Column:
    """Numbers the nodes by their values of all these labels; NONE for one that lacks any."""
    values = np.full((len(labels), nodes.size), NONE)
    for row, label in zip(values, labels, strict=True):
        for number, (_, bearers) in enumerate(sorted(nodes.labelled.get(label, {}).items())):
            row[list(bearers)] = number
    domains = np.unique(values, axis=1, return_inverse=True)[1].reshape(-1) if nodes.size else values[0]
    return np.where((values == NONE).any(axis=0), NONE, domains)


class Eligibility:
    """Valid for one layout of the nodes and one numbering of the shapes."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._known = 0
        self._allowed = np.zeros((0, state.nodes.size), bool)

    def allowed(self) -> Column:
        """bool[constraint, node]."""
        nodes, constraints = self._state.nodes, self._state.shapes.constraints.keys
        if len(constraints) > len(self._allowed):
            self._allowed = np.pad(
                self._allowed, ((0, len(constraints) * 5 // 4 - len(self._allowed)), (0, 0))
            )
        for number in range(self._known, len(constraints)):
            shape = log.Shape.FromString(constraints[number])
            self._allowed[number] = in_pool(nodes, shape)
            for _, passing in filters(nodes, shape):
                self._allowed[number] &= passing
        self._known = len(constraints)
        return self._allowed

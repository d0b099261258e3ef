"""Which nodes a shape may use at all, whatever is free on them."""

from collections.abc import Sequence

import numpy as np

from moorage_core.columns import Column, as_dict
from moorage_core.fleet import Nodes
from moorage_core.node_filters import filters, in_pool
from moorage_core.round.trial import NONE
from moorage_core.state import State
from moorage_core.table import regrown
from moorage_wire import log_pb2 as log

_NODES_FOLLOWED_SINGLY = 2_000
# Addresses, which take no memory until they are written.
_RESERVED_BYTES = 1 << 30


def domains_at(nodes: Nodes, labels: Sequence[str]) -> Column:
    """Numbers the nodes by their values of all these labels; NONE for one that lacks any."""
    keys, lacks_any = np.zeros(nodes.size, np.int64), np.zeros(nodes.size, bool)
    for label in labels:
        values, numbers = sorted(nodes.labelled.get(label, ())), np.zeros(nodes.size, np.int64)
        for number, value in enumerate(values, 1):
            numbers[nodes.bearers(label, value)] = number
        keys = np.unique(keys * (len(values) + 1) + numbers, return_inverse=True)[1]
        lacks_any |= numbers == 0
    return np.where(lacks_any, NONE, keys)


class Eligibility:
    def __init__(self, state: State) -> None:
        self._state, self._layouts, self._node_count = state, state.nodes.layouts, state.nodes.size
        self._store = np.zeros(0, bool)
        self._allowed = np.zeros((0, _with_spare(state.nodes.size)), bool)
        self._constraints = state.shapes.constraints
        # By constraint: labels of which a node needs one, or none.
        self._needed: list[set[tuple[str, str]]] = []

    def allowed(self) -> Column:
        """bool[constraint, node]. It goes on past the nodes with False, so that new ones seldom move it."""
        constraints = self._state.shapes.constraints.keys
        if len(constraints) > len(self._allowed):
            self._resize(len(constraints) * 5 // 4, self._allowed.shape[1])
        for number in range(len(self._needed), len(constraints)):
            shape = self._evaluate(number)
            choosy = next((one for one in shape.selectors if one.values and not one.negated), None)
            self._needed.append({(choosy.key, value) for value in choosy.values} if choosy else set())
        return self._allowed

    def follow_nodes(self) -> tuple[Column, Column]:
        """Which nodes have changed, and which constraints allow or allowed one of them."""
        if self._constraints is not self._state.shapes.constraints:
            self._follow_renumbering()
        nodes, count = self._state.nodes, len(self._needed)
        is_changed, self._layouts = nodes.layout > self._layouts, nodes.layouts
        changed, is_affected = np.flatnonzero(is_changed), np.ones(len(self._state.shapes.constraints), bool)
        known, self._node_count = changed[changed < self._node_count], nodes.size
        if self._allowed.shape[1] < nodes.size:
            self._resize(len(self._allowed), _with_spare(nodes.size))
        if known.size > _NODES_FOLLOWED_SINGLY:
            for number in range(count):
                self._evaluate(number)
            return is_changed, is_affected
        is_affected[:count] = self._allowed[:count, known].any(axis=1)
        self._allowed[np.flatnonzero(is_affected[:count])[:, None], known] = False
        if opened := changed[nodes.open[changed]].tolist():
            labels = {label for node in opened for label in as_dict(nodes.described[node].labels).items()}
            for number, needed in enumerate(self._needed):
                if not (needed and needed.isdisjoint(labels)):
                    self._evaluate(number)
                    is_affected[number] = True
        return is_changed, is_affected

    def _follow_renumbering(self) -> None:
        """Those that outlast forgetting keep their order, and come before any that are new."""
        before, self._constraints = self._constraints, self._state.shapes.constraints
        needed, self._needed, last = self._needed, [], -1
        for number, key in enumerate(self._constraints.keys):
            if not last < (earlier := before.numbers.get(key, -1)) < len(needed):
                break
            self._allowed[number], last = self._allowed[earlier], earlier
            self._needed.append(needed[earlier])

    def _evaluate(self, number: int) -> log.Shape:
        nodes = self._state.nodes
        row, self._allowed[number, nodes.size :] = self._allowed[number, : nodes.size], False
        shape = log.Shape.FromString(self._state.shapes.constraints.keys[number])
        row[:] = in_pool(nodes, shape)
        for _, passing in filters(nodes, shape):
            row &= passing
        return shape

    def _resize(self, constraints: int, width: int) -> None:
        """In place if there is room, since new memory takes ten times as long to fill."""
        before = self._allowed
        if constraints * width > self._store.size:
            stores, _ = regrown({"allowed": self._store}, 0, constraints * width, _RESERVED_BYTES)
            self._store = stores["allowed"]
        self._allowed = self._store[: constraints * width].reshape(constraints, width)
        for number in reversed(range(len(self._needed))):
            self._allowed[number, : before.shape[1]] = before[number]
            self._allowed[number, before.shape[1] :] = False


def _with_spare(nodes: int) -> int:
    return nodes + nodes // 4 + 1

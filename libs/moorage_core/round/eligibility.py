"""Which nodes a shape may use at all, whatever is free on them."""

from collections.abc import Iterator

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import Nodes
from moorage_core.state import State
from moorage_wire import log_pb2 as log


def filters(nodes: Nodes, shape: log.Shape) -> Iterator[tuple[str, Column]]:
    """For each filter, what is wrong with the nodes that it rules out, and the nodes that it lets through."""
    if shape.needs_images:
        yield "cannot run images (start a host executor with --ignore-images)", nodes.runs_images
    for selector in shape.selectors:
        by_value: dict[str, set[int]] = nodes.labelled.get(selector.key, {})
        matching = np.zeros(nodes.size, bool)
        for value in selector.values or by_value:
            matching[list(by_value.get(value, ()))] = True
        label = selector.key + ("=" if selector.values else "") + ",".join(selector.values[:5])
        label += ",..." if len(selector.values) > 5 else ""
        yield (f"with label {label}", ~matching) if selector.negated else (f"without label {label}", matching)
    for (key, value), tainted in nodes.tainted.items():
        if tainted and not any(
            toleration.key == key and (toleration.value == value or not toleration.HasField("value"))
            for toleration in shape.tolerations
        ):
            clean = np.ones(nodes.size, bool)
            clean[list(tainted)] = False
            yield f"with taint {key}{'=' if value else ''}{value}", clean


class Eligibility:
    def __init__(self, state: State) -> None:
        self._state = state
        self._version = (-1, -1)
        self._known = 0
        self._allowed = np.zeros((0, 0), bool)

    def allowed(self) -> Column:
        """bool[constraint, node], kept until the nodes change."""
        state = self._state
        nodes, constraints = state.nodes, state.shapes.constraints.keys
        if self._version != (nodes.layouts, state.renumberings):
            self._version, self._known = (nodes.layouts, state.renumberings), 0
            self._allowed = np.zeros((0, nodes.size), bool)
        if len(constraints) > len(self._allowed):
            self._allowed = np.pad(
                self._allowed, ((0, len(constraints) * 5 // 4 - len(self._allowed)), (0, 0))
            )
        for number in range(self._known, len(constraints)):
            self._allowed[number] = nodes.usable
            for _, passing in filters(nodes, log.Shape.FromString(constraints[number])):
                self._allowed[number] &= passing
        self._known = len(constraints)
        return self._allowed

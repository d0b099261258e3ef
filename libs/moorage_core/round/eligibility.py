"""Which nodes a shape may use at all, whatever is free on them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import Nodes
from moorage_core.round.trial import NONE
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}", re.ASCII)


def in_pool(nodes: Nodes, shape: log.Shape) -> Column:
    """The nodes of its pool whose executors are ready."""
    present: Column = nodes.usable & (nodes.pool == nodes.pools.numbers.get(shape.pool, NONE))
    return present


def filters(nodes: Nodes, shape: log.Shape) -> Iterator[tuple[str, Column]]:
    """For each filter, what is wrong with the nodes that it rules out, and the nodes that it lets through."""
    if shape.needs_images:
        yield "cannot run images (start a host executor with --ignore-images)", nodes.runs_images
    for selector in shape.selectors:
        yield (
            f"{'with' if selector.negated else 'without'} label {_label(selector)}",
            _matching(nodes, selector),
        )
    if shape.any_of:
        choices = [
            np.logical_and.reduce([_matching(nodes, rule) for rule in one.all_of]) for one in shape.any_of
        ]
        yield "matching none of its affinities", np.logical_or.reduce(choices)
    for (key, value), tainted in nodes.tainted.items():
        if tainted and not any(
            toleration.key == key and (toleration.value == value or not toleration.HasField("value"))
            for toleration in shape.tolerations
        ):
            clean = np.ones(nodes.size, bool)
            clean[list(tainted)] = False
            yield f"with taint {key}{'=' if value else ''}{value}", clean
    yield "cordoned", nodes.open


def domains_at(nodes: Nodes, labels: Sequence[str]) -> Column:
    """Numbers the nodes by their values of all these labels; NONE for one that lacks any."""
    values = np.full((len(labels), nodes.size), NONE)
    for row, label in zip(values, labels, strict=True):
        for number, (_, bearers) in enumerate(sorted(_bearers(nodes, label).items())):
            row[list(bearers)] = number
    domains = np.unique(values, axis=1, return_inverse=True)[1].reshape(-1) if nodes.size else values[0]
    return np.where((values == NONE).any(axis=0), NONE, domains)


def _bearers(nodes: Nodes, label: str) -> dict[str, set[int]]:
    return nodes.labelled.get(label, {})


def _matching(nodes: Nodes, selector: model.Selector) -> Column:
    by_value, matching = _bearers(nodes, selector.key), np.zeros(nodes.size, bool)
    for value in selector.values or by_value:
        if _is_within(value, selector):
            matching[list(by_value.get(value, ()))] = True
    return ~matching if selector.negated else matching


def _is_within(value: str, selector: model.Selector) -> bool:
    above, below = selector.HasField("above"), selector.HasField("below")
    if (above or below) and not _WHOLE_NUMBER.fullmatch(value):
        return False
    return not (above and int(value) <= selector.above) and not (below and int(value) >= selector.below)


def _label(selector: model.Selector) -> str:
    values = ",".join(selector.values[:5]) + (",..." if len(selector.values) > 5 else "")
    above = f">{selector.above}" if selector.HasField("above") else ""
    below = f"<{selector.below}" if selector.HasField("below") else ""
    return f"{selector.key}{'=' if selector.values else ''}{values}{above}{below}"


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

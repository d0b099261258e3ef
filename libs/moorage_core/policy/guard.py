"""Keeps the functions that another package's plugin adds to the rules from ending a round."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from moorage_core.columns import Column
from moorage_core.policy.plugin import LARGEST_WEIGHT
from moorage_core.policy.rules import DEFAULT_CLASS, LineOrder, Rules
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


@dataclass(frozen=True, eq=False)
class _Guard:
    plugin: str
    function: Callable[..., Column]
    least: int
    most: int
    # What stands in for an answer that fails. Its type is that of the answers.
    fallback: bool | int | float

    def checked(self, state: State, *lines: slice) -> Column:
        answer, size = np.asarray(self.function(state, *lines)), _size(state, *lines)
        if answer.shape != (size,):
            raise ValueError(f"it gave an array of shape {answer.shape} for {size} nodes or lines")
        if not ((self.least <= answer) & (answer <= self.most)).all():
            raise ValueError(f"it gave a value outside {self.least} to {self.most}")
        return answer.astype(type(self.fallback), casting="safe")

    def __call__(self, state: State, *lines: slice) -> Column:
        try:
            return self.checked(state, *lines)
        # Raising would end every leader in turn, and none would live to take a mended policy.
        except (Exception, SystemExit) as error:
            warnings.warn(f"The plugin {self.plugin!r} failed, and has no say: {error!r}", stacklevel=1)
            return np.full(_size(state, *lines), self.fallback)


def guard_additions(plugin: str, rules: Rules, earlier: list[object]) -> None:
    """Tries each function that is not among `earlier` on one node and one line, and lets its failure out."""
    sample, lines = _sample_state(), slice(0, 1)
    for index, cost in enumerate(rules.node_costs):
        if cost not in earlier:
            rules.node_costs[index] = guard = _Guard(plugin, cost, -LARGEST_WEIGHT, LARGEST_WEIGHT, 0.0)
            guard.checked(sample)
    for index, shield in enumerate(rules.shields):
        if shield not in earlier:
            rules.shields[index] = guard = _Guard(plugin, shield, 0, 1, fallback=True)
            guard.checked(sample, lines)
    for index, order in enumerate(rules.line_orders):
        if order.keys and order not in earlier:
            guard = _Guard(plugin, order.keys, 0, order.span - 1, 0)
            rules.line_orders[index] = LineOrder(order.span, guard)
            guard.checked(sample, lines)


def _size(state: State, lines: slice | None = None) -> int:
    return state.nodes.size if lines is None else len(range(state.lines.size)[lines])


def _sample_state() -> State:
    state = State()
    change = log.ExecutorChanged(executor="sample", state=log.EXECUTOR_READY)
    change.nodes.add(node=model.Node(name="sample", capacity={"cpu": 1000}))
    state.change_executor(change)
    terms = log.Terms(queue=DEFAULT_QUEUE, gang_size=1, gang_min=1, shape=log.Shape(requests={"cpu": 1000}))
    terms.priority_class.name = DEFAULT_CLASS
    state.line_for(terms, "sample")
    return state

"""Where free GPUs lack only CPUs or memory, a job there can trade places with a lighter one elsewhere.

Neither needs free room of its own, so this works on a cluster that has no other GPU left.
"""

from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.trial import Trial
from moorage_core.shuffle.sketch import Sketch
from moorage_core.state import State


class Trade(NamedTuple):
    # The fractions of what is lacking that it frees, summed.
    gain: float
    row: int
    partner: int


class Traders:
    """The lone jobs that may be moved."""

    def __init__(self, state: State, trial: Trial, sketch: Sketch, rows: Column) -> None:
        self._trial, self._sketch = trial, sketch
        self._rows = rows = rows[~state.in_gang(rows)]
        self._nodes, self._requests = state.jobs.node[rows], state.requests_of(rows).T.copy()
        self._constraints = state.shapes.constraint[state.lines.shape[state.jobs.line[rows]]]

    def on(self, node: int) -> list[int]:
        """One of each shape."""
        own = (row for row in self._rows[self._nodes == node].tolist() if row not in self._sketch.lifted)
        return list({self._sketch.shape_of(row): row for row in own}.values())

    def best_for(self, row: int, shape: int, nodes: Column) -> Trade:
        """With a partner on `nodes` that holds as many GPUs, so that the shape comes closer to fitting."""
        t, sketch, node = self._trial, self._sketch, self._sketch.spot_of(row).node
        own = t.shapes.demand[sketch.shape_of(row), : t.width]
        spare = sketch.room[: t.width, node] - t.shapes.demand[shape, : t.width]
        others = np.flatnonzero(self._requests[GPU_COLUMN] == own[GPU_COLUMN])
        there, gain = self._nodes[others], np.zeros(others.size)
        willing = nodes[there] & (there != node) & t.shapes.allowed[:, node][self._constraints[others]]
        for resource, left in enumerate(spare.tolist()):
            freed = own[resource] - self._requests[resource][others]
            willing &= (freed <= sketch.room[resource][there]) & (-freed <= max(0, left))
            if left < 0:
                gain += np.minimum(freed / -left, 1)
        gain *= willing & ~np.isin(self._rows[others], list(sketch.lifted))
        return Trade(gain.max(), row, int(self._rows[others[gain.argmax()]]))

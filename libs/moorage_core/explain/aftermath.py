"""The trial as the latest round left it, for as long as it is true of the state."""

from functools import cached_property

import numpy as np

from moorage_core.columns import Column
from moorage_core.jobs import holds_node
from moorage_core.round.indexes import Indexes
from moorage_core.round.planner import Planner
from moorage_core.round.trial import NONE
from moorage_core.state import State
from moorage_wire.model_pb2 import QUEUED


class Aftermath:
    """Made afresh for each question. Its grids are [column of a vector, node], as the passes go by column."""

    def __init__(self, state: State, planner: Planner, indexes: Indexes) -> None:
        self.state, self.rules = state, planner.rules
        self.trial, self.tree_index = indexes.trial, indexes.tree
        # If not, another round follows at once, and may give away what is free.
        self.is_settled = not (planner.cut_short or planner.unsettled)

    @cached_property
    def active_lines(self) -> Column:
        lines = self.trial.lines
        return lines.active[: lines.active_count]

    @cached_property
    def placed_rows(self) -> Column:
        return self.state.jobs.placed_rows()

    @cached_property
    def stopping_rows(self) -> Column:
        jobs = self.state.jobs
        return np.flatnonzero(holds_node(jobs.state) & (jobs.cause != 0))

    @cached_property
    def empty(self) -> Column:
        nodes = self.state.nodes
        empty: Column = self.unbooked + np.vstack((nodes.used.T, nodes.device_used.T))
        return empty

    @cached_property
    def unbooked(self) -> Column:
        return np.ascontiguousarray(self.trial.nodes.now.T)

    @cached_property
    def unclaimed(self) -> Column:
        """The kernels' view FOR_SHORT."""
        return self._less(self.trial.nodes.soon[self._touched])

    @cached_property
    def unreserved(self) -> Column:
        """The kernels' view FOR_LONG."""
        soon, later = self.trial.nodes.soon[self._touched], self.trial.nodes.later[self._touched]
        return self._less(np.minimum(soon, soon + later))

    def room_for(self, time_limit_us: int) -> Column:
        """What a job with this time limit, or with 0 none, may take now."""
        if not time_limit_us or not self.trial.nodes.reserved_count:
            return self.unreserved
        return np.where(time_limit_us <= self.windows_us, self.unclaimed, self.unreserved)

    @cached_property
    def windows_us(self) -> Column:
        """Per node, the longest time limit that may use its reserved room; 0 if none is reserved."""
        nodes, windows = self.trial.nodes, np.zeros(self.state.nodes.size, np.int64)
        reserved = nodes.reserved[: nodes.reserved_count]
        start_us = self.trial.holders.start_us[nodes.holder[reserved]]
        windows[reserved] = np.where(start_us, start_us - self.state.time_us, self.rules.horizon_us)
        return np.maximum(windows, 0)

    def unit_of(self, rows: Column) -> Column:
        """The rows by which their units are known."""
        first: Column = rows - self.state.jobs.member[rows] * self.state.is_essential(rows)
        return first

    def holder_of(self, unit: int) -> int:
        """Its place in Holders, or NONE."""
        holders = self.trial.holders
        found = np.flatnonzero(holders.row[: holders.count] == unit)
        return int(found[0]) if found.size else NONE

    def lineage(self, node: int) -> list[int]:
        """A node of the queue tree, and all above it."""
        return [] if node == NONE else [node, *self.lineage(int(self.trial.tree.parent[node]))]

    def under(self, owner: int) -> Column:
        """bool[node of the queue tree]: it is the owner, or lies below it."""
        tree = self.trial.tree
        inside: Column = np.arange(tree.parent.size) == owner
        for _ in range(tree.depth.max() - tree.depth[owner]):
            inside[:-1] |= inside[tree.parent[:-1]]
        return inside

    def owner_name(self, owner: int) -> str:
        name = self.tree_index.names[owner]
        return f"queue {name}" if owner < self.state.queues.size else name

    def job(self, row: int) -> int:
        return int(self.state.jobs.number[row])

    @property
    def _touched(self) -> Column:
        return self.trial.nodes.touched[: self.trial.nodes.touched_count]

    def _less(self, changes: Column) -> Column:
        grid = self.unbooked.copy()
        grid[:, self._touched] += np.minimum(changes, 0).T
        return grid


def aftermath_of(state: State, planner: Planner) -> Aftermath | None:
    """None if the state has moved on. Kernels check no bounds, so they must never see such a trial."""
    indexes = planner.indexes
    # With nothing queued, the planner sees no work however much has changed.
    if not indexes or not state.queues.jobs[:, QUEUED].any() or not indexes.is_valid(planner.rules):
        return None
    t = indexes.trial
    follows = (
        t.rows.followed == state.jobs.size and not state.changed_rows and t.tree.own_used is state.queues.used
    )
    is_latest = planner.cut_short or planner.unsettled or not planner.has_work(t.walk.now_us - 1)
    return (
        Aftermath(state, planner, indexes)
        if follows and is_latest and not planner.is_between_rounds
        else None
    )

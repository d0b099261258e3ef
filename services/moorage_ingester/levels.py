"""Changes in how much is queued, allocated and offered, from which the api draws their history."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from moorage_core.columns import I8, Column
from moorage_core.jobs import holds_node
from moorage_core.resources import DEFAULT_POOL, POOL_LABEL
from moorage_ingester.rows import LEVEL_CHANGE
from moorage_ingester.schema import sql
from moorage_ingester.submissions import TermsRows
from moorage_platform.database import HISTORY_STEPS, Connection, Level, storable
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_STEP_US = HISTORY_STEPS[0] * 1_000_000


class LevelChanges:
    def __init__(self) -> None:
        self._kinds: list[tuple[int, int, int, int]] = []
        self._columns: list[tuple[Column, Column, Column]] = []

    def add(self, time_us: int, level: Level, sign: int, jobs: Column) -> None:
        """Rows of `jobs` enter the level, or with a negative sign leave it."""
        self._kinds.append((time_us, level, sign, jobs.size))
        self._columns.append((jobs["queue_key"], jobs["terms_key"], jobs["last_id"] - jobs["id"] + 1))

    def add_by_state(self, time_us: int, sign: int, jobs: Column) -> None:
        self.add(time_us, Level.QUEUED, sign, jobs[jobs["state"] == model.QUEUED])
        self.add(time_us, Level.ALLOCATED, sign, jobs[holds_node(jobs["state"])])

    def add_nodes(self, time_us: int, sign: int, terms_keys: Sequence[int]) -> None:
        keys = np.array(terms_keys, I8)
        self._kinds.append((time_us, Level.CAPACITY, sign, keys.size))
        self._columns.append((np.zeros_like(keys), keys, np.ones_like(keys)))

    def rows(self) -> Column:
        """For the table `level_changes`, summed where they are alike."""
        if not any(kind[-1] for kind in self._kinds):
            return np.empty(0, LEVEL_CHANGE)
        kinds = np.array(self._kinds, I8)
        time_us, level, sign = kinds[:, :3].repeat(kinds[:, 3], axis=0).T
        queue_key, terms_key, count = map(np.concatenate, zip(*self._columns, strict=True))
        step, late_us = np.divmod(time_us, _STEP_US)
        keys = np.array((queue_key, terms_key, level, step))
        # Any order will do that brings equal keys together, and one sort costs less than four.
        order = (queue_key ^ terms_key ^ (step * len(Level) + level)).argsort()
        keys, change = keys[:, order], (sign * count)[order]
        starts = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)).nonzero()[0]
        rows = np.empty(starts.size, LEVEL_CHANGE)
        rows["queue_key"], rows["terms_key"], rows["level"], rows["start"] = keys[:, starts]
        rows["start"] *= HISTORY_STEPS[0]
        rows["change"] = np.add.reduceat(change, starts)
        rows["lateness"] = np.add.reduceat(change * (late_us[order] / 1e6), starts)
        return rows


async def save_nodes(
    connection: Connection,
    changes: Sequence[tuple[int, log.ExecutorChanged]],
    terms: TermsRows,
    levels: LevelChanges,
) -> None:
    """Adds to `terms` and `levels` what the executors' changes, each with its time, do to the capacity."""
    # By executor and number: the name, the terms' key, whether it is removed, and whether it counts.
    nodes: defaultdict[str, dict[int, tuple[str, int, bool, bool]]] = defaultdict(dict)
    executors = list({storable(change.executor) for _, change in changes})
    for number, executor, *rest in await connection.fetch(sql("nodes_of"), executors):
        nodes[executor][number] = tuple(rest)
    changed = {}
    for time_us, change in changes:
        own = nodes[executor := storable(change.executor)]
        after = {number: node[:3] for number, node in own.items()}
        for entry in change.nodes:
            pool = entry.node.labels.get(POOL_LABEL) or DEFAULT_POOL
            key = terms.key_of(log.Terms(shape=log.Shape(requests=entry.node.capacity, pool=pool)))
            after[entry.number] = storable(entry.node.name), key, entry.removed
        entering, leaving = [], []
        for number, (name, key, removed) in after.items():
            node = name, key, removed, not removed and change.state != log.EXECUTOR_LOST
            if node != (before := own.get(number)):
                leaving += [before[1]] if before and before[3] else []
                entering += [key] * node[3]
                own[number], changed[number] = node, (number, executor, *node)
        levels.add_nodes(time_us, -1, leaving)
        levels.add_nodes(time_us, 1, entering)
    if changed:
        await connection.execute(sql("save_nodes"), *zip(*changed.values(), strict=True))

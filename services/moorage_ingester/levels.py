"""Changes in how much is queued, allocated and offered, from which the api draws their history."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from moorage_core.columns import I8, Column
from moorage_core.jobs import holds_node
from moorage_core.resources import DEFAULT_POOL, POOL_LABEL
from moorage_ingester.schema import sql
from moorage_ingester.submissions import TermsRows
from moorage_platform.database import HISTORY_STEPS, Connection, Level, storable
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_STEP_US = HISTORY_STEPS[0] * 1_000_000
_ROWS_NOT_SUMMED = 16
_JOB_COLUMNS = ("queue_key", "terms_key", "id", "last_id")

# When, in which level, and whether they enter it (1) or leave it (-1).
Passage = tuple[int, Level, int]


class LevelChanges:
    def __init__(self) -> None:
        self._passages: list[Passage] = []
        self._lengths: list[int] = []
        # Queue keys, terms keys and counts.
        self._columns: list[tuple[Column, Column, Column]] = []

    def add(self, passages: Sequence[Passage], rows: Sequence[Column], jobs: Column) -> None:
        """For each passage, the rows of `jobs` that make it."""
        if passages:
            self._passages += passages
            self._lengths += map(len, rows)
            every = np.concatenate(rows)
            queue_key, terms_key, low, high = (jobs[name][every] for name in _JOB_COLUMNS)
            self._columns.append((queue_key, terms_key, high - low + 1))

    def add_by_state(self, time_us: int, sign: int, jobs: Column) -> None:
        masks = jobs["state"] == model.QUEUED, holds_node(jobs["state"])
        passages = (time_us, Level.QUEUED, sign), (time_us, Level.ALLOCATED, sign)
        self.add(passages, list(map(np.flatnonzero, masks)), jobs)

    def add_nodes(self, time_us: int, sign: int, terms_keys: Sequence[int]) -> None:
        keys = np.array(terms_keys, I8)
        self._passages.append((time_us, Level.CAPACITY, sign))
        self._lengths.append(keys.size)
        self._columns.append((np.zeros_like(keys), keys, np.ones_like(keys)))

    def columns(self) -> list[list[float]]:
        """Of the table `level_changes`, as append.sql takes them."""
        if not any(self._lengths):
            return [[]] * 6
        time_us, level, sign = np.array(self._passages, I8).repeat(self._lengths, axis=0).T
        queue_key, terms_key, count = map(np.concatenate, zip(*self._columns, strict=True))
        late_us, change = time_us % _STEP_US, sign * count
        keys = np.array((queue_key, terms_key, level, (time_us - late_us) // 1_000_000))
        lateness = change * (late_us / 1e6)
        if change.size > _ROWS_NOT_SUMMED:
            # Any order will do that brings equal keys together, and one sort costs less than four.
            order = (queue_key ^ terms_key ^ (keys[3] + level)).argsort()
            keys = keys[:, order]
            starts = np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)).nonzero()[0]
            keys = keys[:, starts]
            change, lateness = (np.add.reduceat(each[order], starts) for each in (change, lateness))
        return [*keys.tolist(), change.tolist(), lateness.tolist()]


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

"""Finds the first jobs in an order, block by block."""

import heapq
from collections.abc import AsyncIterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from moorage_api.search.blocks import Block, Group, runs_of
from moorage_api.search.cursors import Cursor
from moorage_api.search.matching import Filter
from moorage_core.columns import I8, Column
from moorage_core.errors import InvalidInput
from moorage_platform.clock import now_us
from moorage_platform.text_columns import Texts
from moorage_wire import api_pb2 as api

_TEXT_COLUMNS: dict[int, str] = {
    api.BY_NAME: "title",
    api.BY_QUEUE: "queue",
    api.BY_SET: "job_set",
    api.BY_USER: "user",
}
_BY_TIME = (api.BY_STARTED, api.BY_ENDED, api.BY_RUN_TIME)
_NUMBER_COLUMNS: dict[int, str] = {
    api.BY_STATE: "state",
    api.BY_STARTED: "started_us",
    api.BY_ENDED: "ended_us",
}
# Each keeps its block in memory until it is merged.
_BLOCKS_PER_MERGE = 64


class Placed(NamedTuple):
    value: Any
    job: int
    group: Group | None = None


class Order:
    """Within a block it works on keys that always descend: in an ascending order, the negated values."""

    def __init__(self, request: api.ListJobsRequest) -> None:
        if request.order not in api.JobOrder.values():
            raise InvalidInput(f"order: {request.order} is no order. Use one of JobOrder.")
        self.by, self.ascending, self._fold = request.order, request.ascending, request.fold
        self.after = Cursor.read(request.cursor, self.by, self.ascending, of_text=self.by in _TEXT_COLUMNS)
        self._now_us = self.after.now_us if self.after else now_us()
        self._sign = -1 if self.ascending else 1

    def cursor_after(self, last: Placed) -> str:
        return str(Cursor(self.by, self.ascending, last.value, last.job, self._now_us))

    async def first(self, blocks: AsyncIterable[Block], wanted: Filter, limit: int) -> list[Placed]:
        """`blocks` come by job number, in this order's direction."""
        found: list[Placed] = []
        pending: list[Iterator[Placed]] = []
        async for stored in blocks:
            block, rows = wanted.rows(stored)
            if not rows.size:
                continue
            pending.append(self._first_of(block, rows, limit))
            if self.by == api.BY_NUMBER:
                found += islice(pending.pop(), limit - len(found))
                if len(found) == limit:
                    break
            elif len(pending) == _BLOCKS_PER_MERGE:
                found, pending = self._merged([iter(found), *pending], limit), []
        return self._merged([iter(found), *pending], limit)

    def _merged(self, parts: list[Iterator[Placed]], limit: int) -> list[Placed]:
        return list(islice(heapq.merge(*parts, reverse=not self.ascending), limit))

    def _first_of(self, block: Block, rows: Column, limit: int) -> Iterator[Placed]:
        # From here on, of two rows with the same key the later one goes first.
        rows = rows[:: self._sign]
        keys = self._values(block, rows) * self._sign
        if self._fold:
            best = _best_of_each(block.specs.group_first.take(block.spec_rows.take(rows)), keys)
            rows, keys = rows[best], keys[best]
        if self.after:
            later = np.flatnonzero(self._is_later(block, rows, keys, self.after))
            rows, keys = rows[later], keys[later]
        chosen = highest(keys, limit)
        return self._each_job(block, rows[chosen], keys[chosen] * self._sign)

    def _values(self, block: Block, rows: Column) -> Column:
        states = block.folded_states() if self._fold and self.by in _BY_TIME else block.states
        if texts := self._texts(block):
            return texts.codes.take(block.spec_rows.take(rows)).astype(I8)
        if name := _NUMBER_COLUMNS.get(self.by):
            values: Column = getattr(states, name).take(rows)
            return values.astype(I8, copy=False)
        if self.by == api.BY_RUN_TIME:
            started, ended = states.started_us.take(rows), states.ended_us.take(rows)
            return np.where(
                started > 0, np.maximum(np.where(ended > 0, ended, self._now_us) - started, 0), -1
            )
        return np.zeros(rows.size, I8)

    def _texts(self, block: Block) -> Texts | None:
        return getattr(block.specs, _TEXT_COLUMNS[self.by]) if self.by in _TEXT_COLUMNS else None

    def _is_later(self, block: Block, rows: Column, keys: Column, after: Cursor) -> Column:
        """Whether each row has a job that follows the cursor."""
        if texts := self._texts(block):
            equal = texts.words.equal_to(str(after.value))
        else:
            equal = range(int(after.value), int(after.value) + 1)
        low, high = (1 - equal.stop, 1 - equal.start) if self.ascending else (equal.start, equal.stop)
        # A folded row is the first job that it has in the order, and another row reaches to its last.
        jobs = (block.states.last if self.ascending != self._fold else block.states.first).take(rows)
        job = after.job - block.base
        is_later: Column = (keys < low) | ((keys < high) & (jobs > job if self.ascending else jobs < job))
        return is_later

    def _each_job(self, block: Block, rows: Column, values: Column) -> Iterator[Placed]:
        texts, states, after = self._texts(block), block.states, self.after
        for row, code in zip(rows, values, strict=True):
            value = texts.words[code] if texts else int(code)
            low, high = block.base + int(states.first[row]), block.base + int(states.last[row])
            if self._fold:
                yield Placed(value, low if self.ascending else high, block.group(row))
                continue
            if after and value == after.value:
                low, high = (
                    (max(low, after.job + 1), high) if self.ascending else (low, min(high, after.job - 1))
                )
            for job in range(low, high + 1)[:: -self._sign]:
                yield Placed(value, job)


def highest(keys: Column, limit: int) -> Column:
    """The places of the highest keys, in descending order. Of equal ones, the later comes first."""
    if keys.size <= limit:
        return keys.argsort(kind="stable")[::-1]
    least = np.partition(keys, -limit)[-limit]
    above = np.flatnonzero(keys > least)
    chosen = np.concatenate((np.flatnonzero(keys == least)[above.size - limit :], above))
    return chosen[keys[chosen].argsort(kind="stable")[::-1]]


def _best_of_each(groups: Column, keys: Column) -> Column | slice:
    """The place of each group's highest key, the last if several have it. A group's places are neighbours."""
    members, starts = runs_of(groups)
    if not members.size:
        return slice(None)
    own, is_kept = keys[members], np.ones(groups.size, bool)
    best = np.maximum.reduceat(own, starts).repeat(np.diff(starts, append=members.size))
    is_kept[members] = False
    is_kept[np.maximum.reduceat(np.where(own == best, members, 0), starts)] = True
    return np.flatnonzero(is_kept)

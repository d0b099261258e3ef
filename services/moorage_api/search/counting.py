"""Counts jobs by state, for each queue, set, user, state or value of a label."""

import heapq
from collections.abc import AsyncIterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from moorage_api.search.blocks import STATE_COLUMNS, Block, state_counts
from moorage_api.search.cursors import Cursor
from moorage_api.search.matching import Filter, values_of
from moorage_api.search.ordering import highest
from moorage_core import limits
from moorage_core.columns import I4, I8, Column, expand_ranges
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.names import check_text
from moorage_platform.text_columns import Words
from moorage_wire import api_pb2 as api

_LABEL = "label:"
_TEXT_COLUMNS = {"queue": "queue", "set": "job_set", "user": "user"}
# Each state's code is its number.
_STATES = Words.of(["", *map(str, range(1, STATE_COLUMNS))])
# In each block, which takes about 200 KiB.
_REMEMBERED_VALUES = 4_000


class _Part(NamedTuple):
    """A row for each value that the matching jobs of one block have."""

    words: Words
    codes: Column
    # By state, then by value.
    counts: Column
    jobs: Column
    newest: Column


class Tally:
    def __init__(self, request: api.CountJobsRequest) -> None:
        self._by, self._order, self._ascending = request.by, request.order, request.ascending
        check_text(self._by, "by", limits.JOB_SET_LENGTH)
        self._key = self._by.removeprefix(_LABEL) if self._by.startswith(_LABEL) else ""
        if "=" in self._key or not (self._key or self._by in ("", "state", *_TEXT_COLUMNS)):
            raise InvalidInput(
                f"by: cannot count by {quoted(self._by)}. Use queue, set, user, state or label:KEY."
            )
        if self._order not in api.CountOrder.values():
            raise InvalidInput(f"order: {self._order} is no order. Use one of CountOrder.")
        self._after = Cursor.read(
            request.cursor, self._order, self._ascending, self._order == api.COUNTS_BY_VALUE
        )
        self._parts: list[_Part] = []

    async def page(self, blocks: AsyncIterable[Block], wanted: Filter, limit: int) -> api.CountJobsResponse:
        total, held = np.zeros(STATE_COLUMNS), 0
        async for block in blocks:
            by_state, part = self._remembered(block, wanted)
            total += by_state
            if part:
                self._parts.append(part)
                if (held := held + part.codes.size) > limits.COUNTED_VALUES:
                    raise LimitExceeded("by: these jobs have too many values to count. Add a filter.")
        response = api.CountJobsResponse(total=state_counts(total))
        if self._parts:
            self._fill(response, limit)
        return response

    def _remembered(self, stored: Block, wanted: Filter) -> tuple[Column, _Part | None]:
        known, key = stored.counted, (self._by, wanted.identity_in(stored))
        counted: tuple[Column, _Part | None] | None = known.get(key)
        if counted is None:
            block, rows = wanted.rows(stored)
            state, sizes = block.states.state.take(rows), block.sizes(rows)
            part = self._count(block, rows, state, sizes) if self._by and rows.size else None
            counted = np.bincount(state, sizes, STATE_COLUMNS), part
            if _weight(part) <= _REMEMBERED_VALUES // 4:
                if sum(_weight(other) for _, other in known.values()) > _REMEMBERED_VALUES:
                    known.clear()
                known[key] = counted
        return counted

    def _count(self, block: Block, rows: Column, state: Column, sizes: Column) -> _Part:
        words, codes = (_STATES, state) if self._by == "state" else self._codes(block, rows)
        newest = np.full(len(words), -1, I4)
        np.maximum.at(newest, codes := codes.astype(I8), block.states.last.take(rows))
        present = np.flatnonzero(newest >= 0)
        place = np.empty(len(words), I8)
        place[present] = np.arange(present.size)
        counts = np.zeros((STATE_COLUMNS, present.size), I4)
        np.add.at(counts.reshape(-1), state.astype(I8) * present.size + place.take(codes), sizes)
        return _Part(
            words, present, counts, counts.sum(axis=0, dtype=I4), newest[present].astype(I8) + block.base
        )

    def _codes(self, block: Block, rows: Column) -> tuple[Words, Column]:
        specs = block.specs
        if self._key:
            words, codes = specs.label.words, np.zeros(specs.first.size, specs.label.codes.dtype)
            own = np.flatnonzero(specs.label.among(values_of(words, self._key)))
            codes[specs.labelled.take(own)] = specs.label.codes.take(own)
        else:
            codes, words = getattr(specs, _TEXT_COLUMNS[self._by])
        return words, codes.take(block.spec_rows.take(rows))

    def _fill(self, response: api.CountJobsResponse, limit: int) -> None:
        """An entry is a value in one part. Entries are numbered across the parts."""
        parts = self._parts
        hashes = np.concatenate([part.words.hashes.take(part.codes) for part in parts])
        entries = hashes.argsort()
        hashes = hashes.take(entries)
        starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
        jobs = np.add.reduceat(np.concatenate([part.jobs for part in parts]).take(entries), starts, dtype=I8)
        newest = np.maximum.reduceat(np.concatenate([part.newest for part in parts]).take(entries), starts)
        if self._order == api.COUNTS_BY_VALUE:
            chosen = hashes[starts].searchsorted(np.fromiter(map(hash, self._first_words(limit + 1)), I8))
        else:
            chosen = self._first_values(
                jobs if self._order == api.COUNTS_BY_JOBS else newest, newest, limit + 1
            )

        response.values, size = starts.size, 0
        described = self._describe(entries, np.append(starts, entries.size), chosen[:limit])
        for value, (word, counts) in zip(chosen.tolist(), described, strict=False):
            count = response.counts.add(value=self._shown(word), states=counts, newest_job=int(newest[value]))
            if (size := size + count.ByteSize()) > limits.RESPONSE_BYTES - 100 * limits.KIB:
                break
        if len(response.counts) < chosen.size:
            last = {api.COUNTS_BY_JOBS: counts.total, api.COUNTS_BY_NEWEST: count.newest_job}.get(
                self._order, word
            )
            response.next_cursor = str(Cursor(self._order, self._ascending, last, count.newest_job))

    def _first_words(self, limit: int) -> list[str]:
        def words_of(part: _Part) -> Iterator[str]:
            codes = part.codes
            if self._after:
                equal = part.words.equal_to(str(self._after.value))
                codes = codes[codes >= equal.stop] if self._ascending else codes[codes < equal.start]
            return map(part.words.__getitem__, codes if self._ascending else codes[::-1])

        merged = heapq.merge(*map(words_of, self._parts), reverse=not self._ascending)
        return [word for word, _ in islice(groupby(merged), limit)]

    def _first_values(self, amounts: Column, newest: Column, limit: int) -> Column:
        """Of equal amounts, the newest job decides. No two values have the same."""
        sign = -1 if self._ascending else 1
        keys, ties, left = amounts * sign, newest * sign, np.arange(amounts.size)
        if self._after:
            key, tie = int(self._after.value) * sign, self._after.job * sign
            left = np.flatnonzero((keys < key) | ((keys == key) & (ties < tie)))
            keys = keys[left]
        if left.size > limit:
            least = np.partition(keys, -limit)[-limit]
            above, equal = left[keys > least], left[keys == least]
            left = np.concatenate((above, equal[highest(ties[equal], limit - above.size)]))
        return left[np.lexsort((ties[left], amounts[left] * sign))[::-1]]

    def _describe(
        self, entries: Column, bounds: Column, values: Column
    ) -> Iterator[tuple[str, api.StateCounts]]:
        lengths = bounds[values + 1] - bounds[values]
        own, owner = entries[expand_ranges(bounds[values], lengths)], np.arange(values.size).repeat(lengths)
        offsets = np.cumsum([0, *(part.codes.size for part in self._parts)])
        in_part = offsets.searchsorted(own, "right") - 1
        counts = np.zeros((STATE_COLUMNS, values.size), I8)
        for index in np.unique(in_part).tolist():
            here = np.flatnonzero(in_part == index)
            counts[:, owner[here]] += self._parts[index].counts[:, own[here] - offsets[index]]
        for value, at in enumerate(lengths.cumsum() - 1):
            part = self._parts[in_part[at]]
            yield part.words[part.codes[own[at] - offsets[in_part[at]]]], state_counts(counts[:, value])

    def _shown(self, word: str) -> str | None:
        if self._by == "state":
            return STATE_NAMES[int(word)]
        return word.removeprefix(f"{self._key}=" if self._key else "") if word else None


def _weight(part: _Part | None) -> int:
    """The memory that a block's count takes, in values."""
    return 20 + (part.codes.size if part else 0)

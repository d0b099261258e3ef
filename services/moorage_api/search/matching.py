"""Which jobs of a block a query means."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, reduce

import msgspec
import numpy as np

from moorage_api.connections import with_queues_below
from moorage_api.search.blocks import STATE_COLUMNS, Block, Outline
from moorage_core import limits
from moorage_core.columns import I8, Column, in_ranges
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.names import check_text
from moorage_core.references import is_name, parse_range
from moorage_platform.auth import caller
from moorage_platform.database import storable
from moorage_platform.job_slices import Specs
from moorage_platform.text_columns import Words
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model


def check_query(query: api.JobQuery) -> None:
    for field in ("queue", "job_set", "user", "executor", "node"):
        check_text(getattr(query, field), field, limits.JOB_SET_LENGTH)
    if unknown := set(query.states) - STATE_NAMES.keys():
        raise InvalidInput(f"states: {min(unknown)} is no job state. Use {', '.join(STATE_NAMES.values())}.")
    if len(query.labels) > limits.LABELS:
        raise LimitExceeded(f"labels: {len(query.labels)} are too many. Give at most {limits.LABELS}.")
    for term in query.labels:
        check_text(term, "labels", limits.JOB_SET_LENGTH)
        key, has_value, _ = term.partition("=")
        if not key.removeprefix("!") or (has_value and "!" in key):
            raise InvalidInput(f"labels: cannot read {quoted(term)}. Write KEY=VALUE, KEY or !KEY.")
    check_text(" ".join(query.search.split()), "search", limits.SEARCH_LENGTH)
    if len(query.search.split()) > limits.SEARCH_WORDS:
        raise LimitExceeded(f"search: it has too many words. Give at most {limits.SEARCH_WORDS}.")
    if query.until_us and query.until_us <= query.since_us:
        raise InvalidInput("since: the window is empty. Give a start that is before its end.")


class Filter:
    """A query as the caller asks it. It never matches a job that the caller may not watch."""

    def __init__(
        self, query: api.JobQuery, bounds: tuple[list[int], list[int]], nodes: Sequence[int] | None
    ) -> None:
        """`bounds` end the ranges that stand for `query.jobs`. `nodes` stand for its node and executor."""
        self._query, self._nodes = query, nodes
        self._lows, self._highs = np.array(bounds, I8)
        self._texts = {"user": query.user} if query.user else {}
        self._texts |= {"job_set": query.job_set} if query.HasField("job_set") else {}
        self._window = range(query.since_us, query.until_us or 1 << 62)
        words = {word: _jobs_meant_by(word) for word in query.search.casefold().split()}
        self._words = [word for word, jobs in words.items() if not jobs]
        self._numbers = {word: jobs for word, jobs in words.items() if jobs}
        self._cuts = np.array([end for jobs in self._numbers.values() for end in (jobs.start, jobs.stop)], I8)
        asking = caller.get()
        self._queues = np.fromiter(map(hash, with_queues_below(query.queue)), I8)
        self._own = storable(asking.name)
        self._watched = None
        if not asking.everywhere(model.VERB_WATCH):
            self._watched = np.fromiter(map(hash, asking.queues_with(model.VERB_WATCH)), I8)

    def identity_in(self, block: Block) -> Hashable:
        """The same for filters that mean the same jobs of the block, even if their windows differ."""
        times = block.submitted_us
        return self._digest, range(max(times.start, self._window.start), min(times.stop, self._window.stop))

    @cached_property
    def _digest(self) -> bytes:
        query = self._query
        viewer = None if self._watched is None else (self._own, np.sort(self._watched).tobytes())
        asked = (
            self._texts,
            self._queues.tobytes(),
            query.states[:],
            query.labels[:],
            query.search,
            self._nodes,
        )
        return hashlib.sha256(
            msgspec.msgpack.encode((viewer, asked, self._lows.tobytes(), self._highs.tobytes()))
        ).digest()

    def reaches(self, jobs: range) -> bool:
        """Whether any of its ranges has some of these numbers."""
        at = self._highs.searchsorted(jobs.start)
        return bool(at < self._lows.size and int(self._lows[at]) < jobs.stop)

    def rules_out(self, outline: Outline) -> bool:
        query, times = self._query, outline.submitted_us
        needed = [*self._texts.values(), *(term for term in query.labels if "=" in term)]
        return (
            any(hash(word) not in outline.hashes for word in needed)
            or (bool(query.queue) and not np.isin(outline.hashes, self._queues).any())
            or (bool(query.states) and outline.states.isdisjoint(query.states))
            or max(times.start, self._window.start) >= min(times.stop, self._window.stop)
        )

    def rows(self, block: Block) -> tuple[Block, Column]:
        """The block, cut so that each row matches wholly or not at all, and the rows that do."""
        of_specs = None
        for mask in self._spec_masks(block.specs):
            if not (of_specs := mask if of_specs is None else of_specs & mask).any():
                return block, np.empty(0, I8)
        lows, highs = self._ranges_in(block)
        block = block.cut_before(np.concatenate((lows, highs + 1, self._cuts)))
        masks = list(self._state_masks(block, lows - block.base, highs - block.base))
        masks += [] if of_specs is None else [of_specs.take(block.spec_rows)]
        return block, np.flatnonzero(reduce(np.logical_and, masks)) if masks else np.arange(
            block.states.first.size
        )

    def _ranges_in(self, block: Block) -> tuple[Column, Column]:
        first, last = block.base + int(block.states.first[0]), block.base + int(block.states.last[-1])
        own = slice(self._highs.searchsorted(first), self._lows.searchsorted(last, "right"))
        return self._lows[own], self._highs[own]

    def _spec_masks(self, specs: Specs) -> Iterator[Column]:
        if self._query.queue:
            yield _in_queues(specs, self._queues)
        for name, word in self._texts.items():
            texts = getattr(specs, name)
            yield texts.among(texts.words.equal_to(word))
        if self._query.since_us or self._query.until_us:
            yield (specs.submitted_us >= self._window.start) & (specs.submitted_us < self._window.stop)
        for term in self._query.labels:
            words, key = specs.label.words, term.removeprefix("!")
            codes = words.equal_to(term) if "=" in term else values_of(words, key)
            has = np.zeros(specs.first.size, bool)
            has[specs.labelled[specs.label.among(codes).nonzero()]] = True
            yield has if key == term else ~has
        if self._watched is not None:
            yield _in_queues(specs, self._watched) | specs.user.among(specs.user.words.equal_to(self._own))
        if self._words:
            yield specs.title.words.containing(self._words).take(specs.title.codes)

    def _state_masks(self, block: Block, lows: Column, highs: Column) -> Iterator[Column]:
        states, title = block.states, block.specs.title
        if not (lows.size == 1 and lows[0] <= states.first[0] and states.last[-1] <= highs[0]):
            yield in_ranges(states.first, lows, highs - lows + 1)
        if wanted := self._query.states[:]:
            yield np.bincount(wanted, minlength=STATE_COLUMNS).astype(bool).take(states.state)
        if self._nodes is not None:
            yield np.isin(states.node, self._nodes)
        for word, jobs in self._numbers.items():
            found = title.words.containing([word]).take(title.codes).take(block.spec_rows)
            yield found | (
                (states.first >= jobs.start - block.base) & (states.first < jobs.stop - block.base)
            )


def values_of(labels: Words, key: str) -> range:
    """The codes of the labels with this key."""
    return labels.between(f"{key}=", f"{key}>")


def _in_queues(specs: Specs, hashes: Column) -> Column:
    return np.isin(specs.queue.words.hashes, hashes).take(specs.queue.codes)


def _jobs_meant_by(word: str) -> range:
    """A number, or the id of a gang or a sweep."""
    try:
        first, count = (0, 0) if is_name(word) else parse_range(word)
    except InvalidInput:
        return range(0)
    return range(first, first + count)

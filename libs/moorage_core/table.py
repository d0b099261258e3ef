"""A growable struct of NumPy arrays, and interning of names to its rows."""

import math
import mmap
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from moorage_core.columns import Column

K = TypeVar("K", bound=Hashable)

BLOCK_ROWS = 1 << 16

_FEW_ROWS = 48
_MAPPED_BYTES = 1 << 18
# From here on an array is mapped in huge pages, which fill several times as fast.
_HUGE_FROM_BYTES = 4 << 20
# Copying more rows than this would hold up the scheduler.
_COPIED_ROWS = 1 << 16


class Table:
    """Each entry of COLUMNS or MATRICES is an attribute with exactly `size` rows, zero until written."""

    COLUMNS: ClassVar[dict[str, str]] = {}
    # Name to type and starting width.
    MATRICES: ClassVar[dict[str, tuple[str, int]]] = {}
    # As in `regrown`.
    RESERVED_ROWS: ClassVar = 0

    def __init__(self) -> None:
        self.size = self._capacity = 0
        # The arrays with their spare rows. They are replaced only when the table outgrows them.
        self.stores: dict[str, Column] = {name: np.zeros(0, kind) for name, kind in self.COLUMNS.items()}
        self.stores |= {name: np.zeros((0, width), kind) for name, (kind, width) in self.MATRICES.items()}
        self.extend(0)

    def extend(self, count: int) -> slice:
        """Adds rows and returns where they are. Arrays taken from the table before are stale afterwards."""
        start = self.size
        self.size = size = start + count
        if size > self._capacity:
            self.stores, self._capacity = regrown(self.stores, start, size, self.RESERVED_ROWS)
        vars(self).update({name: store[:size] for name, store in self.stores.items()})
        return slice(start, size)

    def widen(self, name: str, width: int) -> None:
        self.set_width(name, max(width, self.stores[name].shape[1]))

    def set_width(self, name: str, width: int) -> None:
        if width != (before := self.stores[name].shape[1]):
            self.arrange(name, [column if column < before else None for column in range(width)])

    def arrange(self, name: str, sources: list[int | None]) -> None:
        """Gives a matrix these of its columns, and for each None an empty one."""
        before, self.stores[name] = (
            self.stores[name],
            np.zeros((self._capacity, len(sources)), self.stores[name].dtype),
        )
        for column, source in enumerate(sources):
            if source is not None:
                self.stores[name][: self.size, column] = before[: self.size, source]
        self.extend(0)

    def rows_where(self, test: Callable[[slice], Column]) -> Column:
        """`test` is given a block of rows at a time."""
        found = [block.start + test(block).nonzero()[0] for block in blocks_of(self.size)]
        return np.concatenate(found) if found else np.zeros(0, np.int64)

    def keep(self, rows: Column) -> None:
        """The rows are ascending. Arrays taken from the table before may hold anything afterwards."""
        if self._capacity == self.RESERVED_ROWS > 0 and sys.platform == "linux":
            self._close_up(rows)
            return
        stores, self._capacity = regrown(self.stores, 0, len(rows), self.RESERVED_ROWS)
        self.size = len(rows)
        for name, store in stores.items():
            # One at a time, so that the table is never in memory twice. Only "raise" would buffer.
            vars(self).pop(name).take(rows, axis=0, out=store[: self.size], mode="clip")
            self.stores[name] = store
        self.extend(0)

    def _close_up(self, rows: Column) -> None:
        """In place, since new memory takes several times as long to fill."""
        for block in blocks_of(len(rows)):
            sources = rows[block]
            first, stop = int(sources[0]), int(sources[-1]) + 1
            if stop == block.stop:
                continue
            is_run = stop - first == len(sources)
            for store in self.stores.values():
                store[block] = store[first:stop] if is_run else store.take(sources, axis=0, mode="clip")
        for store in self.stores.values():
            _clear(store, len(rows), self.size)
        self.size = len(rows)
        self.extend(0)


def regrown(
    stores: Mapping[str, Column], used: int, size: int, reserved: int
) -> tuple[dict[str, Column], int]:
    """Copies with room for `size` rows and more, and their length.

    Large ones get addresses for `reserved` rows at once, which take no memory until they are written.
    """
    if _COPIED_ROWS < size <= reserved:
        with suppress(OSError):  # The kernel may refuse to promise so much.
            return {name: _copied(store, used, reserved) for name, store in stores.items()}, reserved
    capacity = 2 * size + 16
    return {name: _copied(store, used, capacity) for name, store in stores.items()}, capacity


def _copied(store: Column, used: int, capacity: int) -> Column:
    """A large one is mapped afresh, so that its spare rows take no memory, nor the old one."""
    shape = (capacity, *store.shape[1:])
    if (size := math.prod(shape) * store.itemsize) < _MAPPED_BYTES:
        grown = np.zeros(shape, store.dtype)
    else:
        mapped = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        if size > _HUGE_FROM_BYTES:
            with suppress(OSError, AttributeError):  # Not every system has them.
                mapped.madvise(mmap.MADV_HUGEPAGE, _HUGE_FROM_BYTES)
        grown = np.frombuffer(mapped, store.dtype).reshape(shape)
    grown[:used] = store[:used]
    return grown


def make_resident(column: Column) -> None:
    """Has the system supply its memory now. It changes nothing."""
    column[:: mmap.PAGESIZE // column.itemsize] += 0


def _clear(store: Column, start: int, used: int) -> None:
    """Zeroes a mapped store from `start` on. Linux does so for the whole pages that it is given back."""
    octets, row_bytes = store.reshape(-1).view(np.uint8), store.strides[0]
    page = -(-start * row_bytes // mmap.PAGESIZE) * mmap.PAGESIZE
    octets[start * row_bytes : page] = 0
    if page < used * row_bytes:
        owner: Any = store.base
        owner.base.obj.madvise(mmap.MADV_DONTNEED, page)


class Interned(Generic[K]):
    """Numbers keys from 0 in the order in which they are first seen."""

    def __init__(self, *keys: K) -> None:
        self.keys: list[K] = list(keys)
        self.numbers: dict[K, int] = {key: number for number, key in enumerate(keys)}

    def __len__(self) -> int:
        return len(self.keys)

    def intern(self, key: K) -> int:
        number = self.numbers.get(key)
        if number is None:
            number = self.numbers[key] = len(self.keys)
            self.keys.append(key)
        return number


def keep_used(interned: Interned[K], numbers: Column, always: int = 0) -> Interned[K]:
    """Only the keys that `numbers` refer to, and the first `always`. It renumbers those in place."""
    return Interned(*(interned.keys[number] for number in renumber(numbers, len(interned), always).tolist()))


def renumber(numbers: Column, count: int, always: int = 0) -> Column:
    """Closes the gaps in `numbers`, which are below `count`, in place. Returns what each one was."""
    is_used = np.arange(count) < always
    for block in blocks_of(numbers.size):
        is_used[numbers[block]] = True
    if not is_used.all():
        new = (is_used.cumsum() - 1).astype(numbers.dtype)
        for block in blocks_of(numbers.size):
            numbers[block] = new.take(numbers[block])
    return np.flatnonzero(is_used)


def blocks_of(stop: int, start: int = 0) -> Iterator[slice]:
    """A pass over a long column is several times quicker in pieces whose temporaries stay in the cache."""
    return (slice(first, min(first + BLOCK_ROWS, stop)) for first in range(start, stop, BLOCK_ROWS))


def add_rows(matrix: Column, rows: Column, amounts: Column) -> None:
    """matrix[rows] += amounts, counting repeated rows."""
    if rows.size == 1:
        matrix[rows.item()] += amounts[0]
    elif rows.size <= _FEW_ROWS:
        np.add.at(matrix, rows, amounts)
    else:
        # Flat, because NumPy's fast path is 1-D only.
        width = matrix.shape[1]
        cells = rows.astype(np.int64)[:, None] * width + np.arange(width)
        np.add.at(matrix.reshape(-1), cells.reshape(-1), amounts.reshape(-1))

"""A growable struct of NumPy arrays, and interning of names to its rows."""

import math
import mmap
from collections.abc import Hashable
from typing import ClassVar, Generic, TypeVar

import numpy as np

from moorage_core.columns import Column

K = TypeVar("K", bound=Hashable)

_MAPPED_BYTES = 1 << 18


class Table:
    """Each entry of COLUMNS or MATRICES is an attribute with exactly `size` rows, zero until written."""

    COLUMNS: ClassVar[dict[str, str]] = {}
    # Name to type and starting width.
    MATRICES: ClassVar[dict[str, tuple[str, int]]] = {}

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
            self._capacity = capacity_for(size)
            self.stores = {name: regrown(store, start, self._capacity) for name, store in self.stores.items()}
        vars(self).update({name: store[:size] for name, store in self.stores.items()})
        return slice(start, size)

    def widen(self, name: str, width: int) -> None:
        self.set_width(name, max(width, self.stores[name].shape[1]))

    def set_width(self, name: str, width: int) -> None:
        store = self.stores[name]
        if width != store.shape[1]:
            kept = np.ascontiguousarray(store[:, :width])
            self.stores[name] = np.pad(kept, ((0, 0), (0, width - kept.shape[1])))
            self.extend(0)

    def keep(self, rows: Column) -> None:
        self.stores = {name: getattr(self, name)[rows] for name in self.stores}
        self.size = self._capacity = len(rows)
        self.extend(0)


def capacity_for(size: int) -> int:
    return 2 * size + 16


def regrown(store: Column, used: int, capacity: int) -> Column:
    """A longer copy. A large one is mapped afresh, so that its spare rows take no memory, nor the old one."""
    shape = (capacity, *store.shape[1:])
    if (size := math.prod(shape) * store.itemsize) < _MAPPED_BYTES:
        grown = np.zeros(shape, store.dtype)
    else:
        grown = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), store.dtype).reshape(shape)
    grown[:used] = store[:used]
    return grown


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


def add_rows(matrix: Column, rows: Column, amounts: Column) -> None:
    """matrix[rows] += amounts, counting repeated rows. Flat, because NumPy's fast path is 1-D only."""
    if rows.size == 1:
        matrix[rows.item()] += amounts[0]
        return
    width = matrix.shape[1]
    cells = rows.astype(np.int64)[:, None] * width + np.arange(width)
    np.add.at(matrix.reshape(-1), cells.reshape(-1), amounts.reshape(-1))

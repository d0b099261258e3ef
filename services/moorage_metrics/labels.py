"""Keeps the number of series bounded, however many queues and pools there are."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

import numpy as np

from moorage_core.columns import Column

OTHER = "(other)"


class Labels:
    """The first names to be used keep a label of their own for as long as they exist. The rest share one."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._own: set[str] = set()

    def of(self, name: str) -> str:
        if len(self._own) < self._limit:
            self._own.add(name)
        return name if name in self._own else OTHER

    def choose(self, existing: Collection[str], used: Iterable[str], numbers: Sequence[str]) -> "Grouping":
        """Names that were never used fill the room that is left. `numbers` has the name of each row."""
        self._own = {name for name in self._own if name in existing}
        for name in used:
            self.of(name)
        unused = (name for name in existing if name not in self._own)
        own = sorted([*self._own, *islice(unused, self._limit - len(self._own))])
        return Grouping(own, len(existing) > len(own), numbers)


class Grouping:
    """Turns a row for each name into a row for each label."""

    def __init__(self, own: list[str], has_other: bool, numbers: Sequence[str]) -> None:
        self.own = own
        self.labels = [*own, OTHER] if has_other else own
        places = {name: place for place, name in enumerate(own)}
        self._place = np.array([places.get(name, len(own)) for name in numbers], np.int64)

    def merge(self, rows: Column, how: np.ufunc = np.add) -> dict[str, Column]:
        merged = np.zeros((len(self.own) + 1, *rows.shape[1:]))
        how.at(merged, self._place, rows)
        return dict(zip(self.labels, merged, strict=False))

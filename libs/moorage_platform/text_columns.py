"""Columns of text as small integers, which sort as the texts do."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress
from typing import NamedTuple, Self

import numpy as np

from moorage_core.columns import I4, I8, U1, Column

# Testing one word by itself costs about as much as scanning this many.
_FEW = 64


class Words:
    """Distinct texts in ascending order, each with its place as its code. The first is the empty one."""

    def __init__(self, packed: bytes, count: int) -> None:
        """`packed` has a NUL after each."""
        self.packed, self._count = packed, count

    @classmethod
    def of(cls, ascending: Iterable[str]) -> Self:
        words = (*ascending, "")
        return cls("\0".join(words).encode(), len(words) - 1)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, code: int) -> str:
        return self.packed[self._ends[code - 1] + 1 if code else 0 : self._ends[code]].decode()

    def tolist(self) -> list[str]:
        return self.packed.decode().split("\0")[:-1]

    def between(self, low: str, high: str) -> range:
        """The codes of those from `low` on that come before `high`."""
        return range(bisect_left(self, low), bisect_left(self, high))

    def equal_to(self, word: str) -> range:
        """Its code. If it has none, an empty range at the place where it would be."""
        code = bisect_left(self, word)
        return range(code, code + (code < len(self) and self[code] == word))

    def containing(self, parts: Iterable[str]) -> Column:
        """By code, whether each has all of `parts` in it."""
        found = np.ones(len(self), bool)
        # The longest is likely to leave the fewest.
        for part in sorted(parts, key=len, reverse=True):
            if np.count_nonzero(found) * _FEW > len(self):
                found &= self._scan_for(part.encode())
            else:
                left = np.flatnonzero(found)
                found[left] = [part in self[code] for code in left.tolist()]
        return found

    def _scan_for(self, wanted: bytes) -> Column:
        text, found = np.frombuffer(self.packed, U1), np.zeros(len(self), bool)
        if (room := text.size - len(wanted)) <= 0:
            return found
        is_long = len(wanted) >= I8.itemsize
        hits = text[:room] == wanted[0]
        for at in (len(wanted) // 2, len(wanted) - 1) if is_long else range(1, len(wanted)):
            if not hits.any():
                return found
            hits &= text[at : at + room] == wanted[at]
        if not is_long and np.count_nonzero(hits) * 3 > len(self):
            starts = self._ends[: self._ends.searchsorted(room)]
            found[1 : starts.size + 1] = np.logical_or.reduceat(hits, starts)
            return found
        places = np.flatnonzero(hits)
        if is_long:
            # The eight bytes from each place on, as one number.
            eights: Column = np.ndarray((text.size - 7,), I8, self.packed, strides=(1,))
            for at in (*range(0, len(wanted) - 8, 8), len(wanted) - 8):
                places = places[eights[places + at] == np.frombuffer(wanted, I8, 1, at)]
        found[self._ends.searchsorted(places.astype(I4))] = True
        return found

    @cached_property
    def _ends(self) -> Column:
        return np.flatnonzero(np.frombuffer(self.packed, U1) == 0).astype(I4)

    @cached_property
    def hashes(self) -> Column:
        """By code. They are the same for the same text throughout this process."""
        return np.fromiter(map(hash, self.tolist()), I8, len(self))


class Texts(NamedTuple):
    codes: Column
    words: Words

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        code_of = _numbered(texts)
        return cls(_codes(texts, code_of), Words.of(code_of))

    @classmethod
    def unpacked(cls, codes: memoryview, words: memoryview) -> Self:
        known = Words(bytes(words), len(words) - int(np.count_nonzero(np.frombuffer(words, U1))))
        return cls(np.frombuffer(codes, _code_type(len(known))).copy(), known)

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> Self:
        words = [part.words.tolist() for part in parts]
        code_of = _numbered(chain.from_iterable(words))
        recoded = [_codes(own, code_of).take(part.codes) for own, part in zip(words, parts, strict=True)]
        return cls(np.concatenate(recoded), Words.of(code_of))

    def take(self, rows: Column) -> "Texts":
        """Without the words that only other rows have."""
        codes, used = self.codes[rows], np.zeros(len(self.words), bool)
        used[codes] = used[0] = True
        if used.all():
            return Texts(codes, self.words)
        words = Words.of(compress(self.words.tolist(), used.tolist()))
        return Texts((used.cumsum() - 1).astype(_code_type(len(words)))[codes], words)

    def among(self, codes: range) -> Column:
        """By row, whether its code is one of these."""
        found: Column = (self.codes >= codes.start) & (self.codes < codes.stop)
        return found


def _numbered(texts: Iterable[str]) -> dict[str, int]:
    # Unlike a set, a dictionary keeps the ascending runs that make sorting quick.
    ascending = sorted(dict.fromkeys(chain(("",), texts)))
    return dict(zip(ascending, range(len(ascending)), strict=True))


def _codes(texts: Sequence[str], code_of: dict[str, int]) -> Column:
    return np.fromiter(map(code_of.__getitem__, texts), _code_type(len(code_of)), len(texts))


def _code_type(words: int) -> str:
    return "u1" if words <= 1 << 8 else "<u2" if words <= 1 << 16 else "<u4"

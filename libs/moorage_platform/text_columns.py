"""Columns of text as small integers, which sort as the texts do."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress
from typing import NamedTuple, Self

import numpy as np

from moorage_core.columns import I4, I8, U1, Column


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

    def containing(self, part: str) -> Column:
        """By code, whether each has `part` in it."""
        wanted, found = part.encode(), np.zeros(len(self), bool)
        text = np.frombuffer(self.packed, U1)
        if (room := text.size - len(wanted)) > 0:
            hits = text[:room] == wanted[0]
            for offset, byte in enumerate(wanted[1:], 1):
                if not hits.any():
                    return found
                hits &= text[offset : offset + room] == byte
            found[self._ends.searchsorted(np.flatnonzero(hits).astype(I4))] = True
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

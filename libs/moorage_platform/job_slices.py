"""What jobs are filtered, sorted and counted by, as the columns in the table `slices`.

Jobs lie in blocks by the number of their group's first job, so a gang or an array is never divided. A block
has two series of slices, of specs and of states. In each, a row replaces an earlier slice's row of the same
job. Job numbers count from the block's base.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np
import zstandard

from moorage_core.columns import I4, I8, U1, Column
from moorage_platform.text_columns import Texts

BLOCK_JOBS = 1 << 15

_compressor, _decompressor = zstandard.ZstdCompressor(level=1), zstandard.ZstdDecompressor()


class Specs(NamedTuple):
    """One row for each row of `submissions`, in ascending order."""

    first: Column
    group_first: Column
    submitted_us: Column
    queue: Texts
    job_set: Texts
    user: Texts
    # The name or else the command, case-folded.
    title: Texts
    # These two have a row for each label: its spec's row, and KEY=VALUE.
    labelled: Column
    label: Texts

    def packed(self) -> bytes:
        texts = self.queue, self.job_set, self.user, self.title, self.label
        numbers = self.first, self.group_first, self.submitted_us, self.labelled
        return _pack(
            [
                column.astype(kind, copy=False).tobytes()
                for column, kind in zip(numbers, _SPEC_TYPES, strict=True)
            ]
            + [part for codes, words in texts for part in (codes.tobytes(), words.packed)]
        )

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        parts = _unpack(data, len(_SPEC_TYPES) + 2 * 5)
        first, group_first, submitted_us, labelled = (
            np.frombuffer(part, kind).copy() for part, kind in zip(parts, _SPEC_TYPES, strict=False)
        )
        queue, job_set, user, title, label = map(Texts.unpacked, parts[4::2], parts[5::2])
        return cls(first, group_first, submitted_us, queue, job_set, user, title, labelled, label)

    @classmethod
    def merged(cls, slices: Sequence["Specs"]) -> "Specs":
        if len(slices) == 1:
            return slices[0]
        offsets = accumulate((part.first.size for part in slices), initial=0)
        parts = [
            part._replace(labelled=part.labelled + at) for part, at in zip(slices, offsets, strict=False)
        ]
        joined = cls._make(
            Texts.joined(columns) if isinstance(columns[0], Texts) else np.concatenate(columns)
            for columns in zip(*parts, strict=True)
        )
        return joined.take(_latest(joined.first))

    def take(self, rows: Column) -> "Specs":
        place = np.full(self.first.size, -1, I4)
        place[rows] = np.arange(rows.size)
        labels = np.flatnonzero(place[self.labelled] >= 0)
        per_spec = (column.take(rows) for column in self[:-2])
        return Specs._make((*per_spec, place[self.labelled[labels]], self.label.take(labels)))

    @property
    def nbytes(self) -> int:
        # A word's end and its hash take 12 bytes.
        return sum(
            part.codes.nbytes + len(part.words.packed) + 12 * len(part.words)
            if isinstance(part, Texts)
            else part.nbytes
            for part in self
        )


class States(NamedTuple):
    """One row for each row of `jobs`, in ascending order. Rows are divided but never joined."""

    first: Column
    last: Column
    started_us: Column
    ended_us: Column
    node: Column
    state: Column

    def packed(self) -> bytes:
        return _pack([column.astype(kind).tobytes() for column, kind in zip(self, _STATE_TYPES, strict=True)])

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        parts = _unpack(data, len(_STATE_TYPES))
        return cls._make(np.frombuffer(part, kind) for part, kind in zip(parts, _STATE_TYPES, strict=True))

    @classmethod
    def merged(cls, slices: Sequence["States"]) -> "States":
        if len(slices) == 1:
            return slices[0]
        joined = cls._make(map(np.concatenate, zip(*slices, strict=True)))
        return joined.take(_latest(joined.first))

    def take(self, rows: Column) -> "States":
        return States._make(column.take(rows) for column in self)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)


_SPEC_TYPES = (I4, I4, I8, I4)
_STATE_TYPES = (I4, I4, I8, I8, I4, U1)

# The values of `slices.series`.
SPECS, STATES = 0, 1


def merge(series: int, slices: Sequence[bytes]) -> Specs | States:
    if series == SPECS:
        return Specs.merged(list(map(Specs.unpacked, slices)))
    return States.merged(list(map(States.unpacked, slices)))


def _latest(jobs: Column) -> Column:
    """The last row of each job, in the order of the jobs."""
    order = jobs.argsort(kind="stable")
    ascending = jobs[order]
    return order.compress(np.append(ascending[1:] != ascending[:-1], True))


def _pack(parts: list[bytes]) -> bytes:
    return _compressor.compress(b"".join((struct.pack(f"<{len(parts)}q", *map(len, parts)), *parts)))


def _unpack(data: bytes, parts: int) -> list[memoryview]:
    whole, header = memoryview(_decompressor.decompress(data)), struct.Struct(f"<{parts}q")
    bounds = accumulate(header.unpack_from(whole), initial=header.size)
    return [whole[start:end] for start, end in pairwise(bounds)]

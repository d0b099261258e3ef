"""Keeps the table `slices`, which the api scans to filter, sort and count jobs."""

import secrets
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moorage_core.columns import I4, I8, Column, in_ranges
from moorage_ingester.schema import sql
from moorage_ingester.submissions import Submission
from moorage_platform import job_slices
from moorage_platform.database import Connection, split_labels
from moorage_platform.job_slices import SPECS, STATES, Specs, States
from moorage_platform.text_columns import Texts

# In one series of a block. More would slow the api's first reading of it, and fewer the ingester.
_MOST_SLICES = 24


class Slice(NamedTuple):
    block: int
    series: int
    stamp: int
    data: bytes


def slices_of(submissions: Sequence[Submission], jobs: Column) -> list[Slice]:
    """Both ascend, and may replace what earlier slices say of the same jobs."""
    return [*_spec_slices(submissions), *_state_slices(jobs)]


async def tidy(connection: Connection, block: int, series: int, earlier: int) -> None:
    """After a slice was added to so many earlier ones."""
    if earlier >= _MOST_SLICES:
        await _merge(connection, block, series, wholly=False)
    elif series == SPECS and not earlier:
        # The block before it gets no more specs, whose words are costly to merge.
        await _merge(connection, await connection.fetchval(sql("block_before"), block), SPECS, wholly=True)


async def remove(connection: Connection, first: Column, size: Column) -> None:
    """Of whole groups, in ascending order."""
    for block, base, span in _by_block(first):
        async with connection.transaction():
            await connection.execute("SELECT FROM bookmark FOR UPDATE")  # As every ingester does first.
            for series in (SPECS, STATES):
                if taken := await connection.fetchval(sql("take_slices"), block, series, 0):
                    whole = job_slices.merge(series, taken)
                    kept = np.flatnonzero(~in_ranges(whole.first, first[span] - base, size[span]))
                    if kept.size:
                        await connection.execute(sql("add_slice"), *_slice(block, whole.take(kept)), 0)


async def _merge(connection: Connection, block: int | None, series: int, wholly: bool) -> None:
    """A large slice is left alone until those after it have grown to half its size."""
    sizes = await connection.fetchval(sql("slice_sizes"), block, series)
    if block is None or len(sizes) < 2:
        return
    start = 0
    while not wholly and start < len(sizes) // 2 and sizes[start] > 2 * sum(sizes[start + 1 :]):
        start += 1
    taken = await connection.fetchval(sql("take_slices"), block, series, start)
    await connection.execute(sql("add_slice"), *_slice(block, job_slices.merge(series, taken)), start)


def _slice(block: int, content: Specs | States) -> Slice:
    return Slice(
        block, SPECS if isinstance(content, Specs) else STATES, secrets.randbits(63), content.packed()
    )


def _by_block(group_first: Column) -> Iterator[tuple[int, int, slice]]:
    """Each block, its base, and its rows."""
    start = 0
    while start < group_first.size:
        block = int(group_first[start]) // job_slices.BLOCK_JOBS
        base = block * job_slices.BLOCK_JOBS
        end = bisect_left(group_first, base + job_slices.BLOCK_JOBS, start)
        yield block, base, slice(start, end)
        start = end


def _state_slices(jobs: Column) -> Iterator[Slice]:
    for block, base, span in _by_block(jobs["group_first"]):
        rows = jobs[span]
        rest = (rows[name] for name in States._fields[2:])
        yield _slice(block, States(rows["id"] - base, rows["last_id"] - base, *rest))


def _spec_slices(submissions: Sequence[Submission]) -> Iterator[Slice]:
    if not submissions:
        return
    first, submitted_us, _, queue, job_set, user, _, group, _, _, name, command, _, _, _, labels = zip(
        *submissions, strict=True
    )
    first_job, group_first, times = np.array((first, group, submitted_us), I8)
    for block, base, span in _by_block(group_first):
        titles = [(named or line).casefold() for named, line in zip(name[span], command[span], strict=True)]
        each = [split_labels(text) for text in labels[span]] if any(labels[span]) else []
        specs = Specs(
            first_job[span] - base,
            group_first[span] - base,
            times[span],
            Texts.of(queue[span]),
            Texts.of(job_set[span]),
            Texts.of(user[span]),
            Texts.of(titles),
            np.arange(len(each), dtype=I4).repeat(np.fromiter(map(len, each), I8)),
            Texts.of([label for own in each for label in own]),
        )
        yield _slice(block, specs)

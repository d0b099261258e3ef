"""Keeps the table `slices`, which the api scans to filter, sort and count jobs."""

import secrets
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from moorage_core.columns import I4, I8, Column, in_ranges
from moorage_ingester.schema import sql
from moorage_ingester.submissions import Submission
from moorage_platform import job_slices
from moorage_platform.database import Connection, split_labels
from moorage_platform.job_slices import SPECS, STATES, Specs, States
from moorage_platform.text_columns import Texts

# In one series of a block. More would slow the api's first reading of it, and fewer the ingester.
_MOST_SLICES = 16


async def append(connection: Connection, submissions: Sequence[Submission], jobs: Column) -> None:
    """Both ascend, and may replace what earlier slices say of the same jobs."""
    new = [*_spec_slices(submissions), *_state_slices(jobs)]
    if not new:
        return
    for block, series, earlier in await _insert(connection, new):
        if earlier >= _MOST_SLICES:
            await _merge(connection, block, series, wholly=False)
        elif series == SPECS and not earlier:
            # The block before it gets no more specs, whose words are costly to merge.
            await _merge(
                connection, await connection.fetchval(sql("block_before"), block), SPECS, wholly=True
            )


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
                        await _insert(connection, [(block, series, whole.take(kept).packed())])


async def _merge(connection: Connection, block: int | None, series: int, wholly: bool) -> None:
    """A large slice is left alone until those after it have grown to half its size."""
    stored = await connection.fetch(sql("slice_sizes"), block, series)
    if block is None or len(stored) < 2:
        return
    sizes = [row["size"] for row in stored]
    start = 0
    while not wholly and start < len(sizes) // 2 and sizes[start] > 2 * sum(sizes[start + 1 :]):
        start += 1
    taken = await connection.fetchval(sql("take_slices"), block, series, stored[start]["place"])
    await _insert(connection, [(block, series, job_slices.merge(series, taken).packed())])


async def _insert(connection: Connection, slices: list[tuple[int, int, bytes]]) -> list[tuple[int, ...]]:
    stamps = [secrets.randbits(63) for _ in slices]
    return list(map(tuple, await connection.fetch(sql("add_slices"), *zip(*slices, strict=True), stamps)))


def _by_block(group_first: Column) -> Iterator[tuple[int, int, slice]]:
    """Each block, its base, and its rows."""
    blocks = group_first // job_slices.BLOCK_JOBS
    starts = (blocks[1:] != blocks[:-1]).nonzero()[0] + 1
    for start, end in pairwise([0, *starts.tolist(), blocks.size] if blocks.size else []):
        yield (block := int(blocks[start])), block * job_slices.BLOCK_JOBS, slice(start, end)


def _state_slices(jobs: Column) -> Iterator[tuple[int, int, bytes]]:
    for block, base, span in _by_block(jobs["group_first"]):
        rows = jobs[span]
        rest = (rows[name] for name in States._fields[2:])
        yield block, STATES, States(rows["id"] - base, rows["last_id"] - base, *rest).packed()


def _spec_slices(submissions: Sequence[Submission]) -> Iterator[tuple[int, int, bytes]]:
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
        yield block, SPECS, specs.packed()

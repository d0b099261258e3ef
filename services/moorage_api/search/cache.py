"""The blocks of the table `slices`, kept in memory and brought up to date by each query that reads them."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import anyio
import anyio.lowlevel

from moorage_api.connections import sql
from moorage_api.search.blocks import Block, Outline
from moorage_api.search.matching import Filter
from moorage_core import limits
from moorage_platform import job_slices
from moorage_platform.database import Connection
from moorage_platform.job_slices import SPECS, STATES, Specs, States

_HIGHEST_BLOCK = 1 << 62


class _Stored(NamedTuple):
    number: int
    # The stamps of its slices, by series and in their order.
    stamps: tuple[list[int], list[int]]
    # Of the log, when they were read.
    position: int


@dataclass
class _Entry:
    stored: _Stored
    content: Block | Outline
    nbytes: int


class BlockCache:
    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._bytes = 0
        # Queries that come together find what the first has read.
        self._reading = anyio.Lock()

    async def blocks(self, connection: Connection, wanted: Filter, ascending: bool) -> AsyncGenerator[Block]:
        """Those that may hold a wanted job, as of the connection's snapshot."""
        listed = await self._listed(connection)
        numbers = [stored.number for stored in listed]
        # A group may reach far past its own block, but not past the start of the next block's first group.
        spans = [
            range(number * job_slices.BLOCK_JOBS, (following + 1) * job_slices.BLOCK_JOBS)
            for number, following in pairwise([*numbers, _HIGHEST_BLOCK])
        ]
        for stored, span in list(zip(listed, spans, strict=True))[:: 1 if ascending else -1]:
            if not wanted.reaches(span):
                continue
            content = self._current(stored)
            if isinstance(content, Outline) and wanted.rules_out(content):
                continue
            yield content if isinstance(content, Block) else await self._block(connection, stored)
            await anyio.lowlevel.checkpoint()

    async def fill(self, connection: Connection) -> None:
        """Newest first, for as long as there is room."""
        for stored in reversed(await self._listed(connection)):
            if self._current(stored) is None:
                await self._block(connection, stored)
            if isinstance(self._current(stored), Outline):
                return

    async def _listed(self, connection: Connection) -> list[_Stored]:
        rows = await connection.fetch(sql("slice_stamps"))
        for number in self._entries.keys() - (row[0] for row in rows):
            self._forget(number)
        return [_Stored(number, (specs, states), position) for number, specs, states, position in rows]

    async def _block(self, connection: Connection, stored: _Stored) -> Block:
        async with self._reading:
            content = self._current(stored)
            return content if isinstance(content, Block) else await self._read(connection, stored)

    def _current(self, stored: _Stored) -> Block | Outline | None:
        entry = self._entries.get(stored.number)
        return entry.content if entry and entry.stored.stamps == stored.stamps else None

    async def _read(self, connection: Connection, stored: _Stored) -> Block:
        entry = self._entries.get(stored.number)
        specs, states, known = list[Specs](), list[States](), [0, 0]
        # A query with a later snapshot may have come first.
        if entry and isinstance(entry.content, Block) and entry.stored.position <= stored.position:
            known = list(map(_common_start, entry.stored.stamps, stored.stamps))
            specs += [entry.content.specs] * bool(known[SPECS])
            states += [entry.content.states] * bool(known[STATES])
        missing = [stamp for own, start in zip(stored.stamps, known, strict=True) for stamp in own[start:]]
        for series, data in await connection.fetch(sql("slices"), stored.number, missing):
            if series == SPECS:
                specs.append(Specs.unpacked(data))
            else:
                states.append(States.unpacked(data))
        block = Block(stored.number * job_slices.BLOCK_JOBS, Specs.merged(specs), States.merged(states))
        self._keep(stored, block)
        return block

    def _keep(self, stored: _Stored, block: Block) -> None:
        """The oldest make room. If those used longest ago did, each scan would evict what the next needs."""
        self._forget(stored.number)
        self._entries[stored.number] = _Entry(stored, block, block.nbytes)
        self._bytes += block.nbytes
        while self._bytes > limits.JOB_CACHE_BYTES:
            oldest = self._entries[min(number for number, entry in self._entries.items() if entry.nbytes)]
            assert isinstance(oldest.content, Block)
            self._bytes -= oldest.nbytes
            oldest.content, oldest.nbytes = oldest.content.outline(), 0

    def _forget(self, number: int) -> None:
        if entry := self._entries.pop(number, None):
            self._bytes -= entry.nbytes


def _common_start(old: Sequence[int], new: Sequence[int]) -> int:
    """The slices after it hold all that has changed, even if known ones were merged into them."""
    return next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old))

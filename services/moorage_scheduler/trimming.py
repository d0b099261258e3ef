"""Deletes the snapshots, commits and spec blocks that nobody can need any more."""

from contextlib import suppress

import anyio.to_thread
import numpy as np
from nats.js.errors import APIError

from moorage_core.columns import as_ranges
from moorage_platform import snapshots
from moorage_platform.bus import EVENTS, SNAPSHOTS, SPECS, Bus
from moorage_platform.snapshots import Stored

# If the newest is damaged, the one before it and the log still hold everything.
_NEWEST_KEPT = 2


def snapshots_to_keep(stored: list[Stored], ingested: int, now_us: int, retention_us: int) -> list[Stored]:
    """The newest few, and enough older ones that the log can be cut a quarter of its retention at a time."""
    cuttable = [one for one in stored[: 1 - _NEWEST_KEPT] if may_cut_at(one, ingested, now_us, retention_us)]
    kept: list[Stored] = []
    for one in stored[stored.index(cuttable[-1]) if cuttable else 0 :]:
        if not kept or one in stored[-_NEWEST_KEPT:] or one.time_us - kept[-1].time_us >= retention_us / 4:
            kept.append(one)
    return kept


def may_cut_at(snapshot: Stored, ingested: int, now_us: int, retention_us: int) -> bool:
    return snapshot.position <= ingested and snapshot.time_us <= now_us - retention_us


async def trim(bus: Bus, now_us: int, retention_us: int) -> None:
    """Ordered so that, wherever it is cut short, the oldest snapshot has its log and specs."""
    stored, ingested = await snapshots.stored_snapshots(bus), await bus.ingested()
    if len(stored) < _NEWEST_KEPT:
        return
    kept = snapshots_to_keep(stored, ingested, now_us, retention_us)
    oldest = kept[0]
    await _purge_below(bus, SNAPSHOTS, oldest.first_sequence)
    for dropped in stored[stored.index(oldest) :]:
        if dropped not in kept:
            # Without its last chunk, it is no longer offered to readers.
            for sequence in range(dropped.last_sequence, dropped.first_sequence - 1, -1):
                await _delete(bus, SNAPSHOTS, sequence)
    if may_cut_at(oldest, ingested, now_us, retention_us) and await bus.log_start() <= oldest.position:
        await _purge_below(bus, EVENTS, oldest.position + 1)
        await _trim_specs(bus, oldest)


async def _trim_specs(bus: Bus, oldest: Stored) -> None:
    """Later commits refer only to blocks from the snapshot's floor on."""
    head, blocks = await snapshots.load_column(bus, oldest, "spec_block")
    blocks = (await anyio.to_thread.run_sync(np.unique, blocks)).astype(np.int64)
    first, count = as_ranges(np.append(blocks[blocks < head.spec_floor], head.spec_floor))
    await _purge_below(bus, SPECS, int(first[0]))
    for start, stop in zip((first + count)[:-1].tolist(), first[1:].tolist(), strict=True):
        while (block := await bus.message_from(SPECS, start)) and block.seq and block.seq < stop:
            await _delete(bus, SPECS, block.seq)
            start = block.seq + 1


async def _purge_below(bus: Bus, stream: str, sequence: int) -> None:
    # To NATS, a purge with no sequence, or with 1, may mean everything.
    if sequence > max(1, (await bus.stream_state(stream)).first_seq):
        await bus.jetstream.purge_stream(stream, seq=sequence)


async def _delete(bus: Bus, stream: str, sequence: int) -> None:
    with suppress(APIError):  # Gone already, or left for the next trim.
        await bus.jetstream.delete_msg(stream, sequence)

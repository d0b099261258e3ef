"""The SNAPSHOTS stream: the committed state, compressed and in chunks."""

import io
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

import anyio.to_thread
import zstandard
from nats.js.errors import NotFoundError

from moorage_core import limits, snapshot
from moorage_core.errors import LogGap
from moorage_core.state import State
from moorage_platform.bus import SNAPSHOTS, Bus, patiently
from moorage_platform.log import check_format
from moorage_platform.reader import read_stream
from moorage_wire import log_pb2 as log

_CHUNK_BYTES = 1 * limits.MIB


class Stored(NamedTuple):
    """A snapshot whose last chunk is in the stream, and so all of them."""

    position: int
    first_sequence: int
    last_sequence: int
    time_us: int


async def save(bus: Bus, position: int, time_us: int, parts: list[bytes]) -> None:
    """`parts` come from `snapshot.capture`. Chunks are fenced, so two writers never interleave."""
    data = await anyio.to_thread.run_sync(_compress, parts)
    starts = range(0, len(data), _CHUNK_BYTES)
    first = (await bus.stream_state(SNAPSHOTS)).last_seq + 1
    for index, start in enumerate(starts):
        chunk = log.SnapshotChunk(
            format=limits.FORMAT_VERSION,
            position=position,
            time_us=time_us,
            index=index,
            count=len(starts),
            first_sequence=first,
            data=data[start : start + _CHUNK_BYTES],
        )
        headers = {"Nats-Expected-Last-Sequence": str(first + index - 1)}
        await bus.jetstream.publish(bus.stream_subject(SNAPSHOTS), chunk.SerializeToString(), headers=headers)


async def stored_snapshots(bus: Bus) -> AsyncGenerator[Stored]:
    """Newest first."""
    stream = await bus.stream_state(SNAPSHOTS)
    sequence = stream.last_seq
    while sequence >= max(1, stream.first_seq):
        try:
            message = await patiently(partial(bus.jetstream.get_msg, SNAPSHOTS, sequence))
        except NotFoundError:
            return  # Trimmed meanwhile.
        chunk = log.SnapshotChunk.FromString(message.data or b"")
        check_format(chunk.format, "A snapshot")
        if chunk.index == chunk.count - 1:
            yield Stored(chunk.position, chunk.first_sequence, sequence, chunk.time_us)
        sequence = chunk.first_sequence - 1


async def load(bus: Bus, stored: Stored) -> State:
    chunks: list[bytes] = []
    async with aclosing(read_stream(bus, SNAPSHOTS, stored.first_sequence - 1)) as batches:
        async for batch in batches:
            wanted = (data for sequence, data in batch if sequence <= stored.last_sequence)
            chunks += (log.SnapshotChunk.FromString(data).data for data in wanted)
            if batch[-1][0] >= stored.last_sequence:
                break
    return await anyio.to_thread.run_sync(lambda: snapshot.restore(zstandard.decompress(b"".join(chunks))))


async def load_state(bus: Bus, oldest: bool = False) -> State:
    """The newest snapshot's state or the oldest's. With no snapshot, the state before the first commit."""
    while True:
        chosen = None
        async with aclosing(stored_snapshots(bus)) as snapshots:
            async for chosen in snapshots:  # noqa: B007
                if not oldest:
                    break
        try:
            return await load(bus, chosen) if chosen else State()
        except LogGap:
            if (await bus.stream_state(SNAPSHOTS)).first_seq <= (chosen.first_sequence if chosen else 0):
                raise


def _compress(parts: list[bytes]) -> bytes:
    packed = io.BytesIO()
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    with compressor.stream_writer(packed, size=sum(map(len, parts)), closefd=False) as writer:
        for part in parts:
            writer.write(part)
    return packed.getvalue()

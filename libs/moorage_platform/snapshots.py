"""The SNAPSHOTS stream: the committed state, compressed and in chunks."""

import io
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import NamedTuple

import anyio.to_thread
import numpy as np
import zstandard

from moorage_core import limits, snapshot
from moorage_core.columns import Column
from moorage_core.errors import LogGap
from moorage_core.state import State
from moorage_platform.bus import SNAPSHOTS, Bus
from moorage_platform.log import check_format
from moorage_platform.reader import read_stream
from moorage_wire import log_pb2 as log

_CHUNK_BYTES = 1 * limits.MIB

logger = logging.getLogger(__name__)


class Stored(NamedTuple):
    """A snapshot whose last chunk is in the stream, and so all of them."""

    position: int
    first_sequence: int
    last_sequence: int
    time_us: int


async def save(bus: Bus, position: int, time_us: int, parts: list[bytes]) -> None:
    """`parts` come from `snapshot.capture`."""
    await store(bus, position, time_us, await anyio.to_thread.run_sync(compress, parts))


async def store(bus: Bus, position: int, time_us: int, data: bytes) -> None:
    """`data` comes from `compress`. Chunks are fenced, so two writers never interleave."""
    # Empty first and last chunks make listing cheap.
    pieces = [b"", *(data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES)), b""]
    first = (await bus.stream_state(SNAPSHOTS)).last_seq + 1
    # A deposed leader's old state must not become the newest snapshot: its log may be trimmed.
    if any(stored.position >= position for stored in await stored_snapshots(bus)):
        return
    chunk = log.SnapshotChunk(
        format=limits.FORMAT_VERSION,
        position=position,
        time_us=time_us,
        count=len(pieces),
        first_sequence=first,
    )
    for index, piece in enumerate(pieces):
        chunk.index, chunk.data = index, piece
        headers = {"Nats-Expected-Last-Sequence": str(first + index - 1)}
        await bus.jetstream.publish(bus.stream_subject(SNAPSHOTS), chunk.SerializeToString(), headers=headers)


async def stored_snapshots(bus: Bus) -> list[Stored]:
    """Oldest first."""

    async def chunk_from(sequence: int) -> log.SnapshotChunk | None:
        message = await bus.message_from(SNAPSHOTS, sequence)
        return log.SnapshotChunk.FromString(message.data or b"") if message else None

    stored, sequence = [], 1
    while chunk := await chunk_from(sequence):
        check_format(chunk.format, "A snapshot")
        sequence, last = chunk.first_sequence + chunk.index + 1, chunk.first_sequence + chunk.count - 1
        if (
            chunk.index == 0
            and (end := await chunk_from(last))
            and end.first_sequence == chunk.first_sequence
        ):
            stored.append(Stored(chunk.position, chunk.first_sequence, last, chunk.time_us))
            sequence = last + 1
    return stored


async def load(bus: Bus, stored: Stored) -> State:
    chunks: list[bytes] = []
    async with aclosing(read_stream(bus, SNAPSHOTS, stored.first_sequence - 1)) as batches:
        async for batch in batches:
            wanted = (data for sequence, data in batch if sequence <= stored.last_sequence)
            chunks += (log.SnapshotChunk.FromString(data).data for data in wanted)
            if batch[-1][0] >= stored.last_sequence:
                break
    return await anyio.to_thread.run_sync(lambda: snapshot.restore(zstandard.decompress(b"".join(chunks))))


async def load_access(bus: Bus, stored: Stored) -> State:
    """Only who may do what. It reads no further than that, however many jobs follow."""
    return snapshot.restore_access(await _Inflating(bus, stored).head())


async def load_column(bus: Bus, stored: Stored, name: str) -> tuple[log.SnapshotHead, Column]:
    """One column of the job DB, for a fraction of the memory and time that the state takes."""
    reader = _Inflating(bus, stored)
    head = snapshot.read_head(await reader.head())
    for column in head.columns:
        data = await reader.read(head.job_count * np.dtype(column.type).itemsize)
        if column.name == name:
            return head, np.frombuffer(data, column.type)
    raise KeyError(name)


class _Inflating:
    """Reads a snapshot from its start, and fetches only as much as is read."""

    def __init__(self, bus: Bus, stored: Stored) -> None:
        self._bus, self._sequences = bus, iter(range(stored.first_sequence + 1, stored.last_sequence))
        self._inflater, self._data = zstandard.ZstdDecompressor().decompressobj(), bytearray()

    async def head(self) -> bytes:
        length = await self.read(snapshot.head_end(b""))
        return length + await self.read(snapshot.head_end(length) - len(length))

    async def read(self, size: int) -> bytes:
        while len(self._data) < size:
            sequence = next(self._sequences, None)
            message = await self._bus.message_from(SNAPSHOTS, sequence) if sequence else None
            if message is None or message.seq != sequence:
                raise LogGap("A part of it is missing.")
            await anyio.to_thread.run_sync(
                self._inflate, log.SnapshotChunk.FromString(message.data or b"").data
            )
        data = bytes(memoryview(self._data)[:size])
        del self._data[:size]
        return data

    def _inflate(self, data: bytes) -> None:
        self._data += self._inflater.decompress(data)


async def load_state(
    bus: Bus, oldest: bool = False, load: Callable[[Bus, Stored], Awaitable[State]] = load
) -> State:
    """The newest snapshot's state or the oldest's. With no snapshot, the state before the first commit."""
    unreadable: set[Stored] = set()
    while stored := [one for one in await stored_snapshots(bus) if one not in unreadable]:
        chosen = stored[0 if oldest else -1]
        try:
            return await load(bus, chosen)
        except (LogGap, zstandard.ZstdError) as error:
            # Trimmed meanwhile, or damaged. If the log does not reach back to the next, its reader says so.
            logger.warning("Passing over the snapshot at position %d: %s", chosen.position, error)
            unreadable.add(chosen)
    return State()


def compress(parts: list[bytes]) -> bytes:
    packed = io.BytesIO()
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    with compressor.stream_writer(packed, size=sum(map(len, parts)), closefd=False) as writer:
        for part in parts:
            writer.write(part)
    return packed.getvalue()

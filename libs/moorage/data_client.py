"""The part of AsyncClient that registers and lists data."""

import os
from collections.abc import Iterable
from pathlib import Path

from moorage import fields
from moorage.chunks import Chunk, DataSet, bytes_of, decode_chunk
from moorage.connection import Connection, new_request_id
from moorage.decoding import moment
from moorage.selection import JobReference, reference
from moorage_core import limits
from moorage_core.errors import LimitExceeded
from moorage_core.locality.checks import check_chunks
from moorage_wire import data_pb2 as wire


class DataClient:
    _connection: Connection

    async def register_data(self, name: str, chunks: Iterable[Chunk] | str | os.PathLike[str]) -> DataSet:
        """Records where data from outside lies, in place of an earlier set of this name.

        `chunks` may be a CSV file with the columns name, size and node.
        """
        request = wire.RegisterDataRequest(request_id=new_request_id(), name=fields.text("name", name))
        request.chunks.extend(
            _read(Path(chunks)) if isinstance(chunks, str | os.PathLike) else map(_encode, chunks)
        )
        check_chunks(request.chunks, limits.CHUNKS_PER_CONSUMER)
        if request.ByteSize() > limits.REQUEST_BYTES:
            raise LimitExceeded(
                f"chunks: their list passes {limits.REQUEST_BYTES // limits.MIB} MiB. "
                "Register them as several data sets, which a job can read together."
            )
        return _data_set(await self._connection.call(lambda stub: stub.RegisterData, request))

    async def remove_data(self, name: JobReference) -> DataSet:
        """Forgets a data set, or the chunks that a job declared. It deletes no file."""
        request = wire.RemoveDataRequest(request_id=new_request_id(), name=reference(name))
        return _data_set(await self._connection.call(lambda stub: stub.RemoveData, request))

    async def data_sets(self) -> list[DataSet]:
        """The registered ones by name, then those that jobs made, newest first."""
        request, found = wire.ListDataRequest(), list[DataSet]()
        while True:
            page = await self._connection.call(lambda stub: stub.ListData, request)
            found += map(_data_set, page.sets)
            if not page.next:
                return found
            request.start = page.next

    async def chunks(self, name: JobReference) -> list[Chunk]:
        """Those of a data set, or else those that a job, gang or array has declared."""
        return await self._chunks(wire.ListChunksRequest(name=reference(name)))

    async def inputs(self, job: JobReference) -> list[Chunk]:
        """Those that a job, gang or array was given to read. None before its producers have ended."""
        return await self._chunks(wire.ListChunksRequest(name=reference(job), inputs=True))

    async def _chunks(self, request: wire.ListChunksRequest) -> list[Chunk]:
        found: list[Chunk] = []
        while True:
            page = await self._connection.call(lambda stub: stub.ListChunks, request)
            found += map(decode_chunk, page.chunks)
            if not page.next:
                return found
            request.start = page.next


def _read(path: Path) -> list[wire.Chunk]:
    from moorage_platform import chunk_files, data_files  # Here, so that other commands start sooner.

    return chunk_files.parse_chunks(data_files.read_text(path), str(path), limits.CHUNKS_PER_CONSUMER)


def _encode(chunk: Chunk) -> wire.Chunk:
    if not isinstance(chunk, Chunk):
        raise fields.wrong_type("chunks", chunk, "Chunks, as in Chunk('/data/part-0', 1024, 'node-1')")
    name, node, executor = (
        fields.text(field, getattr(chunk, field)) for field in ("name", "node", "executor")
    )
    return wire.Chunk(name=name, size=bytes_of(chunk.size), node=node, executor=executor)


def _data_set(one: wire.DataSet) -> DataSet:
    origin = one.name, one.registered, one.owner, moment(one.saved_us)
    return DataSet(*origin, one.chunks, int(one.size), one.nodes, one.lost_chunks)

"""The calls that list and read a job's files."""

import os
from collections.abc import AsyncGenerator
from contextlib import aclosing

from moorage import fields
from moorage.connection import Connection
from moorage.selection import JobReference, reference
from moorage_wire import files_pb2 as wire


def address_of(job: JobReference, path: object, rank: int | None, attempt: int | None) -> wire.FileAddress:
    if not isinstance(path, str | os.PathLike):
        raise fields.wrong_type("path", path, "a string")
    return wire.FileAddress(
        job=reference(job),
        rank=None if rank is None else fields.whole("rank", rank, 0, fields.UINT32_MAX),
        attempt=0 if attempt is None else fields.whole("attempt", attempt, 1, fields.UINT32_MAX),
        path=os.fsencode(path),
    )


def pinned(path: bytes, answer: wire.FileListing | wire.FilePiece) -> wire.FileAddress:
    """In the place that `answer` came from, even if the job is retried or its name is used again."""
    return wire.FileAddress(
        job=str(answer.job), attempt=answer.attempt, path=path, in_sandbox=answer.found.in_sandbox
    )


async def list_whole(connection: Connection, address: wire.FileAddress, recursive: bool) -> wire.FileListing:
    request = wire.ListFilesRequest(address=address, recursive=recursive)
    page = listing = await connection.call(lambda stub: stub.ListFiles, request)
    while page.more:
        request.address.CopyFrom(pinned(address.path, listing))
        request.after = page.entries[-1].path
        page = await connection.call(lambda stub: stub.ListFiles, request)
        listing.entries.extend(page.entries)
    return listing


async def read_pieces(connection: Connection, request: wire.ReadFileRequest) -> AsyncGenerator[bytes]:
    """After an outage it goes on where it was, and only in the same file."""
    stream = connection.stream(lambda stub: stub.ReadFile, request, endless=request.follow)
    async with aclosing(stream):
        async for piece in stream:
            if piece.HasField("found"):
                request.address.CopyFrom(pinned(request.address.path, piece))
                identity = piece.found.identity
            if data := piece.data:
                request.offset, request.identity = piece.offset + len(data), identity
                yield data

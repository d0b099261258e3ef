"""Reads what a job that has succeeded says of the chunks that it made."""

import os
import stat

from moorage_core import limits
from moorage_core.errors import MoorageError
from moorage_executor.files.confined import Confinement, Refused, reopen
from moorage_executor.files.reading import sandbox_owner
from moorage_platform.chunk_files import CHUNKS_FILE, parse_chunks
from moorage_wire.data_pb2 import Chunks


def declared_in(sandbox: str) -> Chunks | None:
    """None if it has declared nothing."""
    if not os.access(f"{sandbox}/{CHUNKS_FILE}", os.F_OK, follow_symlinks=False):
        return None
    try:
        return declared_by(_content(sandbox))
    except OSError as error:
        return Chunks(error=f"{CHUNKS_FILE} cannot be read: {error.strerror}.")
    except Refused as refusal:
        return Chunks(error=f"{CHUNKS_FILE} {refusal}.")


def declared_by(content: bytes) -> Chunks:
    """For any kind of executor, once it has the file."""
    if len(content) > limits.CHUNK_FILE_BYTES:
        most = limits.CHUNK_FILE_BYTES // limits.MIB
        return Chunks(error=f"{CHUNKS_FILE} is too long. The most is {most} MiB, so declare larger chunks.")
    try:
        return Chunks(chunks=parse_chunks(content.decode("utf-8-sig"), CHUNKS_FILE, limits.CHUNKS_PER_JOB))
    except UnicodeDecodeError:
        return Chunks(error=f"{CHUNKS_FILE} is not UTF-8 text. Write it in UTF-8.")
    except MoorageError as error:
        return Chunks(error=str(error)[: limits.DETAIL_LENGTH])


def _content(sandbox: str) -> bytes:
    with Confinement(os.fsencode(sandbox), sandbox_owner(sandbox)).locate(CHUNKS_FILE.encode()) as located:
        if not stat.S_ISREG(os.fstat(located).st_mode):
            raise Refused("is not a regular file")
        with reopen(located) as file:
            return os.pread(file, limits.CHUNK_FILE_BYTES + 1, 0)

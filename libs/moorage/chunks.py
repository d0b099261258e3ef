"""Chunks of data: what the clients return about them, and what a job calls to declare and find its own."""

import os
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from moorage import fields
from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.locality.checks import check_chunk
from moorage_core.quantities import MEMORY, parse_amount
from moorage_wire import data_pb2 as wire


class Chunk(Struct, frozen=True):
    """To register one, give the first three fields."""

    name: str
    """What its reader needs to find it, such as a path."""
    size: int
    node: str
    executor: str = ""
    """Needed only if several have a node of that name."""
    address: str = ""
    """The node's."""
    source: str = ""
    """The number of the job that made it, or the name of its data set."""
    lost: bool = False
    reader: int | None = None
    """For an input, the job that it is given to."""
    distance: str = ""
    """From that job, once it has a node: "node", "rack", "cluster" or "far"."""


class DataSet(Struct, frozen=True):
    """A registered one, or all that a job, gang or array has declared."""

    name: str
    registered: bool
    owner: str
    saved: datetime | None
    chunks: int
    size: int
    nodes: int
    lost_chunks: int


def declare_chunk(name: str | os.PathLike[str], size: int | str | None = None, *, node: str = "") -> None:
    """In a job. It counts once the job has succeeded.

    Without `size`, `name` is a file, which is declared by its absolute path. By default it lies on this node.
    """
    from moorage_platform.chunk_files import CHUNKS_FILE, as_csv  # Here, so that commands start sooner.

    if "MOORAGE_SANDBOX" not in os.environ:
        raise InvalidInput("declare_chunk is for use in a job. Elsewhere, use Client.register_data.")
    name = fields.text("name", name)
    if size is None:
        if not (path := Path(name).absolute()).is_file():
            raise InvalidInput(f"name: there is no file {quoted(name)}. Check the path, or give the size.")
        name, size = str(path), path.stat().st_size
    check_chunk(name, size := bytes_of(size))
    # One unbuffered append, so that the lines of several processes do not mix.
    with Path(os.environ["MOORAGE_SANDBOX"], CHUNKS_FILE).open("ab", buffering=0) as file:
        file.write(as_csv([(name, size, fields.text("node", node))]))


def own_chunks() -> list[Chunk]:
    """In a job: those that this rank is to read."""
    from moorage_platform.chunk_files import INPUTS_VARIABLE, parse_inputs

    if INPUTS_VARIABLE not in os.environ:
        raise InvalidInput("own_chunks is for a job that reads chunks. Submit it with `needs` or `data`.")
    reader = int(os.environ["MOORAGE_JOB_ID"])
    return [
        decode_chunk(one, reader)
        for one in parse_inputs(Path(os.environ[INPUTS_VARIABLE]).read_text("utf-8"))
    ]


def bytes_of(size: object) -> int:
    if isinstance(size, str):
        return parse_amount(MEMORY, size, "size")
    return fields.whole("size", size, 0, limits.AMOUNT)


def decode_chunk(one: wire.Chunk, reader: int | None = None) -> Chunk:
    place = one.node, one.executor, one.address
    return Chunk(one.name, one.size, *place, one.source, one.lost, one.reader or reader, one.distance)

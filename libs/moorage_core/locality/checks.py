"""Checks on what users say about chunks and about reading them."""

from collections.abc import Sequence

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.names import check_identifier, check_text
from moorage_core.quantities import check_duration
from moorage_core.references import is_name
from moorage_wire import data_pb2 as wire
from moorage_wire import model_pb2 as model

# The conditions under which a job reads its parents' chunks.
READING = (model.AFTER_OUTPUT, model.AFTER_STEP)


def unknown_data(spec_field: str, name: str) -> NotFound:
    return NotFound(f"{spec_field}data: there is no data set {quoted(name)}. `moorage data list` lists them.")


def check_set_name(name: str, field: str) -> None:
    check_identifier(name, field)
    if not is_name(name):
        raise InvalidInput(f"{field}: {quoted(name)} would be taken for a job number. Put a letter in it.")


def check_locality(locality: wire.Locality) -> None:
    if len(locality.data) > limits.DATA_SETS_PER_JOB:
        raise LimitExceeded(
            f"data: {len(locality.data)} is too many. The most is {limits.DATA_SETS_PER_JOB}."
        )
    for name in locality.data:
        check_set_name(name, "data")
    check_duration(locality.wait_seconds, "local_wait")


def check_chunk(name: str, size: int) -> None:
    if not name or name != name.strip() or name.startswith("#"):
        raise InvalidInput(
            f"name: {quoted(name)} is empty, starts with #, or has a space at one end. Rename it."
        )
    check_text(name, "name", limits.CHUNK_NAME_LENGTH)
    if size > limits.AMOUNT:
        raise InvalidInput(f"size: chunk {quoted(name)} is too large. The most is {limits.AMOUNT} bytes.")


def check_chunks(chunks: Sequence[wire.Chunk], most: int) -> None:
    if len(chunks) > most:
        raise LimitExceeded(
            f"chunks: {len(chunks):,} is too many. The most is {most:,}, so make them larger."
        )
    names = set[str]()
    for chunk in chunks:
        check_chunk(name := chunk.name, chunk.size)
        if name in names:
            raise InvalidInput(
                f"chunk {quoted(name)}: it is listed twice, and would be read twice. Keep one."
            )
        names.add(name)

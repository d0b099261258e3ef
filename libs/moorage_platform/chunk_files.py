"""The two files in a sandbox: the chunks that a job declares, and those that it is given."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import islice

from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.locality.checks import check_chunk
from moorage_core.quantities import MEMORY, parse_amount
from moorage_platform.data_files import TOTAL, Row, rows_in
from moorage_wire import data_pb2 as wire

CHUNKS_FILE, INPUTS_FILE = "moorage-chunks.csv", "moorage-inputs.csv"
# It holds the path of INPUTS_FILE, in a job that reads chunks.
INPUTS_VARIABLE = "MOORAGE_INPUTS"
DECLARED_COLUMNS = ("name", "size", "node", "executor")
_LOST = "lost"
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def parse_chunks(text: str, origin: str, most: int) -> list[wire.Chunk]:
    """The header may be left out, so that a shell can just append lines."""
    rows = rows_in(
        text, origin, DECLARED_COLUMNS[:2], DECLARED_COLUMNS[2:], needs_header=False, refuses_sums=False
    )
    chunks = [_chunk(row) for row in islice(rows, most + 1)]
    if len(chunks) > most:
        raise LimitExceeded(f"{origin} is too long. The most is {most:,} chunks, so make them larger.")
    # A chunk may well be called "sum". But `wc -c` and spreadsheets add a line that is no chunk.
    whole = sum(chunk.size for chunk in chunks)
    for chunk in chunks:
        if 0 < whole == 2 * chunk.size and len(chunks) > 2 and TOTAL.fullmatch(chunk.name):
            raise InvalidInput(f"{origin}: {quoted(chunk.name)} looks like a row of sums. Remove it.")
    return chunks


def _chunk(row: Row) -> wire.Chunk:
    name, text = row.text("name"), row.text("size")
    if not text:
        raise row.refusal(f"{quoted(name)} has no size. Write NAME,BYTES or NAME,BYTES,NODE.")
    if name.lower() == "name" and text.lower() in DECLARED_COLUMNS:
        raise row.refusal("the header lacks the column size. Add it, with each chunk's bytes.")
    if _AMBIGUOUS.fullmatch(text):
        raise row.refusal(f"size: the point in {quoted(text)} could mark thousands. Write whole bytes.")
    try:
        size = parse_amount(MEMORY, text, "size")
        check_chunk(name, size)
    except InvalidInput as error:
        raise row.refusal(str(error)) from None
    return wire.Chunk(name=name, size=size, node=row.text("node"), executor=row.text("executor"))


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def format_inputs(chunks: Iterable[wire.Chunk]) -> bytes:
    rows = (
        (
            one.name,
            one.size,
            one.node,
            one.executor,
            one.address,
            one.source,
            _LOST if one.lost else one.distance,
        )
        for one in chunks
    )
    return as_csv([(*DECLARED_COLUMNS, "address", "source", "distance"), *rows])


def parse_inputs(text: str) -> list[wire.Chunk]:
    _, *rows = csv.reader(io.StringIO(text))
    return [
        wire.Chunk(
            name=name,
            size=int(size),
            node=node,
            executor=executor,
            address=address,
            source=source,
            lost=distance == _LOST,
            distance="" if distance == _LOST else distance,
        )
        for name, size, node, executor, address, source, distance in rows
    ]

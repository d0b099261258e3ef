"""Reads a CSV list of nodes, in the layout of Alibaba's openb trace."""

import csv
import io
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_identifier, check_text
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_executor.offers import check_gpu_count

_REQUIRED = ("sn", "cpu_milli", "memory_mib", "gpu")
_COLUMNS = (*_REQUIRED, "model")
# Data frames write "8.0" and "1e+05". Three zeros are refused, because "8.000" may mean thousands.
_NUMBER = re.compile(r"\d{1,18}(\.0{1,2})?|\d(\.\d{1,18})?[eE]\+?\d\d?", re.ASCII)
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class ListedNode(NamedTuple):
    name: str
    capacity: dict[str, int]
    gpu_model: str


def read_nodes_file(path: Path) -> list[ListedNode]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check --nodes-file.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    nodes: dict[str, ListedNode] = {}
    for place, row in _rows(path, text):
        node = _node(row, place)
        if nodes.setdefault(node.name, node) is not node:
            raise InvalidInput(f"{place}: {quoted(node.name)} is listed twice. Give each node its own sn.")
    if not 0 < len(nodes) <= limits.NODES_PER_EXECUTOR:
        raise InvalidInput(f"{path} lists {len(nodes):,} nodes. List 1 to {limits.NODES_PER_EXECUTOR:,}.")
    return list(nodes.values())


def _rows(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row below the header, with words for where it is."""
    for delimiter in ",;\t|":
        lines = _lines(path, text, delimiter)
        # Titles and comments may stand above the header.
        for header_place, cells in lines:
            header = _column_names(cells)
            if set(header).issuperset(_REQUIRED):
                if repeated := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise InvalidInput(f"{header_place}: the column {repeated[0]} appears twice. Keep one.")
                for place, cells in lines:
                    if any(cells[len(header) :]):
                        raise InvalidInput(f"{place}: more values than columns. Remove the extra ones.")
                    if _column_names(cells) != header:
                        yield place, dict(zip(header, cells, strict=False))
                return
    raise InvalidInput(f"{path}: no line names all of the columns. Start the file with {','.join(_COLUMNS)}.")


def _lines(path: Path, text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells) and not cells[0].startswith("#"):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InvalidInput(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]


def _node(row: dict[str, str], place: str) -> ListedNode:
    def whole_number(column: str, unit: int) -> int:
        text = row.get(column, "")
        if not _NUMBER.fullmatch(text) or (number := Fraction(text)) % 1 or number * unit > limits.AMOUNT:
            raise InvalidInput(
                f"{place}: {column} is {quoted(text)}. "
                f"Write a whole number from 0 to {limits.AMOUNT // unit}, in digits only."
            )
        return int(number)

    name = row.get("sn", "")
    if _TOTAL.fullmatch(name):
        raise InvalidInput(f"{place}: {quoted(name)} looks like a row of sums. Remove it.")
    check_identifier(name, f"{place}, sn")
    capacity = {
        CPU: whole_number("cpu_milli", 1),
        MEMORY: whole_number("memory_mib", limits.MIB) * limits.MIB,
        GPU: check_gpu_count(whole_number("gpu", 1), f"{place}, gpu") * MILLI,
    }
    model = row.get("model", "").lower() if capacity[GPU] else ""
    check_text(model, f"{place}, model")
    return ListedNode(name, capacity, model)

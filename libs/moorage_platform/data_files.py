"""Reads users' text and CSV files, gzipped or not, as spreadsheets and data frames save them."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_identifier

_DELIMITERS = ",;\t|"
# Lines. Looking further for a header that may be absent would read a long file several times.
_HEADER_WITHIN = 50
_GZIP_MAGIC = b"\x1f\x8b"
# Data frames write "8.0" and "1e+05". Three decimals are refused, because "8.000" may mean thousands.
_NUMBER = re.compile(r"(?![1-9]\d{0,2}\.\d{3}$)\d{1,18}(\.\d{1,18})?([eE]\+?\d\d?)?", re.ASCII)
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read_text(path: Path, errors: str = "strict") -> str:
    try:
        data = path.read_bytes()
        # By its first bytes, because browsers unpack a download and keep its name.
        stream = io.BytesIO(gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data)
        return io.TextIOWrapper(stream, "utf-8-sig", errors).read()
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InvalidInput(f"{path} is a damaged or incomplete gzip file. Fetch it again.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from None


class Row(NamedTuple):
    # The file and the line, for messages.
    place: str
    cells: dict[str, str]

    def refusal(self, problem: str) -> InvalidInput:
        return InvalidInput(f"{self.place}: {problem}")

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def name(self, column: str) -> str:
        check_identifier(self.text(column), f"{self.place}, {column}")
        return self.text(column)

    def number(self, column: str, most: int = limits.AMOUNT, kind: str = "number") -> Decimal:
        text = self.text(column)
        if not _NUMBER.fullmatch(text) or Decimal(text) > most:
            raise self.refusal(
                f"{column} is {quoted(text)}. Write a {kind} from 0 to {most}, with no unit, "
                "no comma, and no point that could mark thousands."
            )
        return Decimal(text)

    def whole(self, column: str, most: int = limits.AMOUNT) -> int:
        if (number := self.number(column, most, "whole number")) % 1:
            raise self.refusal(f"{column} is {quoted(self.text(column))}. Write a whole number.")
        return int(number)


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """Those below the header, which titles and comments may precede. Other columns are passed over."""
    return rows_in(read_text(path), path, required, optional)


def rows_in(
    text: str,
    path: Path | str,
    required: Sequence[str],
    optional: Sequence[str],
    *,
    needs_header: bool = True,
    refuses_sums: bool = True,
) -> Iterator[Row]:
    """If it lacks a header and needs none, its columns are these, in this order."""
    wanted = (*required, *optional)
    for delimiter in _DELIMITERS:
        lines = _lines(path, text, delimiter)
        for place, cells in islice(lines, None if needs_header else _HEADER_WITHIN):
            header = _column_names(cells)
            if set(header).issuperset(required):
                if repeated := [name for name in wanted if header.count(name) > 1]:
                    raise InvalidInput(f"{place}: the column {repeated[0]} appears twice. Keep one.")
                return _rows(lines, cells, refuses_sums)
    if not needs_header:
        dividing = (one for one in _DELIMITERS if len(next(_lines(path, text, one), ("", ()))[1]) > 1)
        return _rows(_lines(path, text, next(dividing, ",")), list(wanted), refuses_sums)
    raise InvalidInput(f"{path}: no line names all of the columns. Start the file with {','.join(wanted)}.")


def _rows(lines: Iterator[tuple[str, list[str]]], heading: list[str], refuses_sums: bool) -> Iterator[Row]:
    header = _column_names(heading)
    for place, cells in lines:
        if any(cells[len(header) :]):
            raise InvalidInput(f"{place}: more values than columns. Remove the extra ones.")
        if refuses_sums and TOTAL.fullmatch(first := next(filter(None, cells))):
            raise InvalidInput(f"{place}: {quoted(first)} looks like a row of sums. Remove it.")
        if cells != heading:
            yield Row(place, dict(zip(header, cells + [""] * len(header), strict=False)))


def _lines(path: Path | str, text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells) and not cells[0].startswith("#"):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InvalidInput(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from None


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]

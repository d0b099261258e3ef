"""Reads a sweep's table of parameters from CSV or JSON Lines. No value is ever read as a number."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from moorage_core.errors import InvalidInput, quoted

# A line's number, and its cells.
_Line = tuple[int, list[str]]

_DELIMITERS = ",;\t|"
_LINES_SAMPLED = 50
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d.]*,\d+(?:[eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_COLOUR = re.compile(r"#[0-9a-f]{6}([0-9a-f]{2})?", re.IGNORECASE)
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]]|(?:#|//).*)*")


class _Quoted(str):
    """A cell whose quotes protect its outer spaces, or a # at its start."""


def read_parameters(path: str | os.PathLike[str]) -> list[dict[str, str]]:
    """The rows of a CSV file with a header, or of a file of JSON objects, for `JobSpec(params=...)`."""
    from moorage_platform.data_files import read_text  # Here, so that other commands start sooner.

    text = read_text(Path(path))
    read = _json_rows if text.startswith("{", _skip(text, 0)) else _csv_rows
    if not (rows := list(read(text, os.fspath(path)))):
        raise InvalidInput(
            f"{path} has no rows. Write the parameters' names on one line and their values below, "
            "or one JSON object a line."
        )
    return rows


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_OBJECTS.match(text, position)
    return gap.end() if gap else position


def _json_rows(text: str, origin: str) -> Iterator[dict[str, str]]:
    """The objects may also be indented, or stand in one array."""
    decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str)
    position, names = 0, None
    if text.lstrip().startswith("[") and "]" not in text[text.rfind("}") :]:
        raise InvalidInput(f"{origin}: its array is never closed. Check that the file is whole.")
    while (start := _skip(text, position)) < len(text):
        try:
            pairs, position = decoder.raw_decode(text, start)
            row = _json_row(pairs)
            names = row.keys() if names is None else names
            if odd := row.keys() ^ names:
                raise InvalidInput(
                    f"only one of it and the first row has {quoted(min(odd))}. Give each row every parameter."
                )
        except json.JSONDecodeError as error:
            raise InvalidInput(
                f"{origin}, line {error.lineno}: this is not JSON ({error.msg}). "
                'Write each row like {"lr": 0.1, "optimizer": "adam"}.'
            ) from None
        except (InvalidInput, RecursionError) as error:
            line = text.count("\n", 0, start) + 1
            raise InvalidInput(f"{origin}, line {line}: {error}") from None
        yield row


def _json_row(pairs: object) -> dict[str, str]:
    if not isinstance(pairs, tuple):
        raise InvalidInput('this is not an object. Write each row like {"lr": 0.1}.')
    row: dict[str, str] = {}
    for name, value in pairs:
        if name in row:
            raise InvalidInput(f"{quoted(name)} is given twice. Keep one.")
        if not isinstance(value, str | bool):
            raise InvalidInput(f"{quoted(name)} is null, a list or an object. Write it as a string.")
        row[name] = value if isinstance(value, str) else json.dumps(value)
    return row


def _csv_rows(text: str, origin: str) -> Iterator[dict[str, str]]:
    delimiter, header_line, heading = _find_header(text, origin)
    header = [re.sub(r"[\s-]+", "_", cell) for cell in heading]
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InvalidInput(f"{origin}, line {header_line}: the column {repeated[0]} appears twice. Keep one.")
    # A data frame saves its index in a first column without a name.
    width, indexed = len(header), not header[0]
    unnamed = [column for column in range(indexed, width) if not header[column]]
    for line, cells in _lines(text, delimiter, origin):
        if line <= header_line or cells == heading or _is_remark(cells, len(_filled(header))):
            continue
        problem = ""
        if cells[0].startswith("#") and not (type(cells[0]) is _Quoted or _COLOUR.fullmatch(cells[0])):
            problem = f"{quoted(cells[0])} may be a value or a comment. Put it in quotes, or remove the line"
        elif len(cells) < len(_filled(header)):
            problem = "fewer values than columns. Give each row every value"
        elif any(cells[width:]) or any(cells[column] for column in unnamed if column < len(cells)):
            problem = "a value is in no named column. Name the column, or put values with commas in quotes"
        elif _TOTAL.fullmatch(first := next(filter(None, cells))) and first[0].isupper():
            problem = f"{quoted(first)} looks like a row of sums. Remove it, or use JSON Lines"
        elif delimiter == ";" and (number := next(filter(_DECIMAL_COMMA.fullmatch, cells), None)):
            problem = (
                f"{quoted(number)} may have a decimal comma. Write a point, or use JSON Lines to keep it"
            )
        if problem:
            raise InvalidInput(f"{origin}, line {line}: {problem}.")
        yield {name: str(cell) for name, cell in zip(header, cells, strict=False) if name}


def _find_header(text: str, origin: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the header's line and cells. Titles and comments may come before it."""
    found = []
    for delimiter in _DELIMITERS:
        sample = islice(_lines(text, delimiter, origin, strict=False), _LINES_SAMPLED)
        lines = [(line, list(map(str.strip, cells))) for line, cells in sample if not _is_comment(cells)]
        widths = [sum(map(bool, cells)) for _, cells in lines]
        # A title is narrower than the table below it.
        tabular = 2 * sum(width > 1 for width in widths) >= len(widths)
        for (line, cells), width in zip(lines, widths, strict=True):
            if (width > 1 or not tabular) and all(re.fullmatch(r"([^\W\d][\w -]*)?", cell) for cell in cells):
                found.append((-width, line, delimiter, cells))
                break
            if width > 1 and tabular and width >= widths[-1]:
                break
    if not found:
        raise InvalidInput(
            f"{origin}: no header names the parameters. Start with a line such as lr,seed, "
            "whose names have only letters, digits and _."
        )
    _, line, delimiter, cells = min(found, key=lambda candidate: candidate[:2])
    _refuse_doubtful_title(text, delimiter, line, len(cells), origin)
    return delimiter, line, cells


def _refuse_doubtful_title(text: str, delimiter: str, header_line: int, width: int, origin: str) -> None:
    """Only numbers below the header show that it is not a row, under a header that was taken for a title."""
    sample = list(islice(_lines(text, delimiter, origin, strict=False), _LINES_SAMPLED))
    rivals = [
        (line, cells[0])
        for line, cells in sample
        if line < header_line
        and (not _is_comment(cells) or (len(cells) == width and re.fullmatch(r"#[^\W\d]\w*", cells[0])))
    ]
    below = (cell for line, cells in sample if line > header_line for cell in cells)
    if rivals and not any(re.match(r"[-+]?\.?\d", cell) for cell in below):
        line, first = rivals[-1]
        raise InvalidInput(
            f"{origin}, line {line}: {quoted(first)} may be a title or the header. Start with the header, "
            "whose names have only letters, digits and _, and put values with commas in quotes."
        )


def _lines(text: str, delimiter: str, origin: str, strict: bool = True) -> Iterator[_Line]:
    source, end = io.StringIO(text), 0
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for raw in reader:
            start, end = end, source.tell()
            record = text[start:end]
            if any(cells := [_cell(cell, record) for cell in raw]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InvalidInput(f"{origin}, line {reader.line_num}: {error}. Check its quotes.") from None


def _cell(cell: str, record: str) -> str:
    bare = cell.strip()
    if (bare != cell or bare.startswith("#")) and '"{}"'.format(cell.replace('"', '""')) in record:
        return _Quoted(cell)
    return bare


def _is_remark(cells: list[str], width: int) -> bool:
    """A comment that cannot be a row: too short, or words that a spreadsheet has padded with empty cells."""
    padded = width > 1 and " " in cells[0] and not any(cells[1:])
    return _is_comment(cells) and (len(cells) < width or padded)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "sep="))


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    return cells[: max((column + 1 for column, cell in enumerate(cells) if cell), default=0)]

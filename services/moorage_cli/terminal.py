"""What commands print: notes on stderr, and JSON or aligned text on stdout."""

import shutil
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime

import click
import msgspec

from moorage_core.text import counted as counted
from moorage_core.text import plain as plain

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

COLOURS = {
    "leased": "cyan",
    "running": "cyan",
    "succeeded": "green",
    "failed": "red",
    "cancelled": "yellow",
    "preempted": "yellow",
    "ready": "green",
    "silent": "yellow",
    "lost": "red",
    "cordoned": "yellow",
    "draining": "yellow",
    "drained": "yellow",
    "removed": "yellow",
}
_GAP = "  "
_NARROWEST_LAST_COLUMN = 20


def say(*lines: str) -> None:
    """A note for the person at the terminal, kept apart from results and from a job's stdout."""
    print("moorage: " + "\n".join(map(plain, lines)), file=sys.stderr, flush=True)


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def print_json(document: object) -> None:
    write(msgspec.json.encode(document) + b"\n")


def print_json_array(pages: Iterable[Sequence[object]]) -> None:
    """One JSON array, written as it arrives: a million jobs need not fit in memory."""
    separator = b"["
    for page in filter(None, pages):
        write(separator + msgspec.json.encode(page)[1:-1])
        separator = b","
    write(b"[]\n" if separator == b"[" else b"]\n")


def print_outcome(document: object, words: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        click.echo(plain(words))


def print_json_lines(documents: Iterable[object]) -> None:
    write(msgspec.json.Encoder().encode_lines(documents))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Leaves out empty columns. On a terminal, colours states and cuts the last column to fit."""
    cells = [["" if value is None else plain(str(value)) for value in row] for row in rows]
    used = [column for column in range(len(headings)) if any(row[column] for row in cells)]
    widths = {column: max(_width(row[column]) for row in [headings, *cells]) for column in used[:-1]}
    room = sys.maxsize
    if sys.stdout.isatty():
        taken = sum(widths.values()) + len(_GAP) * len(widths)
        room = max(shutil.get_terminal_size().columns - taken, _NARROWEST_LAST_COLUMN)

    def line(row: Sequence[str]) -> str:
        parts = []
        for column in used:
            text = (row[column] or "-") if column in widths else _cut(row[column], room)
            padding = " " * (widths.get(column, 0) - _width(text))
            parts.append((coloured(text) if headings[column] == "STATE" else text) + padding)
        return _GAP.join(parts).rstrip()

    click.echo("\n".join([click.style(line(headings), bold=True), *map(line, cells)]))


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """A label and a value on each line, for the values that are not empty."""
    shown = [(label, plain(str(value))) for label, value in fields if value not in (None, "")]
    width = max((len(label) for label, _ in shown), default=0)
    for label, value in shown:
        text = coloured(value) if label == "State" else value
        click.echo(click.style(label.ljust(width), bold=True) + _GAP + text)


def coloured(state: str) -> str:
    """For click.echo, which drops the colour again unless it writes to a terminal."""
    return click.style(state, fg=COLOURS[state]) if state in COLOURS else state


def listed(given: Iterable[str]) -> list[str]:
    """Values of a repeatable option, each of which may hold several with commas between."""
    return [item.strip() for text in given for item in text.split(",") if item.strip()]


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
    )


def _cut(text: str, room: int) -> str:
    if _width(text) <= room:
        return text
    text = text[:room]
    while _width(text) >= room:
        text = text[:-1]
    return text + "…"

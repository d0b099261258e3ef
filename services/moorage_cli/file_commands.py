"""moorage files."""

import codecs
import os
from collections.abc import Callable, Iterable

import click
from msgspec.structs import replace

from moorage import Download, FileEntry
from moorage_cli.connecting import connect
from moorage_cli.terminal import (
    counted,
    json_option,
    local_time,
    print_json,
    print_json_lines,
    print_outcome,
    print_table,
    say,
    write,
)
from moorage_core.quantities import MEMORY, format_amount, parse_amount

Command = Callable[..., None]

_MARKS = {"folder": "/", "link": "@", "other": "|"}
_SKIPPED_NAMED = 5


def _attempt_options(command: Command) -> Command:
    rank = click.option(
        "--rank", metavar="N", type=int, help="A member of the gang or array, counted from 0."
    )
    attempt = click.option("--attempt", metavar="N", type=int, help="An earlier attempt, counted from 1.")
    return rank(attempt(json_option(command)))


def _size(_: click.Context, option: click.Parameter, text: str | None) -> int | None:
    return None if text is None else parse_amount(MEMORY, text, option.opts[0])


@click.group()
def files() -> None:
    """List, read and download a job's files.

    A PATH is relative to the job's sandbox. If it is not there and the job is yours, it is looked for
    in the job's working directory.
    """


@files.command("list")
@click.argument("job")
@click.argument("path", default="")
@click.option("--recursive", "-r", is_flag=True, help="Also what is in its folders.")
@_attempt_options
def list_files(
    job: str, path: str, recursive: bool, rank: int | None, attempt: int | None, as_json: bool
) -> None:
    """List the files in a job's sandbox, or in one of its folders."""
    with connect() as client:
        listing = client.files(job, path, recursive=recursive, rank=rank, attempt=attempt)
    if as_json:
        print_json(replace(listing, entries=[replace(one, path=_text(one.path)) for one in listing.entries]))
        return
    if not listing.in_sandbox:
        say(f"In {listing.root}, the working directory of job {listing.job}:")
    if listing.entries:
        print_table(["SIZE", "MODIFIED", "PATH"], map(_row, listing.entries))
    else:
        say("It is empty.")


@files.command()
@click.argument("job")
@click.argument("path")
@click.option("--output", "-o", metavar="FILE", default="", help="A file, a folder, or - for stdout.")
@click.option("--force", is_flag=True, help="Replace files that exist and differ.")
@_attempt_options
def get(
    job: str, path: str, output: str, force: bool, rank: int | None, attempt: int | None, as_json: bool
) -> None:
    """Save a job's file, or a whole folder, by default here and under its own name."""
    with connect() as client:
        if output == "-":
            _print(client.read_file(job, path, rank=rank, attempt=attempt), as_json)
            return
        done = client.download(job, path, output, overwrite=force, rank=rank, attempt=attempt)
    if done.skipped and not as_json:
        more = ", ..." if len(done.skipped) > _SKIPPED_NAMED else ""
        say(f"Links, pipes and devices were left out: {', '.join(done.skipped[:_SKIPPED_NAMED])}{more}")
    document = replace(done, target=_text(done.target), skipped=list(map(_text, done.skipped)))
    print_outcome(document, _summary(done), as_json)


@files.command()
@click.argument("job")
@click.argument("path")
@click.option(
    "--offset", metavar="SIZE", default="0", callback=_size, help="Bytes to skip, such as 100 or 1Gi."
)
@click.option("--length", metavar="SIZE", callback=_size, help="The most bytes to print.")
@click.option(
    "--follow", "-f", is_flag=True, help="Wait for the file, and go on until the attempt has ended."
)
@_attempt_options
def cat(
    job: str,
    path: str,
    offset: int,
    length: int | None,
    follow: bool,
    rank: int | None,
    attempt: int | None,
    as_json: bool,
) -> None:
    """Print a job's file, byte for byte."""
    with connect() as client:
        chunks = client.read_file(
            job, path, offset=offset, length=length, follow=follow, rank=rank, attempt=attempt
        )
        _print(chunks, as_json)


def _print(chunks: Iterable[bytes], as_json: bool) -> None:
    if as_json:
        for text in codecs.iterdecode(chunks, "utf-8", errors="backslashreplace"):
            print_json_lines([{"text": text}])
    else:
        for chunk in chunks:
            write(chunk)


def _row(entry: FileEntry) -> tuple[str, str, str]:
    size = format_amount(MEMORY, entry.size) if entry.kind == "file" else ""
    return size, local_time(entry.modified), entry.path + _MARKS.get(entry.kind, "")


def _summary(done: Download) -> str:
    source = f"job {done.job}'s {'sandbox' if done.in_sandbox else f'working directory, {done.root}'}"
    if done.unchanged and not done.saved:
        return f"{done.target} is here already, the same as in {source}."
    rest = f" {done.unchanged:,} more were here already." if done.unchanged else ""
    amount = f"{counted(done.saved, 'file')}, {counted(done.bytes, 'byte')}"
    return f"Saved {done.target} ({amount}) from {source}.{rest}"


def _text(path: str) -> str:
    """JSON cannot hold a name that is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")

"""moorage data."""

from collections.abc import Sequence

import click

from moorage import Chunk, DataSet
from moorage_cli.connecting import connect
from moorage_cli.terminal import counted, json_option, local_time, print_json, print_outcome, print_table, say
from moorage_core.quantities import MEMORY, format_amount


@click.group()
def data() -> None:
    """Register and list data, so that jobs run where it lies. See --needs and --data of `run`."""


@data.command()
@click.argument("name")
@click.argument("file")
@json_option
def register(name: str, file: str, as_json: bool) -> None:
    """Record where the chunks of a data set lie. It replaces your earlier set of that name.

    FILE, or "-" for stdin, is CSV with the columns name, size and node.
    """
    with connect() as client:
        saved = client.register_data(name, "/dev/stdin" if file == "-" else file)
    print_outcome(saved, f"Registered {name}: {_extent(saved)}. Read it with --data {name}", as_json)


@data.command("list")
@json_option
def list_sets(as_json: bool) -> None:
    """List the registered data sets, and the jobs that have declared chunks."""
    with connect() as client:
        found = client.data_sets()
    if as_json:
        print_json(found)
    elif found:
        print_table(["NAME", "CHUNKS", "SIZE", "NODES", "LOST", "OWNER", "SAVED"], map(_set_row, found))
    else:
        say("There is no data. Register some with: moorage data register NAME FILE")


@data.command()
@click.argument("name", metavar="NAME|JOB")
@json_option
def show(name: str, as_json: bool) -> None:
    """List the chunks of a data set, or those that a job has declared."""
    with connect() as client:
        _print_chunks(
            client.chunks(name), f"Job {name} has declared no chunks. They count once it succeeds.", as_json
        )


@data.command()
@click.argument("job")
@json_option
def inputs(job: str, as_json: bool) -> None:
    """List which chunks each rank of a job reads, and from how far."""
    with connect() as client:
        _print_chunks(client.inputs(job), f"Job {job} has been given no chunks.", as_json)


@data.command()
@click.argument("name", metavar="NAME|JOB")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Forget a data set, or the chunks that a job has declared. No file is deleted."""
    with connect() as client:
        removed = client.remove_data(name)
    print_outcome(removed, f"Forgot {name}: {_extent(removed)}. No file was deleted.", as_json)


def _extent(one: DataSet) -> str:
    return f"{counted(one.chunks, 'chunk')} on {counted(one.nodes, 'node')}, {_size(one.size)} in all"


def _size(size: int) -> str:
    return f"{format_amount(MEMORY, size)}B"


def _set_row(one: DataSet) -> tuple[object, ...]:
    name = one.name if one.registered else f"job {one.name}"
    return (
        name,
        one.chunks,
        _size(one.size),
        one.nodes,
        one.lost_chunks or None,
        one.owner,
        local_time(one.saved),
    )


def _print_chunks(chunks: Sequence[Chunk], if_none: str, as_json: bool) -> None:
    if as_json:
        print_json(chunks)
    elif chunks:
        print_table(
            ["READER", "SOURCE", "SIZE", "NODE", "DISTANCE", "STATE", "NAME"],
            [
                (one.reader, one.source, _size(one.size), one.node, one.distance, "lost" * one.lost, one.name)
                for one in chunks
            ],
        )
    else:
        say(if_none)

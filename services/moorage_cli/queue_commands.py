"""moorage queue."""

from collections.abc import Iterable, Mapping

import click

from moorage import Queue, QueueStatus
from moorage_cli.connecting import connect
from moorage_cli.terminal import json_option, plain, print_json, print_table
from moorage_core.quantities import CPU, GPU, MILLI, format_amount

_WEIGHT_HELP = "Its share of a busy cluster, relative to other queues'."


@click.group()
def queue() -> None:
    """Create, change, delete and list queues."""


@queue.command()
@click.argument("name")
@click.option("--weight", metavar="W", type=float, help=f"{_WEIGHT_HELP} By default 1.")
@json_option
def create(name: str, weight: float | None, as_json: bool) -> None:
    """Create a queue."""
    with connect() as client:
        _confirm("Created", client.create_queue(name, weight=weight), as_json)


@queue.command()
@click.argument("name")
@click.option("--weight", metavar="W", type=float, required=True, help=_WEIGHT_HELP)
@json_option
def update(name: str, weight: float, as_json: bool) -> None:
    """Change a queue."""
    with connect() as client:
        _confirm("Updated", client.update_queue(name, weight=weight), as_json)


@queue.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a queue that has no unfinished jobs."""
    with connect() as client:
        deleted = client.delete_queue(name)
    if as_json:
        print_json(deleted)
    else:
        click.echo(f"Deleted queue {plain(deleted.name)}.")


@queue.command("list")
@json_option
def list_queues(as_json: bool) -> None:
    """List queues, with their jobs and what those hold."""
    with connect() as client:
        queues = client.queues()
    if as_json:
        print_json(queues)
    else:
        print_queues(queues)


def print_queues(queues: Iterable[QueueStatus]) -> None:
    print_table(
        ("QUEUE", "WEIGHT", "QUEUED", "LEASED", "RUNNING", "SHARE", "HOLDS"),
        (
            (
                one.name,
                f"{one.weight:g}",
                one.queued,
                one.leased,
                one.running,
                f"{one.dominant_share:.0%}",
                ", ".join(
                    f"{name} {_amount(name, one.allocated)}" for name, held in one.allocated.items() if held
                ),
            )
            for one in queues
        ),
    )


def describe_use(allocated: Mapping[str, float], capacity: Mapping[str, float]) -> str:
    return ", ".join(
        f"{name} {_amount(name, allocated)}/{_amount(name, capacity)}" for name in capacity if capacity[name]
    )


def _amount(resource: str, amounts: Mapping[str, float]) -> str:
    return format_amount(resource, round(amounts.get(resource, 0) * (MILLI if resource in (CPU, GPU) else 1)))


def _confirm(verb: str, saved: Queue, as_json: bool) -> None:
    if as_json:
        print_json(saved)
    else:
        click.echo(f"{verb} queue {plain(saved.name)}, with weight {saved.weight:g}.")

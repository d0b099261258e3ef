"""moorage queue."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from moorage import NotFound, Queue
from moorage_cli.amounts import parse_amounts
from moorage_cli.connecting import connect
from moorage_cli.queue_tables import print_queue, print_queues
from moorage_cli.terminal import json_option, listed, print_json, print_outcome
from moorage_core.errors import quoted

Command = Callable[..., None]

_STATE_WORDS = {
    "open": "is open",
    "cordoned": "is cordoned: it starts no jobs",
    "draining": "is draining: it runs the jobs that it has, and takes no more",
    "removed": "is being deleted, and goes once its jobs have ended",
}


def _quotas(_: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str] | None:
    items = [item for text in given for item in text.split(",")]
    return parse_amounts(option.opts[0], items, "gpu=8") or None


def _quota_option(flag: str, words: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar="NAME=Q[,...]", multiple=True, callback=_quotas, help=words)


def _settings_options(command: Command) -> Command:
    options = [
        click.option("--parent", metavar="QUEUE", help="Only queues without children take jobs."),
        click.option("--pool", metavar="POOL", help="Of a queue without a parent: the nodes that it uses."),
        click.option("--weight", metavar="W", type=float, help="Its share among its siblings. At first 1."),
        _quota_option("--guarantee", "No other queue's job preempts it below this."),
        _quota_option("--deserved", "Up to this it goes first, and reclaims from borrowers."),
        _quota_option("--cap", "It never holds more."),
        _quota_option("--largest-job", "The most that one job or gang may request in all."),
        click.option("--max-running", metavar="N", type=int, help="The same as --cap jobs=N."),
        click.option("--start-rate", metavar="N", type=float, help="Starts per second. 0: no limit."),
        click.option("--start-burst", metavar="N", type=int, help="How many starts may be saved up."),
        click.option("--class", "priority_class", metavar="CLASS", help="For its jobs that name none."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def queue() -> None:
    """Create, change, close, delete and list queues, and say who may use them."""


@queue.command()
@click.argument("name")
@_settings_options
@json_option
def create(name: str, as_json: bool, **settings: Any) -> None:
    """Create a queue.

    A quota names a resource (gpu=8), a GPU model (gpu/h100=4) or jobs. Each quota option is repeatable.
    """
    with connect() as client:
        saved = client.create_queue(name, **settings)
    print_outcome(saved, f"Created queue {saved.name}, with weight {saved.weight:g}.", as_json)


@queue.command()
@click.argument("name")
@_settings_options
@json_option
def update(name: str, as_json: bool, **settings: Any) -> None:
    """Change the settings that are given.

    An empty value removes one, as in --cap gpu= or --parent ''.
    """
    if all(value is None for value in settings.values()):
        raise click.UsageError("Give a setting to change, such as --weight 2.")
    with connect() as client:
        saved = client.update_queue(name, **settings)
    print_outcome(saved, f"Updated queue {saved.name}, with weight {saved.weight:g}.", as_json)


@queue.command()
@click.argument("name")
@json_option
def cordon(name: str, as_json: bool) -> None:
    """Start none of its jobs. It still takes them."""
    with connect() as client:
        _print_state(client.cordon_queue(name), as_json)


@queue.command()
@click.argument("name")
@json_option
def uncordon(name: str, as_json: bool) -> None:
    """Start its jobs again."""
    with connect() as client:
        _print_state(client.uncordon_queue(name), as_json)


@queue.command()
@click.argument("name")
@json_option
def drain(name: str, as_json: bool) -> None:
    """Refuse new jobs. Those that it has still run."""
    with connect() as client:
        _print_state(client.drain_queue(name), as_json)


@queue.command("open")
@click.argument("name")
@json_option
def open_queue(name: str, as_json: bool) -> None:
    """End a drain and a cordon."""
    with connect() as client:
        _print_state(client.open_queue(name), as_json)


@queue.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a queue. One with unfinished jobs drains first."""
    with connect() as client:
        deleted = client.delete_queue(name)
    words = f"Deleted queue {deleted.name}."
    if deleted.state == "removed":
        words = (
            f"Queue {deleted.name} has unfinished jobs. It takes no more, and goes once they have ended. "
            "Creating it again calls that off."
        )
    print_outcome(deleted, words, as_json)


def _permission_options(command: Command) -> Command:
    command = click.option("--group", "groups", metavar="NAME", multiple=True, help='Or "everyone".')(command)
    command = click.option("--user", "users", metavar="NAME", multiple=True, help="Repeatable.")(command)
    return click.argument("name")(click.argument("verbs", nargs=-1, required=True)(command))


@queue.command()
@_permission_options
@json_option
def grant(name: str, verbs: tuple[str, ...], as_json: bool, **subjects: Any) -> None:
    """Let users or groups do more in a queue, and in those below it.

    VERBS are submit, and for other people's jobs watch, read, cancel, preempt and reprioritize; or all.
    """
    with connect() as client:
        _print_permissions(client.grant(name, listed(verbs), **subjects), as_json)


@queue.command()
@_permission_options
@json_option
def withdraw(name: str, verbs: tuple[str, ...], as_json: bool, **subjects: Any) -> None:
    """Take back verbs that were granted in this queue."""
    with connect() as client:
        _print_permissions(client.withdraw(name, listed(verbs), **subjects), as_json)


def _print_permissions(saved: Queue, as_json: bool) -> None:
    granted = "; ".join(map(str, saved.permissions)) or "nothing is granted"
    print_outcome(saved, f"In queue {saved.name}, {granted}.", as_json)


@queue.command("list")
@json_option
def list_queues(as_json: bool) -> None:
    """List the tree of queues, with their quotas and what their jobs hold."""
    with connect() as client:
        queues = client.queues()
    if as_json:
        print_json(queues)
    else:
        print_queues(queues)


@queue.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show one queue in full."""
    with connect() as client:
        known = {one.name: one for one in client.queues()}
    if (found := known.get(name)) is None:
        raise NotFound(f"There is no queue {quoted(name)}. `moorage queue list` lists them.")
    if as_json:
        print_json(found)
    else:
        print_queue(found, known)


def _print_state(saved: Queue, as_json: bool) -> None:
    also = ", and takes no more" if saved.state == "cordoned" and saved.draining else ""
    print_outcome(saved, f"Queue {saved.name} {_STATE_WORDS[saved.state]}{also}.", as_json)

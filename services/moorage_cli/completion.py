"""moorage completion, and the values that it offers."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import click
from click.shell_completion import CompletionItem, get_completion_class

from moorage import AsyncClient, Job, MoorageError
from moorage.usage import KEYS
from moorage_core.lifecycle import STATE_NAMES

Lookup = Callable[[AsyncClient], Awaitable[Iterable[tuple[str, str]]]]

_SHELLS = ("bash", "zsh", "fish")
# Someone is waiting at a prompt.
_PATIENCE_SECONDS = 1.0
_RECENT_JOBS = 100
# Bash puts a completion on the command line unquoted, and names come from other people.
_SAFE_WORD = re.compile(r"\w[\w.+/@-]*")


@click.command()
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands, flags, queues and jobs.

    \b
    In ~/.bashrc:                 eval "$(moorage completion bash)"
    In ~/.zshrc, after compinit:  eval "$(moorage completion zsh)"
    In fish's config.fish:        moorage completion fish | source
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(ctx.find_root().command, {}, "moorage", "_MOORAGE_COMPLETE").source())


def offer_values(command: click.Command) -> None:
    """Gives parameters their completions by what the help calls them, so that new commands get them too."""
    for parameter in command.params:
        word = re.search(r"[A-Z]+", parameter.metavar or (parameter.name or "").upper())
        kind = word[0] if word else ""
        if kind == "NAME" and isinstance(parameter, click.Argument):
            kind = getattr(command.callback, "__module__", "").rpartition(".")[2]
        if source := _SOURCES.get("KEYS" if parameter.name == "by" else kind):
            parameter.shell_complete = source  # type: ignore[method-assign, assignment]
    if isinstance(command, click.Group):
        for child in command.commands.values():
            offer_values(child)


def _listed(choices: Iterable[str], _: click.Context, incomplete: str) -> list[CompletionItem]:
    """For values with commas between them."""
    before, comma, last = incomplete.rpartition(",")
    return [
        CompletionItem(before + comma + choice)
        for choice in choices
        if choice.startswith(last) and choice not in before.split(",")
    ]


def _files(_: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type="file")]


def _looked_up(lookup: Lookup, _: click.Context, incomplete: str) -> list[CompletionItem]:
    async def ask() -> Iterable[tuple[str, str]]:
        async with asyncio.timeout(_PATIENCE_SECONDS), AsyncClient(patience=0) as client:
            return await lookup(client)

    try:
        found = asyncio.run(ask())
    except (MoorageError, OSError):
        return []
    offered: dict[str, str] = {}
    for word, description in found:
        if word.startswith(incomplete) and _SAFE_WORD.fullmatch(word):
            offered.setdefault(word, description)
    return [CompletionItem(word, help=description or None) for word, description in offered.items()]


async def _jobs(client: AsyncClient) -> list[tuple[str, str]]:
    def described(job: Job) -> str:
        return f"{job.state} {job.name}".strip() if _SAFE_WORD.fullmatch(job.name) else job.state

    jobs = await client.jobs(limit=_RECENT_JOBS, fold=True)
    return [(job.name, job.group) for job in jobs] + [(job.group, described(job)) for job in jobs]


async def _job_sets(client: AsyncClient) -> list[tuple[str, str]]:
    return [(job.job_set, "") for job in await client.jobs(limit=_RECENT_JOBS, fold=True)]


async def _queues(client: AsyncClient) -> list[tuple[str, str]]:
    return [(queue.name, "") for queue in await client.queues()]


async def _nodes(client: AsyncClient) -> list[tuple[str, str]]:
    return [(node.name, node.state) for node in await client.nodes()]


async def _executors(client: AsyncClient) -> list[tuple[str, str]]:
    return [(executor.name, executor.state) for executor in await client.executors()]


# By metavar. An argument called NAME goes by its command's module.
_SOURCES: dict[str, Callable[[click.Context, str], list[CompletionItem]]] = {
    "JOB": partial(_looked_up, _jobs),
    "SET": partial(_looked_up, _job_sets),
    "QUEUE": partial(_looked_up, _queues),
    "queue_commands": partial(_looked_up, _queues),
    "NODE": partial(_looked_up, _nodes),
    "fleet_commands": partial(_looked_up, _executors),
    "STATE": partial(_listed, STATE_NAMES.values()),
    "KEYS": partial(_listed, KEYS),
    "FILE": _files,
    "COMMAND": _files,
}

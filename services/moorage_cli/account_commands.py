"""moorage whoami, user and group."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from moorage import Group, User
from moorage_cli.connecting import connect
from moorage_cli.terminal import (
    json_option,
    listed,
    print_fields,
    print_json,
    print_outcome,
    print_table,
    say,
)
from moorage_core.verbs import RIGHT_NAMES

Command = Callable[..., None]

_RIGHTS = f"Of {', '.join(RIGHT_NAMES.values())}; or admin, for all."


def _names(flag: str, words: str) -> Callable[[Command], Command]:
    return click.option(
        flag,
        f"{flag[2:].replace('-', '_')}s",
        metavar="NAME[,...]",
        multiple=True,
        callback=lambda _, __, given: listed(given),
        help=words,
    )


@click.command()
@json_option
def whoami(as_json: bool) -> None:
    """Show who your token says that you are, with your groups and rights."""
    with connect() as client:
        found = client.whoami()
    if as_json:
        print_json(found)
    else:
        print_fields([("User", found.name), ("Groups", ", ".join(found.groups)), ("Rights", _rights(found))])


@click.group()
def user() -> None:
    """Create, change, disable, delete and list users."""


@user.command("create")
@click.argument("name")
@_names("--group", "Groups to put it in.")
@_names("--right", _RIGHTS)
@json_option
def create_user(name: str, as_json: bool, **settings: Any) -> None:
    """Create a user. An executor that runs as root runs its jobs under the account of this name."""
    with connect() as client:
        saved = client.create_user(name, **settings)
    print_outcome(saved, f"Created {_describe(saved)}. Make its token with `moorage token create`.", as_json)


@user.command("update")
@click.argument("name")
@_names("--add-group", "Groups to put it in.")
@_names("--remove-group", "Groups to take it out of.")
@_names("--add-right", _RIGHTS)
@_names("--remove-right", "The same.")
@json_option
def update_user(name: str, as_json: bool, **changes: Any) -> None:
    """Change a user's groups and rights."""
    if not any(changes.values()):
        raise click.UsageError("Give a change, such as --add-group ml.")
    with connect() as client:
        saved = client.update_user(name, **changes)
    print_outcome(saved, f"Updated {_describe(saved)}.", as_json)


@user.command()
@click.argument("name")
@json_option
def disable(name: str, as_json: bool) -> None:
    """Refuse every token in this name, those from OIDC too. Its jobs go on."""
    with connect() as client:
        print_outcome(client.update_user(name, disabled=True), f"User {name} is disabled.", as_json)


@user.command()
@click.argument("name")
@json_option
def enable(name: str, as_json: bool) -> None:
    """Accept its tokens again."""
    with connect() as client:
        print_outcome(client.update_user(name, disabled=False), f"User {name} is enabled.", as_json)


@user.command("delete")
@click.argument("name")
@json_option
def delete_user(name: str, as_json: bool) -> None:
    """Delete a user and its tokens. To keep the name from being used again, disable it instead."""
    words = f"Deleted user {name} and its tokens. Its jobs, and what queues grant it, stay with the name."
    with connect() as client:
        print_outcome(client.delete_user(name), words, as_json)


@user.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List the stored users."""
    with connect() as client:
        found = client.users()
    rows = [(one.name, "disabled" * one.disabled, _rights(one), ", ".join(one.groups)) for one in found]
    _print_list(found, ("USER", "STATE", "RIGHTS", "GROUPS"), rows, "user", as_json)


@click.group()
def group() -> None:
    """Create, change, delete and list groups. `moorage user update` puts users in them."""


@group.command("create")
@click.argument("name")
@_names("--right", _RIGHTS)
@json_option
def create_group(name: str, as_json: bool, **settings: Any) -> None:
    """Create a group. Its rights also go to those whose OIDC token names it."""
    with connect() as client:
        saved = client.create_group(name, **settings)
    print_outcome(saved, f"Created {_describe(saved)}.", as_json)


@group.command("update")
@click.argument("name")
@_names("--add-right", _RIGHTS)
@_names("--remove-right", "The same.")
@json_option
def update_group(name: str, as_json: bool, **changes: Any) -> None:
    """Change a group's rights."""
    if not any(changes.values()):
        raise click.UsageError("Give a change, such as --add-right nodes.")
    with connect() as client:
        saved = client.update_group(name, **changes)
    print_outcome(saved, f"Updated {_describe(saved)}.", as_json)


@group.command("delete")
@click.argument("name")
@json_option
def delete_group(name: str, as_json: bool) -> None:
    """Delete a group, and take its users out of it."""
    with connect() as client:
        words = f"Deleted group {name}. What queues grant it stays with the name."
        print_outcome(client.delete_group(name), words, as_json)


@group.command("list")
@json_option
def list_groups(as_json: bool) -> None:
    """List the stored groups, with their stored users."""
    with connect() as client:
        found, users = client.groups(), [] if as_json else client.users()
    members: dict[str, list[str]] = {}
    for one in users:
        for name in one.groups:
            members.setdefault(name, []).append(one.name)
    rows = [(one.name, _rights(one), ", ".join(members.get(one.name, ()))) for one in found]
    _print_list(found, ("GROUP", "RIGHTS", "USERS"), rows, "group", as_json)


def _print_list(
    found: Sequence[object], headings: Sequence[str], rows: Sequence[Sequence[str]], kind: str, as_json: bool
) -> None:
    if as_json:
        print_json(found)
    elif found:
        print_table(headings, rows)
    else:
        say(f"No {kind} is stored. Make one with: moorage {kind} create NAME")


def _rights(account: User | Group) -> str:
    return "admin" if len(account.rights) == len(RIGHT_NAMES) else ", ".join(account.rights)


def _describe(account: User | Group) -> str:
    groups = f", in {', '.join(account.groups)}" if isinstance(account, User) and account.groups else ""
    rights = f", with the rights: {_rights(account)}" if account.rights else ""
    return f"{type(account).__name__.lower()} {account.name}{groups}{rights}"

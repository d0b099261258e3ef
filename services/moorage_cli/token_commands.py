"""moorage token."""

from typing import TYPE_CHECKING, Any

import click

from moorage_cli.connecting import connect
from moorage_cli.terminal import json_option, local_time, print_json, print_outcome, print_table, say
from moorage_platform.home import api_target

if TYPE_CHECKING:
    from moorage import Token


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def token(context: click.Context, as_json: bool) -> None:
    """Print your token, for "authorization: Bearer TOKEN"; or make, list and revoke tokens."""
    if context.invoked_subcommand:
        if as_json:
            raise click.UsageError(f"Put --json after {context.invoked_subcommand}.")
    elif as_json:
        print_json({"token": api_target().token})
    else:
        click.echo(api_target().token)


@token.command()
@click.argument("user", default="")
@click.option("--executor", metavar="NAME", help="For this executor, in place of a user.")
@click.option("--expires", metavar="DURATION", help="Such as 90d.  [default: never]")
@click.option("--description", metavar="TEXT", default="", help="What it is for.")
@json_option
def create(user: str, executor: str | None, as_json: bool, **settings: Any) -> None:
    """Make a token for a user, by default yourself, and print it. Only its hash is stored."""
    if user and executor is not None:
        raise click.UsageError("A token is a user's or an executor's. Give one.")
    with connect() as client:
        made = (
            client.create_token(user, **settings)
            if executor is None
            else client.invite_executor(executor, **settings)
        )
    if as_json:
        print_json(made)
    else:
        until = f", until {local_time(made.expires_at)}" if made.expires_at else ""
        say(f"Token {made.id} for {_holder(made)}{until}. It cannot be shown again.")
        click.echo(made.secret)


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the stored tokens that you may revoke."""
    with connect() as client:
        found = sorted(client.tokens(), key=lambda one: (_holder(one), one.created_at))
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ("ID", "FOR", "MADE", "BY", "EXPIRES", "DESCRIPTION"),
            (
                (
                    one.id,
                    _holder(one),
                    local_time(one.created_at),
                    one.created_by,
                    local_time(one.expires_at),
                    one.description,
                )
                for one in found
            ),
        )
    else:
        say("No token is stored. Make one with: moorage token create")


@token.command()
@click.argument("token_id", metavar="ID")
@json_option
def revoke(token_id: str, as_json: bool) -> None:
    """Revoke a token. The streams that use it end too."""
    with connect() as client:
        revoked = client.revoke_token(token_id)
    print_outcome(revoked, f"Revoked token {revoked.id} for {_holder(revoked)}.", as_json)


def _holder(one: "Token") -> str:
    return one.user or (f"executor {one.executor}" if one.executor else "a new executor")

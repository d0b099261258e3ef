"""moorage executor invite and join."""

import os
import shlex

import click

from moorage_cli.host_command import host
from moorage_cli.terminal import json_option, print_json, say
from moorage_core.errors import Conflict, InvalidInput
from moorage_platform.home import Home


@click.command()
@click.argument("name", default="")
@json_option
def invite(name: str, as_json: bool) -> None:
    """Print the line that joins one more host. It holds a new token, which speaks for that executor alone.

    Without NAME, the first new executor to use it within a day gets it.
    """
    from moorage_cli.connecting import connect

    address = os.environ.get("MOORAGE_EXECUTOR_URL") or _own_address()
    with connect() as client:
        token = client.invite_executor(name)
    # Through a pipe, the token is in no process's arguments, and passes sudo.
    arguments = shlex.join([address, "--name", name] if name else [address])
    line = f"echo {token.secret} | moorage executor join {arguments}"
    if as_json:
        print_json({"address": address, "token": token.secret, "id": token.id, "command": line})
    else:
        say("Run this on the other host; as root, to serve every user and to start at boot. Keep it secret.")
        click.echo(line)


def _own_address() -> str:
    from moorage_cli.local.options import Options
    from moorage_cli.local.ports import dialled_as
    from moorage_executor.host.discovery import find_address

    if os.environ.get("MOORAGE_URL"):
        raise InvalidInput("Set MOORAGE_EXECUTOR_URL to the address at which hosts reach the executor-api.")
    (home := Home.find()).endpoints()  # Refuses if it is not up.
    if not (listening := Options.load(home).executor_listen):
        raise Conflict(
            "Moorage listens on this host only. To let others join, run: "
            "moorage down --keep-jobs && moorage up --detach --executor-listen 0.0.0.0:50052"
        )
    return home.executor_url(dialled_as(listening, find_address()))


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("address")
@click.option("--foreground", is_flag=True, help="Install no systemd unit.")
@click.argument("host_options", nargs=-1, type=click.UNPROCESSED)
def join(address: str, foreground: bool, host_options: tuple[str, ...]) -> None:
    """Offer this host to the Moorage at ADDRESS, with any options of `moorage executor host`.

    The token comes on stdin or in MOORAGE_EXECUTOR_TOKEN, and is stored for next time. As root under systemd
    this installs and starts a unit. Otherwise the executor runs in the foreground.
    """
    from moorage_cli.joining import systemd
    from moorage_cli.joining.credentials import establish
    from moorage_cli.local.plan import moorage_module
    from moorage_executor.host.options import parse_host_options

    given = host.make_context("moorage executor join ADDRESS", list(host_options)).params
    options = parse_host_options(**given)  # Refuses before anything is stored.
    command = moorage_module("moorage_cli", "executor", "host", *host_options)
    shown = address.partition("#")[0]
    if foreground or not systemd.can_install():
        variables = establish(address, options.name, Home.find().path / "executor.env")
        say(f"Joining {shown} as {options.name}. Ctrl-C stops the executor, and its jobs go on.")
        os.execve(command[0], command, os.environ | variables)
    establish(address, options.name, systemd.ENVIRONMENT_FILE)
    # The last one counts, and the unit starts in another directory.
    systemd.install(
        [*command, f"--state-dir={options.state if given['state_dir'] else systemd.STATE_FOLDER}"]
    )
    say(f"Joining {shown} as {options.name}, now and at each boot. See: journalctl -u {systemd.UNIT}")

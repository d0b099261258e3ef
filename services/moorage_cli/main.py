"""The entry point: finds a command, and turns its failure into a message and an exit status."""

import atexit
import difflib
import errno
import gc
import io
import os
import pkgutil
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moorage_cli.terminal import say
from moorage_core.errors import AlreadyExists, InvalidInput, LimitExceeded, MoorageError, NotFound

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# In the order of `moorage --help`. A module is imported only when its command is asked for, so
# that `moorage jobs` does not pay for the services.
COMMANDS = {
    "up": "installation_commands:up",
    "down": "installation_commands:down",
    "status": "status_commands:status",
    "ui": "ui_command:ui",
    "run": "run_command:run",
    "sweep": "run_command:sweep",
    "submit": "submit_command:submit",
    "wait": "wait_commands:wait",
    "cancel": "wait_commands:cancel",
    "retry": "change_commands:retry",
    "hold": "change_commands:hold",
    "release": "change_commands:release",
    "reprioritize": "change_commands:reprioritize",
    "jobs": "list_command:jobs",
    "job": "job_commands:job",
    "why": "explain_commands:why",
    "logs": "stream_commands:logs",
    "files": "file_commands:files",
    "app": "application_commands:app",
    "data": "data_commands:data",
    "events": "stream_commands:events",
    "queue": "queue_commands:queue",
    "node": "fleet_commands:node",
    "nodes": "fleet_commands:list_nodes",
    "top": "top_command:top",
    "usage": "usage_command:usage",
    "report": "explain_commands:report",
    "policy": "policy_commands:policy",
    "profile": "profile_command:profile",
    "simulate": "simulate_command:simulate",
    "whoami": "account_commands:whoami",
    "user": "account_commands:user",
    "group": "account_commands:group",
    "token": "token_commands:token",
    "doctor": "operation_commands:doctor",
    "pause": "operation_commands:pause",
    "resume": "operation_commands:resume",
    "backup": "operation_commands:backup",
    "restore": "operation_commands:restore",
    "rebuild": "operation_commands:rebuild",
    "completion": "completion:completion",
    "serve": "installation_commands:serve",
    "executor": "executor_commands:executor",
}

_BAD_INPUT = (InvalidInput, NotFound, AlreadyExists, LimitExceeded)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # Imports make much that lasts and no garbage, so collecting meanwhile only costs time.
        gc.disable()
        try:
            command: click.Command = pkgutil.resolve_name(f"moorage_cli.{COMMANDS[cmd_name]}")
        finally:
            gc.enable()
        if ctx.resilient_parsing:  # A shell is asking for completions.
            pkgutil.resolve_name("moorage_cli.completion:offer_values")(command)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """Without the commands' descriptions, for which every one would be imported."""
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name) for name in COMMANDS if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        unknown = args[0] not in COMMANDS and not ctx.resilient_parsing
        if unknown and (nearest := difflib.get_close_matches(args[0], COMMANDS, n=1)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {nearest[0]!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except MoorageError as error:
            say(*str(error).splitlines())
            sys.exit(2 if isinstance(error, _BAD_INPUT) else 1)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT):
                raise
            # Python flushes once more as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno == errno.EPIPE:
                sys.exit(128 + signal.SIGPIPE)
            say(f"Cannot write {error.filename or 'the output'}: {error.strerror}. Free some space.")
            sys.exit(1)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="To begin: moorage up --detach && moorage run -- echo hello",
)
@click.version_option(package_name="moorage", message="moorage %(version)s")
def moorage() -> None:
    """A batch scheduler for teams that share GPUs and CPUs.

    Commands talk to the installation in MOORAGE_HOME, or to MOORAGE_URL with MOORAGE_TOKEN.
    """


def main() -> None:
    atexit.register(gc.freeze)  # Collecting every module on the way out is a tenth of a short command's time.
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115 (None after `>&-`)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For names that the locale cannot spell.
    moorage(prog_name="moorage")

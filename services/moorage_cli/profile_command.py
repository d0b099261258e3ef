"""moorage profile."""

import sys

import click

from moorage import Profile
from moorage_cli.connecting import connect
from moorage_cli.installation_commands import SERVICES
from moorage_cli.terminal import json_option, plain, print_json, print_table, say
from moorage_core import limits
from moorage_core.errors import InvalidInput

_FUNCTIONS_SHOWN = 15


@click.command()
@click.argument("service", type=click.Choice(SERVICES))
@click.option(
    "--seconds",
    type=click.FloatRange(0, limits.PROFILE_SECONDS, min_open=True),
    default=limits.DEFAULT_PROFILE_SECONDS,
    show_default=True,
    help="How long to watch.",
)
@click.option("--folded", is_flag=True, help="Print whole stacks, for speedscope or flamegraph.pl.")
@json_option
def profile(service: str, seconds: float, folded: bool, as_json: bool) -> None:
    """Show where each running copy of a service spends its time. For admins."""
    if folded and as_json:
        raise InvalidInput("--folded and --json contradict each other. Give one.")
    with connect() as client:
        profiles = client.profile(service, seconds=seconds)
    if as_json:
        print_json(profiles)
    for one in profiles:
        if one.error:
            say(f"{one.service} {one.instance}: {one.error}")
        elif folded:
            for stack, count in one.stacks.items():
                click.echo(plain(f"{one.instance};{stack} {count}"))
        elif not as_json:
            _print(one)
    if any(one.error for one in profiles):
        sys.exit(1)


def _print(one: Profile) -> None:
    click.echo(
        f"{one.service} {plain(one.instance)}{' (leading)' * one.leading}: "
        f"{one.cpu_seconds / one.seconds:.0%} of a core over {one.seconds:.1f} s, "
        f"{one.resident_bytes // limits.MIB} MiB resident"
    )
    if not one.stacks:
        click.echo("It was idle in every sample.")
        return
    print_table(
        ["OWN", "WITH CALLEES", "FUNCTION"],
        (
            (f"{own / one.samples:.1%}", f"{total / one.samples:.1%}", function)
            for function, own, total in one.functions()[:_FUNCTIONS_SHOWN]
        ),
    )

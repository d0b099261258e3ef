"""`moorage executor host`, and the options with which every executor describes its nodes."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from moorage_core import limits

Command = Callable[..., None]


def offer_options(defaults: tuple[str, str, str]) -> Callable[[Command], Command]:
    """The options that `parse_offer` reads, with words for the default CPUs, memory and GPUs."""
    options = [
        click.option("--cpu", metavar="N", help=f"CPUs to offer.  [default: {defaults[0]}]"),
        click.option("--memory", metavar="Q", help=f"Memory to offer.  [default: {defaults[1]}]"),
        click.option("--gpus", metavar="N", type=int, help=f"GPUs to offer.  [default: {defaults[2]}]"),
        click.option("--resource", "resources", metavar="NAME=Q", multiple=True, help="Another resource."),
        click.option("--label", "labels", metavar="K=V", multiple=True, help="A label for selectors."),
        click.option("--taint", "taints", metavar="K[=V]", multiple=True, help="Keeps intolerant jobs away."),
        click.option("--pool", metavar="POOL", help="Serve only this pool's queues.  [default: default]"),
        click.option(
            "--max-jobs", metavar="N", type=click.IntRange(1, limits.AMOUNT), help="The most jobs on a node."
        ),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@click.command()
@click.option(
    "--name", default=socket.gethostname, help="Of the executor and its node.  [default: host name]"
)
@offer_options(("all", "all", "all"))
@click.option("--address", help="Where other gang members reach this host.  [default: its IP address]")
@click.option("--ignore-images", is_flag=True, help="Run jobs that name an image, without the image.")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="For the journal, sandboxes and output.  [default: MOORAGE_HOME/executor]",
)
@click.option("--map-user", metavar="NAME=ACCOUNT", multiple=True, help="Run NAME's jobs as this account.")
@click.option("--share-account", is_flag=True, help="Run everyone's jobs as this user, who is not root.")
@click.option("--cpu-quota", is_flag=True, help="Hold jobs to their CPUs even while others are idle.")
@click.option("--no-cgroups", is_flag=True, help="Enforce neither memory nor CPUs.")
@click.option("--max-output", metavar="Q", default="10Gi", show_default=True, help="For each job. 0: any.")
@click.option("--max-sandbox", metavar="Q", default="200Gi", show_default=True, help="For each job. 0: any.")
def host(**given: Any) -> None:
    """Run jobs as processes on this host. They go on when the executor stops."""
    from moorage_executor.host.options import parse_host_options
    from moorage_executor.host.service import run_host
    from moorage_platform.service import run_service

    options = parse_host_options(**given)
    run_service("executor", lambda: run_host(options))

"""`moorage executor`: the processes that run jobs."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from moorage_cli.fleet_commands import EXECUTOR_COMMANDS
from moorage_cli.joining.commands import invite, join
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.names import check_identifier

Command = Callable[..., None]


def _offer_options(defaults: tuple[str, str, str]) -> Callable[[Command], Command]:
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


@click.group(commands=[*EXECUTOR_COMMANDS, invite, join])
def executor() -> None:
    """Offer nodes to Moorage and run its jobs; or list executors, and take them out of service.

    An executor dials the installation in MOORAGE_HOME, or MOORAGE_EXECUTOR_URL with MOORAGE_EXECUTOR_TOKEN.
    """


@executor.command()
@click.option(
    "--name", default=socket.gethostname, help="Of the executor and its node.  [default: host name]"
)
@_offer_options(("all", "all", "all"))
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


@executor.command()
@click.option("--name", default="simulated", show_default=True, help="Of the executor.")
@click.option("--nodes", type=click.IntRange(1, limits.NODES_PER_EXECUTOR), help="How many.  [default: 1000]")
@_offer_options(("32", "256Gi", "8"))
@click.option(
    "--nodes-file",
    type=click.Path(path_type=Path),
    metavar="CSV",
    help="Nodes with the columns sn, cpu_milli, memory_mib, gpu and model.",
)
@click.option("--racks", metavar="N", type=click.IntRange(1), help='Label the nodes with N values of "rack".')
@click.option("--speed", default=1.0, show_default=True, help="How many times faster than real time.")
def simulated(
    name: str, nodes: int | None, nodes_file: Path | None, racks: int | None, speed: float, **offer: Any
) -> None:
    """Stand in for many nodes. `sleep N` takes N seconds, `false` fails, and all else succeeds at once."""
    from moorage_executor.nodes_file import read_nodes_file
    from moorage_executor.offers import parse_offer
    from moorage_executor.simulated import alike_nodes, run_simulated
    from moorage_platform.service import run_service

    check_identifier(name, "--name")
    if not 0 < speed < float("inf"):
        raise InvalidInput(f"--speed: {speed:g} is out of range. Give a number above 0, such as 60.")
    if nodes_file and any(
        given is not None for given in (nodes, offer["cpu"], offer["memory"], offer["gpus"])
    ):
        raise InvalidInput(
            "--nodes-file gives the nodes and their sizes. Drop --nodes, --cpu, --memory and --gpus."
        )
    parsed = parse_offer(**offer)
    listed = read_nodes_file(nodes_file) if nodes_file else alike_nodes(name, nodes or 1000)
    run_service("executor", lambda: run_simulated(name, listed, parsed, speed, racks))

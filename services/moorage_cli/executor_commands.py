"""`moorage executor`: the processes that run jobs."""

from pathlib import Path
from typing import Any

import click

from moorage_cli.fleet_commands import EXECUTOR_COMMANDS
from moorage_cli.host_command import host, offer_options
from moorage_cli.joining.commands import invite, join
from moorage_cli.kubernetes_command import kubernetes
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.names import check_identifier


@click.group(commands=[*EXECUTOR_COMMANDS, host, kubernetes, invite, join])
def executor() -> None:
    """Offer nodes to Moorage and run its jobs; or list executors, and take them out of service.

    An executor dials the installation in MOORAGE_HOME, or MOORAGE_EXECUTOR_URL with MOORAGE_EXECUTOR_TOKEN.
    """


@executor.command()
@click.option("--name", default="simulated", show_default=True, help="Of the executor.")
@click.option("--nodes", type=click.IntRange(1, limits.NODES_PER_EXECUTOR), help="How many.  [default: 1000]")
@offer_options(("32", "256Gi", "8"))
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

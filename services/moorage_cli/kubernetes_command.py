"""`moorage executor kubernetes`."""

import os
from pathlib import Path

import click

from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_identifier


@click.command()
@click.option("--name", default="kubernetes", show_default=True, help="Of the executor.")
@click.option(
    "--kubeconfig",
    type=click.Path(dir_okay=False, path_type=Path),
    help="How to reach the cluster.  [default: the service account of the pod that this runs in]",
)
@click.option("--context", metavar="NAME", help="Of the kubeconfig.  [default: its current one]")
@click.option(
    "--settings",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Each queue's namespaces and allowances, and whose own pods to schedule.",
)
@click.option(
    "--node-selector", metavar="SELECTOR", default="", help="Offer only these nodes, as in kubectl -l."
)
@click.option("--pool", metavar="POOL", default="", help="For nodes without the label moorage/pool.")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="For its identity, and jobs' output and files.  [default: MOORAGE_HOME/executor-NAME]",
)
def kubernetes(
    name: str,
    kubeconfig: Path | None,
    context: str | None,
    settings: Path | None,
    node_selector: str,
    pool: str,
    state_dir: Path | None,
) -> None:
    """Run jobs as pods of a Kubernetes cluster. They go on when the executor stops."""
    from moorage_executor.kubernetes.access import find_access
    from moorage_executor.kubernetes.service import KubernetesOptions, run_kubernetes
    from moorage_executor.kubernetes.settings import DNS_LABEL, Settings, read_settings
    from moorage_platform.home import Home
    from moorage_platform.service import run_service

    if not DNS_LABEL.fullmatch(name):
        raise InvalidInput(
            f"--name: {quoted(name)} cannot label a pod. Use lower-case letters, digits and -."
        )
    if pool:
        check_identifier(pool, "--pool")
    chosen = read_settings(settings) if settings else Settings()
    state = Path(os.path.realpath(state_dir or Home.find().path / f"executor-{name}"))
    options = KubernetesOptions(name, find_access(kubeconfig, context), chosen, state, pool, node_selector)
    run_service("executor", lambda: run_kubernetes(options))

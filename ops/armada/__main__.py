"""The command line of `just armada`."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from ops.armada import airflow, armadactl, load, pods, suite
from ops.armada.stage import Peer, Result

_PARTS: dict[str, Callable[[Peer], Iterator[Result]]] = {
    "armadactl": armadactl.check,
    "fake": suite.with_fake_executor,
    "local": suite.with_host_executor,
    "load": load.check,
    "airflow": airflow.check,
    "pods": pods.check,
    "kubernetes": suite.with_kubelet,
}
_NEED_KUBELET = {"pods", "kubernetes"}
# One case fills /dev/shm.
_FURNISH = 'ip link set lo up; mount -t tmpfs tmpfs /dev/shm; exec "$@"'
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option("--programs", type=_FOLDER, required=True, help="Holds armadactl, testsuite and the others.")
@click.option(
    "--source", type=_FOLDER, required=True, help="Armada's repository, for its cases and defaults."
)
@click.option("--airflow", type=_FOLDER, help="A virtual environment with armada-airflow.")
@click.option("--only", default="", metavar="TEXT", help="Run only the cases with this in their names.")
@click.option("--inside", is_flag=True, hidden=True)
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
def main(
    programs: Path, source: Path, airflow: Path | None, only: str, inside: bool, parts: tuple[str, ...]
) -> None:
    """Run Armada's programs against a throw-away Moorage, and fail unless all goes well. It needs root.

    With no PARTS: all that the options allow. Run "pods" and "kubernetes" under `just kubelet`.
    """
    has_kubelet = "EXECUTOR_KUBECONFIG" in os.environ
    lacking = ({"airflow"} if airflow is None else set()) | (set() if has_kubelet else _NEED_KUBELET)
    if impossible := sorted(lacking.intersection(parts)):
        remedy = "Give --airflow" if impossible[0] == "airflow" else "Run it under `just kubelet`"
        raise click.UsageError(f"{remedy} for the part {impossible[0]!r}.")
    if not inside:
        if os.geteuid():
            raise click.UsageError("Armada's executors listen on every address. Shutting them in needs root.")
        # The kubelet's network already leads nowhere, and the cluster is reached through it.
        namespaces = ["--mount"] if has_kubelet else ["--mount", "--net"]
        again = [sys.executable, "-m", "ops.armada", "--inside", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", *namespaces, "sh", "-ec", _FURNISH, "sh", *again])

    peer, failures = Peer(programs, source, airflow, only), 0
    for part in parts or [name for name in _PARTS if name not in lacking]:
        for name, fault in _PARTS[part](peer):
            click.echo(f"{'FAILED' if fault else 'passed'}  {part:<10}  {name}\n{fault}".rstrip())
            failures += bool(fault)
    sys.exit(f"{failures} failed." if failures else 0)


if __name__ == "__main__":
    main(prog_name="just armada")

"""The command line of `just kubelet`."""

import signal
import sys
import tempfile
from pathlib import Path

import click

from ops.kubelet import isolation
from ops.kubelet.node import Programs, run_with_node

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option("--kubernetes", type=_FOLDER, required=True, help="Holds etcd, kubelet and the control plane.")
@click.option(
    "--runtime",
    type=_FOLDER,
    default="/",
    show_default=True,
    help="Where Debian's containerd, runc, containernetworking-plugins and busybox-static are unpacked.",
)
@click.option("--alias", "aliases", metavar="IMAGE", multiple=True, help="Another full name for the image.")
@click.option("--inside", type=_FOLDER, hidden=True)
@click.argument("command", nargs=-1, required=True)
def main(
    kubernetes: Path, runtime: Path, aliases: tuple[str, ...], inside: Path | None, command: tuple[str, ...]
) -> None:
    """Run COMMAND beside a real kubelet, and exit with its status. It needs root and cgroup v1.

    COMMAND gets an administrator's KUBECONFIG, and in EXECUTOR_KUBECONFIG one with the executor's role.
    It shares the cluster's network, which leads nowhere, so it must start whatever else it talks to.
    Everything ends with it.
    """
    programs = Programs(kubernetes, runtime)
    if inside:
        isolation.furnish(inside)
        sys.exit(run_with_node(programs, inside, aliases, command))
    if lack := isolation.lack() or programs.lack():
        raise click.UsageError(lack)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="moorage-kubelet-") as folder:
        sys.exit(isolation.run([sys.executable, "-m", "ops.kubelet", f"--inside={folder}", *sys.argv[1:]]))


if __name__ == "__main__":
    main(prog_name="just kubelet")

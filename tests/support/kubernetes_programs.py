"""Finds Kubernetes' control plane for tests, or installs it from conda-forge. It is a script too."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from moorage_cli.local.programs import MissingProgram, unpack_folders

VARIABLE = "MOORAGE_KUBERNETES_PROGRAMS"
_PACKAGES = ("kubernetes-server=1.34", "etcd")
_NEEDED = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


def kubernetes_programs() -> Path:
    """The folder that holds them."""
    if chosen := os.environ.get(VARIABLE):
        if not _is_complete(Path(chosen)):
            raise MissingProgram(f"{VARIABLE} must name a folder with {', '.join(_NEEDED)}.")
        return Path(chosen).absolute()
    prefix = unpack_folders()[0] / "kubernetes"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_complete(prefix / "bin"):
            _install(prefix)
    return prefix / "bin"


def _is_complete(folder: Path) -> bool:
    return all(os.access(folder / name, os.X_OK) for name in _NEEDED)


def _install(prefix: Path) -> None:
    manager = next(filter(shutil.which, ("micromamba", "mamba", "conda")), "")
    channel = ("--override-channels", "--channel", "conda-forge")
    command = [manager or "micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix), *channel]
    command += _PACKAGES
    remedy = f"Name their folder in {VARIABLE}, or install them with:\n  {shlex.join(command)}"
    if not manager:
        raise MissingProgram(f"Some tests need kube-apiserver and etcd. {remedy}")
    print(f"Installing Kubernetes' control plane in {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode or not _is_complete(prefix / "bin"):
        raise MissingProgram(f"{manager} failed: {done.stderr[-2000:]}\n{remedy}")


if __name__ == "__main__":
    try:
        kubernetes_programs()
    except MissingProgram as missing:
        print(missing, file=sys.stderr)
        sys.exit(bool(os.environ.get("CI")))

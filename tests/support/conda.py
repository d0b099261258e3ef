"""Finds programs that only tests need, or installs them from conda-forge."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from moorage_cli.local.programs import MissingProgram, unpack_folders
from moorage_core.errors import MoorageError


def conda_programs(name: str, packages: Sequence[str], needed: Sequence[str]) -> Path:
    """The folder that holds them."""
    return installed(name, "bin", needed, partial(_install, packages))


def installed(name: str, folder: str, needed: Sequence[str], install: Callable[[Path], None]) -> Path:
    """`install` gets a prefix that does not exist, and must leave the programs in its `folder`."""
    variable, wanted = f"MOORAGE_{name.upper()}_PROGRAMS", " and ".join(needed)

    def is_complete(found: Path) -> bool:
        return all(os.access(found / program, os.X_OK) for program in needed)

    if chosen := os.environ.get(variable):
        if not is_complete(Path(chosen)):
            raise MissingProgram(f"{variable} must name a folder with {wanted}.")
        return Path(chosen).absolute()
    prefix = unpack_folders()[0] / name
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_complete(prefix / folder):
            print(f"Installing {wanted} in {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                install(prefix)
            except MoorageError as error:
                raise MissingProgram(
                    f"Some tests need {wanted}. Name their folder in {variable}, or install them. {error}"
                ) from None
    return prefix / folder


def _install(packages: Sequence[str], prefix: Path) -> None:
    manager = next(filter(shutil.which, ("micromamba", "mamba", "conda")), "")
    channel = ("--override-channels", "--channel", "conda-forge")
    command = [manager or "micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix), *channel]
    command += packages
    if not manager:
        raise MissingProgram(f"The command is:\n  {shlex.join(command)}")
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise MissingProgram(f"This failed:\n  {shlex.join(command)}\n{done.stderr[-2000:]}")

"""Small file systems in memory, which can be filled without harm to the machine."""

import errno
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_INSIDE = "FAULTS_OWN_MOUNTS"


def enter_own_mounts() -> bool:
    """Runs this program again where its mounts are its own, and go with it. False if it may not."""
    unshare = ["unshare", "--mount", "--propagation=private"]
    if _INSIDE not in os.environ and not subprocess.run([*unshare, "true"], capture_output=True).returncode:
        os.execvpe(unshare[0], [*unshare, sys.executable, *sys.orig_argv[1:]], {**os.environ, _INSIDE: "1"})
    return _INSIDE in os.environ


@contextmanager
def small_disk(folder: Path, mebibytes: int) -> Iterator[None]:
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m,mode=700", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder: Path) -> Iterator[None]:
    assert folder.is_mount(), "only a disk of our own may be filled"
    filler = folder / "filler"
    try:
        with filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    try:
        yield
    finally:
        filler.unlink()

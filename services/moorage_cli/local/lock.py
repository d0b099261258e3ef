"""The lock that lets a home have one supervisor. The kernel frees it when its holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from moorage_cli.local import registry
from moorage_cli.local.files import logs_folder
from moorage_core.errors import Conflict
from moorage_platform.home import Home


@contextmanager
def try_lock(home: Home) -> Iterator[int | None]:
    """Yields the locked descriptor, or None if another process has it. A child that inherits it keeps it."""
    try:
        _create_folders(home)
        descriptor = os.open(home.path / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    except OSError as error:
        raise Conflict(
            f"Cannot keep state in {home.path}: {error.strerror}. Set MOORAGE_HOME to a folder of your own."
        ) from None
    try:
        yield descriptor if _acquire(descriptor) else None
    finally:
        os.close(descriptor)


def clear_if_down(home: Home) -> None:
    """After a supervisor that had no chance to tidy up, unless a new one has the home already."""
    with try_lock(home) as lock:
        if lock is not None:
            registry.end_leftovers(home)


def _acquire(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _create_folders(home: Home) -> None:
    tokens = home.token_file("api").parent
    for folder in (home.path, tokens):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    # Even root: its files would lock the owner out, and the owner's token would run jobs as root.
    if tokens.stat().st_uid != os.geteuid():
        raise Conflict(f"{home.path} belongs to another user. Work as them, or set MOORAGE_HOME to your own.")
    logs_folder(home).mkdir(0o700, exist_ok=True)

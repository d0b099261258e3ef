"""The folder that one executor has to itself."""

import fcntl
import os
from pathlib import Path

from moorage_core.errors import Conflict, InvalidInput
from moorage_executor.keeper.layout import PASSABLE


def claim_state_folder(state: Path, passable: bool) -> None:
    """Makes the folder private, and locks it until this process exits."""
    try:
        # By default the parent is the home, which is private too.
        state.parent.mkdir(0o700, parents=True, exist_ok=True)
        state.mkdir(0o700, exist_ok=True)
        lock = state / "executor.lock"
        foreign = not lock.exists() and any(entry.name != "lost+found" for entry in state.iterdir())
        if foreign or state.stat().st_uid != os.getuid():
            raise InvalidInput(
                f"{state} belongs to another user or holds other files. Give --state-dir a folder of its own."
            )
        if not passable:
            state.chmod(0o700)
        else:
            # Jobs of other accounts pass through to their sandboxes, and must find nothing to write to.
            state.chmod(PASSABLE)
            os.umask(os.umask(0o022) | 0o022)
        fcntl.flock(os.open(lock, os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Conflict(
            f"Another executor is using {state}. Stop it, or give this one its own --state-dir and --name."
        ) from None
    except OSError as error:
        raise InvalidInput(f"Cannot use {state}: {error.strerror}. Choose another --state-dir.") from None

"""Starts an attempt's main process."""

import errno
import os
import signal
from collections.abc import Mapping
from pathlib import Path

from moorage_core.errors import quoted
from moorage_executor.keeper.layout import STDERR_SUFFIX, STDOUT_SUFFIX
from moorage_executor.keeper.messages import Launch

_ALL_SIGNALS = tuple(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))
_NEW_OUTPUT = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
_REMEDIES = {
    errno.ENOENT: "Check its name, the job's PATH and, for a script, the #! line.",
    errno.EACCES: "Check that it is a file with execute permission.",
    errno.ENOEXEC: "A script needs a first line such as #!/bin/sh.",
}


class StartFailure(Exception):
    def __init__(self, detail: str, exit_code: int = 126) -> None:
        super().__init__(detail)
        self.exit_code = exit_code


def was_spawned(sandbox: str) -> bool:
    """The child itself creates its stdout. Short of a reboot, that is exact whenever the keeper dies."""
    return os.path.lexists(sandbox + STDOUT_SUFFIX)


def spawn(launch: Launch, inherited: Mapping[str, str], sandbox: str) -> int:
    """Returns the pid, or raises FileExistsError if the attempt was spawned before.

    It leaves this process in the job's directory, because posix_spawn cannot change the child's.
    """
    if not launch.command:
        raise StartFailure("Its command is empty.")
    environment = {**inherited, **launch.environment, "MOORAGE_SANDBOX": sandbox}
    try:
        _make_sandbox(sandbox)
        environment["PWD"] = _enter(launch.working_directory, sandbox)
    except OSError as error:
        raise StartFailure(f"Cannot use the folder {error.filename!r}: {error.strerror}.") from None
    # posix_spawnp searches its caller's PATH.
    os.putenv("PATH", environment.setdefault("PATH", os.defpath))
    outputs = [
        (os.POSIX_SPAWN_OPEN, 1, sandbox + STDOUT_SUFFIX, _NEW_OUTPUT, 0o600),
        (os.POSIX_SPAWN_OPEN, 2, sandbox + STDERR_SUFFIX, _NEW_OUTPUT, 0o600),
    ]
    try:
        # Its stdin is the keeper's, /dev/null. Every other descriptor closes on exec.
        return os.posix_spawnp(
            launch.command[0],
            launch.command,
            environment,
            file_actions=outputs,
            setsid=True,
            setsigmask=(),
            setsigdef=_ALL_SIGNALS,
        )
    except FileExistsError:
        raise
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "")
        detail = f"Cannot run {quoted(launch.command[0])}: {error.strerror}. {remedy}"
        raise StartFailure(detail.strip(), 127 if error.errno == errno.ENOENT else 126) from None


def _make_sandbox(sandbox: str) -> None:
    try:
        os.mkdir(sandbox, 0o700)  # noqa: PTH102 (building a Path costs as much as the system call)
    except (FileNotFoundError, FileExistsError):
        Path(sandbox).mkdir(0o700, parents=True, exist_ok=True)


def _enter(wanted: str, sandbox: str) -> str:
    if wanted.startswith("/"):
        try:
            os.chdir(wanted)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass
        else:
            return wanted
    os.chdir(sandbox)
    return sandbox

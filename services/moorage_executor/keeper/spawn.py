"""Starts an attempt's main process."""

import errno
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from moorage_core import limits
from moorage_core.errors import quoted
from moorage_executor.keeper import identity
from moorage_executor.keeper.layout import STDERR_SUFFIX, STDOUT_SUFFIX
from moorage_executor.keeper.messages import Launch

_ALL_SIGNALS = tuple(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))
_IGNORED_SIGNALS = [number for number in _ALL_SIGNALS if signal.getsignal(number) == signal.SIG_IGN]
_NEW_OUTPUT = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
_OUTPUTS = ((1, STDOUT_SUFFIX), (2, STDERR_SUFFIX))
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


class Spawner:
    """Uses posix_spawn where that will do. To change account or cgroup it must fork, which costs more."""

    def __init__(self) -> None:
        # The keeper never waits for a forked child, which may be slow. One that fails writes here and exits.
        self._complaints, self._complain = os.pipe()
        os.set_blocking(self._complaints, False)
        self._failures: dict[int, StartFailure] = {}

    def spawn(self, launch: Launch, inherited: Mapping[str, str], sandbox: str) -> int:
        """Returns the pid, or raises FileExistsError if the attempt was spawned before.

        It may leave this process in the job's directory, because posix_spawn cannot change the child's.
        """
        if launch.refusal or not launch.command:
            raise StartFailure(launch.refusal or "Its command is empty.")
        environment = {"PATH": os.defpath, **inherited, **launch.environment, "MOORAGE_SANDBOX": sandbox}
        if launch.account and "TMPDIR" not in launch.environment:
            environment.pop("TMPDIR", None)  # Root's own may be closed to others.
        _make_sandbox(sandbox)
        try:
            if not _needs_fork(launch):
                return _spawn_directly(launch, environment, sandbox)
            if was_spawned(sandbox):
                raise FileExistsError
            return os.fork() or self._as_child(launch, environment, sandbox)
        except FileExistsError:
            raise
        except (OSError, ValueError) as error:
            raise _explain(launch, error) from None

    def failure_of(self, pid: int) -> StartFailure | None:
        """For a child that has exited."""
        with suppress(BlockingIOError):
            # More than a pipe holds, so that no line is cut.
            for line in os.read(self._complaints, limits.MIB).splitlines():
                failed, detail, exit_code = msgspec.json.decode(line)
                self._failures[failed] = StartFailure(detail, exit_code)
        return self._failures.pop(pid, None)

    def _as_child(self, launch: Launch, environment: dict[str, str], sandbox: str) -> NoReturn:
        failure = StartFailure("")
        try:
            self._prepare_child(launch, sandbox)
            environment["PWD"] = _enter(launch, sandbox)
            for number in _IGNORED_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            os.execve(_find_program(launch.command[0], environment["PATH"]), launch.command, environment)
        except Exception as error:
            failure = _explain(launch, error)
            complaint = os.getpid(), str(failure)[: limits.DETAIL_LENGTH], failure.exit_code
            os.write(self._complain, msgspec.json.encode(complaint) + b"\n")
        finally:
            os._exit(failure.exit_code)

    def _prepare_child(self, launch: Launch, sandbox: str) -> None:
        os.setsid()
        for descriptor, suffix in _OUTPUTS:
            os.dup2(os.open(sandbox + suffix, _NEW_OUTPUT, 0o600), descriptor)
        # The keeper's lock among them, which a slow child must not hold.
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, self._complain}:  # noqa: PTH208
            os.closerange(descriptor, descriptor + 1)
        try:
            if launch.cgroup and launch.cgroup.needed_at_start:
                launch.cgroup.create()
                launch.cgroup.enter()
        except OSError as error:
            raise StartFailure(
                f"Cannot set its limits ({error}). Restart the executor, or give it --no-cgroups."
            ) from None
        try:
            if launch.account:
                identity.become(launch.account, sandbox)
        except identity.Unreachable as error:
            raise StartFailure(str(error)) from None
        except OSError as error:
            raise StartFailure(
                f"Cannot change to its submitter's account ({error}). The executor needs root's privileges."
            ) from None


def _needs_fork(launch: Launch) -> bool:
    return bool(launch.account or (launch.cgroup and launch.cgroup.needed_at_start))


def _spawn_directly(launch: Launch, environment: dict[str, str], sandbox: str) -> int:
    environment["PWD"] = _enter(launch, sandbox)
    # posix_spawnp searches its caller's PATH.
    os.putenv("PATH", environment["PATH"])
    # Its stdin is the keeper's, /dev/null. Every other descriptor closes on exec.
    return os.posix_spawnp(
        launch.command[0],
        launch.command,
        environment,
        file_actions=[(os.POSIX_SPAWN_OPEN, fd, sandbox + end, _NEW_OUTPUT, 0o600) for fd, end in _OUTPUTS],
        setsid=True,
        setsigmask=(),
        setsigdef=_ALL_SIGNALS,
    )


def _explain(launch: Launch, error: Exception) -> StartFailure:
    if isinstance(error, StartFailure):
        return error
    if not isinstance(error, OSError):
        return StartFailure(f"Its command or environment is malformed: {error}.")
    remedy = _REMEDIES.get(error.errno or 0, "")
    detail = f"Cannot run {quoted(launch.command[0])}: {error.strerror}. {remedy}"
    return StartFailure(detail.strip(), 127 if error.errno == errno.ENOENT else 126)


def _find_program(name: str, path: str) -> str:
    """os.execvpe would blame permissions if one of root's folders is on the path, and imports as it goes."""
    if "/" in name:
        return name
    forbidden = ""
    for file in (f"{folder or '.'}/{name}" for folder in path.split(":")):
        if os.path.isfile(file):  # noqa: PTH113 (a Path raises for a closed folder)
            if os.access(file, os.X_OK):
                return file
            forbidden = file
    if not forbidden:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    return forbidden


def _make_sandbox(sandbox: str) -> None:
    try:
        try:
            os.mkdir(sandbox, 0o700)  # noqa: PTH102 (building a Path costs as much as the system call)
        except (FileNotFoundError, FileExistsError):
            Path(sandbox).mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise _unusable(error) from None


def _enter(launch: Launch, sandbox: str) -> str:
    tolerated = () if launch.needs_directory else (FileNotFoundError, NotADirectoryError, PermissionError)
    try:
        if (wanted := launch.working_directory).startswith("/"):
            with suppress(*tolerated):
                os.chdir(wanted)
                return wanted
        os.chdir(sandbox)
    except OSError as error:
        raise _unusable(error) from None
    return sandbox


def _unusable(error: OSError) -> StartFailure:
    return StartFailure(f"Cannot use the folder {error.filename!r}: {error.strerror}.")

"""The file in which the supervisor says which processes are its own."""

import json
import os
import select
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

from moorage_cli.local.files import write_private
from moorage_platform.home import Home

SUPERVISOR = "supervisor"


class Process(TypedDict):
    name: str
    pid: int


class Entry(NamedTuple):
    name: str
    pid: int
    # Tells this process from a later one that was given the same pid.
    birth: str
    # How often a process of this name has ended under this supervisor.
    exits: int

    @classmethod
    def of(cls, name: str, pid: int, exits: int = 0) -> Self:
        return cls(name, pid, _birth(pid), exits)

    def is_alive(self) -> bool:
        return bool(self.birth) and _birth(self.pid) == self.birth

    def end(self, request: signal.Signals, grace_seconds: float) -> None:
        """Asks the process to stop, kills it after the grace, and returns once it is gone."""
        if not self.is_alive():
            return
        with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(self.pid)) as handle:
            for number, seconds in ((request, grace_seconds), (signal.SIGKILL, None)):
                signal.pidfd_send_signal(handle.fileno(), number)
                if select.select([handle], [], [], seconds)[0]:
                    return


def processes(home: Home) -> list[Process]:
    """The supervised processes that are alive now. Empty when Moorage is down."""
    entries = read(home).values()
    return [{"name": e.name, "pid": e.pid} for e in entries if e.name != SUPERVISOR and e.is_alive()]


def read(home: Home) -> dict[str, Entry]:
    try:
        return {row[0]: Entry(*row) for row in json.loads(_file(home).read_text())}
    except (OSError, ValueError):  # A power cut can leave the file empty.
        return {}


def write(home: Home, entries: dict[str, Entry]) -> None:
    write_private(_file(home), json.dumps(list(entries.values())))


def end_leftovers(home: Home) -> None:
    """Clears what a killed supervisor left. Only the holder of the home's lock may call it."""
    for entry in read(home).values():
        entry.end(signal.SIGKILL, grace_seconds=0)
    withdraw(home)


def withdraw(home: Home) -> None:
    """Tells clients that Moorage is down."""
    home.endpoints_file.unlink(missing_ok=True)
    _file(home).unlink(missing_ok=True)


def _file(home: Home) -> Path:
    return home.path / "processes.json"


def _birth(pid: int) -> str:
    """The boot and the clock tick in which a process began; empty once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
    return "" if fields[0] in b"ZX" else f"{boot}/{int(fields[19])}"

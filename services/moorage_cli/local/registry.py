"""The file in which the supervisor says which processes are its own."""

import json
import os
import select
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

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
    earlier_exits: int

    @classmethod
    def of(cls, name: str, pid: int, earlier_exits: int = 0) -> Self:
        return cls(name, pid, _birth(pid), earlier_exits)

    def is_alive(self) -> bool:
        return bool(self.birth) and _birth(self.pid) == self.birth

    def end(self, request: signal.Signals, grace_seconds: float) -> None:
        """Asks the process to stop, kills it after the grace, and returns once it is gone."""
        with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(self.pid)) as handle:
            if not self.is_alive():
                return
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
        return {row[0]: Entry(*row) for row in json.loads(file(home).read_text())}
    except (OSError, ValueError):  # A power cut can leave the file empty.
        return {}


def write(home: Home, entries: dict[str, Entry]) -> None:
    write_private(file(home), json.dumps(list(entries.values())))


def file(home: Home) -> Path:
    return home.path / "processes.json"


def write_private(path: Path, text: str) -> None:
    """Only the owner can read the file, and never sees half of it."""
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)


def _birth(pid: int) -> str:
    """The boot and the clock tick in which a process began; empty once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
    return "" if fields[0] in b"ZX" else f"{boot}/{int(fields[19])}"

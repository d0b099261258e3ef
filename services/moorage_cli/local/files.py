"""The two kinds of file that the supervisor writes: private ones, and logs of bounded size."""

import shutil
from contextlib import suppress
from pathlib import Path

from moorage_core import limits
from moorage_platform.home import Home

LOG_BYTES = 8 * limits.MIB
_TAIL_LINES = 12


def write_private(path: Path, text: str) -> None:
    """Only the owner can read the file, and never sees half of it."""
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)


def logs_folder(home: Home) -> Path:
    return home.path / "logs"


class Log:
    """NAME.log, and the part before it in NAME.log.1."""

    def __init__(self, home: Home, name: str) -> None:
        self.path = logs_folder(home) / f"{name}.log"

    def append(self, data: bytes) -> None:
        # A full disk must not end the supervisor.
        with suppress(OSError), self.path.open("ab") as file:
            if file.tell() + len(data) > LOG_BYTES:
                # Copied and not renamed, so that whoever has it open stays with the new lines.
                shutil.copyfile(self.path, f"{self.path}.1")
                file.truncate(0)
            file.write(data)

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def tail(self, start: int = 0) -> str:
        """The last lines after the offset `start`."""
        lines = self.path.read_bytes()[start:].decode(errors="replace").strip().splitlines()
        return "\n".join(lines[-_TAIL_LINES:])

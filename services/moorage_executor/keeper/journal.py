"""The durable record of attempts: a header line, then one line for each change."""

import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from moorage_core import limits
from moorage_core.errors import Conflict
from moorage_executor.keeper.messages import FORMAT, Attempt, Header, Key, Versioned

# Lines overwrite zeros written in advance. A sync then has no metadata to commit, and is far quicker.
_ROOM_BYTES = limits.MIB


# {"forgotten": keys}. An attempt's line is an array.
_Forgotten = dict[str, Sequence[Key]]


class Journal:
    """`attempts` is the truth while the keeper lives. Whoever changes one passes it to `note`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._encode = msgspec.json.Encoder().encode_lines
        self._file = -1
        self._end = self._size = 0
        self.attempts: dict[Key, Attempt] = {}
        try:
            first, *changes = path.read_bytes().rstrip(b"\0").split(b"\n")
        except FileNotFoundError:
            self.header = Header(FORMAT, instance=uuid.uuid4().hex, incarnation="", boot="")
        else:
            self.header = self._read_header(first)
            self._replay(changes)

    def commit(self, attempts: Sequence[Attempt]) -> None:
        """Records new attempts, so that not even a power cut loses them."""
        self.attempts.update((attempt.key, attempt) for attempt in attempts)
        self._append(attempts)
        os.fdatasync(self._file)

    def note(self, attempt: Attempt) -> None:
        """Records a change for the next keeper. A full disk must not keep this one from its jobs."""
        with suppress(OSError):
            self._append((attempt,))

    def forget(self, keys: Sequence[Key]) -> None:
        for key in keys:
            self.attempts.pop(key, None)
        with suppress(OSError):
            self._append(({"forgotten": keys},))

    def rewrite(self) -> None:
        """Replaces the file with one that holds only the present."""
        lines = self._encode([self.header, *self.attempts.values()])
        size = 2 * len(lines) + _ROOM_BYTES
        draft = self._path.with_suffix(".new")
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(lines.ljust(size, b"\0"))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        previous, self._file = self._file, os.open(self._path, os.O_WRONLY)
        if previous >= 0:
            os.close(previous)
        self._end, self._size = len(lines), size

    def _append(self, changes: Sequence[Attempt | _Forgotten]) -> None:
        lines = self._encode(changes)
        # Until this write is whole the file counts as full, so that the next change rewrites it.
        start, self._end = self._end, self._size
        if start + len(lines) <= self._size and os.pwrite(self._file, lines, start) == len(lines):
            self._end = start + len(lines)
        else:
            self.rewrite()

    def _read_header(self, line: bytes) -> Header:
        try:
            if (found := msgspec.json.decode(line, type=Versioned).format) > FORMAT:
                raise Conflict(
                    f"{self._path} has format {found}, but this version of Moorage reads format {FORMAT}. "
                    "Run the version that wrote it, or choose another --state-dir."
                )
            return msgspec.structs.replace(msgspec.json.decode(line, type=Header), format=FORMAT)
        except (msgspec.DecodeError, UnicodeError):
            raise Conflict(
                f"{self._path} is damaged. Remove it to start afresh; the jobs in it will count as lost."
            ) from None

    def _replay(self, lines: list[bytes]) -> None:
        decode = msgspec.json.Decoder(Attempt | _Forgotten).decode
        for line in lines:
            # A torn line was never synced, so nothing was started on the strength of it.
            with suppress(msgspec.DecodeError, UnicodeError):
                change = decode(line)
                if isinstance(change, Attempt):
                    self.attempts[change.key] = change
                else:
                    for key in change.get("forgotten", ()):
                        self.attempts.pop(key, None)

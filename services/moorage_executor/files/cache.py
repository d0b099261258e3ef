"""Files by checksum, each fetched once on this host however many jobs want it at the same time."""

import asyncio
import hashlib
import os
import re
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary

import anyio

from moorage_core import limits
from moorage_core.errors import LimitExceeded, MoorageError
from moorage_executor.files.sources import Sink

Fetch = Callable[[Sink], Awaitable[None]]

_PARTIAL = "partial-"
_CHECKSUM = re.compile("[0-9a-f]{64}")


class Cache:
    """Jobs get copies. One that runs as the executor's own user could still reach in here, so a file
    is trusted only while its inode is as it was when it was last verified."""

    def __init__(self, folder: Path, most_bytes: int = limits.INPUT_CACHE_BYTES) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._verified: dict[str, tuple[int, int]] = {}
        for partial in folder.glob(f"{_PARTIAL}*"):
            partial.unlink()
        files = sorted(
            ((file.stat(), file.name) for file in folder.glob("*")), key=lambda one: one[0].st_atime
        )
        # The one that was used longest ago comes first.
        self._sizes = {name: status.st_size for status, name in files}

    async def open(self, sha256: str, fetch: Fetch) -> BinaryIO:
        """Without a checksum, it is fetched afresh and not kept."""
        if not sha256:
            return await self._fetch("", fetch)
        if not _CHECKSUM.fullmatch(sha256):
            raise MoorageError("its checksum is not 64 hex digits")
        async with self._locks.setdefault(sha256, asyncio.Lock()):
            file = await self._reuse(sha256) or await self._fetch(sha256, fetch)
            self._sizes.pop(sha256, None)
            self._sizes[sha256], self._verified[sha256] = os.fstat(file.fileno()).st_size, _fingerprint(file)
            self._evict()
            return file

    async def _reuse(self, sha256: str) -> BinaryIO | None:
        try:
            file = (self._folder / sha256).open("rb")
        except FileNotFoundError:
            return None
        intact = _fingerprint(file) == self._verified.get(sha256)
        try:
            intact = intact or await anyio.to_thread.run_sync(_checksum, file) == sha256
        finally:
            if not intact:
                file.close()
        return file if intact else None

    async def _fetch(self, sha256: str, fetch: Fetch) -> BinaryIO:
        self._folder.mkdir(0o700, exist_ok=True)
        descriptor, name = tempfile.mkstemp(prefix=_PARTIAL, dir=self._folder)
        partial, digest = Path(name), hashlib.sha256()
        try:
            with os.fdopen(descriptor, "wb") as file:

                def write(data: bytes) -> None:
                    if file.tell() + len(data) > limits.INPUT_BYTES:
                        raise LimitExceeded(f"it is larger than {limits.INPUT_BYTES >> 30} GiB")
                    try:
                        file.write(data)
                    except OSError as error:  # Or it would be taken for the connection's.
                        raise MoorageError(f"it cannot be stored on this host: {error.strerror}") from None
                    digest.update(data)

                await fetch(lambda data: anyio.to_thread.run_sync(write, data))
            if sha256 not in ("", digest.hexdigest()):
                raise MoorageError(f"its SHA-256 is {digest.hexdigest()}. Correct the checksum or the URL")
            return (partial.replace(self._folder / sha256) if sha256 else partial).open("rb")
        finally:
            partial.unlink(missing_ok=True)

    def _evict(self) -> None:
        """Whoever is copying a file has it open, and is not disturbed. The newest stays, however large."""
        excess = sum(self._sizes.values()) - self._most_bytes
        for name in list(self._sizes)[:-1]:
            if excess <= 0:
                return
            excess -= self._sizes.pop(name)
            self._verified.pop(name, None)
            with suppress(OSError):
                (self._folder / name).unlink()


def _fingerprint(file: BinaryIO) -> tuple[int, int]:
    """No process can set a file's ctime."""
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_ctime_ns


def _checksum(file: BinaryIO) -> str:
    digest = hashlib.sha256()
    while block := file.read(limits.MIB):
        anyio.from_thread.check_cancelled()
        digest.update(block)
    file.seek(0)
    return digest.hexdigest()

"""Answers requests for an attempt's output."""

import asyncio
import ctypes
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from moorage_core import limits
from moorage_core.errors import MoorageError
from moorage_executor.keeper.layout import STDERR_SUFFIX, STDOUT_SUFFIX
from moorage_executor.ledger import Ledger
from moorage_wire.executor_pb2 import OutputReply, OutputRequest
from moorage_wire.model_pb2 import STDERR

_IN_MODIFY = 0x2
# Of struct inotify_event, the watch. Events about a file carry no name.
_INOTIFY_EVENT = struct.Struct("i12x")
# Between looks at a file that cannot be watched: it does not exist yet, or the user's watches are used up.
_LOOK_AGAIN_SECONDS = 0.1

_libc = ctypes.CDLL(None)


class OutputReader:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._watchers: dict[int, list[asyncio.Event]] = {}
        self._inotify: int = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._inotify >= 0:
            asyncio.get_running_loop().add_reader(self._inotify, self._wake_watchers)

    async def read(self, request: OutputRequest, sandbox: str) -> OutputReply:
        key = request.job, request.attempt
        path = sandbox + (STDERR_SUFFIX if request.stream == STDERR else STDOUT_SUFFIX)
        size = min(request.max_bytes or limits.OUTPUT_PIECE_BYTES, limits.OUTPUT_PIECE_BYTES)
        deadline = anyio.current_time() + request.wait_seconds
        while True:
            changed = asyncio.Event()
            # Watch, then ask whether it is live, then read. In another order the last bytes could be missed.
            with self._ledger.watching(key, changed), self._watching(path, changed) as watched:
                live = self._ledger.is_live(key)
                piece = await anyio.to_thread.run_sync(_read_piece, path, request.offset, size)
                if piece is None and not live and key not in self._ledger:
                    return OutputReply(unknown=True)
                data, length = piece or (b"", 0)
                patience = deadline - anyio.current_time()
                if data or not live or patience <= 0:
                    at_end = request.offset + len(data) >= length
                    return OutputReply(data=data, size=length, complete=at_end and not live)
                with anyio.move_on_after(patience if watched else min(patience, _LOOK_AGAIN_SECONDS)):
                    await changed.wait()

    @contextmanager
    def _watching(self, path: str, changed: asyncio.Event) -> Iterator[bool]:
        watch = _libc.inotify_add_watch(self._inotify, os.fsencode(path), _IN_MODIFY)
        watchers = self._watchers.setdefault(watch, [])
        watchers.append(changed)
        try:
            yield watch >= 0
        finally:
            watchers.remove(changed)
            if not watchers:
                del self._watchers[watch]
                _libc.inotify_rm_watch(self._inotify, watch)

    def _wake_watchers(self) -> None:
        for (watch,) in _INOTIFY_EVENT.iter_unpack(os.read(self._inotify, 256 * _INOTIFY_EVENT.size)):
            for changed in self._watchers.get(watch, ()):
                changed.set()


def _read_piece(path: str, offset: int, size: int) -> tuple[bytes, int] | None:
    """The bytes and the file's length, or None if there is no file."""
    try:
        # A job could have put a link or a pipe in its place.
        file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            length = os.fstat(file).st_size
            data = os.pread(file, min(size, length - offset), offset) if offset < length else b""
        finally:
            os.close(file)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise MoorageError(f"The executor cannot read {path!r}: {error.strerror}.") from None
    return data, length

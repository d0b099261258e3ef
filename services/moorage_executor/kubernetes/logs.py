"""Copies a pod's logs into the state folder, where they outlast it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import aiohttp
import anyio

from moorage_core import limits
from moorage_core.quantities import MEMORY, format_amount
from moorage_executor.keeper.layout import STDERR_SUFFIX, STDOUT_SUFFIX
from moorage_executor.kubernetes.api import ApiError, KubeApi, Query, pauses
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.endings import first_state, statuses_of
from moorage_executor.kubernetes.helper import READER, STAGER

log = logging.getLogger(__name__)

_CURSOR_SUFFIX = ".cursor"
_FOLLOWING = aiohttp.ClientTimeout(sock_connect=30)
_COPYING = aiohttp.ClientTimeout(sock_connect=10, sock_read=20)
_LAST_TRIES = 3
# For a stream that is followed to open, and to end after its container.
_STREAM_SECONDS = 5.0


class LogCopy:
    """The first container's log goes to stdout, in which Kubernetes has merged both of its streams.

    Each request asks for timestamps. The latest one, and the place in the file where its line began,
    tell a later request exactly what to skip, also after a restart.
    """

    def __init__(self, api: KubeApi, attempt: Attempt, most_bytes: int, turns: asyncio.Semaphore) -> None:
        self._api, self._attempt, self._most_bytes, self._turns = api, attempt, most_bytes, turns
        self._file = Path(attempt.sandbox + STDOUT_SUFFIX)
        self._copying = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None
        self._opened = asyncio.Event()
        self._catching_up: asyncio.Task[None] | None = None
        self._wanted = self._closed = False

    def catch_up(self) -> asyncio.Task[None] | None:
        """In the background. Returns the copy that is under way, unless the log is being followed."""
        if self._closed or self._follower or not self._attempt.started_us:
            return None
        if not self._catching_up or self._catching_up.done():
            self._catching_up = asyncio.create_task(self._try_to_copy(follow=False))
        return self._catching_up

    async def refresh(self, follow: bool, seconds: float) -> None:
        """For someone who is about to read the file."""
        if follow:
            self._wanted = True
            self.note_start()
        elif copy := self.catch_up():
            await asyncio.wait([copy], timeout=seconds)

    def note_start(self) -> None:
        if self._wanted and not self._closed and first_state(self._attempt.pod).HasField("running"):
            self._follower = self._follower or asyncio.create_task(self._keep_following())

    async def follow(self) -> None:
        """From now until its container ends. Deleting a pod deletes its logs, so this comes first."""
        self._wanted = True
        self.note_start()
        if self._follower:
            with anyio.move_on_after(_STREAM_SECONDS):
                await self._opened.wait()

    async def finish(self) -> None:
        """If it has any log at all, its file exists afterwards."""
        if self._closed:
            return
        self._closed = True
        if self._follower:
            await asyncio.wait([self._follower], timeout=_STREAM_SECONDS)
            self.abandon()
        attempt = self._attempt
        ran = [
            one.name
            for one in statuses_of(attempt.pod)
            if one.containerID or one.state.running.startedAt.seconds
        ]
        try:
            if ran or attempt.started_us:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.touch()
            if ran and not attempt.gone:
                first = attempt.pod.spec.containers[0].name
                if first in ran:
                    await self._copy_rest()
                if others := [name for name in ran if name not in (first, STAGER, READER)]:
                    await self._copy_others(others)
        except (ApiError, OSError) as error:
            log.warning("The last output of job %d could not be saved: %s", attempt.key[0], error)

    def abandon(self) -> None:
        for task in filter(None, (self._follower, self._catching_up)):
            task.cancel()

    async def _copy_rest(self) -> None:
        waits = pauses()
        for left in reversed(range(_LAST_TRIES)):
            try:
                return await self._copy(follow=False)
            except ApiError as error:
                if self._attempt.disturbed and self._follower:
                    break  # Its logs have gone with it, and were followed for that reason.
                if not (left and error.may_pass):
                    with Path(self._attempt.sandbox + STDERR_SUFFIX).open("a") as file:
                        print(f"moorage: The end of its output may be missing: {error}", file=file)
                    raise
            await anyio.sleep(next(waits))
        return None

    async def _keep_following(self) -> None:
        waits = pauses()
        while not self._closed and not self._is_full():
            await self._try_to_copy(follow=True)
            self._opened.set()
            if not self._closed:
                await self._attempt.until(lambda: self._attempt.is_over, next(waits))
            if self._attempt.is_over:
                return

    def _is_full(self) -> bool:
        return self._file.exists() and self._file.stat().st_size >= self._most_bytes

    async def _try_to_copy(self, follow: bool) -> None:
        with suppress(ApiError, OSError):
            await self._copy(follow)

    async def _copy(self, follow: bool) -> None:
        async with self._copying:
            if self._is_full():
                return
            if follow:
                await self._request(follow)
            else:
                async with self._turns:
                    await self._request(follow)

    async def _request(self, follow: bool) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        cursor = Path(self._attempt.sandbox + _CURSOR_SUFFIX)
        query: dict[str, str | int] = {
            "container": self._attempt.pod.spec.containers[0].name,
            "timestamps": 1,
            "follow": int(follow),
        }
        latest, begun_at = b"", 0
        with suppress(FileNotFoundError, ValueError):
            stamp, place = cursor.read_bytes().split()
            latest, begun_at = stamp, int(place)
            query["sinceTime"] = latest[:19].decode() + "Z"
        async with self._api.stream(
            self._attempt.path("log"), query, _FOLLOWING if follow else _COPYING
        ) as content:
            if follow:
                self._opened.set()
            with self._file.open("ab") as file:
                size, resuming = file.tell(), bool(latest)
                known = size - begun_at
                async for pieces in _stamped(content):
                    for stamp, text in pieces:
                        if resuming and stamp < latest:
                            continue
                        if resuming and stamp > latest:
                            # The kubelet has rotated the log, and serves only its newest file.
                            known, text = 0, b"moorage: Some output may be missing here.\n" + text
                        resuming = False
                        if known:
                            text, known = text[known:], max(0, known - len(text))
                        elif stamp > latest:
                            latest, begun_at = stamp, size
                        size += file.write(text[: max(0, self._most_bytes - size)])
                    if size >= self._most_bytes:
                        most = format_amount(MEMORY, self._most_bytes)
                        file.write(f"\nmoorage: Only the first {most} of its output are kept.\n".encode())
                        return
                    file.flush()
                    if latest:
                        (draft := cursor.with_suffix(".draft")).write_bytes(b"%s %d" % (latest, begun_at))
                        draft.replace(cursor)

    async def _copy_others(self, containers: list[str]) -> None:
        with Path(self._attempt.sandbox + STDERR_SUFFIX).open("wb") as file:
            for name in containers:
                query: Query = {"container": name, "limitBytes": min(self._most_bytes, 10 * limits.MIB)}
                async with (
                    self._turns,
                    self._api.stream(self._attempt.path("log"), query, _COPYING) as content,
                ):
                    if text := await content.read():
                        file.write(b"--- %s ---\n%s" % (name.encode(), text))


async def _stamped(content: aiohttp.StreamReader) -> AsyncIterator[list[tuple[bytes, bytes]]]:
    """Batches of lines or parts of lines, as they arrive, each with its line's timestamp."""
    stamp, pending = b"", b""
    async for chunk in content.iter_any():
        pieces = []
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if not stamp:
                stamp, line = _split(line)
            pieces.append((stamp, line + b"\n"))
            stamp = b""
        if not stamp and b" " in pending:
            stamp, pending = _split(pending)
        if stamp:
            pieces.append((stamp, pending))
            pending = b""
        yield pieces


def _split(line: bytes) -> tuple[bytes, bytes]:
    """A kubelet that cannot find a log says so in its place, with no timestamp."""
    stamp, _, text = line.partition(b" ")
    if stamp[10:11] != b"T" or not stamp[:4].isdigit():
        raise ApiError(0, line[: limits.DETAIL_LENGTH].decode(errors="replace"))
    return stamp, text

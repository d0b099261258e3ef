"""Lists and reads an attempt's files: those in its sandbox, or else where it started."""

import os
from collections.abc import AsyncGenerator
from contextlib import aclosing

from moorage_api.lookup import Lookup
from moorage_api.output import HOLD_SECONDS, Followed, read_attempt
from moorage_api.tail import Tail
from moorage_core import limits
from moorage_core.errors import Conflict, InvalidInput, NotFound, quoted
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_wire import files_pb2 as files
from moorage_wire import model_pb2 as model
from moorage_wire.executor_pb2 import OutputReply, OutputRequest

# Between looks for a file that is followed before it exists.
_LOOK_AGAIN_SECONDS = 0.25


class Files:
    def __init__(self, bus: Bus, lookup: Lookup, tail: Tail) -> None:
        self._bus, self._lookup, self._tail = bus, lookup, tail

    async def list(self, request: files.ListFilesRequest) -> files.FileListing:
        query = files.FileQuery(list=True, recursive=request.recursive, after=request.after)
        with self._tail.watch() as watch:
            search = _Search(self._bus, Followed(self._lookup, watch), request.address, query)
            reply = await search.find(follow=False)
        return files.FileListing(
            job=search.ask.job,
            attempt=search.ask.attempt,
            found=reply.found,
            entries=reply.entries,
            more=reply.more_entries,
        )

    async def read(self, request: files.ReadFileRequest) -> AsyncGenerator[files.FilePiece]:
        with self._tail.watch() as watch:
            job = Followed(self._lookup, watch)
            search = _Search(self._bus, job, request.address, files.FileQuery(list=True, no_entries=True))
            found, ask, name = (await search.find(request.follow)).found, search.ask, search.name
            _check_readable(name, found, request)
            end = request.end if request.HasField("end") else 1 << 63
            if not request.follow:
                end = min(end, found.entry.size)
            ask.file.list, ask.offset = False, request.offset
            ask.max_bytes = max(1, min(limits.OUTPUT_PIECE_BYTES, end - ask.offset))
            ask.wait_seconds = HOLD_SECONDS if request.follow else 0
            # Even an empty file is announced, and a reader that resumes knows which it was reading.
            yield files.FilePiece(job=ask.job, attempt=ask.attempt, found=found, offset=ask.offset)
            if ask.offset >= end:
                return
            size = found.entry.size
            async with aclosing(read_attempt(self._bus, job, ask, moving_on=False, end=end)) as replies:
                async for reply in replies:
                    # One that was removed has the identity 0.
                    if reply.found.identity != found.identity or reply.size < size:
                        raise _changed(name)
                    if data := reply.data[: end - ask.offset]:
                        yield files.FilePiece(offset=ask.offset, data=data)
                        ask.offset += len(data)
                        size = max(size, ask.offset)
                    if ask.offset >= end:
                        return


class _Search:
    """Finds where a path leads. Afterwards `ask` addresses that place."""

    def __init__(self, bus: Bus, job: Followed, address: files.FileAddress, query: files.FileQuery) -> None:
        self._bus, self._job, self._address = bus, job, address
        self.name = quoted(os.fsdecode(address.path) or ".")
        if address.path.startswith(b"/") or b"\0" in address.path or len(address.path) > limits.PATH_BYTES:
            raise InvalidInput(f"path: {self.name} is not a path within a sandbox. Give a relative one.")
        self.ask = OutputRequest(file=query, max_bytes=limits.OUTPUT_PIECE_BYTES)
        self.ask.file.path = address.path
        self._record: tuple[str, str] | None = None

    async def find(self, follow: bool) -> OutputReply:
        job = self._job
        await job.choose(self._address)
        waiting_for_next = follow and job.where.state == model.QUEUED
        attempt = self._address.attempt or max(1, job.where.attempt + waiting_for_next)
        self.ask.job, self.ask.attempt = job.where.job, attempt
        while attempt > job.where.attempt:
            if job.ended or not follow:
                raise job.no_such_attempt(attempt) if job.where.attempt else self._not_started()
            await job.next_change()
        while True:
            may_appear = follow and job.is_live(attempt)
            try:
                return await self._look()
            except NotFound:
                if not may_appear:
                    raise
            await job.next_change(_LOOK_AGAIN_SECONDS)

    async def _look(self) -> OutputReply:
        address, query, inside = self._address, self.ask.file, OutputReply()
        missing = f"Job {self.ask.job} has no {self.name} in its sandbox"
        query.directory = query.user = ""
        if address.in_sandbox or not address.HasField("in_sandbox"):
            inside = await self._reply()
            # A sandbox that the job never wrote to is not what anybody wants to see.
            untouched = not inside.entries and not inside.more_entries and _is_top(address.path)
            if inside.HasField("found") and (address.in_sandbox or not untouched):
                return inside
        if not address.in_sandbox:
            owner, directory = await self._owner_and_directory()
            if directory and owner == caller.get().name:
                query.directory, query.user = directory, owner
                if (outside := await self._reply()).HasField("found"):
                    return outside
                missing += f", nor in {quoted(directory)}"
                query.directory = query.user = ""
            elif directory:
                missing += f", and only {owner} may read its working directory"
        if inside.HasField("found"):
            return inside
        raise NotFound(f"{missing}. See what there is with: moorage files list {self.ask.job}")

    async def _owner_and_directory(self) -> tuple[str, str]:
        if self._record is None:
            stored = await self._job.stored(self.ask.job)
            self._record = stored.user, stored.spec.working_directory
        return self._record

    async def _reply(self) -> OutputReply:
        async with aclosing(read_attempt(self._bus, self._job, self.ask, moving_on=False)) as replies:
            if (reply := await anext(replies, None)) is None:
                raise self._not_started()
            return reply

    def _not_started(self) -> NotFound:
        return NotFound(
            f"Job {self.ask.job} has not started, so it has no files. See: moorage why {self.ask.job}"
        )


def _check_readable(name: str, found: files.FoundFile, request: files.ReadFileRequest) -> None:
    if found.entry.kind == files.FILE_FOLDER:
        raise InvalidInput(f"path: {name} is a folder. Use `moorage files list` or `moorage files get`.")
    if found.entry.kind != files.FILE_REGULAR:
        raise Conflict(f"{name} is not a regular file. Pipes, sockets and devices are never read.")
    if request.identity and (found.identity != request.identity or found.entry.size < request.offset):
        raise _changed(name)


def _changed(name: str) -> Conflict:
    return Conflict(f"{name} was removed, replaced or cut short while it was read. Read it again.")


def _is_top(path: bytes) -> bool:
    return os.path.normpath(path) == b"."

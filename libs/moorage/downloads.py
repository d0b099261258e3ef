"""Saves a job's file or folder here. Each file appears whole or not at all."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import BinaryIO

from moorage.connection import Connection
from moorage.file_records import Download
from moorage.remote_files import list_whole, pinned, read_pieces
from moorage_core.errors import AlreadyExists, InvalidInput, MoorageError, quoted
from moorage_wire import files_pb2 as wire

_FILES_AT_ONCE = 8


async def download(connection: Connection, address: wire.FileAddress, to: str, overwrite: bool) -> Download:
    listing = await list_whole(connection, address, recursive=True)
    saver = _Saver(connection, address.path, listing, overwrite)
    target = _target(os.fsdecode(address.path), to, listing.job)
    try:
        if listing.found.entry.kind == wire.FILE_FOLDER:
            await saver.save_folder(target)
        else:
            await saver.save_file(listing.found.entry, target)
    except OSError as error:
        raise MoorageError(
            f"Cannot save to {quoted(str(target))}: {error.strerror}. Choose another place."
        ) from None
    return Download(
        listing.job,
        listing.attempt,
        listing.found.root,
        listing.found.in_sandbox,
        str(target),
        saver.saved,
        saver.bytes,
        saver.unchanged,
        saver.skipped,
    )


def _target(path: str, to: str, job: int) -> Path:
    """As with cp, a folder that exists, or ends in a slash, is where the thing goes under its own name."""
    name = Path(os.path.normpath(path)).name
    if not to:
        return Path(name or f"job-{job}")
    given = Path(to).expanduser()
    return given / name if to.endswith(os.sep) or given.is_dir() else given


class _Saver:
    def __init__(
        self, connection: Connection, path: bytes, listing: wire.FileListing, overwrite: bool
    ) -> None:
        self._connection, self._path, self._listing, self._overwrite = connection, path, listing, overwrite
        self.saved = self.bytes = self.unchanged = 0
        self.skipped: list[str] = []

    async def save_folder(self, target: Path) -> None:
        folders, files = {target: None}, []
        for entry in self._listing.entries:
            name = os.fsdecode(entry.path)
            # The names come from another machine. Each must lie directly in a folder that is checked here.
            if {"", ".", ".."} & set(name.split("/")) or (local := target / name).parent not in folders:
                raise MoorageError(f"The job's host lists {quoted(name)}, which is not within the folder.")
            if entry.kind == wire.FILE_FOLDER:
                if local.is_symlink() or (local.exists() and not local.is_dir()):
                    raise AlreadyExists(f"{quoted(str(local))} is in the way of a folder. Move it away.")
                folders[local] = None
            elif entry.kind == wire.FILE_REGULAR:
                self._check_target(entry, local, may_be_same=True)
                files.append((entry, local))
            else:
                self.skipped.append(name)
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        waiting = iter(files)

        async def save_some() -> None:
            for entry, local in waiting:
                await self.save_file(entry, local)

        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(_FILES_AT_ONCE):
                    tasks.create_task(save_some())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def save_file(self, entry: wire.FileEntry, target: Path) -> None:
        # On a shared file system it may be the very same file, which is then left as it is.
        if _has_size(target, entry.size) and await self._is_same(entry, target):
            self.unchanged += 1
            return
        self._check_target(entry, target)
        target.parent.mkdir(parents=True, exist_ok=True)
        with _appearing_whole(target, 0o777 if entry.executable else 0o666) as file:
            async with aclosing(self._content(entry)) as content:
                async for data in content:
                    await asyncio.to_thread(file.write, data)
                    self.bytes += len(data)
            self._check_target(entry, target)
        self.saved += 1

    def _check_target(self, entry: wire.FileEntry, target: Path, may_be_same: bool = False) -> None:
        name = quoted(str(target))
        if target.exists() and not target.is_file():
            raise InvalidInput(f"{name} is not a regular file, and is never replaced. Choose another target.")
        if (
            not self._overwrite
            and os.path.lexists(target)
            and not (may_be_same and _has_size(target, entry.size))
        ):
            raise AlreadyExists(
                f"{name} exists and differs. Choose another target, or overwrite it (--force)."
            )

    async def _is_same(self, entry: wire.FileEntry, target: Path) -> bool:
        with target.open("rb") as file:
            async with aclosing(self._content(entry)) as content:
                async for data in content:
                    if await asyncio.to_thread(file.read, len(data)) != data:
                        return False
            return True

    def _content(self, entry: wire.FileEntry) -> AsyncGenerator[bytes]:
        path = b"/".join(part for part in (self._path, entry.path) if part)
        return read_pieces(self._connection, wire.ReadFileRequest(address=pinned(path, self._listing)))


def _has_size(file: Path, size: int) -> bool:
    return file.is_file() and file.stat().st_size == size


@contextmanager
def _appearing_whole(target: Path, mode: int) -> Iterator[BinaryIO]:
    """Where the system allows, the file has no name until it is whole, so not even a kill leaves a part."""
    draft = target.with_name(f".moorage-{os.urandom(8).hex()}")
    try:
        descriptor, nameless = os.open(target.parent, os.O_WRONLY | os.O_TMPFILE, mode), True
    except (AttributeError, OSError):
        descriptor, nameless = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), False
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            if nameless:
                # Only with a descriptor, which an absolute path leaves unused, does Python follow the link.
                os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

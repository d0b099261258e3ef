"""Fills a new folder with files and the contents of archives, and never writes outside it."""

import lzma
import os
import stat
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO

import zstandard

from moorage_core import limits
from moorage_core.errors import LimitExceeded, MoorageError, quoted

_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
_DAMAGE = (tarfile.TarError, zstandard.ZstdError, lzma.LZMAError, zlib.error, EOFError, ValueError)
_LONGEST_HEADER_BYTES = limits.MIB


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile would read an extended header of any size into memory.
        if not self.isreg() and self.size > _LONGEST_HEADER_BYTES:
            raise tarfile.ReadError("a header is too long")
        member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return member


class Unpacker:
    """Until `finish` the folder holds only folders and regular files, so no path can lead out of it."""

    def __init__(
        self, folder: Path, check_cancelled: Callable[[], None], most_bytes: int | None = None
    ) -> None:
        self._folder, self._check_cancelled = folder, check_cancelled
        self._links: dict[Path, str] = {}
        self._most_bytes = most_bytes or limits.INPUT_BYTES
        self._bytes = self._entries = 0

    def add_file(self, path: str, content: IO[bytes], executable: bool) -> Path:
        """It replaces an earlier file of that name."""
        target = self._make_room(path)
        with target.open("xb") as file:
            while block := content.read(limits.MIB):
                self._check_cancelled()
                self._bytes += len(block)
                if self._bytes > self._most_bytes:
                    raise LimitExceeded(f"the files pass {self._most_bytes / (1 << 30):g} GiB")
                file.write(block)
        target.chmod(0o755 if executable else 0o644)
        return target

    def add_archive(self, path: str, content: BinaryIO) -> None:
        self._inside(path).mkdir(parents=True, exist_ok=True)
        if content.read(len(_ZSTANDARD_MAGIC)) == _ZSTANDARD_MAGIC:
            content.seek(0)
            content = zstandard.ZstdDecompressor().stream_reader(content, read_across_frames=True)
        else:
            content.seek(0)
        try:
            with tarfile.open(fileobj=content, mode="r|*", tarinfo=_Member) as archive:
                while member := archive.next():
                    self._add_member(archive, member, PurePosixPath(path))
                    archive.members.clear()  # type: ignore[attr-defined]
        except _DAMAGE as error:
            raise MoorageError(f"it is no tar archive, or a damaged one ({error})") from None

    def finish(self) -> None:
        """Makes the symbolic links. They may point anywhere, since the job follows them as itself."""
        for link, target in self._links.items():
            # The folders above each link exist by now, so a link cannot stand in for one of them.
            if link.is_dir():
                name = quoted(str(link.relative_to(self._folder)))
                raise MoorageError(f"{name} is a link, and other files would be written through it")
            link.symlink_to(target)

    def _add_member(self, archive: tarfile.TarFile, member: tarfile.TarInfo, base: PurePosixPath) -> None:
        path = str(base / member.name)
        if member.isdir():
            self._count()
            self._inside(path).mkdir(parents=True, exist_ok=True)
        elif member.issym():
            self._links[self._make_room(path)] = member.linkname
        elif member.islnk():
            self._make_room(path).hardlink_to(self._inside(str(base / member.linkname)))
        elif member.isreg() and (content := archive.extractfile(member)):
            file = self.add_file(path, content, bool(member.mode & stat.S_IXUSR))
            if 0 < member.mtime < 1 << 33:
                os.utime(file, (member.mtime, member.mtime))
        else:
            raise MoorageError(f"{quoted(member.name)} in it is a pipe or a device. Leave that out")

    def _make_room(self, path: str) -> Path:
        self._count()
        target = self._inside(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        self._links.pop(target, None)
        return target

    def _inside(self, path: str) -> Path:
        parts = PurePosixPath(path).parts
        if path.startswith("/") or ".." in parts:
            raise MoorageError(f"{quoted(path)} would lie outside the sandbox")
        if len(parts) > limits.FOLDER_DEPTH:
            raise LimitExceeded(f"{quoted(path)} lies more than {limits.FOLDER_DEPTH} folders deep")
        return self._folder.joinpath(*parts)

    def _count(self) -> None:
        self._check_cancelled()
        self._entries += 1
        if self._entries > limits.INPUT_ENTRIES:
            raise LimitExceeded(f"the input files are more than {limits.INPUT_ENTRIES:,}")

"""Opens and lists paths below one folder, whatever its owner does to them meanwhile.

Every step goes from a descriptor to one name in it, without following a link, and is checked by what
was opened and not by its name. So nothing that is swapped between two steps can lead outside.
"""

import errno
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from moorage_core import limits
from moorage_wire import files_pb2 as wire

_MOST_LINKS = 40
_FORBIDDEN = "lies in Moorage's own folder, which is never served"
# A job can date its files later than a datetime reaches.
_LATEST_US = 1 << 57
# Such a descriptor gives no access, so opening a pipe or a device with it has no effect.
_ONLY_LOCATE = os.O_PATH | os.O_NOFOLLOW
_KINDS = {stat.S_IFREG: wire.FILE_REGULAR, stat.S_IFDIR: wire.FILE_FOLDER, stat.S_IFLNK: wire.FILE_LINK}


class Refused(Exception):
    """Its text completes a sentence about the path."""


@dataclass(frozen=True)
class Confinement:
    # Absolute, and free of links.
    root: bytes
    # If set, what anybody else owns is refused: a hard link could name any file of the file system.
    owner: int | None = None
    # Device and inode of folders that are never entered.
    forbidden: Collection[tuple[int, int]] = ()

    @contextmanager
    def locate(self, path: bytes) -> Iterator[int]:
        """A descriptor for `reopen` and fstat. Links are followed for as long as they stay inside."""
        trail = [self._open_root()]
        try:
            self._walk(trail, path)
            yield trail[-1]
        finally:
            for descriptor in trail:
                os.close(descriptor)

    def entries(
        self, folder: int, recursive: bool, after: list[bytes], prefix: bytes = b""
    ) -> Iterator[wire.FileEntry]:
        """By name, each folder followed by its content, from behind the path whose parts are `after`."""
        _check_depth(prefix.count(b"/"))
        with reopen(folder) as readable:
            names = sorted(map(os.fsencode, os.listdir(readable)))  # noqa: PTH208 (it is a descriptor)
        for name in (name for name in names if [name] >= after[:1]):
            with ExitStack() as opened, suppress(FileNotFoundError):
                opened.callback(os.close, child := os.open(name, _ONLY_LOCATE, dir_fd=folder))
                status, resuming = os.fstat(child), [name] == after[:1]
                if not resuming:
                    yield describe(prefix + name, status)
                if recursive and stat.S_ISDIR(status.st_mode):
                    # A folder that is closed is still listed, as an empty one.
                    with suppress(PermissionError):
                        if not self._objection(status):
                            rest = after[1:] if resuming else []
                            yield from self.entries(child, recursive, rest, prefix + name + b"/")

    def _walk(self, trail: list[int], path: bytes) -> None:
        names, links = path.split(b"/")[::-1], 0
        if path.startswith(b"/"):
            raise self._outside()
        while names:
            if (name := names.pop()) == b"..":
                if len(trail) == 1:
                    raise self._outside()
                os.close(trail.pop())
            elif name not in (b"", b"."):
                _check_depth(len(trail) - 1)
                trail.append(os.open(name, _ONLY_LOCATE, dir_fd=trail[-1]))
                status = os.fstat(trail[-1])
                if objection := self._objection(status):
                    raise Refused(objection)
                if stat.S_ISLNK(status.st_mode):
                    if (links := links + 1) > _MOST_LINKS:
                        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                    names += self._follow(trail).split(b"/")[::-1]

    def _follow(self, trail: list[int]) -> bytes:
        """Takes a link off the trail, and returns the way from there to its target."""
        target = os.readlink(b"", dir_fd=trail[-1])
        os.close(trail.pop())
        if not target.startswith(b"/"):
            return target
        root = self.root.rstrip(b"/") + b"/"
        if not (target + b"/").startswith(root):
            raise self._outside()
        return b"../" * (len(trail) - 1) + target[len(root) :]

    def _open_root(self) -> int:
        """Step by step too: a link in /proc would lead past folders that the reader may not enter."""
        folder = os.open("/", os.O_PATH)
        try:
            for name in filter(None, self.root.split(b"/")):
                above, folder = folder, os.open(name, _ONLY_LOCATE | os.O_DIRECTORY, dir_fd=folder)
                os.close(above)
                if self._is_forbidden(os.fstat(folder)):
                    raise Refused(_FORBIDDEN)
            return os.dup(folder)
        except PermissionError:
            raise FileNotFoundError from None  # The job could not start there either.
        finally:
            os.close(folder)

    def _is_forbidden(self, status: os.stat_result) -> bool:
        return (status.st_dev, status.st_ino) in self.forbidden

    def _objection(self, status: os.stat_result) -> str:
        if self._is_forbidden(status):
            return _FORBIDDEN
        if self.owner not in (None, status.st_uid):
            return "belongs to another user than the job. Have the job copy it"
        return ""

    def _outside(self) -> Refused:
        return Refused(f"leads out of {os.fsdecode(self.root)}. Have the job copy the file into its sandbox")


@contextmanager
def reopen(located: int) -> Iterator[int]:
    """Opens for reading the very file that was located, if the caller may read it."""
    descriptor = os.open(f"/proc/self/fd/{located}", os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def describe(path: bytes, status: os.stat_result) -> wire.FileEntry:
    kind = _KINDS.get(stat.S_IFMT(status.st_mode), wire.FILE_OTHER)
    return wire.FileEntry(
        path=path,
        kind=kind,
        size=status.st_size if kind == wire.FILE_REGULAR else 0,
        modified_us=min(max(0, status.st_mtime_ns // 1000), _LATEST_US),
        executable=kind == wire.FILE_REGULAR and bool(status.st_mode & stat.S_IXUSR),
    )


def _check_depth(depth: int) -> None:
    if depth > limits.FOLDER_DEPTH:
        raise Refused(f"goes more than {limits.FOLDER_DEPTH} folders deep. Have the job pack it with tar")

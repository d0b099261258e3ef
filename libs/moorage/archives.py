"""Packs a folder so that the same content always gives the same bytes."""

import errno
import heapq
import io
import itertools
import os
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import zstandard
from pathspec import GitIgnoreSpec

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_platform.home import Home

_IGNORE_FILES = (".gitignore", ".moorageignore")
_LARGEST_NAMED = 5


class _Rules(NamedTuple):
    folder: Path
    patterns: GitIgnoreSpec


class _Member(NamedTuple):
    path: Path
    status: os.stat_result


def archive_folder(field: str, folder: Path) -> io.BufferedRandom:
    """A tar archive compressed with Zstandard, in a temporary file that has no name."""
    folder = folder.resolve()
    if _is_home(folder):
        raise InvalidInput(f"{field}: {quoted(str(folder))} holds Moorage's tokens. Upload another folder.")
    members = list(itertools.islice(_walk(folder, _rules_above(folder)), limits.UPLOAD_ENTRIES + 1))
    _check_limits(field, folder, members)
    packed = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    with (
        zstandard.ZstdCompressor().stream_writer(packed, closefd=False) as compressed,
        tarfile.open(fileobj=compressed, mode="w|", format=tarfile.GNU_FORMAT) as archive,
    ):
        for member in members:
            _add(archive, str(member.path.relative_to(folder)), member)
    packed.seek(0)
    return packed


def _walk(folder: Path, inherited: list[_Rules]) -> Iterator[_Member]:
    rules = inherited + _rules_in(folder)
    for path in sorted(folder.iterdir()):
        status = path.lstat()
        is_folder = stat.S_ISDIR(status.st_mode)
        if path.name == ".git" or _is_ignored(path, is_folder, rules):
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield _Member(path, status)
        elif is_folder and not _is_environment(path) and not _is_home(path):
            yield _Member(path, status)
            yield from _walk(path, rules)


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def _is_home(folder: Path) -> bool:
    return Home(folder).token_file("executor").exists()


def _is_ignored(path: Path, is_folder: bool, rules: list[_Rules]) -> bool:
    """As in git, the nearest file that has a say decides."""
    for folder, patterns in reversed(rules):
        relative = f"{path.relative_to(folder)}{'/' if is_folder else ''}"
        if (verdict := patterns.check_file(relative).include) is not None:
            return verdict
    return False


def _rules_in(folder: Path) -> list[_Rules]:
    rules = []
    for file in (folder / name for name in (".git/info/exclude", *_IGNORE_FILES)):
        if file.is_file():
            lines = file.read_text("utf-8-sig", "surrogateescape").splitlines()
            try:
                rules.append(_Rules(folder, GitIgnoreSpec.from_lines(lines)))
            except ValueError as error:
                raise InvalidInput(f"{file}: {error}. Correct that line.") from None
    return rules


def _rules_above(folder: Path) -> list[_Rules]:
    """Those of the repository that `folder` lies in. If they ignore it whole, it was still asked for."""
    line = [folder, *folder.parents]
    top = next((index for index, one in enumerate(line) if (one / ".git").exists()), 0)
    rules = [rule for parent in reversed(line[1 : top + 1]) for rule in _rules_in(parent)]
    return [] if _is_ignored(folder, True, rules) else rules


def _check_limits(field: str, folder: Path, members: list[_Member]) -> None:
    files = [member for member in members if stat.S_ISREG(member.status.st_mode)]
    size = sum(member.status.st_size for member in files)
    if size > limits.UPLOAD_BYTES:
        largest = ", ".join(
            f"{quoted(str(path.relative_to(folder)))} ({status.st_size / limits.MIB:,.1f} MiB)"
            for path, status in heapq.nlargest(_LARGEST_NAMED, files, lambda member: member.status.st_size)
        )
        raise LimitExceeded(
            f"{field}: {quoted(str(folder))} holds {size / limits.MIB:,.0f} MiB, and the most is "
            f"{limits.UPLOAD_BYTES // limits.MIB} MiB. The largest files are {largest}. "
            "List what the job does not need in .moorageignore."
        )
    if len(members) > limits.UPLOAD_ENTRIES:
        raise LimitExceeded(
            f"{field}: {quoted(str(folder))} holds more than {limits.UPLOAD_ENTRIES:,} files and folders. "
            "List what the job does not need in .moorageignore."
        )


def _add(archive: tarfile.TarFile, name: str, member: _Member) -> None:
    """Times, owners and all rights but that to execute are left out, since they differ between clones."""
    info, mode = tarfile.TarInfo(name), member.status.st_mode
    info.mode = 0o755 if mode & stat.S_IXUSR else 0o644
    if stat.S_ISDIR(mode):
        info.type = tarfile.DIRTYPE
        archive.addfile(info)
    elif stat.S_ISLNK(mode):
        info.type, info.linkname = tarfile.SYMTYPE, str(member.path.readlink())
        archive.addfile(info)
    else:
        info.size = member.status.st_size
        with member.path.open("rb") as content:
            try:
                archive.addfile(info, content)
            except OSError as error:
                if error.errno:
                    raise
                raise OSError(errno.EIO, "It shrank while it was read", member.path) from None

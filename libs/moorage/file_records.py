"""What the clients return about files and applications. The field names are the keys of the CLI's JSON."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from moorage.input_files import InputFile

FileKind = Literal["file", "folder", "link", "other"]


class FileEntry(Struct, frozen=True):
    path: str
    """As `read_file` and `download` take it."""
    kind: FileKind
    size: int
    modified: datetime | None
    executable: bool


class FileListing(Struct, frozen=True):
    job: int
    attempt: int
    root: str
    """The folder on the job's host that the paths are relative to."""
    in_sandbox: bool
    """Otherwise `root` is the job's working directory."""
    entries: list[FileEntry]


class Download(Struct, frozen=True):
    job: int
    attempt: int
    root: str
    in_sandbox: bool
    target: str
    saved: int
    """The number of files written, which hold `bytes`."""
    bytes: int
    unchanged: int
    """Files that were there already, with the same content."""
    skipped: list[str]
    """Links, pipes and devices in a folder."""


class Application(Struct, frozen=True):
    name: str
    version: int
    owner: str
    saved: datetime | None
    disabled: bool
    description: str
    image: str
    setup: str
    env: dict[str, str]
    files: list[InputFile]
    resources: dict[str, str]
    grace_s: float | None

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"

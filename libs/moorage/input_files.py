"""Files that are put into a job's sandbox before it starts."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import PurePosixPath
from urllib.parse import unquote

from moorage import fields
from moorage_core.errors import InvalidInput, quoted
from moorage_wire import model_pb2 as model

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|upload:[0-9a-f]{64}$")
_OPTIONS = re.compile(r"(.+?)((?:,(?:path=[^,]*|sha256=[^,]*|unpack|executable))*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class InputFile:
    source: str | PathLike[str]
    """An http or https URL; or a local file or folder, which is uploaded."""
    path: str = ""
    """Where it goes, relative to the sandbox. Empty: the source's name, or with `unpack` the sandbox."""
    _: KW_ONLY
    sha256: str = ""
    """With it the file is verified, and fetched only once on each host."""
    unpack: bool = False
    """It is a tar archive, compressed or not, to be unpacked at `path`."""
    executable: bool = False

    @property
    def is_local(self) -> bool:
        return not (isinstance(self.source, str) and _URL.match(self.source))

    def destination(self) -> str:
        if self.path or self.unpack:
            return fields.text("files", self.path or ".")
        source = fields.text("files", self.source)
        if not self.is_local:
            source = unquote(re.split("[?#]", source)[0].partition("://")[2].partition("/")[2])
        if (name := PurePosixPath(source).name) in ("", ".."):
            raise InvalidInput(
                f"files: {quoted(str(self.source))} does not end in a name. Give it one, as in ',path=data'."
            )
        return name


def parse(text: str) -> InputFile:
    """From SOURCE[,path=PATH][,sha256=HEX][,unpack][,executable], as `--file` takes it."""
    if not (match := _OPTIONS.fullmatch(text)):
        raise InvalidInput("files: one is empty. Give a URL, or the path of a local file.")
    options = dict(option.partition("=")[::2] for option in match[2].split(",")[1:])
    return InputFile(
        match[1],
        options.get("path", ""),
        sha256=options.get("sha256", ""),
        unpack="unpack" in options,
        executable="executable" in options,
    )


def listed(files: object) -> list[InputFile]:
    """One or several, each an InputFile, a local path, or text for `parse`."""
    return [_input_file(file) for file in fields.several(files)]


def encode(files: object) -> list[model.InputFile]:
    """Local files must have been uploaded: see moorage.uploads."""
    return [
        model.InputFile(
            path=file.destination(),
            url=fields.text("files", file.source),
            sha256=fields.text("files", file.sha256).lower(),
            unpack=bool(file.unpack),
            executable=bool(file.executable),
        )
        for file in listed(files)
    ]


def decode(files: Iterable[model.InputFile]) -> list[InputFile]:
    return [
        InputFile(file.url, file.path, sha256=file.sha256, unpack=file.unpack, executable=file.executable)
        for file in files
    ]


def _input_file(file: object) -> InputFile:
    if isinstance(file, InputFile):
        return file
    if isinstance(file, str):
        return parse(file)
    if isinstance(file, PathLike):
        return InputFile(file)
    raise fields.wrong_type("files", file, "an InputFile, a URL or a path")

"""Sends working directories and local files to Moorage, for hosts that share no file system."""

import asyncio
import dataclasses
import io
import itertools
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from moorage import fields, input_files
from moorage.connection import Connection, new_request_id
from moorage.input_files import InputFile
from moorage.specs import Gang, JobSpec
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.references import UPLOAD_SCHEME
from moorage_wire import files_pb2 as wire

_PARTS_IN_FLIGHT = 3


async def with_uploads(
    connection: Connection, specs: Sequence[JobSpec | Gang], dry_run: bool = False
) -> list[JobSpec | Gang]:
    """The specs, with everything local uploaded and referred to by checksum. A dry run only reads it."""
    uploader, ready = Uploader(connection, dry_run), list(specs)
    for index, spec in enumerate(specs):
        if _has_files(spec):
            assert isinstance(spec, JobSpec)
            ready[index] = await uploader.spec(spec)
        elif isinstance(spec, Gang) and isinstance(spec.specs, Sequence) and any(map(_has_files, spec.specs)):
            members = [await uploader.spec(one) if _has_files(one) else one for one in spec.specs]
            ready[index] = dataclasses.replace(spec, specs=members)
    return ready


def _has_files(spec: object) -> bool:
    """What is no spec at all is left for the encoder to refuse."""
    return isinstance(spec, JobSpec) and bool(spec.upload or spec.files)


class Uploader:
    """Reads each path once, however many specs name it."""

    def __init__(self, connection: Connection, dry_run: bool = False) -> None:
        self._connection, self._dry_run = connection, dry_run
        self._checksums: dict[Path, str] = {}

    async def spec(self, spec: JobSpec) -> JobSpec:
        files = await self.files(spec.files or ())
        if not spec.upload:
            return dataclasses.replace(spec, files=files)
        directory = Path(fields.text("working_directory", spec.working_directory or "."))
        if not directory.is_dir():
            raise InvalidInput(f"upload: {quoted(str(directory))} is not a folder here. Check the path.")
        whole = await self._file("upload", InputFile(directory, "."))
        return dataclasses.replace(spec, files=[whole, *files], upload=False, working_directory="")

    async def files(self, files: object) -> list[InputFile]:
        return [await self._file("files", one) if one.is_local else one for one in input_files.listed(files)]

    async def _file(self, field: str, file: InputFile) -> InputFile:
        path, destination = Path(fields.text(field, file.source)).expanduser(), file.destination()
        try:
            mode = path.stat().st_mode
            if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
                raise InvalidInput(f"{field}: {quoted(str(path))} is a pipe or a device. Save it to a file.")
            if path not in self._checksums:
                self._checksums[path] = await self._upload(field, path)
        except OSError as error:
            raise InvalidInput(
                f"{field}: cannot read {quoted(os.fsdecode(error.filename or path))}: {error.strerror}. "
                "Check its name and rights, or list it in .moorageignore if it is not needed."
            ) from None
        checksum = self._checksums[path]
        if file.sha256 and fields.text(field, file.sha256).lower() != checksum:
            raise InvalidInput(f"{field}: {quoted(str(path))} has the SHA-256 {checksum}. Correct sha256.")
        unpack = file.unpack or stat.S_ISDIR(mode)
        executable = not unpack and (file.executable or bool(mode & stat.S_IXUSR))
        return InputFile(
            UPLOAD_SCHEME + checksum, destination, sha256=checksum, unpack=unpack, executable=executable
        )

    async def _upload(self, field: str, path: Path) -> str:
        content, checksum = await asyncio.to_thread(_open_content, field, path)
        with content:
            if self._dry_run:
                return checksum
            upload = wire.Upload(sha256=checksum)
            if not (await self._connection.call(lambda stub: stub.KeepUpload, upload)).stored:
                upload.draft = new_request_id()
                await self._send_parts(content, upload)
                await self._connection.call(lambda stub: stub.KeepUpload, upload)
        return checksum

    async def _send_parts(self, content: BinaryIO, upload: wire.Upload) -> None:
        parts = iter(lambda: content.read(limits.UPLOAD_PART_BYTES), b"")
        while batch := list(itertools.islice(parts, _PARTS_IN_FLIGHT)):
            await asyncio.gather(
                *(
                    self._connection.call(
                        lambda stub: stub.PutUploadPart,
                        wire.UploadPart(sha256=upload.sha256, draft=upload.draft, index=index, data=data),
                    )
                    for index, data in enumerate(batch, upload.parts)
                )
            )
            upload.parts += len(batch)


def _open_content(field: str, path: Path) -> tuple[BinaryIO, str]:
    """What is to be sent, at its start, and its checksum."""
    # Imported here, so that commands which upload nothing start no slower.
    import hashlib

    from moorage.archives import archive_folder

    if path.is_dir():
        content: io.BufferedRandom | io.BufferedReader = archive_folder(field, path)
    elif (size := path.stat().st_size) > limits.UPLOAD_BYTES:
        raise LimitExceeded(
            f"{field}: {quoted(str(path))} is {size / limits.MIB:,.0f} MiB, and the most that can be "
            f"uploaded is {limits.UPLOAD_BYTES // limits.MIB} MiB. Serve it over http, and give its URL."
        )
    else:
        content = path.open("rb")
    checksum = hashlib.file_digest(content, "sha256").hexdigest()
    content.seek(0)
    return content, checksum

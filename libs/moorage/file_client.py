"""The part of AsyncClient that deals with jobs' files and with applications."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing

from moorage import downloads, fields, input_files
from moorage.connection import Connection, new_request_id
from moorage.decoding import moment
from moorage.file_records import Application, Download, FileEntry, FileKind, FileListing
from moorage.input_files import InputFile
from moorage.remote_files import address_of, list_whole, read_pieces
from moorage.selection import JobReference
from moorage.specs import Duration, Quantity
from moorage.uploads import Uploader
from moorage_core.errors import InvalidInput
from moorage_core.quantities import CPU, GPU, MEMORY
from moorage_wire import api_pb2 as api
from moorage_wire import files_pb2 as wire
from moorage_wire import model_pb2 as model

_LARGEST_OFFSET = 1 << 61
_KINDS: dict[int, FileKind] = {wire.FILE_REGULAR: "file", wire.FILE_FOLDER: "folder", wire.FILE_LINK: "link"}


class FileClient:
    """A path is looked for in the sandbox and then, for the job's submitter, in its working directory."""

    _connection: Connection

    async def files(
        self,
        job: JobReference,
        path: str | os.PathLike[str] = "",
        *,
        recursive: bool = False,
        rank: int | None = None,
        attempt: int | None = None,
    ) -> FileListing:
        """What is in one of a job's folders; or, for a file, that file."""
        address = address_of(job, path, rank, attempt)
        listing = await list_whole(self._connection, address, bool(recursive))
        found = listing.found
        entries = listing.entries if found.entry.kind == wire.FILE_FOLDER else [found.entry]
        described = [_entry(address.path, entry) for entry in entries]
        return FileListing(listing.job, listing.attempt, found.root, found.in_sandbox, described)

    async def read_file(
        self,
        job: JobReference,
        path: str | os.PathLike[str],
        *,
        offset: int = 0,
        length: int | None = None,
        follow: bool = False,
        rank: int | None = None,
        attempt: int | None = None,
    ) -> AsyncGenerator[bytes]:
        """A job's file in chunks. `follow` waits for it, and goes on until the attempt has ended."""
        request = wire.ReadFileRequest(
            address=address_of(job, path, rank, attempt),
            offset=fields.whole("offset", offset, 0, _LARGEST_OFFSET),
            follow=bool(follow),
        )
        if length is not None:
            request.end = request.offset + fields.whole("length", length, 0, _LARGEST_OFFSET)
        async with aclosing(read_pieces(self._connection, request)) as pieces:
            async for data in pieces:
                yield data

    async def download(
        self,
        job: JobReference,
        path: str | os.PathLike[str],
        to: str | os.PathLike[str] = "",
        *,
        overwrite: bool = False,
        rank: int | None = None,
        attempt: int | None = None,
    ) -> Download:
        """Saves a job's file or folder as `to`, or in `to` if that is a folder. By default, here."""
        if not isinstance(to, str | os.PathLike):
            raise fields.wrong_type("to", to, "a path")
        address = address_of(job, path, rank, attempt)
        return await downloads.download(self._connection, address, os.fsdecode(to), overwrite)

    async def save_application(
        self,
        name: str,
        *,
        image: str = "",
        setup: str = "",
        env: Mapping[str, str] | None = None,
        files: Sequence[InputFile | str | os.PathLike[str]] = (),
        cpu: Quantity | None = None,
        memory: Quantity | None = None,
        gpus: Quantity | None = None,
        grace: Duration | None = None,
        description: str = "",
    ) -> Application:
        """Makes a new version with just these settings, which mean what they do in JobSpec."""
        message = model.Application(
            name=fields.text("name", name),
            image=fields.text("image", image),
            setup=fields.text("setup", setup),
            grace_seconds=None if grace is None else fields.seconds("grace", grace),
            description=fields.text("description", description),
        )
        for variable, value in fields.mapping("env", {} if env is None else env).items():
            message.env[fields.text("env", variable)] = fields.text(f"env.{variable}", value)
        if isinstance(gpus, str) and ":" in gpus:
            raise InvalidInput(
                "gpus: an application cannot choose a model. Give a count, and the model in the job."
            )
        for resource, amount in ((CPU, cpu), (MEMORY, memory), (GPU, gpus)):
            if amount is not None:
                message.resources[resource] = fields.quantity(f"resources.{resource}", amount)
        message.files.extend(input_files.encode(await Uploader(self._connection).files(files)))
        request = api.ApplicationRequest(request_id=new_request_id(), application=message)
        return _application(await self._connection.call(lambda stub: stub.SaveApplication, request))

    async def applications(self, name: str = "") -> list[Application]:
        """The latest version of each; or, with a name, all of its versions, oldest first."""
        request = api.ListApplicationsRequest(reference=fields.text("name", name))
        response = await self._connection.call(lambda stub: stub.ListApplications, request)
        return list(map(_application, response.applications))

    async def application(self, name: str) -> Application:
        """NAME for its latest version, or NAME@VERSION."""
        if not name:
            raise InvalidInput("name: it is empty. Give NAME or NAME@VERSION.")
        return (await self.applications(name))[-1]

    async def disable_application(self, name: str) -> Application:
        """No new job may use any version of it. Jobs that were submitted go on."""
        return await self._switch(name, disabled=True)

    async def enable_application(self, name: str) -> Application:
        return await self._switch(name, disabled=False)

    async def _switch(self, name: str, disabled: bool) -> Application:
        message = model.Application(name=fields.text("name", name), disabled=disabled)
        request = api.ApplicationRequest(request_id=new_request_id(), application=message)
        return _application(await self._connection.call(lambda stub: stub.SwitchApplication, request))


def _entry(listed: bytes, entry: wire.FileEntry) -> FileEntry:
    parts = [part for part in (*listed.split(b"/"), entry.path) if part not in (b"", b".")]
    kind = _KINDS.get(entry.kind, "other")
    return FileEntry(
        os.fsdecode(b"/".join(parts)), kind, entry.size, moment(entry.modified_us), entry.executable
    )


def _application(message: model.Application) -> Application:
    return Application(
        name=message.name,
        version=message.version,
        owner=message.owner,
        saved=moment(message.saved_us),
        disabled=message.disabled,
        description=message.description,
        image=message.image,
        setup=message.setup,
        env=dict(sorted(message.env.items())),
        files=input_files.decode(message.files),
        resources=dict(sorted(message.resources.items())),
        grace_s=message.grace_seconds if message.HasField("grace_seconds") else None,
    )

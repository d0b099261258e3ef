"""A job's files: a folder's entries, or the start of one file as text."""

import posixpath
from typing import NamedTuple

from moorage_api.web.pages.job import find, heading_of, title_of
from moorage_api.web.visit import Page, Visit
from moorage_core import limits
from moorage_core.errors import Conflict, NotFound
from moorage_wire import files_pb2 as files
from moorage_wire.api_grpc import MoorageBase

_PER_PAGE = 200
_PREVIEW_BYTES = 128 * limits.KIB


class Entry(NamedTuple):
    name: str
    path: bytes
    is_folder: bool
    is_readable: bool
    size: int
    modified_us: int


def address_of(visit: Visit) -> files.FileAddress:
    place = visit.fields.choice("in", ("sandbox", "directory"))
    return files.FileAddress(
        job=visit.named["job"],
        attempt=visit.fields.number("attempt"),
        path=visit.fields.raw("path") or b"",
        in_sandbox=place == "sandbox" if place else None,
    )


async def show(visit: Visit) -> Page:
    job, address = await find(visit), address_of(visit)
    parts = [part for part in address.path.split(b"/") if part]
    crumbs = [(_name(part), b"/".join(parts[: at + 1])) for at, part in enumerate(parts)]
    try:
        content = await _content(visit, address)
    except (NotFound, Conflict) as absence:
        content = {"absence": str(absence)}
    return Page("job_files.html", title_of(job), {**heading_of(job), "crumbs": crumbs, **content})


async def _content(visit: Visit, address: files.FileAddress) -> dict[str, object]:
    request = files.ListFilesRequest(address=address, after=visit.fields.raw("after") or b"")
    listing = await visit.calls.ask(MoorageBase.ListFiles, request)
    found = {"found": listing.found, "place": "sandbox" if listing.found.in_sandbox else "directory"}
    if listing.found.entry.kind != files.FILE_FOLDER:
        start = await _start_of(visit, address)
        text = None if b"\0" in start else start.decode(errors="replace")
        return {**found, "text": text, "is_cut": len(start) < listing.found.entry.size}
    on_page = listing.entries[:_PER_PAGE]
    entries = [
        Entry(
            _name(one.path),
            posixpath.join(address.path, one.path),
            one.kind == files.FILE_FOLDER,
            one.kind != files.FILE_OTHER,
            one.size,
            one.modified_us,
        )
        for one in on_page
    ]
    has_more = listing.more or len(listing.entries) > _PER_PAGE
    return {**found, "entries": entries, "after": on_page[-1].path if has_more else b""}


async def _start_of(visit: Visit, address: files.FileAddress) -> bytes:
    pieces: list[bytes] = []

    async def keep(piece: files.FilePiece) -> None:
        pieces.append(piece.data)

    await visit.calls.stream(
        MoorageBase.ReadFile, files.ReadFileRequest(address=address, end=_PREVIEW_BYTES), keep
    )
    return b"".join(pieces)


def _name(path: bytes) -> str:
    return path.decode(errors="backslashreplace")

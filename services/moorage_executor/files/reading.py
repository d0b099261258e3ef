"""Answers requests for an attempt's files."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import anyio

from moorage_core import limits
from moorage_core.errors import MoorageError, quoted
from moorage_executor.files.confined import Confinement, Refused, describe, reopen
from moorage_executor.files.rights import rights_of
from moorage_executor.host.accounts import Accounts, Identity
from moorage_executor.keeper.messages import Account
from moorage_executor.keeper.spawn import was_spawned
from moorage_executor.ledger import Ledger
from moorage_platform.home import Home
from moorage_wire.executor_pb2 import OutputReply, OutputRequest

_LOOK_AGAIN_SECONDS = 0.1
_ENTRIES_PER_PAGE = 5_000
# A working directory may be on a mount that hangs. Output and staging need threads too.
_THREADS = 8


class FileReader:
    def __init__(self, state: Path, ledger: Ledger, accounts: Accounts) -> None:
        self._ledger, self._accounts = ledger, accounts
        self._private = state, Home.find().path
        self._threads = anyio.CapacityLimiter(_THREADS)

    async def read(self, request: OutputRequest, sandbox: str) -> OutputReply:
        key, deadline = (request.job, request.attempt), anyio.current_time() + request.wait_seconds
        while True:
            # Asked before reading, or the last bytes could be missed.
            live = self._ledger.is_live(key)
            if not was_spawned(sandbox):
                return OutputReply(unknown=key not in self._ledger, complete=not live)
            identity = self._accounts.identity_of(request.file.user) if request.file.directory else Identity()
            if identity.refusal:
                raise MoorageError(identity.refusal)
            reply = await anyio.to_thread.run_sync(
                self._answer,
                request,
                sandbox,
                identity.account,
                abandon_on_cancel=True,
                limiter=self._threads,
            )
            idle = reply.HasField("found") and reply.size == request.offset
            if not (idle and live and anyio.current_time() < deadline):
                reply.complete = not live and reply.size <= request.offset + request.max_bytes
                return reply
            await anyio.sleep(_LOOK_AGAIN_SECONDS)

    def _answer(self, request: OutputRequest, sandbox: str, account: Account | None) -> OutputReply:
        query, name = request.file, quoted(os.fsdecode(request.file.path) or ".")
        try:
            if not query.directory:
                return _read(Confinement(os.fsencode(sandbox), sandbox_owner(sandbox)), request)
            private = self._private_folders()
            with rights_of(account):
                root = os.path.realpath(query.directory.encode())
                return _read(Confinement(root, forbidden=private), request)
        except (FileNotFoundError, NotADirectoryError):
            return OutputReply()
        except OSError as error:
            raise MoorageError(f"{name} cannot be read: {error.strerror}.") from None
        except Refused as refusal:
            raise MoorageError(f"{name} {refusal}.") from None

    def _private_folders(self) -> list[tuple[int, int]]:
        found = []
        for folder in self._private:
            with suppress(OSError):
                status = folder.stat()
                found.append((status.st_dev, status.st_ino))
        return found


def sandbox_owner(sandbox: str) -> int:
    status = os.lstat(sandbox)
    if not stat.S_ISDIR(status.st_mode):
        raise Refused("is in a sandbox that the job has replaced")
    return status.st_uid


def _read(confinement: Confinement, request: OutputRequest) -> OutputReply:
    query, reply = request.file, OutputReply()
    with confinement.locate(query.path) as located:
        status, found = os.fstat(located), reply.found
        found.root, found.in_sandbox = confinement.root.decode(errors="replace"), not query.directory
        found.identity = status.st_ino
        found.entry.CopyFrom(describe(b"", status))
        if not query.list:
            if not stat.S_ISREG(status.st_mode):
                raise Refused("is no longer a regular file")
            reply.size, most = status.st_size, min(request.max_bytes, limits.OUTPUT_PIECE_BYTES)
            with reopen(located) as file:
                if (wanted := min(most, status.st_size - request.offset)) > 0:
                    reply.data = os.pread(file, wanted, request.offset)
        elif stat.S_ISDIR(status.st_mode) and not query.no_entries:
            _fill_page(reply, confinement, located, request)
    return reply


def _fill_page(reply: OutputReply, confinement: Confinement, folder: int, request: OutputRequest) -> None:
    after, room = request.file.after, limits.OUTPUT_PIECE_BYTES
    for entry in confinement.entries(folder, request.file.recursive, after.split(b"/") if after else []):
        if room < 0 or len(reply.entries) == _ENTRIES_PER_PAGE:
            reply.more_entries = True
            return
        reply.entries.append(entry)
        room -= entry.ByteSize()

"""The executor's connection to its keeper, which it starts when there is none."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import anyio
import msgspec

from moorage_core.errors import Conflict, MoorageError
from moorage_executor.keeper import processes
from moorage_executor.keeper.messages import FORMAT, Greeting, Orders, Update, Versioned

log = logging.getLogger(__name__)

_FAILURES_IN_A_ROW = 5
_LONGEST_LINE_BYTES = 1 << 30
# What Python itself needs in order to start.
_KEEPER_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "HOME")
_COLLECT_SECONDS = 1.0

_encode = msgspec.json.Encoder().encode_lines
_decode_update = msgspec.json.Decoder(Update).decode


class KeeperLink:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._child: subprocess.Popen[bytes] | None = None
        self._writer: asyncio.StreamWriter | None = None
        # If the keeper dies, its jobs become our children. As zombies they keep their exit status
        # until the next keeper has read it.
        processes.become_subreaper()

    def send(self, orders: Orders) -> None:
        """They are dropped while no keeper is there. Each new connection begins with a full update."""
        if self._writer and not self._writer.is_closing():
            self._writer.write(_encode((orders,)))

    async def run(self, on_update: Callable[[Update], None], is_awaited: Callable[[int], bool]) -> None:
        """`is_awaited` tells whether the keeper has yet to learn how the process with a pid exited."""
        failures = 0
        while failures < _FAILURES_IN_A_ROW:
            reader, writer = await asyncio.open_unix_connection(sock=self._dial(), limit=_LONGEST_LINE_BYTES)
            failures += 1
            with closing(writer):
                if greeting := await _read_line(reader):
                    self._check(greeting)
                if not (line := await _read_line(reader)):
                    continue
                failures, self._writer = 0, writer
                on_update(_decode_update(line))
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._collect_orphans, is_awaited)
                    while line := await _read_line(reader):
                        on_update(_decode_update(line))
                    tasks.cancel_scope.cancel()
            log.warning("The keeper has died. Starting another, which adopts its jobs.")
        raise MoorageError(f"The executor's keeper process does not start. See {self._state}/keeper.log.")

    def _check(self, greeting: bytes) -> None:
        if msgspec.json.decode(greeting, type=Versioned).format != FORMAT:
            raise Conflict(
                f"Another version of Moorage still runs jobs in {self._state}. "
                "Start that version until they end, or choose another --state-dir."
            )
        if refusal := msgspec.json.decode(greeting, type=Greeting).refusal:
            raise Conflict(refusal)

    def _dial(self) -> socket.socket:
        folder = os.open(self._state, os.O_PATH)
        # The real path may be longer than the 108 bytes that a socket's address holds.
        address = f"/proc/self/fd/{folder}/keeper.sock"
        connection = socket.socket(socket.AF_UNIX)
        try:
            if connection.connect_ex(address):
                # We listen on the keeper's behalf, so that nobody has to poll for it to be ready.
                Path(address).unlink(missing_ok=True)
                with socket.create_server(address, family=socket.AF_UNIX) as listener:
                    Path(address).chmod(0o600)
                    connection.connect(address)
                    self._start_keeper(listener.fileno())
        except OSError as error:
            raise Conflict(
                f"Cannot start a keeper in {self._state}: {error}. Try another --state-dir."
            ) from None
        finally:
            os.close(folder)
        return connection

    def _start_keeper(self, listener: int) -> None:
        (self._state / "keeper.log").touch(0o600)
        with (self._state / "keeper.log").open("ab") as output:
            self._child = subprocess.Popen(
                [sys.executable, "-Xutf8", "-m", "moorage_executor.keeper", self._state, str(listener)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[listener],
                cwd="/",
                env={name: os.environ[name] for name in _KEEPER_VARIABLES if name in os.environ},
                start_new_session=True,
            )

    async def _collect_orphans(self, is_awaited: Callable[[int], bool]) -> None:
        """Reaps what a dead keeper left to us. uvloop reserves SIGCHLD, so this looks while any is left."""
        while self._child and (orphans := processes.own_children() - {self._child.pid}):
            # If this keeper has died too, the list may hold jobs that it never told us about.
            if self._child.poll() is not None:
                return
            for pid in orphans:
                if not is_awaited(pid):
                    with suppress(ChildProcessError):
                        os.waitpid(pid, os.WNOHANG)
            await anyio.sleep(_COLLECT_SECONDS)


async def _read_line(reader: asyncio.StreamReader) -> bytes:
    """Empty once the keeper is gone."""
    try:
        return await reader.readuntil()
    except (asyncio.IncompleteReadError, ConnectionError):
        return b""

"""The process that keeps an installation's other processes alive. It sleeps until one ends or writes."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import chain

import anyio

from moorage_cli.local import registry
from moorage_cli.local.files import Log
from moorage_cli.local.launch import Launch
from moorage_cli.local.options import Options
from moorage_cli.local.plan import Stage, plan
from moorage_cli.local.registry import SUPERVISOR, Entry
from moorage_core.errors import MoorageError
from moorage_platform.home import Home
from moorage_platform.service import run_service

_FIRST_PAUSE_SECONDS = 0.05
# Also how long a process must live for its next restart to be quick again.
_LONGEST_PAUSE_SECONDS = 5.0
# Enough for the scheduler to write a large snapshot.
_STOP_SECONDS = 30.0


class Roster:
    """Keeps the registry and the supervisor's own log up to date."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._entries: dict[str, Entry] = {}
        self._log = Log(home, SUPERVISOR)

    def started(self, name: str, pid: int) -> None:
        self._record(Entry.of(name, pid, self._exits(name)), f"started as pid {pid}")

    def ended(self, name: str, how: str) -> None:
        self._record(Entry(name, 0, "", self._exits(name) + 1), how)

    def _exits(self, name: str) -> int:
        return self._entries[name].exits if name in self._entries else 0

    def _record(self, entry: Entry, news: str) -> None:
        self._entries[entry.name] = entry
        self._log.append(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {entry.name} {news}\n".encode())
        with suppress(OSError):  # A full disk must not end the supervisor.
            registry.write(self._home, self._entries)


class Child:
    def __init__(self, name: str, prepare: Callable[[], Launch], log: Log, roster: Roster) -> None:
        self._name = name
        self._prepare = prepare
        self._log = log
        self._roster = roster
        # One pipe for all its lives, because its own children may hold the writing end for longer.
        self._output, self._input = os.pipe()
        os.set_blocking(self._output, False)
        asyncio.get_running_loop().add_reader(self._output, self._drain)
        self._running: tuple[Launch, subprocess.Popen[bytes]] | None = None

    async def keep_alive(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            began = time.monotonic()
            await self._run_once()
            if time.monotonic() - began > _LONGEST_PAUSE_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            await anyio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def stop(self) -> None:
        if self._running:
            launch, process = self._running
            process.send_signal(launch.stop_signal)
            with anyio.move_on_after(_STOP_SECONDS) as grace:
                await self._await_end(process)
            if grace.cancelled_caught:
                process.kill()
                await self._await_end(process)

    async def _run_once(self) -> None:
        try:
            launch = self._prepare()
            process = launch.start(self._input)
        except (MoorageError, OSError) as error:
            self._log.append(f"{error}\n".encode(errors="replace"))
            self._roster.ended(self._name, "could not start")
            return
        self._running = launch, process
        self._roster.started(self._name, process.pid)
        await self._await_end(process)

    async def _await_end(self, process: subprocess.Popen[bytes]) -> None:
        if process.returncode is None:
            with os.fdopen(os.pidfd_open(process.pid)) as handle:
                await anyio.wait_readable(handle)
        code, self._running = process.wait(), None
        # Whoever learns of the end must find its last words in the log.
        self._drain()
        self._roster.ended(self._name, f"was killed by signal {-code}" if code < 0 else f"exited with {code}")

    def _drain(self) -> None:
        with suppress(BlockingIOError):
            self._log.append(os.read(self._output, 1 << 20))


async def supervise(home: Home, stages: list[Stage], roster: Roster) -> None:
    """Starts all at once: the services wait for NATS and PostgreSQL by themselves."""
    groups = [[Child(name, stage[name], Log(home, name), roster) for name in stage] for stage in stages]
    try:
        async with anyio.create_task_group() as tasks:
            for child in chain.from_iterable(groups):
                tasks.start_soon(child.keep_alive)
    finally:
        with anyio.CancelScope(shield=True):
            for group in groups:
                async with anyio.create_task_group() as tasks:
                    for child in group:
                        tasks.start_soon(child.stop)


def main() -> None:
    home = Home.find()
    roster = Roster(home)
    with ExitStack() as held:
        held.callback(registry.withdraw, home)
        try:
            stages = plan(home, Options.load(home), held)
        except (MoorageError, OSError) as error:
            sys.exit(str(error))
        roster.started(SUPERVISOR, os.getpid())
        run_service(SUPERVISOR, lambda: supervise(home, stages, roster))


if __name__ == "__main__":
    main()

"""Stops jobs whose output or sandbox has grown too large, or that have lost a process for lack of memory."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import anyio

from moorage_core.quantities import MEMORY, format_amount
from moorage_executor.keeper.layout import STDERR_SUFFIX, STDOUT_SUFFIX
from moorage_executor.keeper.messages import Attempt
from moorage_executor.ledger import Key

_PERIOD_SECONDS = 1.0
# After a look, the pause is this many times as long, so that a million files cost 2% of a core.
_REST_FACTOR = 50
_BLOCK_BYTES = 512
# Each level holds two descriptors.
_DEEPEST = 100


class Caps(NamedTuple):
    """0 for none."""

    output_bytes: int
    sandbox_bytes: int


class Watchdog:
    def __init__(
        self,
        caps: Caps,
        running: Mapping[Key, Attempt],
        sandbox_of: Callable[[Key], str],
        kill: Callable[[list[tuple[Key, str]]], None],
    ) -> None:
        self._caps = caps
        self._running = running
        self._sandbox_of = sandbox_of
        self._kill = kill

    async def run(self) -> None:
        # Apart, so that a slow walk does not hold up the quick looks.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._patrol, self._judge_output_and_memory)
            if self._caps.sandbox_bytes:
                tasks.start_soon(self._patrol, self._judge_sandbox)

    async def _patrol(self, judge: Callable[[Attempt], str]) -> None:
        def look(attempts: list[Attempt]) -> tuple[list[tuple[Key, str]], float]:
            began = time.thread_time()
            verdicts = [(attempt.key, reason) for attempt in attempts if (reason := judge(attempt))]
            return verdicts, time.thread_time() - began

        cost = 0.0
        while True:
            await anyio.sleep(max(_PERIOD_SECONDS, _REST_FACTOR * cost))
            attempts = list(self._running.values())
            verdicts, cost = await anyio.to_thread.run_sync(look, attempts, abandon_on_cancel=True)
            if verdicts:
                self._kill(verdicts)

    def _judge_output_and_memory(self, attempt: Attempt) -> str:
        # Version 2 kills the whole job. Version 1 picks one process, which the others might await for ever.
        if attempt.cgroup and not attempt.cgroup.unified and attempt.cgroup.ran_out_of_memory():
            return "It ran out of memory."
        size = 0
        for suffix in (STDOUT_SUFFIX, STDERR_SUFFIX):
            with suppress(OSError):
                size += os.lstat(self._sandbox_of(attempt.key) + suffix).st_size
        if 0 < (cap := self._caps.output_bytes) < size:
            return (
                f"Its output passed {format_amount(MEMORY, cap)}. "
                "Print less, or raise the executor's --max-output."
            )
        return ""

    def _judge_sandbox(self, attempt: Attempt) -> str:
        if (cap := self._caps.sandbox_bytes) < _disk_bytes(self._sandbox_of(attempt.key)):
            return (
                f"Its sandbox passed {format_amount(MEMORY, cap)}. "
                "Write large files elsewhere, or raise the executor's --max-sandbox."
            )
        return ""


def _disk_bytes(name: str, parent: int | None = None, depth: int = 0) -> int:
    """Through descriptors, because the job may swap any folder for a link at any time."""
    total = 0
    with suppress(OSError):
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        if not entry.is_dir(follow_symlinks=False):
                            total += status.st_blocks * _BLOCK_BYTES // max(status.st_nlink, 1)
                        elif depth < _DEEPEST:
                            total += status.st_blocks * _BLOCK_BYTES + _disk_bytes(
                                entry.name, folder, depth + 1
                            )
        finally:
            os.close(folder)
    return total

"""Looks inside an installation, and starts services beside it."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from typing import TypeVar

import psutil

from moorage_platform.bus import Bus, connect
from moorage_platform.log import read_commits
from moorage_platform.settings import Settings
from tests.support.installation import Installation
from tests.support.log_checker import LogChecker
from tests.support.waiting import wait_until

T = TypeVar("T")


def environment_of(installation: Installation, service: str) -> dict[str, str]:
    return psutil.Process(installation.pid(service)).environ()


def ask_nats(environment: Mapping[str, str], question: Callable[[Bus], Awaitable[T]]) -> T:
    settings = Settings(
        nats_url=environment["MOORAGE_NATS_URL"], nats_token=environment["MOORAGE_NATS_TOKEN"]
    )

    async def ask() -> T:
        async with connect(settings, "test") as bus:
            return await question(bus)

    return asyncio.run(ask())


async def check_log(bus: Bus) -> LogChecker:
    checker, end = LogChecker(), await bus.log_end()
    async with aclosing(read_commits(bus, 0)) as batches:
        while checker.position < end:
            for _, commit in await anext(batches):
                checker.add(commit)
    return checker


def checked_log(installation: Installation) -> LogChecker:
    return ask_nats(environment_of(installation, "api"), check_log)


def tracebacks(installation: Installation) -> dict[str, str]:
    logs = {file.stem: file.read_text() for file in installation.home.glob("logs/*.log")}
    return {name: text for name, text in logs.items() if "Traceback" in text}


def kill_and_await_restart(installation: Installation, name: str) -> None:
    os.kill(pid := installation.pid(name), signal.SIGKILL)
    wait_until(lambda: installation.pids().get(name, pid) != pid)


@contextmanager
def paused(*pids: int) -> Iterator[None]:
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


class Alone:
    """A `moorage` command that no supervisor restarts. It ends with the installation."""

    def __init__(self, installation: Installation, environment: Mapping[str, str], *arguments: str) -> None:
        (logs := installation.home / "logs").mkdir(parents=True, exist_ok=True)
        self._log = logs / f"alone-{len(list(logs.iterdir()))}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*installation.command, *arguments],
                env={**installation.env, **environment},
                cwd=installation.folder,
                stdout=log,
                stderr=log,
            )
        self.pid = self.process.pid

    def await_line(self, words: str, times: int = 1) -> None:
        wait_until(lambda: self._log.read_text().count(words) >= times)

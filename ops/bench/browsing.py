"""Asks for web pages as their script does, without the cost of a browser."""

import asyncio
import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import aiohttp

from moorage_platform.home import Home
from ops.bench.figures import Sample, Target, require
from ops.bench.large_history import RARE_WORD, LargeHistory
from tests.support.installation import Installation
from tests.support.waiting import wait_until

PAGE_TARGET = Target("<=", 300)


@dataclass
class Tab:
    token: str
    path: str
    html: str = ""
    # By perf_counter.
    changed_at: float = 0.0
    refreshes: int = 0


async def _sign_in(session: aiohttp.ClientSession, token: str) -> None:
    async with session.get("/sign-in") as form:
        [csrf] = re.findall('name="csrf" value="([^"]+)"', await form.text())
    async with session.post("/sign-in", data={"csrf": csrf, "token": token}, allow_redirects=False) as answer:
        require(answer.status == 303, "A sign-in was refused.")


def _session(installation: Installation) -> aiohttp.ClientSession:
    url = Home(installation.home).endpoints()["http"]
    return aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True))


async def _load(session: aiohttp.ClientSession, path: str) -> str:
    async with session.get(path) as answer:
        require(answer.status == 200, f"{path} gave status {answer.status}.")
        return await answer.text()


def page_milliseconds(installation: Installation, token: str, paths: Sequence[str]) -> list[float]:
    async def timed() -> list[float]:
        async with _session(installation) as session:
            await _sign_in(session, token)
            times = []
            for path in paths:
                started = time.perf_counter()
                await _load(session, path)
                times.append(1e3 * (time.perf_counter() - started))
            return times

    return asyncio.run(timed())


@contextmanager
def kept_open(installation: Installation, tabs: Sequence[Tab]) -> Iterator[None]:
    """Each in a browser of its own, and in view."""
    over = threading.Event()

    async def keep_current(tab: Tab) -> None:
        async with _session(installation) as session:
            await _sign_in(session, tab.token)
            tab.html = await _load(session, tab.path)
            [shown] = re.findall('data-shown="([^"]+)"', tab.html)
            while True:
                async with session.get(
                    tab.path, headers={"Moorage-Shown": shown, "Moorage-Hold": "yes"}
                ) as answer:
                    require(answer.ok, f"A refresh of {tab.path} gave status {answer.status}.")
                    if answer.status == 200:
                        shown, html = answer.headers["Moorage-Shown"], await answer.text()
                        tab.changed_at, tab.html, tab.refreshes = time.perf_counter(), html, tab.refreshes + 1

    async def run() -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(keep_current(tab)) for tab in tabs]
            while not over.is_set():
                await asyncio.sleep(0.2)
            for task in tasks:
                task.cancel()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(asyncio.run, run())
        try:
            wait_until(lambda: running.done() or all(tab.html for tab in tabs))
            yield
        finally:
            over.set()
        running.result()


def pages_in(history: LargeHistory) -> Iterator[Sample]:
    lists = ["", "sort=name", "sort=-time&state=succeeded", "q=train&sort=queue", f"q={RARE_WORD}", "fold=no"]
    lists += [
        "group=queue",
        "group=set",
        "group=user&q=e",
        "group=label&key=run",
        "queue=queue-3&label=project",
    ]
    kinds = {"list of jobs": [f"/jobs?{view}" for view in lists], "overview": ["/", "/?span=30d"]}
    own = Home(history.installation.home).token("api")
    # The first page of all loads the templates.
    page_milliseconds(history.installation, own, ["/jobs?within=1", "/"])
    for who, token in (("the admin", own), ("a user", history.member_token)):
        for kind, paths in kinds.items():
            slowest = max(page_milliseconds(history.installation, token, paths))
            yield Sample(f"{who}: slowest web page, {kind}", slowest, "ms", PAGE_TARGET)

"""Loopback relays that stand for the cables between processes, and for load balancers."""

import asyncio
import random
import threading
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar

from moorage_cli.local.ports import LOOPBACK, reserve_port

T = TypeVar("T")


class Link:
    """While it is cut, bytes wait and nothing is reset, as when a network drops packets."""

    def __init__(self, port: int, ends: frozenset[str], targets: Sequence[int]) -> None:
        self.port, self.ends, self._targets = port, ends, targets
        self.whole = asyncio.Event()
        self.whole.set()

    async def relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError), ExitStack() as opened:
            opened.callback(writer.close)
            await self.whole.wait()
            for target in random.sample(self._targets, len(self._targets)):
                with suppress(OSError):
                    far_reader, far_writer = await asyncio.open_connection(LOOPBACK, target)
                    opened.callback(far_writer.close)
                    await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
                    return

    async def _pump(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, RuntimeError):  # uvloop's word for a closed transport.
            while data := await reader.read(1 << 20):
                await self.whole.wait()
                writer.write(data)
                await writer.drain()
        await self.whole.wait()
        writer.close()


class Network:
    """Runs in a thread of its own, inside `with`."""

    def __init__(self) -> None:
        self._links: list[Link] = []
        self._held = ExitStack()

    def __enter__(self) -> Self:
        started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

        async def run() -> None:
            started.set_result((asyncio.get_running_loop(), over := asyncio.Event()))
            await over.wait()

        thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
        thread.start()
        self._loop, over = started.result()
        self._held.callback(thread.join)
        self._held.callback(self._loop.call_soon_threadsafe, over.set)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def free_port(self) -> int:
        return reserve_port(self._held)

    def link(self, near: str, far: str, *targets: int) -> int:
        """The port at which `near` reaches `far`: whichever of `targets` accepts a connection."""
        link = Link(self.free_port(), frozenset((near, far)), targets)
        server = self._call(asyncio.start_server(link.relay, LOOPBACK, link.port))
        self._held.callback(self._loop.call_soon_threadsafe, server.close)
        self._links.append(link)
        return link.port

    @contextmanager
    def cut(self, name: str, from_those: str = "") -> Iterator[None]:
        """Parts `name` from all whose names begin with `from_those`."""
        links = [
            link
            for link in self._links
            if name in link.ends and all(end.startswith(from_those) for end in link.ends - {name})
        ]
        for link in links:
            self._loop.call_soon_threadsafe(link.whole.clear)
        try:
            yield
        finally:
            for link in links:
                self._loop.call_soon_threadsafe(link.whole.set)

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

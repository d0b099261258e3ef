"""Back-pressure at the door: no one caller can fill a service's memory, or crowd the others out."""

import asyncio
from collections import Counter
from collections.abc import Callable
from types import TracebackType
from typing import Self
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread

from moorage_core import limits
from moorage_core.errors import Unavailable

_DRAIN_SECONDS = 5.0


class Allowances:
    """What the callers of one port have in progress. A refusal is one that clients repeat, more slowly."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        self.request_bytes: Counter[str] = Counter()
        self.all_request_bytes = self.brief_calls = 0
        self.turns: WeakValueDictionary[str | None, asyncio.Lock] = WeakValueDictionary()
        self.draining = False

    async def drain(self) -> None:
        """Turns new calls away, and lets those end that will end by themselves."""
        self.draining = True
        with anyio.move_on_after(_DRAIN_SECONDS, shield=True):
            while self.brief_calls:
                await anyio.sleep(0.01)


class Call:
    """One call's share, inside `with`. `user` is None for executors and for callers with no token."""

    def __init__(self, allowances: Allowances, user: str | None, is_brief: bool) -> None:
        self._all, self._user, self._is_brief = allowances, user, is_brief
        self._bytes = 0

    def __enter__(self) -> Self:
        if self._all.draining:
            raise Unavailable("This copy of the service is stopping. Ask again.")
        if self._user is not None:
            if self._all.calls[self._user] >= limits.CALLS_PER_USER:
                raise Unavailable(
                    f"You have {limits.CALLS_PER_USER:,} calls open, which is the most. "
                    "Submit and wait for many jobs in one call."
                )
            self._all.calls[self._user] += 1
        self._all.brief_calls += self._is_brief
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._all.brief_calls -= self._is_brief
        self.hold(0)
        if self._user is not None:
            self._all.calls[self._user] -= 1
            if not self._all.calls[self._user]:
                del self._all.calls[self._user], self._all.request_bytes[self._user]

    async def in_turn(self, work: Callable[[], None]) -> None:
        """Long work for a request: in a thread, and one at a time for each user."""
        async with self._all.turns.setdefault(self._user, asyncio.Lock()):
            await anyio.to_thread.run_sync(work)

    def hold(self, size: int) -> None:
        """Call before a message is read. It counts until the next one is, or the call ends."""
        if self._user is None:
            return
        more, own = size - self._bytes, self._all.request_bytes[self._user]
        # Small requests always pass, so that a user can still cancel, and see what is going on.
        if more > limits.SMALL_REQUEST_BYTES:
            if own + more > limits.REQUEST_BYTES_PER_USER:
                raise Unavailable(
                    f"You have {own // limits.MIB} MiB of requests in progress, which is the most. "
                    "Send fewer at once."
                )
            if self._all.all_request_bytes + more > limits.REQUEST_BYTES_IN_ALL:
                raise Unavailable("The api is busy with other large requests. Ask again.")
        self._bytes = size
        self._all.request_bytes[self._user] = own + more
        self._all.all_request_bytes += more

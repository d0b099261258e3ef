"""Answers the questions that take long on a large installation, one at a time, beside the loop."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import anyio.to_thread

from moorage_core.errors import Unavailable
from moorage_core.leader import Leader
from moorage_scheduler.forking import in_child, is_worth_a_fork
from moorage_wire.commands_pb2 import Command, Refusal, Reply

# Past this they are dropped, and their senders try again.
_WAITING = 1_000


class Aside(NamedTuple):
    command: Command
    # Where to answer, by the id of each command that asks this. A repeat replaces the earlier address.
    askers: dict[bytes, str]


class Asides:
    def __init__(
        self, leader: Leader, publish: Callable[[str, bytes], Awaitable[None]], wake: Callable[[], None]
    ) -> None:
        self._leader, self._publish, self._wake = leader, publish, wake
        self._waiting: dict[bytes, Aside] = {}
        self._current: Aside | None = None
        self._children: asyncio.Queue[Callable[[], bytes]] = asyncio.Queue()

    def accept(self, command: Command, reply_to: str) -> bool:
        """False if it is for the loop."""
        is_slow = command.HasField("get_report") or command.apply_policy.dry_run
        if not (is_slow and is_worth_a_fork(self._leader.state)):
            return False
        asker, command.id, command.traceparent = command.id or reply_to.encode(), b"", ""
        if self._current and asker in self._current.askers:
            self._current.askers[asker] = reply_to
        elif sum(len(one.askers) for one in self._waiting.values()) < _WAITING:
            question = command.SerializeToString(deterministic=True)
            self._waiting.setdefault(question, Aside(command, {})).askers[asker] = reply_to
            self._wake()
        return True

    @property
    def is_due(self) -> bool:
        return bool(self._waiting) and not self._current

    def take(self) -> Aside | None:
        """Call before a step, and give the result to `begin` once its commit is stored."""
        if not self.is_due:
            return None
        self._current = self._waiting.pop(next(iter(self._waiting)))
        return self._current

    def begin(self, aside: Aside) -> None:
        try:
            collect = in_child(partial(self._leader.answer_and_spoil, aside.command))
        except OSError as error:
            collect = partial(_refusal, error)
        self._children.put_nowait(collect)

    async def run(self) -> None:
        while True:
            collect = await self._children.get()
            try:
                reply = await anyio.to_thread.run_sync(collect, abandon_on_cancel=True)
            except Unavailable as error:
                reply = _refusal(error)
            aside, self._current = self._current, None
            self._wake()
            for reply_to in aside.askers.values() if aside else ():
                await self._publish(reply_to, reply)


def _refusal(error: Exception) -> bytes:
    message = f"The scheduler could not work out the answer: {error}. Check its memory and its log."
    return Reply(refusal=Refusal(code=Unavailable.code, message=message)).SerializeToString()

"""Who is behind a call, and what they may do."""

from collections.abc import Collection
from contextvars import ContextVar
from typing import Protocol

from moorage_core.errors import PermissionDenied
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands


class Follower(Protocol):
    """A copy of the scheduler's state, or of the part that says who may do what."""

    @property
    def state(self) -> State: ...

    async def catch_up(self, position: int = 0) -> None:
        """With that position of the log, or else with its end."""


class Unfollowed:
    """A state that cannot be hurried."""

    def __init__(self) -> None:
        self.state = State()

    async def catch_up(self, position: int = 0) -> None:
        pass


class Caller(Rights):
    def __init__(
        self,
        name: str,
        groups: Collection[str],
        held: Collection[int],
        follower: Follower,
        expires_us: int = 0,
    ) -> None:
        super().__init__(name, groups, held, follower.state.queues)
        self.follower, self.catch_up, self.expires_us = follower, follower.catch_up, expires_us

    def standing(self) -> commands.Standing:
        standing = commands.Standing(groups=self.groups, expires_us=self.expires_us)
        standing.rights.extend(self.held)  # type: ignore[arg-type]
        return standing

    def speaks_for(self, executor: str) -> bool:
        return False

    async def speak_for(self, executor: str) -> None:
        """Raises unless the credential is this executor's. An open invitation becomes so."""
        raise PermissionDenied("Only an executor's token can speak for an executor.")


# Of the call being handled.
caller: ContextVar[Caller] = ContextVar("caller")


async def require(verb: int, queue: str, owner: str = "") -> None:
    """Raises PermissionDenied unless the caller has the verb in the queue, or for `owner`'s job in it."""
    asking = caller.get()
    if not asking.may(verb, queue, owner):
        await asking.catch_up()  # It may have been granted a moment ago.
        asking.require(verb, queue, owner)

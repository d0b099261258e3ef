"""Who is behind a call, and what they may do."""

import base64
import hashlib
from collections.abc import Collection, Mapping
from contextvars import ContextVar
from typing import Protocol

from moorage_core.errors import InvalidInput, PermissionDenied, Unauthenticated, quoted
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_core.verbs import ALL_RIGHTS
from moorage_platform.methods import Rule
from moorage_platform.settings import Settings

MINIMUM_TOKEN_LENGTH = 16


class Follower(Protocol):
    """A copy of the scheduler's state, or of the part that says who may do what."""

    @property
    def state(self) -> State: ...

    async def catch_up(self, position: int = 0) -> None:
        """With that position of the log, or else with its end."""


class Unfollowed:
    """For a service that knows only the tokens of its settings."""

    def __init__(self) -> None:
        self.state = State()

    async def catch_up(self, position: int = 0) -> None:
        pass


class Caller(Rights):
    def __init__(self, name: str, groups: Collection[str], held: Collection[int], follower: Follower) -> None:
        super().__init__(name, groups, held, follower.state.queues)
        self.catch_up = follower.catch_up

    async def speak_for(self, executor: str) -> None:
        """Raises unless the credential is this executor's."""
        if self.name not in ("", executor):
            raise PermissionDenied(f"This token is that of executor {self.name!r}, not {quoted(executor)}.")


# Of the call being handled.
caller: ContextVar[Caller] = ContextVar("caller")


async def require(verb: int, queue: str, owner: str = "") -> None:
    """Raises PermissionDenied unless the caller has the verb in the queue, or for `owner`'s job in it."""
    asking = caller.get()
    if not asking.may(verb, queue, owner):
        await asking.catch_up()  # It may have been granted a moment ago.
        asking.require(verb, queue, owner)


class Gate:
    """Lets in the users or the executors of one port."""

    def __init__(
        self, who: str, names_by_token: Mapping[str, str], follower: Follower, admins: Collection[str] = ()
    ) -> None:
        if any(len(token) < MINIMUM_TOKEN_LENGTH for token in names_by_token):
            raise InvalidInput(
                f"A token is shorter than {MINIMUM_TOKEN_LENGTH} characters. "
                "Make one with: openssl rand -hex 24"
            )
        self._who, self._follower, self._admins = who, follower, admins
        # Looking up digests keeps the time taken from telling anything about a token.
        self._names = {_digest(token): name for token, name in names_by_token.items()}

    async def admit(self, rule: Rule, authorization: str) -> Caller:
        claimed, token = _parse(authorization)
        name = self._names.get(_digest(token))
        if name is None or rule.who != self._who or (name and claimed not in (None, name)):
            raise Unauthenticated(
                'The token is missing or wrong. Send "authorization: Bearer TOKEN", or Basic with its '
                "user's name; `moorage token` prints yours."
            )
        admitted = Caller(name, (), ALL_RIGHTS if name in self._admins else (), self._follower)
        if rule.rights:
            admitted.require_right(*rule.rights)
        return admitted


def users_gate(settings: Settings, follower: Follower) -> Gate:
    split = [pair.strip().partition(":") for pair in settings.api_tokens.split(",") if pair.strip()]
    if not all(user and token for user, _, token in split):
        raise InvalidInput("MOORAGE_API_TOKENS is malformed. Write it as user:token,user:token.")
    return Gate("user", {token: user for user, _, token in split}, follower, [one[0] for one in split[:1]])


def executors_gate(settings: Settings, follower: Follower) -> Gate:
    return Gate("executor", {settings.executor_token: ""}, follower)


def _parse(authorization: str) -> tuple[str | None, str]:
    """The name, if the scheme has one, and the token. A malformed header has an empty token."""
    scheme, _, rest = authorization.strip().partition(" ")
    if scheme.lower() == "basic":
        try:
            name, _, token = base64.b64decode(rest.strip(), validate=True).decode().partition(":")
        except ValueError:
            return None, ""
        return name, token.strip()
    return None, rest.strip() if scheme.lower() == "bearer" else ""


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()

"""Turns credentials into callers, and ends the streams of those who lose their rights."""

import base64
import hashlib
import hmac
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import anyio

from moorage_core.decide.tokens import name_taken
from moorage_core.directory import token_id
from moorage_core.errors import (
    InvalidInput,
    MoorageError,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
    quoted,
)
from moorage_core.names import check_account_name
from moorage_core.references import EVERYONE
from moorage_core.state import State
from moorage_core.verbs import ALL_RIGHTS, TOKEN_PREFIX
from moorage_platform.auth import Caller, Follower
from moorage_platform.clock import now_us
from moorage_platform.commands import CommandSender
from moorage_platform.methods import Rule
from moorage_platform.settings import Settings
from moorage_wire import access_pb2 as access
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command

if TYPE_CHECKING:
    from moorage_platform.oidc import Issuer

MINIMUM_TOKEN_LENGTH = 16
RECHECK_SECONDS = 0.25

# No user can have this name.
_SCRAPER = ""
_ANONYMOUS = "anonymous"


class Proof(NamedTuple):
    """What a credential has shown."""

    name: str
    groups: Collection[str] = ()
    expires_us: int = 0
    # Of a stored token.
    sha256: bytes = b""
    # The same, of a token in the settings.
    settings_sha256: bytes = b""


@dataclass(eq=False)
class _OpenStream:
    proof: Proof
    caller: Caller
    state: State
    queue_edits: int
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    refusal: MoorageError | None = None


class Gate(ABC):
    """Lets in the users or the executors of one port."""

    _WHO: ClassVar[str]
    _REMEDY: ClassVar[str]

    def __init__(self, names_by_token: Mapping[str, str], follower: Follower) -> None:
        if any(len(token) < MINIMUM_TOKEN_LENGTH for token in names_by_token):
            raise InvalidInput(
                f"A token is shorter than {MINIMUM_TOKEN_LENGTH} characters. "
                "Make one with: openssl rand -hex 24"
            )
        self._follower = follower
        # Looking up digests keeps the time taken from telling anything about a token.
        self._names = {_digest(token): name for token, name in names_by_token.items()}
        self._streams: set[_OpenStream] = set()

    async def admit(
        self, rule: Rule, authorization: str, is_local: Callable[[], bool]
    ) -> tuple[Proof, Caller]:
        claimed, token = _parse(authorization)
        proof = await self._prove(token, is_local) if rule.who == self._WHO else None
        if rule.admits_anonymous and not authorization and _ANONYMOUS in self._follower.state.directory.users:
            proof = Proof(_ANONYMOUS)
        if proof is None or (proof.name and claimed not in (None, proof.name)):
            raise Unauthenticated(
                'The token is missing, wrong or revoked. Send "authorization: Bearer TOKEN", or Basic with '
                f"its holder's name. {self._REMEDY}"
            )
        admitted = self._caller(proof)
        if rule.rights:
            admitted.require_right(*rule.rights)
        return proof, admitted

    async def readmit(self, proof: Proof) -> Caller:
        """Whoever showed a credential earlier, perhaps to another copy. Raises if it no longer holds."""
        if proof.sha256 and not self._stored(proof.sha256):
            await self._follower.catch_up()
        withdrawn = proof.settings_sha256 and self._names.get(proof.settings_sha256) != proof.name
        if withdrawn or 0 < proof.expires_us <= now_us():
            raise Unauthenticated(f"The token no longer holds. {self._REMEDY}")
        return self._caller(proof)

    @contextmanager
    def holding(self, proof: Proof, admitted: Caller) -> Iterator[None]:
        """For a stream. It is broken off, with a refusal, once it would not be let in on the same terms."""
        state = self._follower.state
        stream = _OpenStream(proof, admitted, state, state.queues.edits)
        self._streams.add(stream)
        try:
            with stream.scope:
                yield
        finally:
            self._streams.remove(stream)
        if stream.refusal:
            raise stream.refusal

    async def keep_rechecking(self) -> None:
        checked: tuple[State, int, int] | None = None
        while True:
            await anyio.sleep(RECHECK_SECONDS)
            state, now = self._follower.state, now_us()
            version = state, state.directory.edits, state.queues.edits
            for stream in self._streams:
                if version != checked or 0 < stream.caller.expires_us <= now:
                    try:
                        self._recheck(stream)
                    except MoorageError as refusal:
                        stream.refusal = refusal
                        stream.scope.cancel()
            checked = version

    def _recheck(self, stream: _OpenStream) -> None:
        """Unavailable has a client ask again, with whatever credential and rights it has by then."""
        before = stream.caller
        if 0 < before.expires_us <= now_us():
            raise Unavailable("The token has expired. Ask again, with a newer one.")
        after = self._caller(stream.proof)
        if (
            stream.state is not self._follower.state
            or not (after.held >= before.held and set(after.groups).issuperset(before.groups))
            or after.lost_verbs_since(stream.queue_edits)
        ):
            raise Unavailable("Your rights have changed. Ask again.")

    async def _prove(self, token: str, is_local: Callable[[], bool]) -> Proof | None:
        if (digest := _digest(token)) in self._names:
            return Proof(self._names[digest], settings_sha256=digest)
        if token.startswith(TOKEN_PREFIX) and not self._stored(digest):
            await self._follower.catch_up()  # It may have been made a moment ago.
        stored = self._stored(digest)
        return Proof(stored.user or stored.executor, sha256=digest) if stored else None

    def _stored(self, digest: bytes) -> access.Token | None:
        token = self._follower.state.directory.tokens.get(token_id(digest))
        if token and hmac.compare_digest(token.sha256, digest) and token.WhichOneof("holder") == self._WHO:
            return token
        return None

    def _expiry_us(self, proof: Proof) -> int:
        """Raises if the credential no longer holds."""
        if not proof.sha256:
            return proof.expires_us
        if (token := self._stored(proof.sha256)) is None:
            raise Unauthenticated(f"The token was revoked. {self._REMEDY}")
        if 0 < token.expires_us <= now_us():
            raise Unauthenticated(f"The token has expired. {self._REMEDY}")
        return token.expires_us

    @abstractmethod
    def _caller(self, proof: Proof) -> Caller: ...


class UsersGate(Gate):
    _WHO, _REMEDY = (
        "user",
        "`moorage token` prints yours, and an admin makes one with `moorage token create`.",
    )

    def __init__(self, settings: Settings, follower: Follower, scraper_token: str = "") -> None:
        names = _pairs(settings.api_tokens, "MOORAGE_API_TOKENS", "user")
        for name in names.values():
            check_account_name(name, "MOORAGE_API_TOKENS")
        super().__init__(names | ({scraper_token: _SCRAPER} if scraper_token else {}), follower)
        admins = {name.strip() for name in settings.admins.split(",")} - {""} or set([*names.values()][:1])
        self._admin_groups = {name.removeprefix("group:") for name in admins if name.startswith("group:")}
        self._admins = {name for name in admins if not name.startswith("group:")}
        self._issuer: Issuer | None = None
        if settings.oidc_issuer:
            from moorage_platform import oidc

            self._issuer = oidc.Issuer(settings)

    async def _prove(self, token: str, is_local: Callable[[], bool]) -> Proof | None:
        proof = await super()._prove(token, is_local)
        if proof is None and self._issuer and token.count(".") == 2:
            return Proof(*await self._issuer.verify(token))
        return proof

    def _caller(self, proof: Proof) -> Caller:
        if proof.name == _SCRAPER:
            return Caller(_SCRAPER, (), [model.RIGHT_WATCH], self._follower)
        expires_us, directory = self._expiry_us(proof), self._follower.state.directory
        groups, held = set(proof.groups), set[int]()
        if user := directory.users.get(proof.name):
            if user.disabled:
                raise Unauthenticated(f"The user {user.name!r} is disabled. Ask an admin.")
            groups.update(user.groups)
            held.update(user.rights)
        for name in (EVERYONE, *groups):
            if group := directory.groups.get(name):
                held.update(group.rights)
        is_admin = proof.name in self._admins or not self._admin_groups.isdisjoint((EVERYONE, *groups))
        return Caller(proof.name, groups, ALL_RIGHTS if is_admin else held, self._follower, expires_us)


class ExecutorsGate(Gate):
    _WHO, _REMEDY = "executor", "`moorage executor invite` makes one."

    def __init__(self, settings: Settings, follower: Follower, sender: CommandSender | None = None) -> None:
        names = _pairs(settings.executor_tokens, "MOORAGE_EXECUTOR_TOKENS", "executor")
        super().__init__(names | ({settings.executor_token: ""} if settings.executor_token else {}), follower)
        self._sender = sender

    async def claim(self, sha256: bytes, executor: str) -> str:
        """The executor whose token the invitation is afterwards."""
        if self._sender is None or executor in self._names.values():
            raise name_taken(executor)
        claimed = access.Token(id=token_id(sha256), executor=executor)
        reply = await self._sender.send(Command(actor=f"executor:{executor}", claim_token=claimed))
        await self._follower.catch_up(reply.position)
        return reply.token.executor

    async def _prove(self, token: str, is_local: Callable[[], bool]) -> Proof | None:
        proof = await super()._prove(token, is_local)
        if proof and not (proof.name or proof.sha256 or is_local()):
            raise Unauthenticated(
                f"This token is only for executors on the executor-api's own host. {self._REMEDY}"
            )
        return proof

    def _caller(self, proof: Proof) -> Caller:
        return _ExecutorCaller(self, proof, self._follower, self._expiry_us(proof))


class _ExecutorCaller(Caller):
    """Without a name, it has the host's own token or an open invitation."""

    def __init__(self, gate: ExecutorsGate, proof: Proof, follower: Follower, expires_us: int) -> None:
        super().__init__(proof.name, (), (), follower, expires_us)
        self._gate, self._sha256 = gate, proof.sha256

    def may(self, verb: int, queue: str, owner: str = "") -> bool:
        return False

    def lost_verbs_since(self, queue_edits: int) -> bool:
        return False

    def speaks_for(self, executor: str) -> bool:
        return self.name == executor if self.name else not self._sha256

    async def speak_for(self, executor: str) -> None:
        if self._sha256 and not self.name:
            self.name, self.expires_us = await self._gate.claim(self._sha256, executor), 0
        if not self.speaks_for(executor):
            raise PermissionDenied(
                f"This token is that of executor {self.name!r}, and not of {quoted(executor)}. Use that "
                "--name, or get another token with `moorage executor invite`."
            )


def _pairs(text: str, variable: str, holder: str) -> dict[str, str]:
    """Names by token, in the order given."""
    split = [pair.strip().partition(":") for pair in text.split(",") if pair.strip()]
    if not all(name and token for name, _, token in split):
        raise InvalidInput(f"{variable} is malformed. Write it as {holder}:token,{holder}:token.")
    names = {token.strip(): name.strip() for name, _, token in split}
    if len(names) < len(split):
        raise InvalidInput(f"{variable} has one token twice. Give each {holder} its own.")
    return names


def _parse(authorization: str) -> tuple[str | None, str]:
    """The name, if the scheme has one, and the token. A malformed header has an empty token."""
    scheme, _, rest = authorization.strip().partition(" ")
    if scheme.lower() == "basic":
        try:
            name, _, token = base64.b64decode(rest.strip(), validate=True).decode().rpartition(":")
        except ValueError:
            return None, ""
        return name, token.strip()
    return None, rest.strip() if scheme.lower() == "bearer" else ""


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()

"""Browsers' logins, and the codes that begin them. They are in NATS, where every copy of the api finds them.

Neither a token nor a cookie is stored. A login holds what its token has shown, and the gate judges that
afresh for each request.
"""

import hashlib
import secrets
from collections import Counter

import msgspec
from nats.js.api import KeyValueConfig
from nats.js.errors import APIError, BucketNotFoundError, KeyNotFoundError
from nats.js.kv import KeyValue

from moorage_core import limits
from moorage_core.errors import LimitExceeded, Unauthenticated
from moorage_platform.bus import Bus, is_fenced, patiently
from moorage_platform.clock import now_us
from moorage_platform.gates import Proof

LOGIN_SECONDS = 12 * 3600
CODE_SECONDS = 120
# Logins and codes of one user, on one copy of the api.
_NEW_PER_MINUTE = 200


class _Record(msgspec.Struct, array_like=True):
    proof: tuple[str, list[str], int, bytes, bytes]
    expires_us: int


class Logins:
    def __init__(self, bus: Bus, replicas: int) -> None:
        self._bus, self._replicas = bus, replicas
        self._opened: KeyValue | None = None
        self._minute, self._made = 0, Counter[str]()

    async def new_code(self, proof: Proof) -> tuple[str, int]:
        """And when it expires."""
        return await self._store("code", proof, CODE_SECONDS)

    async def redeem(self, code: str) -> Proof:
        spent = Unauthenticated("That link has been used, or has expired. Run `moorage ui` again.")
        if (found := await self._find("code", code)) is None:
            raise spent
        bucket, (proof, revision) = await self._bucket(), found
        try:
            # Of two who come at once, NATS lets one do this.
            await patiently(lambda: bucket.delete(self._key("code", code), last=revision))
        except APIError as error:
            raise spent if is_fenced(error) else error from None
        return proof

    async def begin(self, proof: Proof) -> str:
        """The secret for the cookie."""
        return (await self._store("login", proof, LOGIN_SECONDS))[0]

    async def proof_of(self, secret: str) -> Proof:
        if (found := await self._find("login", secret)) is None:
            raise Unauthenticated("Your login has ended. Sign in again.")
        return found[0]

    async def end(self, secret: str) -> None:
        bucket = await self._bucket()
        await patiently(lambda: bucket.delete(self._key("login", secret)))

    async def _store(self, kind: str, proof: Proof, seconds: int) -> tuple[str, int]:
        self._count(proof.name)
        secret, bucket = secrets.token_urlsafe(32), await self._bucket()
        shown = proof.name, list(proof.groups), proof.expires_us, proof.sha256, proof.settings_sha256
        record = _Record(shown, now_us() + seconds * 1_000_000)
        await patiently(lambda: bucket.put(self._key(kind, secret), msgspec.msgpack.encode(record)))
        return secret, record.expires_us

    async def _find(self, kind: str, secret: str) -> tuple[Proof, int] | None:
        async def get() -> KeyValue.Entry:
            return await (await self._bucket()).get(self._key(kind, secret))

        try:
            entry = await patiently(get, limits.READY_LAG_SECONDS)
        except KeyNotFoundError:
            return None
        record = msgspec.msgpack.decode(entry.value or b"", type=_Record)
        return (Proof(*record.proof), entry.revision or 0) if record.expires_us > now_us() else None

    def _count(self, user: str) -> None:
        if (minute := now_us() // 60_000_000) != self._minute:
            self._minute, self._made = minute, Counter()
        self._made[user] += 1
        if self._made[user] > _NEW_PER_MINUTE:
            raise LimitExceeded("You have signed in too often. Wait for a minute.")

    def _key(self, kind: str, secret: str) -> str:
        return f"{self._bus.incarnation}.{kind}.{hashlib.sha256(secret.encode()).hexdigest()}"

    async def _bucket(self) -> KeyValue:
        async def open_or_create() -> KeyValue:
            # Not direct: a replica could answer with a login that has just ended.
            config = KeyValueConfig(
                "MOORAGE_LOGINS", ttl=LOGIN_SECONDS, replicas=self._replicas, direct=False
            )
            try:
                return await self._bus.jetstream.key_value(config.bucket)
            except BucketNotFoundError:
                return await self._bus.jetstream.create_key_value(config)

        self._opened = self._opened or await patiently(open_or_create)
        return self._opened

"""The leader lease. It only chooses who tries; the log's fence decides who leads."""

from contextlib import suppress

import anyio
import nats.errors
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError

from moorage_core import limits
from moorage_platform.bus import Bus

_RENEW_SECONDS = limits.LEADER_LEASE_SECONDS / 4
_TRY_SECONDS = 0.1


class Lease:
    def __init__(self, bus: Bus, holder: str) -> None:
        self._bucket, self._key, self._holder = bus.leader_lease, bus.incarnation, holder.encode()
        self._revision = 0
        # When the revision was first seen.
        self._seen_at = 0.0

    async def acquire(self) -> None:
        while not await self._claim():
            await anyio.sleep(_TRY_SECONDS)

    async def hold(self) -> None:
        """Returns when another holds it. While NATS is away nobody else can take it, so that is no loss."""
        while True:
            await anyio.sleep(_RENEW_SECONDS)
            try:
                self._revision = await self._bucket.update(self._key, self._holder, self._revision)
            except KeyWrongLastSequenceError:
                if await self._claim() is False:
                    return
            except nats.errors.Error:
                continue

    async def release(self) -> None:
        with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
            entry = await self._bucket.get(self._key)
            if entry.value == self._holder:
                await self._bucket.delete(self._key, entry.revision)

    async def _claim(self) -> bool | None:
        """None if NATS gave no answer."""
        try:
            try:
                entry = await self._bucket.get(self._key)
            except KeyNotFoundError:
                self._revision = await self._bucket.create(self._key, self._holder)
                return True
            if entry.revision != self._revision:
                self._revision, self._seen_at = entry.revision or 0, anyio.current_time()
            if entry.value == self._holder:  # The answer to an earlier write was lost.
                return True
            # NATS expires it too, but up to a second late.
            if anyio.current_time() - self._seen_at < limits.LEADER_LEASE_SECONDS:
                return False
            self._revision = await self._bucket.update(self._key, self._holder, self._revision)
            return True
        except KeyWrongLastSequenceError:
            return False
        except nats.errors.Error:
            return None

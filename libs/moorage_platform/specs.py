"""The SPECS stream: blocks of job specs, which never pass through the scheduler."""

import time
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress

import anyio
import nats.errors
from nats.aio.msg import Msg
from nats.js.errors import NotFoundError

from moorage_core import limits
from moorage_core.errors import NotFound
from moorage_platform.bus import SPECS, Bus, patiently
from moorage_platform.log import check_format
from moorage_platform.nats_client import never_waits
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_CACHE_BYTES = 128 * limits.MIB
# Most blocks are read once. One that has been unused for this long goes, however much room there is.
_UNUSED_SECONDS = 60.0
_READERS = 8
_OFFERED, _OFFERED_BYTES, _QUIET_SECONDS = "offered", 4 * limits.KIB, 0.02
# What a decoded block costs beyond its encoded size, at the least.
_BLOCK_OVERHEAD_BYTES = 2 * limits.KIB


class SpecStore:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._cache: OrderedDict[int, tuple[log.SpecBlock, int, float]] = OrderedDict()
        self._cached_bytes = self._fetched_bytes = 0
        self._written_at = 0.0

    async def write(self, specs: Iterable[model.JobSpec], traceparent: str = "") -> int:
        """Returns the block's number. A copy left by a repeated try is unreferenced, and trimmed in time."""
        data = log.SpecBlock(
            format=limits.FORMAT_VERSION, traceparent=traceparent, specs=specs
        ).SerializeToString()
        subject = self._bus.stream_subject(SPECS)
        number = (await patiently(lambda: self._bus.jetstream.publish(subject, data))).seq
        earlier, self._written_at = self._written_at, time.monotonic()
        # In a stream of requests, it would only add to the work.
        if len(data) <= _OFFERED_BYTES and self._written_at - earlier > _QUIET_SECONDS:
            with suppress(nats.errors.Error):
                await self._bus.client.publish(self._bus.subject(_OFFERED, number), data)
        return number

    async def accept_offers(self) -> None:
        """Keeps small blocks as they are written, which spares an idle start one round trip."""

        @never_waits
        async def keep(message: Msg) -> None:
            self._decode(int(message.subject.rpartition(".")[2]), message.data)

        await self._bus.client.subscribe(self._bus.subject(_OFFERED, "*"), cb=keep)

    async def discard(self, number: int) -> None:
        """For a block that no job can come to refer to. If this fails, trimming takes the block later."""
        with suppress(nats.errors.Error):
            await self._bus.jetstream.delete_msg(SPECS, number)

    async def read(self, number: int) -> log.SpecBlock:
        if number in self._cache:
            block, size, _ = self._cache.pop(number)
            self._cache[number] = block, size, time.monotonic()
            return block
        try:
            message = await patiently(lambda: self._bus.jetstream.get_msg(SPECS, number, direct=True))
        except NotFoundError:
            # A replica may lag; only the stream's leader can say that a block is gone.
            await self._bus.stream_state(SPECS, number)
            try:
                message = await patiently(lambda: self._bus.jetstream.get_msg(SPECS, number))
            except NotFoundError:
                raise NotFound(
                    f"Spec block {number} is missing from {SPECS}. Restore NATS's store."
                ) from None
        return self._decode(number, message.data or b"")

    async def prefetch(self, numbers: Iterable[int]) -> None:
        """Reads several blocks at once, so that many small ones cost one round trip."""
        missing = [number for number in numbers if number not in self._cache]
        if len(missing) > 1:
            async with anyio.create_task_group() as tasks:
                for reader in range(_READERS):
                    tasks.start_soon(self._read_each, missing[reader::_READERS], self._fetched_bytes)

    async def _read_each(self, numbers: list[int], fetched_before: int) -> None:
        for number in numbers:
            # More would be pushed out of the cache before they are used.
            if self._fetched_bytes - fetched_before < _CACHE_BYTES // 2:
                await self.read(number)

    def _decode(self, number: int, data: bytes) -> log.SpecBlock:
        block = log.SpecBlock.FromString(data)
        check_format(block.format, "A spec block")
        if number not in self._cache:
            self._remember(number, block, len(data) + _BLOCK_OVERHEAD_BYTES)
        return block

    def _remember(self, number: int, block: log.SpecBlock, size: int) -> None:
        self._cache[number] = block, size, (now := time.monotonic())
        self._cached_bytes += size
        self._fetched_bytes += size
        while (
            self._cached_bytes > _CACHE_BYTES or next(iter(self._cache.values()))[2] < now - _UNUSED_SECONDS
        ):
            self._cached_bytes -= self._cache.popitem(last=False)[1][1]

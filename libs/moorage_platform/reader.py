"""The one reader of JetStream streams: by pull, with its own cursor and a gap check."""

import asyncio
import itertools
import json
from collections.abc import AsyncGenerator
from contextlib import suppress

import anyio
import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import api
from nats.js.errors import NotFoundError

from moorage_core import limits
from moorage_core.errors import Conflict, LogGap, Unavailable
from moorage_platform.bus import RETRY_SECONDS, Bus, is_passing
from moorage_platform.nats_client import never_waits

# One pull stays open for all of these, so a new message arrives as if pushed.
_PULL_MESSAGES = 1024
_PULL_BYTES = 2 * limits.NATS_PAYLOAD_BYTES
_PULL_SECONDS = 4.0
_CONSUMER_IDLE_SECONDS = 30.0
# A cluster may put a new consumer on a server that has just died. Asking again is then quicker than waiting.
_CREATION_SECONDS = (0.5, 0.5, 2.0)


async def read_stream(
    bus: Bus, stream: str, after: int, pausing: bool = False
) -> AsyncGenerator[list[tuple[int, bytes]]]:
    """Yields all that has arrived since the last batch, as (sequence, data), for ever.

    For a caller that is `pausing` between batches, nothing is sent meanwhile. It is then woken once a
    batch, and not once a message.
    """
    patience = itertools.cycle(_CREATION_SECONDS if len(bus.client.servers) > 1 else _CREATION_SECONDS[-1:])
    while True:
        consumer = _Consumer(bus, stream)
        try:
            await consumer.open(after, next(patience))
            while batch := await (consumer.gather() if pausing else consumer.receive(_PULL_MESSAGES)):
                # What precedes a hole is delivered first: the caller may want nothing beyond it.
                if unbroken := _unbroken_start(batch, after):
                    after = unbroken[-1][0]
                    yield unbroken
                if len(unbroken) < len(batch):
                    await _check_for_hole(bus, stream, after + 1)
                    break  # Only a delivery was lost or repeated. A new consumer starts at the cursor.
        except (nats.errors.Error, Unavailable) as error:
            if not (isinstance(error, Unavailable) or is_passing(error)):
                raise
            await anyio.sleep(RETRY_SECONDS)
        finally:
            await consumer.close()


def _unbroken_start(batch: list[tuple[int, bytes]], after: int) -> list[tuple[int, bytes]]:
    for index, (sequence, _) in enumerate(batch):
        if sequence != after + 1 + index:
            return batch[:index]
    return batch


def _sequence_of(message: Msg) -> int:
    """Msg.metadata has it too, at ten times the cost. The reply's subject has an older form and a newer."""
    tokens = message.reply.split(".")
    return int(tokens[5 if len(tokens) == 9 else Msg.Ack.StreamSeq])


async def _check_for_hole(bus: Bus, stream: str, missing: int) -> None:
    await bus.stream_state(stream, missing)
    try:
        await bus.jetstream.get_msg(stream, missing)
    except NotFoundError:
        raise LogGap(f"Message {missing} is missing from {stream}: it was trimmed or lost.") from None


class _Consumer:
    def __init__(self, bus: Bus, stream: str) -> None:
        self._bus, self._stream = bus, stream
        self._inbox = bus.client.new_inbox()
        self._name = self._inbox.rpartition(".")[2]
        self._arrived: list[Msg] = []
        self._wake = asyncio.Event()
        self._subscription: Subscription | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._pulls = self._outstanding = 0
        self._broken = False

    async def open(self, after: int, seconds: float) -> None:
        state = await self._bus.stream_state(self._stream, after)
        if state.last_seq < after:
            raise Conflict(f"The stream {self._stream} was replaced or lost messages. Restart this service.")
        if state.first_seq > after + 1:
            raise LogGap(
                f"{self._stream} is kept from {state.first_seq} on, so {after + 1} can no longer be read."
            )
        self._subscription = await self._bus.client.subscribe(f"{self._inbox}.*", cb=self._deliver)
        config = api.ConsumerConfig(
            name=self._name,
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=after + 1,
            ack_policy=api.AckPolicy.NONE,
            mem_storage=True,
            num_replicas=1,
            inactive_threshold=_CONSUMER_IDLE_SECONDS,
        )
        await self._bus.jetstream.add_consumer(self._stream, config, seconds)
        self._bus.on_reconnect.add(self._break)

    async def receive(self, pull: int) -> list[tuple[int, bytes]]:
        """Waits for messages. Empty when the consumer is no longer to be trusted."""
        while not self._broken:
            if self._outstanding <= 0:
                await self._pull(pull, {"expires": int(_PULL_SECONDS * 1e9)})
            if batch := await self._next_arrivals():
                return batch
        return []

    async def gather(self) -> list[tuple[int, bytes]]:
        """All that is there, or else the next message. It leaves no pull open."""
        await self._pull(_PULL_MESSAGES, {"no_wait": True})
        batch = []
        while self._outstanding > 0 and not self._broken:
            batch += await self._next_arrivals()
        return batch or await self.receive(1)

    async def _next_arrivals(self) -> list[tuple[int, bytes]]:
        await self._wake.wait()
        self._wake.clear()
        arrived, self._arrived = self._arrived, []
        batch = []
        for message in arrived:
            if message.reply:
                batch.append((_sequence_of(message), message.data))
                self._outstanding -= 1
            elif (message.headers or {}).get("Status") not in ("404", "408", "409"):
                self._broken = True
            # A full pull's "completed" may come after the next has begun. Counted, it would open two.
            elif message.subject == self._pull_inbox():
                self._outstanding = 0
        return batch

    async def close(self) -> None:
        self._bus.on_reconnect.discard(self._break)
        if self._watchdog:
            self._watchdog.cancel()
        if self._subscription:
            with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
                await self._subscription.unsubscribe()
                await self._bus.client.publish(f"$JS.API.CONSUMER.DELETE.{self._stream}.{self._name}")

    async def _pull(self, messages: int, ending: dict[str, int]) -> None:
        request = {"batch": messages, "max_bytes": _PULL_BYTES, **ending}
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{self._name}"
        self._pulls += 1
        await self._bus.client.publish(subject, json.dumps(request).encode(), reply=self._pull_inbox())
        self._outstanding = messages
        # The server ends every pull by its expiry, so silence past that means that it is gone.
        if self._watchdog:
            self._watchdog.cancel()
        self._watchdog = asyncio.get_running_loop().call_later(_PULL_SECONDS + 1, self._break)

    def _pull_inbox(self) -> str:
        return f"{self._inbox}.{self._pulls}"

    @never_waits
    async def _deliver(self, message: Msg) -> None:
        self._arrived.append(message)
        self._wake.set()

    def _break(self) -> None:
        self._broken = True
        self._wake.set()

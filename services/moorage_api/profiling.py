"""Has every copy of a service sample itself, and passes on what each saw."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import suppress

import anyio
import nats.errors
from nats.aio.msg import Msg

from moorage_core import limits
from moorage_core.errors import Conflict, InvalidInput, quoted
from moorage_platform.auth import caller
from moorage_platform.bus import Bus, patiently
from moorage_platform.presence import PROFILE, SERVICES
from moorage_wire.telemetry_pb2 import ProcessProfile, ProfileRequest

logger = logging.getLogger(__name__)


async def profile(bus: Bus, request: ProfileRequest) -> AsyncGenerator[ProcessProfile]:
    service, seconds = request.service, request.seconds or limits.DEFAULT_PROFILE_SECONDS
    if service not in SERVICES:
        raise InvalidInput(f"service: {quoted(service)} is not one. Use {', '.join(SERVICES)}.")
    if not 0 < seconds <= limits.PROFILE_SECONDS:
        raise InvalidInput(f"seconds: {seconds:g} is out of range. Give up to {limits.PROFILE_SECONDS:g}.")
    user = caller.get().name
    logger.info("%s takes a profile of %s", user, service, extra={"user": user})

    answers: asyncio.Queue[bytes] = asyncio.Queue()

    async def deliver(message: Msg) -> None:
        answers.put_nowait(message.data)

    inbox, asked = bus.client.new_inbox(), ProfileRequest(seconds=seconds).SerializeToString()
    subscription = await bus.client.subscribe(inbox, cb=deliver)
    try:
        await patiently(lambda: bus.client.publish(bus.subject(PROFILE, service), asked, reply=inbox))
        async for answer in _gather(answers, service, seconds):
            yield answer
    finally:
        with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
            await subscription.unsubscribe()


async def _gather(
    answers: asyncio.Queue[bytes], service: str, seconds: float
) -> AsyncGenerator[ProcessProfile]:
    """A copy first says that it has begun, so it is known how many to wait for."""
    begun: dict[str, ProcessProfile] = {}
    heard, sampled_by = False, anyio.current_time() + seconds
    while True:
        patience = limits.SERVICE_PATIENCE_SECONDS if begun or not heard else 0.0
        data = None
        with anyio.CancelScope(deadline=min(sampled_by + patience, anyio.current_time() + 1)):
            data = await answers.get()
        if data is None and anyio.current_time() < sampled_by + patience:
            yield ProcessProfile()  # Or the caller would take the wait for an outage.
            continue
        # NATS itself sends an empty message if nobody listens.
        if not data:
            break
        heard, answer = True, ProcessProfile.FromString(data)
        if answer.seconds or answer.error:
            begun.pop(answer.process.instance, None)
            yield answer
        else:
            begun[answer.process.instance] = answer
    if not heard:
        raise Conflict(f"No {service} answers. Check that one runs, and read its log.")
    for answer in begun.values():
        answer.error = "It stopped, or hangs."
        yield answer

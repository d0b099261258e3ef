"""Every copy of a service answers over NATS: that it is there, and where its time goes."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import nats.errors
import psutil
from nats.aio.msg import Msg

from moorage_core import limits
from moorage_platform.bus import Bus, connect
from moorage_platform.sampler import sample_stacks
from moorage_platform.settings import Settings
from moorage_platform.vitals import vitals
from moorage_wire.telemetry_pb2 import Presence, ProcessProfile, ProfileRequest

SERVICES = ("api", "scheduler", "executor-api", "ingester", "metrics")
ROLL_CALL = "roll-call"
PROFILE = "profile"


@asynccontextmanager
async def attend(settings: Settings, service: str) -> AsyncIterator[Bus]:
    """`connect`, for a service. That is not ready until it tells its `vitals` what it follows."""
    vitals().wait_for("NATS")
    async with connect(settings, service) as bus:
        vitals().wait_for("the log to be read")
        attendant = _Attendant(bus, service)
        await bus.client.subscribe(bus.subject(ROLL_CALL), cb=attendant.on_roll_call)
        await bus.client.subscribe(bus.subject(PROFILE, service), cb=attendant.on_profile)
        try:
            yield bus
        finally:
            attendant.leaving.set()
            vitals().wait_for("its end")


class _Attendant:
    def __init__(self, bus: Bus, service: str) -> None:
        self._bus, self._service, self._vitals = bus, service, vitals()
        self._profiling: asyncio.Task[None] | None = None
        self.leaving = threading.Event()

    async def on_roll_call(self, message: Msg) -> None:
        await self._send(message.reply, self._presence())

    async def on_profile(self, message: Msg) -> None:
        """Answers at once, and unless that is with an error, again with the profile."""
        answer = ProcessProfile(process=self._presence())
        if self._profiling and not self._profiling.done():
            answer.error = "Another profile is being taken. Ask again when it is done."
        else:
            seconds = ProfileRequest.FromString(message.data).seconds
            self._profiling = asyncio.create_task(self._profile(seconds, message.reply))
        await self._send(message.reply, answer)

    async def _profile(self, seconds: float, reply_to: str) -> None:
        began, cpu_before = time.monotonic(), time.process_time()
        samples, stacks = await asyncio.to_thread(sample_stacks, seconds, self.leaving)
        profile = ProcessProfile(process=self._presence(), seconds=time.monotonic() - began, samples=samples)
        profile.process.cpu_seconds -= cpu_before
        room = limits.RESPONSE_BYTES
        for stack, count in stacks.most_common():
            if (room := room - len(stack) - 16) > 0:
                profile.stacks[stack] = count
        await self._send(reply_to, profile)

    def _presence(self) -> Presence:
        return Presence(
            service=self._service,
            instance=f"{socket.gethostname()}/{os.getpid()}",
            position=self._vitals.position,
            leading=self._vitals.leading,
            cpu_seconds=time.process_time(),
            resident_bytes=psutil.Process().memory_info().rss,
        )

    async def _send(self, subject: str, answer: Presence | ProcessProfile) -> None:
        with suppress(nats.errors.Error):
            await self._bus.client.publish(subject, answer.SerializeToString())

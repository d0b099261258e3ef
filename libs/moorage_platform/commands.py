"""Commands to the leading scheduler, and its pulses."""

from collections.abc import Callable

import anyio
import nats.errors
from nats.aio.msg import Msg

from moorage_core import limits
from moorage_core.errors import Unavailable, error_for
from moorage_platform.bus import RETRY_SECONDS, Bus
from moorage_wire import commands_pb2 as commands

COMMANDS = "commands"
HEARTBEATS = "heartbeats"
LOAD = "load"
PULSES = "pulses"
LEADER = "leader"
ELECTED = "elected"

_FIRST_TIMEOUT_SECONDS = 1.0


def output_subject(bus: Bus, executor: str) -> str:
    """Where the executor-api that holds an executor's stream takes requests for output."""
    return bus.subject("output", executor.encode().hex())


class CommandSender:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._epoch = 0
        self._listening = False
        self._in_flight: set[anyio.CancelScope] = set()

    async def send(self, command: commands.Command) -> commands.Reply:
        """Repeats the command through a change of leader. Raises its refusal, or Unavailable."""
        data = command.SerializeToString()
        deadline = anyio.current_time() + limits.SERVICE_PATIENCE_SECONDS
        timeout = _FIRST_TIMEOUT_SECONDS
        while anyio.current_time() < deadline:
            # Buffered until NATS returns, a command could arrive long after its sender has given up.
            if self._bus.client.is_reconnecting:
                await anyio.sleep(RETRY_SECONDS)
                continue
            try:
                if (answer := await self._request(data, timeout)) is None:
                    continue
            except nats.errors.Error as error:
                self._epoch = 0
                # A busy leader is not helped by more copies.
                if isinstance(error, TimeoutError):
                    timeout = min(2 * timeout, 4.0)
                await anyio.sleep(RETRY_SECONDS)
                continue
            reply = commands.Reply.FromString(answer.data)
            if reply.HasField("refusal"):
                raise error_for(reply.refusal.code, reply.refusal.message)
            return reply
        raise Unavailable("No scheduler is leading. Check that the scheduler and NATS run: moorage status")

    async def _request(self, data: bytes, timeout: float) -> Msg | None:
        """None as soon as it is known that the answer will not come."""
        bus = self._bus
        if not self._listening:
            self._listening = True
            bus.on_reconnect.add(self._give_up_waiting)
            await bus.client.subscribe(bus.subject(ELECTED), cb=self._on_elected)
        with anyio.CancelScope() as scope:
            self._in_flight.add(scope)
            try:
                if not self._epoch:
                    pulse = await bus.client.request(bus.subject(LEADER), timeout=timeout)
                    self._epoch = commands.Pulse.FromString(pulse.data).epoch
                return await bus.client.request(bus.subject(COMMANDS, self._epoch), data, timeout)
            finally:
                self._in_flight.discard(scope)
        return None

    async def _on_elected(self, message: Msg) -> None:
        if (epoch := commands.Pulse.FromString(message.data).epoch) > self._epoch:
            self._epoch = epoch
            self._give_up_waiting()

    def _give_up_waiting(self) -> None:
        for scope in self._in_flight:
            scope.cancel()


async def subscribe_pulses(bus: Bus, callback: Callable[[commands.Pulse], None]) -> None:
    async def deliver(message: Msg) -> None:
        callback(commands.Pulse.FromString(message.data))

    await bus.client.subscribe(bus.subject(PULSES), cb=deliver)

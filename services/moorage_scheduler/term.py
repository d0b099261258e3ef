"""One scheduler's time as leader: drain the commands, step, commit, reply."""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import anyio
import anyio.to_thread
import nats.errors
from nats.aio.msg import Msg

from moorage_core import limits
from moorage_core.draft import SCHEDULER
from moorage_core.errors import MoorageError
from moorage_core.explain.shares import deserved_shares
from moorage_core.leader import Leader
from moorage_core.load_reports import decode_samples
from moorage_core.policy.rules import ACTIONS
from moorage_core.state import State
from moorage_platform import commands as subjects
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.log import LogWriter
from moorage_platform.nats_client import never_waits
from moorage_platform.settings import Settings
from moorage_platform.tracing import Tracing
from moorage_platform.vitals import vitals
from moorage_scheduler.asides import Asides
from moorage_scheduler.housekeeping import Housekeeping
from moorage_scheduler.job_traces import JobTraces, StepTimes
from moorage_scheduler.policy_file import watch_policy_file
from moorage_wire import commands_pb2 as commands

_COMMANDS_PER_COMMIT = 500
# Past this the leader is overloaded. It drops what comes, and the senders try again.
_WAITING_COMMANDS, _WAITING_BYTES = 20_000, 256 * limits.MIB
# Users' commands go first, since it is executors' reports that make room.
_USERS_PART = 0.5
_SHARES_SECONDS = 5.0
_WAITING_SAMPLE_BATCHES = 200
# With a larger job DB or more kinds of new job a step may be long. In a thread, the lease is still renewed.
_ROWS_FOR_THREAD, _TERMS_FOR_THREAD = 200_000, 1_000
_OPTIMISED_ROWS_FOR_THREAD = 1_000

logger = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    command: commands.Command
    reply_to: str
    arrived_us: int
    size: int = 0


class Term:
    def __init__(self, bus: Bus, settings: Settings, state: State, tracing: Tracing) -> None:
        self._bus, self._state = bus, state
        self._traces = JobTraces(tracing) if tracing.is_on else None
        self._shares_due_at = 0.0
        self._leader = Leader(state, settings.executor_loss_seconds, time.perf_counter, limits.STEP_SECONDS)
        self._writer = LogWriter(bus)
        self._housekeeping = Housekeeping(
            bus, settings, state, lambda tidy: self._fire(commands.Command(tidy=tidy))
        )
        self._policy_file = settings.policy_file
        self._waiting: deque[_Waiting] = deque()
        self._waiting_bytes = 0
        self._heartbeats: list[tuple[commands.Heartbeat, float]] = []
        self._samples: deque[tuple[bytes, int]] = deque(maxlen=_WAITING_SAMPLE_BATCHES)
        self._wake = asyncio.Event()
        self._asides = Asides(self._leader, self._publish, self._wake.set)
        self._pulse = commands.Pulse(epoch=state.epoch, leader=state.leader, position=state.position)
        self._pulse_due = True
        # The state holds decisions that the log may not.
        self.ahead_of_log = False

    async def lead(self) -> None:
        """Runs until cancelled, or raises Deposed."""
        bus, client = self._bus, self._bus.client
        subscriptions = [
            await client.subscribe(bus.subject(subjects.COMMANDS, self._state.epoch), cb=self._on_command),
            await client.subscribe(bus.subject(subjects.HEARTBEATS), cb=self._on_heartbeat),
            await client.subscribe(bus.subject(subjects.LOAD), cb=self._on_samples),
            await client.subscribe(bus.subject(subjects.LEADER), cb=self._on_who_leads),
        ]
        elected = commands.Pulse(epoch=self._state.epoch)
        await self._publish(bus.subject(subjects.ELECTED), elected.SerializeToString())
        try:
            vitals().leading = True
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._housekeeping.run)
                tasks.start_soon(self._asides.run)
                tasks.start_soon(self._tick)
                tasks.start_soon(watch_policy_file, self._policy_file, self._fire)
                await self._loop()
        finally:
            vitals().leading = False
            with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
                for subscription in subscriptions:
                    await subscription.unsubscribe()

    async def save_before_stopping(self) -> None:
        if not self.ahead_of_log:
            with anyio.move_on_after(5, shield=True), suppress(nats.errors.Error, MoorageError):
                await self._housekeeping.save_before_stopping()

    async def _loop(self) -> None:
        # Only this task touches the state and the liveness, since a step may be in a thread.
        while True:
            self._wake.clear()
            for heartbeat, seconds in self._heartbeats:
                self._leader.liveness.hear(heartbeat, seconds)
            self._heartbeats.clear()
            while self._samples:
                data, arrived_us = self._samples.popleft()
                self._leader.load.take(decode_samples(data), arrived_us)
            if self._pulse_due:
                await self._send_pulse()
            if self._waiting or self._asides.is_due or self._leader.has_work(now_us()):
                await self._step()
            elif not (self._heartbeats or self._pulse_due):
                await self._wake.wait()

    async def _step(self) -> None:
        batch = [waiting.command for waiting in islice(self._waiting, _COMMANDS_PER_COMMIT)]
        aside, self.ahead_of_log, began = self._asides.take(), True, time.perf_counter()
        terms = sum(len(command.submit.terms) for command in batch)
        rows = _OPTIMISED_ROWS_FOR_THREAD if self._leader.policies.rules.optimisation else _ROWS_FOR_THREAD
        if self._state.jobs.size > rows or terms > _TERMS_FOR_THREAD:
            with vitals().busy():
                data, replies, ran = await anyio.to_thread.run_sync(self._leader.step, batch, now_us())
        else:
            data, replies, ran = self._leader.step(batch, now_us())
        started, decided_us = time.perf_counter(), now_us()
        await self._writer.append(self._state.position, data)
        self.ahead_of_log = False
        commit_seconds = time.perf_counter() - started
        self._pulse.step_seconds.append(started - began)
        self._pulse.commit_seconds.append(commit_seconds)
        if ran:
            self._pulse.round_seconds.append(ran.seconds)
            for action, seconds in zip(ACTIONS, ran.action_seconds, strict=True):
                self._pulse.action_seconds[action] += seconds
        if aside:
            self._asides.begin(aside)
        arrivals, taken = [], [(self._waiting.popleft(), reply) for reply in replies]
        self._waiting.extendleft(waiting for waiting, reply in reversed(taken) if not reply)
        for (command, reply_to, arrived_us, size), reply in taken:
            if not reply:
                continue
            self._waiting_bytes -= size
            if reply_to:
                await self._publish(reply_to, reply)
            if command.traceparent:
                arrivals.append((command.traceparent, arrived_us))
        if self._traces:
            times = StepTimes(decided_us, decided_us + int(commit_seconds * 1e6))
            self._traces.record(data, self._state.position, ran, arrivals, times)
        self._housekeeping.committed()

    async def _send_pulse(self) -> None:
        state, liveness, pulse = self._state, self._leader.liveness, self._pulse
        self._pulse_due = False
        for timer in self._leader.timers(now_us()):
            if timer.HasField("lose_executor"):
                name = timer.lose_executor.executor
                logger.warning("Executor %s is lost", name, extra={"executor": name})
            self._fire(timer)
        pulse.policy_revision, pulse.policy_refused = state.policy.revision, bool(self._leader.policies.error)
        pulse.position, pulse.expiry_paused = state.position, liveness.expiry_paused(state)
        self._add_shares(pulse)
        pulse.silent_executors = len(liveness.silent(state))
        self._pulse = commands.Pulse(epoch=state.epoch, leader=state.leader, position=state.position)
        await self._publish(self._bus.subject(subjects.PULSES), pulse.SerializeToString())

    def _add_shares(self, pulse: commands.Pulse) -> None:
        now, cpu_before = time.monotonic(), time.thread_time()
        if now >= self._shares_due_at and (shares := deserved_shares(self._state, self._leader.planner)):
            pulse.deserved.CopyFrom(shares)
            if shares.by_queue:
                # With very many queues it is done less often, to take 0.5% of the leader's time at most.
                self._shares_due_at = now + max(_SHARES_SECONDS, 200 * (time.thread_time() - cpu_before))

    async def _tick(self) -> None:
        while True:
            await anyio.sleep(limits.PULSE_SECONDS)
            self._pulse_due = True
            self._wake.set()

    async def _publish(self, subject: str, data: bytes) -> None:
        with suppress(nats.errors.Error):  # Whoever misses a reply asks again.
            await self._bus.client.publish(subject, data)

    def _fire(self, timer: commands.Command) -> None:
        timer.actor = SCHEDULER
        self._waiting.append(_Waiting(timer, "", 0))
        self._wake.set()

    @never_waits
    async def _on_command(self, message: Msg) -> None:
        command = commands.Command.FromString(message.data)
        if self._asides.accept(command, message.reply):
            return
        fullness = max(len(self._waiting) / _WAITING_COMMANDS, self._waiting_bytes / _WAITING_BYTES)
        if fullness < _USERS_PART or (fullness < 1 and not command.HasField("standing")):
            self._waiting.append(_Waiting(command, message.reply, now_us(), len(message.data)))
            self._waiting_bytes += len(message.data)
            self._wake.set()

    async def _on_heartbeat(self, message: Msg) -> None:
        self._heartbeats.append((commands.Heartbeat.FromString(message.data), time.monotonic()))
        self._wake.set()

    async def _on_samples(self, message: Msg) -> None:
        self._samples.append((message.data, now_us()))
        self._wake.set()

    async def _on_who_leads(self, message: Msg) -> None:
        await self._publish(message.reply, commands.Pulse(epoch=self._pulse.epoch).SerializeToString())

"""Sends commands to a leader in process as the services would, and keeps the CPU time of its steps."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from moorage_core import limits
from moorage_core.leader import Leader
from moorage_core.state import State
from moorage_platform.clock import now_us
from moorage_wire.commands_pb2 import Command, Reply, Standing
from ops.bench.figures import require


@dataclass
class Cost:
    longest: float = 0.0
    total: float = 0.0


class HoldMeter:
    """CPU time includes the kernel's for page faults, and does not depend on what else the machine does."""

    def __init__(self) -> None:
        self.leader = Leader(State(), stopwatch=time.thread_time, step_seconds=limits.STEP_SECONDS)
        self.state = self.leader.state
        self.costs: dict[str, Cost] = {}
        self.orders: set[str] = set()
        # How far the leader's clock has been put forward.
        self.ahead_us = 0
        self._case = ""

    @property
    def now_us(self) -> int:
        return now_us() + self.ahead_us

    @contextmanager
    def case(self, name: str) -> Iterator[None]:
        """The rounds that follow from what it does count towards it."""
        self._case = name
        yield
        while self.leader.has_work(self.now_us):
            self.step()

    @contextmanager
    def holding(self) -> Iterator[None]:
        cost, started = self.costs.setdefault(self._case, Cost()), time.thread_time()
        yield
        seconds = time.thread_time() - started
        cost.longest, cost.total = max(cost.longest, seconds), cost.total + seconds

    def command(self, user: str = "", **fields: Any) -> Command:
        """From a service, or else from a user who has no rights but those that queues grant."""
        command = Command(id=os.urandom(16), actor=user or "admin", **fields)
        if user:
            command.standing.CopyFrom(Standing())
        self.orders.add(command.WhichOneof("order") or "")
        return command

    def ask(self, user: str = "", **fields: Any) -> Reply:
        return self.send([self.command(user, **fields)])[0]

    def send(self, commands: list[Command]) -> list[Reply]:
        """They all wait at once."""
        replies: dict[int, Reply] = {}
        while waiting := [index for index in range(len(commands)) if index not in replies][:500]:
            answered = zip(waiting, self.step(*(commands[index] for index in waiting)), strict=False)
            replies |= {index: reply for index, reply in answered if reply.position}
        return [replies[index] for index in range(len(commands))]

    def step(self, *commands: Command) -> list[Reply]:
        with self.holding():
            step = self.leader.step(commands, self.now_us)
        largest = max(map(len, (step.commit, *step.replies)))
        require(largest < limits.NATS_PAYLOAD_BYTES, f"{self._case}: a message is too large for NATS.")
        replies = [Reply.FromString(reply) for reply in step.replies]
        for reply in replies:
            require(not reply.HasField("refusal"), f"{self._case}: {reply.refusal.message}")
        return replies

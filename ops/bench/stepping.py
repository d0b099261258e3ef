"""Drives the scheduler's core in process, and times its steps."""

import time
from typing import NamedTuple

from moorage_core.decide.executors import register
from moorage_core.draft import Draft
from moorage_core.leader import Leader
from moorage_core.state import State
from moorage_platform.clock import now_us
from moorage_wire.commands_pb2 import Command, Reply
from ops.bench import large_cluster
from ops.bench.figures import require


class Timed(NamedTuple):
    seconds: float
    round_seconds: float = 0.0
    placed: int = 0
    preempted: int = 0


def timed_step(leader: Leader, *commands: Command) -> Timed:
    now, started = now_us(), time.perf_counter()
    step = leader.step(commands, now)
    seconds = time.perf_counter() - started
    for reply in map(Reply.FromString, step.replies):
        require(not reply.HasField("refusal"), reply.refusal.message)
    return (
        Timed(seconds, step.round.seconds, step.round.placed, step.round.preempted)
        if step.round
        else Timed(seconds)
    )


def add_nodes(state: State, nodes: int) -> None:
    """Not through a step, whose round would begin to fill them before the clock does."""
    for hello in large_cluster.hellos(nodes):
        draft = Draft(state, now_us())
        register(draft, hello, is_connected=lambda _: False)
        draft.seal()

"""The real core as schedulers that can stop at any point, over a fenced log in memory."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

import numpy as np

from moorage_core import snapshot
from moorage_core.apply import apply
from moorage_core.draft import announcement
from moorage_core.leader import Leader
from moorage_core.overview import overview
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from tests.support.log_checker import LogChecker

LOSS_SECONDS = 12


class Request(NamedTuple):
    command: commands.Command
    on_reply: Callable[[commands.Reply], None] = lambda reply: None


def essence(state: State) -> tuple[object, ...]:
    """What is stored, and the bookings that are derived from it."""
    booked = state.nodes.device_used
    devices = np.argwhere(booked).tolist(), booked[booked != 0].tolist()
    return snapshot.capture(state), overview(state), devices


class FencedLog:
    def __init__(self) -> None:
        self.commits: list[log.Commit] = []
        self.snapshots = [b"".join(snapshot.capture(State()))]
        self.checker = LogChecker()
        self.replayed = State()
        self.refusals = 0

    def append(self, position: int, data: bytes) -> bool:
        if position != len(self.commits) + 1:
            self.refusals += 1
            return False
        self.commits.append(commit := log.Commit.FromString(data))
        self.checker.add(commit)
        apply(self.replayed, commit)
        return True


class Scheduler:
    """Each call of `advance` does one thing: follow, decide, store or reply."""

    def __init__(self, name: str, stream: FencedLog, random: Random) -> None:
        self._name, self._log, self._random = name, stream, random
        self.leader: Leader | None = None
        self.restart()

    def restart(self) -> None:
        self.compare_with_replay()
        self._state = snapshot.restore(self._random.choice(self._log.snapshots))
        self.leader = None
        self.inbox: list[Request] = []
        self._unstored = b""
        self._replies: list[tuple[Request, bytes]] = []

    def take_over(self, now_us: int) -> None:
        """Nothing stops it while another leads, or has a commit in flight."""
        self.restart()
        self._follow(len(self._log.commits))
        commit = announcement(self._state, self._name, now_us)
        assert self._log.append(self._state.position + 1, commit.SerializeToString())
        apply(self._state, commit)
        self.leader = Leader(self._state, LOSS_SECONDS)

    def hear(self, heartbeat: commands.Heartbeat, seconds: float) -> None:
        if self.leader and not self._unstored:
            self.leader.liveness.hear(heartbeat, seconds)
            self.inbox += map(Request, self.leader.timers(int(seconds * 1e6)))

    def advance(self, now_us: int) -> list[tuple[Request, bytes]]:
        """Returns the replies to send."""
        if not self.leader:
            self._follow(self._state.position + 10)
        elif self._unstored:
            self._store()
        elif self._replies:
            replies, self._replies = self._replies, []
            return replies
        elif self.inbox or self.leader.has_work(now_us):
            step = self.leader.step([request.command for request in self.inbox], now_us)
            self._unstored, self._replies = step.commit, list(zip(self.inbox, step.replies, strict=False))
            del self.inbox[: len(step.replies)]
        return []

    def compare_with_replay(self) -> None:
        """It began from a snapshot, and `replayed` from nothing. A difference lasts until it is found."""
        if self.leader and not self._unstored and self._state.position == self._log.replayed.position:
            assert essence(self._state) == essence(self._log.replayed), (
                "replay differs from the leader's state"
            )

    def _store(self) -> None:
        if not self._log.append(self._state.position, self._unstored):
            self.restart()
            return
        self._unstored = b""
        if self._random.random() < 0.1:
            self.compare_with_replay()
            self._log.snapshots = [*self._log.snapshots[-2:], b"".join(snapshot.capture(self._state))]

    def _follow(self, position: int) -> None:
        for commit in self._log.commits[self._state.position : position]:
            apply(self._state, commit)

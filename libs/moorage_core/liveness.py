"""Which executors are silent. None of this is logged, so a new leader counts afresh."""

from moorage_core import limits
from moorage_core.fleet import Executor
from moorage_core.resources import JOBS_COLUMN
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log

# From this many executors on, a silent majority looks more like our outage than theirs.
LARGE_FLEET = 10


def heartbeat_seconds(loss_seconds: float) -> float:
    return min(limits.HEARTBEAT_SECONDS, loss_seconds / 6)


class Liveness:
    def __init__(self, loss_seconds: float) -> None:
        self._loss_seconds = loss_seconds
        self._patience = 2 * heartbeat_seconds(loss_seconds)
        # A clock that runs only while some executor-api is heard.
        self._listened = 0.0
        self._last_heartbeat: float | None = None
        # For how long executor-apis have been heard without a break.
        self.unbroken_seconds = 0.0
        self._heard: dict[str, float] = {}
        self._departed: set[str] = set()

    def hear(self, heartbeat: commands.Heartbeat, now_seconds: float) -> None:
        if self._last_heartbeat is not None and (gap := now_seconds - self._last_heartbeat) <= self._patience:
            self._listened += gap
            self.unbroken_seconds += gap
        else:
            self.unbroken_seconds = 0.0
        self._last_heartbeat = now_seconds
        self._departed.update(heartbeat.departed)
        for name in heartbeat.executors:
            self.hear_from(name)

    def hear_from(self, name: str) -> None:
        self._heard[name] = self._listened
        self._departed.discard(name)

    def is_connected(self, name: str) -> bool:
        return name not in self._departed and self._silence(name) <= self._patience

    def silent(self, state: State) -> list[Executor]:
        return [executor for executor in _alive(state) if not self.is_connected(executor.name)]

    def expiry_paused(self, state: State) -> bool:
        fleet = len(_alive(state))
        return fleet >= LARGE_FLEET and 2 * len(self.silent(state)) > fleet

    def losses(self, state: State) -> list[commands.LoseExecutor]:
        """Executors to give up on, and lost ones whose jobs took more than one commit to release."""
        nodes = state.nodes
        holding = set(nodes.executor[~nodes.usable & (nodes.used[:, JOBS_COLUMN] > 0)].tolist())
        due = [
            one
            for one in nodes.executors.values()
            if one.state == log.EXECUTOR_LOST and one.number in holding
        ]
        if not self.expiry_paused(state):
            due += (
                one
                for one in _alive(state)
                if self._silence(one.name) >= (one.loss_seconds or self._loss_seconds)
            )
        return [commands.LoseExecutor(executor=one.name, session=one.session) for one in due]

    def _silence(self, name: str) -> float:
        return self._listened - self._heard.get(name, 0.0)


def _alive(state: State) -> list[Executor]:
    return [executor for executor in state.nodes.executors.values() if executor.state != log.EXECUTOR_LOST]

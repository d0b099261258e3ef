"""A leader whose commits are stored at once, and the commands with which its world speaks to it."""

from collections.abc import Sequence

from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.leader import Leader
from moorage_core.policy.rules import SECOND_US
from moorage_core.simulator.workload import NEVER, Workload
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest
from moorage_wire.commands_pb2 import Command, Reply
from moorage_wire.executor_pb2 import Hello

OPERATOR = "operator"
# Where the virtual clock's 0 lies on the core's, to which a time of 0 means "not yet".
EPOCH_US = 1_800_000_000 * SECOND_US


def apply_policy(policy: ApplyPolicyRequest) -> Command:
    return Command(actor=OPERATOR, apply_policy=policy)


def register(executor: str, nodes: Sequence[model.Node]) -> Command:
    hello = Hello(executor=executor, instance="simulated", nodes=nodes, simulated=True)
    return Command(actor=OPERATOR, register=hello)


def lose(state: State, executor: str) -> Command:
    loss = commands.LoseExecutor(executor=executor, session=state.nodes.executors[executor].session)
    return Command(actor=OPERATOR, lose_executor=loss)


def cancel(jobs: Sequence[int]) -> Command:
    return Command(actor=OPERATOR, cancel=model.Selection(jobs=map(str, jobs)))


def save_queue(state: State, queue: model.Queue) -> Command:
    saved = state.queues.saved.get(queue.name)
    if saved is None or saved.removed:
        return Command(actor=OPERATOR, create_queue=queue)
    return Command(actor=OPERATOR, update_queue=queue)


def require_accepted(reply: bytes, origin: str) -> None:
    if message := Reply.FromString(reply).refusal.message:
        raise InvalidInput(f"{origin}: {message}" if origin else message)


class ControlPlane:
    def __init__(self, workload: Workload, policy: ApplyPolicyRequest) -> None:
        self.state = State()
        self.leader = Leader(self.state)
        # Simulated executors are never out of earshot.
        self.leader.liveness.unbroken_seconds = NEVER / SECOND_US
        self._set_up([apply_policy(policy)], "")
        self._set_up([register(name, nodes) for name, nodes in workload.nodes.items()], "nodes")
        for origin, queue in workload.queues:
            self._set_up([save_queue(self.state, queue)], origin)

    def settle(self, waiting: Sequence[Command], now_us: int) -> tuple[list[bytes], list[log.Event]]:
        """Decides all the commands and finishes the round. Returns their replies, and what happened."""
        leader, now_us = self.leader, EPOCH_US + now_us
        replies: list[bytes] = []
        events: list[log.Event] = []
        while True:
            step = leader.step(waiting, now_us)
            replies += step.replies
            events += log.Commit.FromString(step.commit).events
            waiting = waiting[len(step.replies) :]
            if not waiting and not leader.has_work(now_us):
                return replies, events

    def timers(self, now_us: int) -> list[Command]:
        return self.leader.timers(EPOCH_US + now_us)

    def wake_us(self) -> int:
        """When time alone could next start something."""
        return min(self.leader.planner.wake_us - EPOCH_US, NEVER)

    def reasons(self, jobs: Sequence[int]) -> list[str]:
        """Why each of these queued jobs waits."""
        reasons: list[str] = []
        for first in range(0, len(jobs), limits.JOBS_PER_PAGE):
            question = commands.Explain(jobs=jobs[first : first + limits.JOBS_PER_PAGE])
            step = self.leader.step([Command(actor=OPERATOR, explain=question)], self.state.time_us)
            explanation = Reply.FromString(step.replies[0]).explanation
            reasons += (explanation.reasons[index] for index in explanation.reason)
        return reasons

    def _set_up(self, batch: Sequence[Command], origin: str) -> None:
        for reply in self.settle(batch, 0)[0]:
            require_accepted(reply, origin)

"""A leader whose commits are stored at once, and the commands with which its world speaks to it."""

from collections.abc import Sequence

from moorage_core import limits
from moorage_core.apply import end_commit
from moorage_core.decide.cancel import cancel
from moorage_core.decide.submit import submit
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput
from moorage_core.leader import Leader
from moorage_core.policy.rules import SECOND_US
from moorage_core.simulator.workload import NEVER, Kind, Workload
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


def save_queue(state: State, queue: model.Queue) -> Command:
    saved = state.queues.saved.get(queue.name)
    if saved is None or saved.removed:
        return Command(actor=OPERATOR, create_queue=queue)
    return Command(actor=OPERATOR, update_queue=queue)


class ControlPlane:
    """Submits and ends, being nearly all that happens, go straight to `decide`, with no command or reply."""

    def __init__(self, workload: Workload, policy: ApplyPolicyRequest) -> None:
        self.state = State()
        self.now_us = 0
        self._leader = Leader(self.state)
        # Simulated executors are never out of earshot.
        self._leader.liveness.unbroken_seconds = NEVER / SECOND_US
        self._draft: Draft | None = None
        self._events: list[log.Event] = []
        # What `decide` made of each kind. Only a command can make it decide otherwise.
        self._admissions: dict[tuple[Kind, int], log.Event] = {}
        self.send([apply_policy(policy)])
        self.send([register(name, nodes) for name, nodes in workload.nodes.items()], "nodes")
        for origin, queue in workload.queues:
            self.send([save_queue(self.state, queue)], origin)

    def draft(self) -> Draft:
        """The open commit, which has room."""
        if self._draft is None or self._draft.size >= limits.COMMIT_BYTES:
            self._seal()
            self._draft = Draft(self.state, EPOCH_US + self.now_us, self._leader.policies.rules.backoff_us)
        return self._draft

    def submit(self, kind: Kind, times: int = 1) -> int:
        """Returns the first job, or raises the scheduler's refusal."""
        draft, first = self.draft(), self.state.next_job
        draft.actor = kind.user
        if event := self._admissions.get((kind.original, times)):
            event.submitted.first_job = first
            draft.emit(event)
        else:
            submit(draft, kind.repeated(times), self._leader.policies.rules)
            self._admissions[kind.original, times] = log.Event(submitted=draft.commit.events[-1].submitted)
        return first

    def cancel(self, jobs: Sequence[int]) -> None:
        selection, resume_from = model.Selection(jobs=map(str, jobs)), 0
        while resume_from := cancel(self.draft(), selection, resume_from=resume_from).more_from:
            pass

    def send(self, waiting: Sequence[Command], origin: str = "") -> list[Reply]:
        """A step of the leader, with its round. A refusal is blamed on `origin`."""
        self._seal()
        self._admissions.clear()
        replies: list[Reply] = []
        while len(replies) < len(waiting):
            step = self._leader.step(waiting[len(replies) :], EPOCH_US + self.now_us)
            replies += map(Reply.FromString, step.replies)
            self._events += log.Commit.FromString(step.commit).events
        for reply in replies:
            if message := reply.refusal.message:
                raise InvalidInput(f"{origin}: {message}" if origin else message)
        return replies

    def settle(self) -> list[log.Event]:
        """Runs a round, or more if it is cut short. Returns all that has happened since the last call."""
        while self._leader.has_work(EPOCH_US + self.now_us):
            self._leader.run_round(self.draft())
        self._seal()
        events, self._events = self._events, []
        return events

    def fire_timers(self) -> None:
        if due := self._leader.timers(EPOCH_US + self.now_us):
            self.send(due)

    def wake_us(self) -> int:
        """When time alone could next start something."""
        planner = self._leader.planner
        wake_us = planner.wake_us - EPOCH_US
        # One that has passed stands while nothing is queued.
        wake_us = wake_us if self.now_us < wake_us else NEVER
        shuffle_us = max(self.now_us, planner.shuffler.due_us(planner.rules) - EPOCH_US)
        return min(wake_us, shuffle_us, self._leader.reviews.due_us() - EPOCH_US, NEVER)

    def reasons(self, jobs: Sequence[int]) -> list[str]:
        """Why each of these queued jobs waits."""
        pages = (
            jobs[first : first + limits.JOBS_PER_PAGE] for first in range(0, len(jobs), limits.JOBS_PER_PAGE)
        )
        replies = self.send([Command(actor=OPERATOR, explain=commands.Explain(jobs=page)) for page in pages])
        return [reply.explanation.reasons[index] for reply in replies for index in reply.explanation.reason]

    def _seal(self) -> None:
        if self._draft:
            end_commit(self.state, self._draft.commit)
            self._events += self._draft.commit.events[:]
            self._draft = None

"""One step of the leading scheduler: decide the waiting commands, run a round, seal one commit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorage_core import limits
from moorage_core.decide import cancel, executors, inspect, queues, reports, retention, submit
from moorage_core.draft import SCHEDULER, Draft
from moorage_core.errors import InvalidInput, MoorageError, Unavailable
from moorage_core.liveness import Liveness
from moorage_core.overview import overview
from moorage_core.round.explain import explain
from moorage_core.round.planner import Planner
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire.commands_pb2 import Reply

# Answered last, so that an answer is true of its commit as a whole.
_QUESTIONS = frozenset({"inspect", "explain", "name_nodes", "get_status"})


class Step(NamedTuple):
    commit: bytes
    # For the first commands given, in order. Send none before the commit is stored.
    replies: list[bytes]
    # None if nothing had changed that could let a job start.
    round_seconds: float | None


class Leader:
    """Its state runs ahead of the log from a step until that step's commit is stored."""

    def __init__(
        self,
        state: State,
        loss_seconds: float = limits.EXECUTOR_LOSS_SECONDS,
        stopwatch: Callable[[], float] = lambda: 0.0,
    ) -> None:
        """The stopwatch is only for reporting. No decision depends on it."""
        self.state, self._stopwatch = state, stopwatch
        self.liveness = Liveness(loss_seconds)
        self.planner = Planner(state)

    def step(self, waiting: Sequence[commands.Command], now_us: int) -> Step:
        """Takes commands until the commit's byte budget is spent."""
        draft = Draft(self.state, now_us)
        decided: list[bytes | None] = []
        for command in waiting:
            if draft.size >= limits.COMMIT_BYTES:
                break
            decided.append(
                None if command.WhichOneof("order") in _QUESTIONS else self._decide(draft, command)
            )
        round_seconds = self._run_round(draft) if self.planner.has_work() else None
        replies = [
            reply or self._reply(draft, command).SerializeToString()
            for command, reply in zip(waiting, decided, strict=False)
        ]
        return Step(draft.seal(), replies, round_seconds)

    def _decide(self, draft: Draft, command: commands.Command) -> bytes:
        if earlier := draft.receipt(command.id):
            return earlier
        reply = self._reply(draft, command)
        encoded = reply.SerializeToString()
        if command.id and reply.refusal.code != Unavailable.code:
            draft.add_receipt(command.id, encoded)
        return encoded

    def _run_round(self, draft: Draft) -> float:
        started = self._stopwatch()
        draft.actor, draft.traceparent = SCHEDULER, ""
        if (leased := self.planner.plan()).job.size:
            draft.emit(log.Event(leased=leased.event()))
        self.planner.settle()
        return self._stopwatch() - started

    def _reply(self, draft: Draft, command: commands.Command) -> Reply:
        draft.actor, draft.traceparent = command.actor, command.traceparent
        try:
            reply = self._answer(draft, command)
        except MoorageError as error:
            reply = Reply(refusal=commands.Refusal(code=error.code, message=str(error)))
        reply.position = self.state.position
        return reply

    def _answer(self, draft: Draft, command: commands.Command) -> Reply:
        if not command.actor:
            raise InvalidInput("actor: a command must say who sent it.")
        match command.WhichOneof("order"):
            case "submit":
                return Reply(admitted=submit.submit(draft, command.submit))
            case "report":
                reports.report(draft, command.report)
            case "cancel":
                return Reply(cancel=cancel.cancel(draft, command.cancel))
            case "inspect":
                return Reply(inspection=inspect.inspect(self.state, command.inspect))
            case "explain":
                return Reply(explanation=explain(self.state, command.explain))
            case "name_nodes":
                return Reply(node_names=inspect.name_nodes(self.state, command.name_nodes.first))
            case "get_status":
                return Reply(status=self._status())
            case "create_queue":
                return Reply(queue=queues.create(draft, command.create_queue))
            case "update_queue":
                return Reply(queue=queues.update(draft, command.update_queue))
            case "delete_queue":
                return Reply(queue=queues.delete(draft, command.delete_queue.name))
            case "register":
                registered = executors.register(draft, command.register, self.liveness.is_connected)
                self.liveness.hear_from(command.register.executor)
                return Reply(registered=registered)
            case "lose_executor":
                executors.lose(draft, command.lose_executor)
            case "tidy":
                retention.tidy(draft, command.tidy)
            case _:
                raise InvalidInput(
                    "The scheduler does not know this command. Upgrade it before the other services."
                )
        return Reply()

    def _status(self) -> api.Status:
        status = overview(self.state)
        silent = {executor.name for executor in self.liveness.silent(self.state)}
        for executor in status.executors:
            if executor.name in silent:
                executor.state = "silent"
        if self.liveness.expiry_paused(self.state):
            status.alerts.append(
                f"{len(silent)} executors, most of the fleet, are silent at once. "
                "None is declared lost until half are back. Check the network and the executor-api."
            )
        return status

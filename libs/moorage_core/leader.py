"""One step of the leading scheduler: decide the waiting commands, run a round, seal one commit."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from moorage_core import limits, load_reports
from moorage_core.columns import Column
from moorage_core.decide import (
    accounts,
    applications,
    cancel,
    changes,
    cordons,
    executors,
    inspect,
    pausing,
    permissions,
    quarantine,
    queues,
    reports,
    retention,
    retry_policies,
    submit,
)
from moorage_core.decide.backlogs import Backlogs
from moorage_core.decide.dependencies import Resolver
from moorage_core.decide.endings import order_stop
from moorage_core.decide.policies import Policies
from moorage_core.decide.preempt import preempt
from moorage_core.decide.rounds import Round, run_passes
from moorage_core.decide.timeouts import late_gangs
from moorage_core.draft import SCHEDULER, Draft
from moorage_core.errors import Conflict, InvalidInput, MoorageError, Unavailable
from moorage_core.explain import explain, explain_job, queue_table, scheduling_report
from moorage_core.fleet_map import map_fleet
from moorage_core.health_reports import health_alerts
from moorage_core.liveness import Liveness
from moorage_core.locality import declaring, listing
from moorage_core.overview import list_nodes, overview
from moorage_core.policy.rules import ACTIONS
from moorage_core.rights import Rights
from moorage_core.round.planner import Planner
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Reply

# Answered last, so that an answer is true of its commit as a whole.
_QUESTIONS = frozenset(
    {
        "inspect",
        "explain",
        "explain_job",
        "get_report",
        "name_nodes",
        "list_nodes",
        "map_fleet",
        "get_job_loads",
        "find_idle_gpus",
        "get_status",
        "get_policy",
        "get_applications",
        "get_retry_policies",
        "list_data",
        "list_chunks",
    }
)

_LARGE_DECISION_BYTES = 128 * limits.KIB
# Between the portions of one change. A round after each would go through every line again and again.
_REST_US = 1_000_000


class Step(NamedTuple):
    commit: bytes
    # For the first commands given, in order. Send none before the commit is stored.
    # An empty one is for a question that there was no time for: give it again.
    replies: list[bytes]
    # None if nothing had changed that could let a job start.
    round: Round | None


class Leader:
    """Its state runs ahead of the log from a step until that step's commit is stored."""

    def __init__(
        self,
        state: State,
        loss_seconds: float = limits.EXECUTOR_LOSS_SECONDS,
        stopwatch: Callable[[], float] = lambda: 0.0,
        step_seconds: float = math.inf,
    ) -> None:
        """The stopwatch tells how much one step takes on, and ends optimising early."""
        self.state, self._stopwatch, self._step_seconds = state, stopwatch, step_seconds
        self.liveness = Liveness(loss_seconds)
        self.policies = Policies(state)
        self.planner = Planner(state, self.policies.rules, stopwatch)
        self.load = self.planner.load
        self._resolver = Resolver(state)
        self.reviews = quarantine.Reviews(state)
        self._backlogs = Backlogs(state)
        self.latest_round: Round | None = None
        self._round_is_owed = self._is_spoiled = False
        self._rests_until_us = 0
        self._cleaned_period = state.time_us // (limits.QUEUE_CLEANUP_SECONDS * 1_000_000)

    def has_work(self, now_us: int) -> bool:
        """Whether a step is due even with no command."""
        return self._resolver.has_work() or self._needs_round(now_us)

    def _needs_round(self, now_us: int) -> bool:
        if self.state.pause.paused or now_us < self._rests_until_us:
            return False
        if self.planner.rules is not self.policies.rules or self.planner.has_work(now_us):
            return True
        return self.reviews.due_us() <= now_us or self.planner.may_shuffle(now_us)

    def timers(self, now_us: int) -> list[commands.Command]:
        """The commands that the passing of time calls for. Ask about once a second."""
        due = [
            commands.Command(actor=SCHEDULER, lose_executor=loss) for loss in self.liveness.losses(self.state)
        ]
        period = now_us // (limits.QUEUE_CLEANUP_SECONDS * 1_000_000)
        cleaning, self._cleaned_period = period != self._cleaned_period, period
        if self._late_gangs(now_us).size or (cleaning and queues.drained(self.state)):
            due.append(commands.Command(actor=SCHEDULER, expire=commands.Expire()))
        return due

    def step(self, waiting: Sequence[commands.Command], now_us: int) -> Step:
        """Takes commands until the commit's byte budget is spent, or the time for them."""
        draft = Draft(self.state, now_us, self.policies.rules.backoff_us)
        deadline = self._stopwatch() + self._step_seconds
        decided: list[bytes] = []
        for command in waiting:
            if draft.size >= limits.COMMIT_BYTES or (decided and self._stopwatch() > deadline):
                break
            decided.append(b"" if command.WhichOneof("order") in _QUESTIONS else self._decide(draft, command))
        if decided:
            self._rest_between_portions(decided)
        # A very large decision leaves the round to the next commit. So does a long one, but not twice.
        is_large = draft.size > _LARGE_DECISION_BYTES or self.state.jobs.size > limits.JOBS_PER_STEP
        is_long = is_large and all(decided) and self._stopwatch() > deadline
        self._round_is_owed = is_long and not self._round_is_owed
        has_room = draft.size < limits.NATS_PAYLOAD_BYTES // 2 and not self._round_is_owed
        if has_room and self._resolver.has_work():
            self._resolver.settle(draft)
            has_room = draft.size < limits.NATS_PAYLOAD_BYTES // 2
        ran = self.run_round(draft) if has_room and self._needs_round(self.state.time_us) else None
        for index in [index for index, reply in enumerate(decided) if not reply]:
            decided[index] = self._reply(draft, waiting[index]).SerializeToString()
            if self._stopwatch() > deadline:
                break
        return Step(draft.seal(), decided, ran)

    def _rest_between_portions(self, decided: list[bytes]) -> None:
        self._rests_until_us = 0
        if self.latest_round and self.state.time_us < self.latest_round.time_us + _REST_US:
            replies = map(Reply.FromString, decided)
            are_portions = all(reply.cancel.more_from or reply.changed.more_from for reply in replies)
            if are_portions and self.planner.follow_changes():
                self._rests_until_us = self.latest_round.time_us + _REST_US

    def answer_and_spoil(self, command: commands.Command) -> bytes:
        """For a copy of the leader that is then thrown away, which spares a dry run its own copy."""
        self._is_spoiled, position = True, self.state.position
        reply = self._reply(Draft(self.state, self.state.time_us), command)
        reply.position = position
        return reply.SerializeToString()

    def run_round(self, draft: Draft) -> Round:
        started, state, planner = self._stopwatch(), self.state, self.planner
        planner.rules = self.policies.rules
        if self.reviews.due_us() <= state.time_us:
            self.reviews.review(draft, planner.rules.quarantine)
        action_seconds, placed, preempted = [0.0] * len(ACTIONS), 0, 0
        optimised = 0
        for deltas in run_passes(planner, draft):
            optimised += planner.gain.moved
            action_seconds = list(map(operator.add, action_seconds, planner.action_seconds))
            placed, preempted = placed + deltas.leased.job.size, preempted + deltas.victims.size
        seconds = self._stopwatch() - started
        self.latest_round = Round(
            state.position, state.time_us, seconds, action_seconds, placed, preempted, optimised
        )
        return self.latest_round

    def _decide(self, draft: Draft, command: commands.Command) -> bytes:
        if earlier := draft.receipt(command.id):
            return earlier
        reply = self._reply(draft, command)
        encoded = reply.SerializeToString()
        if command.id and reply.refusal.code != Unavailable.code and not command.apply_policy.dry_run:
            draft.add_receipt(command.id, encoded)
        return encoded

    def _reply(self, draft: Draft, command: commands.Command) -> Reply:
        draft.actor, draft.traceparent = command.actor, command.traceparent
        try:
            if not command.actor:
                raise InvalidInput("actor: a command must say who sent it.")
            draft.rights = rights = permissions.admit(self.state, command)
            is_question = command.WhichOneof("order") in _QUESTIONS
            reply = self._answer(command, rights) if is_question else self._obey(draft, command)
            permissions.narrow(self.state, reply, rights)
        except MoorageError as error:
            reply = Reply(refusal=commands.Refusal(code=error.code, message=str(error)))
        reply.position = self.state.position
        return reply

    def _obey(self, draft: Draft, command: commands.Command) -> Reply:
        rules, reason = self.policies.rules, command.reason if command.HasField("reason") else None
        match command.WhichOneof("order"):
            case "submit":
                return Reply(
                    admitted=submit.submit(draft, command.submit, rules, command.waits, self._backlogs)
                )
            case "report":
                reports.report(draft, command.report)
            case "cancel":
                return Reply(cancel=cancel.cancel(draft, command.cancel, reason, command.resume_from))
            case "preempt":
                preempt(draft, command.preempt, command.reason)
            case "create_retry_policy" | "update_retry_policy" as order:
                retry_policies.save(draft, getattr(command, order), order == "update_retry_policy")
            case "delete_retry_policy":
                retry_policies.delete(draft, command.delete_retry_policy)
            case "change_jobs":
                return Reply(
                    changed=changes.change_jobs(
                        draft, command.change_jobs, command.resume_from, rules, reason is not None
                    )
                )
            case "save_application":
                return Reply(applications=applications.save(draft, command.save_application))
            case "switch_application":
                return Reply(applications=applications.switch(draft, command.switch_application))
            case "register_data":
                return Reply(data_set=declaring.register(draft, command.register_data))
            case "remove_data":
                return Reply(data_set=declaring.remove(draft, command.remove_data.name))
            case "create_queue":
                return Reply(queue=queues.create(draft, command.create_queue, rules))
            case "update_queue":
                return Reply(queue=queues.update(draft, command.update_queue, rules))
            case "delete_queue":
                return Reply(queue=queues.delete(draft, command.delete_queue.name))
            case "grant":
                return Reply(queue=queues.update(draft, accounts.granted(self.state, command.grant), rules))
            case order if order in accounts.ORDERS:
                return accounts.obey(draft, command)
            case "apply_policy" if command.apply_policy.dry_run:
                tried = self.policies.dry_run(draft, command.apply_policy, self.load, self._is_spoiled)
                return Reply(policy_applied=tried)
            case "apply_policy":
                return Reply(policy_applied=self.policies.apply(draft, command.apply_policy))
            case "policy_file":
                self.policies.follow_file(draft, command.policy_file)
            case "cordon":
                return Reply(cordoned=cordons.cordon(draft, command.cordon))
            case "release_nodes":
                return Reply(released=quarantine.release(draft, command.release_nodes))
            case "pause":
                return Reply(paused=pausing.switch(draft, command.pause))
            case "register":
                registered = executors.register(draft, command.register, self.liveness.is_connected)
                self.liveness.hear_from(command.register.executor)
                return Reply(registered=registered)
            case "change_nodes":
                executors.change_nodes(draft, command.change_nodes)
            case "lose_executor":
                executors.lose(draft, command.lose_executor)
            case "forget_executor":
                return Reply(executor=self._forget(draft, command.forget_executor.executor))
            case "expire":
                order_stop(draft, self._late_gangs(self.state.time_us), model.CAUSE_START_TIMEOUT)
                for name in queues.drained(self.state):
                    queues.delete(draft, name)
            case "tidy":
                retention.tidy(draft, command.tidy)
            case _:
                raise InvalidInput(
                    "The scheduler does not know this command. Upgrade it before the other services."
                )
        return Reply()

    def _answer(self, command: commands.Command, rights: Rights) -> Reply:
        state, planner = self.state, self.planner
        match command.WhichOneof("order"):
            case "inspect":
                return Reply(inspection=inspect.inspect(state, command.inspect, rights))
            case "explain":
                return Reply(explanation=explain(state, planner, command.explain))
            case "explain_job":
                return Reply(why=explain_job(state, planner, command.explain_job.job, rights))
            case "get_report" if command.brief:
                return Reply(queue_table=queue_table(state, planner))
            case "get_report":
                return Reply(
                    report=scheduling_report(state, planner, self.latest_round, command.get_report.queue)
                )
            case "name_nodes":
                return Reply(node_names=inspect.name_nodes(state, command.name_nodes.first))
            case "list_nodes":
                listed = list_nodes(state, command.list_nodes)
                return Reply(nodes=load_reports.add_node_loads(state, self.load, listed))
            case "map_fleet":
                return Reply(fleet_map=map_fleet(state, self.load, command.map_fleet))
            case "get_job_loads":
                numbers = np.array(command.get_job_loads.jobs[:], np.int64)
                return Reply(job_loads=load_reports.job_loads(state, self.load, numbers))
            case "find_idle_gpus":
                least_us = max(0, command.find_idle_gpus.least_us)
                return Reply(jobs=load_reports.holders_of_idle_gpus(state, self.load, least_us))
            case "get_applications":
                return Reply(applications=applications.look_up(state, command.get_applications))
            case "get_retry_policies":
                return Reply(retry_policies=retry_policies.look_up(state, command.get_retry_policies))
            case "list_data":
                return Reply(data_sets=listing.list_sets(state, command.list_data, rights))
            case "list_chunks":
                return Reply(chunks=listing.list_chunks(state, command.list_chunks, rights))
            case "get_policy":
                return Reply(policy=self.policies.current())
        return Reply(status=self._status(with_queues=not command.brief))

    def _late_gangs(self, now_us: int) -> Column:
        return late_gangs(self.state, now_us, int(self.liveness.unbroken_seconds * 1e6))

    def _forget(self, draft: Draft, name: str) -> api.ExecutorStatus:
        executor = cordons.existing_executor(self.state, name)
        if executor.state != log.EXECUTOR_LOST and self.liveness.is_connected(name):
            raise Conflict(f"Executor {name!r} is connected. Stop it first, or drain it.")
        executors.lose(draft, commands.LoseExecutor(executor=name, session=executor.session))
        return next(one for one in overview(self.state).executors if one.name == name)

    def _status(self, with_queues: bool) -> api.Status:
        status = overview(self.state, with_queues)
        status.policy_error = self.policies.error
        status.alerts.extend(health_alerts(self.state))
        silent = {executor.name for executor in self.liveness.silent(self.state)}
        for executor in status.executors:
            if executor.name in silent:
                executor.state = "silent"
        if self.state.pause.paused:
            status.alerts.append(
                f"No job starts: {pausing.describe_pause(self.state)}. Run `moorage resume`."
            )
        if self.liveness.expiry_paused(self.state):
            status.alerts.append(
                f"{len(silent)} executors, most of the fleet, are silent at once. "
                "None is declared lost until "
                "half are back. Check the network, or give them up with `moorage executor forget`."
            )
        return status

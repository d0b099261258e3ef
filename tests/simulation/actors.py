"""Model users and executors. They learn of the log only through the independent checker."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from moorage_core.admission import prepare, waits_of
from moorage_core.errors import Unavailable
from moorage_core.policy.shipped import SHIPPED, shipped
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.simulation.control_plane import Request
from tests.support.log_checker import LogChecker

Send = Callable[[Request], None]
Attempt = tuple[int, int]

QUEUES = ("default", "vision")
EXECUTORS = ("e1", "e2", "e3")
_CLASSES = """
classes:
- {name: urgent, priority: 10}
- {name: spot, preemptible: true}
- {name: scavenger, priority: -10, preemptible: true, requeue: false}
"""
_POLICIES = [
    shipped(name) + _CLASSES for name in ("default",) * 4 + SHIPPED if "classes:" not in shipped(name)
]


class Users:
    """They repeat each command, with its id, until it is answered."""

    def __init__(self, checker: LogChecker, send: Send, random: Random) -> None:
        self._checker, self._send, self._random = checker, send, random
        self.unanswered: dict[bytes, commands.Command] = {}
        self._commands = 0
        self._held: set[int] = set()
        self._cordoned: set[str] = set()
        self._has_classes = False

    def submit(self) -> None:
        specs = [self._a_spec() for _ in range(self._random.randint(1, 3))]
        if len(specs) > 1 and self._random.random() < 0.3:
            specs[-1].after.add(spec=0, condition=self._random.choice(model.Condition.values()))
        order = prepare(specs)
        order.spec_block = self._commands + 1
        self.order(submit=order, waits=waits_of(specs))

    def change(self) -> None:
        if recent := list(self._checker.jobs)[-30:]:
            selection = model.Selection(jobs=[str(self._random.choice(recent))])
            change = self._random.choice([{"priority": 3}, {"rerun": api.Rerun(resources={"cpu": "2"})}])
            self.order(change_jobs=api.ChangeJobsRequest(selection=selection, **change))

    def cancel(self) -> None:
        if unfinished := list(self._checker.unfinished):
            by_number = model.Selection(jobs=[str(self._random.choice(unfinished))])
            self.order(cancel=by_number if self._random.random() < 0.8 else model.Selection(job_set="sweep"))

    def edit_queue(self) -> None:
        edit = self._random.choice(["create_queue", "create_queue", "update_queue", "delete_queue"])
        self.order(**{edit: model.Queue(name=QUEUES[1], weight=self._random.randint(1, 3))})

    def hold(self) -> None:
        if unfinished := list(self._checker.unfinished):
            self._held.add(job := self._random.choice(unfinished))
            self._set_hold(job, self._random.random() < 0.7)

    def apply_policy(self) -> None:
        source = self._random.choice(_POLICIES)
        self.order(apply_policy=api.ApplyPolicyRequest(source=source, origin="api"))

    def cordon(self) -> None:
        choice = self._random.choice
        self._cordoned.add(executor := choice(EXECUTORS))
        cordon = choice([model.CORDON_NONE, *model.Cordon.values()])
        force = cordon == model.CORDON_DRAINING and choice([False, True])
        nodes = choice([[], [f"{executor}-0"]])
        self.order(cordon=api.CordonRequest(executor=executor, nodes=nodes, cordon=cordon, force=force))

    def pause(self) -> None:
        self.order(pause=api.PauseRequest(paused=self._random.random() < 0.3))

    def let_everything_run(self) -> None:
        """Call once no earlier command can still arrive."""
        if self._checker.paused:
            self.order(pause=api.PauseRequest())
        while self._held:
            self._set_hold(self._held.pop(), False)
        for executor in sorted(self._cordoned):
            self.order(cordon=api.CordonRequest(executor=executor))
        self._cordoned.clear()

    def _set_hold(self, job: int, hold: bool) -> None:
        self.order(change_jobs=api.ChangeJobsRequest(selection=model.Selection(jobs=[str(job)]), hold=hold))

    def tidy(self) -> None:
        self.order(tidy=commands.Tidy(spec_floor=max(0, self._commands - 10)))

    def order(self, **order: object) -> None:
        self._commands += 1
        command = commands.Command(id=str(self._commands).encode(), actor="ada", **order)
        self.unanswered[command.id] = command
        self._ask(command)

    def repeat(self) -> None:
        if self.unanswered:
            self._ask(self._random.choice(list(self.unanswered.values())))

    def _ask(self, command: commands.Command) -> None:
        self._send(Request(command, partial(self._check_reply, command)))

    def _check_reply(self, command: commands.Command, reply: commands.Reply) -> None:
        self.unanswered.pop(command.id, None)
        assert reply.position <= self._checker.position, "a reply came before its commit"
        self._has_classes |= reply.HasField("policy_applied")
        if reply.HasField("admitted"):
            self._check_admitted(command.submit, reply.admitted)
        elif command.HasField("submit") and reply.refusal.code != Unavailable.code:
            assert (command.submit.spec_block, 0) not in self._checker.admitted, "a refused job is in the log"

    def _check_admitted(self, order: log.Submitted, admitted: commands.Admitted) -> None:
        duplicates = dict(zip(admitted.duplicate_entry, admitted.duplicate_first, strict=True))
        keys = zip(memoryview(order.key_low).cast("Q"), memoryview(order.key_high).cast("Q"), strict=True)
        first = admitted.first_job
        for entry, (count, key) in enumerate(zip(memoryview(order.count).cast("I"), keys, strict=True)):
            stored = self._checker.admitted.get((order.spec_block, entry))
            if entry in duplicates:
                assert stored is None and self._checker.keys[key].start == duplicates[entry]
            else:
                assert stored == range(first, first + count), "an acknowledged job is not in the log"
                first += count

    def _a_spec(self) -> model.JobSpec:
        choice = self._random.choice
        gang_size = choice([1, 1, 1, 2, 3])
        array = model.Array(count=3, max_running=choice([0, 1]), max_failures=choice([0, 1]))
        rules = model.GangRules(on_failure=choice(model.GangAction.values()))
        return model.JobSpec(
            command=["work"],
            key=choice(["", f"key-{self._random.randrange(12)}"]),
            array=array if gang_size == 1 and self._random.random() < 0.2 else None,
            scheduling=model.Scheduling(
                queue=choice([QUEUES[0], *QUEUES]),
                job_set=choice(["", "", "sweep"]),
                priority=choice([0, 0, 5]),
                priority_class=choice(["", "urgent", "spot", "spot", "scavenger"]) * self._has_classes,
                time_limit_seconds=choice([0, 20, 600]),
                gang_size=gang_size,
                start_timeout_seconds=choice([0, 3]) * (gang_size > 1),
                gang_min=choice([0, 2]) * (gang_size == 3),
                gang_rules=choice([None, rules]) if gang_size > 1 else None,
                retry=choice([None, None, model.Retry(retries=1)]),
                resources={
                    "cpu": choice(["500m", "1", "3"]),
                    "memory": choice(["1", "5"]),
                    "gpu": choice(["0", "0", "0.3", "0.5", "0.7", "1", "2"]),
                },
            ),
        )


@dataclass
class Process:
    started: bool = True
    # 0 while it lives.
    cause: int = 0
    exit_code: int = -1
    start_acknowledged: bool = False


class Executor:
    """An executor together with its lease stream. `started` is shared by the whole fleet."""

    def __init__(
        self, name: str, checker: LogChecker, send: Send, random: Random, started: set[Attempt]
    ) -> None:
        self.name, self._checker, self._send, self._random = name, checker, send, random
        self._started = started
        self.held: dict[Attempt, Process] = {}
        self.cut_off = False
        self._disks = self._streams = 0
        self.disconnect()

    def disconnect(self) -> None:
        self._streams += 1
        self.session = 0
        self._stale: set[Attempt] = set()

    def lose_disk(self) -> None:
        self._disks += 1
        self.held.clear()
        self.disconnect()

    def finish_one(self) -> None:
        if living := self._living():
            process = self.held[self._random.choice(living)]
            process.cause, process.exit_code = model.CAUSE_EXITED, self._random.choice([0, 0, 0, 1])

    def advance(self, now_us: int) -> None:
        if self.cut_off:
            return
        if not self.session:
            if self._random.random() < 0.3:
                self._greet()
        elif self._checker.executors[self.name].session != self.session:
            self.disconnect()
        else:
            self._obey()
            self._report(now_us)

    def _greet(self) -> None:
        hello = protocol.Hello(executor=self.name, instance=f"disk-{self._disks}")
        for number in range(2):
            hello.nodes.add(name=f"{self.name}-{number}", capacity={"cpu": 4000, "memory": 8, "gpu": 2000})
        for (job, attempt), process in self.held.items():
            hello.held.job.append(job)
            hello.held.attempt.append(attempt)
            hello.held.ended.append(bool(process.cause))
        self._ask(partial(self._welcomed, self._streams), register=hello)

    def _welcomed(self, stream: int, reply: commands.Reply) -> None:
        if stream == self._streams and reply.HasField("registered"):
            self._streams += 1
            self.session, stale = reply.registered.session, reply.registered.stale
            self._stale = set(zip(stale.job, stale.attempt, strict=True))

    def _obey(self) -> None:
        own = {
            (job.number, job.attempt): job
            for job in self._checker.unfinished.values()
            if job.node and job.node.executor == self.name
        }
        for attempt in sorted(self._stale | {attempt for attempt, job in own.items() if job.stop_ordered}):
            process = self.held.setdefault(attempt, Process(started=False, cause=model.CAUSE_STOPPED))
            # Stopping takes a while.
            if not process.cause and self._random.random() < 0.4:
                process.cause = model.CAUSE_STOPPED
        if self._checker.executors[self.name].state != log.EXECUTOR_READY:
            return
        for attempt, job in own.items():
            if job.state == model.LEASED and attempt not in self.held:
                assert attempt not in self._started, f"attempt {attempt} is started twice"
                assert own.keys() >= set(self._living()), f"{self.name} takes work beside a stale run"
                self._started.add(attempt)
                self.held[attempt] = Process()

    def _report(self, now_us: int) -> None:
        due = {key: one for key, one in self.held.items() if one.cause or not one.start_acknowledged}
        ended = {key for key, process in due.items() if process.cause}
        if due:
            reports = protocol.Reports(
                job=[job for job, _ in due],
                attempt=[attempt for _, attempt in due],
                started_us=[now_us * process.started for process in due.values()],
                ended_us=[now_us * (key in ended) for key in due],
                cause=[process.cause for process in due.values()],
                exit_code=[process.exit_code for process in due.values()],
            )
            cleared = bool(self._stale) and self._stale <= ended
            order = commands.Report(
                executor=self.name, session=self.session, reports=reports, cleared=cleared
            )
            self._ask(partial(self._acknowledged, self._streams, list(due), ended), report=order)

    def _acknowledged(
        self, stream: int, reported: list[Attempt], ended: set[Attempt], reply: commands.Reply
    ) -> None:
        if stream != self._streams or reply.HasField("refusal"):
            return
        self._stale -= ended
        for attempt in reported:
            if attempt in ended:
                self.held.pop(attempt, None)
            elif attempt in self.held:
                self.held[attempt].start_acknowledged = True

    def _living(self) -> list[Attempt]:
        return [attempt for attempt, process in self.held.items() if not process.cause]

    def _ask(self, on_reply: Callable[[commands.Reply], None], **order: object) -> None:
        self._send(Request(commands.Command(actor=f"executor:{self.name}", **order), on_reply))

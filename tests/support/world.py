"""The real core on a virtual clock, with executors that do as they are told."""

import numpy as np

from moorage_core.admission import prepare, waits_of
from moorage_core.apply import apply
from moorage_core.errors import error_for
from moorage_core.jobs import holds_node
from moorage_core.leader import Leader
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.load import SAMPLED, Samples
from moorage_core.quantities import parse_amount
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

EPOCH_US = 1_800_000_000_000_000


def a_node(name, labels=None, taints=None, **amounts):
    """Unmentioned CPUs and memory are plentiful."""
    amounts = {"cpu": 1000, "memory": "10Ti", **amounts}
    capacity = {
        resource: parse_amount(resource, str(amount), resource) for resource, amount in amounts.items()
    }
    return model.Node(name=name, capacity=capacity, labels=labels, taints=taints, address=name)


def a_job(*, name="", key="", image="", array=0, limit=0, members=1, after=(), held=False, **rest):
    """Keywords are fields of Scheduling, or else resources."""
    fields = {field: rest.pop(field) for field in model.Scheduling.DESCRIPTOR.fields_by_name if field in rest}
    resources = {resource: str(amount) for resource, amount in rest.items()}
    return model.JobSpec(
        command=["work"],
        name=name,
        key=key,
        image=image,
        array=model.Array(count=array) if isinstance(array, int) and array else array or None,
        after=after,
        held=held,
        scheduling=model.Scheduling(
            resources=resources, gang_size=members, time_limit_seconds=limit, **fields
        ),
    )


class World:
    """Each node has an executor of its own name, unless it is registered otherwise."""

    def __init__(self, loss_seconds=60):
        self.now = 0.0
        self.log = []
        self._loss_seconds = loss_seconds
        self.leader = Leader(State(), loss_seconds)

    @property
    def state(self):
        return self.leader.state

    @property
    def now_us(self):
        return EPOCH_US + round(self.now * 1e6)

    def step(self, *batch):
        step = self.leader.step(batch, self.now_us)
        self.log.append(log.Commit.FromString(step.commit))
        return [commands.Reply.FromString(reply) for reply in step.replies]

    def send(self, actor="ada", **order):
        [reply] = self.step(commands.Command(actor=actor, **order))
        if reply.HasField("refusal"):
            raise error_for(reply.refusal.code, reply.refusal.message)
        return reply

    def replayed(self):
        state = State()
        for commit in self.log:
            apply(state, commit)
        return state

    def restart(self):
        self.leader = Leader(self.replayed(), self._loss_seconds)

    def register(self, executor, *nodes, held=(), instance="first", simulated=False, sent_us=0):
        holding = protocol.Held(
            job=[job for job, _ in held], attempt=[attempt for _, attempt in held], ended=[False] * len(held)
        )
        hello = protocol.Hello(
            executor=executor, instance=instance, nodes=nodes, held=holding, simulated=simulated
        )
        hello.sent_us = sent_us
        return self.send(register=hello).registered

    def add_nodes(self, count=1, **description):
        """Named n1, n2 and so on."""
        for _ in range(count):
            name = f"n{self.state.nodes.size + 1}"
            self.register(name, a_node(name, **description))
        return self

    def set_policy(self, source):
        self.send(apply_policy=api.ApplyPolicyRequest(source=source))
        return self

    def add_queue(self, name, **fields):
        self.send(create_queue=model.Queue(name=name, **fields))
        return self

    def submit_all(self, *specs, user="ada"):
        """In one commit. Returns each spec's first job, for specs without a known key."""
        order = prepare(specs)
        first = self.send(user, submit=order, waits=waits_of(specs)).admitted.first_job
        sizes = np.frombuffer(order.count, "<u4").astype(int)
        return (first + sizes.cumsum() - sizes).tolist()

    def submit(self, user="ada", **description):
        return self.submit_all(a_job(**description), user=user)[0]

    def cancel(self, *jobs, job_set=""):
        return self.send(cancel=model.Selection(jobs=map(str, jobs), job_set=job_set)).cancel

    def change(self, *jobs, **change):
        request = api.ChangeJobsRequest(selection=model.Selection(jobs=map(str, jobs)), **change)
        return self.send(change_jobs=request).changed

    def report_command(
        self, job, ended, exit_code=0, attempt=None, executor=None, cleared=False, cause=model.CAUSE_EXITED
    ):
        row = self._row(job)
        executor = self.state.nodes.executors[executor or self._executor_name(row)]
        reports = protocol.Reports(
            job=[job],
            attempt=[attempt or self.attempt(job)],
            started_us=[self.now_us],
            ended_us=[self.now_us if ended else 0],
            cause=[cause if ended else 0],
            exit_code=[exit_code],
        )
        order = commands.Report(
            executor=executor.name, session=executor.session, reports=reports, cleared=cleared
        )
        return commands.Command(actor=f"executor:{executor.name}", report=order)

    def start(self, *jobs):
        self.step(*(self.report_command(job, ended=False) for job in jobs))

    def finish(self, *jobs, **how):
        self.step(*(self.report_command(job, ended=True, **how) for job in jobs))

    def sample(self, nodes=None, jobs=None):
        """For example nodes={"n1": {"cpu": 0.9}}, as fractions, and jobs={7: {"cpu": 2000}}, as amounts."""
        nodes, jobs = nodes or {}, jobs or {}
        numbers = {node.name: number for number, node in enumerate(self.state.nodes.described)}
        node_use, job_use = (
            np.array([[one.get(name, np.nan) for name in SAMPLED] for one in given.values()]).reshape(-1, 3)
            for given in (nodes, jobs)
        )
        node, job, attempt = (
            np.array(list(column), int) for column in (map(numbers.get, nodes), jobs, map(self.attempt, jobs))
        )
        self.leader.load.take(Samples(node, node_use, job, attempt, job_use), self.now_us)

    def pass_time(self, seconds, silent=()):
        """Second by second, with heartbeats for all executors but the silent."""
        for _ in range(seconds):
            self._beat(silent)
            self.now += 1
            self._beat(silent)
            timers = self.leader.timers(self.now_us)
            if timers or self.leader.has_work(self.now_us):
                self.step(*timers)

    def state_of(self, job):
        return STATE_NAMES[self.state.jobs.state[self._row(job)]]

    def states_of(self, *jobs):
        return [self.state_of(job) for job in jobs]

    def attempt(self, job):
        return int(self.state.jobs.attempt[self._row(job)])

    def node_of(self, job):
        return self.state.nodes.described[self.state.jobs.node[self._row(job)]].name

    def devices_of(self, job):
        return int(self.state.jobs.devices[self._row(job)])

    def placed(self):
        jobs = self.state.jobs
        return jobs.number[holds_node(jobs.state)].tolist()

    def stopping(self):
        jobs = self.state.jobs
        return jobs.number[holds_node(jobs.state) & (jobs.cause != 0)].tolist()

    def usage(self, queue="default", resource="gpu"):
        state = self.state
        used = state.queues.used[state.queues.names.numbers[queue], state.resources.numbers[resource]]
        return used / 1000 if resource in ("cpu", "gpu") else int(used)

    def why(self, job):
        explanation = self.send(explain=commands.Explain(jobs=[job])).explanation
        return explanation.reasons[explanation.reason[0]]

    def inspect(self, *jobs, job_set=""):
        selection = model.Selection(jobs=map(str, jobs), job_set=job_set)
        return self.send(inspect=commands.Inspect(selection=selection)).inspection

    def events(self, kind):
        return [
            getattr(event, kind) for commit in self.log for event in commit.events if event.HasField(kind)
        ]

    def _beat(self, silent):
        heard = [name for name in self.state.nodes.executors if name not in silent]
        self.leader.liveness.hear(commands.Heartbeat(executors=heard), self.now)

    def _row(self, job):
        _, [row] = self.state.jobs.find(np.array([job]))
        return row

    def _executor_name(self, row):
        return self.state.nodes.executor_of(self.state.jobs.node[row]).name

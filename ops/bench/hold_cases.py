"""Every kind of command, at its most costly, against a full cluster with a deep backlog."""

import hashlib
from functools import partial
from typing import Any

import anyio
import numpy as np

from moorage_core import limits
from moorage_core.admission import prepare, waits_of
from moorage_core.explain.shares import deserved_shares
from moorage_core.node_parts import hold_back_new_nodes
from moorage_core.policy.shipped import shipped
from moorage_core.resources import JOBS_COLUMN
from moorage_scheduler.capturing import capture
from moorage_scheduler.forking import in_child, is_worth_a_fork
from moorage_wire import access_pb2 as access
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import data_pb2 as data
from moorage_wire import executor_pb2 as protocol
from moorage_wire import health_pb2 as health
from moorage_wire import model_pb2 as model
from moorage_wire.web_pb2 import MapFleet
from ops.bench.figures import require
from ops.bench.hold_meter import HoldMeter
from ops.bench.wide_cluster import JOB_SET, WideCluster, a_gang, a_node

_USER = "ada"
_EVERYTHING = model.Selection(job_set=JOB_SET)
_CLIENTS, _WATCHERS = 200, 100


class Cases:
    def __init__(self, cluster: WideCluster) -> None:
        self.meter, self._cluster, self._teams = HoldMeter(), cluster, cluster.teams
        self._state, self._case = self.meter.state, self.meter.case
        self._next_spec = cluster.jobs
        self._placed_at, self._placed = 0, self._state.jobs.placed_rows()

    def fill(self) -> None:
        meter, cluster = self.meter, self._cluster
        anyone = model.Permission(subjects=[model.Subject(group="everyone")], verbs=[model.VERB_SUBMIT])
        queues = list(cluster.queues())
        for queue in queues:
            queue.access.permissions.extend([] if queue.parent else [anyone])
        with self._case("create all queues"):
            meter.send([meter.command(create_queue=queue) for queue in queues])
        with self._case("submit the backlog, with no nodes"):
            for specs in cluster.requests():
                meter.send([self._submission(specs)])
        with self._case("all executors register, and fill"):
            meter.send([meter.command(register=hello) for hello in cluster.hellos()])
        with self._case("all executors report starts"):
            meter.send([self._report(name, ended=False) for name in self._state.nodes.executors])

    def run(self) -> None:
        for part in (self._questions, self._submits, self._fleet, self._settings, self._accounts):
            part()
        self._changes()
        unsent = {field.name for field in commands.Command.DESCRIPTOR.oneofs_by_name["order"].fields}
        require(not (unsent := unsent - self.meter.orders), f"No case sends {', '.join(sorted(unsent))}.")

    def _one(self, name: str, user: str = "", **fields: Any) -> commands.Reply:
        with self._case(name):
            return self.meter.ask(user, **fields)

    def _questions(self) -> None:
        meter, jobs, one = self.meter, self._state.jobs, self._one
        spread = jobs.number[:: max(1, jobs.size // limits.JOBS_PER_PAGE)][: limits.JOBS_PER_PAGE].tolist()
        newest = str(jobs.number[np.flatnonzero(jobs.state == model.QUEUED)[-2_000]])
        one("status", get_status=api.GetStatusRequest())
        one("status, for a plain user", _USER, get_status=api.GetStatusRequest())
        self._slow("report", get_report=api.GetReportRequest())
        self._slow("report of one queue", get_report=api.GetReportRequest(queue=self._teams[0]))
        one("why", _USER, explain_job=api.ExplainJobRequest(job=newest))
        one("reasons for 10,000 jobs", _USER, explain=commands.Explain(jobs=spread))
        one("loads of 10,000 jobs", get_job_loads=commands.Explain(jobs=spread))
        one("idle GPUs", find_idle_gpus=commands.FindIdleGpus())
        one("a page of nodes", list_nodes=api.ListNodesRequest())
        one("nodes of one executor", list_nodes=api.ListNodesRequest(executor="site-0"))
        one("the map of the fleet", map_fleet=MapFleet())
        one("a search of that map", map_fleet=MapFleet(search="-1"))
        one("names of nodes", name_nodes=commands.NameNodes())
        one("inspect all jobs", _USER, inspect=commands.Inspect(everything=True))
        one("inspect the whole set", _USER, inspect=commands.Inspect(selection=_EVERYTHING))
        named = model.Selection(jobs=[f"job-{n}" for n in range(min(10_000, jobs.size // 200))])
        one("inspect up to 10,000 names", _USER, inspect=commands.Inspect(selection=named))
        with self._case("100 watchers begin"):
            watch = commands.Inspect(selection=model.Selection(job_set="gangs"))
            meter.send([meter.command(_USER, inspect=watch) for _ in range(_WATCHERS)])
        with self._case("timers and shares"), meter.holding():
            meter.leader.timers(meter.now_us)
            deserved_shares(self._state, meter.leader.planner)
        one("tidy, with nothing to forget", tidy=commands.Tidy())
        one("expire", expire=commands.Expire())

    def _slow(self, name: str, **fields: Any) -> None:
        if not is_worth_a_fork(self._state):
            self._one(name, **fields)
            return
        with self._case(name), self.meter.holding():
            collect = in_child(partial(self.meter.leader.answer_and_spoil, self.meter.command(**fields)))
        reply = commands.Reply.FromString(collect())
        require(not reply.HasField("refusal"), f"{name}: {reply.refusal.message}")

    def _submits(self) -> None:
        meter, teams = self.meter, self._teams
        for name, specs in {
            "submit one job": self._specs(1),
            "submit 10,000 shapes": self._specs(limits.SPECS_PER_REQUEST),
            "submit a gang of 1,000": [a_gang(teams[1])],
            "submit an array of 1,000,000": [model.JobSpec(command=["work"], array=model.Array(count=10**6))],
        }.items():
            with self._case(name):
                meter.send([self._submission(specs)])
        with self._case("submit one job from each of 200 clients"):
            meter.send([self._submission([spec]) for spec in self._specs(_CLIENTS)])
        specs = self._specs(1_000)
        for index, spec in enumerate(specs):
            spec.after.add(job=f"job-{index % 100}")
            spec.scheduling.must_fit = True
        with self._case("submit 1,000 dependants that must fit"):
            meter.send([self._submission(specs)])
        members = [a_gang(teams[1]) for _ in range(100)]
        for member in members:
            member.scheduling.gang_id = "gathered"
        with self._case("submit a gang of 1,000 in ten parts"):
            meter.send([self._submission(members) for _ in range(10)])

    def _fleet(self) -> None:
        meter, one, executors = self.meter, self._one, self._state.nodes.executors
        with self._case("one job ends"):
            meter.send([self._report("site-0", ended=True, most=1)])
        with self._case("all executors report ten ends"):
            meter.send([self._report(name, ended=True, most=10) for name in executors])
        with self._case("an executor's jobs all fail"):
            meter.send([self._report("site-0", ended=True, exit_code=1)])
        one("release nodes", release_nodes=health.ReleaseNodesRequest(nodes=["node-0"]))
        one("cordon a node", cordon=api.CordonRequest(nodes=["node-7"], cordon=model.CORDON_CLOSED))
        drain = api.CordonRequest(executor="site-1", cordon=model.CORDON_DRAINING, force=True)
        one("drain an executor", cordon=drain)
        one("preempt on an executor", preempt=model.Selection(filter=model.JobFilter(executor="site-2")))
        change = commands.ChangeNodes(executor="site-2", session=executors["site-2"].session)
        change.changes.offered.append(a_node(self._cluster.nodes))
        one("a node is added", change_nodes=change)
        for name in ("site-3", "site-4"):
            loss = commands.LoseExecutor(executor=name, session=executors[name].session)
            one("an executor is lost", lose_executor=loss)
        one("forget an executor", forget_executor=api.ForgetExecutorRequest(executor="site-4"))
        one("an executor returns", register=list(self._cluster.hellos())[3])
        count, first = self._cluster.nodes * 2 // 5, self._cluster.nodes + 1
        nodes = map(a_node, range(first, first + min(count, limits.NODES_PER_EXECUTOR)))
        hello = protocol.Hello(executor="large", instance="first", nodes=nodes)
        for name in ("an executor adds 40% more nodes", "that executor connects again"):
            sent = protocol.Hello.FromString(hello.SerializeToString())
            later = hold_back_new_nodes(sent, self._state.nodes)
            with self._case(name):
                session = meter.ask(register=sent).registered.session
                for changes in later:
                    meter.ask(
                        change_nodes=commands.ChangeNodes(executor="large", session=session, changes=changes)
                    )

    def _settings(self) -> None:
        one, source = self._one, shipped("default").replace("12h", "6h")
        one("create a queue", create_queue=model.Queue(name="new"))
        one("update a queue", update_queue=model.Queue(name=self._teams[1], weight=7))
        one("delete a queue", delete_queue=model.Queue(name="new"))
        one("get the policy", get_policy=api.GetPolicyRequest())
        self._slow("dry run of a policy", apply_policy=api.ApplyPolicyRequest(source=source, dry_run=True))
        one("apply a policy", apply_policy=api.ApplyPolicyRequest(source=source))
        floating = api.ApplyPolicyRequest(source=f"{source}floating:\n  licence: 100\n")
        one("apply a policy with a new floating resource", policy_file=floating)
        for paused in (True, False):
            one("pause and resume", pause=api.PauseRequest(paused=paused))
        chunks = [data.Chunk(name=f"part-{n}", size=1, node=f"node-{n % 100}") for n in range(10_000)]
        one("register 10,000 chunks", register_data=data.RegisterDataRequest(name="set", chunks=chunks))
        one("list data", list_data=data.ListDataRequest())
        one("list chunks", list_chunks=data.ListChunksRequest(name="set"))
        one("remove data", remove_data=data.RemoveDataRequest(name="set"))

    def _accounts(self) -> None:
        user, group = access.AccountChange(name="bo"), access.AccountChange(name="staff")
        policy = model.RetryPolicy(name="again", retry=model.Retry(retries=1))
        invitation = access.Token(executor="", sha256=hashlib.sha256().digest())
        grant = model.Permission(subjects=[model.Subject(user="bo")], verbs=[model.VERB_WATCH])
        orders = {
            "create_user": user,
            "update_user": user,
            "create_group": group,
            "update_group": group,
            "grant": access.GrantRequest(queue=self._teams[1], permission=grant),
            "delete_user": user.name,
            "delete_group": group.name,
            "save_application": model.Application(name="tool"),
            "switch_application": model.Application(name="tool", disabled=True),
            "get_applications": model.Application(),
            "create_retry_policy": policy,
            "update_retry_policy": policy,
            "get_retry_policies": "",
            "delete_retry_policy": policy.name,
        }
        name = "accounts, applications and retry policies"
        for order, content in orders.items():
            self._one(name, **{order: content})  # type: ignore[arg-type]
        token = self._one(name, token=commands.TokenOrder(create=access.CreateTokenRequest(token=invitation)))
        self._one(name, claim_token=access.Token(id=token.token.id, executor="invited"))

    def _changes(self) -> None:
        meter = self.meter
        queue = model.Selection(filter=model.JobFilter(queues=self._teams[:1]))
        self._change("hold the whole set", _EVERYTHING, hold=True)
        self._change("release the whole set", _EVERYTHING, hold=False)
        self._change("reprioritize the largest queue", queue, priority=5)
        self._cancel("cancel the whole set", _EVERYTHING)
        with self._case("all executors confirm the stops"):
            busy = np.unique(self._state.nodes.executor[self._state.nodes.used[:, JOBS_COLUMN] > 0]).tolist()
            meter.send(
                [self._report(self._state.nodes.executor_names[number], ended=True) for number in busy]
            )
        self._change("retry the whole set", _EVERYTHING, rerun=api.Rerun())
        self._cancel("cancel the largest queue", queue)
        with self._case("snapshot"), meter.holding():
            captured = capture(self._state)
        anyio.run(captured)
        before = self._state.jobs.size
        meter.ahead_us += 10_000_000
        self._one("forget half of all jobs", tidy=commands.Tidy(finished_us=1_000_000))
        require(self._state.jobs.size < before, "No job was forgotten.")

    def _change(self, name: str, selection: model.Selection, **change: Any) -> None:
        request, resume_from = api.ChangeJobsRequest(selection=selection, **change), 0
        with self._case(name):
            while resume_from := self.meter.ask(
                _USER, change_jobs=request, resume_from=resume_from
            ).changed.more_from:
                pass

    def _cancel(self, name: str, selection: model.Selection) -> None:
        resume_from = 0
        with self._case(name):
            while resume_from := self.meter.ask(
                _USER, cancel=selection, resume_from=resume_from
            ).cancel.more_from:
                pass

    def _specs(self, count: int) -> list[model.JobSpec]:
        numbers, teams = range(self._next_spec, self._next_spec + count), self._teams
        self._next_spec += count
        return [self._cluster.a_spec(number, teams[number % len(teams)]) for number in numbers]

    def _submission(self, specs: list[model.JobSpec]) -> commands.Command:
        return self.meter.command(_USER, submit=prepare(specs), waits=waits_of(specs))

    def _report(
        self, name: str, ended: bool, most: int | None = None, exit_code: int = 0
    ) -> commands.Command:
        state, now = self._state, self.meter.now_us
        executor = state.nodes.executors[name]
        if self._placed_at != state.position:
            self._placed_at, self._placed = state.position, state.jobs.placed_rows()
        rows = self._placed[state.nodes.executor[state.jobs.node[self._placed]] == executor.number]
        rows = rows[: limits.REPORTS_PER_BATCH]
        rows = rows[~state.in_gang(rows)][:most] if most else rows
        require(rows.size, f"Nothing runs on {name}.")
        reports = protocol.Reports(
            job=state.jobs.number[rows].tolist(),
            attempt=state.jobs.attempt[rows].tolist(),
            started_us=[now] * rows.size,
            ended_us=[now * ended] * rows.size,
            cause=[model.CAUSE_EXITED if ended else model.CAUSE_UNSPECIFIED] * rows.size,
            exit_code=[exit_code] * rows.size,
        )
        return self.meter.command(
            report=commands.Report(executor=name, session=executor.session, reports=reports)
        )

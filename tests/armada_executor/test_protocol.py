"""Armada's executor protocol, against a real installation."""

import asyncio
import itertools
import random
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
from armada_client.armada.event_pb2 import OOM, JobSetRequest
from armada_client.armada.event_pb2_grpc import EventStub
from armada_client.armada.submit_pb2 import RUNNING, SUCCEEDED
from armada_client.client import ArmadaClient
from armada_client.k8s.io.api.core.v1.generated_pb2 import ServiceSpec

from moorage import Client, Conflict, InputFile, JobSpec
from moorage_armada.ids import Ids
from moorage_cli.local.ports import LOOPBACK, reserve_port
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Ledger
from moorage_platform.commands import HEARTBEATS, CommandSender
from moorage_platform.home import Home
from moorage_wire import armada_executor_pb2 as wire
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.armada_executor.polling import (
    PollingExecutor,
    a_node,
    an_item,
    erred,
    quantities,
    running,
    succeeded,
)
from tests.support.armada_jobs import channel_to
from tests.support.installation import Installation
from tests.support.waiting import wait_until
from tests.system.inside import Alone, ask_nats, checked_log, environment_of, tracebacks

_numbers = itertools.count()


@pytest.fixture(scope="module")
def installation():
    with Installation() as shared:
        yield shared.up("--no-executor", env={"MOORAGE_EXECUTOR_LOSS_SECONDS": "3600"})
        checked_log(shared)
        assert not tracebacks(shared)


@pytest.fixture(scope="module")
def client(installation):
    with Client(home=installation.home) as client:
        yield client


@pytest.fixture
def executor(installation):
    home = Home(installation.home)
    return PollingExecutor(f"c{next(_numbers)}", home.endpoints()["executor_grpc"], home.token("executor"))


@pytest.fixture
def submit(client, executor):
    def submit(**settings):
        settings = {"selectors": {"kubernetes.io/hostname": executor.name}, **settings}
        return client.submit(JobSpec(["work", "$HOME"], image="tools:1", **settings)).first

    return submit


def another_copy(installation, held, **settings):
    address = f"{LOOPBACK}:{reserve_port(held)}"
    environment = environment_of(installation, "executor-api") | {"MOORAGE_EXECUTOR_LISTEN": address}
    process = Alone(installation, environment | settings, "serve", "executor-api").process
    held.callback(process.wait)
    held.callback(process.kill)
    return address


def test_a_job_is_leased_as_a_pod_until_it_is_held_and_forgotten_once_it_has_ended(client, executor, submit):
    job = submit(cpu=2, memory="1Gi", time_limit=90)
    assert executor.poll(most=0) == ([], [])
    [lease] = executor.poll().leases
    pod = lease.job.main.pod.spec
    assert (lease.queue, lease.job_set, lease.user) == ("default", "none", client.status().user)
    assert (lease.job.metadata.namespace, pod.nodeSelector) == (
        "default",
        {"kubernetes.io/hostname": executor.name},
    )
    assert (pod.containers[0].image, pod.containers[0].command) == ("tools:1", ["work", "$$HOME"])
    assert (pod.containers[0].resources.requests["cpu"].string, pod.activeDeadlineSeconds) == ("2", 90)
    assert pod.HasField("automountServiceAccountToken") and not pod.automountServiceAccountToken
    executor.held.clear()
    assert executor.poll().leases == [lease]
    assert executor.poll() == ([], [])
    with pytest.raises(Conflict, match="kubectl logs"):
        list(client.logs(job))

    executor.report(running(lease.run), running(lease.run), erred(lease.run, terminal=False, failure={}))
    assert client.job(job).state == "running"
    executor.report(succeeded(lease.run), erred(lease.run, failure={}))
    executor.report(running(lease.run), erred(lease.run, failure={}), succeeded(str(uuid.uuid4())))
    events = [event.type for event in client.events(job, follow=False)]
    assert events == ["submitted", "leased", "running", "succeeded"]
    assert executor.poll() == ([], [lease.run])


def test_an_armada_job_goes_out_whole_and_its_pods_news_comes_back(installation, client, executor):
    home = Home(installation.home)
    pod = {
        "priorityClassName": "armada-preemptible",
        "nodeSelector": {"kubernetes.io/hostname": executor.name},
    }
    item = an_item(pod, labels={"own": "{JobId}"}, ingress=[{"ports": [80]}])
    unknown_field = b"\xc0\x3e\x07"
    item.pod_spec.MergeFromString(unknown_field)
    executor.poll()
    client.create_queue("team")
    with channel_to(home.endpoints()["grpc"], f"Bearer {home.token('api')}") as channel:
        armada = ArmadaClient(channel)
        armada.submit_jobs("default", "open", [item])
        [submitted] = armada.submit_jobs("team", "set", [item]).job_response_items
        [lease] = executor.poll().leases
        assert "while every user may submit" in client.jobs(job_set="open")[0].reason
        job, spec = lease.job, lease.job.main.pod.spec
        assert (job.id, job.metadata.namespace, lease.job_set) == (submitted.job_id, "team", "set")
        assert (job.metadata.labels["own"], job.metadata.labels["armada_preemptible"]) == (job.id, "true")
        assert spec.containers[0].securityContext.HasField("runAsUser") and not spec.priorityClassName
        assert unknown_field in spec.SerializeToString()
        objects = [(one.WhichOneof("spec"), one.metadata.namespace) for one in job.objects]
        assert objects == [("service", "team"), ("ingress", "team")]

        addresses = wire.RunEvent(addresses={"run": lease.run, "addresses": {80: "web.example.org"}})
        executor.report(running(lease.run), addresses)
        executor.report(addresses)
        containers = [{"metadata": {"name": "main"}, "exit_code": 137, "reason": "OOMKilled"}]
        failure = {"kind": wire.FAILURE_OF_MEMORY, "containers": containers}
        executor.report(erred(lease.run, category="hungry", failure=failure))
        told = EventStub(channel).GetJobSetEvents(JobSetRequest(queue="team", id="set"))
        *_, started, exposed, ended = (one.message for one in told)
    assert started.running.cluster_id == executor.name
    assert exposed.ingress_info.ingress_addresses == {80: "web.example.org"}
    failed = ended.failed
    assert (failed.cause, failed.failure_category, failed.exit_codes) == (OOM, "hungry", {"main": 137})


def test_capacity_is_freed_only_when_a_snapshot_lacks_the_stopped_run(client, executor, submit):
    first, second = submit(cpu=4), submit(cpu=4)
    run = executor.start_one()
    client.cancel(first)
    executor.report(erred(run, category="internal", subcategory="stuck-terminating", failure={}))
    assert executor.poll() == ([], [run])
    assert [client.job(job).state for job in (first, second)] == ["running", "queued"]
    executor.held.clear()
    assert len(executor.poll().leases) == 1
    assert [client.job(job).state for job in (first, second)] == ["cancelled", "leased"]


def test_only_changes_to_nodes_reach_the_log_and_a_bad_node_spoils_no_other(client, executor, submit):
    taken = {0: {"amounts": quantities(cpu="500m", pods=2)}, 9: {"amounts": quantities(cpu=1)}}
    taints = [{"key": "a", "effect": "NoSchedule"}, {"key": "b", "effect": "PreferNoSchedule"}]
    executor.nodes += [a_node("x", taken=taken, taints=taints, pool="slow"), a_node("not a name")]
    executor.poll()
    own, other = client.nodes(executor=executor.name)
    assert (other.capacity["cpu"], other.taints, other.labels["pool"]) == (2.5, {"a": ""}, "slow")
    executor.poll()
    assert sum(event.executor == executor.name for event in client.events(follow=False)) == 1

    job = submit()
    executor.nodes = [a_node(own.name, unschedulable=True)]
    assert executor.poll().leases == []
    assert [(node.name, node.cordon) for node in client.nodes(executor=executor.name)] == [
        (own.name, "cordoned")
    ]
    assert (client.job(job).state, client.job(job).attempts[0].cause) == ("queued", "unplaced")


def test_a_returned_lease_is_tried_again_and_a_failure_keeps_its_details(client, executor, submit):
    job = submit(lost_retries=1)
    for attempted in (False, True):
        [lease] = wait_until(lambda: executor.poll().leases)
        executor.report(erred(lease.run, returned={"attempted": attempted, "message": "stuck"}))
    containers = [{"metadata": {"name": "job"}, "exit_code": 3, "reason": "Error"}]
    executor.report(erred(executor.start_one(), failure={"message": "it broke", "containers": containers}))
    ended = client.job(job)
    assert [attempt.cause for attempt in ended.attempts] == ["unplaced", "returned", "exited"]
    assert (ended.state, ended.exit_code, "it broke" in ended.reason) == ("failed", 3, True)


def test_one_snapshot_without_a_running_pod_proves_nothing_and_two_do(client, executor, submit):
    job, run = submit(lost_retries=0), executor.start_one()
    for held in (set(), {run}, set()):
        executor.held = held
        assert executor.poll() == ([], [])
    assert client.job(job).state == "running"
    executor.poll()
    assert (client.job(job).state, client.job(job).cause) == ("failed", "evicted")


def test_a_fresh_copy_of_the_service_takes_any_call_and_keeps_the_executor_alive(
    installation, client, executor, submit
):
    job, run, first = submit(), executor.start_one(), executor.address
    with ExitStack() as held:
        executor.address = another_copy(installation, held, MOORAGE_EXECUTOR_LOSS_SECONDS="0.6")
        assert executor.poll() == ([], [])

        async def await_heartbeat(bus):
            async for message in (await bus.client.subscribe(bus.subject(HEARTBEATS))).messages:
                if executor.name in commands.Heartbeat.FromString(message.data).executors:
                    return
                executor.poll()

        ask_nats(environment_of(installation, "api"), await_heartbeat)
        submit()
        [lease] = executor.poll().leases
        executor.report(succeeded(run))
    executor.address = first
    assert executor.poll() == ([], [run])
    assert lease.run in executor.held and client.job(job).state == "succeeded"


def test_an_executor_that_was_lost_takes_no_work_until_its_stale_runs_are_gone(
    installation, client, executor, submit
):
    job, run = submit(), executor.start_one()
    # As the leader's timer does after a silence.
    loss = commands.Command(actor="scheduler", lose_executor={"executor": executor.name, "session": 1})
    ask_nats(environment_of(installation, "api"), lambda bus: CommandSender(bus).send(loss))
    executor.report(succeeded(run))
    assert executor.poll() == executor.poll() == ([], [run])
    assert client.job(job).state == "queued"
    executor.held.clear()
    assert executor.start_one() != run
    assert [attempt.cause for attempt in client.job(job).attempts] == ["node-lost", ""]


def test_pods_from_before_the_move_finish_undisturbed_and_those_of_an_earlier_log_do_not(executor, submit):
    inherited, outdated = str(uuid.uuid4()), Ids("0123456789ab").run(1, 1)
    submit()
    assert executor.poll(runs_on_node={inherited: RUNNING, outdated: RUNNING}) == ([], [outdated])
    assert executor.poll(runs_on_node={inherited: RUNNING}) == ([], [])
    leases, cancels = executor.poll(runs_on_node={inherited: SUCCEEDED})
    assert (len(leases), cancels) == (1, [inherited])


def test_lost_answers_and_repeated_events_start_no_run_twice_and_cancel_no_healthy_one(
    client, executor, submit
):
    chance, first = random.Random(7), submit(array=range(20))
    started, live, sent = set(), set(), []
    while len(started) < 20 or executor.held:
        held, (leases, cancels) = set(executor.held), executor.poll(most=chance.randrange(4))
        if chance.random() < 0.3:
            executor.held = held
            continue
        assert live.isdisjoint(cancels) and started.isdisjoint(lease.run for lease in leases)
        executor.held -= set(cancels)
        started |= (fresh := {lease.run for lease in leases})
        live |= fresh
        ending = [run for run in sorted(live) if chance.random() < 0.5]
        live -= set(ending)
        sent += (events := [*map(running, sorted(fresh)), *map(succeeded, ending)])
        events += chance.sample(sent, min(3, len(sent)))
        chance.shuffle(events)
        executor.report(*events)
    assert {(job.state, job.attempt) for job in client.jobs(f"{first}-{first + 19}")} == {("succeeded", 1)}


def test_a_gang_finds_its_first_member_and_input_files_are_refused_by_name(client, executor, submit):
    refused = submit(files=[InputFile("https://example.org/a", "a")])
    submit(nodes=2)
    first, second = (lease.job for lease in executor.poll().leases)
    [service], variables = first.objects, second.main.pod.spec.containers[0].env
    assert ServiceSpec.FromString(service.service).clusterIP == "None" and not second.objects
    assert f"{service.metadata.name}.default.svc" in [variable.value for variable in variables]
    assert "cannot put input files in place" in client.job(refused).reason


def test_it_takes_bearer_tokens_and_large_messages_but_no_users_token(installation, executor):
    home = Home(installation.home)
    executor.authorization = f"Bearer {home.token('executor')}"
    executor.report(erred("unknown", failure=wire.PodFailure(message="x" * (8 << 20))))
    with pytest.raises(grpc.RpcError, match="larger than the limit"):
        executor.report(erred("unknown", failure=wire.PodFailure(message="x" * (33 << 20))))
    executor.authorization = f"Bearer {home.token('api')}"
    for call in (executor.poll, executor.report):
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            call()


@pytest.mark.anyio
async def test_a_native_executor_changes_its_nodes_and_armadas_cannot_speak_for_it(
    installation, client, executor, submit, monkeypatch
):
    monkeypatch.setenv("MOORAGE_HOME", str(installation.home))
    leased = asyncio.Queue()

    async def join(incarnation):
        runner.incarnation = incarnation

    def node(name):
        return model.Node(name=name, capacity={"cpu": 1000}, labels={"native": ""}, runs_images=True)

    runner = SimpleNamespace(simulated=False, credit_window=10, instance="one", incarnation="", join=join)
    runner.start = lambda leases, _: leased.put_nowait([leases.node_names[one] for one in leases.node])
    stream = LeaseStream("native", [node("a")], runner, Ledger())
    connection = asyncio.create_task(stream.run())
    try:
        job, _ = submit(selectors=["native"]), submit(selectors=["native"])
        assert await leased.get() == ["a"]
        stream.change_nodes([node("b")], removed=["a"])
        assert await leased.get() == ["b"]
        assert [one.name for one in client.nodes(executor="native")] == ["b"]
        executor.report(succeeded(Ids(runner.incarnation).run(job, 1)))
        assert client.job(job).state == "leased"
    finally:
        connection.cancel()

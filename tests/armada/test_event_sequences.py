"""What a watcher sees in each of a job's possible lives, through the sync and the async client."""

import pytest
from armada_client.armada import event_pb2, job_pb2, submit_pb2, submit_pb2_grpc
from armada_client.client import ArmadaClient

from moorage import Client, MoorageError
from moorage_wire import model_pb2 as model
from tests.armada.clients import JobSet, in_gang
from tests.support.armada_jobs import a_job
from tests.support.waiting import wait_until

SUBMITTED = "submitted queued"
RAN = "leased pending running"
PREEMPTIBLE = {"priorityClassName": "armada-preemptible"}


@pytest.fixture(params=["sync", "async"])
def client(request, channel):
    return ArmadaClient(channel) if request.param == "sync" else request.getfixturevalue("asynchronous")


@pytest.fixture
def native(installation):
    with Client(home=installation.home) as opened:
        yield opened


def lose(native, puppet):
    puppet.close()

    def forgotten():
        try:
            return native.forget_executor(puppet.name)
        except MoorageError:  # It still counts as connected.
            return None

    wait_until(forgotten)


def test_success(jobs):
    labels = {"run": "of-{JobId}", "kept": "{{JobId}}"}
    [job] = jobs.submit(a_job('test "$ARMADA_JOB_SET_ID" = ' + jobs.name, labels=labels, priority=2.6))
    assert jobs.story(job) == f"{SUBMITTED} {RAN} succeeded"
    submitted = jobs.until(job, "submitted")
    assert (submitted.queue, submitted.job_set_id, submitted.job.id) == (jobs.queue, jobs.name, job)
    assert (dict(submitted.job.labels), submitted.job.priority) == ({"run": f"of-{job}", "kept": "JobId"}, 3)
    pod = submitted.job.pod_spec
    assert (pod.priorityClassName, pod.activeDeadlineSeconds) == ("armada-default", 72 * 3600)
    assert pod.containers[0].resources.limits["ephemeral-storage"].string == "8Gi"
    running = jobs.until(job, "running")
    assert (running.pod_name, running.pod_namespace, running.pool) == (f"armada-{job}-0", "team", "default")
    assert running.node_name and running.cluster_id and running.created.seconds
    assert jobs.state(job) == "SUCCEEDED"


def test_pod_failure(jobs):
    [job] = jobs.submit(a_job("exit 3"))
    assert jobs.story(job) == f"{SUBMITTED} {RAN} failed"
    failed = jobs.until(job)
    assert [(one.name, one.exitCode) for one in failed.container_statuses] == [("main", 3)]
    assert (failed.cause, failed.failure_category, failed.retryable) == (event_pb2.Error, "user_error", False)
    assert jobs.client.get_job_errors([job]).job_errors[job] == failed.reason == "exited with code 3"


def test_cancel_while_queued(jobs):
    [job] = jobs.submit(a_job(annotations=in_gang(jobs.name, 2)))
    assert jobs.client.cancel_jobs(jobs.queue, jobs.name, job).cancelled_ids == [job]
    assert jobs.story(job) == f"{SUBMITTED} cancelling cancelled"
    assert (jobs.state(job), list(jobs.events)) == ("CANCELLED", [job])


def test_cancel_while_running(jobs):
    both = jobs.submit(a_job("sleep 60"), a_job("sleep 60"))
    assert all(jobs.until(job, "running") for job in both)
    jobs.client.cancel_jobset(jobs.queue, jobs.name, [])
    assert [jobs.story(job) for job in both] == [f"{SUBMITTED} {RAN} cancelling cancelled"] * 2


def test_preempted_by_the_scheduler(jobs, puppet, native):
    policy = native.policy().source
    if "urgent" not in policy:
        native.apply_policy(policy + "classes:\n- {name: urgent, priority: 1000}\n")
    victims = jobs.submit(*[a_job(cpu="1", pod=puppet.pod | PREEMPTIBLE)] * 2)
    attempts = [puppet.lease()[0] for _ in victims]
    for attempt, job in zip(attempts, victims, strict=True):
        puppet.report(attempt)
        jobs.until(job, "running")
    jobs.submit(a_job(cpu="1", pod=puppet.pod | {"priorityClassName": "urgent"}))
    stopped = puppet.stop()
    puppet.report(stopped, model.CAUSE_STOPPED)
    victim = victims[attempts.index(stopped)]
    assert jobs.story(victim) == f"{SUBMITTED} {RAN} preempted failed"
    assert jobs.state(victim) == "PREEMPTED"


def test_preempt_by_request_spares_a_job_whose_class_forbids_it(jobs):
    job, spared = jobs.submit(a_job("sleep 60", pod=PREEMPTIBLE), a_job("sleep 60"))
    for one in (spared, job):
        jobs.until(one, "running")
        jobs.client.preempt_jobs(jobs.queue, jobs.name, one)
    assert jobs.story(job) == f"{SUBMITTED} {RAN} preempting preempted failed"
    assert (jobs.state(job), jobs.state(spared)) == ("PREEMPTED", "RUNNING")


def test_lease_returned_until_attempts_run_out(jobs, puppet):
    [job] = jobs.submit(a_job(pod=puppet.pod))
    nodes = []
    for _ in range(4):
        attempt, node, _ = puppet.lease()
        nodes.append(node)
        puppet.report(attempt, model.CAUSE_RETURNED, started=False, detail="stuck")
    assert jobs.story(job) == f"{SUBMITTED} {'leased pending lease_returned ' * 4}failed"
    assert nodes[0] != nodes[1]
    runs = jobs.client.get_job_details([job]).job_details[job].job_runs
    assert [(run.state, run.node) for run in runs] == [
        (job_pb2.RUNS_STATE_LEASE_RETURNED, node) for node in nodes[::-1]
    ]


def test_lease_expired(jobs, puppet, native):
    [job] = jobs.submit(a_job(pod=puppet.pod))
    puppet.report(puppet.lease()[0])
    jobs.until(job, "running")
    lose(native, puppet)
    assert jobs.story(job) == f"{SUBMITTED} {RAN} lease_expired failed"
    assert jobs.until(job).reason == "Lease expired"


def test_policy_retry(client, channel, puppet):
    grow = {"resources": {"memory": {"static": "32Mi"}}}
    rules = [
        {"action": "RETRY_ACTION_RETRY", "on_category": "oom", "mutate": grow},
        {"action": "RETRY_ACTION_RETRY", "on_category": "gpu", "on_subcategory": "xid"},
    ]
    policy = submit_pb2.RetryPolicy(
        name="flaky", retry_limit=5, default_action="RETRY_ACTION_FAIL", rules=rules
    )
    submit_pb2_grpc.RetryPolicyServiceStub(channel).CreateRetryPolicy(policy)
    client.create_queue(submit_pb2.Queue(name="retrying", priority_factor=1, retry_policies=["flaky"]))
    jobs = JobSet(client, "retrying")
    [job] = jobs.submit(a_job(pod=puppet.pod))
    puppet.report(puppet.lease()[0], model.CAUSE_OUT_OF_MEMORY, 137)
    attempt, _, spec = puppet.lease()
    assert str(64 << 20).encode() in spec.pod.spec
    puppet.report(attempt, model.CAUSE_EXITED, 9, category="gpu", subcategory="xid")
    puppet.report(puppet.lease()[0], model.CAUSE_EXITED, 9, category="gpu", subcategory="other")
    assert jobs.story(job) == f"{SUBMITTED} {RAN} failed {RAN} failed {RAN} failed"
    failures = [event.message for event in jobs.events[job] if event.type.value == "failed"]
    assert [(one.failure_category, one.retryable) for one in failures] == [
        ("oom", True),
        ("gpu", True),
        ("gpu", False),
    ]
    jobs.close()


def test_unschedulable(jobs):
    [job] = jobs.submit(a_job(cpu="500"))
    assert jobs.story(job) == f"{SUBMITTED} failed"
    failed = jobs.until(job)
    assert failed.cause == event_pb2.Rejected and "less than 500 of cpu" in failed.reason
    assert (jobs.state(job), jobs.client.get_job_errors([job]).job_errors[job]) == ("REJECTED", failed.reason)


def test_reprioritize(jobs):
    [job] = jobs.submit(a_job("sleep 60"))
    jobs.until(job, "running")
    for priority, job_ids in ((7, [job]), (7, [job]), (2, None)):
        jobs.client.reprioritize_jobs(priority, job_ids, jobs.name, jobs.queue)
    jobs.client.cancel_jobs(jobs.queue, jobs.name, job)
    changes = "reprioritizing reprioritized reprioritizing reprioritized"
    assert jobs.story(job) == f"{SUBMITTED} {RAN} {changes} cancelling cancelled"
    assert [one.message.new_priority for one in jobs.events[job] if one.type.value == "reprioritized"] == [
        7,
        2,
    ]

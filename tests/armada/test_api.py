"""The status codes, queries, queues and streams that Armada's clients rely on."""

import base64
import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from armada_client.armada import (
    binoculars_pb2,
    binoculars_pb2_grpc,
    event_pb2,
    event_pb2_grpc,
    job_pb2,
    job_pb2_grpc,
    submit_pb2,
    submit_pb2_grpc,
)
from armada_client.client import ArmadaClient
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.log_client import JobLogClient
from armada_client.typings import JobState

from moorage import Client, JobSpec
from moorage_platform.home import Home
from moorage_wire import armada_fleet_pb2 as fleet
from moorage_wire import armada_reports_pb2 as reports
from moorage_wire import model_pb2 as model
from tests.armada.clients import in_gang
from tests.support.armada_jobs import a_container, a_job, channel_to

Code = grpc.StatusCode


def refusal(call, *args):
    with pytest.raises(grpc.RpcError) as caught:
        list(result) if isinstance(result := call(*args), grpc.Call) else None
    return caught.value.code(), caught.value.details()


def call(channel, path, request, reply=fleet.ClusterName):
    return channel.unary_unary(path, type(request).SerializeToString, reply.FromString)(request)


def history(channel, jobs, after=""):
    request = event_pb2.JobSetRequest(queue=jobs.queue, id=jobs.name, from_message_id=after)
    return list(event_pb2_grpc.EventStub(channel).GetJobSetEvents(request))


def test_credentials_basic_or_bearer_and_health(installation, address, client):
    home = Home(installation.home)
    pair = f"{installation.json('status')['user']}:{home.token('api')}"
    with channel_to(address, f"basic {base64.b64encode(pair.encode()).decode()}") as channel:
        assert ArmadaClient(channel).submit_health().status == client.event_health().status == 1
    with grpc.insecure_channel(address) as channel:
        assert refusal(ArmadaClient(channel).get_queues)[0] == Code.UNAUTHENTICATED
    assert urllib.request.urlopen(home.endpoints()["http"] + "/health").status < 300


def test_status_codes(client, channel, jobs):
    code, words = refusal(client.submit_jobs, "nowhere", "s", [a_job()])
    assert code == Code.PERMISSION_DENIED and "could not find queue" in words
    assert refusal(client.get_queue, "nowhere")[0] == Code.NOT_FOUND
    read = event_pb2_grpc.EventStub(channel).GetJobSetEvents
    assert refusal(read, event_pb2.JobSetRequest(queue="nowhere", id="s"))[0] == Code.NOT_FOUND
    assert (
        refusal(read, event_pb2.JobSetRequest(queue=jobs.queue, id="s", errorIfMissing=True))[0]
        == Code.NOT_FOUND
    )
    code, words = refusal(jobs.submit, a_job(), a_job(namespace=""))
    assert (code, words[:16], history(channel, jobs)) == (Code.INVALID_ARGUMENT, "job 1: namespace", [])
    assert jobs.state("01arz3ndektsv4rrffq69g5fav") == "UNKNOWN"
    assert not client.get_job_details(["nonsense"]).job_details and not client.get_job_details([]).job_details
    too_long = submit_pb2.JobCancelRequest(queue=jobs.queue, job_set_id="s", reason="x" * 51)
    assert refusal(submit_pb2_grpc.SubmitStub(channel).CancelJobs, too_long)[0] == Code.INVALID_ARGUMENT


def test_a_queue_reads_back_as_sent_works_at_once_and_keeps_moorage_s_settings(installation, client):
    sent = submit_pb2.Queue(
        name="fresh", priority_factor=49, labels={"team": "a"}, resource_limits={"cpu": 1}
    )
    sent.permissions.add(subjects=[{"kind": "Group", "name": "lab"}], verbs=["watch", "submit"])
    client.create_queue(sent)
    assert client.submit_jobs("fresh", "s", [a_job()]).job_response_items[0].job_id
    assert [len(one.verbs) for one in client.get_queue("fresh").permissions] == [5, 2]
    installation.cli("queue", "update", "fresh", "--cap", "cpu=4")
    client.update_queue(sent)
    installation.cli("queue", "grant", "fresh", "watch", "--group", "guests")
    assert client.get_queue("fresh") == sent and sent in client.get_queues()
    assert "cpu" in json.dumps(
        next(one for one in installation.json("queue", "list") if one["name"] == "fresh")["cap"]
    )
    failed = client.create_queues([submit_pb2.Queue(name="unset"), sent]).failed_queues
    assert [(one.queue.name, one.error[:15]) for one in failed] == [("unset", "priority_factor")]
    for _ in range(2):
        client.delete_queue("fresh")
    assert refusal(client.get_queue, "fresh")[0] == Code.NOT_FOUND


def test_de_duplication_is_exact(jobs, channel):
    items = [a_job(client_id=f"{jobs.name}-{number % 3}") for number in range(6)]
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: jobs.submit(*items), range(8)))
    assert answers == [answers[0][:3] * 2] * 8
    assert all(re.fullmatch("[0-7][0-9a-hjkmnp-tv-z]{25}", job) for job in answers[0])
    assert sum(event.message.HasField("submitted") for event in history(channel, jobs)) == 3


def test_a_gang_may_come_in_several_requests(installation, jobs):
    def member(rank, cpu="100m"):
        script = f'test "$MOORAGE_RANK $ARMADA_GANG_CARDINALITY" = "{rank} 3"'
        return a_job(script, cpu, annotations=in_gang(jobs.name, 3), client_id=f"{jobs.name}-{rank}")

    first, lone, second = jobs.submit(member(0), a_job(), member(1, "200m"))
    assert jobs.story(lone).endswith("succeeded") and jobs.state(first) == "QUEUED"
    assert installation.json("why", first)["held_by"] == "members"
    assert refusal(jobs.submit, member(2), member(3))[0] == Code.INVALID_ARGUMENT
    again, third = jobs.submit(member(1, "200m"), member(2))
    assert again == second
    assert [jobs.story(job) for job in (first, second, third)] == [jobs.story(lone)] * 3
    assert '"2 3"' in installation.json("job", third)["command"]


def test_a_stream_resumes_after_any_event_and_nothing_follows_a_last_one(installation, channel, jobs):
    good, bad, long = jobs.submit(a_job(), a_job("exit 1"), a_job("sleep 60"))
    assert jobs.until(good) and jobs.until(bad) and jobs.until(long, "running")
    installation.cli("retry", bad)
    jobs.client.reprioritize_jobs(5, [long], jobs.name, jobs.queue)
    installation.cli("wait", bad, check=False)
    jobs.client.cancel_jobs(jobs.queue, jobs.name, long)
    jobs.until(long)
    whole = history(channel, jobs)
    assert jobs.story(bad) == "submitted queued leased pending running failed"
    assert len(whole) == sum(map(len, jobs.events.values())) == len({event.id for event in whole})
    for count, event in enumerate(whole, 1):
        assert history(channel, jobs, event.id) == whole[count:]


def test_a_resumed_stream_knows_who_had_come_and_who_asked_for_a_stop(channel, jobs, puppet):
    member = a_job(annotations=in_gang(jobs.name, 3))
    early, running = jobs.submit(member, a_job(pod=puppet.pod))
    attempt = puppet.lease()[0]
    jobs.client.reprioritize_jobs(5, [early], jobs.name, jobs.queue)
    jobs.submit(member)
    request = submit_pb2.JobCancelRequest(queue=jobs.queue, job_set_id=jobs.name, job_id=running, reason="no")
    submit_pb2_grpc.SubmitStub(channel).CancelJobs(request)
    puppet.stop()
    jobs.submit(a_job(annotations=in_gang(f"{jobs.name}-later", 2)))
    puppet.report(attempt, model.CAUSE_STOPPED)
    assert jobs.until(running).reason == "no"
    whole = history(channel, jobs)
    for count, event in enumerate(whole, 1):
        assert history(channel, jobs, event.id) == whole[count:]


def test_a_sweep_s_tasks_show_their_own_commands(installation, channel, jobs):
    with Client(home=installation.home) as native:
        place = {"queue": jobs.queue, "job_set": jobs.name, "hold": True}
        native.submit_many(
            [JobSpec(["echo", "{x}"], grid={"x": values}, **place) for values in (["a"], ["b", "c"])]
        )
    shown = [one.message.submitted.job for one in history(channel, jobs)[::2]]
    request = job_pb2.JobDetailsRequest(job_ids=[shown[2].id], expand_job_spec=True)
    shown.append(job_pb2_grpc.JobsStub(channel).GetJobDetails(request).job_details[shown[2].id].job_spec)
    assert [job.pod_spec.containers[0].command[1] for job in shown] == ["a", "b", "c", "c"]


def test_jobs_are_the_same_through_either_api(installation, channel, jobs):
    with Client(home=installation.home) as native:
        number = native.submit(
            JobSpec(["sh", "-c", "echo one; echo two"], queue=jobs.queue, job_set=jobs.name)
        ).first
        native.wait(number)
        [job] = jobs.submit(a_job("echo from a pod"))
        jobs.until(job)
        assert b"".join(native.logs(job)) == b"from a pod\n"
    [other] = jobs.events.keys() - {job}
    assert (int(other[-9:]), jobs.story(other)) == (number, jobs.story(job))
    logs = binoculars_pb2_grpc.BinocularsStub(channel).Logs
    assert [one.line for one in logs(binoculars_pb2.LogRequest(job_id=other)).log] == ["one", "two"]
    last = binoculars_pb2.LogRequest(job_id=other, log_options={"tailLines": 1})
    assert [one.line for one in logs(last).log] == ["two"]


def test_a_pod_reaches_its_executor_whole_with_its_services(jobs, puppet):
    container = a_container("serve", ports=[{"containerPort": 80}], securityContext={"runAsUser": 0})
    item = a_job(pod=puppet.pod | {"containers": [container], "automountServiceAccountToken": False})
    unknown = b"\xc2\xb5\x03\x05later"
    item.pod_spec.MergeFromString(unknown)
    item.ingress.add(ports=[80], tls_enabled=True)
    [job] = jobs.submit(item)
    attempt, _, spec = puppet.lease()
    pod = core.PodSpec.FromString(spec.pod.spec)
    assert unknown in spec.pod.spec and pod.HasField("automountServiceAccountToken")
    assert pod.containers[0].securityContext.HasField("runAsUser")
    assert core.Service.FromString(spec.pod.services[0]).spec.selector == {"armada_job_id": job}
    assert f"main-80-armada-{job}-0.team.".encode() in spec.pod.ingresses[0]
    puppet.report(attempt, addresses={80: "there.example"})
    assert jobs.until(job, "ingress_info").ingress_addresses == {80: "there.example"}
    details = jobs.client.get_job_details([job]).job_details[job]
    run = jobs.client.get_job_run_details([details.latest_run_id]).job_run_details[details.latest_run_id]
    assert (run.state, run.cluster, run.ingress_addresses[80]) == (
        job_pb2.RUN_STATE_RUNNING,
        puppet.name,
        "there.example",
    )


def test_a_job_is_found_by_its_external_uri_with_who_cancelled_it_and_why(channel, jobs):
    uri = "airflow://dag/task/run/-1"
    job, _ = jobs.submit(a_job("sleep 60", annotations={"armadaproject.io/externalJobUri": uri}), a_job())
    jobs.until(job, "running")
    assert (
        jobs.queue
        in job_pb2_grpc.JobsStub(channel)
        .GetActiveQueues(job_pb2.GetActiveQueuesRequest())
        .active_queues_by_pool["default"]
        .queues
    )
    cancel = submit_pb2.JobCancelRequest(queue=jobs.queue, job_set_id=jobs.name, job_id=job, reason="typo")
    submit_pb2_grpc.SubmitStub(channel).CancelJobs(cancel)
    assert jobs.until(job).reason == "typo"
    assert jobs.client.get_job_status_by_external_job_uri(jobs.queue, jobs.name, uri).job_states == {
        job: submit_pb2.CANCELLED
    }
    details = jobs.client.get_job_details([job]).job_details[job]
    assert (details.cancel_reason, details.namespace) == ("typo", "team") and details.cancel_user


def test_an_id_of_another_set_or_server_cancels_nothing(jobs):
    [job] = jobs.submit(a_job("sleep 60"))
    jobs.until(job, "running")
    jobs.client.cancel_jobs(jobs.queue, "another", job)
    jobs.client.cancel_jobs(jobs.queue, jobs.name, "01arz3ndektsv4rrffq69g5fav")
    jobs.client.cancel_jobset(jobs.queue, jobs.name, [JobState.QUEUED])
    jobs.client.reprioritize_jobs(1, [job], jobs.name, jobs.queue)
    assert jobs.until(job, "reprioritized", "cancelling").new_priority == 1


def test_operations_on_a_cluster_and_a_node_with_reports(channel, jobs, puppet):
    settings = fleet.ClusterSettings(executor=puppet.name, cordoned=True, reason="upgrade")
    call(channel, "/api.Executor/UpsertExecutorSettings", settings)
    pod = puppet.pod | {"priorityClassName": "armada-preemptible"}
    both = jobs.submit(a_job(cpu="1", pod=pod), a_job(cpu="1", pod=pod))
    path = "/schedulerobjects.SchedulerReporting/Get{}Report".format
    assert (
        "cordoned" in call(channel, path("Job"), reports.ReportSubject(name=both[0]), reports.ReportText).text
    )
    assert (
        "2 queued"
        in call(channel, path("Queue"), reports.ReportSubject(name=jobs.queue), reports.ReportText).text
    )
    call(channel, "/api.Executor/DeleteExecutorSettings", fleet.ClusterName(executor=puppet.name))
    (first, node, _), (second, _, _) = puppet.lease(), puppet.lease()
    report = call(channel, path("Job"), reports.ReportSubject(name=both[0]), reports.ReportText)
    assert f"Attempt 1: node {node} of {puppet.name}" in report.text
    call(channel, "/api.Node/CancelOnNode", fleet.NodeJobs(executor=puppet.name, node=node))
    assert puppet.stop() == first
    puppet.report(first, model.CAUSE_STOPPED)
    call(
        channel,
        "/api.Executor/PreemptOnExecutor",
        fleet.ClusterJobs(executor=puppet.name, classes=["armada-preemptible"]),
    )
    assert puppet.stop() == second
    request = submit_pb2.JobPreemptRequest(
        queue=jobs.queue, job_set_id=jobs.name, job_ids=both[1:], reason="repairs"
    )
    call(channel, "/api.Submit/PreemptJobs", request)
    puppet.report(second, model.CAUSE_STOPPED)
    assert [jobs.until(job) and jobs.state(job) for job in both] == ["CANCELLED", "PREEMPTED"]
    assert jobs.client.get_job_errors(both).job_errors == {both[0]: "", both[1]: "preempted: repairs"}


def test_moorage_submit_takes_an_armadactl_file(installation, jobs):
    text = f"""\
queue: {jobs.queue}
jobSetId: {jobs.name}
jobs:
  - namespace: team
    podSpec:
      containers:
        - name: main
          image: busybox
          args: [echo, "$(WHO)"]
          env: [{{name: WHO, value: 007}}]
          resources: {{requests: &small {{cpu: 0.1, memory: 32Mi}}, limits: *small}}
"""
    number = installation.cli("submit", "--wait", "-", input=text).stdout.strip()
    assert installation.cli("logs", number).stdout == "007\n"
    done = installation.cli(
        "submit", "-", input=text.replace("team\n", "team\n    priority: .nan\n"), check=False
    )
    assert (done.returncode, "line 5" in done.stderr) == (2, True)


def test_the_log_client_reads_only_what_anonymous_was_given(installation, address, jobs):
    [job] = jobs.submit(a_job("echo open"))
    jobs.until(job)
    logs = JobLogClient(address, job, disable_ssl=True).logs
    assert refusal(logs)[0] == Code.UNAUTHENTICATED
    installation.cli("user", "create", "anonymous")
    assert refusal(logs)[0] == Code.NOT_FOUND
    installation.cli("queue", "grant", jobs.queue, "read", "--user", "anonymous")
    assert [one.line for one in logs()] == ["open"]


def test_queries_and_changes_check_permission(installation, address, client, jobs):
    client.create_queue(submit_pb2.Queue(name="shared", priority_factor=1, group_owners=["lab"]))
    installation.cli("group", "create", "lab")
    installation.cli("user", "create", "olga", "--group", "lab")
    token = installation.cli("token", "create", "olga").stdout.strip()
    [job] = jobs.submit(a_job("sleep 60"))
    with channel_to(address, f"Bearer {token}") as channel:
        olga = ArmadaClient(channel)
        assert olga.submit_jobs("shared", "s", [a_job()]).job_response_items
        assert olga.get_job_status([job]).job_states == {job: submit_pb2.UNKNOWN}
        assert not olga.get_job_details([job]).job_details
        assert jobs.queue not in [queue.name for queue in olga.get_queues()]
        for method, *arguments in (
            (olga.submit_jobs, jobs.queue, jobs.name, [a_job()]),
            (olga.cancel_jobs, jobs.queue, jobs.name, job),
            (olga.cancel_jobset, jobs.queue, jobs.name, []),
            (olga.update_queue, submit_pb2.Queue(name="shared", priority_factor=1)),
        ):
            assert refusal(method, *arguments)[0] == Code.PERMISSION_DENIED
        assert refusal(history, channel, jobs)[0] == Code.NOT_FOUND

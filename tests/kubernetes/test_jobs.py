"""Jobs that come as commands, against a real API server."""

import signal
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from moorage import MoorageError
from tests.kubernetes.kubelet import path_of
from tests.support.kubernetes_executor import KubernetesExecutor
from tests.support.waiting import wait_until


def variables(pod):
    return {one["name"]: one.get("value", "") for one in pod["spec"]["containers"][0]["env"]}


def a_tenant(name, node, cpu, **metadata):
    container = {"name": "main", "image": "example", "resources": {"requests": {"cpu": cpu}}}
    metadata = {"name": name, "namespace": "default", **metadata}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"nodeName": node, "containers": [container]},
    }


def test_a_job_is_a_pod_on_its_node_whose_log_outlasts_it(site):
    node = site.add_node(**{"nvidia.com/gpu": "2"})
    job = site.submit(
        node, ["train", "{rate}", "$(HOME)"], grid={"rate": [0.1]}, gpus=1, memory="1Gi", ports=1, grace=7
    )
    pod = site.run(job)
    spec, container = pod["spec"], pod["spec"]["containers"][0]
    assert (spec["nodeName"], spec["terminationGracePeriodSeconds"]) == (node, 7)
    assert spec["automountServiceAccountToken"] is False
    assert container["command"] == ["train", "0.1", "$$(HOME)"]
    assert container["resources"]["limits"] == {"memory": "1Gi", "nvidia.com/gpu": "1"}
    assert (
        variables(pod).items()
        >= {"MOORAGE_JOB_ID": str(job), "MOORAGE_PARAM_RATE": "0.1", "PORT0": "10000"}.items()
    )

    site.kubelet.say(pod, "one\ntwo\n")
    wait_until(lambda: site.logs(job) == "one\ntwo\n")
    with closing(site.client.logs(job, follow=True)) as pieces:
        assert next(pieces) == b"one\ntwo\n"
        site.kubelet.say(pod, "three\n")
        assert next(pieces) == b"three\n"
        site.kubelet.say(pod, "no newline")
        site.kubelet.end(pod)
        assert b"".join(pieces) == b"no newline"
    assert site.ended(job).state == "succeeded"
    wait_until(lambda: not site.fresh(pod))
    assert site.logs(job) == "one\ntwo\nthree\nno newline"
    with pytest.raises(MoorageError, match="only if its job has input files"):
        site.client.files(job)


def test_each_way_to_fail_has_its_cause(site):
    node, kubelet = site.add_node(), site.kubelet
    ways = {
        ("exited", 3): lambda pod: kubelet.end(pod, 3),
        ("out-of-memory", 137): lambda pod: kubelet.end(pod, 137, "OOMKilled"),
        ("start-failed", 126): lambda pod: kubelet.end(pod, 128, "StartError"),
        ("start-failed", None): lambda pod: kubelet.hold(pod, "InvalidImageName"),
    }
    jobs = {outcome: site.submit(node, memory="1Gi") for outcome in ways}
    for outcome, job in jobs.items():
        ways[outcome](site.pod_of(job))
    site.until_deleting(unnamed := site.pod_of(jobs["start-failed", None]))
    kubelet.refuse(unnamed, "", "")
    assert {(ended.cause, ended.exit_code): ended.id for ended in map(site.ended, jobs.values())} == jobs


def test_a_stopped_job_holds_its_room_until_its_pod_has_ended(site):
    node = site.add_node(cpu="2")
    cancelled, late = site.submit(node), site.submit(node, time_limit=0.2)
    pods, waiting = [site.run(cancelled), site.run(late)], site.submit(node)
    site.client.cancel(cancelled)
    for pod in pods:
        site.until_deleting(pod)
    assert site.client.job(waiting).state == "queued"
    for pod in pods:
        site.kubelet.say(pod, "last words\n")
        site.kubelet.end(pod, 143)
    assert [site.ended(job).cause for job in (cancelled, late)] == ["cancelled", "time-limit"]
    assert site.logs(cancelled) == "last words\n"
    site.pod_of(waiting)


def test_a_pod_that_is_deleted_or_refused_is_tried_again(site):
    job = site.submit(site.add_node())
    site.cluster.call("DELETE", path_of(pod := site.run(job)))
    site.kubelet.end(pod, 0)
    site.kubelet.refuse(site.pod_of(job, 2), "OutOfcpu", "Node didn't have enough resource: cpu")
    site.kubelet.end(site.pod_of(job, 3))
    assert [attempt.cause for attempt in site.ended(job).attempts] == ["evicted", "unplaced", "exited"]


def test_nodes_and_other_tenants_are_followed(site):
    node = site.add_node(
        {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}, cpu="4", **{"nvidia.com/gpu": "1"}
    )
    assert site.node(node).labels["gpu-model"] == "h100"
    tenant = site.cluster.create(a_tenant("tenant", node, "3"))
    wait_until(lambda: site.node(node).capacity["cpu"] == 1)
    job, sharing, bare = site.submit(node, cpu=2), site.submit(node, gpus=0.5), site.submit(node, image="")
    assert site.client.job(job).state == "queued"
    assert "unable to share a GPU" in str(site.client.why(sharing))
    assert "give the job an --image" in str(site.client.why(bare))
    site.kubelet.end(tenant)
    assert variables(site.pod_of(job))["NVIDIA_VISIBLE_DEVICES"] == "void"

    site.cluster.call("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
    wait_until(lambda: node in [one.name for one in site.client.nodes(cordoned=True)])
    site.client.cancel(sharing, bare)
    site.kubelet.end(site.pod_of(job))
    site.ended(job)
    site.cluster.call("DELETE", f"/api/v1/nodes/{node}")
    wait_until(lambda: not site.node(node))


def test_a_gang_finds_its_members_by_name(site):
    first = site.submit(site.add_node(), nodes=2)
    pods = [site.pod_of(first + rank) for rank in range(2)]
    gang = pods[0]["spec"]["subdomain"]
    for rank, pod in enumerate(pods):
        assert (pod["spec"]["hostname"], variables(pod)["MOORAGE_RANK"]) == (f"rank-{rank}", str(rank))
        assert variables(pod)["MASTER_ADDR"] == f"rank-0.{gang}.moorage-jobs.svc"
    services = partial(
        site.cluster.call,
        "GET",
        f"/api/v1/namespaces/moorage-jobs/services?labelSelector=moorage/gang={gang}",
    )
    [service] = services()["items"]
    assert service["spec"]["clusterIP"] == "None"
    assert service["spec"]["selector"].items() <= pods[1]["metadata"]["labels"].items()
    for pod in pods:
        site.kubelet.end(pod)
    wait_until(lambda: not services()["items"])


def test_a_restarted_executor_adopts_its_own_pods_and_no_copy(site):
    node = site.add_node()
    running, ending = site.submit(node), site.submit(node)
    pods = {job: site.run(job) for job in (running, ending)}
    site.kubelet.say(pods[running], "before\n")
    wait_until(lambda: site.logs(running))
    site.executor.kill()
    site.kubelet.end(pods[ending], 5)
    site.kubelet.say(pods[running], "after\n")
    marks = {key: pods[running]["metadata"][key] for key in ("labels", "annotations")}
    site.kubelet.end(site.cluster.create(a_tenant("a-copy", node, "1", **marks)), 9)
    site.executor.start()
    assert site.ended(ending).exit_code == 5
    site.kubelet.end(pods[running])
    ended = site.ended(running)
    assert (ended.state, ended.attempt, site.logs(running)) == ("succeeded", 1, "before\nafter\n")


def test_what_happens_while_the_api_server_restarts_is_not_missed(site):
    node = site.add_node()
    finished, removed = site.submit(node), site.submit(node, lost_retries=0)
    pods = [site.run(finished), site.run(removed)]
    site.executor.process.send_signal(signal.SIGSTOP)
    try:
        site.cluster.stop("kube-apiserver")
        site.cluster.start_apiserver()
        site.kubelet.end(pods[0], 4)
        site.cluster.call("DELETE", f"{path_of(pods[1])}?gracePeriodSeconds=0")
    finally:
        site.executor.process.send_signal(signal.SIGCONT)
    assert (site.ended(finished).exit_code, site.ended(removed).cause) == (4, "evicted")


def test_a_stuck_pod_is_handed_back(site):
    site.cluster.add_node("impatient", {"cpu": "8"}, {"site": "impatient"})
    settings = {"stuck-after": "100ms", "deletion-patience": "100ms"}
    flags = "--name=impatient", "--node-selector=site=impatient"
    with KubernetesExecutor(site.installation, site.kubeconfig, settings, *flags):
        ended = site.ended(site.submit("impatient", grace=0, lost_retries=1))
    assert [attempt.cause for attempt in ended.attempts] == ["returned", "returned"]
    assert "kubelet never took up its pod" in ended.reason
    assert not site.pods_of(ended.id, 1) + site.pods_of(ended.id, 2)


def test_input_files_come_from_private_addresses_only_if_the_queue_may(site, tmp_path):
    (tmp_path / "data").write_text("content")
    node = site.add_node()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            files = [f"http://127.0.0.1:{server.server_port}/data"]
            refused, allowed = (
                site.submit(node, files=files, queue=queue) for queue in ("default", "trusted")
            )
            assert "private-urls" in site.ended(refused).reason
            assert [one["name"] for one in site.pod_of(allowed)["spec"]["initContainers"]] == [
                "moorage-inputs"
            ]
        finally:
            server.shutdown()

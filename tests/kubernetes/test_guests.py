"""Pods that others create with `schedulerName: moorage`."""

import json

from moorage_wire import executor_pb2 as protocol
from tests.kubernetes.kubelet import path_of
from tests.support.waiting import wait_until


def a_template(node, cpu="1", **annotations):
    container = {"name": "main", "image": "example", "resources": {"requests": {"cpu": cpu}}}
    return {
        "metadata": {
            "annotations": {f"moorage/{key.replace('_', '-')}": value for key, value in annotations.items()}
        },
        "spec": {
            "schedulerName": "moorage",
            "restartPolicy": "Never",
            "nodeSelector": {"kubernetes.io/hostname": node},
            "containers": [container],
        },
    }


def create(site, name, template, namespace="guests"):
    metadata = {**template["metadata"], "name": name, "namespace": namespace}
    return site.cluster.create({"apiVersion": "v1", "kind": "Pod", **template, "metadata": metadata})


def until_told(site, pod, words):
    of = pod["metadata"]
    path = f"/api/v1/namespaces/{of['namespace']}/events?fieldSelector=involvedObject.uid={of['uid']}"
    wait_until(lambda: any(words in event["message"] for event in site.cluster.call("GET", path)["items"]))


def until_bound(site, pod):
    return wait_until(lambda: site.fresh(pod)["spec"].get("nodeName"))


def job_of(site, name):
    return wait_until(lambda: [job.id for job in site.client.jobs() if job.name == f"guests/{name}"])[0]


def test_a_kubernetes_job_is_scheduled_as_a_gang(site):
    node = site.add_node(cpu="3")
    blocker = site.run(site.submit(node))
    spec = {"parallelism": 3, "completions": 4, "template": a_template(node, gang="trainers", gang_size="3")}
    site.cluster.create(
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": "train", "namespace": "guests"},
            "spec": spec,
        }
    )

    def pods(count):
        wait_until(lambda: len(site.cluster.pods("guests", "job-name=train")) == count)
        return site.cluster.pods("guests", "job-name=train")

    # Two would fit, but none is bound until all three do.
    members = pods(3)
    until_told(site, members[0], "is queued")
    assert [pod["spec"].get("nodeName") for pod in pods(3)] == [None] * 3
    site.kubelet.end(blocker)
    assert [until_bound(site, pod) for pod in members] == [node] * 3
    for pod in members:
        site.kubelet.end(pod)
    assert site.client.wait("guests/trainers", timeout=60).succeeded == 3

    [last] = [pod for pod in pods(4) if pod["metadata"]["name"] not in str(members)]
    until_bound(site, last)
    site.kubelet.end(last)
    wait_until(
        lambda: (
            site.cluster.call("GET", "/apis/batch/v1/namespaces/guests/jobs/train")["status"].get("succeeded")
            == 4
        )
    )


def test_a_preempted_pod_is_evicted(site):
    node = site.add_node(cpu="1")
    until_bound(site, pod := create(site, "spare", a_template(node, priority_class="spare")))
    site.kubelet.start(pod)
    urgent = site.submit(node, priority_class="urgent")
    site.until_deleting(pod)
    assert "EvictionByEvictionAPI" in json.dumps(site.fresh(pod)["status"])
    site.kubelet.end(pod, 143)
    assert site.ended(job_of(site, "spare")).state == "preempted"
    site.pod_of(urgent)


def test_pod_and_job_end_together_also_across_a_restart(site):
    node = site.add_node(cpu="1")
    until_bound(site, running := create(site, "running", a_template(node)))
    site.kubelet.start(running)
    waiting = {name: create(site, name, a_template(node, "2")) for name in ("deleted", "cancelled", "unseen")}
    jobs = {name: job_of(site, name) for name in ("running", *waiting)}
    site.executor.kill()
    site.cluster.call("DELETE", path_of(waiting["unseen"]))
    site.executor.start()
    assert site.ended(jobs["unseen"]).state == "cancelled"
    assert [job_of(site, name) for name in jobs] == list(jobs.values())

    site.cluster.call("DELETE", path_of(waiting["deleted"]))
    site.client.cancel(jobs["cancelled"])
    site.cluster.call("DELETE", path_of(running))
    site.kubelet.end(running)
    assert {site.ended(job).state for job in jobs.values()} == {"cancelled"}
    wait_until(lambda: not site.fresh(waiting["cancelled"]))


def test_an_event_says_why_a_pod_is_not_taken(site):
    node = site.add_node()
    pods = {
        "Namespace default has no queue": create(site, "unmapped", a_template(node), "default"),
        "may not use 'trusted'": create(site, "other-queue", a_template(node, queue="trusted")),
        "'closed'": create(site, "no-permission", a_template(node, queue="closed")),
        "has 1 of the 2 pods": create(site, "alone", a_template(node, gang="pair", gang_size="2")),
        "moorage/gang-size": create(site, "sizeless", a_template(node, gang="sizeless")),
    }
    for words, pod in pods.items():
        until_told(site, pod, words)
        assert "nodeName" not in site.fresh(pod)["spec"]
        site.cluster.call("DELETE", path_of(pod))


def test_an_executor_submits_only_to_itself_and_cancels_only_its_own(site):
    node = site.add_node()
    others = site.submit(node, cpu=100)
    pod = site.pod_of(site.submit(node))
    request = protocol.GuestsRequest(executor="elsewhere", cancel=[others], survey=True)
    request.incarnation = pod["metadata"]["labels"]["moorage/installation"]
    spec = request.submit.add(key="k").specs.add(command=["work"], image="example")
    spec.scheduling.executor, spec.pod.guests[0] = "kubernetes", "a-uid"
    answer = site.call("/moorage.v1.Executors/Guests", request, protocol.GuestsResponse, "executor")
    job = site.client.job(answer.first_job[0])
    assert (job.state, job.user, job.spec.command, job.spec.image) == ("queued", "executor:elsewhere", (), "")
    assert "outside executor elsewhere" in str(site.client.why(job.id))
    assert (answer.unfinished, site.client.job(others).state) == ([job.id], "queued")
    site.client.cancel(others, job.id)

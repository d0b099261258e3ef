"""Jobs that come as pod specs, against a real API server."""

import ssl
import urllib.request

from armada_client.armada import submit_pb2 as armada
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_executor.kubernetes.api import PROTOBUF, decode
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from tests.kubernetes.kubelet import path_of
from tests.support.waiting import wait_until

# Field 41 of a PodSpec, hostnameOverride, is newer than the classes here. The API server reads it.
NEWER_FIELD = b"\xca\x02\x03new"


def a_spec(**fields):
    return core.PodSpec(**{"containers": [{"name": "main", "image": "example"}], **fields})


def submit(site, node, spec, queue="default", more=b"", **pod):
    scheduling = model.Scheduling(queue=queue, needs_pods=True)
    scheduling.selectors.add(key="kubernetes.io/hostname", values=[node])
    job = model.JobSpec(scheduling=scheduling, pod=model.Pod(spec=spec.SerializeToString() + more, **pod))
    return site.call(
        "/moorage.v1.Moorage/Submit", api.SubmitRequest(specs=[job]), api.SubmitResponse
    ).first_job[0]


def test_explicit_zeros_survive_and_other_containers_logs_are_kept(site):
    spec = a_spec(securityContext={"runAsUser": 0}, terminationGracePeriodSeconds=0)
    spec.containers[0].securityContext.allowPrivilegeEscalation = False
    spec.containers.add(name="second", image="example")
    pod = site.pod_of(job := submit(site, site.add_node(), spec, "trusted", NEWER_FIELD))
    headers = {"Authorization": f"Bearer {site.cluster.token}", "Accept": PROTOBUF}
    opener = urllib.request.OpenerDirector()
    opener.add_handler(
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=site.cluster.certificate))
    )
    with opener.open(urllib.request.Request(site.cluster.url + path_of(pod), headers=headers)) as response:
        stored = decode(core.Pod, response.read()).spec
    assert stored.securityContext.HasField("runAsUser")
    assert stored.containers[0].securityContext.HasField("allowPrivilegeEscalation")
    assert stored.terminationGracePeriodSeconds == 0

    site.kubelet.say(pod, "first\n")
    site.kubelet.say(pod, "other\n", container=1)
    site.kubelet.end(pod)
    site.ended(job)
    assert (site.logs(job), site.logs(job, stderr=True)) == ("first\n", "--- second ---\nother\n")


def test_refusals_name_their_cause_and_make_no_pod(site):
    node = site.add_node()
    jobs = {
        "hostPID": submit(site, node, a_spec(hostPID=True)),
        "unknown field 41": submit(site, node, a_spec(), more=NEWER_FIELD),
        "may not use 'default'": submit(site, node, a_spec(), namespace="default"),
        "only the executor submits": submit(site, node, a_spec(), guests={0: "a-uid"}),
        "Kubernetes refuses it": submit(site, node, a_spec(dnsPolicy="Wrong")),
    }
    for words, job in jobs.items():
        ended = site.ended(job)
        assert (ended.cause, words in ended.reason, site.pods_of(job)) == ("start-failed", True, []), (
            ended.reason
        )


def test_services_and_ingresses_of_an_armada_job_come_and_go_with_its_pod(site):
    node = site.add_node(**{"ephemeral-storage": "100Gi"})
    spec = a_spec(nodeSelector={"kubernetes.io/hostname": node})
    spec.containers[0].ports.add(containerPort=8080)
    for amounts in (spec.containers[0].resources.requests, spec.containers[0].resources.limits):
        amounts["cpu"].string, amounts["memory"].string = "1", "1Gi"
    item = armada.JobSubmitRequestItem(namespace="moorage-jobs", pod_spec=spec)
    item.services.add(type=armada.NodePort, ports=[8080])
    item.ingress.add(ports=[8080], tls_enabled=True)
    request = armada.JobSubmitRequest(queue="trusted", job_set_id="exposed", job_request_items=[item])
    site.call("/api.Submit/SubmitJobs", request, armada.JobSubmitResponse)
    [job] = site.client.jobs(job_set="exposed")
    pod, own = site.run(job.id), f"?labelSelector=moorage/job={job.id}"
    services = f"/api/v1/namespaces/moorage-jobs/services{own}"
    ingresses = f"/apis/networking.k8s.io/v1/namespaces/moorage-jobs/ingresses{own}"
    [service], [ingress] = (site.cluster.call("GET", path)["items"] for path in (services, ingresses))
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert (
        ingress["spec"]["rules"][0]["host"]
        == f"main-8080-{pod['metadata']['name']}.moorage-jobs.jobs.example.org"
    )
    assert ingress["spec"]["tls"][0]["secretName"] == "moorage-jobs-ingress-tls-certificate"
    site.kubelet.end(pod)
    wait_until(lambda: not any(site.cluster.call("GET", path)["items"] for path in (services, ingresses)))

"""One installation and one executor, which has only the rights of the shipped manifest."""

import itertools
from contextlib import closing

import grpc
import pytest

from moorage import Client, JobSpec
from moorage_platform.home import Home
from tests.kubernetes.kubelet import Kubelet, path_of
from tests.support.installation import Installation
from tests.support.kubernetes import ApiFailure
from tests.support.kubernetes_executor import KubernetesExecutor
from tests.support.waiting import wait_until

SETTINGS = {
    "ingress-domain": "jobs.example.org",
    "queues": {"trusted": {"allow": ["unknown-fields", "node-ports", "private-urls"]}},
    "guests": {"guests": ["default", "closed"]},
}
POLICY = """
actions: "enqueue, allocate, preempt"
classes: [{name: urgent, priority: 1000}, {name: spare, priority: -1, preemptible: true}]
tiers: [{plugins: [{name: priority}, {name: gang}, {name: predicates}]}]
"""
_NUMBERS = itertools.count()


class Site:
    def __init__(self, cluster, kubeconfig, installation, client, executor, kubelet):
        self.cluster, self.kubeconfig, self.installation = cluster, kubeconfig, installation
        self.client, self.executor, self.kubelet = client, executor, kubelet

    def add_node(self, labels=None, taints=(), **resources):
        """Each test has its own, and holds its jobs to it."""
        name, amounts = f"site-{next(_NUMBERS)}", {"cpu": "8", "memory": "16Gi", **resources}
        self.cluster.add_node(name, amounts, {"site": "main", **(labels or {})}, taints, self.kubelet.port)
        wait_until(lambda: self.node(name))
        return name

    def node(self, name):
        return next((node for node in self.client.nodes() if node.name == name), None)

    def submit(self, node, command=("work",), **options):
        options = {"image": "example", "selectors": {"kubernetes.io/hostname": node}, **options}
        return self.client.submit(JobSpec(command, **options)).first

    def call(self, method, request, answer, role="api"):
        home = Home(self.installation.home)
        address = home.endpoints()["grpc" if role == "api" else "executor_grpc"]
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            metadata = [("authorization", f"Bearer {home.token(role)}")]
            return answer.FromString(
                channel.unary_unary(method)(request.SerializeToString(), metadata=metadata)
            )

    def pods_of(self, job, attempt=1):
        return self.cluster.pods("moorage-jobs", f"moorage/job={job},moorage/attempt={attempt}")

    def pod_of(self, job, attempt=1):
        return wait_until(lambda: self.pods_of(job, attempt))[0]

    def fresh(self, pod):
        """None once it is gone."""
        try:
            return self.cluster.call("GET", path_of(pod))
        except ApiFailure as failure:
            assert failure.code == 404
            return None

    def until_deleting(self, pod):
        wait_until(lambda: "deletionTimestamp" in self.fresh(pod)["metadata"])

    def run(self, job):
        self.kubelet.start(pod := self.pod_of(job))
        self.until(job, "running")
        return pod

    def until(self, job, state):
        wait_until(lambda: self.client.job(job).state == state)
        return self.client.job(job)

    def ended(self, job):
        self.client.wait(job, timeout=60)
        return self.client.job(job)

    def logs(self, job, **options):
        return b"".join(self.client.logs(job, **options)).decode()


@pytest.fixture(scope="package")
def site(cluster):
    kubeconfig = cluster.install_executor_role()
    cluster.add_namespace("guests")
    cluster.grant("moorage-guests", "guests")
    cluster.start_controllers()
    with (
        Installation() as installation,
        Client(home=installation.up("--no-executor").home) as client,
        closing(Kubelet(cluster)) as kubelet,
        KubernetesExecutor(installation, kubeconfig, SETTINGS, "--node-selector=site=main") as executor,
    ):
        client.apply_policy(POLICY)
        client.create_queue("trusted")
        client.create_queue("closed")
        yield Site(cluster, kubeconfig, installation, client, executor, kubelet)
        assert "Traceback" not in executor.log.read_text()
    cluster.stop("kube-controller-manager")

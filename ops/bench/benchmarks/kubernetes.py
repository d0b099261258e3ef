"""Submit to bound pod on a real API server, beside creating the same pods for kube-scheduler to bind."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta

from moorage import JobSpec
from moorage_executor.kubernetes.api import KubeApi
from ops.bench.figures import RATIO, Sample, Target
from ops.bench.installations import without_executor
from ops.bench.kubernetes_peer import WARM_UP, cluster_of, create, until_bound
from ops.bench.options import Options
from tests.support.kubernetes import Cluster
from tests.support.kubernetes_executor import KubernetesExecutor


def measure(options: Options) -> Iterator[Sample]:
    nodes, count = options.size((500, 3_000), quick=(50, 300))
    for _ in range(options.repeats):
        with cluster_of(nodes) as (cluster, kubeconfig):
            ours, pods = _through_moorage(cluster, kubeconfig, count)
        with cluster_of(nodes) as (cluster, _):
            theirs = _through_kube_scheduler(cluster, pods)
        yield Sample("submitted to bound, through Moorage", count / ours, "pods/s")
        yield Sample("created to bound, through kube-scheduler", count / theirs, "pods/s")
        yield Sample("Binding pods, over kube-scheduler", theirs / ours, RATIO, Target(">=", 1.5))


def _through_moorage(cluster: Cluster, kubeconfig: Path, count: int) -> tuple[float, list[core.Pod]]:
    with without_executor() as (installation, client), KubernetesExecutor(installation, kubeconfig, {}):

        async def submit(_: KubeApi, numbers: range) -> None:
            specs = [JobSpec(["work", str(n)], image="example", cpu=1, memory="1Gi") for n in numbers]
            await anyio.to_thread.run_sync(client.submit_many, specs)

        return anyio.run(until_bound, cluster, submit, count)


def _through_kube_scheduler(cluster: Cluster, pods: list[core.Pod]) -> float:
    """With the executor's own client, and as an administrator, whom the API server never holds back."""
    for pod in pods:
        of = pod.metadata
        kept = ObjectMeta(name=of.name, namespace=of.namespace, labels=of.labels, annotations=of.annotations)
        pod.metadata.CopyFrom(kept)
        pod.ClearField("status")
        pod.spec.ClearField("nodeName")

    cluster.start_scheduler()
    return anyio.run(until_bound, cluster, partial(create, pods), len(pods) - WARM_UP)[0]

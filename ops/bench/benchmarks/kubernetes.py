"""Submit to bound pod on a real API server, beside creating the same pods for kube-scheduler to bind."""

import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1.generated_pb2 import ObjectMeta

from moorage import JobSpec
from moorage_cli.local.programs import MissingProgram
from moorage_executor.kubernetes.access import find_access
from moorage_executor.kubernetes.api import KubeApi, open_api, path_of
from moorage_executor.kubernetes.watching import Watch
from ops.bench.figures import Sample, Skipped, Target, require
from ops.bench.installations import without_executor
from ops.bench.options import Options
from tests.support.kubernetes import Cluster
from tests.support.kubernetes_executor import KubernetesExecutor
from tests.support.kubernetes_programs import kubernetes_programs

# The first pods of each side are not timed, so that both have their connections and caches.
_WARM_UP = 100
_PATIENCE_SECONDS = 300

Start = Callable[[KubeApi, range], Awaitable[object]]


def measure(options: Options) -> Iterator[Sample]:
    nodes, count = options.size((500, 3_000), quick=(50, 300))
    for _ in range(options.repeats):
        with _cluster(nodes) as (cluster, kubeconfig):
            ours, pods = _through_moorage(cluster, kubeconfig, count)
        with _cluster(nodes) as (cluster, _):
            theirs = _through_kube_scheduler(cluster, pods)
        yield Sample("submitted to bound, through Moorage", count / ours, "pods/s")
        yield Sample("created to bound, through kube-scheduler", count / theirs, "pods/s")
        yield Sample("Moorage over kube-scheduler", theirs / ours, "x", Target(">=", 1.5))


@contextmanager
def _cluster(nodes: int) -> Iterator[tuple[Cluster, Path]]:
    try:
        programs = kubernetes_programs()
    except MissingProgram as missing:
        raise Skipped(str(missing)) from None
    with tempfile.TemporaryDirectory() as folder, Cluster(programs, Path(folder)) as cluster:
        kubeconfig = cluster.install_executor_role()
        for number in range(nodes):
            cluster.add_node(f"node-{number}", {"cpu": "32", "memory": "256Gi"})
        yield cluster, kubeconfig


def _through_moorage(cluster: Cluster, kubeconfig: Path, count: int) -> tuple[float, list[core.Pod]]:
    with without_executor() as (installation, client), KubernetesExecutor(installation, kubeconfig, {}):

        async def submit(_: KubeApi, numbers: range) -> None:
            specs = [JobSpec(["work", str(n)], image="example", cpu=1, memory="1Gi") for n in numbers]
            await anyio.to_thread.run_sync(client.submit_many, specs)

        return anyio.run(_until_bound, cluster, submit, count)


def _through_kube_scheduler(cluster: Cluster, pods: list[core.Pod]) -> float:
    """With the executor's own client, and as an administrator, whom the API server never holds back."""
    for pod in pods:
        of = pod.metadata
        kept = ObjectMeta(name=of.name, namespace=of.namespace, labels=of.labels, annotations=of.annotations)
        pod.metadata.CopyFrom(kept)
        pod.ClearField("status")
        pod.spec.ClearField("nodeName")

    async def create(api: KubeApi, numbers: range) -> None:
        async with anyio.create_task_group() as tasks:
            for number in numbers:
                tasks.start_soon(api.call, "POST", path_of("pods", "moorage-jobs"), pods[number])

    cluster.start_scheduler()
    return anyio.run(_until_bound, cluster, create, len(pods) - _WARM_UP)[0]


async def _until_bound(cluster: Cluster, start: Start, count: int) -> tuple[float, list[core.Pod]]:
    """Seconds from the first request until a watch has seen the last pod with a node."""
    bound: dict[str, core.Pod] = {}
    wanted, reached = 0, anyio.Event()

    def see(pod: core.Pod) -> None:
        if pod.spec.nodeName:
            bound[pod.metadata.uid] = pod
            if len(bound) == wanted:
                reached.set()

    async with open_api(find_access(cluster.kubeconfig, None)) as api, anyio.create_task_group() as tasks:
        watch = Watch(api, core.Pod, see, lambda *_: None)
        tasks.start_soon(watch.run)
        await watch.listed.wait()
        with anyio.move_on_after(_PATIENCE_SECONDS):
            for numbers in (range(_WARM_UP), range(_WARM_UP, _WARM_UP + count)):
                wanted, reached, started = numbers.stop, anyio.Event(), time.perf_counter()
                await start(api, numbers)
                await reached.wait()
        seconds = time.perf_counter() - started
        tasks.cancel_scope.cancel()
    require(len(bound) == _WARM_UP + count, f"Only {len(bound)} pods were bound.")
    return seconds, list(bound.values())

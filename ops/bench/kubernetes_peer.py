"""A real Kubernetes control plane with nodes that run nothing, and timing what it does with pods."""

import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_cli.local.programs import MissingProgram
from moorage_executor.kubernetes.access import find_access
from moorage_executor.kubernetes.api import KubeApi, open_api, path_of
from moorage_executor.kubernetes.watching import Watch
from ops.bench.figures import Skipped, require
from ops.bench.workload import PATIENCE_SECONDS
from tests.support.kubernetes import Cluster
from tests.support.kubernetes_programs import kubernetes_programs

# The first pods are not timed, so that each program has its connections and caches.
WARM_UP = 100

Start = Callable[[KubeApi, range], Awaitable[object]]


@contextmanager
def cluster_of(nodes: int) -> Iterator[tuple[Cluster, Path]]:
    """With the kubeconfig for an executor."""
    try:
        programs = kubernetes_programs()
    except MissingProgram as missing:
        raise Skipped(str(missing)) from None
    with tempfile.TemporaryDirectory() as folder, Cluster(programs, Path(folder)) as cluster:
        kubeconfig = cluster.install_executor_role()
        for number in range(nodes):
            cluster.add_node(f"node-{number}", {"cpu": "32", "memory": "256Gi"})
        yield cluster, kubeconfig


async def create(pods: Sequence[core.Pod], api: KubeApi, numbers: range) -> None:
    """In protobuf, 32 at a time."""
    async with anyio.create_task_group() as tasks:
        for number in numbers:
            tasks.start_soon(api.call, "POST", path_of("pods", "moorage-jobs"), pods[number])


async def creation_rate(cluster: Cluster, pods: Sequence[core.Pod]) -> float:
    """With no scheduler and no watch to slow the API server."""
    async with open_api(find_access(cluster.kubeconfig, None)) as api:
        await create(pods, api, range(WARM_UP))
        started = time.perf_counter()
        await create(pods, api, range(WARM_UP, len(pods)))
        return (len(pods) - WARM_UP) / (time.perf_counter() - started)


async def binding_rate(cluster: Cluster, pods: int) -> float:
    """Starts kube-scheduler on the pods that wait."""
    async with _watching(cluster) as (_, bindings):
        cluster.start_scheduler()
        began = await bindings.reach(WARM_UP)
        return (pods - WARM_UP) / (await bindings.reach(pods) - began)


async def until_bound(cluster: Cluster, start: Start, count: int) -> tuple[float, list[core.Pod]]:
    """Seconds from the first request until a watch has seen the last pod with a node."""
    async with _watching(cluster) as (api, bindings):
        for numbers in (range(WARM_UP), range(WARM_UP, WARM_UP + count)):
            started = time.perf_counter()
            await start(api, numbers)
            seconds = await bindings.reach(numbers.stop) - started
    return seconds, list(bindings.pods.values())


class _Bindings:
    def __init__(self) -> None:
        self.pods: dict[str, core.Pod] = {}
        self._times: list[float] = []
        self._wanted, self._reached = 0, anyio.Event()

    def see(self, pod: core.Pod) -> None:
        if pod.spec.nodeName and pod.metadata.uid not in self.pods:
            self.pods[pod.metadata.uid] = pod
            self._times.append(time.perf_counter())
            if len(self.pods) == self._wanted:
                self._reached.set()

    async def reach(self, count: int) -> float:
        """Returns when so many were bound."""
        self._wanted, self._reached = count, anyio.Event()
        if len(self.pods) < count:
            with anyio.move_on_after(PATIENCE_SECONDS):
                await self._reached.wait()
        require(len(self.pods) >= count, f"Only {len(self.pods)} pods were bound.")
        return self._times[count - 1]


@asynccontextmanager
async def _watching(cluster: Cluster) -> AsyncIterator[tuple[KubeApi, _Bindings]]:
    bindings = _Bindings()
    async with open_api(find_access(cluster.kubeconfig, None)) as api, anyio.create_task_group() as tasks:
        watch = Watch(api, core.Pod, bindings.see, lambda *_: None)
        tasks.start_soon(watch.run)
        await watch.listed.wait()
        yield api, bindings
        tasks.cancel_scope.cancel()

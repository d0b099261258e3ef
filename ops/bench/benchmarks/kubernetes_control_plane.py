"""Moorage's durable submit beside kube-apiserver's, and its whole life cycle beside kube-scheduler's binding.

Kubernetes gets the smallest pods, from an administrator. Its scheduler only binds pods that already exist, at
up to 5,000 requests a second. Moorage's jobs are counted from their submit until the read model shows them.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage import AsyncClient
from moorage_core import limits
from ops.bench.benchmarks import lifecycle, submit
from ops.bench.figures import RATIO, Sample, Target
from ops.bench.installations import without_executor
from ops.bench.kubernetes_peer import WARM_UP, binding_rate, cluster_of, creation_rate
from ops.bench.options import Options
from ops.bench.workload import distinct_jobs

_TENFOLD = Target(">=", 10)


def measure(options: Options) -> Iterator[Sample]:
    nodes, count = options.size((500, 3_000), quick=(50, 300))
    pods = [_pod(number) for number in range(WARM_UP + count)]
    once = replace(options, repeats=1)
    for _ in range(options.repeats):
        with cluster_of(nodes) as (cluster, _):
            created = anyio.run(creation_rate, cluster, pods)
            bound = anyio.run(binding_rate, cluster, len(pods))
        submitted, *_ = submit.measure(once)
        ended, *_ = lifecycle.measure(once)
        with without_executor() as (installation, _):
            singly = anyio.run(_rate_of_single_submits, installation.home, count)
        yield Sample("kube-apiserver: pods created, 32 requests in flight", created, "/s")
        yield Sample("Moorage: jobs submitted in batches", submitted.value, "/s")
        yield Sample("Durable submit, over kube-apiserver", submitted.value / created, RATIO, _TENFOLD)
        yield Sample("Moorage: one job per request, 32 in flight", singly, "/s")
        yield Sample("One job per request, over kube-apiserver", singly / created, RATIO)
        yield Sample("kube-scheduler: pods bound", bound, "/s")
        yield Sample("Moorage: jobs submitted, placed and ended", ended.value, "/s")
        yield Sample("Whole life cycle, over kube-scheduler", ended.value / bound, RATIO, _TENFOLD)


def _pod(number: int) -> core.Pod:
    pod = core.Pod()
    pod.metadata.name = f"job-{number}"
    container = pod.spec.containers.add(
        name="job", image="example", command=["/bin/true", f"--seed={number}"]
    )
    container.resources.requests["cpu"].string = "1"
    return pod


async def _rate_of_single_submits(home: Path, count: int) -> float:
    async with AsyncClient(home=home) as client:
        await client.submit_many(distinct_jobs(WARM_UP, "warm-up"))
        started, specs = time.perf_counter(), iter(distinct_jobs(count))

        async def submit_in_turn() -> None:
            for spec in specs:
                await client.submit(spec)

        async with anyio.create_task_group() as tasks:
            for _ in range(limits.KUBERNETES_CALLS_AT_ONCE):
                tasks.start_soon(submit_in_turn)
        await client.jobs(limit=1)
        return count / (time.perf_counter() - started)

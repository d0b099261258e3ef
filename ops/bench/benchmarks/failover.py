"""How long scheduling stops when the leader or a NATS server goes, with three servers and two schedulers.

The clock runs from the signal until a job that is submitted right after it has run.
"""

import time
from collections.abc import Iterator

from moorage import Client, JobSpec
from ops.bench.figures import Sample, Target
from ops.bench.options import Options
from ops.bench.workload import await_success
from ops.faults.cluster import Cluster, Member, replicated
from ops.faults.faults import frozen


def measure(options: Options) -> Iterator[Sample]:
    with replicated() as cluster, cluster.client() as client:
        for _ in range(options.repeats):
            leader = _settled(cluster, client).leading_scheduler()
            leader.ask_to_stop()
            yield Sample("planned handover", _until_a_job_has_run(client), "s", Target("<=", 0.5))
            leader.process.wait()
            leader.start()
            yield from _deaths("the leader", cluster, client, Target("<=", 3))
            yield from _deaths("the log's NATS server", cluster, client, Target("<=", 10))


def _deaths(victim: str, cluster: Cluster, client: Client, target: Target) -> Iterator[Sample]:
    def find() -> Member:
        _settled(cluster, client)
        return cluster.leading_scheduler() if victim == "the leader" else cluster.wait(cluster.log_leader)

    (member := find()).kill()
    yield Sample(f"kill -9 of {victim}", _until_a_job_has_run(client), "s", target)
    member.start()
    # As when its machine dies: no connection is closed.
    with frozen(find()):
        seconds = _until_a_job_has_run(client)
    yield Sample(f"silence of {victim}", seconds, "s", target)


def _settled(cluster: Cluster, client: Client) -> Cluster:
    cluster.await_whole()
    time.sleep(1)
    _until_a_job_has_run(client)
    return cluster


def _until_a_job_has_run(client: Client) -> float:
    started = time.perf_counter()
    await_success(client, client.submit(JobSpec(["true"])))
    return time.perf_counter() - started

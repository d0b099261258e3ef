"""The CPU that samples of 10,000 nodes and 100,000 running jobs cost the executor-api and the leader."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np

from moorage_core import limits
from moorage_core.admission import prepare
from moorage_core.leader import Leader
from moorage_core.load_reports import decode_samples, encode_samples
from moorage_core.policy.shipped import shipped
from moorage_core.state import State
from moorage_core.warmup import warm_up
from moorage_executor.sampling import Measured, Use
from moorage_executor_api.load_relay import Gathered
from moorage_platform.clock import now_us
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest
from moorage_wire.commands_pb2 import Command, FindIdleGpus
from moorage_wire.load_pb2 import LoadSamples
from ops.bench import large_cluster
from ops.bench.figures import Sample, Target, require
from ops.bench.options import Options
from ops.bench.stepping import add_nodes, timed_step

_JOBS_PER_NODE = 10
_BATCHES = round(limits.LOAD_SAMPLE_SECONDS / limits.PULSE_SECONDS)


def measure(options: Options) -> Iterator[Sample]:
    warm_up()
    leader = _running(options.size(10_000, quick=1_000) * options.scale)
    state, messages = leader.state, _one_for_each_node(leader.state)
    batches: list[bytes] = []

    def relay() -> None:
        batches.clear()
        for second in range(_BATCHES):
            gathered = Gathered()
            for node in range(second, state.nodes.size, _BATCHES):
                executor = state.nodes.executor_of(node)
                for message in messages[node]:
                    gathered.add(LoadSamples.FromString(message), executor.nodes, executor.number)
            batches.append(encode_samples(gathered.known(state)))

    def take() -> None:
        for batch in batches:
            leader.load.take(decode_samples(batch), now_us())

    def submit_later() -> None:
        leader.step([large_cluster.small_submission(state.next_job)], state.time_us + 1_000_000)

    for name, work in (("executor-api, less gRPC", relay), ("leader", take)):
        share = 100 * _cpu_seconds(work) / limits.LOAD_SAMPLE_SECONDS
        yield Sample(f"{name}: share of a core", share, "%", Target("<", 5 * options.scale))
    require(leader.load.sampled_rows().size == state.jobs.size, "Some jobs' samples were lost.")
    idle = Command(actor="admin", find_idle_gpus=FindIdleGpus())
    yield Sample("finding idle GPUs", 1e3 * _cpu_seconds(lambda: timed_step(leader, idle)), "ms")
    yield Sample("finding hot nodes", 1e3 * _cpu_seconds(lambda: leader.load.hot(now_us())), "ms")
    yield Sample("a step that prices all nodes, once a second", 1e3 * _cpu_seconds(submit_later), "ms")


def _running(nodes: int) -> Leader:
    leader, policy = Leader(State()), ApplyPolicyRequest(source=shipped("default") + "  - name: load\n")
    timed_step(leader, Command(actor="admin", apply_policy=policy), *large_cluster.queue_creations())
    add_nodes(leader.state, nodes)
    for _ in range(_JOBS_PER_NODE):
        spec = model.JobSpec(command=["work"], array=model.Array(count=nodes))
        timed_step(leader, Command(actor="user", submit=prepare([spec])))
    while leader.has_work(now_us()):
        timed_step(leader)
    return leader


def _one_for_each_node(state: State) -> list[list[bytes]]:
    """The worst case, in which every node has an executor that speaks for it alone."""
    random, jobs = np.random.default_rng(0), state.jobs
    own: list[dict[tuple[int, int], Use]] = [{} for _ in range(state.nodes.size)]
    for number, node in zip(jobs.number.tolist(), jobs.node.tolist(), strict=True):
        own[node][number, 1] = Use(random.random(), 1e9, 0)
    return [
        [one.SerializeToString() for one in Measured({node.name: Use(*random.random(3))}, uses).messages()]
        for node, uses in zip(state.nodes.described, own, strict=True)
    ]


def _cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return median(times)

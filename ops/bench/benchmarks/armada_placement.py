"""One round that places waiting jobs, beside the ScheduleMany benchmarks of Armada's node database.

On both sides the nodes are indexed and the jobs exist before the clock starts. Armada chooses nodes and binds
the jobs in a transaction, with no regard to fairness. Moorage also takes the jobs into its index, takes turns
by fair share, validates the plan, and encodes and applies the leases.
"""

import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

from moorage_core.admission import prepare
from moorage_core.decide.cancel import cancel
from moorage_core.decide.submit import submit
from moorage_core.draft import Draft
from moorage_core.leader import Leader
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_core.simulator.control_plane import register
from moorage_core.simulator.packing import stop_at_once
from moorage_core.state import State
from moorage_platform.clock import now_us
from moorage_wire import model_pb2 as model
from ops.bench import armada_peer
from ops.bench.figures import RATIO, Sample, Target, require
from ops.bench.options import Options
from ops.bench.stepping import timed_step

_CPU_NODE = {CPU: 32 * MILLI, MEMORY: 256 << 30}
_GPU_NODE = {CPU: 64 * MILLI, MEMORY: 1024 << 30, GPU: 8 * MILLI}
_SMALL_JOB = {CPU: "1", MEMORY: "4Gi"}
_GPU_JOB = {CPU: "8", MEMORY: "128Gi", GPU: "1"}
# As long as Go runs a benchmark.
_SECONDS = 1.0


class _Case(NamedTuple):
    nodes: int
    jobs: int
    placed: int
    nearly_full: bool = False
    # One node in the middle has GPUs, and the jobs want one.
    wants_gpu: bool = False

    def __str__(self) -> str:
        jobs = "one GPU job" if self.wants_gpu else f"{self.jobs:,} jobs"
        return f"{jobs} on {self.nodes:,} {'nearly full ' * self.nearly_full}node{'s' * (self.nodes > 1)}"


_CASES = {
    # Despite its name, it has one node.
    "10CpuNodes320SmallJobs": _Case(1, 320, 32),
    "100CpuNodes3200SmallJobs": _Case(100, 3200, 3200),
    "100CpuNodes6400SmallJobs": _Case(100, 6400, 3200),
    "1000CpuNodes32000SmallJobs": _Case(1000, 32_000, 32_000),
    "1000CpuNodes64000SmallJobs": _Case(1000, 64_000, 32_000),
    "100CpuNodes1CpuUnused": _Case(100, 100, 100, nearly_full=True),
    "1000CpuNodes1CpuUnused": _Case(1000, 1000, 1000, nearly_full=True),
    "10000CpuNodes1CpuUnused": _Case(10_000, 10_000, 10_000, nearly_full=True),
    "ResourceConstrained": _Case(1000, 1, 1, wants_gpu=True),
}


def measure(options: Options) -> Iterator[Sample]:
    tests = armada_peer.program(options, "nodedb.test")
    for _ in range(options.repeats):
        for name in options.size([*_CASES], quick=["100CpuNodes3200SmallJobs", "ResourceConstrained"]):
            ours = _round_seconds(_CASES[name])
            theirs = armada_peer.benchmark_seconds(tests, f"ScheduleMany{name}")
            yield Sample(f"{name}: Moorage", 1e3 * ours, "ms")
            yield Sample(f"{name}: Armada", 1e3 * theirs, "ms")
            yield Sample(f"Placing {_CASES[name]}, over Armada", theirs / ours, RATIO, Target(">=", 10))


def _round_seconds(case: _Case) -> float:
    leader = Leader(State())
    nodes = [model.Node(name=f"node-{number}", capacity=_CPU_NODE) for number in range(case.nodes)]
    if case.wants_gpu:
        nodes[case.nodes // 2] = model.Node(name="gpu", capacity=_GPU_NODE)
    timed_step(leader, register("cluster", nodes))
    if case.nearly_full:
        _place(leader, {CPU: "31"}, case.nodes)
    times, began = list[float](), time.perf_counter()
    while len(times) < 3 or time.perf_counter() - began < _SECONDS:
        first_job = leader.state.next_job
        seconds, placed = _place(leader, _GPU_JOB if case.wants_gpu else _SMALL_JOB, case.jobs)
        require(placed == case.placed, f"{placed} jobs were placed, and not {case.placed}.")
        times.append(seconds)
        _clear_away(leader, first_job)
    # The first has built the indexes.
    return statistics.mean(times[1:])


def _place(leader: Leader, resources: dict[str, str], count: int) -> tuple[float, int]:
    draft, placed = Draft(leader.state, now_us()), 0
    spec = model.JobSpec(
        command=["work"], array=model.Array(count=count), scheduling=model.Scheduling(resources=resources)
    )
    submit(draft, prepare([spec]), leader.policies.rules)
    started = time.perf_counter()
    while leader.has_work(leader.state.time_us):
        placed += leader.run_round(draft).placed
    draft.seal()
    return time.perf_counter() - started, placed


def _clear_away(leader: Leader, first_job: int) -> None:
    """As Armada's benchmark does by aborting its transaction."""
    draft, jobs = Draft(leader.state, now_us()), f"{first_job}-{leader.state.next_job - 1}"
    resume_from = 0
    while resume_from := cancel(draft, model.Selection(jobs=[jobs]), resume_from=resume_from).more_from:
        pass
    stop_at_once(draft)
    leader.run_round(draft)
    draft.seal()

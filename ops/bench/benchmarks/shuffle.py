"""What moves add to `dense` on openb, and how long a search for moves holds up the scheduler's loop.

The searches are on 10,000 nodes under the default policy, with every job movable. One is on a full cluster
with a backlog of every shape. In the other, half of the jobs have ended and a gang lacks 16 whole nodes.
"""

import time
from collections.abc import Iterator

import numpy as np

from moorage_core.admission import prepare
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node
from moorage_core.leader import Leader
from moorage_core.policy.rules import ACTIONS, SECOND_US
from moorage_core.shuffle.shuffler import moving_jobs
from moorage_core.simulator.packing import stop_at_once
from moorage_core.state import State
from moorage_core.warmup import warm_up
from moorage_platform.clock import now_us
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command
from ops.bench import large_cluster
from ops.bench.figures import Sample, Target, require
from ops.bench.options import Options
from ops.bench.simulating import packings
from ops.bench.stepping import add_nodes, timed_step


def measure(options: Options) -> Iterator[Sample]:
    warm_up()
    for _ in range(options.repeats):
        yield from _searches(options.size(10_000, quick=1_000) * options.scale)
    flags = "--policy=dense", "--movable", f"--runs={options.size(3, quick=1)}"
    result = packings(options, ["default"], *flags)["default"]
    for arrived in (100, 130):
        allocated = result[f"gpu_allocated_pct_at_{arrived}"]
        yield Sample(f"openb, {arrived}% arrived: GPUs allocated", allocated, "%", Target(">=", 96.4))
    yield Sample("openb: moves", result["moves"])


def _searches(nodes: int) -> Iterator[Sample]:
    leader = Leader(State(), stopwatch=time.perf_counter)
    state, shapes = leader.state, large_cluster.shapes()
    for scheduling in shapes:
        scheduling.movable = True
    add_nodes(state, nodes)
    specs = [
        model.JobSpec(command=["work"], scheduling=one, array=model.Array(count=nodes // 100))
        for one in shapes
    ]
    for _ in range(10):
        timed_step(leader, Command(actor="user", submit=prepare(specs)))
    yield Sample("jobs running", int(holds_node(state.jobs.state).sum()))
    yield Sample("full: search", _search_ms(leader, hours=1), "ms")

    ending = np.random.default_rng(0).random(state.jobs.size) < 0.5
    numbers = state.jobs.number[ending | (state.jobs.state == model.QUEUED)]
    for some in np.array_split(numbers, numbers.size // 20_000 + 1):
        timed_step(leader, Command(actor="user", cancel=model.Selection(jobs=map(str, some))))
    draft = Draft(state, state.time_us)
    stop_at_once(draft)
    draft.seal()
    whole = int(((state.nodes.gpus() == 8) & (state.nodes.device_used.sum(axis=1) == 0)).sum())
    gang = model.Scheduling(resources={"gpu": "8"}, gang_size=whole + 16)
    timed_step(
        leader, Command(actor="user", submit=prepare([model.JobSpec(command=["work"], scheduling=gang)]))
    )
    yield Sample("16 nodes freed for a gang: search", _search_ms(leader, hours=2), "ms")
    require(moving_jobs(state), "Nothing was moved for the gang.")
    yield Sample("16 nodes freed for a gang: moves", moving_jobs(state))


def _search_ms(leader: Leader, hours: int) -> float:
    ran = leader.step([], now_us() + hours * 3600 * SECOND_US).round
    assert ran
    return 1e3 * ran.action_seconds[ACTIONS.index("shuffle")]

"""The optimise action: its time for 10,000 tasks on 10,000 nodes, and its cost against the greedy plan.

Each task reads about three chunks that lie on popular nodes, and there is hardly more room than tasks.
The budget is 500 ms, so that the flow takes in every task. The time is that of the whole round: the greedy
walk, the flow, validation and `apply`. The cost is the bytes read from other nodes, each weighted by its
distance.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column
from moorage_core.leader import Leader
from moorage_core.warmup import warm_up
from moorage_platform.clock import now_us
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command, Report
from moorage_wire.executor_pb2 import Reports
from ops.bench import data_workloads as data
from ops.bench.figures import Sample, Target, require
from ops.bench.options import Options
from ops.bench.stepping import Timed, timed_step

_POLICY = """
actions: allocate{}
tiers: [{{plugins: [{{name: binpack}}]}}]
"""
_WITH_FLOW = ", optimise\nconfigurations: [{name: optimise, arguments: {budget: 500ms}}]"


class _Case(NamedTuple):
    nodes: int
    cpus: int
    # How many tasks ask for 1 CPU, for 2, and so on.
    tasks: tuple[int, ...]
    # Tasks of 1 CPU that read nothing, and go first.
    plain: int = 0
    skew: float = 0.5


_CONTENDED = {
    "full": _Case(1000, 1, (1000,)),
    "three quarters full": _Case(250, 4, (750,)),
    "very skewed": _Case(250, 4, (900,), skew=1.0),
    "half read nothing": _Case(250, 4, (500,), plain=500),
    "three shapes": _Case(150, 8, (300, 200, 100)),
}


def measure(options: Options) -> Iterator[Sample]:
    warm_up()
    size = options.size(10_000, quick=1_000)
    for seed in range(options.repeats):
        (_, greedy), (step, flow) = (_run(_Case(size, 1, (size,)), seed, on) for on in (False, True))
        yield Sample(f"{size} tasks on {size} nodes: round", step.round_seconds, "s", Target("<", 0.5))
        yield Sample(
            f"{size} tasks on {size} nodes: cost over greedy's", flow / greedy, target=Target("<", 1)
        )
        for name, case in _CONTENDED.items():
            (_, greedy), (step, flow) = (_run(case, seed, on) for on in (False, True))
            yield Sample(f"{name}: cost over greedy's", flow / greedy, target=Target("<=", 1, guarantee=True))
            yield Sample(f"{name}: round", 1e3 * step.round_seconds, "ms")


def _run(case: _Case, seed: int, optimise: bool) -> tuple[Timed, float]:
    random, count = np.random.default_rng(seed), sum(case.tasks)
    leader = data.fleet(case.nodes, case.cpus, per_rack=40, policy=_POLICY.format(_WITH_FLOW * optimise))
    holders, sizes = data.skewed_chunks(random, case.nodes, 3 * count, case.skew)
    _produce(leader, holders.reshape(count, 3), sizes.reshape(count, 3))
    # A producer for each task, or sharing out would already have removed most of the contention.
    cpus = random.permutation(np.repeat(1 + np.arange(len(case.tasks)), case.tasks))
    specs = [data.reader("", held=True) for _ in range(case.plain)]
    for task in range(count):
        specs.append(data.reader("", cpus[task], held=True))
        specs[-1].after.add(condition=model.AFTER_OUTPUT, job=str(task + 1))
    timed_step(leader, data.submission(specs))
    while leader.has_work(now_us()):
        timed_step(leader)
    release = api.ChangeJobsRequest(selection=model.Selection(job_set="all"), hold=False)
    step, state = timed_step(leader, Command(actor="bench", change_jobs=release)), leader.state
    require(step.placed == len(specs), "Not every task started in one round.")
    rows, holders, sizes = data.inputs_of(state)
    return step, data.traffic(state, state.jobs.node[rows], holders, sizes)[1]


def _produce(leader: Leader, holders: Column, sizes: Column) -> None:
    """An array whose tasks each declare a row of chunks."""
    count, executor = len(holders), leader.state.nodes.executors["fleet"]
    timed_step(leader, data.submission([data.reader("", tasks=count)]))
    ones, zeros = [1] * count, [0] * count
    reports = Reports(job=range(1, count + 1), attempt=ones, started_us=ones, ended_us=ones, exit_code=zeros)
    reports.cause.extend([model.CAUSE_EXITED] * count)
    for task in range(count):
        reports.chunks[task].chunks.extend(data.chunks(holders[task], sizes[task]))
    report = Report(executor=executor.name, session=executor.session, reports=reports)
    timed_step(leader, Command(actor="bench", report=report))

"""The scheduler's core in process, with 10,000 nodes, 1,000,000 queued jobs, 100 queues and 200 shapes.

A step is `Leader.step`: deciding, the round, validation, `apply` and encoding, but not the write to NATS.
Each repeat has a fresh process, whose growth in resident memory is thus all the scheduler's: jobs, names,
keys, nodes and every index.
"""

import itertools
import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from moorage_core import columns
from moorage_core.jobs import holds_node
from moorage_core.leader import Leader
from moorage_core.policy.shipped import shipped
from moorage_core.state import State
from moorage_core.warmup import warm_up
from moorage_platform.clock import now_us
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest
from moorage_wire.commands_pb2 import Command, Report
from moorage_wire.executor_pb2 import Reports
from ops.bench import large_cluster
from ops.bench.figures import Sample, Target, require
from ops.bench.large_cluster import QUEUES
from ops.bench.options import Options
from ops.bench.stepping import Timed, add_nodes, timed_step

_QUEUED_PER_NODE = 100
# Submitted after the fill to replace the jobs that it placed, which are fewer than this.
_SPARE_PER_NODE = 25
_SINGLE_STEPS = 1000


def measure(options: Options) -> Iterator[Sample]:
    return measure_under("default", options)


def measure_under(policy: str, options: Options) -> Iterator[Sample]:
    nodes = options.size(10_000, quick=1_000) * options.scale
    with tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder:
        files = _write_submissions(Path(folder), nodes)
        for _ in range(options.repeats):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                yield from fresh.submit(_repeat, files, nodes, policy).result()


def _write_submissions(folder: Path, nodes: int) -> list[Path]:
    """Preparing them is the api's work. In files, they take none of the scheduler's memory."""
    submissions = large_cluster.submissions(nodes * _QUEUED_PER_NODE // len(QUEUES))
    files: list[Path] = []
    jobs = 0
    while jobs < nodes * (_QUEUED_PER_NODE + _SPARE_PER_NODE):
        command = next(submissions)
        jobs += columns.Submitted.of(command.submit).size.size
        files.append(folder / str(len(files)))
        files[-1].write_bytes(command.SerializeToString())
    return files


def _repeat(files: list[Path], nodes: int, policy: str) -> list[Sample]:
    warm_up()
    resident_before = psutil.Process().memory_info().rss
    leader = Leader(State(), stopwatch=time.perf_counter)
    state, submissions = leader.state, (Command.FromString(file.read_bytes()) for file in files)

    def replenish() -> None:
        while _queued(state) < nodes * _QUEUED_PER_NODE:
            timed_step(leader, next(submissions))

    timed_step(leader, Command(actor="admin", apply_policy=ApplyPolicyRequest(source=shipped(policy))))
    timed_step(leader, *large_cluster.queue_creations())
    replenish()
    add_nodes(state, nodes)
    fill = []
    while leader.has_work(now_us()):
        fill.append(timed_step(leader))
    placed = sum(step.placed for step in fill)
    replenish()
    queued = _queued(state)

    ends = list(itertools.islice((step for step in _end_jobs(leader) if step.placed == 1), _SINGLE_STEPS))
    require(len(ends) == _SINGLE_STEPS, "Too few ends were followed by exactly one placement.")
    submits = [
        timed_step(leader, large_cluster.small_submission(n)) for n in range(len(QUEUES) + _SINGLE_STEPS)
    ]
    require(all(step.placed == 1 for step in submits), "A job that fits was not placed as it was admitted.")
    grown = psutil.Process().memory_info().rss - resident_before
    return [
        Sample("nodes", state.nodes.size),
        Sample("jobs placed by the fill", placed),
        Sample("jobs queued once full", queued),
        Sample("placements", placed / sum(step.seconds for step in fill), "/s", Target(">=", 250_000)),
        *_times("one ends, one is placed", ends),
        *_times("one is submitted and placed", submits[len(QUEUES) :]),
        *_times("the same, new to its queue", submits[: len(QUEUES)]),
        Sample("memory per job", grown / state.jobs.size, "bytes", Target("<=", 200)),
    ]


def _queued(state: State) -> int:
    return int(state.queues.jobs[:, model.QUEUED].sum())


def _end_jobs(leader: Leader) -> Iterator[Timed]:
    """Each step ends one running job, chosen at random."""
    state = leader.state
    rows = np.flatnonzero(holds_node(state.jobs.state))
    for index in random.Random(0).sample(range(rows.size), min(rows.size, 20 * _SINGLE_STEPS)):
        row, now = rows[index], now_us()
        executor = state.nodes.executor_of(state.jobs.node[row])
        reports = Reports(
            job=[state.jobs.number[row]],
            attempt=[state.jobs.attempt[row]],
            started_us=[now],
            ended_us=[now],
            cause=[model.CAUSE_EXITED],
            exit_code=[0],
        )
        report = Report(executor=executor.name, session=executor.session, reports=reports)
        yield timed_step(leader, Command(actor=f"executor:{executor.name}", report=report))


def _times(case: str, steps: list[Timed]) -> Iterator[Sample]:
    for part, seconds, target in (
        ("round", [step.round_seconds for step in steps], Target("<=", 1)),
        ("step", [step.seconds for step in steps], None),
    ):
        yield Sample(f"{case}: {part}", 1e3 * float(np.median(seconds)), "ms", target)
        yield Sample(f"{case}: {part}, p99", 1e3 * float(np.percentile(seconds, 99)), "ms")

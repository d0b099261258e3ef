"""Whole workloads with fair share, gangs and preemption, in `moorage simulate` and in Armada's simulator.

Each is timed as a whole process that writes out every job's fate. Moorage has its default policy, and runs a
round at every instant at which something happens. Armada runs one every 10 s, unless nothing has changed.
"""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from ops.bench import armada_peer
from ops.bench.figures import RATIO, Sample, Target, require
from ops.bench.options import Options
from ops.bench.shared_workloads import WORKLOADS, Runs, Size, Workload, misallocation
from ops.bench.simulating import simulation_output


def measure(options: Options) -> Iterator[Sample]:
    """It takes minutes, and decides alike every time, so it is not repeated."""
    simulator, scale = armada_peer.program(options, "simulator"), options.size(1.0, quick=0.1) * options.scale
    with tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder:
        # Fills the cache of compiled kernels.
        _simulate(WORKLOADS[0](0.01, random.Random(0)), Path(folder))
        for make in WORKLOADS:
            name, workload = make.__name__, make(scale, random.Random(1))
            ours = _simulate(workload, Path(folder))
            theirs = armada_peer.simulate(simulator, workload, Path(folder))
            yield Sample(f"{name}: jobs", workload.jobs())
            for side, (seconds, runs) in (("Moorage", ours), ("Armada", theirs)):
                require(runs.succeeded.sum() == workload.jobs(), f"{side} did not finish all of {name}.")
                yield Sample(f"{name}, {side}: time", seconds, "s")
                yield Sample(f"{name}, {side}: last end", runs.end.max() / 3600, "h")
                yield Sample(f"{name}, {side}: mean end", runs.end[runs.succeeded].mean() / 3600, "h")
                yield Sample(f"{name}, {side}: preemptions", int((~runs.succeeded).sum()))
                work = (runs.end - runs.start) * runs.amount
                yield Sample(
                    f"{name}, {side}: work lost", 100 * work[~runs.succeeded].sum() / work.sum(), "%"
                )
                yield Sample(
                    f"{name}, {side}: short of fair shares", 100 * misallocation(workload, runs), "%"
                )
            yield Sample(f"Simulating {name}, over Armada", theirs[0] / ours[0], RATIO, Target(">=", 10))


def write_scenario(workload: Workload, folder: Path) -> Path:
    jobs = [
        {
            "name": f"batch-{number}",
            "queue": batch.queue,
            "class": batch.priority_class,
            "count": batch.number,
            "members": batch.members,
            **{key: f"{getattr(batch, key)}s" for key in ("at", "every", "run")},
            **_resources(batch.size),
        }
        for number, batch in enumerate(workload.batches)
    ]
    nodes = [{"count": workload.nodes, "executor": "cluster", **_resources(workload.node)}]
    queues = [{"name": name, "weight": weight} for name, weight in workload.weights.items()]
    path = folder / "scenario.yaml"
    path.write_text(yaml.safe_dump({"nodes": nodes, "queues": queues, "jobs": jobs}))
    return path


def _simulate(workload: Workload, folder: Path) -> tuple[float, Runs]:
    scenario, started = write_scenario(workload, folder), time.perf_counter()
    output = simulation_output(scenario, "--jobs")
    seconds = time.perf_counter() - started
    amounts = {f"batch-{number}": batch.size.amount for number, batch in enumerate(workload.batches)}
    rows = [
        (job["queue"], amounts[job["name"]], one["started_s"], one["ended_s"], one["reason"] != "preempted")
        for job in json.loads(output)["job_list"]
        for one in job["attempts"]
    ]
    return seconds, Runs(*map(np.array, zip(*rows, strict=True)))


def _resources(size: Size) -> dict[str, object]:
    return {"cpu": size.cpus, "memory": f"{size.memory_gib}Gi", "gpus": size.gpus}

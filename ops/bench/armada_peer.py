"""Runs Armada's simulator and the benchmarks of its node database."""

import json
import re
import subprocess
import time
from pathlib import Path

import numpy as np
from arro3.io import read_parquet

from ops.bench.figures import Skipped, require
from ops.bench.options import Options
from ops.bench.shared_workloads import CLASSES, Batch, Runs, Size, Workload

_GPU = "nvidia.com/gpu"
_UNLIMITED = 2**31
_PATIENCE_SECONDS = 1800
# Those of a production scheduler, without its limits on the rate of starts.
_SETTINGS = {
    "supportedResourceTypes": [
        {"name": name, "resolution": step} for name, step in (("memory", "1"), ("cpu", "1m"), (_GPU, "1"))
    ],
    "indexedResources": [
        {"name": name, "resolution": step} for name, step in ((_GPU, "1"), ("cpu", "1"), ("memory", "1Gi"))
    ],
    "dominantResourceFairnessResourcesToConsider": ["cpu", "memory", _GPU],
    "priorityClasses": {
        name: {"priority": 1000 + priority, "preemptible": preemptible}
        for name, (priority, preemptible) in CLASSES.items()
    },
    "defaultPriorityClassName": "default",
    "protectedFractionOfFairShare": 1.0,
    "maxQueueLookback": 100_000,
    "maximumSchedulingRate": "+inf",
    "maximumSchedulingBurst": _UNLIMITED,
    "maximumPerQueueSchedulingRate": "+inf",
    "maximumPerQueueSchedulingBurst": _UNLIMITED,
}


def program(options: Options, name: str) -> Path:
    if not (options.armada and (options.armada / name).exists()):
        raise Skipped(f"it needs Armada's `{name}`. Give its folder with --armada.")
    return options.armada / name


def benchmark_seconds(tests: Path, name: str) -> float:
    """For one turn of the Go benchmark's loop."""
    output = _run(tests, "-test.run=^$", f"-test.bench=^Benchmark{name}$")
    [nanoseconds] = re.findall(r"([\d.]+) ns/op", output)
    return float(nanoseconds) / 1e9


def simulate(simulator: Path, workload: Workload, folder: Path) -> tuple[float, Runs]:
    """With the seconds that the whole process took. Rounds are 10 s apart, and idle ones are skipped."""
    nodes = {"number": workload.nodes, "totalResources": {"resources": _resources(workload.node)}}
    queues = [
        {
            "name": queue,
            "weight": weight,
            "jobTemplates": [
                _template(number, batch)
                for number, batch in enumerate(workload.batches)
                if batch.queue == queue
            ],
        }
        for queue, weight in workload.weights.items()
    ]
    inputs = {
        "clusters": {"clusters": [{"name": "cluster", "pool": "default", "nodeTemplates": [nodes]}]},
        "workloads": {"randomSeed": 1, "queues": queues},
        "config": _SETTINGS,
    }
    for name, document in inputs.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    flags, output = [f"--{name}={folder / name}.json" for name in inputs], folder / "output"
    started = time.perf_counter()
    _run(simulator, *flags, "--enableFastForward", f"--outputDir={output}", "--overwriteOutputDir")
    seconds = time.perf_counter() - started
    table = read_parquet(output / "jobs.parquet").read_all()
    queue, amount, start, end, state = (
        np.array(table[name].to_pylist())
        for name in (
            "queue",
            "gpu" if workload.node.gpus else "cpu",
            "scheduled_time",
            "finished_time",
            "state",
        )
    )
    return seconds, Runs(queue, amount, start, end, state == "SUCCEEDED")


def _template(number: int, batch: Batch) -> dict[str, object]:
    template = {
        "id": f"batch-{number}",
        "jobSet": f"batch-{number}",
        "number": batch.members * (1 if batch.every else batch.number),
        "priorityClassName": batch.priority_class,
        "requirements": {"resourceRequirements": {"requests": _resources(batch.size)}},
        "earliestSubmitTime": {"seconds": batch.at},
        "runtimeDistribution": {"minimum": {"seconds": batch.run}},
        "gangCardinality": batch.members if batch.members > 1 else 0,
    }
    return template | (
        {"repeat": {"numTimes": batch.number, "period": {"seconds": batch.every}}} if batch.every else {}
    )


def _resources(size: Size) -> dict[str, str]:
    return {"cpu": str(size.cpus), "memory": f"{size.memory_gib}Gi", _GPU: str(size.gpus)}


def _run(*command: Path | str) -> str:
    # The simulator never ends if a job never starts.
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=_PATIENCE_SECONDS)
    require(done.returncode == 0, f"{command[0]} failed: {done.stderr[:500]}{done.stdout[-500:]}")
    return done.stdout

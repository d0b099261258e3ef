"""Runs `moorage simulate` as a user does, on the public traces."""

import json
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ops.bench.figures import Skipped, require
from ops.bench.options import Options

# For each log: the mean bounded slowdown of EASY as published with "Improving Backfilling by using Machine
# Learning to predict Running Times" (SC 2015), and of first come, first served by an independent simulator.
SWF_LOGS = {"KTH-SP2": (92.58, 6814.97), "SDSC-SP2": (87.87, 13823.53)}
_OPENB_ORIGIN = "cluster-trace-gpu-v2023/csv in GitHub's alibaba/clusterdata"


def swf_log(options: Options, name: str) -> Path:
    origin = f"experiments/data/{name}/simulations/res_easy_backfill_scheduler_None_None.swf.gz"
    return trace(options, f"swf/{name}.easy.swf.gz", f"{origin} in GitHub's algo74/predictsim, at 87ac94b1")


def trace(options: Options, name: str, origin: str) -> Path:
    if not (path := options.traces / name).exists():
        raise Skipped(f"there is no {path}. Copy it from {origin}, or give --traces.")
    return path


def simulate(*arguments: object) -> Any:
    return json.loads(simulation_output(*arguments))


def simulation_output(*arguments: object) -> str:
    command = [sys.executable, "-m", "moorage_cli", "simulate", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    require(done.returncode == 0, f"`moorage simulate` failed: {done.stderr}")
    return done.stdout


def packings(options: Options, pod_lists: Iterable[str], *flags: str) -> dict[str, Any]:
    """For each of openb's pod lists, the medians of ten seeds. They are run side by side."""
    nodes = trace(options, "openb/openb_node_list_gpu_node.csv", _OPENB_ORIGIN)
    flags = "--inflate=1.3", f"--runs={options.size(10, quick=1)}", f"--openb-nodes={nodes}", *flags
    files = {
        name: trace(options, f"openb/openb_pod_list_{name}.csv{'.gz' * (name != 'default')}", _OPENB_ORIGIN)
        for name in pod_lists
    }
    with ThreadPoolExecutor(len(files)) as threads:
        results = threads.map(lambda file: simulate("--openb-pods", file, *flags), files.values())
        return dict(zip(files, results, strict=True))

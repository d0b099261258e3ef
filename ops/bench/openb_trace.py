"""Alibaba's 2023 GPU trace (Weng et al., USENIX ATC 2023), read with none of Moorage's parsers."""

import csv
from pathlib import Path
from typing import NamedTuple

POD_LIST = Path("openb", "openb_pod_list_default.csv")
NODE_LIST = Path("openb", "openb_node_list_all_node.csv")

# In the log's units: millicores, bytes and thousandths of a GPU.
Amounts = dict[str, int]


class Pod(NamedTuple):
    name: str
    requests: Amounts
    arrival_seconds: int
    run_seconds: int


def read_pods(traces: Path) -> list[Pod]:
    """In order of arrival. A pod that was never scheduled runs for as long as it existed."""
    pods = [
        Pod(
            row["name"],
            _amounts(row, gpu_milli=int(row["num_gpu"]) * int(row["gpu_milli"])),
            int(row["creation_time"]),
            int(row["deletion_time"]) - int(row["scheduled_time"] or row["creation_time"]),
        )
        for row in _rows(traces / POD_LIST)
    ]
    return sorted(pods, key=lambda pod: pod.arrival_seconds)


def read_capacities(traces: Path) -> dict[str, Amounts]:
    return {row["sn"]: _amounts(row, gpu_milli=1000 * int(row["gpu"])) for row in _rows(traces / NODE_LIST)}


def _amounts(row: dict[str, str], gpu_milli: int) -> Amounts:
    return {"cpu": int(row["cpu_milli"]), "memory": int(row["memory_mib"]) << 20, "gpu": gpu_milli}


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))

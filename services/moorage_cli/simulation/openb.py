"""Reads node and pod lists in the layout of Alibaba's 2023 GPU trace (Weng et al., USENIX ATC 2023)."""

from functools import cache
from pathlib import Path

from moorage_cli.simulation.source import Source
from moorage_cli.terminal import counted
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_core.resources import MODEL_LABEL
from moorage_core.simulator.workload import NEVER, Arrival, Kind, Workload
from moorage_executor.nodes_file import read_nodes_file
from moorage_executor.offers import Offer
from moorage_platform.data_files import Row, read_rows
from moorage_wire import model_pb2 as model

_SIZES = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
_TIMES = ("creation_time", "deletion_time")
_LATEST_SECONDS = 10**10


def read_openb(nodes_file: Path, pods_file: Path, timed: bool) -> Source:
    """Unless they are `timed`, the pods are for packing: they come at 0 and stay."""
    nodes = [Offer({}, {}, {}).node(*listed) for listed in read_nodes_file(nodes_file)]
    arrivals = []
    for row in read_rows(pods_file, _SIZES, optional=("gpu_spec", *_TIMES, "scheduled_time")):
        at_us, run_us = _times(row) if timed else (0, NEVER)
        arrivals.append(Arrival(at_us, _pod(row), run_us, row.text("name")))
    if not arrivals:
        raise InvalidInput(f"{pods_file} lists no pods. Add a line for each.")
    used = sum(timed or GPU in node.capacity for node in nodes)
    notes = [f"Left out {counted(len(nodes) - used, 'node')} without GPUs."] if used < len(nodes) else []
    return Source(f"{pods_file.name} on {counted(used, 'node')}", Workload({"openb": nodes}, arrivals), notes)


def _times(row: Row) -> tuple[int, int]:
    if not row.cells.keys() >= set(_TIMES):
        raise row.refusal(f"a replay needs {' and '.join(_TIMES)}. Add them, or pack with --inflate 1.3.")
    # A pod that was never scheduled runs for as long as it existed.
    beginning = "scheduled_time" if row.text("scheduled_time") else "creation_time"
    created, deleted, began = (row.number(column, _LATEST_SECONDS) for column in (*_TIMES, beginning))
    if deleted < began:
        raise row.refusal(f"deletion_time is before {beginning}. Correct one of them.")
    return round(created * SECOND_US), round((deleted - began) * SECOND_US)


def _pod(row: Row) -> Kind:
    devices, each = row.whole("num_gpu", limits.GPUS_PER_NODE), row.whole("gpu_milli", MILLI)
    cpu, memory = row.whole("cpu_milli"), row.whole("memory_mib", limits.AMOUNT // limits.MIB)
    try:
        # Only one device can be shared.
        return _kind(cpu, memory, each if devices == 1 else devices * MILLI, row.text("gpu_spec").lower())
    except InvalidInput as error:
        raise row.refusal(str(error)) from None


@cache
def _kind(cpu_milli: int, memory_mib: int, gpu_milli: int, models: str) -> Kind:
    terms = model.Scheduling(
        resources={CPU: f"{cpu_milli}m", MEMORY: f"{memory_mib}Mi", GPU: f"{gpu_milli}m"}
    )
    if models:
        terms.selectors.add(key=MODEL_LABEL, values=[name.strip() for name in models.split("|")])
    return Kind("openb", terms)

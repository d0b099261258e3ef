"""Reads a CSV list of nodes, in the layout of Alibaba's openb trace."""

from pathlib import Path
from typing import NamedTuple

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_text
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_executor.offers import check_gpu_count
from moorage_platform.data_files import Row, read_rows


class ListedNode(NamedTuple):
    name: str
    capacity: dict[str, int]
    gpu_model: str


def read_nodes_file(path: Path) -> list[ListedNode]:
    nodes: dict[str, ListedNode] = {}
    for row in read_rows(path, ("sn", "cpu_milli", "memory_mib", "gpu"), optional=("model",)):
        node = _node(row)
        if nodes.setdefault(node.name, node) is not node:
            raise row.refusal(f"{quoted(node.name)} is listed twice. Give each node its own sn.")
    if not 0 < len(nodes) <= limits.NODES_PER_EXECUTOR:
        raise InvalidInput(f"{path} lists {len(nodes):,} nodes. List 1 to {limits.NODES_PER_EXECUTOR:,}.")
    return list(nodes.values())


def _node(row: Row) -> ListedNode:
    name = row.name("sn")
    capacity = {
        CPU: row.whole("cpu_milli"),
        MEMORY: row.whole("memory_mib", limits.AMOUNT // limits.MIB) * limits.MIB,
        GPU: check_gpu_count(row.whole("gpu"), f"{row.place}, gpu") * MILLI,
    }
    model = row.text("model").lower() if capacity[GPU] else ""
    check_text(model, f"{row.place}, model")
    return ListedNode(name, capacity, model)

"""Executors, their nodes, and what is booked on each node and device."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from moorage_core.columns import U8, Column
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_core.table import Interned, Table, add_rows
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

BUILT_IN_RESOURCES = (CPU, MEMORY, GPU)
GPU_COLUMN = BUILT_IN_RESOURCES.index(GPU)


@dataclass
class Executor:
    number: int
    name: str
    state: log.ExecutorState = log.EXECUTOR_LOST
    session: int = 0
    instance: str = ""
    simulated: bool = False
    # Every node that it ever offered, by name.
    nodes: dict[str, int] = field(default_factory=dict)

    def as_change(self) -> log.ExecutorChanged:
        return log.ExecutorChanged(
            executor=self.name,
            state=self.state,
            session=self.session,
            instance=self.instance,
            simulated=self.simulated,
        )


class Nodes(Table):
    COLUMNS: ClassVar = {
        "executor": "i4",
        "offered": "?",
        "usable": "?",
        "runs_images": "?",
        "jobs": "i8",
        "changed": "i8",
    }
    MATRICES: ClassVar = {
        "capacity": ("i8", len(BUILT_IN_RESOURCES)),
        "used": ("i8", len(BUILT_IN_RESOURCES)),
        "device_used": ("i8", 1),
    }
    executor: Column
    offered: Column
    # Offered by a ready executor.
    usable: Column
    runs_images: Column
    jobs: Column
    # The value of `bookings` when its bookings last changed.
    changed: Column
    capacity: Column  # [node, resource]
    used: Column  # [node, resource]
    device_used: Column  # [node, device], in thousandths

    def __init__(self) -> None:
        super().__init__()
        self.described: list[model.Node] = []
        self.executors: dict[str, Executor] = {}
        self.executor_names: list[str] = []
        self.labelled: defaultdict[str, defaultdict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        self.tainted: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        # Counts that let derived indexes see what is stale.
        self.layouts = 0
        self.bookings = 0

    def executor_of(self, node: int) -> Executor:
        return self.executors[self.executor_names[self.executor[node]]]

    def change_executor(self, change: log.ExecutorChanged, resources: Interned[str]) -> None:
        if change.executor not in self.executors:
            self.executors[change.executor] = Executor(len(self.executors), change.executor)
            self.executor_names.append(change.executor)
        executor = self.executors[change.executor]
        if change.nodes or change.state != executor.state:
            self.layouts += 1
        executor.state, executor.session = change.state, change.session
        executor.instance, executor.simulated = change.instance, change.simulated

        self.extend(max(0, max((entry.number + 1 for entry in change.nodes), default=0) - self.size))
        self.described += [model.Node() for _ in range(self.size - len(self.described))]
        for entry in change.nodes:
            executor.nodes[entry.node.name] = entry.number
            self.executor[entry.number] = executor.number
            self.offered[entry.number] = not entry.removed
            self._describe(entry.number, entry.node, resources)
        own = list(executor.nodes.values())
        self.usable[own] = self.offered[own] & (executor.state == log.EXECUTOR_READY)

    def _describe(self, number: int, node: model.Node, resources: Interned[str]) -> None:
        described = self.described[number]
        for key, value in described.labels.items():
            self.labelled[key][value].discard(number)
        for taint in described.taints.items():
            self.tainted[taint].discard(number)
        # A copy, so that the commit that it came in can be freed.
        described.CopyFrom(node)
        for key, value in node.labels.items():
            self.labelled[key][value].add(number)
        for taint in node.taints.items():
            self.tainted[taint].add(number)
        self.runs_images[number] = node.runs_images
        self.capacity[number] = [node.capacity.get(name, 0) for name in resources.keys]
        self.widen("device_used", node.capacity.get(GPU, 0) // MILLI)

    def book(self, nodes: Column, requests: Column, devices: Column, sign: int) -> None:
        add_rows(self.used, nodes, requests * sign)
        np.add.at(self.jobs, nodes, sign)
        if devices.any():
            job, device, share = device_shares(devices, requests, self.device_used.shape[1])
            cells = nodes[job].astype(np.int64) * self.device_used.shape[1] + device
            np.add.at(self.device_used.reshape(-1), cells, share * sign)
        self.bookings += 1
        self.changed[nodes] = self.bookings

    def gpus(self, nodes: Column | slice = slice(None)) -> Column:
        return self.capacity[nodes, GPU_COLUMN] // MILLI


def device_shares(devices: Column, requests: Column, width: int) -> tuple[Column, Column, Column]:
    """For each booked device: the index of its job, its place on the node, and the thousandths booked."""
    octets = np.ascontiguousarray(devices, U8).view(np.uint8).reshape(-1, 8)
    job, device = np.unpackbits(octets, axis=1, count=width, bitorder="little").nonzero()
    return job, device, np.minimum(requests[job, GPU_COLUMN], MILLI)

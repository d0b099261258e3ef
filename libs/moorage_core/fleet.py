"""Executors, their nodes, and what is booked on each node and device."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from moorage_core.columns import U8, Column
from moorage_core.quantities import GPU, MILLI
from moorage_core.resources import (
    BUILT_IN,
    CLUSTER_LABEL,
    DEFAULT_POOL,
    GPU_COLUMN,
    JOBS_COLUMN,
    MODEL_LABEL,
    POOL_LABEL,
    RACK_LABEL,
    Resources,
)
from moorage_core.table import Interned, Table, add_rows
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.health_pb2 import HEALTH_QUARANTINED, Case

NO_RACK = -1


@dataclass
class Executor:
    number: int
    name: str
    state: log.ExecutorState = log.EXECUTOR_LOST
    session: int = 0
    instance: str = ""
    simulated: bool = False
    hello_us: int = 0
    loss_seconds: int = 0
    cordon: model.Cordon = model.CORDON_NONE
    # Every node that it ever offered, by name.
    nodes: dict[str, int] = field(default_factory=dict)

    def as_change(self) -> log.ExecutorChanged:
        return log.ExecutorChanged(
            executor=self.name,
            state=self.state,
            session=self.session,
            instance=self.instance,
            simulated=self.simulated,
            hello_us=self.hello_us,
            loss_seconds=self.loss_seconds,
        )


class Nodes(Table):
    COLUMNS: ClassVar = {
        "executor": "i4",
        "offered": "?",
        "usable": "?",
        "cordon": "u1",
        "closed": "?",
        "quarantined": "?",
        "slots": "i8",
        "open": "?",
        "runs_images": "?",
        "runs_pods": "?",
        "needs_image": "?",
        "whole_gpus": "?",
        "pool": "i4",
        "gpu_model": "i4",
        "rack": "i4",
        "cluster": "i4",
    }
    MATRICES: ClassVar = {
        "capacity": ("i8", len(BUILT_IN)),
        "used": ("i8", len(BUILT_IN)),
        "device_used": ("i8", 1),
    }
    executor: Column
    offered: Column
    # Offered by a ready executor.
    usable: Column
    # Its own, apart from its executor's.
    cordon: Column
    # By its executor.
    closed: Column
    quarantined: Column
    # While it is being tried, the most jobs that it may hold; otherwise 0.
    slots: Column
    # Usable, not closed, not in quarantine, and under no cordon.
    open: Column
    runs_images: Column
    runs_pods: Column
    needs_image: Column
    whole_gpus: Column
    pool: Column
    gpu_model: Column
    # Racks of one name in two clusters are two racks. Unlabelled hosts make one cluster, and
    # the nodes of each Kubernetes executor another.
    rack: Column
    cluster: Column
    capacity: Column  # [node, resource]
    used: Column  # [node, resource]
    device_used: Column  # [node, device], in thousandths

    def __init__(self) -> None:
        super().__init__()
        self.described: list[model.Node] = []
        self.executors: dict[str, Executor] = {}
        self.executor_names: list[str] = []
        self.pools: Interned[str] = Interned(DEFAULT_POOL)
        self.models: Interned[str] = Interned("")
        self.racks: Interned[tuple[str, str]] = Interned()
        self.clusters: Interned[str] = Interned()
        self.labelled: defaultdict[str, defaultdict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        self.tainted: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
        # Counts every change but bookings and slots, so that derived indexes see when they are stale.
        self.layouts = 0

    def executor_of(self, node: int) -> Executor:
        return self.executors[self.executor_names[self.executor[node]]]

    def change_executor(self, change: log.ExecutorChanged, resources: Resources) -> None:
        if change.executor not in self.executors:
            self.executors[change.executor] = Executor(len(self.executors), change.executor)
            self.executor_names.append(change.executor)
        executor = self.executors[change.executor]
        differs = bool(change.nodes) or change.state != executor.state
        executor.state, executor.session, executor.hello_us = change.state, change.session, change.hello_us
        executor.instance, executor.simulated = change.instance, change.simulated
        executor.loss_seconds = change.loss_seconds

        self.extend(max(0, max((entry.number + 1 for entry in change.nodes), default=0) - self.size))
        self.described += [model.Node() for _ in range(self.size - len(self.described))]
        for entry in change.nodes:
            executor.nodes[entry.node.name] = entry.number
            self.executor[entry.number] = executor.number
            self.offered[entry.number] = not entry.removed
            self._describe(entry.number, entry.node, resources)
        if differs:
            self._reopen(executor)

    def set_cordon(self, change: log.Cordoned) -> None:
        executor = self.executors[change.executor]
        if change.nodes:
            self.cordon[change.nodes[:]] = change.cordon
        else:
            executor.cordon = change.cordon
        self._reopen(executor)

    def set_health(self, node: int, case: Case, resources: Resources) -> None:
        """Slots change too often to count as a new layout. The round follows them by itself."""
        if self.slots[node] != case.slots:
            self.slots[node] = case.slots
            self._size_up(node, resources)
        if self.quarantined[node] != (is_out := case.health == HEALTH_QUARANTINED):
            self.quarantined[node] = is_out
            self._reopen(self.executor_of(node))

    def measure(self, resources: Resources) -> None:
        """After the columns have changed. Bookings keep their columns, if those are still there."""
        self.set_width("used", len(resources))
        self.set_width("capacity", len(resources))
        for number in range(len(self.described)):
            self._size_up(number, resources)
        self.layouts += 1

    def book(self, nodes: Column, amounts: Column, devices: Column) -> None:
        book(self.used, self.device_used, nodes, amounts, devices)

    def gpus(self, nodes: Column | slice = slice(None)) -> Column:
        return self.capacity[nodes, GPU_COLUMN] // MILLI

    def _size_up(self, node: int, resources: Resources) -> None:
        self.capacity[node] = resources.on_node(self.described[node].capacity)
        if slots := self.slots[node]:
            self.capacity[node, JOBS_COLUMN] = min(self.capacity[node, JOBS_COLUMN], slots)

    def _reopen(self, executor: Executor) -> None:
        own = list(executor.nodes.values())
        self.usable[own] = self.offered[own] & (executor.state == log.EXECUTOR_READY)
        self.open[own] = (
            self.usable[own] & ~self.closed[own] & (self.cordon[own] == 0) & (not executor.cordon)
        )
        self.open[own] &= ~self.quarantined[own]
        self.layouts += 1

    def _describe(self, number: int, node: model.Node, resources: Resources) -> None:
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
        self.runs_images[number], self.runs_pods[number] = node.runs_images, node.runs_pods
        self.needs_image[number], self.whole_gpus[number] = node.needs_image, node.whole_gpus
        self.closed[number] = bool(node.closed)
        self.pool[number] = self.pools.intern(node.labels.get(POOL_LABEL) or DEFAULT_POOL)
        own = self.executor_of(number).name if node.runs_pods else ""
        cluster, rack = node.labels.get(CLUSTER_LABEL, own), node.labels.get(RACK_LABEL)
        self.cluster[number] = self.clusters.intern(cluster)
        self.rack[number] = self.racks.intern((cluster, rack)) if rack else NO_RACK
        self.gpu_model[number] = self.models.intern(node.labels.get(MODEL_LABEL, "").lower())
        self._size_up(number, resources)
        self.widen("device_used", node.capacity.get(GPU, 0) // MILLI)


def book(used: Column, device_used: Column, nodes: Column, amounts: Column, devices: Column) -> None:
    """Negative amounts release."""
    add_rows(used, nodes, amounts)
    if np.count_nonzero(devices):
        job, device, share = device_shares(devices, amounts, device_used.shape[1])
        cells = nodes[job].astype(np.int64) * device_used.shape[1] + device
        np.add.at(device_used.reshape(-1), cells, share)


def device_shares(devices: Column, amounts: Column, width: int) -> tuple[Column, Column, Column]:
    """For each booked device: the index of its job, its place on the node, and the thousandths booked."""
    octets = np.ascontiguousarray(devices, U8).view(np.uint8).reshape(-1, 8)
    job, device = np.unpackbits(octets, axis=1, count=width, bitorder="little").nonzero()
    return job, device, np.maximum(np.minimum(amounts[job, GPU_COLUMN], MILLI), -MILLI)

"""Executors, their nodes, and what is booked on each node and device."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from moorage_core.columns import NO_COLUMN, U8, Column, as_dict
from moorage_core.quantities import MILLI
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

# The columns that a node's description fills.
_DESCRIBED = (
    *("offered", "runs_images", "runs_pods", "needs_image", "whole_gpus"),
    *("closed", "pool", "cluster", "rack", "gpu_model"),
)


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
        "layout": "i8",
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
    # The value of `layouts` when it last changed.
    layout: Column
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
        self._clean: dict[tuple[str, str], Column] = {}
        self._bearers: dict[tuple[str, str], Column] = {}
        # By resource and node: the amount that it states, plus 1. The arrays may go on past the nodes.
        self._stated: dict[str, Column] = {}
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
        if entries := change.nodes[:]:
            self._describe(executor, entries, resources)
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
            self._size_up([node], resources)
        if self.quarantined[node] != (is_out := case.health == HEALTH_QUARANTINED):
            self.quarantined[node] = is_out
            self._reopen(self.executor_of(node))

    def measure(self, resources: Resources) -> None:
        """After the columns have changed. Bookings keep their columns, if those are still there."""
        self.set_width("used", len(resources))
        self.set_width("capacity", len(resources))
        self._size_up(slice(None), resources)
        self.layouts += 1

    def resource_names(self) -> list[str]:
        """Those that some node states."""
        return [name for name, amounts in self._stated.items() if amounts[: self.size].any()]

    def offers(self, resource: str) -> bool:
        return resource in self._stated and bool((self._stated[resource][: self.size] * self.offered).any())

    def without_taint(self, taint: tuple[str, str]) -> Column:
        if taint not in self._clean:
            self._clean[taint] = np.ones(self.size, bool)
            self._clean[taint][list(self.tainted[taint])] = False
        return self._clean[taint]

    def bearers(self, key: str, value: str) -> Column:
        """The nodes with this label."""
        if (key, value) not in self._bearers:
            if not (numbers := self.labelled[key].get(value) if key in self.labelled else None):
                return NO_COLUMN
            self._bearers[key, value] = np.fromiter(numbers, np.intp, len(numbers))
        return self._bearers[key, value]

    def book(self, nodes: Column, amounts: Column, devices: Column) -> None:
        book(self.used, self.device_used, nodes, amounts, devices)

    def gpus(self, nodes: Column | slice = slice(None)) -> Column:
        return self.capacity[nodes, GPU_COLUMN] // MILLI

    def _size_up(self, nodes: Column | slice | list[int], resources: Resources) -> None:
        self.capacity[nodes] = resources.unstated()
        for name, stated in self._stated.items():
            if name in resources.numbers and name not in resources.floating:
                amounts, column = stated[: self.size][nodes], resources.numbers[name]
                self.capacity[nodes, column] = np.where(amounts, amounts - 1, self.capacity[nodes, column])
        slots, most = self.slots[nodes], self.capacity[nodes, JOBS_COLUMN]
        self.capacity[nodes, JOBS_COLUMN] = np.where(slots, np.minimum(slots, most), most)

    def _note_layout(self, nodes: Column | slice) -> None:
        self.layouts += 1
        self.layout[nodes] = self.layouts

    def _reopen(self, executor: Executor) -> None:
        own = np.fromiter(executor.nodes.values(), np.intp, len(executor.nodes))
        usable = self.offered[own] & (executor.state == log.EXECUTOR_READY)
        is_open = usable & ~(self.closed[own] | self.quarantined[own]) & (self.cordon[own] == 0)
        is_open &= not executor.cordon
        self._note_layout(own[(usable != self.usable[own]) | (is_open != self.open[own])])
        self.usable[own], self.open[own] = usable, is_open

    def _describe(self, executor: Executor, entries: list[log.NumberedNode], resources: Resources) -> None:
        numbers, rows = np.array([entry.number for entry in entries]), []
        self._clean.clear()
        for name, stated in self._stated.items():
            if stated.size < self.size:
                self._stated[name] = stated = np.pad(stated, (0, 2 * self.size - stated.size))
            stated[numbers] = 0
        for number, entry in zip(numbers.tolist(), entries, strict=True):
            node = entry.node
            executor.nodes[node.name] = number
            labels, capacity = self._relabel(number, node), node.capacity
            for name in capacity:
                if name not in self._stated:
                    self._stated[name] = np.zeros(self.size, np.int64)
                self._stated[name][number] = capacity[name] + 1
            cluster = labels.get(CLUSTER_LABEL, executor.name if node.runs_pods else "")
            rack = labels.get(RACK_LABEL)
            rows.append(
                (
                    not entry.removed,
                    node.runs_images,
                    node.runs_pods,
                    node.needs_image,
                    node.whole_gpus,
                    bool(node.closed),
                    self.pools.intern(labels.get(POOL_LABEL) or DEFAULT_POOL),
                    self.clusters.intern(cluster),
                    self.racks.intern((cluster, rack)) if rack else NO_RACK,
                    self.models.intern(labels.get(MODEL_LABEL, "").lower()),
                )
            )
        for name, column in zip(_DESCRIBED, np.array(rows).T, strict=True):
            self.stores[name][numbers] = column
        self.executor[numbers] = executor.number
        self._size_up(numbers, resources)
        self.widen("device_used", int(self.gpus(numbers).max()))
        self._note_layout(numbers)

    def _relabel(self, number: int, node: model.Node) -> dict[str, str]:
        """Returns its labels."""
        described = self.described[number]
        if described.name:
            for key, value in as_dict(described.labels).items():
                self._bearers.pop((key, value), None)
                self.labelled[key][value].discard(number)
                if not self.labelled[key][value]:
                    del self.labelled[key][value]
            for taint in as_dict(described.taints).items():
                self.tainted[taint].discard(number)
                if not self.tainted[taint]:
                    del self.tainted[taint]
        # A copy, so that the commit that it came in can be freed.
        described.CopyFrom(node)
        labels = as_dict(node.labels)
        for label in labels.items():
            self._bearers.pop(label, None)
            self.labelled[label[0]][label[1]].add(number)
        for taint in as_dict(node.taints).items():
            self.tainted[taint].add(number)
        return labels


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

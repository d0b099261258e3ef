"""The cluster's nodes, less what other tenants' pods take of them."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada.nodes import PODS, node_for
from moorage_armada.pod_terms import NVIDIA_GPU, amounts_of, requests_of
from moorage_core.decide.executors import check_node
from moorage_core.errors import InvalidInput
from moorage_executor.kubernetes.endings import is_finished
from moorage_executor.kubernetes.marks import EXECUTOR_LABEL, PREFIX
from moorage_wire import model_pb2 as model

log = logging.getLogger(__name__)

POOL_LABEL = f"{PREFIX}pool"
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
# Each change of nodes costs the scheduler its indexes.
_BETWEEN_CHANGES_SECONDS = 0.5


class Fleet:
    def __init__(self, executor: str, pool: str, needs_image: bool) -> None:
        self._executor, self._pool, self._needs_image = executor, pool, needs_image
        self._nodes: dict[str, core.Node] = {}
        self._names: dict[str, str] = {}
        # Each tenant's node and requests, by uid, and their sums by node.
        self._tenants: dict[str, tuple[str, Counter[str]]] = {}
        self._taken: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._stale: set[str] = set()
        self._changed = asyncio.Event()
        self._addresses: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._nodes

    def has_gpus(self, name: str) -> bool:
        return name in self._nodes and NVIDIA_GPU in self._nodes[name].status.capacity

    def capacity_of(self, name: str) -> Counter[str]:
        """Of the whole machine. Empty for one that is not watched."""
        with suppress(KeyError, InvalidInput):
            return amounts_of(self._nodes[name].status.capacity)
        return Counter()

    def address(self, name: str) -> str:
        return address_of(self._nodes[name]) if name in self._nodes else name

    def has_address(self, address: str) -> bool:
        return address in self._addresses

    def see_node(self, node: core.Node) -> None:
        name = self._names[node.metadata.uid] = node.metadata.name
        node.status.ClearField("images")
        node.metadata.ClearField("managedFields")
        self._nodes[name] = core.Node.FromString(node.SerializeToString())
        self._addresses[address_of(node)] = name
        self._touch(name)

    def lose_node(self, uid: str, _: core.Node | None) -> None:
        name = self._names.pop(uid, "")
        # After a gap in the watch, a successor of the same name has been seen first.
        if name in self._nodes and self._nodes[name].metadata.uid == uid:
            if self._addresses.get(address := address_of(self._nodes.pop(name))) == name:
                del self._addresses[address]
            self._touch(name)

    def see_tenant(self, pod: core.Pod) -> None:
        node, uid = pod.spec.nodeName, pod.metadata.uid
        if not node or is_finished(pod):
            self.lose_tenant(uid)
            return
        try:
            requests = requests_of(pod.spec)
        except InvalidInput:  # More than any node has, so its kubelet will refuse it.
            return
        requests[PODS] = 1
        if self._tenants.get(uid) != (node, requests):
            self.lose_tenant(uid)
            self._tenants[uid] = node, requests
            self._taken[node] += requests
            self._touch(node)

    def lose_tenant(self, uid: str) -> None:
        if uid in self._tenants:
            node, requests = self._tenants.pop(uid)
            self._taken[node] -= requests
            if not self._taken[node]:
                del self._taken[node]
            self._touch(node)

    def take_changes(self) -> tuple[list[model.Node], list[str]]:
        """The nodes that may differ since the last call, and those that are not offered."""
        described = {name: self._describe(name) for name in sorted(self._stale)}
        self._stale.clear()
        self._changed.clear()
        return list(filter(None, described.values())), [name for name in described if not described[name]]

    async def keep_offering(self, change: Callable[[Iterable[model.Node], Iterable[str]], None]) -> None:
        while await self._changed.wait():
            change(*self.take_changes())
            await anyio.sleep(_BETWEEN_CHANGES_SECONDS)

    def _touch(self, name: str) -> None:
        self._stale.add(name)
        self._changed.set()

    def _describe(self, name: str) -> model.Node | None:
        node = self._nodes.get(name)
        # A job could tolerate the taint, and would then share a kernel with the cluster's secrets.
        if node is None or any(taint.key == _CONTROL_PLANE for taint in node.spec.taints):
            return None
        labels = {**node.metadata.labels, EXECUTOR_LABEL: self._executor}
        try:
            allocatable, taken = amounts_of(node.status.allocatable), self._taken.get(name, Counter[str]())
            pool = labels.get(POOL_LABEL) or self._pool
            described = node_for(name, labels, node.spec.taints, allocatable, taken, pool)
            described.address, described.needs_image = address_of(node), self._needs_image
            if not any((one.type, one.status) == ("Ready", "True") for one in node.status.conditions):
                described.closed = "Kubernetes finds it not ready"
            elif node.spec.unschedulable:
                described.closed = "it is cordoned in Kubernetes"
            check_node(described, {})
        except InvalidInput as error:
            log.warning("Node %s is not offered: %s", name, error)
            return None
        return described


def address_of(node: core.Node) -> str:
    internal = (one.address for one in node.status.addresses if one.type == "InternalIP")
    return str(next(internal, node.metadata.name))

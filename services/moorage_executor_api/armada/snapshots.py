"""Reads the snapshots of Armada's executor, and finds how they differ from the scheduler's state."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from armada_client.armada.submit_pb2 import FAILED, SUCCEEDED

from moorage_armada.ids import Ids, is_run_id
from moorage_armada.nodes import node_for
from moorage_armada.pod_terms import HOSTNAME_LABEL, amounts_of
from moorage_core.decide.executors import check_node
from moorage_core.errors import InvalidInput
from moorage_core.fleet import Executor
from moorage_core.node_parts import in_parts
from moorage_core.state import State
from moorage_wire import armada_executor_pb2 as wire
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model

logger = logging.getLogger(__name__)

_OCCUPIED = "pods from Armada's own scheduler still run there"


class Holdings(NamedTuple):
    # This installation's runs, by job and attempt.
    own: dict[tuple[int, int], str]
    # Those of another log of Moorage's, whose jobs may run again here.
    outdated: list[str]
    # Armada's own scheduler started these, and no process of them is left.
    inherited: list[str]
    # The nodes on which its others still run. Nothing says what they use, and nobody has asked to stop them.
    occupied: set[str]

    @classmethod
    def of(cls, snapshot: wire.Snapshot, ids: Ids) -> "Holdings":
        held = cls({}, [], [], set())
        listed: list[tuple[str, Mapping[str, int]]] = [(node.name, node.runs) for node in snapshot.nodes]
        for node, runs in (*listed, ("", dict.fromkeys(snapshot.other_runs, SUCCEEDED))):
            for run in runs:
                if key := ids.attempt_of(run):
                    held.own[key] = run
                elif is_run_id(run):
                    held.outdated.append(run)
                elif runs[run] in (SUCCEEDED, FAILED):
                    held.inherited.append(run)
                else:
                    held.occupied.add(node)
        return held


class NodeReader:
    """Remembers one executor's last snapshot, since comparing a node is far cheaper than reading it."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[wire.SnapshotNode, model.Node | None]] = {}

    def read(self, snapshot: wire.Snapshot, occupied: set[str]) -> dict[str, model.Node]:
        """Changes the snapshot. A node that cannot be offered is left out, so that the others can work."""
        snapshot.DiscardUnknownFields()
        last, latest, nodes = self._last, {}, {}
        for listed in snapshot.nodes:
            listed.ClearField("runs")
            listed.pool = listed.pool or snapshot.pool
            known = last.get(listed.name)
            if known is None or known[0] != listed:
                # A copy, which does not keep the whole snapshot in memory.
                known = wire.SnapshotNode.FromString(listed.SerializeToString()), _read(listed, snapshot)
            latest[listed.name] = known
            if (node := known[1]) is not None:
                if node.name in occupied:
                    node = model.Node.FromString(node.SerializeToString())
                    node.closed = _OCCUPIED
                nodes[node.name] = node
        # Only now, since two calls may be in threads at once.
        self._last = latest
        return nodes


def node_changes(
    state: State, executor: Executor, nodes: Mapping[str, model.Node]
) -> Iterator[protocol.NodeChanges]:
    described, offered = state.nodes.described, state.nodes.offered.tolist()
    known = {name: described[number] for name, number in executor.nodes.items() if offered[number]}
    changed = [node for name, node in nodes.items() if known.get(name) != node]
    return in_parts(changed, removed=[name for name in known if name not in nodes])


def _read(listed: wire.SnapshotNode, snapshot: wire.Snapshot) -> model.Node | None:
    try:
        check_node(node := _node_of(listed), {})
    except InvalidInput as error:
        logger.warning("Node %r of executor %r gets no work: %s", listed.name, snapshot.executor, error)
        return None
    return node


def _node_of(listed: wire.SnapshotNode) -> model.Node:
    taken: Counter[str] = sum((amounts_of(one.amounts) for one in listed.taken.values()), Counter())
    labels = {HOSTNAME_LABEL: listed.name, **listed.labels}
    node = node_for(listed.name, labels, listed.taints, amounts_of(listed.allocatable), taken, listed.pool)
    if listed.unschedulable:
        node.closed = "its executor finds it cordoned or tainted"
    return node

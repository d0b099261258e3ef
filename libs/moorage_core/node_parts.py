"""Cuts an executor's nodes into commands that each make a short step of the scheduler."""

from collections.abc import Iterable, Iterator

from moorage_core import limits
from moorage_core.fleet import Nodes
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model


def in_parts(offered: Iterable[model.Node], removed: Iterable[str] = ()) -> Iterator[protocol.NodeChanges]:
    changes, size = protocol.NodeChanges(removed=removed), 0
    for node in offered:
        if size > 2 * limits.COMMIT_BYTES or len(changes.offered) == limits.NODES_PER_STEP:
            yield changes
            changes, size = protocol.NodeChanges(), 0
        changes.offered.append(node)
        size += node.ByteSize()
    if changes.offered or changes.removed:
        yield changes


def hold_back_new_nodes(hello: protocol.Hello, nodes: Nodes) -> list[protocol.NodeChanges]:
    """Takes all but the first part of them out of the hello, to be sent once it is answered."""
    listed, executor = hello.nodes[:], nodes.executors.get(hello.executor)
    # A list that is refused whole is left as it is.
    if (
        not limits.NODES_PER_STEP
        < len({node.name for node in listed})
        == len(listed)
        <= limits.NODES_PER_EXECUTOR
    ):
        return []
    known = executor.nodes if executor else {}
    first, *rest = [*in_parts(node for node in listed if node.name not in known)] or [protocol.NodeChanges()]
    if rest:
        kept = protocol.Hello(nodes=[*(node for node in listed if node.name in known), *first.offered])
        del hello.nodes[:]
        hello.MergeFrom(kept)
    return rest

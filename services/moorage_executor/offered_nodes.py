"""The nodes that an executor offers, and which changes to them the control plane still lacks."""

from collections.abc import Iterable

from moorage_core import limits
from moorage_core.errors import LimitExceeded
from moorage_wire.executor_pb2 import Hello, NodeChanges
from moorage_wire.model_pb2 import Node

# A Hello lists the nodes and every attempt held, and must fit in one request.
_HELLO_BYTES = limits.REQUEST_BYTES - 64 * limits.KIB
_BYTES_PER_HELD_ATTEMPT = 8
_FRAMING_BYTES = 4


class OfferedNodes:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes: dict[str, Node] = {}
        self._unsent: dict[str, None] = {}
        self._size = 0
        self.change(nodes, ())

    @property
    def most_held(self) -> int:
        """How many attempts a Hello has room for."""
        return (_HELLO_BYTES - self._size) // _BYTES_PER_HELD_ATTEMPT

    def change(self, offered: Iterable[Node], removed: Iterable[str]) -> bool:
        """Returns whether there is something to send."""
        for name in removed:
            self._drop(name)
        for node in offered:
            if self._nodes.get(node.name) != node:
                self._drop(node.name)
                # A copy, or a caller that edits its own would hide the next change.
                self._nodes[node.name] = Node.FromString(encoded := node.SerializeToString())
                self._size += len(encoded) + _FRAMING_BYTES
                self._unsent[node.name] = None
        if self.most_held < len(self._nodes):
            raise LimitExceeded(
                f"Describing {len(self._nodes):,} nodes takes about {self._size / limits.MIB:.1f} MiB, "
                "too much for one executor. Give fewer labels, or split the nodes between executors."
            )
        return bool(self._unsent)

    def open_stream(self, hello: Hello) -> None:
        hello.nodes.extend(self._nodes.values())
        self._unsent.clear()

    def take_changes(self, changes: NodeChanges) -> bool:
        unsent, self._unsent = self._unsent, {}
        for name in unsent:
            if name in self._nodes:
                changes.offered.append(self._nodes[name])
            else:
                changes.removed.append(name)
        return bool(unsent)

    def _drop(self, name: str) -> None:
        if name in self._nodes:
            self._size -= self._nodes.pop(name).ByteSize() + _FRAMING_BYTES
            self._unsent[name] = None

"""What the kernels know of the chunks that waiting jobs read, and how that follows the state."""

import numpy as np

from moorage_core.round.structs import Flags, Floats, Growth, Indices, Ints, Struct
from moorage_core.state import State


class InputBooks(Struct):
    # Until some job reads chunks or is to be spread, none of the rest is there.
    in_use: bool
    # By row: its chunks, and the node that it waits for plus 1.
    start: Indices
    count: Indices
    home: Indices
    # By chunk.
    holder: Indices
    size: Floats

    # By line, from the state.
    spread: Flags
    wait_us: Ints
    # The node after the last that it was spread to, plus 1.
    next_node: Indices
    # In round `sought_in`, none of its units ahead of this row could start; and how many were tried.
    sought: Indices
    sought_in: Ints
    tried: Ints

    # By node; and the nodes in the order of their racks, with each rack's first place in it.
    rack: Indices
    cluster: Indices
    by_rack: Indices
    rack_start: Indices
    # The bytes of the rank being placed. Zero in between.
    on_node: Floats
    on_rack: Floats
    on_cluster: Floats
    # The search that last looked there.
    rack_seen: Ints
    cluster_seen: Ints
    searches: int


class InputIndex:
    """For one trial."""

    def __init__(self, state: State, books: InputBooks) -> None:
        self._state, self._books = state, books
        self._removals = self._followed = 0

    def follow(self) -> None:
        state, books, inputs = self._state, self._books, self._state.data.inputs
        if not (inputs.size or state.lines.any_spread or books.in_use):
            return
        if not books.in_use:
            self._lay_out()
        self._rows.grow_to(state.jobs.size)
        self._lines.grow_to(state.lines.size)
        books.update(spread=state.lines.stores["spread"], wait_us=state.lines.stores["local_wait_us"])
        if inputs.removals != self._removals:
            books.count[:] = books.home[:] = 0
            self._chunks.grow_to(0)
            self._removals, self._followed = inputs.removals, 0
        if inputs.size != self._followed:
            self._add_inputs()

    def _lay_out(self) -> None:
        books, nodes = self._books, self._state.nodes
        self._rows = Growth(books, "start", "count", "home")
        self._chunks = Growth(books, "holder", "size")
        self._lines = Growth(books, "next_node", "sought", "sought_in", "tried")
        racks, clusters, by_rack = len(nodes.racks), len(nodes.clusters), nodes.rack.argsort(kind="stable")
        books.update(in_use=True, rack=nodes.rack, cluster=nodes.cluster, by_rack=by_rack.astype("i4"))
        books.rack_start = nodes.rack[by_rack].searchsorted(np.arange(racks + 1)).astype("i4")
        books.update(on_node=np.zeros(nodes.size), on_rack=np.zeros(racks), on_cluster=np.zeros(clusters))
        books.update(rack_seen=np.zeros(racks, "i8"), cluster_seen=np.zeros(clusters, "i8"))

    def _add_inputs(self) -> None:
        books, jobs, data = self._books, self._state.jobs, self._state.data
        entries = (
            np.arange(self._followed, data.inputs.size) if self._followed else data.inputs.unfinished(jobs)
        )
        self._followed, chunks = data.inputs.size, data.chunks.rows_of(data.inputs.chunk[entries])
        new = self._chunks.grow_to(self._chunks.size + entries.size)
        books.holder[new], books.size[new] = (
            data.chunks.node[chunks],
            np.maximum(data.chunks.bytes[chunks], 1),
        )
        starts = np.flatnonzero(np.diff(data.inputs.job[entries], prepend=0))
        rows = jobs.rows_of(data.inputs.job[entries[starts]])
        books.start[rows], books.count[rows] = new.start + starts, np.diff(starts, append=entries.size)
        books.home[rows] = data.inputs.home[entries[starts]] + 1

"""What the kernels keep between rounds. All of it is derived from the state and follows its changes."""

from typing import ClassVar

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import GPU_COLUMN
from moorage_core.quantities import MILLI
from moorage_core.round import room, waiting
from moorage_core.round.heap import Heaps
from moorage_core.round.room import NONE, Room, Searches
from moorage_core.round.waiting import Waiting
from moorage_core.state import State
from moorage_core.table import Table


class _Searches(Table):
    COLUMNS: ClassVar = {"seen": "i8", "floor": "i8", "listed": "i4"}
    MATRICES: ClassVar = {"demand": ("i8", 0), "shortlist": ("i4", room.SHORTLIST)}
    seen: Column
    floor: Column
    listed: Column
    demand: Column
    shortlist: Column


class _Failures(Table):
    COLUMNS: ClassVar = {"failed": "i8"}
    failed: Column


class RoomIndex:
    """Valid for one layout of the nodes and one cost."""

    def __init__(self, state: State, unit_cost: Column) -> None:
        nodes = state.nodes
        numbers = np.arange(nodes.size, dtype="i4")
        self._state = state
        self.layout = nodes.layouts
        self.room = Room(
            free=np.zeros((nodes.size, unit_cost.size + room.DEVICE_COLUMNS), "i8"),
            device_free=np.zeros_like(nodes.device_used),
            unit_cost=unit_cost,
            key=np.zeros(nodes.size, "i8"),
            order=np.zeros(nodes.size, "i8"),
            changed=np.zeros(nodes.size, "i8"),
            newer=numbers + np.int32(1),
            older=numbers - np.int32(1),
            marks=np.array([1, nodes.size - 1, 1]),
        )
        self._refresh(numbers.astype("i8"), ordered=False)
        self.room.order[:] = np.sort(self.room.key)
        self._searches, self._failures = _Searches(), _Failures()
        self._searches.widen("demand", self.room.free.shape[1])

    def follow(self, allowed: Column) -> tuple[Searches, Column]:
        """Catches up with bookings, shapes and lines. Returns the searches and Turns.failed."""
        state, shapes, table = self._state, self._state.shapes, self._searches
        if state.nodes.bookings != self._bookings:
            self._refresh(np.flatnonzero(state.nodes.changed > self._bookings), ordered=True)
        if shapes.size > table.size:
            new = table.extend(shapes.size - table.size)
            table.demand[new] = device_demand(shapes.request[new], shapes.unknown[new])
        if state.lines.size > self._failures.size:
            self._failures.extend(state.lines.size - self._failures.size)
        searches = Searches(
            table.demand, shapes.constraint, allowed, table.seen, table.floor, table.shortlist, table.listed
        )
        return searches, self._failures.failed

    def _refresh(self, changed: Column, ordered: bool) -> None:
        nodes = self._state.nodes
        room.refresh(self.room, changed, nodes.capacity, nodes.used, nodes.device_used, ordered)
        self._bookings = nodes.bookings


def device_demand(request: Column, unknown: Column) -> Column:
    """Requests with the device columns added. An unknown resource becomes more devices than any node has."""
    whole, share = np.divmod(request[:, GPU_COLUMN], MILLI)
    return np.column_stack((request, np.where(unknown, room.PAST_ALL_KEYS, whole), share))


class _Links(Table):
    COLUMNS: ClassVar = {"behind": "i4", "linked": "?"}
    behind: Column
    linked: Column


class _Ends(Table):
    COLUMNS: ClassVar = {"head": "i4", "tail": "i4"}
    head: Column
    tail: Column


class WaitingIndex:
    """Valid for one numbering of the rows."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._links, self._ends = _Links(), _Ends()
        self._reshuffles = state.reshuffles
        self.queue_heap, self.line_heaps = _heaps(np.zeros(1, "i8")), _heaps(np.zeros(0, "i8"))

    def follow(self) -> Waiting:
        state, jobs, lines, links, ends = (
            self._state,
            self._state.jobs,
            self._state.lines,
            self._links,
            self._ends,
        )
        if lines.size > ends.size or state.queues.size > self.line_heaps.size.size:
            new = ends.extend(lines.size - ends.size)
            ends.head[new] = NONE
            self.queue_heap = _heaps(np.array([state.queues.size]))
            self.line_heaps = _heaps(np.bincount(lines.queue, minlength=state.queues.size))
        known = links.size
        if jobs.size > known:
            links.extend(jobs.size - known)
        index = Waiting(
            ends.head,
            ends.tail,
            lines.gang_size,
            links.behind,
            links.linked,
            jobs.line,
            jobs.member,
            jobs.state,
        )
        if self._reshuffles != state.reshuffles:
            self._reshuffles = state.reshuffles
            waiting.reshuffle(index, known)
        if jobs.size > known:
            waiting.append(index, known)
        return index


def _heaps(capacities: Column) -> Heaps:
    entries = int(capacities.sum())
    return Heaps(
        start=capacities.cumsum() - capacities,
        size=np.zeros_like(capacities),
        rank=np.empty(entries, "f8"),
        age=np.empty(entries, "i4"),
        item=np.empty(entries, "i4"),
    )

"""Shares chunks out among ranks: evenly by bytes, and so that few bytes have to travel.

Each rank gets an anchor, which is a node that holds chunks, and takes its share from there. What is left
goes, largest first, to the nearest rank with room.
"""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import NO_RACK, Nodes
from moorage_core.locality.catalogue import NO_HOME
from moorage_core.locality.distance import reading_costs

# For the sake of locality a rank may get this much more than the mean.
_SLACK = 1.25


class Shares(NamedTuple):
    # By chunk.
    rank: Column
    # By rank: the node that is worth waiting for.
    home: Column


def share_out(nodes: Nodes, holder: Column, sizes: Column, ranks: int, slots: Column) -> Shares:
    """`slots` is how many ranks each node could hold. With too few chunks, the last ranks get none."""
    # An empty chunk still has to be opened.
    sizes, ranks = np.maximum(sizes, 1), min(ranks, sizes.size)
    rank = np.zeros(sizes.size, np.int64) if ranks == 1 else _Dealer(nodes, holder, sizes, ranks).deal(slots)
    return Shares(rank, homes_for(nodes, rank, holder, sizes, slots))


def homes_for(nodes: Nodes, rank: Column, holder: Column, sizes: Column, slots: Column) -> Column:
    """The holder on which each rank reads most cheaply. Those with the most to gain choose first."""
    on_node, in_rack, _, far = reading_costs(nodes, rank, holder, sizes)
    # Beside a node that can only store, a rank may be better off than on any that holds a chunk of its own.
    beside = np.full(rank.max() + 1, np.inf)
    stores = (slots[holder] == 0) & (nodes.rack[holder] != NO_RACK)
    np.minimum.at(beside, rank[stores], in_rack[stores])
    useful = np.flatnonzero((slots[holder] > 0) & (on_node <= beside[rank]))
    useful = useful[np.unique(rank[useful] << 32 | holder[useful], return_index=True)[1]]
    useful = useful[np.lexsort((on_node[useful], on_node[useful] - far[useful]))]
    homes = [NO_HOME] * beside.size
    left = dict(zip(holder[useful].tolist(), slots[holder[useful]].tolist(), strict=True))
    for one, node in zip(rank[useful].tolist(), holder[useful].tolist(), strict=True):
        if homes[one] == NO_HOME and left[node]:
            homes[one] = node
            left[node] -= 1
    return np.array(homes)


class _Dealer:
    def __init__(self, nodes: Nodes, holder: Column, sizes: Column, ranks: int) -> None:
        self._nodes, self._ranks = nodes, ranks
        # Chunks are known by their place in this order.
        self._order = (-sizes).argsort(kind="stable")
        self._holder: list[int] = holder[self._order].tolist()
        self._sizes: list[int] = sizes[self._order].tolist()
        self._most = max(_SLACK * sum(self._sizes) / ranks, _evenest(self._sizes, ranks))
        self._loads = [0] * ranks
        self._taken: list[list[int]] = [[] for _ in range(ranks)]

    def deal(self, slots: Column) -> Column:
        anchors = self._anchors(slots)
        self._deal_rest(anchors, self._deal_locally(anchors))
        rank = np.zeros(self._order.size, np.int64)
        rank[self._order[np.concatenate(self._taken)]] = np.repeat(
            np.arange(self._ranks), list(map(len, self._taken))
        )
        return rank

    def _anchors(self, slots: Column) -> list[int]:
        """One by one, where a further rank would read the most locally."""
        holders, index, counts = np.unique(self._holder, return_inverse=True, return_counts=True)
        totals, room = np.bincount(index, np.array(self._sizes, float)).tolist(), slots[holders].tolist()
        # Nodes that run no ranks still keep their chunks together, so that a rank can be near all of its own.
        has_slots = any(room)

        def offer(place: int, taken: int) -> tuple[float, float, int, int]:
            unread = totals[place] - taken * self._most
            gain = min(self._most, max(0.0, unread))
            if has_slots and taken >= room[place]:
                gain /= 2
            return -gain, -totals[place] / (taken + 1) * (taken < room[place] or not has_slots), place, taken

        offers, anchors = sorted(offer(place, 0) for place in range(holders.size)), []
        for _ in range(self._ranks):
            *_, place, taken = heapq.heappop(offers)
            anchors.append(int(holders[place]))
            if taken + 1 < counts[place]:
                heapq.heappush(offers, offer(place, taken + 1))
        return sorted(anchors)

    def _deal_locally(self, anchors: list[int]) -> list[int]:
        """Returns the chunks that are left."""
        at_node, left = defaultdict[int, list[tuple[int, int]]](list), []
        for rank, node in enumerate(anchors):
            at_node[node].append((0, rank))
        for chunk, (node, size) in enumerate(zip(self._holder, self._sizes, strict=True)):
            if (ranks := at_node.get(node)) and ranks[0][0] + size <= self._most:
                self._give(chunk, rank := ranks[0][1])
                heapq.heapreplace(ranks, (self._loads[rank], rank))
            else:
                left.append(chunk)
        return left

    def _deal_rest(self, anchors: list[int], left: list[int]) -> None:
        # For each rack and cluster and for the whole, a heap of its ranks. Entries may be out of date.
        circles, loads = defaultdict[tuple[int, int], list[tuple[int, int]]](list), self._loads
        around = {node: self._circles_of(node) for node in {*anchors, *self._holder}}

        def enter(rank: int) -> None:
            for circle in around[anchors[rank]]:
                heapq.heappush(circles[circle], (loads[rank], rank))

        for rank in range(self._ranks if left else 0):
            enter(rank)
        while left:
            chunk = heapq.heappop(left)
            for heap in filter(None, map(circles.get, around[self._holder[chunk]])):
                while heap[0][0] != loads[rank := heap[0][1]]:
                    heapq.heappop(heap)
                if loads[rank] + self._sizes[chunk] <= self._most:
                    break
            # If even the least loaded rank has no room, its smallest chunks make way.
            own = self._taken[rank]
            if loads[rank] + self._sizes[chunk] > self._most:
                own.sort()
            while loads[rank] + self._sizes[chunk] > self._most and own and own[-1] > chunk:
                loads[rank] -= self._sizes[own[-1]]
                heapq.heappush(left, own.pop())
            self._give(chunk, rank)
            enter(rank)

    def _circles_of(self, node: int) -> list[tuple[int, int]]:
        rack, cluster = int(self._nodes.rack[node]), int(self._nodes.cluster[node])
        return [(0, node) if rack == NO_RACK else (1, rack), (2, cluster), (3, 0)]

    def _give(self, chunk: int, rank: int) -> None:
        self._loads[rank] += self._sizes[chunk]
        self._taken[rank].append(chunk)


def _evenest(sizes: list[int], ranks: int) -> int:
    """The largest share if each chunk, largest first, went to the least loaded rank."""
    loads = [0] * ranks
    for size in sizes:
        heapq.heapreplace(loads, loads[0] + size)
    return max(loads)

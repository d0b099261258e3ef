"""Kernels for "where?": what is free on each node, and the cheapest node that fits a shape.

A node's cost is a weighted sum of what is free on it, so best fit is the first node, in order of
cost, that fits. Each shape remembers how far it has searched that order, and afterwards looks only
at the nodes that have changed. A search thus costs what changed, not the size of the fleet.
"""

from typing import NamedTuple

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.fleet import GPU_COLUMN
from moorage_core.quantities import MILLI
from moorage_core.round.jit import kernel, part

NONE = -1
SHORTLIST = 8
NODE_BITS = (limits.NODES - 1).bit_length()
NODE_MASK = (1 << NODE_BITS) - 1
PAST_ALL_KEYS = (1 << 63) - 1

# Two columns after the resources make a fit on single devices a plain comparison too.
DEVICE_COLUMNS = 2
WHOLE_DEVICES, LARGEST_SHARE = -2, -1

# Entries of Room.marks.
CLOCK, NEWEST, RELEASES = range(3)


class Room(NamedTuple):
    free: Column  # i8[node, resource + DEVICE_COLUMNS]
    device_free: Column  # i8[node, device]
    unit_cost: Column  # f8[resource]
    key: Column  # i8[node]: its cost, then its number
    order: Column  # i8[node]: the keys, ascending
    # The nodes as a list, from the most recently changed on.
    changed: Column  # i8[node]: marks[CLOCK] at the time
    newer: Column  # i4[node]
    older: Column  # i4[node]
    marks: Column  # i8[3]


class Searches(NamedTuple):
    """As of `seen`, every node with a key below `floor` that fits the shape is on its shortlist."""

    demand: Column  # i8[shape, resource + DEVICE_COLUMNS]
    constraint: Column  # i4[shape]
    allowed: Column  # bool[constraint, node]
    seen: Column  # i8[shape]: marks[CLOCK]; 0 before its first search
    floor: Column  # i8[shape]
    shortlist: Column  # i4[shape, SHORTLIST], by rising key
    listed: Column  # i4[shape]


@part
def cost(room: Room, amounts: Column, row: int) -> int:
    total = 0
    for resource in range(room.unit_cost.size):
        total += int(max(amounts[row, resource], 0) * room.unit_cost[resource])
    return total


@part
def fits(room: Room, searches: Searches, shape: int, node: int) -> bool:
    for column in range(room.free.shape[1]):
        if searches.demand[shape, column] > room.free[node, column]:
            return False
    return bool(searches.allowed[searches.constraint[shape], node])


@part
def first_at_least(order: Column, key: int) -> int:
    low, high = 0, order.size
    while low < high:
        middle = (low + high) >> 1
        if order[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@part
def best_node(room: Room, searches: Searches, shape: int) -> int:
    """The cheapest node that fits, or NONE."""
    if searches.seen[shape] == 0:
        # No node that costs less than the request itself has enough free.
        searches.floor[shape] = (
            min(cost(room, searches.demand, shape), PAST_ALL_KEYS >> NODE_BITS) << NODE_BITS
        )
        searches.listed[shape] = 0
    elif searches.seen[shape] < room.marks[CLOCK]:
        review_changes(room, searches, shape)
    searches.seen[shape] = room.marks[CLOCK]
    if searches.listed[shape] == 0 and searches.floor[shape] != PAST_ALL_KEYS:
        search_on(room, searches, shape)
    return int(searches.shortlist[shape, 0]) if searches.listed[shape] else NONE


@part
def review_changes(room: Room, searches: Searches, shape: int) -> None:
    seen, shortlist, listed = searches.seen[shape], searches.shortlist[shape], 0
    for place in range(searches.listed[shape]):
        if room.changed[shortlist[place]] <= seen:
            shortlist[listed] = shortlist[place]
            listed += 1
    node = room.marks[NEWEST]
    while node != NONE and room.changed[node] > seen:
        key = room.key[node]
        if key < searches.floor[shape] and fits(room, searches, shape, node):
            if listed == SHORTLIST:
                # The dearest drops off, and the floor comes down to it.
                searches.floor[shape] = max(key, room.key[shortlist[listed - 1]])
                listed -= key < searches.floor[shape]
            if listed < SHORTLIST:
                place = listed
                while place > 0 and room.key[shortlist[place - 1]] > key:
                    shortlist[place] = shortlist[place - 1]
                    place -= 1
                shortlist[place] = node
                listed += 1
        node = room.older[node]
    searches.listed[shape] = listed


@part
def search_on(room: Room, searches: Searches, shape: int) -> None:
    for place in range(first_at_least(room.order, searches.floor[shape]), room.order.size):
        node = room.order[place] & NODE_MASK
        if fits(room, searches, shape, node):
            searches.shortlist[shape, 0], searches.listed[shape] = node, 1
            searches.floor[shape] = room.order[place] + 1
            return
    searches.floor[shape] = PAST_ALL_KEYS


@part
def choose_devices(room: Room, node: int, milli: int) -> np.uint64:
    """The tightest device for a share of one; else wholly free devices, lowest first."""
    devices, wanted, tightest = np.uint64(0), milli // MILLI, MILLI + 1
    for device in range(room.device_free.shape[1] if milli else 0):
        free, bit = room.device_free[node, device], np.uint64(1) << np.uint64(device)
        if milli < MILLI:
            if milli <= free < tightest:
                devices, tightest = bit, free
        elif wanted and free == MILLI:
            devices |= bit
            wanted -= 1
    return devices


@part
def book(room: Room, searches: Searches, shape: int, node: int, devices: np.uint64, sign: int) -> None:
    """Takes the shape's request from the node, or with -1 gives it back."""
    for resource in range(room.unit_cost.size):
        room.free[node, resource] -= sign * searches.demand[shape, resource]
    if devices:
        share = min(searches.demand[shape, GPU_COLUMN], MILLI)
        for device in range(room.device_free.shape[1]):
            if devices >> np.uint64(device) & np.uint64(1):
                room.device_free[node, device] -= sign * share
        summarise_devices(room, node)
    reorder(room, node)


@part
def summarise_devices(room: Room, node: int) -> None:
    whole, largest = 0, 0
    for device in range(room.device_free.shape[1]):
        whole += room.device_free[node, device] == MILLI
        largest = max(largest, room.device_free[node, device])
    room.free[node, WHOLE_DEVICES], room.free[node, LARGEST_SHARE] = whole, largest


@part
def reorder(room: Room, node: int) -> None:
    """Moves a changed node to its place by cost, and to the front of the list of changes."""
    order, key = room.order, cost(room, room.free, node) << NODE_BITS | node
    # Unsigned indices need no check for wrap-around, which lets the loops become block moves.
    one = np.uint64(1)
    old, new = np.uint64(first_at_least(order, room.key[node])), np.uint64(first_at_least(order, key))
    if new > old:
        new -= one
        for step in range(new - old):
            order[old + np.uint64(step)] = order[old + np.uint64(step) + one]
    else:
        for step in range(old - new):
            order[old - np.uint64(step)] = order[old - np.uint64(step) - one]
    order[new] = room.key[node] = key

    room.marks[CLOCK] += 1
    room.changed[node] = room.marks[CLOCK]
    if node != room.marks[NEWEST]:
        newer, older = room.newer[node], room.older[node]
        room.older[newer] = older
        if older != NONE:
            room.newer[older] = newer
        room.older[node], room.newer[room.marks[NEWEST]] = room.marks[NEWEST], node
        room.marks[NEWEST] = node


@kernel
def refresh(
    room: Room, nodes: Column, capacity: Column, used: Column, device_used: Column, ordered: bool
) -> None:
    """Copies the state's bookings of `nodes`. Unless `ordered`, the caller sorts the keys afterwards."""
    for node in nodes:
        differs = False
        for resource in range(room.unit_cost.size):
            free = capacity[node, resource] - used[node, resource]
            differs |= free != room.free[node, resource]
            room.free[node, resource] = free
        for device in range(room.device_free.shape[1]):
            free = MILLI - device_used[node, device] if device < capacity[node, GPU_COLUMN] // MILLI else 0
            differs |= free != room.device_free[node, device]
            room.device_free[node, device] = free
        summarise_devices(room, node)
        if not ordered:
            room.key[node] = cost(room, room.free, node) << NODE_BITS | node
        elif differs:
            room.marks[RELEASES] += 1
            reorder(room, node)

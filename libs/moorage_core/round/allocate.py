"""The allocate action: the queue with the least share places its best unit that fits, again and again."""

from typing import NamedTuple

from moorage_core.columns import Column
from moorage_core.fleet import GPU_COLUMN
from moorage_core.round.heap import Heaps, copy, drop_top, heapify, put, sift_down
from moorage_core.round.jit import kernel, part
from moorage_core.round.room import NONE, RELEASES, Room, Searches, best_node, book, choose_devices
from moorage_core.round.waiting import Waiting, pop

# A queue sweeps out all its blocked lines at once when it has met this fraction of them singly.
SWEEP_FRACTION = 16


class Turns(NamedTuple):
    """Whose turn it is."""

    used: Column  # i8[queue, resource], counting this round's placements
    share_scale: Column  # f8[resource]
    weight: Column  # f8[queue]
    queue: Column  # i4[line]
    shape: Column  # i4[line]
    rank: Column  # f8[line]: lower goes first within the queue
    failed: Column  # i8[line]: Room.marks[RELEASES] when its gang last did not fit
    oldest: Column  # i4[queue]: its oldest waiting row as the round began, for ties
    misses: Column  # i8[queue]


class Plan(NamedTuple):
    """The placements so far. Its tail is the undo log of the unit being tried."""

    row: Column  # i4[placement]
    node: Column  # i4[placement]
    devices: Column  # u8[placement]
    size: Column  # i8[1]


@part
def share(turns: Turns, queue: int) -> float:
    dominant = 0.0
    for resource in range(turns.share_scale.size):
        dominant = max(dominant, turns.used[queue, resource] * turns.share_scale[resource])
    return float(dominant / turns.weight[queue])


@part
def gather(room: Room, waiting: Waiting, turns: Turns, queues: Heaps, lines: Heaps) -> None:
    """Lists each queue's waiting lines, unordered until its first turn, and orders the queues."""
    for queue in range(turns.weight.size):
        lines.size[queue], turns.oldest[queue] = 0, waiting.state.size
    for line in range(waiting.head.size):
        row, queue = waiting.head[line], turns.queue[line]
        if row != NONE:
            turns.oldest[queue] = min(turns.oldest[queue], row)
            if turns.failed[line] != room.marks[RELEASES]:
                put(lines, lines.start[queue] + lines.size[queue], turns.rank[line], row, line)
                lines.size[queue] += 1
    queues.size[0] = 0
    for queue in range(turns.weight.size):
        if lines.size[queue]:
            turns.misses[queue] = lines.size[queue]
            put(queues, queues.size[0], share(turns, queue), turns.oldest[queue], queue)
            queues.size[0] += 1
    heapify(queues, 0)


@part
def sweep(room: Room, searches: Searches, turns: Turns, lines: Heaps, queue: int) -> None:
    kept = start = lines.start[queue]
    for entry in range(start, start + lines.size[queue]):
        if best_node(room, searches, turns.shape[lines.item[entry]]) != NONE:
            copy(lines, entry, kept)
            kept += 1
    lines.size[queue], turns.misses[queue] = kept - start, 0
    heapify(lines, queue)


@part
def try_unit(room: Room, searches: Searches, plan: Plan, shape: int, row: int, size: int) -> bool:
    """Places every member, or undoes those that it placed."""
    start = plan.size[0]
    for member in range(size):
        node = best_node(room, searches, shape)
        if node == NONE:
            for placed in range(start, start + member):
                book(room, searches, shape, plan.node[placed], plan.devices[placed], -1)
            return False
        devices = choose_devices(room, node, searches.demand[shape, GPU_COLUMN])
        book(room, searches, shape, node, devices, 1)
        plan.row[start + member], plan.node[start + member] = row + member, node
        plan.devices[start + member] = devices
    plan.size[0] += size
    return True


@kernel
def allocate(
    room: Room, searches: Searches, waiting: Waiting, turns: Turns, queues: Heaps, lines: Heaps, plan: Plan
) -> bool:
    """False if the plan filled up first. Nothing is freed meanwhile, so a line that fails once is done."""
    gather(room, waiting, turns, queues, lines)
    while queues.size[0]:
        queue = queues.item[0]
        if turns.misses[queue] * SWEEP_FRACTION > lines.size[queue]:
            sweep(room, searches, turns, lines, queue)
        if not lines.size[queue]:
            drop_top(queues, 0)
            continue
        top = lines.start[queue]
        line = lines.item[top]
        shape, size = turns.shape[line], waiting.unit_size[line]
        if plan.size[0] + size > plan.row.size:
            return False
        if not try_unit(room, searches, plan, shape, waiting.head[line], size):
            turns.failed[line] = room.marks[RELEASES]
            turns.misses[queue] += 1
            drop_top(lines, queue)
            continue

        pop(waiting, line)
        if waiting.head[line] == NONE:
            drop_top(lines, queue)
        else:
            lines.age[top] = waiting.head[line]
            sift_down(lines, queue, 0)
        for resource in range(turns.share_scale.size):
            turns.used[queue, resource] += size * searches.demand[shape, resource]
        queues.rank[0] = share(turns, queue)
        sift_down(queues, 0, 0)
    return True

"""Kernel parts that free one node by the cheapest evictions, with an undo log."""

import math

from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.entitlement import reluctance
from moorage_core.round.heap import append, heapify, pop
from moorage_core.round.jit import part
from moorage_core.round.lists import set_leaving
from moorage_core.round.quotas import charge, staying
from moorage_core.round.trial import LEAVING, NONE, RUNNING, Trial
from moorage_core.round.units import bulk
from moorage_core.round.vectors import SOON, add, add_to_view, has_devices, holds, look
from moorage_wire.model_pb2 import QUEUED

# Any amount of work in one class is cheaper to lose than a job of the next.
_CLASS_FACTOR = 1e9
_HIGHEST_LEVEL = 30
_EFFORT_PER_CANDIDATE = 15


@part
def members_of(t: Trial, row: int) -> int:
    """How many jobs go if this one does."""
    line = t.rows.line[row]
    return 1 if t.lines.surplus[line] else int(t.lines.gang_size[line])


@part
def loss(t: Trial, row: int) -> float:
    """The work that is thrown away: the share of the pool held, times the seconds run."""
    line = t.rows.line[row]
    seconds = 1.0 + (t.walk.now_us - t.rows.leased_us[row]) / 1e6
    work = seconds * bulk(t, t.lines.shape[line], t.lines.queue[line]) * members_of(t, row)
    for _ in range(min(t.lines.level[line] - t.walk.lowest_victim_level, _HIGHEST_LEVEL)):
        work *= _CLASS_FACTOR
    return float(work)


@part
def is_exposed(t: Trial, row: int) -> bool:
    """It is preemptible, and has run its minimum."""
    line = t.rows.line[row]
    if t.rows.mark[row] != RUNNING or not t.lines.evictable[line]:
        return False
    began_us = t.walk.now_us if t.rows.state[row] == QUEUED else t.rows.leased_us[row]
    # Never 0, so that no round undoes what another did at the same instant.
    exposed_us = began_us + max(1, t.lines.cooldown_us[line])
    if exposed_us > t.walk.now_us:
        t.walk.wake_us = min(t.walk.wake_us, exposed_us)
    return bool(exposed_us <= t.walk.now_us)


@part
def mark_victim(t: Trial, row: int, sign: int) -> None:
    node, shape = t.rows.node[row], t.lines.shape[t.rows.line[row]]
    set_leaving(t, row, sign > 0)
    add(t, t.nodes.soon, node, shape, t.rows.devices[row], sign)
    for resource in range(t.width):
        t.nodes.evictable[node, resource] -= sign * t.shapes.demand[shape, resource]
    charge(t, t.tree.soon, row, node, -sign)


@part
def evict(t: Trial, action: int, row: int) -> bool:
    """With its whole gang, unless it is surplus."""
    plan, rows, members = t.plan, t.rows, members_of(t, row)
    first = row - rows.member[row] if members > 1 else row
    if rows.mark[row] != RUNNING or plan.victims + members > plan.budget:
        return False
    lost = loss(t, row) * reluctance(t, action, row, members)
    if not lost:
        return False
    # A gang with a member that has ended could not start again, and one that is just growing is left alone.
    for member in range(first, first + members):
        is_placed = rows.mark[member] == RUNNING
        if (is_placed and rows.state[member] == QUEUED) or not (
            is_placed or t.lines.surplus[rows.line[member]]
        ):
            return False
    for member in range(first, first + members):
        if rows.mark[member] == RUNNING:
            mark_victim(t, member, 1)
            plan.victim_row[plan.victims] = member
            plan.victim_leader[plan.victims] = row
            plan.victim_loss[plan.victims] = lost
            plan.victim_claimant[plan.victims] = t.unit.row
            plan.victims += 1
    return True


@part
def mark_victims(t: Trial, start: int, stop: int, sign: int) -> None:
    for entry in range(start, stop):
        if t.plan.victim_row[entry] != NONE:
            mark_victim(t, t.plan.victim_row[entry], sign)


@part
def spare_victims(t: Trial, start: int) -> None:
    mark_victims(t, start, t.plan.victims, -1)
    t.plan.victims = start


@part
def is_solvent(t: Trial, node: int) -> bool:
    """Its claims will all fit once the leaving jobs are gone."""
    nodes = t.nodes
    for column in range(nodes.now.shape[1]):
        if nodes.soon[node, column] < 0 and nodes.now[node, column] + nodes.soon[node, column] < 0:
            return False
    return True


@part
def over_cap(t: Trial) -> int:
    """With its claim counted: the cell (queue, column) of a cap that the unit would pass, or NONE."""
    tree, queue = t.tree, t.unit.queue if t.tree.limited[t.unit.queue] else NONE
    while queue != NONE:
        for column in range(tree.cap.shape[1]):
            if (
                t.unit.need[column] + t.unit.taken[column]
                and staying(t, queue, column) > tree.cap[queue, column]
            ):
                return int(queue * tree.cap.shape[1] + column)
        queue = tree.parent[queue]
    return NONE


@part
def claims_fit_caps(t: Trial, queue: int) -> bool:
    tree = t.tree
    while queue != NONE:
        for column in range(tree.cap.shape[1] * tree.limited[queue]):
            if tree.claimed[queue, column] and staying(t, queue, column) > tree.cap[queue, column]:
                return False
        queue = tree.parent[queue]
    return True


@part
def reprieve(t: Trial, start: int, node: int, shape: int) -> float:
    """Spares, dearest first, those without whom the shape still fits the node, or with NONE, all claims do.

    Returns the loss of the others.
    """
    plan, rows, stop, total = t.plan, t.rows, t.plan.victims, 0.0
    while stop > start:
        leader, begin = plan.victim_leader[stop - 1], stop - 1
        while begin > start and plan.victim_leader[begin - 1] == leader:
            begin -= 1
        # A surplus member goes in any case if its gang does.
        is_free = not t.lines.surplus[rows.line[leader]] or rows.mark[leader - rows.member[leader]] != LEAVING
        if plan.victim_row[begin] != NONE and is_free:
            mark_victims(t, begin, stop, -1)
            if node == NONE:
                needless = claims_fit_caps(t, t.lines.queue[rows.line[leader]])
                for entry in range(begin, stop):
                    needless = needless and is_solvent(t, rows.node[plan.victim_row[entry]])
            else:
                look(t, node, SOON)
                needless = holds(t, shape)
            for entry in range(begin, stop if needless else begin):
                plan.victim_row[entry] = NONE
            if not needless:
                mark_victims(t, begin, stop, 1)
                total += plan.victim_loss[begin]
        stop = begin
    return total


@part
def would_help(t: Trial, row: int, shape: int) -> bool:
    """It holds something of which the scratch vector has too little for the shape."""
    demand, theirs = t.shapes.demand, t.lines.shape[t.rows.line[row]]
    for resource in range(t.width):
        if demand[theirs, resource] and demand[shape, resource] > max(0, t.search.vector[resource]):
            return True
    return bool(demand[theirs, GPU_COLUMN] and demand[shape, GPU_COLUMN]) and not has_devices(
        t, demand[shape, GPU_COLUMN]
    )


@part
def clear_node(t: Trial, action: int, shape: int, node: int) -> float:
    """Evicts until the shape fits: the cheapest jobs, or a single one if that loses less. Returns the loss.

    Infinite, with nobody evicted, if it cannot be done.
    """
    heap, start = t.search.rows, t.plan.victims
    look(t, node, SOON)
    if holds(t, shape):
        return 0.0
    heap.size[0] = 0
    single, single_loss, row = NONE, math.inf, t.nodes.head[node]
    while row != NONE:
        t.walk.effort += _EFFORT_PER_CANDIDATE
        if would_help(t, row, shape) and is_exposed(t, row):
            # One job's stands for its whole queue's, for the order only: `evict` asks again.
            queue = t.lines.queue[t.rows.line[row]]
            if not t.tree.reluctance[queue]:
                t.tree.reluctance[queue] = reluctance(t, action, row, members_of(t, row))
            lost = loss(t, row) * t.tree.reluctance[queue]
            # On a tie the newest goes, which in an elastic gang is the highest rank.
            if lost:
                append(heap, 0, lost, -row, row)
            if lost and (lost < single_loss or (lost == single_loss and row > single)):
                add_to_view(t, row, 1)
                if holds(t, shape) and reluctance(t, action, row, members_of(t, row)):
                    single, single_loss = row, lost
                add_to_view(t, row, -1)
        row = t.rows.behind[row]
    heapify(heap, 0)
    while heap.size[0] and heap.rank[0] < single_loss and not holds(t, shape):
        row = pop(heap, 0)
        if would_help(t, row, shape) and evict(t, action, row):
            look(t, node, SOON)
    total = reprieve(t, start, node, shape) if holds(t, shape) else math.inf
    if total < single_loss:
        return total
    spare_victims(t, start)
    return single_loss if single != NONE and evict(t, action, single) else math.inf


@part
def survey(t: Trial) -> None:
    """Brings up to date what each node could give up, and how cheaply."""
    nodes, rows, lines = t.nodes, t.rows, t.lines
    for node in range(nodes.key.size):
        if not nodes.stale[node] and not nodes.is_touched[node]:
            continue
        nodes.stale[node] = False
        for resource in range(t.width):
            nodes.evictable[node, resource] = 0
        cheapest, row = -math.inf if nodes.leaving[node] else math.inf, nodes.head[node]
        while row != NONE:
            line = rows.line[row]
            if rows.mark[row] == RUNNING and lines.evictable[line]:
                for resource in range(t.width):
                    nodes.evictable[node, resource] += t.shapes.demand[lines.shape[line], resource]
                cheapest = min(cheapest, lines.level[line] * 1e13 - rows.leased_us[row] / MILLI)
            row = rows.behind[row]
        nodes.cheapest[node] = cheapest

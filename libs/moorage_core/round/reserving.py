"""Kernel parts for backfill: a reservation keeps long jobs off the room that a blocked unit waits for."""

import math

import numpy as np

from moorage_core.resources import GPU_COLUMN
from moorage_core.round.heap import pop
from moorage_core.round.jit import part
from moorage_core.round.making_room import UNKNOWN_WAIT, make_room, order_by_end, was_reserved
from moorage_core.round.ordering import is_overdue, running_until_us
from moorage_core.round.outlines import outline_of
from moorage_core.round.room import restate
from moorage_core.round.trial import BACKFILL, NONE, RUNNING, Trial
from moorage_core.round.vectors import add, touch


@part
def may_reserve(t: Trial, line: int) -> bool:
    """One unit per kind of node does, so that a long wait for GPUs leaves no large CPU job unprotected."""
    shape = t.lines.shape[line]
    if (
        t.shapes.kind_asked_in[t.shapes.constraint[shape], min(1, t.shapes.demand[shape, GPU_COLUMN])]
        == t.walk.number
    ):
        return False
    if (
        t.tree.reservations[t.tree.pool[t.lines.queue[line]]] >= t.settings.reservations
        or t.lines.surplus[line]
    ):
        return False
    return t.lines.possible[line] >= 0 and (t.settings.backfill or is_overdue(t, line))


@part
def reserve(t: Trial) -> bool:
    unit, plan, nodes, holders, start = t.unit, t.plan, t.nodes, t.holders, t.plan.claims
    wait = make_room(t, BACKFILL)
    if wait == math.inf and not nodes.reserved_count and not start and not t.tree.limited[unit.queue]:
        # Nothing stood in its way but the nodes themselves, so the next in line may ask.
        t.lines.possible[unit.line] = -1
        t.walk.learned = True
        return False
    shape = t.lines.shape[unit.line]
    if wait < math.inf or nodes.reserved_count:
        t.shapes.kind_asked_in[t.shapes.constraint[shape], min(1, t.shapes.demand[shape, GPU_COLUMN])] = (
            t.walk.number
        )
    if wait == math.inf:
        return False
    start_us = t.walk.now_us + int(wait) if wait < UNKNOWN_WAIT else 0
    holder, first = holders.count, nodes.reserved_count
    for entry in range(start, plan.claims):
        if not nodes.until[plan.claim_node[entry]]:
            set_aside(t, plan.claim_node[entry], start_us)
    holders.node[holder] = plan.claim_node[start]
    plan.claims = start
    holders.row[holder] = unit.row
    holders.start_us[holder] = start_us
    holders.nodes[holder] = nodes.reserved_count - first
    holders.kept[holder] = holders.lasting[holder] = t.walk.from_holders
    holders.count += 1
    holders.made += 1
    t.tree.reservations[t.tree.pool[unit.queue]] += 1
    return True


@part
def set_aside(t: Trial, node: int, start_us: int) -> None:
    """What jobs that end in time give back is not withheld."""
    nodes, row = t.nodes, t.nodes.head[node]
    while row != NONE and start_us:
        if t.rows.mark[row] == RUNNING and running_until_us(t, row) <= start_us:
            add(t, nodes.later, node, t.lines.shape[t.rows.line[row]], t.rows.devices[row], 1)
        row = t.rows.behind[row]
    if not start_us:
        count_on_fewest(t, node)
    nodes.until[node] = start_us if start_us else t.walk.now_us + t.settings.horizon_us
    nodes.holder[node] = t.holders.count
    t.walk.learned |= nodes.reserved_for[node] != t.unit.row or not was_reserved(t, node)
    nodes.reserved_for[node] = t.unit.row
    nodes.reserved_in[node] = t.walk.number
    nodes.reserved[nodes.reserved_count] = node
    nodes.reserved_outline[nodes.reserved_count] = outline_of(nodes.now, node)
    nodes.reserved_count += 1
    touch(t, node)
    restate(t, node)


@part
def count_on_fewest(t: Trial, node: int) -> None:
    """With no known start, only the jobs that must end are counted on, or their successors would be too."""
    nodes, heap = t.nodes, t.search.rows
    order_by_end(t, node)
    while heap.size[0]:
        row = pop(heap, 0)
        shape, is_needed = t.lines.shape[t.rows.line[row]], False
        for column in range(nodes.now.shape[1]):
            if nodes.now[node, column] + nodes.soon[node, column] + nodes.later[node, column] < 0:
                if column < t.width:
                    is_needed |= t.shapes.demand[shape, column] > 0
                else:
                    is_needed |= bool(t.rows.devices[row] >> np.uint64(column - t.width) & np.uint64(1))
        if is_needed:
            add(t, nodes.later, node, shape, t.rows.devices[row], 1)

"""Kernel parts that start a unit now: all its members, or none."""

import numpy as np

from moorage_core.round.finding import best_node
from moorage_core.round.fragmentation import least_wasteful
from moorage_core.round.heap import pop
from moorage_core.round.jit import part
from moorage_core.round.lists import attach, offer
from moorage_core.round.outlines import next_that_covers, outline_of
from moorage_core.round.quotas import charge, take_model
from moorage_core.round.room import NODE_MASK, fits, is_allowed, place_of, restate
from moorage_core.round.trial import ANYWHERE, NEVER, NONE, Trial
from moorage_core.round.units import FREE, UNBOOKED, accepts, rank_domains, required_level
from moorage_core.round.vectors import FOR_LONG, FOR_SHORT, add, choose_devices, holds, look


@part
def note(t: Trial, shape: int) -> None:
    """Clears what earlier rounds found out about the shape."""
    shapes = t.shapes
    if shapes.noted_in[shape] != t.walk.number:
        shapes.noted_in[shape] = t.walk.number
        shapes.most[shape] = shapes.most_together[shape] = NEVER
        shapes.barren[shape] = False
        shapes.exhausted[shape] = shapes.spoken_for[shape] = 0


@part
def window(t: Trial, shape: int) -> int:
    """The latest that a job of this shape may end and still use reserved room; 0 if none holds it."""
    nodes, shapes = t.nodes, t.shapes
    if not nodes.reserved_count:
        return 0
    if shapes.window_as_of[shape] != t.holders.made:
        shapes.window_as_of[shape] = t.holders.made
        shapes.window[shape] = 0
        wanted, stop = outline_of(shapes.demand, shape), 0
        for holder in range(t.holders.count):
            start, stop = stop, stop + t.holders.nodes[holder]
            place = next_that_covers(nodes.reserved_outline, start, stop, wanted)
            while place < stop and not fits_before_reservation(t, shape, nodes.reserved[place]):
                place = next_that_covers(nodes.reserved_outline, place + 1, stop, wanted)
            if place < stop:
                shapes.window[shape] = max(shapes.window[shape], nodes.until[nodes.reserved[place]])
                t.holders.lasting[holder] = True
                # A gang's reservation may move once other jobs have started.
                t.walk.contested |= t.holders.nodes[holder] > 1
    return int(shapes.window[shape])


@part
def fits_before_reservation(t: Trial, shape: int, node: int) -> bool:
    for resource in range(t.width):
        if t.shapes.demand[shape, resource] > max(0, t.nodes.now[node, resource]):
            return False
    if not is_allowed(t, shape, node):
        return False
    look(t, node, FOR_SHORT)
    return t.shapes.demand[shape, t.width] != NEVER and holds(t, shape)


@part
def is_short(t: Trial, node: int) -> bool:
    """The node is reserved, and the unit would be gone in time."""
    return bool(t.unit.ends_us <= t.nodes.until[node])


@part
def find_node(t: Trial, shape: int) -> int:
    nodes, unit = t.nodes, t.unit
    # Reserved room would otherwise stand idle, so it is used first.
    if unit.ends_us != NEVER and unit.ends_us <= window(t, shape):
        for place in range(nodes.reserved_count):
            node = nodes.reserved[place]
            if is_short(t, node) and accepts(t, shape, node) and fits_before_reservation(t, shape, node):
                return int(node)
    node = best_node(t, shape)
    if node != NONE and t.mix.kinds:
        return least_wasteful(t, shape, node)
    if node == NONE or accepts(t, shape, node):
        return node
    # Of the nodes that the scan has passed, only the last one chosen can still do.
    last = unit.last_node
    if last != NONE and nodes.key[last] < unit.scanned and fits(t, shape, last) and accepts(t, shape, last):
        return last
    for place in range(place_of(t, max(unit.scanned, nodes.key[node])), nodes.order.size):
        node = nodes.order[place] & NODE_MASK
        t.walk.effort += 2
        if accepts(t, shape, node) and fits(t, shape, node):
            unit.scanned = nodes.order[place]
            unit.last_node = node
            return int(node)
    return NONE


@part
def book(t: Trial, row: int, node: int, devices: np.uint64, sign: int) -> None:
    """Takes a member's request from a node, or with -1 gives it back."""
    shape = t.lines.shape[t.rows.line[row]]
    add(t, t.nodes.now, node, shape, devices, -sign)
    if is_short(t, node):
        add(t, t.nodes.later, node, shape, devices, sign)
    take_model(t, shape, node, sign)
    restate(t, node)


@part
def add_member(t: Trial, row: int, node: int, devices: np.uint64) -> None:
    plan = t.plan
    book(t, row, node, devices, 1)
    plan.row[plan.size] = row
    plan.node[plan.size] = node
    plan.devices[plan.size] = devices
    plan.size += 1


@part
def undo_members(t: Trial, start: int) -> None:
    plan = t.plan
    for placed in range(start, plan.size):
        book(t, plan.row[placed], plan.node[placed], plan.devices[placed], -1)
    plan.size = start


@part
def try_members(t: Trial) -> bool:
    unit, start = t.unit, t.plan.size
    for role in range(unit.roles):
        shape = unit.role_shape[role]
        unit.last_node = NONE
        unit.scanned = 0
        for member in range(unit.role_size[role]):
            node = find_node(t, shape)
            if node == NONE:
                is_choosy = (
                    unit.level != ANYWHERE or t.tree.limited[unit.queue] or t.lines.avoids[unit.line] > 0
                )
                if member and not role and not is_choosy:
                    t.shapes.most[shape] = member
                undo_members(t, start)
                return False
            look(t, node, FOR_SHORT if is_short(t, node) else FOR_LONG)
            add_member(t, unit.role_row[role] + member, node, choose_devices(t, node, shape))
    return True


@part
def is_too_wide(t: Trial, shape: int) -> bool:
    """By what this round has found out for other units."""
    shapes, members = t.shapes, t.unit.role_size[0]
    if shapes.together_at[shape] == required_level(t, t.unit.line) and members > shapes.most_together[shape]:
        return True
    return bool(members > shapes.most[shape])


@part
def note_widest(t: Trial, shape: int) -> None:
    """After a count of the domains of the unit's level in which none had room for it."""
    t.shapes.together_at[shape] = t.unit.level
    t.shapes.most_together[shape] = 0
    for count in t.domains.copies:
        t.shapes.most_together[shape] = max(t.shapes.most_together[shape], count)


@part
def place(t: Trial) -> bool:
    """In the tightest topology that has room."""
    unit, domains, topology = t.unit, t.domains, t.lines.topology[t.unit.line]
    shape = unit.role_shape[0]
    may_backfill = False
    if unit.size > 1 or topology:
        note(t, shape)
        may_backfill = unit.ends_us <= window(t, shape)
        if not may_backfill and (is_too_wide(t, shape) or best_node(t, shape) == NONE):
            return False
    for turn in range(domains.turns[topology]):
        unit.level = domains.levels[topology, turn]
        if unit.level == ANYWHERE:
            return try_members(t)
        rank_domains(t, unit.level, UNBOOKED if may_backfill else FREE)
        if not (domains.ranking.size[0] or t.lines.surplus[unit.line] or t.lines.avoids[unit.line] > 0):
            note_widest(t, shape)
        while domains.ranking.size[0]:
            unit.domain = pop(domains.ranking, 0)
            if try_members(t):
                return True
    return False


@part
def keep_members(t: Trial) -> None:
    """Makes the unit, whose members end the plan, a running one."""
    plan, unit, line = t.plan, t.unit, t.unit.line
    for placed in range(plan.size - unit.size, plan.size):
        attach(t, plan.row[placed], plan.node[placed], plan.devices[placed])
        charge(t, t.tree.used, plan.row[placed], plan.node[placed], 1)
    for holder in range(t.holders.count):
        t.holders.lasting[holder] = True
    if t.lines.gang_size[line] > unit.size and not t.lines.surplus[line]:
        for row in range(unit.row + unit.size, unit.row + t.lines.gang_size[line]):
            offer(t, row)
        t.walk.gathered = False

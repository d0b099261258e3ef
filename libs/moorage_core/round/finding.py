"""Kernel parts for "where?": the cheapest node that fits a shape.

A node's cost is a weighted sum of what is free on it, so the best is the first node, in order of
cost, that fits. Each shape remembers how far it has searched that order, and afterwards looks only
at the nodes that have changed. A search thus costs what changed, not the size of the fleet.
"""

from moorage_core.quantities import MILLI
from moorage_core.resources import CPU_COLUMN
from moorage_core.round.jit import part
from moorage_core.round.outlines import next_that_covers, outline_of
from moorage_core.round.room import (
    NODE_BITS,
    NODE_MASK,
    OUTLINES_PER_LOOK,
    PASSED_PER_LOOK,
    cost,
    fits,
    place_of,
)
from moorage_core.round.trial import NEVER, NONE, Trial

SHORTLIST = 8
# So many nodes are simply gone through.
FEW = 64
# Nodes share a ceiling if they have about as many free CPUs, and about as many GPUs.
_CPU_STEPS, _GPU_STEPS = 8, 4
CEILINGS = _CPU_STEPS * _GPU_STEPS


@part
def best_node(t: Trial, shape: int) -> int:
    """The cheapest node that fits, or NONE."""
    shapes = t.shapes
    if shapes.seen[shape] != t.nodes.clock:
        looked, constraint = t.walk.looked, shapes.constraint[shape]
        is_behind = is_far_behind(t, shape)
        if is_behind and allows_few(t, constraint):
            search_few(t, shape)
        elif (is_behind or (shapes.floor[shape] == NEVER and not shapes.listed[shape])) and is_over_ceiling(
            t, shape
        ):
            shapes.floor[shape] = NEVER
            shapes.listed[shape] = 0
        else:
            before = t.walk.looked
            look_again(t, shape)
            if not shapes.listed[shape]:
                shapes.missed[constraint] += t.walk.looked - before
        shapes.seen[shape] = t.nodes.clock
        # Rounds that place nothing get further each time, even if every one of them changes some nodes.
        if shapes.looked_in[shape] == t.walk.headway and not t.plan.size:
            t.walk.looked = looked
        shapes.looked_in[shape] = t.walk.headway
    return int(shapes.shortlist[shape, 0]) if shapes.listed[shape] else NONE


@part
def fits_somewhere(t: Trial, shape: int) -> bool:
    """Any node proves it, which spares most shapes the search for their best."""
    shapes, order = t.shapes, t.nodes.order
    if (
        is_far_behind(t, shape)
        and not allows_few(t, shapes.constraint[shape])
        and not is_over_ceiling(t, shape)
    ):
        if shapes.listed[shape] and fits(t, shape, shapes.shortlist[shape, 0]):
            return True
        for step in range(FEW):
            if fits(t, shape, order[(order.size - 1) * (FEW - step) // FEW] & NODE_MASK):
                return True
    return best_node(t, shape) != NONE


@part
def is_far_behind(t: Trial, shape: int) -> bool:
    seen = t.shapes.seen[shape]
    return bool(t.nodes.key.size > 4 * FEW and (not seen or t.nodes.clock - seen > FEW))


@part
def allows_few(t: Trial, constraint: int) -> bool:
    shapes = t.shapes
    if not shapes.few_count[constraint]:
        allowed, count = shapes.allowed[constraint], 0
        for node in range(allowed.size):
            if allowed[node]:
                if count == FEW:
                    shapes.few_count[constraint] = NONE
                    return False
                shapes.few[constraint, count] = node
                count += 1
        shapes.few_count[constraint] = count + 1
        t.walk.looked += allowed.size // PASSED_PER_LOOK
    return bool(shapes.few_count[constraint] > 0)


@part
def search_few(t: Trial, shape: int) -> None:
    shapes, constraint, least = t.shapes, t.shapes.constraint[shape], NEVER
    for place in range(shapes.few_count[constraint] - 1):
        node = shapes.few[constraint, place]
        if t.nodes.key[node] < least and fits(t, shape, node):
            least = t.nodes.key[node]
    t.walk.looked += shapes.few_count[constraint]
    shapes.listed[shape] = least != NEVER
    shapes.shortlist[shape, 0] = least & NODE_MASK
    shapes.floor[shape] = least + (least != NEVER)


@part
def look_again(t: Trial, shape: int) -> None:
    shapes = t.shapes
    if (
        shapes.seen[shape]
        and t.nodes.clock - shapes.seen[shape] <= t.nodes.key.size // OUTLINES_PER_LOOK + FEW
    ):
        review_changes(t, shape)
    else:
        # No node that costs less than the request itself has enough free.
        least = 0 if t.nodes.spreads else max(0, cost(t, shapes.demand, shape))
        shapes.floor[shape] = min(least, NEVER >> NODE_BITS) << NODE_BITS
        shapes.listed[shape] = 0
    if not shapes.listed[shape] and shapes.floor[shape] != NEVER:
        search_on(t, shape)


@part
def is_over_ceiling(t: Trial, shape: int) -> bool:
    """If so, it fits nowhere. The blocked shapes of one constraint thus share one look at the nodes."""
    nodes, shapes, constraint = t.nodes, t.shapes, t.shapes.constraint[shape]
    as_of, count = shapes.ceiling_as_of[constraint], nodes.key.size
    if count <= 4 * FEW:
        return False
    if shapes.missed[constraint] > 2 * count or (as_of and nodes.clock - as_of > count):
        shapes.missed[constraint] = 0
        for column in range(shapes.ceiling.shape[1]):
            shapes.ceiling[constraint, column] = 0
        for node in range(count):
            if shapes.allowed[constraint, node]:
                raise_ceiling(t, constraint, node)
        t.walk.looked += count
    elif as_of:
        node = nodes.newest
        while node != NONE and nodes.changed[node] > as_of:
            if shapes.allowed[constraint, node]:
                raise_ceiling(t, constraint, node)
            node = nodes.older[node]
    else:
        return False
    shapes.ceiling_as_of[constraint] = nodes.clock
    columns = nodes.free.shape[1]
    for start in range(0, CEILINGS * columns, columns):
        column = 0
        while column < columns and shapes.demand[shape, column] <= shapes.ceiling[constraint, start + column]:
            column += 1
        if column == columns:
            return False
    return True


@part
def raise_ceiling(t: Trial, constraint: int, node: int) -> None:
    """One for all would let the free CPUs of some nodes and the GPUs of others pass for room."""
    ceiling, free, cpus = t.shapes.ceiling, t.nodes.free, 0
    while cpus < _CPU_STEPS - 1 and free[node, CPU_COLUMN] >= MILLI << cpus:
        cpus += 1
    whole = free[node, t.width]
    gpus = int(free[node, t.width + 1] > 0) + int(whole > 0) + int(whole > 3)
    start = (cpus * _GPU_STEPS + gpus) * free.shape[1]
    for column in range(free.shape[1]):
        ceiling[constraint, start + column] = max(ceiling[constraint, start + column], free[node, column])


@part
def review_changes(t: Trial, shape: int) -> None:
    nodes, shapes, shortlist = t.nodes, t.shapes, t.shapes.shortlist
    seen, floor, listed = shapes.seen[shape], shapes.floor[shape], 0
    for place in range(shapes.listed[shape]):
        if nodes.changed[shortlist[shape, place]] <= seen:
            shortlist[shape, listed] = shortlist[shape, place]
            listed += 1
    node, looked = nodes.newest, 0
    while node != NONE and nodes.changed[node] > seen:
        key = nodes.key[node]
        if key < floor and fits(t, shape, node):
            if listed == SHORTLIST:
                # The dearest drops off, and the floor comes down to it.
                floor = max(key, nodes.key[shortlist[shape, listed - 1]])
                listed -= key < floor
            if listed < SHORTLIST:
                place = listed
                while place > 0 and nodes.key[shortlist[shape, place - 1]] > key:
                    shortlist[shape, place] = shortlist[shape, place - 1]
                    place -= 1
                shortlist[shape, place] = node
                listed += 1
        node = nodes.older[node]
        looked += 1
    t.walk.looked += looked
    shapes.floor[shape] = floor
    shapes.listed[shape] = listed


@part
def search_on(t: Trial, shape: int) -> None:
    order, shapes = t.nodes.order, t.shapes
    start, wanted = place_of(t, shapes.floor[shape]), outline_of(shapes.demand, shape)
    place, looked = next_that_covers(t.nodes.outline, start, order.size, wanted), 0
    while place < order.size and not fits(t, shape, order[place] & NODE_MASK):
        place = next_that_covers(t.nodes.outline, place + 1, order.size, wanted)
        looked += 1
    t.walk.looked += looked + (place - start) // OUTLINES_PER_LOOK
    if place < order.size:
        shapes.shortlist[shape, 0] = order[place] & NODE_MASK
        shapes.listed[shape] = 1
    shapes.floor[shape] = order[place] + 1 if place < order.size else NEVER

"""Kernel parts for the one search that makes room for a blocked unit: by evicting, or by waiting.

Each member in turn takes the node with the lowest price: the work lost there, or the time until it is free.
"""

import math

from moorage_core.round.heap import append, heapify, pop, sift_down
from moorage_core.round.jit import part
from moorage_core.round.ordering import began_us, running_until_us
from moorage_core.round.placing import fits_before_reservation, is_short, note
from moorage_core.round.quotas import take_model
from moorage_core.round.room import NODE_MASK
from moorage_core.round.trial import ANYWHERE, BACKFILL, NEVER, NEW_CLAIM, NONE, PREEMPT, RUNNING, Trial
from moorage_core.round.units import EMPTY, EVICTING, accepts, copies, rank_domains, required_level
from moorage_core.round.vectors import LATER, SOON, add, add_to_view, choose_devices, holds, look
from moorage_core.round.victims import clear_node, spare_victims

# Beyond one for each member, so many nodes that could do are compared; and so many domains.
_VICTIM_BREADTH, _WAIT_BREADTH, _DOMAINS = 32, 16, 4
# A round with very many claims compares fewer nodes for the later ones.
_PRICINGS_PER_HALVING, _NARROWEST = 250, 1
# Added to the price of waiting for a job without a time limit. Its age is the best guess at its rest.
UNKNOWN_WAIT = 1e15
# Such a guess must be this much better before a reservation moves, and wastes the room that it has gathered.
_LOYALTY = 4


@part
def order_by_end(t: Trial, node: int) -> None:
    """Heaps the node's running jobs by the wait for them."""
    heap, row = t.search.rows, t.nodes.head[node]
    heap.size[0] = 0
    loyalty = _LOYALTY if was_reserved(t, node) else 1
    while row != NONE:
        if t.rows.mark[row] == RUNNING:
            until_us = running_until_us(t, row)
            guess = UNKNOWN_WAIT + (t.walk.now_us - began_us(t, row)) / loyalty
            append(heap, 0, guess if until_us == NEVER else until_us - t.walk.now_us, row, row)
        row = t.rows.behind[row]
    heapify(heap, 0)


@part
def wait_for_node(t: Trial, shape: int, node: int) -> float:
    """Microseconds until the shape fits. The scratch vector is then what is free at that time."""
    heap = t.search.rows
    look(t, node, LATER)
    if holds(t, shape):
        return 0.0
    order_by_end(t, node)
    while heap.size[0]:
        wait = heap.rank[0]
        add_to_view(t, pop(heap, 0), 1)
        if holds(t, shape):
            return float(wait)
    return math.inf


@part
def was_reserved(t: Trial, node: int) -> bool:
    return bool(t.nodes.reserved_in[node] == t.walk.number - 1)


@part
def price(t: Trial, action: int, shape: int, node: int) -> float:
    """Leaves its victims evicted."""
    if not accepts(t, shape, node):
        return math.inf
    if action == BACKFILL:
        return math.inf if t.nodes.until[node] else wait_for_node(t, shape, node)
    if (
        t.nodes.until[node]
        and not outranks_holder(t, action, node)
        and (not is_short(t, node) or fits_before_reservation(t, shape, node))
    ):
        return math.inf
    t.walk.priced += 1
    return clear_node(t, action, shape, node)


@part
def outranks_holder(t: Trial, action: int, node: int) -> bool:
    theirs = t.rows.line[t.holders.row[t.nodes.holder[node]]]
    if action == PREEMPT:
        return bool(t.lines.level[t.unit.line] > t.lines.level[theirs])
    return bool(t.lines.queue[theirs] != t.unit.queue)


@part
def enlist(t: Trial, action: int, shape: int, node: int, age: int) -> None:
    heap, start = t.search.nodes, t.plan.victims
    asked = price(t, action, shape, node)
    if asked < math.inf and heap.size[0] < heap.rank.size:
        append(heap, 0, asked, age, node)
    spare_victims(t, start)


@part
def enlist_favourites(t: Trial, action: int, shape: int) -> None:
    """Nodes that the usual order might not reach: those reserved before, or being freed anyway."""
    nodes, search, spoken_for = t.nodes, t.search, t.shapes.spoken_for
    if action == BACKFILL:
        for node in nodes.favourites[: nodes.favourite_count]:
            if copies(t, shape, node, EMPTY):
                enlist(t, action, shape, node, -1)
        return
    t.walk.effort += search.freed_count - spoken_for[shape]
    for place in range(spoken_for[shape], search.freed_count):
        node = search.freed[place]
        if nodes.leaving[node] and has_room_soon(t, shape, node):
            enlist(t, action, shape, node, -1)
        elif place == spoken_for[shape] and t.plan.claims == t.walk.claims_before:
            spoken_for[shape] += 1


@part
def note_freed(t: Trial, node: int) -> None:
    search = t.search
    if not search.freed_count or search.freed[search.freed_count - 1] != node:
        search.freed[search.freed_count] = node
        search.freed_count += 1


@part
def has_room_soon(t: Trial, shape: int, node: int) -> bool:
    for resource in range(t.width):
        if t.shapes.demand[shape, resource] > max(
            0, t.nodes.now[node, resource] + t.nodes.soon[node, resource]
        ):
            return False
    return copies(t, shape, node, EMPTY) > 0


@part
def enlist_more(t: Trial, action: int, shape: int, members: int) -> None:
    """Goes on through the nodes: those with the cheapest victims first, or for a wait, the emptiest."""
    nodes, heap, unit = t.nodes, t.search.nodes, t.unit
    breadth = max(_NARROWEST, _VICTIM_BREADTH >> min(8, t.walk.priced // _PRICINGS_PER_HALVING))
    wanted = heap.size[0] + members + (_WAIT_BREADTH if action == BACKFILL else breadth)
    while unit.scanned < nodes.key.size and heap.size[0] < wanted:
        if action == BACKFILL:
            node = (
                nodes.order[unit.scanned if nodes.spreads else nodes.key.size - 1 - unit.scanned] & NODE_MASK
            )
        else:
            node = nodes.by_cheapest[unit.scanned]
        if copies(t, shape, node, EMPTY if action == BACKFILL else EVICTING):
            unit.last_node = node
            enlist(t, action, shape, node, node)
        elif action != BACKFILL and unit.last_node == NONE and t.plan.claims == t.walk.claims_before:
            t.shapes.exhausted[shape] = unit.scanned + 1
        unit.scanned += 1
        t.walk.effort += 5
    heapify(heap, 0)


@part
def take_node(t: Trial, action: int, shape: int, row: int, members: int) -> float:
    """Holds the cheapest node for one member, with `members` still to go. Returns the price."""
    heap, plan = t.search.nodes, t.plan
    while True:
        if not heap.size[0]:
            enlist_more(t, action, shape, members)
            if not heap.size[0]:
                return math.inf
        node, start = heap.item[0], plan.victims
        asked = price(t, action, shape, node)
        if asked <= heap.rank[0]:
            break
        # Earlier members have made it dearer.
        spare_victims(t, start)
        heap.rank[0] = asked
        if asked < math.inf:
            sift_down(heap, 0, 0)
        else:
            pop(heap, 0)
    if action != BACKFILL:
        look(t, node, SOON)
    entry = plan.claims
    plan.claim_row[entry] = row
    plan.claim_node[entry] = node
    plan.claim_devices[entry] = choose_devices(t, node, shape)
    plan.claim_status[entry] = NEW_CLAIM
    plan.claims += 1
    hold(t, action, entry, 1)
    if members > 1:
        enlist_freed(t, shape, node, start)
    return asked


@part
def enlist_freed(t: Trial, shape: int, taken: int, victims: int) -> None:
    """An evicted gang frees its other nodes for nothing."""
    heap, size = t.search.nodes, t.search.nodes.size[0]
    for entry in range(victims, t.plan.victims):
        node = taken if t.plan.victim_row[entry] == NONE else t.rows.node[t.plan.victim_row[entry]]
        if node != taken and heap.size[0] < heap.rank.size and copies(t, shape, node, EMPTY):
            append(heap, 0, 0.0, -1, node)
    if heap.size[0] > size:
        heapify(heap, 0)


@part
def hold(t: Trial, action: int, entry: int, sign: int) -> None:
    plan, node = t.plan, t.plan.claim_node[entry]
    shape = t.lines.shape[t.rows.line[plan.claim_row[entry]]]
    add(
        t,
        t.nodes.later if action == BACKFILL else t.nodes.soon,
        node,
        shape,
        plan.claim_devices[entry],
        -sign,
    )
    take_model(t, shape, node, sign)


@part
def give_up_room(t: Trial, action: int, claims: int, victims: int) -> None:
    for entry in range(claims, t.plan.claims):
        hold(t, action, entry, -1)
    t.plan.claims = claims
    spare_victims(t, victims)


@part
def make_room_here(t: Trial, action: int) -> float:
    """In the unit's present domain. Infinite, with nothing held, if it cannot be done."""
    unit, claims, victims, total = t.unit, t.plan.claims, t.plan.victims, 0.0
    for role in range(unit.roles):
        shape, size = unit.role_shape[role], unit.role_size[role]
        t.search.nodes.size[0] = 0
        note(t, shape)
        unit.scanned = 0 if action == BACKFILL else t.shapes.exhausted[shape]
        unit.last_node = NONE
        enlist_favourites(t, action, shape)
        enlist_more(t, action, shape, size)
        for member in range(size):
            asked = take_node(t, action, shape, unit.role_row[role] + member, size - member)
            if asked == math.inf:
                if action != BACKFILL and not role and unit.last_node == NONE:
                    t.shapes.barren[shape] = True
                give_up_room(t, action, claims, victims)
                return asked
            total = max(total, asked) if action == BACKFILL else total + asked
    return total


@part
def make_room(t: Trial, action: int) -> float:
    """The members end the plan's claims. Returns the work lost or the wait, infinite if there is no way."""
    unit, ranking, claims, victims = t.unit, t.domains.ranking, t.plan.claims, t.plan.victims
    unit.level = required_level(t, unit.line)
    t.walk.claims_before = claims
    if unit.level != ANYWHERE:
        rank_domains(t, unit.level, EMPTY if action == BACKFILL else EVICTING)
        best, lowest, compared = NONE, math.inf, 0
        # The domain reserved before goes first, and so wins a tie.
        domain = earlier_domain(t) if action == BACKFILL else NONE
        while compared < _DOMAINS and (domain != NONE or ranking.size[0]):
            unit.domain = pop(ranking, 0) if domain == NONE else domain
            domain, asked = NONE, make_room_here(t, action)
            give_up_room(t, action, claims, victims)
            compared += asked < math.inf
            if asked < lowest:
                best, lowest = unit.domain, asked
        if best == NONE:
            return math.inf
        unit.domain = best
    return make_room_here(t, action)


@part
def earlier_domain(t: Trial) -> int:
    for place in range(t.nodes.favourite_count):
        node = t.nodes.favourites[place]
        if t.nodes.reserved_for[node] == t.unit.row:
            return int(t.domains.of_node[t.unit.level, node])
    return NONE

"""Kernel parts for preempt and reclaim: a claim holds the room that its victims are giving up."""

import math

from moorage_core.resources import GPU_COLUMN
from moorage_core.round.entitlement import begin_claim
from moorage_core.round.heap import append, heapify, pop
from moorage_core.round.jit import part
from moorage_core.round.lists import holds_node, is_ready, offer, withdraw
from moorage_core.round.making_room import give_up_room, hold, make_room, note_freed
from moorage_core.round.placing import add_member, keep_members, place, undo_members
from moorage_core.round.quotas import charge, check_limits, count_claims, spend_tokens
from moorage_core.round.room import is_allowed, restate
from moorage_core.round.trial import (
    ANYWHERE,
    CLAIMING,
    DROPPED,
    NEVER,
    NONE,
    PREEMPT,
    RATE,
    REDEEMED,
    UNSEEN,
    Trial,
)
from moorage_core.round.units import accepts, take_up
from moorage_core.round.vectors import FOR_SHORT, add, look, touch
from moorage_core.round.victims import evict, is_exposed, is_solvent, loss, over_cap, reprieve


@part
def charge_claim(t: Trial, start: int, sign: int) -> None:
    count_claims(t, t.lines.limit[t.unit.line], sign)
    for entry in range(start, start + t.unit.size):
        charge(t, t.tree.soon, t.plan.claim_row[entry], t.plan.claim_node[entry], sign)
        charge(t, t.tree.claimed, t.plan.claim_row[entry], t.plan.claim_node[entry], sign)


@part
def set_claim(t: Trial, start: int, sign: int) -> None:
    """Holds the unit's claim, which begins at this entry, or with -1 lifts it. Its nodes are not restated."""
    for entry in range(start, start + t.unit.size):
        hold(t, PREEMPT, entry, sign)
        touch(t, t.plan.claim_node[entry])
    charge_claim(t, start, sign)


@part
def restate_claimed(t: Trial, start: int, count: int) -> None:
    """As late as can be: room that goes from a claim straight to its job need not be sorted as free."""
    for entry in range(start, start + count):
        restate(t, t.plan.claim_node[entry])


@part
def is_admitted(t: Trial) -> bool:
    """What is used and claimed stays within the overcommit factor. A pool's first claim always does."""
    tree, pool = t.tree, t.tree.pool[t.unit.queue]
    for resource in range(t.width):
        if t.unit.need[resource] and tree.claimed[pool, resource] and tree.scale[pool, resource]:
            wanted = tree.used[pool, resource] + tree.claimed[pool, resource] + t.unit.need[resource]
            if wanted > t.settings.overcommit * tree.total[pool, resource]:
                return False
    return True


@part
def free_quota(t: Trial, action: int) -> bool:
    """Evicts the cheapest jobs, on any node, that count against a cap which the claim would pass."""
    heap, tree, lines = t.search.rows, t.tree, t.lines
    while over_cap(t) != NONE:
        cell = over_cap(t)
        capped, column = cell // tree.cap.shape[1], cell % tree.cap.shape[1]
        heap.size[0] = 0
        for node in range(t.nodes.key.size):
            row = t.nodes.head[node] if column < t.width or t.nodes.model[node] == column else NONE
            t.walk.priced += row != NONE
            while row != NONE:
                queue, shape = lines.queue[t.rows.line[row]], lines.shape[t.rows.line[row]]
                while tree.depth[queue] > tree.depth[capped]:
                    queue = tree.parent[queue]
                counts = t.shapes.demand[shape, column if column < t.width else GPU_COLUMN]
                if queue == capped and counts and is_exposed(t, row):
                    append(heap, 0, loss(t, row), -row, row)
                row = t.rows.behind[row]
        heapify(heap, 0)
        while over_cap(t) == cell:
            if not heap.size[0]:
                return False
            evict(t, action, pop(heap, 0))
    return True


@part
def confirm_victims(t: Trial, start: int) -> None:
    """Spares those from this entry on whom no claim turns out to need."""
    plan, kept = t.plan, start
    reprieve(t, start, NONE, NONE)
    for entry in range(start, plan.victims):
        row = plan.victim_row[entry]
        if row != NONE:
            touch(t, t.rows.node[row])
            restate(t, t.rows.node[row])
            plan.victim_row[kept] = row
            plan.victim_leader[kept] = plan.victim_leader[entry]
            plan.victim_claimant[kept] = plan.victim_claimant[entry]
            kept += 1
    plan.victims = kept


@part
def claim(t: Trial, action: int) -> bool:
    """Evicts only if the whole unit will then start."""
    plan, claims, victims = t.plan, t.plan.claims, t.plan.victims
    begin_claim(t)
    if make_room(t, action) == math.inf:
        return False
    charge_claim(t, claims, 1)
    if not free_quota(t, action):
        charge_claim(t, claims, -1)
        give_up_room(t, action, claims, victims)
        return False
    confirm_victims(t, victims)
    for entry in range(victims, plan.victims):
        note_freed(t, t.rows.node[plan.victim_row[entry]])
    for entry in range(claims, plan.claims):
        touch(t, plan.claim_node[entry])
        restate(t, plan.claim_node[entry])
    spend_tokens(t)
    withdraw(t, t.unit.row)
    t.rows.mark[t.unit.row] = CLAIMING
    if plan.victims == victims:
        redeem(t, claims)
    return True


@part
def start_where_claimed(t: Trial, start: int) -> bool:
    plan, placed = t.plan, t.plan.size
    t.unit.level = ANYWHERE
    t.unit.ends_us = NEVER
    for entry in range(start, start + t.unit.size):
        row, node, devices = plan.claim_row[entry], plan.claim_node[entry], plan.claim_devices[entry]
        shape, vector = t.lines.shape[t.rows.line[row]], t.search.vector
        look(t, node, FOR_SHORT)
        for column in range(vector.size):
            vector[column] = max(0, vector[column])
        add(t, vector.reshape((1, vector.size)), 0, shape, devices, -1)
        is_free = accepts(t, shape, node)
        for column in range(vector.size):
            is_free &= vector[column] >= 0
        if not is_free:
            undo_members(t, placed)
            return False
        add_member(t, row, node, devices)
    return True


@part
def is_moving(t: Trial) -> bool:
    """The unit's claim is the destination of a move, and it has yet to leave its nodes."""
    placed = 0
    for row in range(t.unit.row, t.unit.row + t.unit.size):
        placed += holds_node(t, row)
    return placed > 0


@part
def redeem(t: Trial, start: int) -> None:
    """Starts the unit if its room, or any other, is free. Drops the claim if it can no longer come true."""
    plan, unit, status = t.plan, t.unit, NONE
    set_claim(t, start, -1)
    for column in range(unit.taken.size):
        unit.taken[column] = 0
    is_away = is_moving(t)
    is_valid = (is_away or is_ready(t, unit.row)) and not t.tree.closed[unit.queue]
    for entry in range(start, start + unit.size):
        is_valid &= is_allowed(t, t.lines.shape[t.rows.line[plan.claim_row[entry]]], plan.claim_node[entry])
    # Its tokens were spent with the claim.
    verdict = check_limits(t)
    # Until this round has made its reservations, any other free room may be theirs.
    may_move = not t.nodes.favourite_count
    may_start = is_valid and not is_away and verdict in (UNSEEN, RATE)
    is_started = may_start and start_where_claimed(t, start)
    if may_start and may_move and not is_started:
        restate_claimed(t, start, unit.size)
        is_started = place(t)
    if is_started:
        keep_members(t)
        status = REDEEMED
    else:
        set_claim(t, start, 1)
        for entry in range(start, start + unit.size):
            is_valid &= is_solvent(t, plan.claim_node[entry])
        if not is_valid or over_cap(t) != NONE:
            set_claim(t, start, -1)
            if not is_away:
                withdraw(t, unit.row)
                offer(t, unit.row)
            status = DROPPED
        restate_claimed(t, start, unit.size)
    for entry in range(start, start + unit.size if status != NONE else start):
        plan.claim_status[entry] = status


@part
def resume_claims(t: Trial) -> None:
    """The claims from earlier rounds: all are held first, and then each is tried."""
    plan, start = t.plan, 0
    while start < plan.old_claims:
        take_up(t, plan.claim_row[start])
        if not is_moving(t):
            withdraw(t, t.unit.row)
            t.rows.mark[t.unit.row] = CLAIMING
        set_claim(t, start, 1)
        start += t.unit.size
    restate_claimed(t, 0, plan.old_claims)
    start = 0
    while start < plan.old_claims:
        take_up(t, plan.claim_row[start])
        if plan.size + t.unit.size > plan.budget:
            t.walk.cut_short = True
        else:
            redeem(t, start)
        start += t.unit.size

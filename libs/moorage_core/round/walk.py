"""The round's one walk. Each unit in turn is placed, or else claims room, or else reserves it."""

import math

from moorage_core.round.claiming import claim, confirm_victims
from moorage_core.round.enqueue import enqueue, follow_rows, read_all_nodes
from moorage_core.round.entitlement import entitle
from moorage_core.round.jit import kernel, part
from moorage_core.round.making_room import give_up_room, make_room
from moorage_core.round.near_data import AS_USUAL, PLACED, place_by_data
from moorage_core.round.placing import keep_members, place, window
from moorage_core.round.precedence import must_wait_its_turn, overrule
from moorage_core.round.quotas import check_limits, check_rates, spend_tokens
from moorage_core.round.rearranging import rearrange
from moorage_core.round.reserving import may_reserve, reserve
from moorage_core.round.room import has_looked_enough, key_of, outline_all, restate
from moorage_core.round.trial import (
    ALLOCATE,
    BACKFILL,
    CAP,
    CAP_KEPT,
    ENQUEUE,
    LOCAL_WAIT,
    NO_ROOM,
    NONE,
    PREEMPT,
    RECLAIM,
    RESERVED,
    TOO_LARGE,
    WAITING,
    Trial,
)
from moorage_core.round.turns import conclude, end_turn, first_line, gather, is_due, may_search, next_level
from moorage_core.round.units import is_possible, take_up
from moorage_core.round.victims import survey

# What else the kernel can be asked, after the actions. One entry point is compiled much faster than five.
READ_NODES, PRICE_NODES, OUTLINE_NODES, FOLLOW = range(BACKFILL + 1, BACKFILL + 5)
SURVEY, ENTITLE, ESTIMATE, REARRANGE = range(FOLLOW + 1, FOLLOW + 5)
# Nodes priced for victims, after which a round begins no further search.
_PRICING_BUDGET = 100_000


@kernel
def run(t: Trial, action: int) -> int:
    """Goes on until another action is due, and returns that; NONE at the round's end."""
    if action == ENQUEUE:
        enqueue(t)
        return ALLOCATE
    if action <= BACKFILL:
        return walk_on(t, action)
    if action == ESTIMATE:
        return estimate(t)
    if action == READ_NODES:
        read_all_nodes(t)
    elif action == PRICE_NODES:
        for node in range(t.nodes.key.size):
            t.nodes.key[node] = key_of(t, node)
    elif action == OUTLINE_NODES:
        outline_all(t)
    elif action == FOLLOW:
        follow_rows(t)
    elif action == SURVEY:
        survey(t)
    elif action == ENTITLE:
        entitle(t)
    else:
        rearrange(t)
    return NONE


def sort_nodes(t: Trial) -> None:
    """After READ_NODES or PRICE_NODES. A kernel cannot allocate, and so cannot sort."""
    t.nodes.order[:] = t.nodes.key
    t.nodes.order.sort()
    run(t, OUTLINE_NODES)


@part
def walk_on(t: Trial, action: int) -> int:
    walk, plan = t.walk, t.plan
    while not walk.stopped:
        if walk.line == NONE:
            walk.line = next_line(t)
            walk.due = ALLOCATE
            walk.effort, walk.decided_before = 0, decisions(t)
            if walk.line == NONE:
                break
        line = walk.line
        if decisions(t) + t.lines.unit_size[line] > plan.budget or (
            has_looked_enough(t) and not walk.from_holders
        ):
            walk.cut_short = True
            break
        wanted = serve(t, line, action)
        if wanted != NONE:
            return wanted
        walk.line = NONE
        if decisions(t) > walk.decided_before:
            walk.looked += walk.effort
        if not walk.from_holders:
            end_turn(t, line)
    # A gang evicted for a later claim may have made an earlier victim needless.
    confirm_victims(t, 0)
    for holder in range(t.holders.count):
        if t.holders.lasting[holder] and must_wait_its_turn(t, holder):
            t.holders.lasting[holder] = False
    # The next pass will serve a holder before one that came before it in this pass.
    for holder in range(1, t.holders.count):
        if t.holders.lasting[holder] and not t.holders.lasting[holder - 1]:
            walk.contested = walk.learned = True
    walk.contested |= plan.claims > 0 or (
        t.rows.evictable_count > 0 and (t.settings.preempt or t.settings.reclaim)
    )
    walk.learned |= plan.old_claims > 0 and t.nodes.favourite_count > 0 and not t.nodes.reserved_count
    for entry in range(t.nodes.touched_count if plan.claims else 0):
        restate(t, t.nodes.touched[entry])
    return NONE


@part
def decisions(t: Trial) -> int:
    return t.plan.size + t.plan.claims - t.plan.old_claims + t.plan.victims


@part
def next_line(t: Trial) -> int:
    """In each class, those who hold a reservation go first."""
    walk, holders = t.walk, t.holders
    while walk.level != NONE:
        if walk.gathered:
            walk.from_holders = False
            line = first_line(t)
            if line != NONE:
                return line
            walk.gathered = False
            walk.lending, walk.deferred = walk.deferred, False
            if not walk.lending:
                next_level(t)
        elif walk.level > t.lines.levels:
            next_level(t)
        else:
            for holder in range(holders.earlier_count):
                row = holders.earlier[holder]
                if row != NONE and t.rows.mark[row] == WAITING and is_due(t, t.rows.line[row]):
                    holders.earlier[holder] = NONE
                    line = t.rows.line[row]
                    if not t.tree.closed[t.lines.queue[line]]:
                        walk.from_holders = True
                        return int(line)
            gather(t)
    return NONE


@part
def serve(t: Trial, line: int, action: int) -> int:
    """Returns NONE when the line's head is dealt with, or else the action under which to go on."""
    walk, lines = t.walk, t.lines
    if walk.due == ALLOCATE:
        take_up(t, lines.head[line])
        verdict = check_limits(t)
        outcome = place_by_data(t, line) if t.inputs.in_use and not verdict else AS_USUAL
        if outcome == LOCAL_WAIT:
            conclude(t, line, LOCAL_WAIT)
            return NONE
        if not verdict and (outcome == PLACED or place(t) or overrule(t, line)):
            spend_tokens(t)
            keep_members(t)
            return NONE
        lines.verdict[line] = verdict if verdict else NO_ROOM
        if not is_possible(t) or lines.verdict[line] not in (NO_ROOM, CAP, CAP_KEPT):
            conclude(t, line, lines.verdict[line] if is_possible(t) or verdict == TOO_LARGE else NO_ROOM)
            return NONE
        walk.due = PREEMPT
    while walk.due <= RECLAIM:
        if may_search(t, line, walk.due) and (lines.verdict[line] == NO_ROOM or not check_rates(t)):
            if walk.priced > _PRICING_BUDGET:
                walk.cut_short = True
                walk.searched = False
            elif action != walk.due:
                return walk.due
            elif claim(t, action):
                return NONE
            else:
                walk.searched = True
        walk.due += 1
    if walk.searched:
        lines.searched_in[line] = walk.search_pass
        walk.searched = False
    if lines.verdict[line] == CAP and t.settings.backfill and not lines.surplus[line]:
        # Or smaller jobs could keep the queue too near its cap for ever.
        walk.contested = True
        if t.tree.kept_for[lines.blame[line, 0], lines.blame[line, 1]] == NONE:
            t.tree.kept_for[lines.blame[line, 0], lines.blame[line, 1]] = lines.head[line]
    elif lines.verdict[line] == NO_ROOM:
        window(t, lines.shape[line])
        if may_reserve(t, line):
            if action != BACKFILL:
                return BACKFILL
            take_up(t, lines.head[line])
            if reserve(t):
                lines.verdict[line] = RESERVED
    walk.stopped = t.settings.strict and lines.possible[line] >= 0
    conclude(t, line, lines.verdict[line])
    return NONE


@part
def estimate(t: Trial) -> int:
    """Microseconds until unreserved nodes could hold the unit at Unit.row, or NONE. It holds nothing."""
    claims = t.plan.claims
    take_up(t, t.unit.row)
    wait = make_room(t, BACKFILL)
    give_up_room(t, BACKFILL, claims, t.plan.victims)
    return NONE if wait == math.inf else int(wait)

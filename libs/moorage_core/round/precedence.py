"""Kernel parts for what outranks a reservation: a poorer queue, a guarantee, or an evictable job."""

from moorage_core.round.entitlement import GUARANTEED, unit_standing
from moorage_core.round.jit import part
from moorage_core.round.ordering import width
from moorage_core.round.placing import place
from moorage_core.round.quotas import past_share, queue_rank
from moorage_core.round.trial import NO_ROOM, NONE, RESERVED, Trial
from moorage_core.round.units import take_up


@part
def has_used_less(t: Trial, theirs: int, ours: int) -> bool:
    """Judged between the two branches under their common parent."""
    tree = t.tree
    while tree.parent[theirs] != tree.parent[ours]:
        if tree.depth[theirs] > tree.depth[ours]:
            theirs = tree.parent[theirs]
        else:
            ours = tree.parent[ours]
    return past_share(t, theirs) < past_share(t, ours)


@part
def must_wait_its_turn(t: Trial, holder: int) -> bool:
    """Queues that have used less wait for at least as much room. A mere trickle cannot starve the holder."""
    lines, tree, own = t.lines, t.tree, t.rows.line[t.holders.row[holder]]
    ours, lacking = lines.queue[own], width(t, own)
    if t.holders.kept[holder] or not t.settings.fair_share or queue_rank(t, ours) < 0:
        return False
    for line in lines.active[: lines.active_count]:
        theirs = lines.queue[line]
        if (
            theirs != ours
            and tree.pool[theirs] == tree.pool[ours]
            and lines.level[line] >= lines.level[own]
            and lines.verdict[line] in (NO_ROOM, RESERVED)
            and lines.possible[line] >= 0
            and t.shapes.allowed[t.shapes.constraint[lines.shape[line]], t.holders.node[holder]]
            and has_used_less(t, theirs, ours)
        ):
            lacking -= width(t, line) * lines.waiting[line]
            if lacking <= 0:
                return True
    return False


@part
def may_overrule(t: Trial, line: int) -> bool:
    """Whether the line's head may take reserved room for longer than its holders can spare it."""
    lines, holders, queue = t.lines, t.holders, t.lines.queue[line]
    if not t.nodes.reserved_count:
        return False
    is_owed = t.tree.promised[queue] and t.settings.entitled_first and not lines.surplus[line]
    gives_way = (
        t.settings.preempt
        and lines.evictable[line]
        and not lines.cooldown_us[line]
        and not t.tree.promised[queue]
    )
    for holder in range(holders.count if is_owed or gives_way else 0):
        theirs = t.rows.line[holders.row[holder]]
        is_owed = is_owed and lines.queue[theirs] != queue and queue_rank(t, lines.queue[theirs]) >= 0
        # With a known start, eviction would be certain.
        gives_way = gives_way and lines.level[theirs] > lines.level[line] and not holders.start_us[holder]
    if is_owed:
        take_up(t, lines.head[line])
        return unit_standing(t, t.tree.soon, queue, NONE) == GUARANTEED
    return bool(gives_way)


@part
def overrule(t: Trial, line: int) -> bool:
    if not may_overrule(t, line):
        return False
    take_up(t, t.lines.head[line])
    ends_us, t.unit.ends_us = t.unit.ends_us, t.walk.now_us
    if not place(t):
        t.unit.ends_us = ends_us
        return False
    # The next pass reckons the holders' starts afresh.
    t.walk.contested = True
    return True

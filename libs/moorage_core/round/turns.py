"""Kernel parts for "whose turn is it?": down the queue tree by share, and then by a line's rank."""

import numpy as np

from moorage_core.round.claiming import is_admitted
from moorage_core.round.entitlement import could_be_reclaimed, may_reclaim
from moorage_core.round.finding import fits_somewhere
from moorage_core.round.heap import append, heapify, pop, put, sift_down
from moorage_core.round.jit import part
from moorage_core.round.ordering import ends_us, line_rank
from moorage_core.round.placing import note, window
from moorage_core.round.precedence import may_overrule
from moorage_core.round.quotas import check_limits, queue_rank
from moorage_core.round.reserving import may_reserve
from moorage_core.round.room import has_looked_enough
from moorage_core.round.trial import CORDONED, NEVER, NO_ROOM, NONE, PREEMPT, RECLAIM, Trial
from moorage_core.round.units import take_up

# A queue sweeps out all its blocked lines at once when it has met this fraction of them singly.
_SWEEP_FRACTION = 16


@part
def is_due(t: Trial, line: int) -> bool:
    """With preempt on, classes go one by one: starting a job that a waiting one would evict is a waste."""
    return t.lines.served_in[line] != t.walk.number and (
        not t.settings.preempt or t.lines.level[line] == t.walk.level
    )


@part
def next_level(t: Trial) -> bool:
    lines, walk, highest = t.lines, t.walk, NONE
    if not t.settings.preempt or lines.levels == 1:
        highest = 0 if walk.level == NEVER else NONE
    else:
        for place in range(lines.active_count):
            if highest < lines.level[lines.active[place]] < walk.level:
                highest = lines.level[lines.active[place]]
    walk.level = highest
    return highest != NONE


@part
def gather(t: Trial) -> None:
    """Lists each queue's due lines, unordered until its first turn, and orders the tree above them."""
    tree, lines, turns, start = t.tree, t.lines, t.turns, 0
    for node in range(tree.parent.size):
        turns.size[node] = 0
        tree.oldest[node] = t.rows.count
        turns.start[node] = start
        start += tree.entries[node]
    # Arrays in locals stay in registers; this loop and the sweep are what a deep backlog costs a round.
    heads, queues, oldest, closed = lines.head, lines.queue, tree.oldest, tree.closed
    served_in, levels, starts, sizes, items = (
        lines.served_in,
        lines.level,
        turns.start,
        turns.size,
        turns.item,
    )
    number, level, any_level = t.walk.number, t.walk.level, not t.settings.preempt or lines.levels == 1
    for signed in lines.active[: lines.active_count]:
        line = np.uint32(signed)
        queue = np.uint32(queues[line])
        oldest[queue] = min(oldest[queue], heads[line])
        if closed[queue]:
            conclude(t, signed, CORDONED)
        elif served_in[line] != number and (any_level or levels[line] == level):
            items[np.uint64(starts[queue] + sizes[queue])] = line
            sizes[queue] += 1
    for node in tree.upward[:-1]:
        tree.oldest[tree.parent[node]] = min(tree.oldest[tree.parent[node]], tree.oldest[node])
    t.walk.oldest = tree.oldest[tree.parent.size - 1]
    for node in tree.upward:
        tree.misses[node] = turns.size[node]
        if tree.first_child[node] != NONE:
            heapify(turns, node)
        elif not t.settings.fair_share:
            sweep(t, node)
        if turns.size[node] and tree.parent[node] != NONE:
            append(turns, tree.parent[node], 0.0, 0, node)
            rank_entry(t, turns.start[tree.parent[node]] + turns.size[tree.parent[node]] - 1, node)
    t.walk.gathered = True


@part
def rank_entry(t: Trial, entry: int, node: int) -> None:
    """Without fair share, a queue ranks as its first line does."""
    turns, fair = t.turns, t.settings.fair_share
    turns.rank[entry] = queue_rank(t, node) if fair else turns.rank[turns.start[node]]
    turns.age[entry] = t.tree.oldest[node] if fair else turns.age[turns.start[node]]


@part
def conclude(t: Trial, line: int, verdict: int) -> None:
    t.lines.served_in[line] = t.walk.number
    t.lines.verdict[line] = verdict


@part
def may_search(t: Trial, line: int, action: int) -> bool:
    """Whether there might be victims for the line's head. It takes that unit up if need be."""
    walk, shape = t.walk, t.lines.shape[line]
    if t.lines.surplus[line]:
        return False
    if action == PREEMPT:
        if not t.settings.preempt or t.lines.level[line] <= walk.lowest_victim_level:
            return False
    elif not walk.has_borrowers:
        return False
    note(t, shape)
    if t.shapes.barren[shape] or t.lines.searched_in[line] == walk.search_pass or t.lines.possible[line] < 0:
        return False
    take_up(t, t.lines.head[line])
    return is_admitted(t) and (action == PREEMPT or may_reclaim(t))


@part
def is_worth_a_turn(t: Trial, line: int) -> bool:
    """False only if serving the line would come to nothing."""
    shape = t.lines.shape[line]
    if t.settings.strict or has_looked_enough(t) or fits_somewhere(t, shape) or may_reserve(t, line):
        return True
    if window(t, shape) and (ends_us(t, line) <= window(t, shape) or may_overrule(t, line)):
        return True
    if (
        t.lines.possible[line] >= 0
        and not t.lines.surplus[line]
        and not (t.settings.sla_us or t.settings.responsive)
    ):
        t.shapes.dead_in[shape] = t.walk.number
    if t.tree.limited[t.lines.queue[line]] or t.lines.limit[line]:
        take_up(t, t.lines.head[line])
        if check_limits(t):
            return True
    return t.walk.lowest_victim_level != NEVER and (
        may_search(t, line, PREEMPT) or may_search(t, line, RECLAIM)
    )


@part
def sweep(t: Trial, queue: int) -> None:
    turns, lines, number, lowest_victim_level = t.turns, t.lines, t.walk.number, t.walk.lowest_victim_level
    shapes, levels, limits_us, dead_in, windows = (
        lines.shape,
        lines.level,
        lines.time_limit_us,
        t.shapes.dead_in,
        t.shapes.window,
    )
    served_in, verdicts = lines.served_in, lines.verdict
    kept = start = turns.start[queue]
    has_no_say = not t.tree.limited[queue] and not t.walk.has_borrowers
    is_promised = t.tree.promised[queue]
    for signed in turns.item[start : start + turns.size[queue]]:
        line = np.uint32(signed)
        shape = np.uint32(shapes[line])
        is_dead = (
            has_no_say
            and dead_in[shape] == number
            and (lowest_victim_level == NEVER or levels[line] <= lowest_victim_level)
        )
        if (
            is_dead and not (windows[shape] and (limits_us[line] or is_promised or lines.evictable[line]))
        ) or not is_worth_a_turn(t, signed):
            served_in[line] = number
            verdicts[line] = NO_ROOM
        else:
            put(turns, kept, line_rank(t, signed), lines.head[line], signed)
            kept += 1
    turns.size[queue] = kept - start
    t.tree.misses[queue] = 0
    heapify(turns, queue)


@part
def first_line(t: Trial) -> int:
    """NONE when every gathered line is done with."""
    tree, turns, root = t.tree, t.turns, t.tree.parent.size - 1
    while turns.size[root]:
        queue = root
        while tree.first_child[queue] != NONE:
            queue = turns.item[turns.start[queue]]
        line = turns.item[turns.start[queue]]
        if tree.misses[queue] * _SWEEP_FRACTION > turns.size[queue]:
            sweep(t, queue)
        elif not t.walk.lending and could_be_reclaimed(t, line):
            # Low past use may put it first, but a queue that is owed the room would evict it at once.
            t.walk.deferred = True
            turns.size[queue] = 0
        else:
            return int(line)
        settle(t, queue)
    return NONE


@part
def end_turn(t: Trial, line: int) -> None:
    """For the first line, once its head has been served."""
    turns, queue = t.turns, t.lines.queue[line]
    if t.lines.served_in[line] == t.walk.number or t.lines.head[line] == NONE:
        t.tree.misses[queue] += t.lines.head[line] != NONE
        pop(turns, queue)
    else:
        turns.rank[turns.start[queue]] = line_rank(t, line)
        turns.age[turns.start[queue]] = t.lines.head[line]
        sift_down(turns, queue, 0)
    settle(t, queue)


@part
def settle(t: Trial, node: int) -> None:
    """Ranks afresh a queue that was first all the way up."""
    turns = t.turns
    while t.tree.parent[node] != NONE:
        parent = t.tree.parent[node]
        if not turns.size[node]:
            pop(turns, parent)
        elif turns.size[parent] > 1 or not t.settings.fair_share:
            rank_entry(t, turns.start[parent], node)
            sift_down(turns, parent, 0)
        node = parent

"""The enqueue action: follows what changed in the state, opens the gates that are due, and resumes claims."""

from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.claiming import resume_claims
from moorage_core.round.entitlement import entitle_once, is_borrower
from moorage_core.round.jit import part
from moorage_core.round.lists import (
    attach,
    count_freeing,
    detach,
    due_of,
    holds_node,
    is_ready,
    offer,
    set_leaving,
    withdraw,
)
from moorage_core.round.making_room import note_freed
from moorage_core.round.ordering import learn
from moorage_core.round.quotas import add_up
from moorage_core.round.room import derive_free, key_of, restate
from moorage_core.round.trial import CLAIMING, LEAVING, NEVER, NONE, RUNNING, WAITING, Trial
from moorage_core.round.vectors import touch
from moorage_wire.model_pb2 import CAUSE_EXITED, CAUSE_SIGNALLED, CAUSE_TIME_LIMIT, QUEUED


@part
def follow_row(t: Trial, row: int) -> None:
    rows = t.rows
    if holds_node(t, row):
        if rows.mark[row] < RUNNING:
            attach(t, row, rows.leased_node[row], rows.leased_devices[row])
            touch(t, rows.node[row])
        if rows.cause[row] and rows.mark[row] == RUNNING:
            set_leaving(t, row, True)
            touch(t, rows.node[row])
        return
    if rows.mark[row] >= RUNNING:
        detach(t, row)
        touch(t, rows.node[row])
    if rows.state[row] == QUEUED:
        if rows.mark[row] != WAITING or rows.listed[row] != rows.line[row] or rows.gates[row]:
            withdraw(t, row)
        offer(t, row)
        return
    withdraw(t, row)
    if t.settings.responsive and rows.cause[row] in (CAUSE_EXITED, CAUSE_SIGNALLED, CAUSE_TIME_LIMIT):
        learn(t, row)


@part
def follow_gang(t: Trial, row: int) -> None:
    """One member's change may make the whole ready, or its surplus no longer so."""
    first = row - t.rows.member[row]
    offer(t, first)
    for member in range(first + t.lines.unit_size[t.rows.line[first]], first + t.rows.group_size[first]):
        if t.rows.mark[member] < CLAIMING and not is_ready(t, member):
            withdraw(t, member)
        offer(t, member)


@part
def follow_rows(t: Trial) -> None:
    rows, changed = t.rows, t.rows.changed
    if not t.tree.knows_freeing:
        recount_freeing(t)
    # From the newest down, so that each job that is queued again becomes its line's head in one step.
    for place in range(rows.changed_count - 1, -1, -1):
        follow_row(t, changed[place])
    last = NONE
    for place in range(rows.changed_count):
        row = changed[place]
        if t.lines.gang_size[rows.line[row]] > 1 and row - rows.member[row] != last:
            last = row - rows.member[row]
            follow_gang(t, row)
    for row in range(rows.followed, rows.count):
        follow_row(t, row)
        if t.holders.earlier_count and t.lines.head[rows.line[row]] == row:
            displace_holders(t, rows.line[row])
    rows.followed = rows.count

    if rows.next_waking_us <= t.walk.now_us:
        rows.next_waking_us = NEVER
        row = rows.sleepers_head[0]
        while row != NONE:
            behind = rows.behind[row]
            due_us = due_of(t, row)
            if due_us <= t.walk.now_us:
                withdraw(t, row)
                offer(t, row)
            else:
                rows.next_waking_us = min(rows.next_waking_us, due_us)
            row = behind


@part
def displace_holders(t: Trial, line: int) -> None:
    """A new job that ranks before a holder in the same queue does not wait behind its reservation."""
    earlier, lines = t.holders.earlier, t.lines
    for holder in range(t.holders.earlier_count):
        if earlier[holder] != NONE:
            theirs = t.rows.line[earlier[holder]]
            if lines.queue[theirs] == lines.queue[line] and lines.precedence[line] < lines.precedence[theirs]:
                earlier[holder] = NONE


@part
def lift_reservations(t: Trial) -> None:
    holders, nodes = t.holders, t.nodes
    holders.earlier_count = 0
    for holder in range(holders.count):
        # A policy that orders by predictions chooses its holder afresh.
        if holders.lasting[holder] and not t.settings.responsive:
            holders.earlier[holders.earlier_count] = holders.row[holder]
            holders.earlier_count += 1
    holders.count = 0
    for place in range(nodes.reserved_count):
        nodes.favourites[place] = nodes.reserved[place]
        nodes.until[nodes.reserved[place]] = 0
    nodes.favourite_count = nodes.reserved_count
    nodes.reserved_count = 0


@part
def read_node(t: Trial, node: int) -> None:
    nodes, width = t.nodes, t.width
    for column in range(nodes.now.shape[1]):
        if column < width:
            nodes.now[node, column] = nodes.capacity[node, column] - nodes.used[node, column]
        else:
            is_there = column - width < nodes.capacity[node, GPU_COLUMN] // MILLI
            nodes.now[node, column] = MILLI * is_there - nodes.device_used[node, column - width]
        nodes.soon[node, column] = nodes.freeing[node, column]
        nodes.later[node, column] = 0


@part
def recount_freeing(t: Trial) -> None:
    nodes, t.tree.knows_freeing = t.nodes, True
    for node in range(nodes.key.size):
        row = nodes.head[node] if nodes.leaving[node] else NONE
        for column in range(nodes.freeing.shape[1] if nodes.leaving[node] else 0):
            nodes.freeing[node, column] = 0
        while row != NONE:
            if t.rows.mark[row] == LEAVING:
                count_freeing(t, row, 1)
            row = t.rows.behind[row]


@part
def read_all_nodes(t: Trial) -> None:
    """For a new trial, before it knows any job. The caller sorts the keys."""
    for node in range(t.nodes.key.size):
        read_node(t, node)
        derive_free(t, node)
        t.nodes.key[node] = key_of(t, node)


@part
def read_touched_nodes(t: Trial) -> None:
    nodes, count = t.nodes, t.nodes.touched_count
    nodes.touched_count = t.search.freed_count = 0
    for node in t.plan.claim_node[: t.plan.old_claims]:
        nodes.claimed_in[node] = t.walk.number
    for place in range(count):
        node = nodes.touched[place]
        read_node(t, node)
        nodes.is_touched[node] = False
        nodes.stale[node] = True
        if nodes.leaving[node]:
            touch(t, node)
            note_freed(t, node)
        # The others are restated once their claims are held.
        if nodes.claimed_in[node] != t.walk.number:
            restate(t, node)


@part
def find_victim_classes(t: Trial) -> None:
    """What tells at a glance that a blocked unit has nobody to evict."""
    walk, lines, tree = t.walk, t.lines, t.tree
    walk.lowest_victim_level = NEVER
    walk.has_borrowers = False
    if not t.rows.evictable_count or not (t.settings.preempt or t.settings.reclaim):
        return
    if t.settings.reclaim:
        entitle_once(t)
    for queue in range(tree.evictable.size):
        tree.evictable[queue] = 0
    for line in range(lines.count):
        if lines.evictable[line] and lines.running[line]:
            walk.lowest_victim_level = min(walk.lowest_victim_level, lines.level[line])
            tree.evictable[lines.queue[line]] += lines.running[line]
    for queue in range(tree.evictable.size if t.settings.reclaim else 0):
        walk.has_borrowers |= tree.evictable[queue] > 0 and is_borrower(t, queue)


@part
def call_overdue(t: Trial) -> None:
    """The unit that is longest overdue is served first, whichever queue's turn it is."""
    lines, holders, oldest = t.lines, t.holders, NONE
    for place in range(lines.active_count):
        line = lines.active[place]
        row = lines.head[line]
        due_us = t.rows.since_us[row] + t.settings.sla_us
        if due_us > t.walk.now_us:
            t.walk.wake_us = min(t.walk.wake_us, due_us)
        elif (
            lines.possible[line] >= 0
            and not t.tree.closed[lines.queue[line]]
            and (oldest == NONE or row < oldest)
        ):
            oldest = row
    if oldest != NONE and t.rows.mark[oldest] == WAITING:
        holders.earlier[holders.earlier_count] = holders.earlier[0]
        holders.earlier[0] = oldest
        holders.earlier_count += 1


@part
def enqueue(t: Trial) -> None:
    walk, plan = t.walk, t.plan
    walk.number += 1
    walk.search_pass += not walk.cut_short
    walk.headway += plan.size > 0 or not walk.cut_short
    walk.cut_short = walk.stopped = walk.gathered = walk.learned = walk.deferred = walk.lending = False
    walk.line = NONE
    walk.level = NEVER
    walk.priced = walk.looked = plan.size = plan.victims = 0
    lift_reservations(t)
    follow_rows(t)
    walk.wake_us = t.rows.next_waking_us
    add_up(t)
    read_touched_nodes(t)
    resume_claims(t)
    find_victim_classes(t)
    walk.contested = plan.old_claims > 0
    if t.settings.sla_us:
        call_overdue(t)

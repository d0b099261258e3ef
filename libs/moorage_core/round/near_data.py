"""Kernel parts that start ranks on or near the nodes with their chunks, or go round the nodes.

A rank's home is the node on which it reads most cheaply. While it is patient it takes no other, and the
ranks behind it in its line may pass it.
"""

from moorage_core.locality.distance import FAR, IN_CLUSTER, IN_RACK
from moorage_core.round.finding import best_node
from moorage_core.round.heap import pop
from moorage_core.round.jit import part
from moorage_core.round.lists import due_of
from moorage_core.round.placing import (
    add_member,
    find_node,
    fits_before_reservation,
    is_short,
    place,
    undo_members,
    window,
)
from moorage_core.round.room import NODE_MASK, fits
from moorage_core.round.trial import ANYWHERE, LOCAL_WAIT, NONE, WAITING, Trial
from moorage_core.round.units import (
    EMPTY,
    UNBOOKED,
    accepts,
    copies,
    is_avoided,
    rank_domains,
    required_level,
    take_up,
)
from moorage_core.round.vectors import FOR_LONG, FOR_SHORT, choose_devices, look

# What becomes of a line's turn, unless it is the verdict LOCAL_WAIT.
AS_USUAL, PLACED = range(2)
# So many units of one line may be passed over in a round.
_LOOKAHEAD = 10_000


@part
def is_open(t: Trial, shape: int, node: int) -> bool:
    has_room = fits(t, shape, node) or (is_short(t, node) and fits_before_reservation(t, shape, node))
    return has_room and accepts(t, shape, node)


@part
def home_of(t: Trial, row: int) -> int:
    """NONE if it has none, or could not run there however long it waited."""
    home = t.inputs.home[row] - 1
    if home == NONE or is_avoided(t, home) or not copies(t, t.lines.shape[t.rows.line[row]], home, EMPTY):
        return NONE
    return int(home)


@part
def weigh(t: Trial, row: int, sign: int) -> None:
    """Adds up where the rank's bytes lie, or with 0 clears that again."""
    books = t.inputs
    for chunk in range(books.start[row], books.start[row] + books.count[row]):
        node, size = books.holder[chunk], books.size[chunk]
        books.on_node[node] = sign * (books.on_node[node] + size)
        books.on_cluster[books.cluster[node]] = sign * (books.on_cluster[books.cluster[node]] + size)
        if books.rack[node] != NONE:
            books.on_rack[books.rack[node]] = sign * (books.on_rack[books.rack[node]] + size)


@part
def saving(t: Trial, node: int) -> float:
    """Over reading everything from afar."""
    books = t.inputs
    on_rack = books.on_node[node] if books.rack[node] == NONE else books.on_rack[books.rack[node]]
    on_cluster = books.on_cluster[books.cluster[node]]
    return float(
        IN_RACK * books.on_node[node] + (IN_CLUSTER - IN_RACK) * on_rack + (FAR - IN_CLUSTER) * on_cluster
    )


@part
def nearer(t: Trial, shape: int, node: int, best: int) -> int:
    """Between nodes that are equally near, the policy's cost decides."""
    t.walk.effort += 2
    gain = saving(t, node) - saving(t, best)
    is_better = gain > 0 or (gain == 0 and t.nodes.key[node] < t.nodes.key[best])
    return node if is_better and is_open(t, shape, node) else best


@part
def nearest_node(t: Trial, row: int, shape: int) -> int:
    books, best = t.inputs, find_node(t, shape)
    if best == NONE or not books.count[row]:
        return best
    weigh(t, row, 1)
    books.searches += 1
    holders = books.holder[books.start[row] : books.start[row] + books.count[row]]
    for holder in holders:
        rack = books.rack[holder]
        if rack == NONE:
            best = nearer(t, shape, holder, best)
        elif books.rack_seen[rack] != books.searches:
            books.rack_seen[rack] = books.searches
            for node in books.by_rack[books.rack_start[rack] : books.rack_start[rack + 1]]:
                best = nearer(t, shape, node, best)
    for holder in holders:
        cluster = books.cluster[holder]
        if books.cluster_seen[cluster] != books.searches:
            books.cluster_seen[cluster] = books.searches
            if (FAR - IN_CLUSTER) * books.on_cluster[cluster] > saving(t, best):
                for key in t.nodes.order:
                    t.walk.effort += 1
                    if books.cluster[key & NODE_MASK] == cluster and is_open(t, shape, key & NODE_MASK):
                        best = key & NODE_MASK
                        break
    weigh(t, row, 0)
    return best


@part
def next_in_turn(t: Trial, row: int, shape: int) -> int:
    """Each line begins at another node, so that small jobs do not all meet on the first."""
    books, line, count = t.inputs, t.unit.line, t.nodes.key.size
    start = books.next_node[line] - 1 if books.next_node[line] else row
    for step in range(count):
        node = (start + step) % count
        t.walk.effort += 1
        if is_open(t, shape, node):
            books.next_node[line] = node + 2
            return int(node)
    return NONE


@part
def add_on(t: Trial, row: int, shape: int, node: int) -> None:
    look(t, node, FOR_SHORT if is_short(t, node) else FOR_LONG)
    add_member(t, row, node, choose_devices(t, node, shape))


@part
def try_homes(t: Trial, patient: bool) -> bool:
    """These go first, so that no other member takes their room."""
    unit = t.unit
    for role in range(unit.roles):
        shape = unit.role_shape[role]
        for row in range(unit.role_row[role], unit.role_row[role] + unit.role_size[role]):
            home = home_of(t, row)
            if home != NONE and is_open(t, shape, home):
                add_on(t, row, shape, home)
            elif home != NONE and patient:
                return False
    return True


@part
def try_ranks(t: Trial, patient: bool) -> bool:
    unit, plan, start = t.unit, t.plan, t.plan.size
    fitted = try_homes(t, patient)
    at_home, homes_end = start, plan.size
    for role in range(unit.roles if fitted else 0):
        shape = unit.role_shape[role]
        unit.last_node = NONE
        unit.scanned = 0
        for row in range(unit.role_row[role], unit.role_row[role] + unit.role_size[role]):
            if at_home < homes_end and plan.row[at_home] == row:
                at_home += 1
            elif fitted:
                is_spread = t.inputs.spread[unit.line] and not t.inputs.count[row]
                node = next_in_turn(t, row, shape) if is_spread else nearest_node(t, row, shape)
                fitted = node != NONE
                if fitted:
                    add_on(t, row, shape, node)
    if not fitted:
        undo_members(t, start)
    return fitted


@part
def place_ranks(t: Trial, patient: bool) -> bool:
    """Within the topology that the unit requires. One that it only prefers gives way to its data."""
    unit, books, domains = t.unit, t.inputs, t.domains
    if not (books.count[unit.row] or books.spread[unit.line]):
        return place(t)
    unit.level = required_level(t, unit.line)
    if unit.level == ANYWHERE:
        return try_ranks(t, patient)
    for row in range(unit.row, unit.row + unit.size):
        if home_of(t, row) != NONE:
            unit.domain = domains.of_node[unit.level, home_of(t, row)]
            if unit.domain != NONE and try_ranks(t, patient):
                return True
            if patient:
                return False
            break
    rank_domains(t, unit.level, UNBOOKED)
    while domains.ranking.size[0]:
        unit.domain = pop(domains.ranking, 0)
        if try_ranks(t, False):
            return True
    return False


@part
def is_patient(t: Trial, row: int) -> bool:
    """Whether the unit at this row has a home, and time left to wait for it."""
    line = t.rows.line[row]
    until_us = due_of(t, row) + t.inputs.wait_us[line]
    for member in range(row, row + t.lines.unit_size[line] if until_us > t.walk.now_us else row):
        if home_of(t, member) != NONE:
            t.walk.wake_us = min(t.walk.wake_us, until_us)
            return True
    return False


@part
def place_one_at_home(t: Trial, line: int, head_waits: bool) -> bool:
    """Once the head's time is up, only the tasks of its own array may still pass it."""
    books, rows, head, ends_us = t.inputs, t.rows, t.unit.row, t.unit.ends_us
    if books.sought_in[line] != t.walk.number:
        books.sought_in[line] = t.walk.number
        books.sought[line] = head
        books.tried[line] = 0
    row = books.sought[line]
    if row != NONE and rows.mark[row] != WAITING:
        row = head
    placed, end = False, rows.count if head_waits else head - rows.member[head] + rows.group_size[head]
    while not placed and row != NONE and row < end and books.tried[line] < _LOOKAHEAD:
        insists = not head_waits or is_patient(t, row)
        home = home_of(t, row)
        # Most are turned away here, which costs a fraction of taking them up.
        if not insists or home == NONE or fits(t, t.lines.shape[line], home) or t.nodes.until[home]:
            take_up(t, row)
            t.unit.ends_us = ends_us
            placed = place_ranks(t, insists)
        books.tried[line] += not placed
        row = rows.behind[row]
    books.sought[line] = row
    if not placed:
        take_up(t, head)
    return placed


@part
def place_by_data(t: Trial, line: int) -> int:
    """For the line's head, which is taken up. If one behind it is PLACED, that is taken up instead."""
    head, shape = t.unit.row, t.lines.shape[line]
    if not (t.inputs.count[head] or t.inputs.spread[line]):
        return AS_USUAL
    head_waits = is_patient(t, head)
    if best_node(t, shape) != NONE or t.unit.ends_us <= window(t, shape):
        if t.inputs.count[head] and place_one_at_home(t, line, head_waits):
            return PLACED
        if not head_waits and place_ranks(t, False):
            return PLACED
    t.unit.level = ANYWHERE
    return LOCAL_WAIT if head_waits else AS_USUAL

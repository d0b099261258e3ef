"""Kernel parts about the unit being served: what it needs, and where it could ever go."""

import numpy as np

from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.finding import FEW, allows_few
from moorage_core.round.heap import append, heapify
from moorage_core.round.jit import part
from moorage_core.round.ordering import ends_us
from moorage_core.round.quotas import model_is_within_caps
from moorage_core.round.room import PASSED_PER_LOOK, is_allowed
from moorage_core.round.structs import Ints
from moorage_core.round.trial import ANYWHERE, NEVER, NONE, Trial

# What a node is counted as having: what any job may take; what is unbooked, reserved or not; that,
# with what evictions could free; everything.
FREE, UNBOOKED, EVICTING, EMPTY = range(4)
_HUGE = np.int64(1 << 61)
_LOOKS_PER_COUNT = 2


@part
def take_up(t: Trial, row: int) -> None:
    unit, lines, line = t.unit, t.lines, t.rows.line[row]
    unit.row = row
    unit.line = line
    unit.queue = lines.queue[line]
    unit.size = lines.unit_size[line]
    unit.ends_us = ends_us(t, line) if lines.head[line] == row else NEVER
    unit.level = ANYWHERE
    unit.roles = 0
    for column in range(unit.need.size):
        unit.need[column] = 0
        unit.taken[column] = 0
    start = row
    for member in range(row + 1, row + unit.size if lines.mixed[line] else 0):
        if t.rows.line[member] != t.rows.line[start]:
            add_role(t, start, member - start)
            start = member
    add_role(t, start, row + unit.size - start)
    if lines.avoided[line, 0] and not lines.avoids[line]:
        lines.avoids[line] = 1
        if not has_capacity(t):
            lines.avoids[line] = -1


@part
def add_role(t: Trial, row: int, size: int) -> None:
    unit, shape, place = t.unit, t.lines.shape[t.rows.line[row]], t.unit.roles
    for resource in range(t.width):
        amount = t.shapes.demand[shape, resource]
        unit.need[resource] = min(
            _HUGE, unit.need[resource] + (amount * size if amount < _HUGE // size else _HUGE)
        )
    while place and bulk(t, unit.role_shape[place - 1], unit.queue) < bulk(t, shape, unit.queue):
        unit.role_row[place] = unit.role_row[place - 1]
        unit.role_size[place] = unit.role_size[place - 1]
        unit.role_shape[place] = unit.role_shape[place - 1]
        place -= 1
    unit.role_row[place] = row
    unit.role_size[place] = size
    unit.role_shape[place] = shape
    unit.roles += 1


@part
def bulk(t: Trial, shape: int, queue: int) -> float:
    """A job's dominant share of the queue's pool."""
    share = 1e-12
    for resource in range(t.width):
        share = max(share, t.shapes.demand[shape, resource] * t.tree.scale[queue, resource])
    return share


@part
def accepts(t: Trial, shape: int, node: int) -> bool:
    """The tests that depend on the unit, and not only on the shape."""
    if t.unit.level != ANYWHERE and t.domains.of_node[t.unit.level, node] != t.unit.domain:
        return False
    return not is_avoided(t, node) and model_is_within_caps(t, shape, node)


@part
def is_avoided(t: Trial, node: int) -> bool:
    """The unit has failed there, and the other nodes could hold it."""
    for place in range(t.lines.avoided.shape[1] if t.lines.avoids[t.unit.line] > 0 else 0):
        if t.lines.avoided[t.unit.line, place] == node + 1:
            return True
    return False


@part
def required_level(t: Trial, line: int) -> int:
    topology = t.lines.topology[line]
    return int(t.domains.levels[topology, t.domains.turns[topology] - 1])


@part
def copies(t: Trial, shape: int, node: int, counting: int) -> int:
    """At most so many fit."""
    nodes, demand, most = t.nodes, t.shapes.demand, t.unit.size
    if not is_allowed(t, shape, node) or demand[shape, t.width] == NEVER:
        return 0
    for resource in range(t.width):
        amount = nodes.capacity[node, resource] if counting == EMPTY else nodes.now[node, resource]
        if counting == FREE:
            amount = nodes.free[node, resource]
        elif counting == EVICTING:
            amount += nodes.soon[node, resource] + nodes.evictable[node, resource]
        if demand[shape, resource] > max(0, amount):
            return 0
        if demand[shape, resource] and most > 1:
            most = min(most, amount // demand[shape, resource])
    if 0 < demand[shape, GPU_COLUMN] < MILLI:
        most = min(most, nodes.capacity[node, GPU_COLUMN] // MILLI * (MILLI // demand[shape, GPU_COLUMN]))
    return most


@part
def count_copies(t: Trial, counts: Ints, level: int, role: int, counting: int) -> None:
    for domain in range(counts.size):
        counts[domain] = 0
    t.walk.effort += _LOOKS_PER_COUNT * t.nodes.key.size
    for node in range(t.nodes.key.size):
        domain = t.domains.of_node[level, node]
        if domain != NONE and not is_avoided(t, node):
            counts[domain] += copies(t, t.unit.role_shape[role], node, counting)


@part
def rank_domains(t: Trial, level: int, counting: int) -> None:
    """Lists those that might hold the unit: to start it, the tightest first; to make room, the emptiest."""
    domains, ranking, unit = t.domains, t.domains.ranking, t.unit
    ranking.size[0] = 0
    if t.lines.surplus[unit.line]:
        domain = domains.of_node[level, t.rows.node[unit.row - t.rows.member[unit.row]]]
        if domain != NONE:
            append(ranking, 0, 0.0, 0, domain)
        return
    count_copies(t, domains.copies, level, 0, counting)
    if counting >= EVICTING:
        count_copies(t, domains.free_copies, level, 0, UNBOOKED)
    for domain in range(domains.copies.size):
        if domains.copies[domain] >= unit.role_size[0]:
            rank = -domains.free_copies[domain] if counting >= EVICTING else domains.copies[domain]
            append(ranking, 0, rank, domain, domain)
    heapify(ranking, 0)


@part
def is_possible(t: Trial) -> bool:
    """Whether the nodes could hold the unit if they were empty. It may err towards yes for mixed gangs."""
    if not t.lines.possible[t.unit.line]:
        t.lines.possible[t.unit.line] = 1 if has_capacity(t) else -1
    return bool(t.lines.possible[t.unit.line] > 0)


@part
def has_capacity(t: Trial) -> bool:
    unit, level = t.unit, required_level(t, t.unit.line)
    for role in range(unit.roles):
        found = 0
        if level == ANYWHERE:
            shape, passed = unit.role_shape[role], t.nodes.key.size
            constraint = t.shapes.constraint[shape]
            has_few = passed > 4 * FEW and allows_few(t, constraint)
            passed = t.shapes.few_count[constraint] - 1 if has_few else passed
            for place in range(passed):
                node = t.shapes.few[constraint, place] if has_few else place
                if t.shapes.allowed[constraint, node] and not is_avoided(t, node):
                    found += copies(t, shape, node, EMPTY)
                    if found >= unit.role_size[role]:
                        passed = place
                        break
            t.walk.looked += passed // PASSED_PER_LOOK
        else:
            t.walk.looked += _LOOKS_PER_COUNT * t.nodes.key.size
            count_copies(t, t.domains.copies, level, role, EMPTY)
            for domain in range(t.domains.copies.size):
                found = max(found, t.domains.copies[domain])
        if found < unit.role_size[role]:
            return False
    return True

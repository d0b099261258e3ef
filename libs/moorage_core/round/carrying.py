"""What a new trial takes over from the last, so that a change of nodes or policy costs nothing per job."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.round.trial import NEVER, NONE, Trial

_LISTS = ("head", "tail", "waiting", "running", "active", "active_at", "hint", "learned")


def carry_holders(t: Trial, earlier: Trial) -> None:
    count = t.holders.count = earlier.holders.count
    t.holders.row[:count] = earlier.holders.row[:count]
    t.holders.lasting[:count] = earlier.holders.lasting[:count]


def carry_lists(t: Trial, earlier: Trial) -> None:
    """The ends of the lists that run through the rows, which the two trials share."""
    lines, nodes, count = t.lines, t.nodes, earlier.lines.count
    for name in _LISTS:
        getattr(lines, name)[:count] = getattr(earlier.lines, name)[:count]
    lines.active_count = earlier.lines.active_count
    _copy(lines.user_learned, earlier.lines.user_learned)
    _copy(lines.limit_used[:, 0], earlier.lines.limit_used[:, 0])
    t.rows.evictable_count = int(lines.running[:count] @ lines.evictable[:count])
    for name in ("head", "tail", "leaving"):
        _copy(getattr(nodes, name), getattr(earlier.nodes, name))
    nodes.stale[:] = nodes.head != NONE
    leaving = np.flatnonzero(nodes.leaving)
    nodes.is_touched[leaving], nodes.touched[: leaving.size], nodes.touched_count = (
        True,
        leaving,
        leaving.size,
    )


def carry_searches(t: Trial, earlier: Trial, is_changed: Column, shapes: int, constraints: int) -> None:
    """A shape that fitted nowhere need look only at the nodes that differ."""
    nodes, count = t.nodes, earlier.nodes.key.size
    differs = is_changed.copy()
    differs[:count] |= (nodes.free[:count] > earlier.nodes.free).any(axis=1)
    nodes.clock, nodes.changed[:count] = earlier.nodes.clock + 1, earlier.nodes.changed
    nodes.changed[differs] = nodes.clock
    order = nodes.changed.argsort(kind="stable")
    nodes.newer[order[:-1]], nodes.older[order[1:]] = order[1:], order[:-1]
    nodes.older[order[0]], nodes.newest = NONE, int(order[-1])
    old = earlier.shapes
    blocked = np.flatnonzero((old.floor[:shapes] == NEVER) & (old.listed[:shapes] == 0))
    t.shapes.floor[blocked], t.shapes.seen[blocked] = NEVER, old.seen[blocked]
    t.shapes.ceiling[:constraints] = old.ceiling[:constraints]
    t.shapes.ceiling_as_of[:constraints] = old.ceiling_as_of[:constraints]


def carry_few(t: Trial, earlier: Trial, is_affected: Column) -> None:
    """Or each choosy constraint would go through the whole fleet again, to list the same nodes."""
    same = np.flatnonzero(~is_affected)
    t.shapes.few[same], t.shapes.few_count[same] = earlier.shapes.few[same], earlier.shapes.few_count[same]


def carry_possibilities(t: Trial, earlier: Trial, is_affected: Column) -> None:
    """`is_affected` is by constraint: it allows or allowed a node that has changed."""
    lines, own = t.lines, slice(earlier.lines.count)
    # Another member's shape, or the nodes that it avoids, may tell otherwise.
    is_plain = ~lines.mixed[own] & (earlier.lines.avoids[own] == 0)
    lines.possible[own] = earlier.lines.possible[own] * (
        is_plain & ~is_affected[t.shapes.constraint[lines.shape[own]]]
    )


def _copy(target: Column, source: Column) -> None:
    """Either may have the more spare rows."""
    count = min(len(target), len(source))
    target[:count] = source[:count]

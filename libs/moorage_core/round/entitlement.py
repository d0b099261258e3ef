"""Kernel parts for "at whose expense?": what each queue deserves, and whom a claimant may evict."""

from moorage_core.resources import GPU_COLUMN
from moorage_core.round.jit import part
from moorage_core.round.quotas import staying
from moorage_core.round.room import has_looked_enough
from moorage_core.round.structs import IntGrid, Ints
from moorage_core.round.trial import NONE, PREEMPT, RUNNING, Trial
from moorage_core.round.units import is_possible, take_up

_HALVINGS = 50
_LAST_RESORT = 1e6
_MUCH_RICHER = 2.0
# Deserved amounts are floats, found by halving.
_SLACK = 1.0 + 1e-9

# How a queue stands if it holds a job: beyond what it deserves, within that, or within its guarantee.
BORROWING, DESERVING, GUARANTEED = range(3)


@part
def entitle(t: Trial) -> None:
    """Hands each pool down the tree: promises first, the rest by weight, and to nobody more than it wants."""
    tree, lines, width = t.tree, t.lines, t.width
    for node in range(tree.parent.size):
        for resource in range(width):
            tree.demand[node, resource] = tree.used[node, resource] + tree.claimed[node, resource]
    for place in range(lines.active_count):
        line = lines.active[place]
        if not (lines.possible[line] or has_looked_enough(t)):
            take_up(t, lines.head[line])
            is_possible(t)
        queue, jobs = lines.queue[line], float(lines.waiting[line]) * lines.unit_size[line]
        if lines.limit[line]:
            jobs = min(jobs, float(lines.max_running[line] - lines.limit_used[lines.limit[line], 0]))
        while queue != NONE and lines.possible[line] >= 0 and not tree.closed[lines.queue[line]]:
            for resource in range(width):
                tree.demand[queue, resource] += jobs * t.shapes.demand[lines.shape[line], resource]
            queue = tree.parent[queue]
    for place in range(tree.upward.size - 2, -1, -1):
        node = tree.upward[place]
        for resource in range(width):
            if tree.pool[node] == node:
                tree.deserved[node, resource] = tree.total[node, resource]
            if tree.first_child[node] != NONE and tree.scale[node, resource]:
                divide(t, node, resource)


@part
def entitle_once(t: Trial) -> None:
    if t.walk.entitled_in != t.walk.number:
        t.walk.entitled_in = t.walk.number
        entitle(t)


@part
def divide(t: Trial, parent: int, resource: int) -> None:
    available = t.tree.deserved[parent, resource]
    low, high = 0.0, available * 1e6
    if fill(t, parent, resource, high) > available:
        high = available
        while fill(t, parent, resource, high) < available:
            high *= 2
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            if fill(t, parent, resource, middle) > available:
                high = middle
            else:
                low = middle
        fill(t, parent, resource, low)


@part
def fill(t: Trial, parent: int, resource: int, per_weight: float) -> float:
    tree, child, total = t.tree, t.tree.first_child[parent], 0.0
    while child != NONE:
        amount = float(tree.promise[child, resource])
        if not tree.stated[child, resource]:
            amount = max(amount, per_weight * tree.weight[child])
        tree.deserved[child, resource] = min(amount, tree.demand[child, resource], tree.cap[child, resource])
        total += tree.deserved[child, resource]
        child = tree.next_sibling[child]
    return total


@part
def is_borrower(t: Trial, queue: int) -> bool:
    """Whether it may hold a job that `standing` would not defend."""
    tree = t.tree
    for column in range(tree.used.shape[1]):
        if column >= t.width or tree.promise[queue, column]:
            if staying(t, queue, column) > tree.promise[queue, column]:
                return True
        elif tree.scale[queue, column] and staying(t, queue, column) > tree.deserved[queue, column] * _SLACK:
            return True
    return False


@part
def standing(t: Trial, soon: IntGrid, queue: int, amounts: Ints, model: int, added: int) -> int:
    """With a unit of these amounts, which is `added` (1) or counted already (0).

    Where the queue has a promise for something that the job uses, only promises count. One test for
    claimant and victim is what rules out loops: whoever was evicted would fail it on returning.
    """
    tree, promised, guaranteed, within_shares = t.tree, False, True, True
    for place in range(t.width + (model != NONE)):
        column = place if place < t.width else model
        amount = amounts[place if place < t.width else GPU_COLUMN]
        held = tree.used[queue, column] + soon[queue, column] + added * amount
        if amount and tree.promise[queue, column]:
            if held > tree.promise[queue, column] and not is_deserved(t, queue, column, held):
                return BORROWING
            promised = True
            guaranteed &= held <= tree.guarantee[queue, column]
        elif amount and tree.scale[queue, column]:
            within_shares &= is_deserved(t, queue, column, held)
    if promised:
        return GUARANTEED if guaranteed else DESERVING
    return DESERVING if within_shares else BORROWING


@part
def is_deserved(t: Trial, queue: int, column: int, held: int) -> bool:
    return bool(t.tree.scale[queue, column] > 0 and held <= t.tree.deserved[queue, column] * _SLACK)


@part
def unit_standing(t: Trial, soon: IntGrid, queue: int, model: int) -> int:
    return standing(t, soon, queue, t.unit.need, model, 1)


@part
def claimant_standing(t: Trial, queue: int, model: int) -> int:
    return unit_standing(t, t.tree.soon_before, queue, model)


@part
def may_reclaim(t: Trial) -> bool:
    """Whether the unit's queue is owed it, on some model of GPU or none."""
    for column in range(t.tree.used.shape[1]):
        t.tree.soon_before[t.unit.queue, column] = t.tree.soon[t.unit.queue, column]
    for column in range(t.width - 1, t.tree.used.shape[1]):
        if claimant_standing(t, t.unit.queue, column if column >= t.width else NONE) != BORROWING:
            return True
    return False


@part
def could_be_reclaimed(t: Trial, line: int) -> bool:
    """Whether its head, if it started, would be an evictable borrower."""
    if not (t.settings.reclaim and t.settings.fair_share and t.lines.evictable[line]):
        return False
    entitle_once(t)
    take_up(t, t.lines.head[line])
    return not may_reclaim(t)


@part
def begin_claim(t: Trial) -> None:
    t.walk.effort += t.tree.soon.shape[0] // 3
    for queue in range(t.tree.soon.shape[0]):
        t.tree.reluctance[queue] = 0.0
        for column in range(t.tree.soon.shape[1]):
            t.tree.soon_before[queue, column] = t.tree.soon[queue, column]


@part
def count_forfeit(t: Trial, row: int, members: int) -> None:
    """A gang is judged whole, as it is when it claims. Else it could lose through one role and win back
    through another, for ever.
    """
    forfeit, lines, rows = t.unit.forfeit, t.lines, t.rows
    for column in range(t.tree.used.shape[1]):
        forfeit[column] = 0
    differs = members > 1 and (lines.mixed[rows.line[row]] or t.tree.models.size > 0)
    first, alike = (row - rows.member[row], 1) if differs else (row, members)
    for member in range(first, first + members // alike):
        if not differs or rows.mark[member] == RUNNING:
            shape, model = lines.shape[rows.line[member]], t.nodes.model[rows.node[member]]
            for resource in range(t.width):
                forfeit[resource] += alike * t.shapes.demand[shape, resource]
            if model != NONE:
                forfeit[model] += alike * t.shapes.demand[shape, GPU_COLUMN]


@part
def reluctance(t: Trial, action: int, row: int, members: int) -> float:
    """How dear it is for the unit to evict the job at `row`, and so many with it in all. 0 if it may not.

    Borrowers go first, but their jobs may lie too scattered to free a node. So as a last resort a queue
    may lose more than it has borrowed: to a guarantee, to one large claim, or to a much poorer queue.
    """
    tree, lines, line = t.tree, t.lines, t.rows.line[row]
    theirs, ours, forfeit = lines.queue[line], t.unit.queue, t.unit.forfeit
    model, factor = t.nodes.model[t.rows.node[row]], 1.0
    if action == PREEMPT:
        if lines.level[line] >= lines.level[t.unit.line]:
            return 0.0
    elif theirs == ours or tree.pool[theirs] != tree.pool[ours]:
        return 0.0
    # A guarantee outranks classes, and others' guarantees as far as they are borrowed against.
    guaranteed = action != PREEMPT and claimant_standing(t, ours, model) == GUARANTEED
    if action != PREEMPT and not guaranteed and lines.level[line] > lines.level[t.unit.line]:
        return 0.0
    count_forfeit(t, row, members)
    their_branch, our_branch, must_be_richer = theirs, ours, False
    while theirs != ours:
        if tree.depth[ours] > tree.depth[theirs]:
            if action != PREEMPT and not guaranteed and claimant_standing(t, ours, model) == BORROWING:
                return 0.0
            our_branch, ours = ours, tree.parent[ours]
            continue
        if action != PREEMPT and not owes_model(t, theirs, model):
            stands = standing(t, tree.soon, theirs, forfeit, model, 0)
            if stands == GUARANTEED:
                return 0.0
            if stands == DESERVING:
                factor = _LAST_RESORT
                if not guaranteed and standing(t, tree.soon_before, theirs, forfeit, model, 0):
                    if tree.promised[theirs]:
                        return 0.0
                    must_be_richer = True
        if not guaranteed and falls_below_guarantee(t, theirs):
            return 0.0
        their_branch, theirs = theirs, tree.parent[theirs]
    if action == PREEMPT and trades_promise_for_loan(t, ours, model):
        return 0.0
    return 0.0 if must_be_richer and not stays_richer(t, their_branch, our_branch) else factor


@part
def trades_promise_for_loan(t: Trial, queue: int, model: int) -> bool:
    """Whether, from this queue up, the victim holds what is promised and the unit would only borrow.

    The unit could then be reclaimed, and the victim would reclaim in its turn, without end.
    """
    tree, unit = t.tree, t.unit
    while queue != NONE and t.settings.reclaim and t.lines.evictable[unit.line]:
        for column in range(tree.used.shape[1] * tree.promised[queue]):
            left = staying(t, queue, column) - unit.forfeit[column]
            is_replaced = unit.need[column if column < t.width else GPU_COLUMN] > 0
            if unit.forfeit[column] and not is_replaced and 0 < tree.promise[queue, column] > left:
                return claimant_standing(t, queue, model) == BORROWING
        queue = tree.parent[queue]
    return False


@part
def stays_richer(t: Trial, theirs: int, ours: int) -> bool:
    their_share, our_share = 0.0, 0.0
    for resource in range(t.width):
        left = staying(t, theirs, resource) - t.unit.forfeit[resource]
        their_share = max(their_share, left * t.tree.scale[theirs, resource])
        our_share = max(
            our_share, (staying(t, ours, resource) + t.unit.need[resource]) * t.tree.scale[ours, resource]
        )
    return bool(their_share / t.tree.weight[theirs] >= _MUCH_RICHER * our_share / t.tree.weight[ours])


@part
def owes_model(t: Trial, queue: int, model: int) -> bool:
    """It holds more of a GPU model than it was promised, and the claimant's promise of it is unmet."""
    if model == NONE or not t.unit.need[GPU_COLUMN]:
        return False
    ours, promise = t.unit.queue, t.tree.promise
    is_owed = staying(t, ours, model) + t.unit.need[GPU_COLUMN] <= promise[ours, model]
    return bool(is_owed and staying(t, queue, model) > promise[queue, model])


@part
def falls_below_guarantee(t: Trial, queue: int) -> bool:
    for column in range(t.tree.used.shape[1] * t.tree.promised[queue]):
        amount = t.unit.forfeit[column]
        if amount and 0 < t.tree.guarantee[queue, column] > staying(t, queue, column) - amount:
            return True
    return False

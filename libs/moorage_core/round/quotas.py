"""Kernel parts for the queue tree's books: shares, caps and rates."""

from moorage_core.resources import GPU_COLUMN
from moorage_core.round.jit import part
from moorage_core.round.structs import IntGrid
from moorage_core.round.trial import CAP, CAP_KEPT, NONE, RATE, THROTTLED, TOO_LARGE, UNSEEN, Trial


@part
def add_up(t: Trial) -> None:
    """Starts the round's books from the state's."""
    tree, width = t.tree, t.width
    seconds = (t.walk.now_us - tree.refilled_us) / 1e6
    tree.refilled_us = t.walk.now_us
    for node in range(tree.parent.size):
        tree.tokens[node] = min(tree.burst[node], tree.tokens[node] + seconds * tree.rate[node])
        tree.reservations[node] = 0
        is_queue = node < tree.own_used.shape[0]
        for column in range(tree.used.shape[1]):
            used, past = 0, 0.0
            if is_queue and column < width:
                used, past = tree.own_used[node, column], tree.own_past[node, column]
            elif is_queue:
                used = tree.own_gpus[node, tree.models[column - width]]
            tree.used[node, column] = used
            tree.past[node, column] = past
            tree.soon[node, column] = -tree.freeing[node, column]
            tree.claimed[node, column] = 0
            tree.kept_for[node, column] = NONE
    for place in range(tree.upward.size - 1):
        node = tree.upward[place]
        for column in range(tree.used.shape[1]):
            tree.used[tree.parent[node], column] += tree.used[node, column]
            tree.past[tree.parent[node], column] += tree.past[node, column]


@part
def charge(t: Trial, books: IntGrid, row: int, node: int, sign: int) -> None:
    """Adds a job on a node to its queue and all above it."""
    charge_line(t, books, t.rows.line[row], node, sign)


@part
def charge_line(t: Trial, books: IntGrid, line: int, node: int, sign: int) -> None:
    demand, model = t.shapes.demand, t.nodes.model[node]
    shape, queue = t.lines.shape[line], t.lines.queue[line]
    while queue != NONE:
        for resource in range(t.width):
            books[queue, resource] += sign * demand[shape, resource]
        if model != NONE:
            books[queue, model] += sign * demand[shape, GPU_COLUMN]
        queue = t.tree.parent[queue]


@part
def staying(t: Trial, queue: int, column: int) -> int:
    """What it will hold once leaving jobs are gone and claims have started."""
    return int(t.tree.used[queue, column] + t.tree.soon[queue, column])


@part
def queue_rank(t: Trial, queue: int) -> float:
    """Below 0 while it has less than it was promised; else its dominant share over its weight."""
    tree = t.tree
    if t.settings.entitled_first and tree.promised[queue]:
        fulfilled = 0.0
        for column in range(tree.used.shape[1]):
            if tree.promise[queue, column]:
                fulfilled = max(fulfilled, staying(t, queue, column) / tree.promise[queue, column])
        if fulfilled < 1.0:
            return fulfilled - 1.0
    share = 0.0
    for resource in range(t.width):
        held = staying(t, queue, resource) + tree.past[queue, resource]
        share = max(share, held * tree.scale[queue, resource])
    return float(share / tree.weight[queue])


@part
def past_share(t: Trial, queue: int) -> float:
    share = 0.0
    for resource in range(t.width):
        share = max(share, t.tree.past[queue, resource] * t.tree.scale[queue, resource])
    return float(share / t.tree.weight[queue])


@part
def room_under_cap(t: Trial, queue: int, column: int) -> int:
    return int(t.tree.cap[queue, column] - t.tree.used[queue, column] - max(0, t.tree.soon[queue, column]))


@part
def count_claims(t: Trial, limit: int, more: int) -> int:
    """Of the tasks of an array with max_running. Each round counts them afresh."""
    used = t.lines.limit_used
    used[limit, 1] = used[limit, 1] * (used[limit, 2] == t.walk.number) + more
    used[limit, 2] = t.walk.number
    return int(used[limit, 1])


@part
def check_limits(t: Trial) -> int:
    """UNSEEN if the unit may start. Otherwise its verdict, with the blame noted."""
    tree, unit, blame = t.tree, t.unit, t.lines.blame
    limit = t.lines.limit[unit.line]
    if limit and t.lines.limit_used[limit, 0] + count_claims(t, limit, 0) >= t.lines.max_running[unit.line]:
        return THROTTLED
    verdict, queue = UNSEEN, unit.queue if tree.limited[unit.queue] else NONE
    while queue != NONE:
        for resource in range(t.width):
            need, found = unit.need[resource], UNSEEN
            if need > tree.cap[queue, resource]:
                found = TOO_LARGE
            elif need and need > room_under_cap(t, queue, resource):
                found = CAP
            elif need and tree.kept_for[queue, resource] != NONE:
                found = CAP_KEPT
            if found == TOO_LARGE or (found and not verdict):
                verdict = found
                blame[unit.line, 0] = queue
                blame[unit.line, 1] = resource
                blame[unit.line, 2] = tree.kept_for[queue, resource]
        queue = tree.parent[queue]
    return verdict if verdict else check_rates(t)


@part
def check_rates(t: Trial) -> int:
    tree, unit = t.tree, t.unit
    queue = unit.queue if tree.limited[unit.queue] else NONE
    while queue != NONE:
        # A gang larger than the burst starts on a full bucket, and leaves a debt.
        lacking = min(unit.size, tree.burst[queue]) - tree.tokens[queue]
        if tree.rate[queue] and lacking > 1e-9:
            t.lines.blame[unit.line, 0] = queue
            t.walk.wake_us = min(
                t.walk.wake_us, t.walk.now_us + int(min(lacking / tree.rate[queue], 1e9) * 1e6) + 1
            )
            return RATE
        queue = tree.parent[queue]
    return UNSEEN


@part
def spend_tokens(t: Trial) -> None:
    queue = t.unit.queue if t.tree.limited[t.unit.queue] else NONE
    while queue != NONE:
        if t.tree.rate[queue]:
            t.tree.tokens[queue] -= t.unit.size
        queue = t.tree.parent[queue]


@part
def model_is_within_caps(t: Trial, shape: int, node: int) -> bool:
    column, queue = t.nodes.model[node], t.unit.queue
    if column != NONE and t.shapes.demand[shape, GPU_COLUMN] and t.tree.limited[queue]:
        while queue != NONE:
            if t.unit.taken[column] + t.shapes.demand[shape, GPU_COLUMN] > room_under_cap(t, queue, column):
                return False
            queue = t.tree.parent[queue]
    return True


@part
def take_model(t: Trial, shape: int, node: int, sign: int) -> None:
    if t.nodes.model[node] != NONE:
        t.unit.taken[t.nodes.model[node]] += sign * t.shapes.demand[shape, GPU_COLUMN]

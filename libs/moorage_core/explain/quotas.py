"""Reads the queue tree's books: which cordon, rate or cap holds a unit, with its numbers."""

from collections.abc import Mapping, Sequence

import numpy as np

from moorage_core.columns import Column
from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.holds import HeldBy, Hold
from moorage_core.quantities import format_amount, unit_of
from moorage_core.queues import amounts_of
from moorage_core.resources import JOBS
from moorage_core.round.trial import NONE


def cordons_over(after: Aftermath, queue: int) -> list[int]:
    queues = after.state.queues
    lineage = queues.lineage(queues.names.keys[queue])
    return [queues.names.numbers[one.name] for one in lineage if one.cordoned]


def cordon_hold(after: Aftermath, queue: int) -> Hold:
    owner = cordons_over(after, queue)[0]
    return Hold(HeldBy.CORDON, f"{after.owner_name(owner)} is cordoned, and starts no jobs", owner)


def rate_hold(after: Aftermath, owner: int) -> Hold:
    rate = after.trial.tree.rate[owner]
    return Hold(HeldBy.RATE, f"{after.owner_name(owner)} is at its limit of {rate:g} starts a second", owner)


def rate_lifts_us(after: Aftermath, owner: int, members: int) -> int:
    """When the owner's rate admits so many; 0 if it did in the latest round."""
    tree = after.trial.tree
    lacking = min(members, tree.burst[owner]) - tree.tokens[owner]
    if not tree.rate[owner] or lacking <= 0:
        return 0
    return tree.refilled_us + int(min(float(lacking) / float(tree.rate[owner]), 1e9) * 1e6) + 1


def room_under_caps(after: Aftermath, owners: Sequence[int]) -> Column:
    """[owner, column]. What is claimed is taken already."""
    tree = after.trial.tree
    room: Column = tree.cap[owners] - tree.used[owners] - np.maximum(tree.soon[owners], 0)
    return room


def taken_under_cap(after: Aftermath, owner: int, column: int) -> int:
    return int(after.trial.tree.cap[owner, column] - room_under_caps(after, [owner])[0, column])


def stated_cap(after: Aftermath, owner: int, name: str) -> int | None:
    """As an operator set it. Guarantees, or a floating resource's total, may make the real one lower."""
    queues = after.state.queues
    if owner >= queues.size:
        return after.rules.cap.get(name)
    return amounts_of(queues.saved[queues.names.keys[owner]].cap).get(name)


def cap_hold(after: Aftermath, owner: int, column: int, need: int, kept_for: int = NONE) -> Hold:
    name, cap = after.tree_index.columns.keys[column], int(after.trial.tree.cap[owner, column])
    taken = taken_under_cap(after, owner, column)
    most, used, needed = (format_amount(unit_of(name), amount) for amount in (cap, taken, need))
    who, what = after.owner_name(owner), "running jobs" if name == JOBS else name
    if stated_cap(after, owner, name) == cap:
        limit = f"{who} has a cap of {most} on {what}"
    elif owner < after.state.queues.size:
        limit = f"others' guarantees leave {who} a cap of {most} on {what}"
    else:
        limit = f"{who} has {most} of the floating resource {what}"
    if kept_for != NONE:
        reason = f"{limit}: {used} in use, and the rest is kept for job {after.job(kept_for)}"
        return Hold(HeldBy.CAP_KEPT, reason, owner, column)
    numbers = f"it needs {needed} by itself" if need > cap else f"{used} in use, and it needs {needed}"
    return Hold(HeldBy.CAP, f"{limit}: {numbers}", owner, column)


def passed_caps(
    after: Aftermath, queue: int, needs: Mapping[str, int], own_unit: int = NONE
) -> list[tuple[int, int]]:
    """The owner and column of each cap without room for these needs. Room kept for `own_unit` is theirs."""
    tree, columns = after.trial.tree, after.state.resources.numbers
    if not tree.limited[queue]:
        return []
    lineage = after.lineage(queue)
    return [
        (owner, columns[name])
        for owner, room in zip(lineage, room_under_caps(after, lineage).tolist(), strict=True)
        for name, need in needs.items()
        if name in columns
        and (need > room[columns[name]] or tree.kept_for[owner, columns[name]] not in (NONE, own_unit))
    ]

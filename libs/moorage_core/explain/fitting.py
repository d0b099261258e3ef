"""Counts how many members of a unit the nodes could take, as it is or with its terms changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from moorage_core.columns import Column
from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.quotas import room_under_caps
from moorage_core.quantities import GPU, MILLI
from moorage_core.resources import JOBS
from moorage_core.round.trial import NONE
from moorage_wire import log_pb2 as log


@dataclass(frozen=True)
class Ask:
    """Members of one unit that have one shape."""

    queue: int
    shape: log.Shape
    # The shape's, and the one of "jobs" that every job takes.
    requests: Mapping[str, int]
    members: int
    time_limit_us: int
    # bool[node]: in its pool, and past its filters.
    allowed: Column
    # The label that its members must share, and each node's domain, or NONE where they cannot go.
    same: str
    domains: Column | None


def asks_of(after: Aftermath, unit: int) -> Iterator[Ask]:
    """One for each shape in the unit."""
    state, t = after.state, after.trial
    lines, line = state.lines, state.jobs.line[unit]
    members = lines.shape[state.jobs.line[unit : unit + lines.unit_size[line]]]
    same, near = lines.topologies.keys[lines.topology[line]]
    domains = t.domains.of_node[t.domains.levels[lines.topology[line], len(near)]] if same else None
    first = unit - state.jobs.member[unit]
    if domains is not None and lines.surplus[line]:
        domains = np.where(domains == domains[state.jobs.node[first]], domains, NONE)
    for number, count in zip(*np.unique(members, return_counts=True), strict=True):
        shape = state.shapes.described(number)
        yield Ask(
            queue=int(lines.queue[line]),
            shape=shape,
            requests={**dict(sorted(shape.requests.items())), JOBS: 1},
            members=int(count),
            time_limit_us=int(lines.time_limit_us[line]),
            allowed=t.shapes.allowed[state.shapes.constraint[number], : state.nodes.size],
            same=same,
            domains=domains,
        )


def amounts_in(after: Aftermath, grid: Column, name: str) -> Column:
    """Each node's amount of a resource, even of one that nothing offers."""
    column = after.state.resources.numbers.get(name)
    amounts: Column = np.zeros(grid.shape[1], np.int64) if column is None else grid[column]
    return amounts


def copies_by(after: Aftermath, grid: Column, name: str, amount: int) -> Column:
    """How many times each node's amount of this resource alone holds the request."""
    copies: Column = np.maximum(amounts_in(after, grid, name), 0) // amount
    if name != GPU:
        return copies
    devices = grid[after.trial.width :]
    if amount < MILLI:
        on_devices = (np.maximum(devices, 0) // amount).sum(axis=0)
    else:
        on_devices = (devices >= MILLI).sum(axis=0, dtype=np.int8) // np.int64(amount // MILLI)
    np.minimum(copies, on_devices, out=copies)
    return copies


def copies_of(after: Aftermath, ask: Ask, grid: Column) -> Column:
    """How many members each node could take."""
    copies: Column = ask.allowed * ask.members
    for name, amount in ask.requests.items():
        np.minimum(copies, copies_by(after, grid, name, amount), out=copies)
    return copies


def together(ask: Ask, copies: Column) -> int:
    """How many of these could start at once."""
    return int(_per_domain(ask, copies).max(initial=0))


def within_model_caps(after: Aftermath, ask: Ask, copies: Column) -> int:
    """The same, without passing a cap on a GPU model."""
    capped = model_caps(after, ask)
    if not capped:
        return together(ask, copies)
    models = after.trial.nodes.model
    totals = _per_domain(ask, copies)
    for column, most in capped.items():
        totals -= np.maximum(_per_domain(ask, copies * (models == column)) - most, 0)
    return int(totals.max(initial=0))


def model_caps(after: Aftermath, ask: Ask) -> dict[int, int]:
    """For each GPU model's column whose caps would not admit all members, how many they would."""
    t = after.trial
    if GPU not in ask.requests or not t.tree.limited[ask.queue]:
        return {}
    room = np.maximum(room_under_caps(after, after.lineage(ask.queue)).min(axis=0), 0) // ask.requests[GPU]
    return {column: int(room[column]) for column in range(t.width, room.size) if room[column] < ask.members}


def _per_domain(ask: Ask, copies: Column) -> Column:
    if ask.domains is None:
        return np.array([copies.sum()])
    return np.bincount(ask.domains - NONE, copies)[1:]

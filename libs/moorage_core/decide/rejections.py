"""Ends at once the jobs that asked for that, if no node of their pool could ever hold them."""

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column, distinct
from moorage_core.decide.endings import cancel_queued, note
from moorage_core.draft import Draft
from moorage_core.node_filters import lasting_filters
from moorage_core.quantities import format_amount
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_SAMPLE_SIZE = 64


def reject_unfit(draft: Draft, rows: Column) -> None:
    """`rows` are queued lone jobs and whole gangs."""
    state, jobs = draft.state, draft.state.jobs
    lines, fleet = jobs.line[rows], _Fleet(state)
    for line in distinct(lines).tolist():
        members, shape = (
            1 if state.lines.mixed[line] else int(state.lines.unit_size[line]),
            state.lines.shape[line],
        )
        if not fleet.surely_holds(shape, members) and (reason := _why_unfit(state, int(shape), members)):
            own = rows[lines == line]
            own = np.union1d(own, jobs.whole_groups(own[state.in_gang(own)]))
            own = own[jobs.state[own] == model.QUEUED]
            note(draft, own, log.Note(rejection=reason[: limits.DETAIL_LENGTH]))
            cancel_queued(draft, own, model.CAUSE_REJECTED)


class _Fleet:
    """Nodes come in few sizes, so most shapes are seen to fit without a pass over all."""

    def __init__(self, state: State) -> None:
        self._state = state
        # By constraint: some nodes that it allows.
        self._samples: dict[int, Column] = {}

    def surely_holds(self, number: int, members: int) -> bool:
        nodes, shapes = self._state.nodes, self._state.shapes
        if members > 1 or shapes.unknown[number] or self._state.resources.floating:
            return False
        if (constraint := shapes.constraint[number]) not in self._samples:
            shape = shapes.described(number)
            left = nodes.offered & (nodes.pool == nodes.pools.numbers.get(shape.pool, -1))
            for _, passing in lasting_filters(nodes, shape):
                left &= passing
            allowed = np.flatnonzero(left)
            # An odd step, since fleets often repeat their sizes in twos and fours.
            self._samples[constraint] = nodes.capacity[allowed[:: allowed.size // _SAMPLE_SIZE | 1]]
        return bool((self._samples[constraint] >= shapes.request[number]).all(axis=1).any())


def _why_unfit(state: State, number: int, members: int) -> str:
    nodes, shape = state.nodes, state.shapes.described(number)
    # A silent executor's nodes count too, as they may be back in a moment.
    left = nodes.offered & (nodes.pool == nodes.pools.numbers.get(shape.pool, -1))
    if not (total := np.count_nonzero(left)):
        return ""
    ruled_out = []

    def keep(passing: Column, fault: str) -> None:
        if count := np.count_nonzero(left & ~passing):
            ruled_out.append(f"{count} {fault}")
            left[~passing] = False

    for fault, passing in lasting_filters(nodes, shape):
        keep(passing, fault)
    room = np.full(nodes.size, members)
    for name, amount in sorted(shape.requests.items()):
        column = state.resources.numbers.get(name)
        fitting = np.zeros(nodes.size, int) if column is None else nodes.capacity[:, column] // amount
        if amount * members > state.resources.floating.get(name, amount * members):
            return f"the installation has only {state.resources.floating[name]} of {name}"
        keep(fitting > 0, f"with less than {format_amount(name, amount)} of {name}")
        room = np.minimum(room, fitting)
    if (held := int(room[left].sum())) >= members:
        return ""
    if held:
        return f"the nodes of pool {shape.pool!r} could hold only {held} of its gang's {members} members"
    return f"none of the {total} nodes of pool {shape.pool!r} could ever hold it ({'; '.join(ruled_out)})"

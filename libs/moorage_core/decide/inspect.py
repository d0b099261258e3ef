"""Questions about jobs and nodes, answered without the read model."""

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, Column, as_ranges, expand_ranges, pack
from moorage_core.decide.permissions import seen
from moorage_core.decide.selection import Selected, select
from moorage_core.errors import LimitExceeded
from moorage_core.jobs import is_final
from moorage_core.progress import count_outcomes
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire.model_pb2 import VERB_WATCH

_NODE_NAMES_PER_REPLY = 10_000


def inspect(state: State, order: commands.Inspect, rights: Rights) -> commands.Inspection:
    jobs = state.jobs
    if order.everything:
        nothing = np.zeros(0, I8)
        selected = Selected(seen(state, np.arange(jobs.size), rights).nonzero()[0], nothing, nothing, [])
    else:
        selected = select(state, order.selection, rights, order.verb or VERB_WATCH, order.allow_empty)
    rows = selected.rows
    numbers, states = jobs.number[rows], jobs.state[rows]
    inspection = commands.Inspection(
        jobs=_ranges(numbers),
        unfinished=_ranges(numbers[~is_final(states)]),
        unknown_names=selected.unknown_names,
    )
    remembered = jobs.rows_of(selected.first + selected.size) - jobs.rows_of(selected.first)
    if (partial := remembered < selected.size).any():
        asked = expand_ranges(selected.first[partial], selected.size[partial])
        inspection.forgotten.CopyFrom(_ranges(np.setdiff1d(asked, numbers, assume_unique=True)))
    inspection.progress.total = rows.size
    count_outcomes(inspection.progress, numbers, states, jobs.cause[rows], jobs.exit_code[rows], {})
    if rows.size:
        row = rows[0]
        inspection.first_position = jobs.position[row]
        inspection.first.CopyFrom(
            commands.Whereabouts(
                job=jobs.number[row],
                state=jobs.state[row].item(),
                attempt=jobs.attempt[row],
                executor=state.nodes.executor_of(jobs.node[row]).name if jobs.attempt[row] else "",
                group_first=jobs.number[row] - jobs.member[row],
                group_size=jobs.group_size[row],
                in_gang=bool(state.in_gang(row)),
            )
        )
    return inspection


def name_nodes(state: State, first: int) -> commands.NodeNames:
    nodes = state.nodes
    numbers = range(first, min(nodes.size, first + _NODE_NAMES_PER_REPLY))
    return commands.NodeNames(
        executor=(nodes.executor_of(number).name for number in numbers),
        node=(nodes.described[number].name for number in numbers),
    )


def _ranges(numbers: Column) -> commands.Ranges:
    first, size = as_ranges(numbers)
    if first.size > limits.RANGES_PER_REPLY:
        raise LimitExceeded(
            f"The selected jobs lie in more than {limits.RANGES_PER_REPLY} separate ranges. "
            "Select fewer at once."
        )
    return commands.Ranges(first=pack(first, I8), count=pack(size, I8))

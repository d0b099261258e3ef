"""Questions about jobs and nodes, answered without the read model."""

from collections.abc import Iterator

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, NO_COLUMN, Column, as_ranges, in_ranges, merged_ranges, pack
from moorage_core.decide.portions import with_gangs
from moorage_core.decide.selection import Selected
from moorage_core.errors import LimitExceeded
from moorage_core.jobs import is_final
from moorage_core.progress import count_outcomes
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire.model_pb2 import VERB_WATCH, JobFilter, Selection

_NODE_NAMES_PER_REPLY = 10_000


def inspect(state: State, order: commands.Inspect, rights: Rights) -> commands.Inspection:
    jobs = state.jobs
    selection = Selection(filter=JobFilter()) if order.everything else order.selection
    selected = Selected(state, selection, rights, order.verb or VERB_WATCH, order.allow_empty)
    inspection, row = commands.Inspection(unknown_names=selected.unknown_names), None
    remembered, unfinished = _RangeList(), _RangeList()
    for rows in _with_whole_gangs(state, selected) if order.with_gangs else selected.blocks():
        row = rows[0] if row is None else row
        own = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] == rows.size - 1 else rows
        numbers, ended = jobs.number[own], is_final(jobs.state[own])
        inspection.progress.total += rows.size
        remembered.add(numbers)
        if np.count_nonzero(ended):
            count_outcomes(
                inspection.progress, numbers, jobs.state[own], jobs.cause[own], jobs.exit_code[own], {}
            )
            numbers = numbers[~ended]
        unfinished.add(numbers)
    inspection.jobs.CopyFrom(remembered.message())
    inspection.unfinished.CopyFrom(unfinished.message())
    if (jobs.rows_of(selected.first + selected.size) - jobs.rows_of(selected.first) < selected.size).any():
        inspection.forgotten.CopyFrom(_without(selected.first, selected.size, *remembered.columns()))
    if row is not None:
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


def _with_whole_gangs(state: State, selected: Selected) -> Iterator[Column]:
    last = -1
    for block in selected.blocks():
        # A gang may lie in two blocks.
        if (rows := with_gangs(state, block[block > last])).size:
            yield rows
            last = rows[-1]


def name_nodes(state: State, first: int) -> commands.NodeNames:
    nodes = state.nodes
    numbers = range(first, min(nodes.size, first + _NODE_NAMES_PER_REPLY))
    return commands.NodeNames(
        executor=(nodes.executor_of(number).name for number in numbers),
        node=(nodes.described[number].name for number in numbers),
    )


class _RangeList:
    def __init__(self) -> None:
        self._parts, self._count, self._end = [(NO_COLUMN, NO_COLUMN)], 0, -1

    def add(self, numbers: Column) -> None:
        """Higher than all so far."""
        if numbers.size:
            self._parts.append(as_ranges(numbers))
            self._count += self._parts[-1][0].size - int(numbers[0] == self._end)
            self._end = numbers[-1] + 1
            _check_count(self._count)

    def columns(self) -> tuple[Column, Column]:
        return merged_ranges(*map(np.concatenate, zip(*self._parts, strict=True)))

    def message(self) -> commands.Ranges:
        first, count = self.columns()
        return commands.Ranges(first=pack(first, I8), count=pack(count, I8))


def _without(first: Column, count: Column, other_first: Column, other_count: Column) -> commands.Ranges:
    """The ranges less the others, without listing numbers: there may be billions after a restore."""
    edges = np.unique(np.concatenate((first, first + count, other_first, other_first + other_count)))
    is_left = in_ranges(edges[:-1], first, count) & ~in_ranges(edges[:-1], other_first, other_count)
    first, count = merged_ranges(edges[:-1][is_left], np.diff(edges)[is_left])
    _check_count(first.size)
    return commands.Ranges(first=pack(first, I8), count=pack(count, I8))


def _check_count(ranges: int) -> None:
    if ranges > limits.RANGES_PER_REPLY:
        raise LimitExceeded(
            f"The selected jobs lie in more than {limits.RANGES_PER_REPLY} separate ranges. "
            "Select fewer at once."
        )

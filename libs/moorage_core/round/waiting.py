"""Kernels for the lines of waiting units. A unit is a lone job or a whole gang, known by its first row."""

from typing import NamedTuple

from moorage_core.columns import Column
from moorage_core.round.jit import kernel, part
from moorage_core.round.room import NONE
from moorage_wire.model_pb2 import QUEUED


class Waiting(NamedTuple):
    """Each line is a linked list of rows, oldest first, whose head is always ready to be placed."""

    head: Column  # i4[line]
    tail: Column  # i4[line]
    unit_size: Column  # i4[line]
    behind: Column  # i4[row]
    linked: Column  # bool[row]
    line: Column  # i4[row]
    member: Column  # i4[row]
    state: Column  # u1[row]


@part
def is_ready(waiting: Waiting, row: int) -> bool:
    size = waiting.unit_size[waiting.line[row]]
    if size > 1 and waiting.member[row]:
        return False
    for member in range(row, row + size):  # noqa: SIM110 (a kernel cannot run a generator)
        if waiting.state[member] != QUEUED:
            return False
    return True


@part
def pop(waiting: Waiting, line: int) -> None:
    """Removes the head, and the cancelled units behind it."""
    while True:
        waiting.linked[waiting.head[line]] = False
        waiting.head[line] = waiting.behind[waiting.head[line]]
        if waiting.head[line] == NONE or waiting.state[waiting.head[line]] == QUEUED:
            return


@kernel
def append(waiting: Waiting, start: int) -> None:
    """Adds the rows from `start` on, which are newer than all in the lines."""
    for row in range(start, waiting.state.size):
        if is_ready(waiting, row):
            line = waiting.line[row]
            if waiting.head[line] == NONE:
                waiting.head[line] = row
            else:
                waiting.behind[waiting.tail[line]] = row
            waiting.tail[line], waiting.behind[row], waiting.linked[row] = row, NONE, True


@kernel
def reshuffle(waiting: Waiting, stop: int) -> None:
    """Drops cancelled heads, and puts requeued units among the rows before `stop` back in their place."""
    for line in range(waiting.head.size):
        if waiting.head[line] != NONE and waiting.state[waiting.head[line]] != QUEUED:
            pop(waiting, line)
    # From the newest down, so that each usually becomes the head.
    for row in range(stop - 1, -1, -1):
        if waiting.state[row] == QUEUED and not waiting.linked[row] and is_ready(waiting, row):
            line, ahead = waiting.line[row], NONE
            behind = waiting.head[line]
            while behind != NONE and behind < row:
                ahead, behind = behind, waiting.behind[behind]
            if ahead == NONE:
                waiting.head[line] = row
            else:
                waiting.behind[ahead] = row
            if behind == NONE:
                waiting.tail[line] = row
            waiting.behind[row], waiting.linked[row] = behind, True

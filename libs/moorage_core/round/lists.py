"""Kernel parts for the lists that rows are in: a line, a node, or the sleepers."""

import numpy as np

from moorage_core.round.jit import part
from moorage_core.round.quotas import charge_line
from moorage_core.round.structs import Indices
from moorage_core.round.trial import LEAVING, NONE, NOWHERE, RUNNING, SLEEPING, WAITING, Trial
from moorage_core.round.vectors import add
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import LEASED, QUEUED

STARTED = model.RUNNING


@part
def insert(t: Trial, head: Indices, tail: Indices, number: int, ahead: int, row: int) -> None:
    rows = t.rows
    behind = head[number] if ahead == NONE else rows.behind[ahead]
    rows.ahead[row] = ahead
    rows.behind[row] = behind
    if ahead == NONE:
        head[number] = row
    else:
        rows.behind[ahead] = row
    if behind == NONE:
        tail[number] = row
    else:
        rows.ahead[behind] = row


@part
def remove(t: Trial, head: Indices, tail: Indices, number: int, row: int) -> None:
    rows = t.rows
    ahead, behind = rows.ahead[row], rows.behind[row]
    if ahead == NONE:
        head[number] = behind
    else:
        rows.behind[ahead] = behind
    if behind == NONE:
        tail[number] = ahead
    else:
        rows.ahead[behind] = ahead
    rows.mark[row] = NOWHERE


@part
def holds_node(t: Trial, row: int) -> bool:
    return bool(t.rows.state[row] == LEASED or t.rows.state[row] == STARTED)


@part
def is_ready(t: Trial, row: int) -> bool:
    """Whether a whole unit begins at this row, and none of its gang is in its way."""
    rows, lines, line = t.rows, t.lines, t.rows.line[row]
    if rows.state[row] != QUEUED or rows.gates[row]:
        return False
    if lines.gang_size[line] == 1:
        return True
    if lines.surplus[line]:
        return bool(rows.mark[row - rows.member[row]] == RUNNING)
    if rows.member[row]:
        return False
    for member in range(lines.gang_size[line]):
        if holds_node(t, row + member) or (
            member < lines.unit_size[line] and rows.state[row + member] != QUEUED
        ):
            return False
    return True


@part
def offer(t: Trial, row: int) -> None:
    """Puts a ready unit in its line, or among the sleepers while it backs off."""
    rows, lines, line = t.rows, t.lines, t.rows.line[row]
    if rows.mark[row] != NOWHERE or not is_ready(t, row):
        return
    due_us = due_of(t, row)
    if due_us > t.walk.now_us:
        insert(t, rows.sleepers_head, rows.sleepers_tail, 0, NONE, row)
        rows.mark[row] = SLEEPING
        rows.next_waking_us = min(rows.next_waking_us, due_us)
        return
    insert(t, lines.head, lines.tail, line, place_in_line(t, line, row), row)
    rows.listed[row] = line
    rows.mark[row] = WAITING
    lines.waiting[line] += 1
    if lines.waiting[line] == 1:
        lines.active[lines.active_count] = line
        lines.active_at[line] = lines.active_count
        lines.active_count += 1


@part
def place_in_line(t: Trial, line: int, row: int) -> int:
    """The row to go behind. Rows mostly come at either end, or one after the other from the newest down."""
    rows, lines = t.rows, t.lines
    newer, older, hint = lines.tail[line], lines.head[line], lines.hint[line]
    if newer < row:
        return int(newer)
    if hint > row and rows.mark[hint] == WAITING and rows.listed[hint] == line:
        newer = hint
    lines.hint[line] = row
    while older < row < newer:
        older, newer = rows.behind[older], rows.ahead[newer]
    return int(rows.ahead[older] if older > row else newer)


@part
def due_of(t: Trial, row: int) -> int:
    due_us = 0
    for member in range(row, row + t.lines.unit_size[t.rows.line[row]]):
        due_us = max(due_us, t.rows.since_us[member])
    return due_us


@part
def withdraw(t: Trial, row: int) -> None:
    """Takes a row that is on no node out of whichever list it is in."""
    rows, lines, line = t.rows, t.lines, t.rows.listed[row]
    if rows.mark[row] == SLEEPING:
        remove(t, rows.sleepers_head, rows.sleepers_tail, 0, row)
    elif rows.mark[row] == WAITING:
        remove(t, lines.head, lines.tail, line, row)
        lines.waiting[line] -= 1
        if not lines.waiting[line]:
            lines.active_count -= 1
            last = lines.active[lines.active_count]
            lines.active[lines.active_at[line]] = last
            lines.active_at[last] = lines.active_at[line]
    rows.mark[row] = NOWHERE


@part
def attach(t: Trial, row: int, node: int, devices: np.uint64) -> None:
    withdraw(t, row)
    insert(t, t.nodes.head, t.nodes.tail, node, NONE, row)
    t.rows.mark[row] = RUNNING
    t.rows.node[row] = node
    t.rows.devices[row] = devices
    t.nodes.stale[node] = True
    t.rows.listed[row] = t.rows.line[row]
    t.lines.limit_used[t.lines.limit[t.rows.line[row]], 0] += 1
    count_running(t, row, 1)


@part
def detach(t: Trial, row: int) -> None:
    node = t.rows.node[row]
    if t.rows.mark[row] == LEAVING:
        set_leaving(t, row, False)
    t.lines.limit_used[t.lines.limit[t.rows.listed[row]], 0] -= 1
    count_running(t, row, -1)
    remove(t, t.nodes.head, t.nodes.tail, node, row)
    t.nodes.stale[node] = True


@part
def set_leaving(t: Trial, row: int, leaving: bool) -> None:
    t.rows.mark[row] = LEAVING if leaving else RUNNING
    t.nodes.leaving[t.rows.node[row]] += 1 if leaving else -1
    count_running(t, row, -1 if leaving else 1)
    count_freeing(t, row, 1 if leaving else -1)


@part
def count_freeing(t: Trial, row: int, sign: int) -> None:
    line, node = t.rows.listed[row], t.rows.node[row]
    add(t, t.nodes.freeing, node, t.lines.shape[line], t.rows.devices[row], sign)
    charge_line(t, t.tree.freeing, line, node, sign)


@part
def count_running(t: Trial, row: int, sign: int) -> None:
    line = t.rows.listed[row]
    t.lines.running[line] += sign
    t.rows.evictable_count += sign * t.lines.evictable[line]

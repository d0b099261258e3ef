"""Says why a job waits, by the same filters and amounts that the round uses."""

import numpy as np

from moorage_core.columns import I8, Column
from moorage_core.jobs import holds_node
from moorage_core.quantities import MILLI, format_amount, format_amounts
from moorage_core.resources import GPU_COLUMN
from moorage_core.round.eligibility import filters
from moorage_core.round.planner import Planner
from moorage_core.state import State
from moorage_core.table import Interned
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire.model_pb2 import QUEUED

# Each costs a pass over the nodes, in the scheduler's loop.
_LINES_PER_QUESTION = 100


def explain_job(state: State, planner: Planner, reference: str) -> api.Why:
    return api.Why()


def scheduling_report(state: State, planner: Planner, latest: object, queue: str) -> api.SchedulingReport:
    return api.SchedulingReport()


def explain(state: State, planner: Planner, question: commands.Explain) -> commands.Explanation:
    jobs, reasons = state.jobs, Interned("")
    answers = [0] * len(question.jobs)
    by_line: dict[int, str] = {}
    for index, row in zip(
        *(found.tolist() for found in jobs.find(np.array(question.jobs[:], I8))), strict=True
    ):
        if jobs.state[row] != QUEUED:
            continue
        line, first = int(jobs.line[row]), row - jobs.member[row]
        gang_size = int(state.lines.gang_size[line])
        if gang_size > 1 and jobs.attempt[row] and holds_node(jobs.state[first : first + gang_size]).any():
            answers[index] = reasons.intern("waiting for the rest of its gang to stop, to start again whole")
            continue
        if line not in by_line and len(by_line) < _LINES_PER_QUESTION:
            by_line[line] = _why_waiting(state, int(state.lines.shape[line]), gang_size)
        answers[index] = reasons.intern(by_line.get(line, ""))
    return commands.Explanation(reasons=reasons.keys, reason=answers)


def _why_waiting(state: State, shape_number: int, members: int) -> str:
    nodes, shape = state.nodes, state.shapes.described(shape_number)
    if not nodes.usable.any():
        return "no node is available: start an executor, such as `moorage executor host`"
    request = state.shapes.request[shape_number]
    suitable, objections = _suitable_nodes(state, shape)
    if not suitable.any():
        return f"no present node can hold it: of {_nodes(nodes.usable.sum())}, {', '.join(objections)}"

    capacity = nodes.capacity[suitable]
    devices = np.where(np.arange(nodes.device_used.shape[1]) < nodes.gpus(suitable)[:, None], MILLI, 0)
    needs = format_amounts(shape.requests) or "nothing"
    if (ever := _copies(request, capacity, devices, members).min(axis=1).sum()) < members:
        return (
            "the present nodes cannot hold it: "
            f"they have room for {ever} of its {members} members ({needs} each)"
        )
    copies = _copies(request, capacity - nodes.used[suitable], devices - nodes.device_used[suitable], members)
    if (now := copies.min(axis=1).sum()) >= members:
        return "waiting for the next round"
    if members > 1:
        return f"waiting for resources: there is room for {now} of its {members} members ({needs} each)"
    counts = zip(state.resources.keys, (copies == 0).sum(axis=0), strict=True)
    shortages = ", ".join(f"{count} with too little free {name}" for name, count in counts if count)
    return f"waiting for resources ({needs}): of {_nodes(suitable.sum())} that could hold it, {shortages}"


def _suitable_nodes(state: State, shape: log.Shape) -> tuple[Column, list[str]]:
    """The nodes that could hold the shape if empty, and what rules out the others."""
    nodes, objections = state.nodes, []
    suitable = nodes.usable.copy()

    def narrow(passing: Column, objection: str) -> None:
        if ruled_out := (suitable & ~passing).sum():
            objections.append(f"{ruled_out} {objection}")
            suitable[~passing] = False

    for objection, passing in filters(nodes, shape):
        narrow(passing, objection)
    for name, amount in sorted(shape.requests.items()):
        column = state.resources.numbers.get(name)
        offered = np.zeros(nodes.size, I8) if column is None else nodes.capacity[:, column]
        largest = int(offered[suitable & (offered < amount)].max(initial=0))
        has = f"at most {format_amount(name, largest)}" if largest else "none"
        narrow(offered >= amount, f"with too little {name} (needs {format_amount(name, amount)}, has {has})")
    return suitable, objections


def _copies(request: Column, free: Column, device_free: Column, enough: int) -> Column:
    """[node, resource]: how many times that resource alone would hold the request."""
    copies: Column = np.where(request > 0, free // np.maximum(request, 1), np.where(free < 0, 0, enough))
    if milli := request[GPU_COLUMN]:
        shares = (np.maximum(device_free, 0) // min(milli, MILLI)).sum(axis=1)
        copies[:, GPU_COLUMN] = shares // max(1, milli // MILLI)
    return copies.clip(0, enough)


def _nodes(count: int | np.integer) -> str:
    return f"{count} node{'' if count == 1 else 's'}"

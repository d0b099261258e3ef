"""What is said of a rank that waits for the node with its chunks."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.holds import Hold, span
from moorage_core.quantities import MEMORY, format_amount
from moorage_wire import api_pb2 as api

_NODES_NAMED = 3


def has_inputs(after: Aftermath, units: Column) -> Column:
    books = after.trial.inputs
    reading: Column = books.count[units] > 0 if books.in_use else np.zeros(units.size, bool)
    return reading


def explain_local_wait(why: api.Why, after: Aftermath, unit: int, brief: Hold) -> Hold:
    state, books, t = after.state, after.trial.inputs, after.trial
    line = state.jobs.line[unit]
    members = np.arange(unit, unit + state.lines.unit_size[line])
    until_us = int(state.jobs.since_us[members].max() + state.lines.local_wait_us[line])
    why.estimated_start_us = max(until_us, state.time_us)
    why.estimate_basis = "when it stops waiting for its data, if there is room elsewhere then"
    why.remedy = "submit it with --local-wait 0, to take the nearest node with room at once"
    members = members[books.home[members] > 0]
    if not members.size:
        return brief
    homes, index = np.unique(books.home[members] - 1, return_inverse=True)
    wanted = np.zeros((homes.size, t.width), np.int64)
    np.add.at(wanted, index, state.requests_of(members))
    is_full = (wanted > t.nodes.free[homes, : t.width]).any(axis=1)
    busy = homes[is_full] if is_full.any() else homes
    chunks = np.concatenate(
        [books.start[row] + np.arange(books.count[row]) for row in range(unit, members[-1] + 1)]
    )
    there, total = (
        format_amount(MEMORY, int(books.size[some].sum()))
        for some in (chunks[np.isin(books.holder[chunks], busy)], chunks)
    )
    names = ", ".join(state.nodes.described[node].name for node in busy[:_NODES_NAMED])
    others = f" and {busy.size - _NODES_NAMED} more" * (busy.size > _NODES_NAMED)
    return brief._replace(
        reason=f"waiting up to {span(until_us - state.time_us)} more for room on {names}{others}, "
        f"with {there}B of its {total}B of input"
    )

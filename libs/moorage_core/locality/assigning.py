"""Gives the ranks of a consumer their chunks, once its producers have ended."""

import numpy as np

from moorage_core import limits
from moorage_core.columns import I4, I8, U4, Column, pack
from moorage_core.errors import Conflict, LimitExceeded, NotFound
from moorage_core.jobs import holds_node
from moorage_core.locality.catalogue import REMOVED
from moorage_core.locality.describing import described_bytes
from moorage_core.locality.partition import Shares, homes_for, share_out
from moorage_core.node_filters import filters, in_pool
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.state import State
from moorage_wire import data_pb2 as wire
from moorage_wire import model_pb2 as model


def assignment(state: State, row: int, first: Column, count: Column) -> wire.InputsAssigned:
    """For the group that begins at `row`, with these ranges of producers. Raises why it cannot have one."""
    jobs, data = state.jobs, state.data
    terms, consumer = state.lines.described(jobs.line[row]).terms, int(jobs.number[row])
    rows = _chunks(state, first, count, terms.locality.data[:])
    # Members beyond a gang's minimum may never run, so nothing can be left to them.
    ranks = terms.gang_min if terms.gang_size > 1 else int(jobs.group_size[row])
    states = jobs.state[row : row + ranks]
    is_under_way = (holds_node(states) | (states == model.SUCCEEDED)).any()
    if not (rows.size or (is_under_way and consumer in data.inputs.spans)):
        return wire.InputsAssigned(consumer=consumer)
    is_full = not is_under_way and data.inputs.size + rows.size > limits.INPUTS
    if is_under_way:
        rows, rank = _as_before(state, consumer, rows)
    elif is_full and data.inputs.unfinished(jobs).size + rows.size > limits.INPUTS:
        raise LimitExceeded(
            f"Unfinished jobs may read {limits.INPUTS:,} chunks in all. Retry it once some have ended."
        )
    holder, sizes = data.chunks.node[rows], data.chunks.bytes[rows]
    slots = _slots(state, row, ranks, holder, sizes)
    if is_under_way:
        shares = Shares(rank, homes_for(state.nodes, rank, holder, sizes, slots))
    else:
        shares = share_out(state.nodes, holder, sizes, ranks, slots)
    if np.bincount(shares.rank, described_bytes(state, rows)).max() > limits.INPUT_LIST_BYTES:
        raise LimitExceeded(
            f"The list of one rank's chunks passes {limits.INPUT_LIST_BYTES // limits.MIB} MiB. "
            "Use more ranks, or fewer and larger chunks."
        )
    order = shares.rank.argsort(kind="stable")
    return wire.InputsAssigned(
        consumer=consumer,
        rank=pack(shares.rank[order], U4),
        chunk=pack(data.chunks.number[rows[order]], I8),
        home=pack(shares.home[shares.rank[order]], I4),
        drops_finished=is_full,
    )


def _chunks(state: State, first: Column, count: Column, names: list[str]) -> Column:
    """By source, so that the order in which producers end makes no difference."""
    data = state.data
    if missing := set(names) - data.registered.keys():
        raise NotFound(f"Data set {min(missing)!r} was removed. Register it again.")
    sets = np.array([data.registered[name].source for name in names], I8)
    rows = data.rows_from(np.concatenate((first, sets)), np.concatenate((count, np.ones_like(sets))))
    if (removed := rows[data.chunks.status[rows] == REMOVED]).size:
        raise Conflict(f"The chunks of job {data.chunks.source[removed[0]]} were removed. Run it again.")
    if rows.size > limits.CHUNKS_PER_CONSUMER:
        raise LimitExceeded(
            f"It would read {rows.size:,} chunks, and the most is {limits.CHUNKS_PER_CONSUMER:,}. "
            "Use fewer and larger chunks."
        )
    ordered: Column = rows[data.chunks.source[rows].argsort(kind="stable")]
    return ordered


def _as_before(state: State, consumer: int, current: Column) -> tuple[Column, Column]:
    """Only some tasks run again, so each keeps its share, with any chunk that was made again."""
    chunks, inputs = state.data.chunks, state.data.inputs
    span = inputs.spans.get(consumer, slice(0, 0))

    def identities(rows: Column) -> list[tuple[int, str]]:
        # A data set that is registered again has another source.
        sources = np.maximum(chunks.source[rows], 0).tolist()
        return [(source, chunks.names[row]) for source, row in zip(sources, rows.tolist(), strict=True)]

    before = chunks.rows_of(inputs.chunk[span])
    new = np.setdiff1d(current, before)
    successors = dict(zip(identities(new), new.tolist(), strict=True))
    rows, gone = before.copy(), np.flatnonzero(~np.isin(before, current))
    rows[gone] = [successors.pop(identity, -1) for identity in identities(before[gone])]
    if successors or (rows < 0).any():
        raise Conflict(
            "Its inputs are no longer the chunks that were shared out among its tasks. "
            "Run all of them again, or submit it afresh."
        )
    return rows, inputs.job[span] - consumer


def _slots(state: State, row: int, ranks: int, holder: Column, sizes: Column) -> Column:
    """How many ranks each node could hold if it were empty. An array's tasks can take turns."""
    nodes, lines = state.nodes, state.lines
    terms = lines.described(state.jobs.line[row]).terms
    holders, slots = np.unique(holder), np.zeros(nodes.size, I8)
    slots[holders] = ranks
    for number in np.unique(lines.shape[state.jobs.line[row : row + ranks]]).tolist():
        shape, request = state.shapes.described(number), state.shapes.request[number]
        slots *= np.logical_and.reduce([in_pool(nodes, shape), *(mask for _, mask in filters(nodes, shape))])
        copies = (nodes.capacity[holders][:, request > 0] // request[request > 0]).min(axis=1)
        if 0 < request[GPU_COLUMN] < MILLI:
            copies = np.minimum(copies, nodes.gpus(holders) * (MILLI // request[GPU_COLUMN]))
        slots[holders] = np.minimum(slots[holders], copies if terms.gang_size > 1 else (copies > 0) * ranks)
    if terms.same:
        # All must be in one domain, which had best be the one that holds the most.
        stored = np.bincount(holder, sizes + 1.0, nodes.size) * (slots > 0)
        domains = [list(bearers) for _, bearers in sorted(nodes.labelled.get(terms.same, {}).items())]
        slots *= np.isin(np.arange(nodes.size), max(domains, key=lambda own: stored[own].sum(), default=[]))
    return slots

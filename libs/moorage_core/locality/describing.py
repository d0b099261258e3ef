"""Chunks and data sets as leases and the API show them."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.locality.distance import DISTANCES, distances
from moorage_core.state import State
from moorage_wire import data_pb2 as wire

# What a chunk's numbers, tags and distance add to its texts in a message.
_OVERHEAD_BYTES = 64


def describe_chunks(state: State, rows: Column) -> list[wire.Chunk]:
    chunks, nodes = state.data.chunks, state.nodes
    columns = (
        rows,
        chunks.bytes[rows],
        chunks.node[rows],
        chunks.source[rows],
        state.data.are_lost(rows, nodes),
    )
    return [
        wire.Chunk(
            name=chunks.names[row],
            size=size,
            node=nodes.described[node].name,
            executor=nodes.executor_of(node).name,
            address=nodes.described[node].address,
            source=str(source) if source > 0 else state.data.set_names.get(source, ""),
            lost=lost,
        )
        for row, size, node, source, lost in zip(*(column.tolist() for column in columns), strict=True)
    ]


def describe_inputs(state: State, entries: Column) -> list[wire.Chunk]:
    """For rows of the inputs."""
    data, jobs = state.data, state.jobs
    rows, readers = data.chunks.rows_of(data.inputs.chunk[entries]), jobs.rows_of(data.inputs.job[entries])
    described = describe_chunks(state, rows)
    apart = distances(state.nodes, data.chunks.node[rows], jobs.node[readers])
    columns = jobs.number[readers], apart, jobs.attempt[readers]
    for chunk, job, distance, attempt in zip(described, *(one.tolist() for one in columns), strict=True):
        chunk.reader, chunk.distance = job, DISTANCES[distance] if attempt else ""
    return described


def entries_of(state: State, row: int) -> Column:
    """One job's rows of the inputs."""
    job = int(state.jobs.number[row])
    return state.data.inputs.rows_of(job - int(state.jobs.member[row]), job)


def described_bytes(state: State, rows: Column) -> Column:
    """About what each chunk takes in a message."""
    chunks, nodes = state.data.chunks, state.nodes
    holders, index = np.unique(chunks.node[rows], return_inverse=True)
    places = [
        len(nodes.described[node].name)
        + len(nodes.described[node].address)
        + len(nodes.executor_of(node).name)
        for node in holders.tolist()
    ]
    sets, named = state.data.set_names, zip(rows.tolist(), chunks.source[rows].tolist(), strict=True)
    texts = [len(chunks.names[row].encode()) + len(sets.get(source, "")) for row, source in named]
    sizes: Column = np.array(texts, np.int64) + np.array(places, np.int64)[index] + _OVERHEAD_BYTES
    return sizes

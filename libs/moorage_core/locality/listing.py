"""Answers questions about data sets and chunks, a page at a time."""

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.decide.job_names import resolve_references, unknown_job
from moorage_core.decide.permissions import permitted
from moorage_core.errors import NotFound, quoted
from moorage_core.locality.catalogue import CURRENT
from moorage_core.locality.describing import describe_chunks, describe_inputs, described_bytes
from moorage_core.references import format_range
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import data_pb2 as wire
from moorage_wire.model_pb2 import VERB_WATCH

_SETS_PER_PAGE = 500
_CHUNKS_PER_PAGE = 10_000


def sources_named(state: State, name: str, rights: Rights, jobs_only: bool = False) -> tuple[int, int]:
    """The first and the count. A data set goes before a job of the same name."""
    if name in state.data.registered and not jobs_only:
        return state.data.registered[name].source, 1
    try:
        return resolve_references(state, [name], rights)[name]
    except NotFound:
        if jobs_only:
            raise unknown_job(name) from None
        raise NotFound(
            f"There is no data set {quoted(name)}, and no recent job. `moorage data list` lists them."
        ) from None


def summary(state: State, name: str, rows: Column) -> wire.DataSet:
    """`rows` are its chunks, of which there are some."""
    chunks, jobs = state.data.chunks, state.jobs
    found = wire.DataSet(
        name=name,
        chunks=rows.size,
        size=chunks.bytes[rows].sum(dtype=float),
        nodes=np.unique(chunks.node[rows]).size,
        lost_chunks=int(np.count_nonzero(state.data.are_lost(rows, state.nodes))),
    )
    if registration := state.data.registered.get(name):
        found.registered, found.owner, found.saved_us = True, registration.owner, registration.saved_us
    else:
        producers = jobs.rows_of(chunks.source[rows])
        found.owner = state.users.keys[state.lines.user[jobs.line[producers[0]]]]
        found.saved_us = jobs.since_us[producers].max()
    return found


def list_sets(state: State, request: wire.ListDataRequest, rights: Rights) -> wire.ListDataResponse:
    chunks, jobs = state.data.chunks, state.jobs
    rows = np.flatnonzero(chunks.status == CURRENT)
    sets = chunks.source[rows]
    made, producers = jobs.find(sets)
    sets[made] -= jobs.member[producers]
    made = made[permitted(state, producers, rights, VERB_WATCH)]
    names = {one.source: name for name, one in sorted(state.data.registered.items())}
    listed = np.concatenate((np.array(list(names), np.int64), np.unique(sets[made])[::-1]))
    if request.registered:
        listed = listed[: len(names)][[name == request.registered for name in names.values()]]
    page = listed[request.start : request.start + _SETS_PER_PAGE]
    own = np.flatnonzero(np.isin(sets, page))
    own = own[sets[own].argsort(kind="stable")]
    rows, sets = rows[own], sets[own]
    response = wire.ListDataResponse(next=_next(request.start + page.size, listed.size))
    for one, start, stop in zip(page.tolist(), *sets.searchsorted([page, page + 1]), strict=True):
        name = names.get(one) or format_range(one, int(jobs.group_size[jobs.rows_of(one)]))
        response.sets.append(summary(state, name, rows[start:stop]))
    return response


def list_chunks(state: State, request: wire.ListChunksRequest, rights: Rights) -> wire.ListChunksResponse:
    data, (first, count) = state.data, sources_named(state, request.name, rights, jobs_only=request.inputs)
    if request.inputs:
        found = np.flatnonzero((data.inputs.job >= first) & (data.inputs.job < first + count))
    else:
        found = data.rows_from(np.array([first]), np.array([count]))
        found = found[data.chunks.status[found] == CURRENT]
        found = found[data.chunks.source[found].argsort(kind="stable")]
    page = found[request.start : request.start + _CHUNKS_PER_PAGE]
    rows = data.chunks.rows_of(data.inputs.chunk[page]) if request.inputs else page
    page = page[described_bytes(state, rows).cumsum() <= limits.RESPONSE_BYTES]
    return wire.ListChunksResponse(
        chunks=(describe_inputs if request.inputs else describe_chunks)(state, page),
        next=_next(request.start + page.size, found.size),
    )


def _next(reached: int, total: int) -> int:
    return reached if reached < total else 0

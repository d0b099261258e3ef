"""Gives jobs other terms. Those on a node must keep their shape."""

from collections.abc import Iterable

import numpy as np

from moorage_core.columns import I8, U4, Column, begins_run, pack
from moorage_core.draft import Draft
from moorage_core.table import Interned
from moorage_wire import log_pb2 as log


def amend(draft: Draft, changes: Iterable[tuple[Column, log.Terms]], is_reprioritized: bool = False) -> None:
    """Each change is for ascending rows of one line. A mixed gang's lines must all be among them."""
    jobs = draft.state.jobs
    encoded: Interned[bytes] = Interned()
    parts: list[Column] = []
    indices: list[int] = []
    for rows, terms in changes:
        # Only gangs that are alike in every member may share a line, and this one may no longer be.
        is_mixed = bool(terms.composition)
        for own in (
            np.split(rows, np.flatnonzero(np.diff(rows - jobs.member[rows])) + 1) if is_mixed else [rows]
        ):
            if is_mixed:
                terms.composition = 2 * int(jobs.number[own[0]] - jobs.member[own[0]])
            parts.append(own)
            indices.append(encoded.intern(terms.SerializeToString(deterministic=True)))
    if parts:
        numbers, index = jobs.number[np.concatenate(parts)], np.repeat(indices, [part.size for part in parts])
        starts = np.flatnonzero(begins_run(numbers, step=1) | begins_run(index))
        order = numbers[starts].argsort()
        amended = log.Amended(
            first=pack(numbers[starts][order], I8),
            count=pack(np.diff(starts, append=numbers.size)[order], I8),
            terms_index=pack(index[starts][order], U4),
            terms=map(log.Terms.FromString, encoded.keys),
            is_reprioritized=is_reprioritized,
        )
        draft.emit(log.Event(amended=amended))

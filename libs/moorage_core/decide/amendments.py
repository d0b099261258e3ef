"""Gives jobs other terms. Those on a node must keep their shape."""

from collections.abc import Iterable

import numpy as np

from moorage_core.columns import I8, U4, Column, as_ranges, pack
from moorage_core.draft import Draft
from moorage_core.table import Interned
from moorage_wire import log_pb2 as log


def amend(draft: Draft, changes: Iterable[tuple[Column, log.Terms]], is_reprioritized: bool = False) -> None:
    """Each change is for ascending rows of one line. A mixed gang's lines must all be among them."""
    jobs = draft.state.jobs
    encoded: Interned[bytes] = Interned()
    ranges: list[Column] = []
    for rows, terms in changes:
        # Only gangs that are alike in every member may share a line, and this one may no longer be.
        gangs = rows - jobs.member[rows] if terms.composition else np.zeros(rows.size, I8)
        for own in np.split(rows, np.flatnonzero(np.diff(gangs)) + 1):
            if terms.composition:
                terms.composition = 2 * int(jobs.number[own[0]] - jobs.member[own[0]])
            first, count = as_ranges(jobs.number[own])
            index = encoded.intern(terms.SerializeToString(deterministic=True))
            ranges.append(np.column_stack((first, count, np.full(first.size, index))))
    if ranges:
        table = np.concatenate(ranges)
        first, count, index = table[table[:, 0].argsort()].T
        amended = log.Amended(first=pack(first, I8), count=pack(count, I8), terms_index=pack(index, U4))
        amended.is_reprioritized = is_reprioritized
        amended.terms.extend(map(log.Terms.FromString, encoded.keys))
        draft.emit(log.Event(amended=amended))

"""Finds the jobs that names and other references mean."""

from collections.abc import Collection

import numpy as np

from moorage_core.columns import I8, NO_COLUMN, U8, Column, merged_ranges, unpack
from moorage_core.decide.permissions import Permits, owned
from moorage_core.errors import InvalidInput, NotFound, quoted
from moorage_core.jobs import is_final, name_digest
from moorage_core.references import format_range, is_name, parse_range
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire.model_pb2 import VERB_WATCH

_SIEVE_SIZE = 1 << 20


def unknown_job(reference: str) -> NotFound:
    return NotFound(f"There is no job {quoted(reference)}. `moorage jobs` lists them.")


def resolve_references(
    state: State, references: Collection[str], rights: Rights
) -> dict[str, tuple[int, int]]:
    """The first job and the count for each. All of them must be remembered."""
    names = [reference for reference in references if is_name(reference)]
    ranges = resolve_names(state, names, rights, VERB_WATCH)
    ranges |= {reference: parse_range(reference) for reference in references if not is_name(reference)}
    if unknown := set(names) - ranges.keys():
        raise unknown_job(min(unknown))
    first, count = np.array(list(ranges.values()), I8).reshape(-1, 2).T
    missing = state.jobs.rows_of(first + count) - state.jobs.rows_of(first) < count
    if missing.any():
        reference = list(ranges)[missing.argmax()]
        if sum(ranges[reference]) > state.next_job:
            raise unknown_job(reference)
        raise NotFound(f"Job {reference} ended too long ago to be waited for. Leave it out.")
    if not rights.everywhere(VERB_WATCH):
        rows = state.jobs.rows_in(*merged_ranges(first, count))
        if (seen := Permits(state, rights, VERB_WATCH).seen_among(rows)).size < rows.size:
            raise unknown_job(str(state.jobs.number[np.setdiff1d(rows, seen)[0]]))
    return ranges


def resolve_names(state: State, names: list[str], rights: Rights, verb: int) -> dict[str, tuple[int, int]]:
    """A name means its newest submission, and is refused while an older one is unfinished.

    Other people's jobs count only if none of the caller's has the name.
    """
    if not names:
        return {}
    jobs, hashes = state.jobs, unpack(b"".join(map(name_digest, names)), U8)
    groups = Permits(state, rights, verb).seen_among(_groups_named(state, hashes[hashes != 0]))
    groups = groups[jobs.name_hash[groups].argsort(kind="stable")]
    found, own = jobs.name_hash[groups], owned(state, groups, rights)
    ranges = list(zip(jobs.number[groups].tolist(), jobs.group_size[groups].tolist(), strict=True))
    starts, stops = found.searchsorted(hashes).tolist(), found.searchsorted(hashes, "right").tolist()
    resolved = {}
    for name, start, stop in zip(names, starts, stops, strict=True):
        if stop - start == 1:
            resolved[name] = ranges[start]
        elif start < stop and name not in resolved:
            places = start + (
                np.flatnonzero(own[start:stop]) if own[start:stop].any() else np.arange(stop - start)
            )
            rivals = places[:-1][_are_unfinished(state, groups[places[:-1]])]
            if rivals.size:
                listed = ", ".join(format_range(*ranges[place]) for place in (*rivals[-4:], places[-1]))
                raise InvalidInput(
                    f"The name {quoted(name)} could mean several jobs ({listed}). Use a number."
                )
            resolved[name] = ranges[places[-1]]
    return resolved


def _groups_named(state: State, hashes: Column) -> Column:
    """Their first rows."""
    if not hashes.size:
        return NO_COLUMN
    jobs = state.jobs
    sieve = np.zeros(_SIEVE_SIZE if hashes.size > 1 else 0, bool)
    if sieve.size:
        sieve[hashes % _SIEVE_SIZE] = True

    def may_be_named(block: slice) -> Column:
        own = jobs.name_hash[block]
        maybe: Column = sieve.take(own.view(I8) & (_SIEVE_SIZE - 1)) if sieve.size else own == hashes[0]
        maybe &= jobs.member[block] == 0
        return maybe

    rows = jobs.rows_where(may_be_named)
    named: Column = rows[np.isin(jobs.name_hash[rows], hashes)] if sieve.size else rows
    return named


def _are_unfinished(state: State, groups: Column) -> Column:
    jobs = state.jobs
    sizes = jobs.group_size[groups]
    unfinished = ~is_final(jobs.state[jobs.whole_groups(groups)])
    return np.logical_or.reduceat(unfinished, sizes.cumsum() - sizes) if groups.size else unfinished

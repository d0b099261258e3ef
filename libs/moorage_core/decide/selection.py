"""Finds the jobs that a selection names."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, U8, Column, expand_ranges, unpack
from moorage_core.decide.job_filters import matching
from moorage_core.decide.permissions import owned, require_for_jobs, seen
from moorage_core.decide.queues import existing_queue
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.jobs import is_final, name_digest
from moorage_core.references import format_range, is_name, parse_range
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import VERB_WATCH


class Selected(NamedTuple):
    rows: Column  # ascending
    # The job numbers asked for, as disjoint ranges. Some may be forgotten.
    first: Column
    size: Column
    # Borne by no job that the scheduler remembers.
    unknown_names: list[str]


def unknown_job(reference: str) -> NotFound:
    return NotFound(f"There is no job {quoted(reference)}. `moorage jobs` lists them.")


def select(
    state: State,
    selection: model.Selection,
    rights: Rights,
    verb: int = VERB_WATCH,
    allow_empty: bool = False,
) -> Selected:
    """Jobs that the caller cannot see do not exist for it. It needs the verb for all the others."""
    is_filtered = selection.HasField("filter")
    if not (selection.jobs or selection.job_set or is_filtered):
        raise InvalidInput("selection: it is empty. Name jobs or a job set.")
    if len(selection.jobs) > limits.REFERENCES_PER_SELECTION:
        raise LimitExceeded(f"jobs: name at most {limits.REFERENCES_PER_SELECTION}. Use ranges or a job set.")
    names: list[str] = []
    ranges: list[tuple[int, int]] = []
    for reference in selection.jobs:
        if is_name(reference):
            names.append(reference)
        else:
            ranges.append(parse_range(reference))
            if sum(ranges[-1]) > state.next_job and not is_filtered:
                raise unknown_job(str(max(state.next_job, ranges[-1][0])))
    named = _resolve_names(state, names, rights, verb) if names else {}
    first, size = _merged([*ranges, *named.values()])
    start = state.jobs.rows_of(first)
    rows = expand_ranges(start, state.jobs.rows_of(first + size) - start)
    if not is_filtered:
        _refuse_unseen(state, rows, rights, verb)
    if selection.job_set:
        in_set = _rows_of_set(state, selection, rights)
        in_set = in_set[seen(state, in_set, rights, verb)]
        if not (in_set.size or allow_empty or is_filtered):
            raise NotFound(
                f"There is no job in a set {quoted(selection.job_set)}. `moorage jobs` lists them."
            )
        rows = np.union1d(rows, in_set) if rows.size else in_set
    if is_filtered:
        rows = matching(state, selection.filter, rows if selection.jobs or selection.job_set else None)
        first, size = first[:0], size[:0]
        rows = rows[seen(state, rows, rights, verb)]
    require_for_jobs(state, rows, rights, verb)
    return Selected(rows, first, size, [name for name in names if name not in named])


def rows_with_gangs(state: State, selection: model.Selection, rights: Rights, verb: int) -> Column:
    """For what changes jobs: a member brings its whole gang."""
    selected = select(state, selection, rights, verb)
    if selected.unknown_names:
        raise unknown_job(selected.unknown_names[0])
    rows, ganged = selected.rows, state.in_gang(selected.rows)
    return np.union1d(rows, state.jobs.whole_groups(rows[ganged])) if ganged.any() else rows


def resolve_references(
    state: State, references: Collection[str], rights: Rights
) -> dict[str, tuple[int, int]]:
    """The first job and the count for each. All of them must be remembered."""
    names = [reference for reference in references if is_name(reference)]
    ranges = _resolve_names(state, names, rights, VERB_WATCH) if names else {}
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
        first, count = _merged(list(ranges.values()))
        _refuse_unseen(state, expand_ranges(state.jobs.rows_of(first), count), rights, VERB_WATCH)
    return ranges


def _refuse_unseen(state: State, rows: Column, rights: Rights, verb: int) -> None:
    if (unseen := rows[~seen(state, rows, rights, verb)]).size:
        raise unknown_job(str(state.jobs.number[unseen[0]]))


def _merged(ranges: list[tuple[int, int]]) -> tuple[Column, Column]:
    merged: list[list[int]] = []
    for first, size in sorted(ranges):
        if merged and first <= sum(merged[-1]):
            merged[-1][1] = max(merged[-1][1], first + size - merged[-1][0])
        else:
            merged.append([first, size])
    table = np.array(merged, I8).reshape(-1, 2)
    return table[:, 0], table[:, 1]


def _rows_of_set(state: State, selection: model.Selection, rights: Rights) -> Column:
    rows = np.flatnonzero(state.jobs.job_set == state.job_sets.numbers.get(selection.job_set, -1))
    if selection.queue:
        if rights.sees_all_queues:
            existing_queue(state, selection.queue)
        rows = rows[state.queue_of(rows) == state.queues.names.numbers.get(selection.queue, -1)]
    return rows


def _resolve_names(state: State, names: list[str], rights: Rights, verb: int) -> dict[str, tuple[int, int]]:
    """A name means its newest submission, and is refused while an older one is unfinished.

    Other people's jobs count only if none of the caller's has the name.
    """
    jobs = state.jobs
    hashes = unpack(b"".join(map(name_digest, names)), U8)
    rows = np.flatnonzero(np.isin(jobs.name_hash, hashes[hashes != 0]))
    rows = rows[seen(state, rows, rights, verb)]
    rows = rows[jobs.name_hash[rows].argsort(kind="stable")]
    sorted_hashes, own = jobs.name_hash[rows], owned(state, rows, rights)
    resolved = {}
    spans = zip(
        names, sorted_hashes.searchsorted(hashes), sorted_hashes.searchsorted(hashes, "right"), strict=True
    )
    for name, start, stop in spans:
        if start == stop:
            continue
        bearers = rows[start:stop]
        if bearers.size > 1 and own[start:stop].any():
            bearers = bearers[own[start:stop]]
        groups = bearers - jobs.member[bearers]
        candidates = np.union1d(groups[~is_final(jobs.state[bearers])], groups[-1:])
        ids = [(int(jobs.number[row]), int(jobs.group_size[row])) for row in candidates[-5:]]
        if candidates.size > 1:
            listed = ", ".join(format_range(*group) for group in ids)
            raise InvalidInput(f"The name {quoted(name)} could mean several jobs ({listed}). Use a number.")
        resolved[name] = ids[0]
    return resolved

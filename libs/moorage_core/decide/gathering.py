"""Admits the members of gangs that have an id. The first to come keeps a place for each of the rest."""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np

from moorage_core import columns, limits
from moorage_core.columns import I8, U4, U8, Column, pack
from moorage_core.decide.amendments import amend
from moorage_core.decide.changes import gate
from moorage_core.decide.rejections import reject_unfit
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.jobs import is_final
from moorage_core.state import State
from moorage_wire import log_pb2 as log


class Arrival:
    """The members of one gang that a request brings. Making it checks them, and changes nothing."""

    def __init__(
        self, draft: Draft, order: log.Submitted, specs: columns.Submitted, entries: list[int], next_job: int
    ) -> None:
        """A new gang gets its numbers from `next_job` on. The order's terms must be settled."""
        state = draft.state
        self._order, self._specs, self.entries = order, specs, entries
        members = [
            log.Terms.FromString(order.terms[specs.terms_index[one]].SerializeToString()) for one in entries
        ]
        self._id, self._must_fit = members[0].gang_id, members[0].must_fit
        for terms in members:
            terms.gang_id, terms.must_fit = "", False
        self._queue, self._size = members[0].queue, members[0].gang_size
        self._first_job, earlier = self._find(state, draft.actor) or (next_job, [])
        self._terms = earlier + members
        self._check()
        self.new_jobs = 0 if earlier else self._size
        self.numbers = self._first_job + np.arange(len(earlier), len(self._terms))

    def admit(self, draft: Draft) -> None:
        if self.new_jobs:
            self._keep_places(draft)
        specs, entries, present = self._specs, self.entries, len(self._terms)
        joined = log.Joined(
            gang=log.Gathering(
                queue=self._queue, gang_id=self._id, first_job=self._first_job, present=present
            ),
            spec_block=self._order.spec_block,
            entry=pack(specs.entry[entries], U4),
            key_low=pack(specs.key_low[entries], U8),
            key_high=pack(specs.key_high[entries], U8),
        )
        draft.emit(log.Event(joined=joined))
        rows = draft.state.jobs.rows_of(self._first_job + np.arange(self._size))
        if len(self._roles()) > 1 or self._time_limit_us() != self._terms[0].time_limit_us:
            amend(draft, self._mixed_terms(rows))
        if present == self._size:
            gate(draft, rows, log.GATE_MEMBERS, closed=False)
            if self._must_fit:
                reject_unfit(draft, rows)

    def _find(self, state: State, user: str) -> tuple[int, list[log.Terms]] | None:
        """The first job and the members' terms of the unfinished gang that has this id."""
        jobs = state.jobs
        if not (gathering := state.gatherings.get((self._queue, self._id))):
            return None
        rows = jobs.whole_groups(jobs.rows_of(np.array([gathering.first_job], I8)))
        if is_final(jobs.state[rows]).all():
            return None
        lines = [state.lines.described(line) for line in jobs.line[rows[: gathering.present]].tolist()]
        if lines[0].user != user:
            raise InvalidInput(f"gang {quoted(self._id)}: it is another user's. Give yours another id.")
        for line in lines:
            line.terms.job_set = state.job_sets.keys[jobs.job_set[rows[0]]]
        return gathering.first_job, [line.terms for line in lines]

    def _check(self) -> None:
        first, gang = self._terms[0], f"gang {quoted(self._id)}"
        for field in ("gang_size", "job_set", "priority_class", "same"):
            if any(getattr(terms, field) != getattr(first, field) for terms in self._terms):
                raise InvalidInput(f"{gang}: its members differ in {field}. Give all the same.")
        if len(self._terms) > self._size:
            raise InvalidInput(
                f"{gang}: it is to have {self._size} members, and this would make {len(self._terms)}. "
                "Give a new gang a new id."
            )
        if len(self._roles()) > limits.SPECS_PER_GANG:
            raise LimitExceeded(
                f"{gang}: its members change shape over {limits.SPECS_PER_GANG} times. Sort them."
            )

    def _roles(self) -> list[tuple[log.Shape, int]]:
        """Each run of members with one shape, and its length."""
        return [(shape, len(list(run))) for shape, run in groupby(terms.shape for terms in self._terms)]

    def _time_limit_us(self) -> int:
        """A gang has one, so it is the longest: no member is stopped before its own. 0 is none."""
        return max((terms.time_limit_us for terms in self._terms), key=lambda limit: limit or math.inf)

    def _keep_places(self, draft: Draft) -> None:
        """The request's block holds a vacant spec after its own."""
        ones, zeros = np.ones(self._size, I8), np.zeros(self._size, I8)
        vacant = ones * (len(self._order.entry) // U4.itemsize)
        event = log.Submitted(
            first_job=self._first_job, spec_block=self._order.spec_block, terms=self._terms[:1]
        )
        columns.Submitted(vacant, zeros, ones, zeros, zeros, zeros, np.arange(self._size) > 0).write(event)
        event.is_vacant = True
        draft.emit(log.Event(submitted=event))

    def _mixed_terms(self, rows: Column) -> list[tuple[Column, log.Terms]]:
        """The first member's, each with its own shape. Vacant places go with the last member."""
        roles, limit_us, changes = self._roles(), self._time_limit_us(), []
        parts = np.split(rows, np.cumsum([length for _, length in roles])[:-1])
        for (shape, _), own in zip(roles, parts, strict=True):
            terms = log.Terms.FromString(self._terms[0].SerializeToString())
            terms.shape.CopyFrom(shape)
            terms.job_set, terms.composition, terms.time_limit_us = "", int(len(roles) > 1), limit_us
            changes.append((own, terms))
        return changes


def arrivals(
    draft: Draft, order: log.Submitted, specs: columns.Submitted, entries: Column, next_job: int
) -> list[Arrival]:
    ids = [(terms.queue, terms.gang_id) for terms in order.terms]
    by_gang: dict[tuple[str, str], list[int]] = defaultdict(list)
    for entry, index in zip(entries.tolist(), specs.terms_index[entries].tolist(), strict=True):
        by_gang[ids[index]].append(entry)
    found, start = [], next_job
    for members in by_gang.values():
        found.append(Arrival(draft, order, specs, members, next_job))
        next_job += found[-1].new_jobs
        if next_job - start > limits.GATHERED_PER_REQUEST or len(found) > limits.GANGS_PER_REQUEST:
            raise LimitExceeded(
                f"A request may bring members of {limits.GANGS_PER_REQUEST} gangs, with "
                f"{limits.GATHERED_PER_REQUEST} places in all. Send it in parts."
            )
    return found

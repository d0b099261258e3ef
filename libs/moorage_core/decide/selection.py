"""Finds the jobs that a selection names, a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, Column, expand_ranges, merged_ranges
from moorage_core.decide.job_filters import passing_lines, passing_rows, wanted_nodes
from moorage_core.decide.job_names import resolve_names, unknown_job
from moorage_core.decide.permissions import Permits, require_for_jobs
from moorage_core.decide.queues import existing_queue
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.references import is_name, parse_range
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_core.table import blocks_of
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import VERB_WATCH


class Selected:
    """Jobs that the caller cannot see do not exist for it. It needs the verb for all the others."""

    def __init__(
        self,
        state: State,
        selection: model.Selection,
        rights: Rights,
        verb: int = VERB_WATCH,
        allow_empty: bool = False,
    ) -> None:
        self._state, self._selection, self._rights, self._verb = state, selection, rights, verb
        self._is_filtered = selection.HasField("filter")
        if not (selection.jobs or selection.job_set or self._is_filtered):
            raise InvalidInput("selection: it is empty. Name jobs or a job set.")
        self._may_be_empty = allow_empty or self._is_filtered or not selection.job_set
        self._permits = Permits(state, rights, verb)
        first, size = self._resolve(selection.jobs[:])
        self._starts, self._stops = state.jobs.rows_of(first), state.jobs.rows_of(first + size)
        # The job numbers asked for, as disjoint ranges. Some may be forgotten.
        self.first, self.size = (first[:0], size[:0]) if self._is_filtered else (first, size)
        if selection.job_set and selection.queue and rights.sees_all_queues:
            existing_queue(state, selection.queue)
        if self._is_filtered:
            self._lines = passing_lines(state, selection.filter)
            self._nodes = wanted_nodes(state, selection.filter)

    def blocks(self, from_job: int = 0) -> Iterator[Column]:
        """Ascending rows, never none. A refusal is raised when its block is reached."""
        state, selection = self._state, self._selection
        start, stop = int(state.jobs.number.searchsorted(from_job)), state.jobs.size
        if self._starts.size and not selection.job_set:
            start, stop = max(start, int(self._starts[0])), int(self._stops[-1])
        set_is_found = self._may_be_empty or from_job > 0
        for block in blocks_of(stop, start):
            rows = self._named_in(block)
            if selection.job_set and (in_set := self._of_set_in(block)).size:
                rows, set_is_found = np.union1d(rows, in_set) if rows.size else in_set, True
            if self._is_filtered and rows.size:
                rows = self._permits.seen_among(
                    passing_rows(state, selection.filter, rows, self._lines, self._nodes)
                )
            if rows.size:
                if not self._permits.allow_all(rows):
                    require_for_jobs(state, rows, self._rights, self._verb)
                yield rows
        if not set_is_found:
            raise NotFound(
                f"There is no job in a set {quoted(selection.job_set)}. `moorage jobs` lists them."
            )

    def rows(self) -> Column:
        return np.concatenate([np.zeros(0, I8), *self.blocks()])

    def _resolve(self, references: list[str]) -> tuple[Column, Column]:
        state = self._state
        if len(references) > limits.REFERENCES_PER_SELECTION:
            raise LimitExceeded(
                f"jobs: name at most {limits.REFERENCES_PER_SELECTION}. Use ranges or a job set."
            )
        names: list[str] = []
        ranges: list[tuple[int, int]] = []
        for reference in references:
            if is_name(reference):
                names.append(reference)
            else:
                ranges.append(parse_range(reference))
                if sum(ranges[-1]) > state.next_job and not self._is_filtered:
                    raise unknown_job(str(max(state.next_job, ranges[-1][0])))
        named = resolve_names(state, names, self._rights, self._verb)
        # Borne by no job that the scheduler remembers.
        self.unknown_names = [name for name in names if name not in named]
        return merged_ranges(*np.array([*ranges, *named.values()], I8).reshape(-1, 2).T)

    def _named_in(self, block: slice) -> Column:
        if self._is_filtered and not (self._selection.jobs or self._selection.job_set):
            return np.arange(block.start, block.stop)
        own = slice(self._stops.searchsorted(block.start, "right"), self._starts.searchsorted(block.stop))
        starts = np.maximum(self._starts[own], block.start)
        rows = expand_ranges(starts, np.minimum(self._stops[own], block.stop) - starts)
        if not self._is_filtered and (seen := self._permits.seen_among(rows)).size < rows.size:
            raise unknown_job(str(self._state.jobs.number[np.setdiff1d(rows, seen)[0]]))
        return rows

    def _of_set_in(self, block: slice) -> Column:
        state, selection = self._state, self._selection
        rows = np.flatnonzero(state.jobs.job_set[block] == state.job_sets.numbers.get(selection.job_set, -1))
        rows += block.start
        if selection.queue:
            rows = rows[state.queue_of(rows) == state.queues.names.numbers.get(selection.queue, -1)]
        return self._permits.seen_among(rows)

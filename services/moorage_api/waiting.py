"""Follows selected jobs to their end. It needs the read model only for jobs that ended long ago."""

from collections.abc import AsyncGenerator
from contextlib import suppress

import anyio
import numpy as np

from moorage_api.lookup import Found, Lookup
from moorage_api.records import blames
from moorage_api.scheduler import range_columns
from moorage_api.tail import Tail, Watch
from moorage_core import columns, limits
from moorage_core.columns import I4, I8, U1, Column, in_ranges, unpack
from moorage_core.errors import NotFound, Unavailable
from moorage_core.lifecycle import NO_EXIT_CODE, state_without_start
from moorage_core.progress import count_outcomes
from moorage_core.references import format_range
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_PROGRESS_SECONDS = 0.1
_FEW_JOBS = 64
_DETAIL_SECONDS = 2.0
_DETAILED = (
    model.CAUSE_START_FAILED,
    model.CAUSE_EXIT_UNKNOWN,
    model.CAUSE_PREEMPTED,
    model.CAUSE_OUT_OF_MEMORY,
    model.CAUSE_DEPENDENCY,
    model.CAUSE_BAD_CHUNKS,
    model.CAUSE_STEP_FAILED,
    model.CAUSE_NO_INPUT,
)


async def wait(lookup: Lookup, tail: Tail, selection: model.Selection) -> AsyncGenerator[api.Progress]:
    with tail.watch() as watch:
        watch.wants_starts = False
        while True:
            found = await lookup.find(selection)
            progress = found.inspection.progress
            await _add_details(lookup, progress, found.position)
            if found.forgotten:
                await lookup.read_model.reach(found.position)
                _add(progress, await lookup.read_model.progress(found.forgotten))
            yield progress
            try:
                async for _ in _follow(watch, found):
                    yield progress
                return
            except _Reopened:
                # The counts cannot be taken back, because only the scheduler knows how the jobs had ended.
                selection = _pinned(selection, found)
                watch.lowest, watch.highest, watch.is_patient = 0, 1 << 63, False


class _Reopened(Exception):
    """A selected job that had ended is queued again."""


async def _follow(watch: Watch, found: Found) -> AsyncGenerator[None]:
    """Updates the inspection's progress, and yields whenever that is worth sending."""
    progress = found.inspection.progress
    first, count = range_columns(found.inspection.unfinished)
    selected_first, selected_count = range_columns(found.inspection.jobs)
    if first.size:
        watch.lowest, watch.highest = int(selected_first[0]), int(selected_first[-1] + selected_count[-1] - 1)
    due, sent = 0.0, _ended(progress)
    unfinished = int(count.sum())
    while unfinished:
        watch.is_patient = unfinished > _FEW_JOBS
        with anyio.CancelScope(deadline=due if _ended(progress) > sent else float("inf")):
            before = _ended(progress)
            ends = []
            for event in await watch.take(found.position):
                match event.WhichOneof("fact"):
                    case "ended":
                        ends.append(event.ended)
                    case "cancelled":
                        _count_cancelled(progress, event.cancelled, first, count)
                    case "reopened":
                        if in_ranges(columns.jobs_in(event.reopened), selected_first, selected_count).any():
                            raise _Reopened
            _count_ended(progress, ends, first, count)
            unfinished -= _ended(progress) - before
        if not unfinished or (_ended(progress) > sent and anyio.current_time() >= due):
            due, sent = anyio.current_time() + _PROGRESS_SECONDS, _ended(progress)
            yield


def _pinned(selection: model.Selection, found: Found) -> model.Selection:
    """The same jobs by number, since a name may have come to mean others."""
    if len(ranges := found.ranges()) > limits.REFERENCES_PER_SELECTION:
        return selection
    return model.Selection(jobs=[format_range(*numbers) for numbers in ranges])


async def _add_details(lookup: Lookup, progress: api.Progress, position: int) -> None:
    """The scheduler keeps an outcome's cause, but only the read model its detail. Waiting can do without."""
    if terse := {outcome.job: outcome for outcome in progress.unsuccessful if outcome.cause in _DETAILED}:
        with anyio.move_on_after(_DETAIL_SECONDS), suppress(Unavailable, NotFound):
            await lookup.read_model.reach(position)
            for outcome in (await lookup.read_model.progress([(job, 1) for job in terse])).unsuccessful:
                terse[outcome.job].reason = outcome.reason


def _ended(progress: api.Progress) -> int:
    return (
        progress.succeeded + progress.failed + progress.cancelled + progress.preempted + progress.not_needed
    )


def _add(progress: api.Progress, more: api.Progress) -> None:
    for field in ("total", "succeeded", "failed", "cancelled", "preempted", "not_needed"):
        setattr(progress, field, getattr(progress, field) + getattr(more, field))
    progress.unsuccessful.extend(more.unsuccessful[: limits.UNSUCCESSFUL_LISTED - len(progress.unsuccessful)])


def _count_ended(progress: api.Progress, events: list[log.Ended], first: Column, count: Column) -> None:
    """All at once, since short jobs end a few to an event."""
    job, state, cause, exit_code = (
        unpack(b"".join(getattr(event, name) for event in events), kind)
        for name, kind in (("job", I8), ("state", U1), ("cause", U1), ("exit_code", I4))
    )
    own = in_ranges(job, first, count)
    detail: dict[int, str] = {}
    for event in events:
        if event.detail:
            numbers, states = unpack(event.job, I8), event.state
            # Not of attempts that were retried.
            detail |= {
                int(numbers[row]): text for row, text in event.detail.items() if states[row] != model.QUEUED
            }
    count_outcomes(progress, job[own], state[own], cause[own], exit_code[own], detail)


def _count_cancelled(progress: api.Progress, event: log.Cancelled, first: Column, count: Column) -> None:
    jobs = columns.jobs_in(event)
    own = np.flatnonzero(in_ranges(jobs, first, count))
    blame = blames(event)
    detail = {int(jobs[row]): blame(row) for row in own[: limits.UNSUCCESSFUL_LISTED].tolist()}
    jobs = jobs[own]
    state, cause, exit_code = (
        np.full(jobs.size, value) for value in (state_without_start(event.cause), event.cause, NO_EXIT_CODE)
    )
    count_outcomes(progress, jobs, state, cause, exit_code, detail)

"""Follows selected jobs to their end. It needs the read model only for jobs that ended long ago."""

from collections.abc import AsyncGenerator
from contextlib import suppress

import anyio
import numpy as np

from moorage_api.lookup import Lookup
from moorage_api.scheduler import range_columns
from moorage_api.tail import Tail
from moorage_core import columns, limits
from moorage_core.columns import Column, in_ranges
from moorage_core.errors import NotFound, Unavailable
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.progress import count_outcomes
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_PROGRESS_SECONDS = 0.1
_DETAIL_SECONDS = 2.0
_DETAILED = (model.CAUSE_START_FAILED, model.CAUSE_EXIT_UNKNOWN, model.CAUSE_PREEMPTED)


async def wait(lookup: Lookup, tail: Tail, selection: model.Selection) -> AsyncGenerator[api.Progress]:
    with tail.watch() as watch:
        found = await lookup.find(selection)
        progress = found.inspection.progress
        await _add_details(lookup, progress, found.position)
        if found.forgotten:
            await lookup.read_model.reach(found.position)
            _add(progress, await lookup.read_model.progress(found.forgotten))
        first, count = range_columns(found.inspection.unfinished)
        if first.size:
            watch.lowest, watch.highest = int(first[0]), int(first[-1] + count[-1] - 1)
        yield progress

        due, sent = 0.0, _ended(progress)
        unfinished = int(count.sum())
        while unfinished:
            with anyio.CancelScope(deadline=due if _ended(progress) > sent else float("inf")):
                before = _ended(progress)
                for event in await watch.take(found.position):
                    _count(progress, event, first, count)
                unfinished -= _ended(progress) - before
            if not unfinished or (_ended(progress) > sent and anyio.current_time() >= due):
                due, sent = anyio.current_time() + _PROGRESS_SECONDS, _ended(progress)
                yield progress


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


def _count(progress: api.Progress, event: log.Event, first: Column, count: Column) -> None:
    if event.HasField("ended"):
        ended = columns.Ended.of(event.ended)
        own = in_ranges(ended.job, first, count)
        detail = {int(ended.job[row]): words for row, words in ended.detail.items()}
        count_outcomes(
            progress, ended.job[own], ended.state[own], ended.cause[own], ended.exit_code[own], detail
        )
    elif event.HasField("cancelled"):
        jobs = columns.jobs_in(event.cancelled)
        jobs = jobs[in_ranges(jobs, first, count)]
        state, cause, exit_code = (
            np.full(jobs.size, value) for value in (model.CANCELLED, event.cancelled.cause, NO_EXIT_CODE)
        )
        count_outcomes(progress, jobs, state, cause, exit_code, {})

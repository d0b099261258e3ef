"""The geometry of the charts. Templates turn it into SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moorage_api.web import words
from moorage_core.columns import Column
from moorage_core.lifecycle import FAILURES
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, unit_of
from moorage_core.resources import JOBS
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

# A chart's own coordinates. It is stretched to fit its place.
_SIDE = 1000
_HOVER_STRIPS = 48


class Plot(NamedTuple):
    top: str
    area: str
    line: str
    limit: str


class Strip(NamedTuple):
    """Says what the figures were, to a pointer that rests on it."""

    left: float
    width: float
    words: str


class HistoryChart(NamedTuple):
    resource: str
    # As of the latest step.
    summary: str
    backlog_summary: str
    use: Plot
    backlog: Plot
    strips: list[Strip]


def history_chart(history: api.History, own: api.ResourceHistory) -> HistoryChart:
    capacity, used, queued = (np.array(series[:]) for series in (own.capacity, own.allocated, own.queued))

    def use_at(at: int) -> str:
        limit = f" of {words.amount(capacity[at], own.resource)}" if capacity[at] else ""
        return (
            f"{words.amount(used[at], own.resource)}{limit} {'running' if own.resource == JOBS else 'in use'}"
        )

    def backlog_at(at: int) -> str:
        return f"{words.amount(queued[at], own.resource)} waiting"

    strips, step = [], math.ceil(used.size / _HOVER_STRIPS)
    for start in range(0, used.size, step):
        at = min(start + step, used.size) - 1
        ago = (used.size - 1 - at) * history.step_us
        said = (
            f"{f'{words.duration(ago)} ago' if ago else 'Lately'}, on average: {use_at(at)}, {backlog_at(at)}"
        )
        strips.append(Strip(round(_SIDE * start / used.size, 1), round(_SIDE * step / used.size, 1), said))
    plots = _plot(own.resource, used, capacity), _plot(own.resource, queued, queued[:0])
    return HistoryChart(own.resource, use_at(-1), backlog_at(-1), *plots, strips)


def _plot(resource: str, values: Column, limit: Column) -> Plot:
    unit = MILLI if unit_of(resource) in (CPU, GPU) else 1 << 30 if resource == MEMORY else 1
    if resource == MEMORY and values.max() >= 1000 * unit:
        unit <<= 10
    top = max(limit.max(initial=0), values.max()) if limit.any() else _rounded_up(values.max() / unit) * unit
    line = _steps(values, top)
    return Plot(
        words.amount(top, resource), f"{line}V{_SIDE}H0Z", line, _steps(limit, top) * bool(limit.any())
    )


def _steps(values: Column, top: float) -> str:
    """Each value is a mean over its step, and so is level."""
    if not values.size:
        return ""
    heights = np.rint(_SIDE * (1 - values / top)).astype(int)
    changes = (np.flatnonzero(np.diff(heights)) + 1).tolist()
    moves = "".join(f"H{_SIDE * at / values.size:.1f}V{heights[at]}" for at in changes)
    return f"M0 {heights[0]}{moves}H{_SIDE}"


def _rounded_up(number: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(number, 1)))
    return next(factor * power for factor in (1, 2, 4, 6, 8, 10) if factor * power >= number)


class Span(NamedTuple):
    """Of a timeline, in fractions of its width."""

    left: float
    width: float
    kind: str
    length_us: int


def timeline(job: api.Job, attempts: Sequence[api.Attempt], since_us: int, now_us: int) -> list[list[Span]]:
    """A row for each attempt, with the wait before it. If the job waits now, a last row for that."""
    end_us = job.ended_us or now_us
    whole = max(1, end_us - since_us)

    def span(start_us: int, stop_us: int, kind: str) -> Span:
        length_us = max(0, stop_us - start_us)  # An executor's clock may differ from the leader's.
        return Span((start_us - since_us) / whole, length_us / whole, kind, length_us)

    rows, free_us = [], since_us
    for attempt in attempts:
        stop_us = attempt.ended_us or end_us
        began_us = attempt.started_us or stop_us
        spans = [span(free_us, attempt.leased_us, "queued"), span(attempt.leased_us, began_us, "leased")]
        rows.append([*spans, span(began_us, stop_us, outcome_of(attempt))])
        free_us = stop_us
    if job.state == model.QUEUED:
        rows.append([span(free_us, end_us, "queued")])
    return rows


def outcome_of(attempt: api.Attempt) -> str:
    """As the name of a state, for its colour."""
    if not attempt.ended_us:
        return "running" if attempt.started_us else "leased"
    if attempt.cause == model.CAUSE_EXITED and not attempt.exit_code:
        return "succeeded"
    if attempt.cause in FAILURES:
        return "failed"
    return "cancelled" if attempt.cause == model.CAUSE_CANCELLED else "preempted"

"""Results as one picture. Importing matplotlib is slow, so import this module only to draw."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from moorage_core.columns import Column
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import format_duration
from moorage_core.simulator.measures import mean_between, waits_and_runs
from moorage_core.simulator.outcome import Outcome
from moorage_core.simulator.packing import Packing

_BINS = 200
_QUEUES_NAMED = 9
_WAIT_TICKS = (0, 1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400)
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    # Names of files and queues are not formulas.
    "text.parse_math": False,
}


def plot_outcomes(path: Path, title: str, outcomes: Mapping[str, Outcome]) -> None:
    first = next(iter(outcomes.values()))
    shares = len(outcomes) if len(first.queues()[0]) > 1 else 0
    with rc_context(_STYLE):
        figure = _figure(title, 8 + 2.4 * shares)
        use, backlog, *by_queue, waits = figure.subplots(3 + shares)
        timeline = _Timeline(list(outcomes.values()))
        for name, outcome in outcomes.items():
            use.stairs(timeline.held(outcome), timeline.edges, baseline=None, label=name, linewidth=1.4)
            backlog.stairs(timeline.waiting(outcome), timeline.edges, baseline=None, linewidth=1.4)
            _draw_waits(waits, outcome)
        for axes, (name, outcome) in zip(by_queue, outcomes.items(), strict=False):
            _draw_shares(axes, timeline, name, outcome)
        use.set_title(f"{first.resource.upper()} utilisation")
        use.legend(loc="upper left", bbox_to_anchor=(1, 1))
        backlog.set(title="Jobs waiting for their first start", ylim=(0, max(1, backlog.get_ylim()[1])))
        for axes in (use, backlog, *by_queue):
            axes.set(xlim=timeline.edges[[0, -1]], xlabel=f"{timeline.unit} since the first submit")
        for axes in (use, *by_queue):
            axes.set_ylim(0, 1.03)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        _label_waits(waits)
        figure.savefig(path, dpi=110)


def plot_packings(path: Path, title: str, packings: Mapping[str, Packing]) -> None:
    with rc_context(_STYLE):
        figure = _figure(title, 7)
        allocated, unmet = figure.subplots(2)
        for name, packing in packings.items():
            allocated.plot(packing.arrived, packing.allocated, label=name)
            unmet.plot(packing.arrived, np.minimum(packing.arrived, 100) - packing.allocated)
        allocated.set(title="GPUs allocated", ylim=(0, 100))
        allocated.legend(loc="upper left", bbox_to_anchor=(1, 1))
        unmet.set_title("GPUs that are idle although pods asked for them")
        for axes in (allocated, unmet):
            axes.set_xlabel("GPUs asked for so far, of the cluster's")
            axes.xaxis.set_major_formatter(PercentFormatter())
            axes.yaxis.set_major_formatter(PercentFormatter())
        figure.savefig(path, dpi=110)


class _Timeline:
    """Means over equal parts of the time that the outcomes span."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        start_us = min(outcome.submitted_us().min(initial=outcome.end_us) for outcome in outcomes)
        span_us = max(SECOND_US, *(outcome.end_us - start_us for outcome in outcomes))
        units = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
        self.unit, seconds = next((one for one in units if span_us >= 5 * one[1] * SECOND_US), units[-1])
        self._edges_us = start_us + np.linspace(0, span_us, _BINS + 1)
        self.edges = (self._edges_us - start_us) / seconds / SECOND_US

    def held(self, outcome: Outcome, which: Column | slice = slice(None)) -> Column:
        """As a fraction of the capacity."""
        attempts = outcome.attempts
        amount = attempts.amount[which] / max(outcome.capacity, 1)
        return mean_between(self._edges_us, attempts.start_us[which], attempts.end_us[which], amount)

    def waiting(self, outcome: Outcome) -> Column:
        """Jobs between their submission and their first start. Those that ended without one are left out."""
        submitted_us, attempts = outcome.submitted_us(), outcome.attempts
        started = outcome.last_attempts() >= 0
        counts = started | np.array([fate.state == "queued" for fate in outcome.fates], bool)
        start_us = np.full(submitted_us.size, outcome.end_us)
        np.minimum.at(start_us, attempts.fate, attempts.start_us)
        return mean_between(self._edges_us, submitted_us, start_us, counts.astype(float))


def _figure(title: str, height: float) -> Figure:
    figure = Figure(figsize=(11, height), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    return figure


def _draw_shares(axes: Axes, timeline: _Timeline, policy: str, outcome: Outcome) -> None:
    names, queue = outcome.queues()
    # By what they submitted, so that a queue has the same colour under every policy.
    named = np.argsort(-np.bincount(queue), kind="stable")[:_QUEUES_NAMED]
    of_attempt = queue[outcome.attempts.fate]
    layers = {names[number]: timeline.held(outcome, of_attempt == number) for number in named}
    if len(names) > named.size:
        layers[f"{len(names) - named.size} more"] = timeline.held(outcome, ~np.isin(of_attempt, named))
    closed = [np.append(layer, layer[-1]) for layer in layers.values()]
    colours = colormaps["tab10"]([0, 1, 2, 3, 4, 5, 6, 8, 9, 7])
    axes.stackplot(timeline.edges, *closed, labels=list(layers), step="post", colors=colours, alpha=0.85)
    axes.set_title(f"Share of the {outcome.resource.upper()}s per queue: {policy}")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1.08), fontsize=8, labelspacing=0.2, reverse=True)


def _draw_waits(axes: Axes, outcome: Outcome) -> None:
    waits = np.sort(waits_and_runs(outcome)[1])
    axes.step([0, *waits], np.linspace(1, 0, waits.size + 1), where="post")


def _label_waits(axes: Axes) -> None:
    longest = max(10, axes.dataLim.xmax)
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    axes.set_xticks([tick for tick in _WAIT_TICKS if tick <= longest])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: format_duration(seconds)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(title="Jobs that waited longer than", xlabel="wait", xlim=(0, 1.3 * longest), ylim=(0, 1.03))

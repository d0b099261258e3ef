"""How jobs are getting on: a bar while they run, and words when they have ended."""

import shlex
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from moorage import Client, Job, MoorageError, Progress, State
from moorage_cli.connecting import BRIEF_PATIENCE_SECONDS
from moorage_cli.terminal import counted, say

if TYPE_CHECKING:
    import rich.progress

_BAR_DELAY_SECONDS = 1.0
_JOBS_NAMED = 10
_CONSEQUENCES = ("gang-failed", "dependency")


class ProgressBar:
    """Appears on a terminal's stderr once a wait has lasted a moment. Only then is Rich imported."""

    def __init__(self) -> None:
        self._latest = Progress()
        self._bar: rich.progress.Progress | None = None
        self._timer = threading.Timer(_BAR_DELAY_SECONDS, self._appear)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._bar is not None:
            self._bar.stop()

    def update(self, progress: Progress) -> None:
        self._latest = progress
        if (bar := self._bar) is not None:
            bar.update(bar.task_ids[0], total=progress.total or None, completed=progress.ended)
            bar.update(bar.task_ids[0], description=describe_ends(progress))

    def _appear(self) -> None:
        from rich import progress as columns
        from rich.console import Console

        bar = columns.Progress(
            columns.SpinnerColumn(),
            columns.BarColumn(bar_width=30),
            columns.MofNCompleteColumn(),
            columns.TimeElapsedColumn(),
            columns.TextColumn("{task.description}"),
            console=Console(stderr=True, soft_wrap=True),
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("", total=None)
        self._bar = bar
        self.update(self._latest)
        bar.start()


def describe_counts(counts: Mapping[State, int] | Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)


def describe_ends(progress: Progress) -> str:
    ends = ("succeeded", "failed", "cancelled", "preempted", "not_needed")
    return describe_counts({end.replace("_", " "): getattr(progress, end) for end in ends})


def summary(progress: Progress) -> str:
    unfinished = describe_counts({"unfinished": progress.total - progress.ended})
    parts = ", ".join(filter(None, [describe_ends(progress), unfinished]))
    return f"{counted(progress.total, 'job')}: {parts}." if parts else "No jobs."


def describe_state(job: int | str, state: str, reason: str) -> str:
    verb = {"succeeded": "", "failed": "", "cancelled": "was ", "preempted": "was "}.get(state, "is ")
    # A cancelled job's reason begins by saying so.
    detail = reason.removeprefix(state).removeprefix(": ") if verb == "was " else reason
    return f"Job {job} {verb}{state}" + (f": {detail.removesuffix('.')}." if detail else ".")


def describe_parameters(job: Job) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in job.parameters.items())


def name_unsuccessful(progress: Progress) -> None:
    """Causes before their consequences, and each task with its parameters."""
    limited = [outcome for outcome in progress.unsuccessful if outcome.cause == "failure-limit"]
    outcomes = [outcome for outcome in progress.unsuccessful if outcome.cause != "failure-limit"]
    outcomes = sorted(outcomes, key=lambda outcome: (outcome.cause in _CONSEQUENCES, outcome.job))[
        :_JOBS_NAMED
    ]
    labels = _labels([outcome.job for outcome in outcomes]) if outcomes and progress.total > 1 else {}
    for outcome in outcomes:
        say(describe_state(labels.get(outcome.job, outcome.job), outcome.state, outcome.reason))
    if limited:
        say("The failure limit was reached, so the tasks that were still queued were cancelled.")
    others = progress.ended - progress.succeeded - progress.not_needed - len(outcomes)
    if others > len(limited):
        say(f"{others:,} more did not succeed. `moorage jobs --state failed` and the like list them.")


def _labels(numbers: list[int]) -> dict[int, str]:
    # Waiting works while the read model is down; then the numbers must do.
    with suppress(MoorageError), Client(patience=BRIEF_PATIENCE_SECONDS) as client:
        jobs = client.jobs(*numbers)
        named = {job.id: describe_parameters(job) or (job.group == str(job.id) and job.name) for job in jobs}
        return {number: f"{number} ({words})" for number, words in named.items() if words}
    return {}

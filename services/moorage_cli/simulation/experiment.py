"""Runs a workload under each policy, as often as asked, and shows the results."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import click
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from moorage_cli.simulation.source import Source
from moorage_cli.simulation.tables import left_behind, print_results
from moorage_cli.terminal import plain, print_json, say
from moorage_core.errors import MoorageError
from moorage_core.policy.rules import SECOND_US
from moorage_core.simulator.measures import Document, job_records, medians, summary
from moorage_core.simulator.outcome import Outcome
from moorage_core.simulator.packing import Packing, pack
from moorage_core.simulator.replay import OnProgress, replay
from moorage_wire.api_pb2 import ApplyPolicyRequest

T = TypeVar("T")

_ACTUAL = "actual"


@dataclass
class Experiment:
    source: Source
    policies: Sequence[ApplyPolicyRequest]
    seeds: range
    as_json: bool
    plot: Path | None

    def replay(self, jitter_seconds: float, list_jobs: bool) -> None:
        def run(policy: ApplyPolicyRequest, seed: int, on_progress: OnProgress) -> Outcome:
            workload = self.source.workload.jittered(round(jitter_seconds * SECOND_US), seed)
            return replay(workload, policy, on_progress)

        outcomes, documents = self._compare(run, summary)
        if actual := self.source.actual:
            outcomes = {_ACTUAL: actual, **outcomes}
            documents.insert(0, {"policy": _ACTUAL, **summary(actual)})
        for document, (name, outcome) in zip(documents, outcomes.items(), strict=True):
            if list_jobs:
                document["job_list"] = job_records(outcome)
            else:
                for line in left_behind(outcome):
                    say(f"{name}: {line}")
        self._print(documents)
        if self.plot:
            from moorage_cli.simulation.plots import plot_outcomes

            self._draw(plot_outcomes, self.plot, outcomes)

    def pack(self, inflate: float) -> None:
        def run(policy: ApplyPolicyRequest, seed: int, on_progress: OnProgress) -> Packing:
            return pack(self.source.workload, policy, inflate, seed, on_progress)

        packings, documents = self._compare(run, Packing.summary)
        self._print(documents)
        if self.plot:
            from moorage_cli.simulation.plots import plot_packings

            self._draw(plot_packings, self.plot, packings)

    def _compare(
        self, run: Callable[[ApplyPolicyRequest, int, OnProgress], T], measure: Callable[[T], Document]
    ) -> tuple[dict[str, T], list[Document]]:
        """For each policy its first run, and the medians of all its runs."""
        firsts: dict[str, T] = {}
        documents = []
        # Not Rich's own test, which takes FORCE_COLOR for a terminal.
        hidden = not sys.stderr.isatty()
        with Progress(console=Console(stderr=True), transient=True, disable=hidden) as bars:
            tasks = [bars.add_task(escape(plain(one.origin)), total=len(self.seeds)) for one in self.policies]
            for policy, task in zip(self.policies, tasks, strict=True):
                measured: list[Document] = []
                for done, seed in enumerate(self.seeds):
                    result = run(policy, seed, lambda part: bars.update(task, completed=done + part))  # noqa: B023
                    firsts.setdefault(policy.origin, result)
                    measured.append(measure(result))
                    bars.update(task, completed=done + 1)
                documents.append({"policy": policy.origin, "runs": len(self.seeds), **medians(measured)})
        return firsts, documents

    def _print(self, documents: list[Document]) -> None:
        if not self.as_json:
            runs = f", medians of {len(self.seeds)} runs" if len(self.seeds) > 1 else ""
            click.echo(f"{plain(self.source.title)}{runs}\n")
            print_results(documents)
            return
        beside = {_ACTUAL: documents.pop(0)} if self.source.actual else {}
        print_json((documents[0] if len(documents) == 1 else {"policies": documents}) | beside)

    def _draw(
        self, plot: Callable[[Path, str, dict[str, T]], None], path: Path, results: dict[str, T]
    ) -> None:
        try:
            plot(path, self.source.title, results)
        except OSError as error:
            raise MoorageError(f"Cannot write {path}: {error.strerror}. Give --plot another file.") from None

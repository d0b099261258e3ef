"""What happened to a workload, in a simulation or for real."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column
from moorage_core.lifecycle import MOVED

REFUSED = "refused"


class Fate(NamedTuple):
    """Of one job, or of a whole gang."""

    name: str
    queue: str
    submitted_us: int
    # A job state's name, or REFUSED.
    state: str
    # Why it was refused, still waits, or ended without success.
    reason: str


class Attempts(NamedTuple):
    """One row per attempt of each job, in the order in which they started."""

    # Index into Outcome.fates, and the job's rank there.
    fate: Column
    member: Column
    # Index into Outcome.node_names.
    node: Column
    start_us: Column
    # For one that still runs, the end of the outcome; its cause is then 0.
    end_us: Column
    cause: Column
    # Of the outcome's resource.
    amount: Column


class HealthChange(NamedTuple):
    at_us: int
    # Index into Outcome.node_names.
    node: int
    health: int
    reason: str


@dataclass(frozen=True)
class Outcome:
    fates: list[Fate]
    attempts: Attempts
    node_names: list[str]
    resource: str
    capacity: int
    end_us: int
    health_changes: Sequence[HealthChange] = ()

    def submitted_us(self) -> Column:
        return np.array([fate.submitted_us for fate in self.fates], np.int64)

    def queues(self) -> tuple[list[str], Column]:
        """The names of those that had jobs, and an index into them for each fate."""
        numbers = {name: number for number, name in enumerate(sorted({fate.queue for fate in self.fates}))}
        return [*numbers], np.array([numbers[fate.queue] for fate in self.fates], np.int64)

    def last_attempts(self) -> Column:
        """For each fate, the latest attempt of its first job, or -1."""
        return self._latest(np.flatnonzero(self.attempts.member == 0))

    def last_starts(self) -> Column:
        """Likewise, without the attempts that only go on after a move."""
        fate, first_jobs = self.attempts.fate, np.flatnonzero(self.attempts.member == 0)
        order = first_jobs[fate[first_jobs].argsort(kind="stable")]
        goes_on = np.isin(self.attempts.cause[order[:-1]], MOVED) & (fate[order[1:]] == fate[order[:-1]])
        return self._latest(np.setdiff1d(order, order[1:][goes_on]))

    def _latest(self, attempts: Column) -> Column:
        last = np.full(len(self.fates), -1)
        np.maximum.at(last, self.attempts.fate[attempts], attempts)
        return last

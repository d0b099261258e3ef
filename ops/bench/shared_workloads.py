"""Workloads that both Moorage's simulator and Armada's can run, and one way to judge what each made of them.

Run times are fixed, so that both get the very same jobs. Sizes are such that Armada needs about a minute.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from moorage_core.columns import Column

MINUTE = 60
# By name: the priority, and whether it is preemptible.
CLASSES = {"default": (0, False), "preemptible": (0, True), "low": (-100, True)}
_SAMPLES = 2000


class Size(NamedTuple):
    cpus: int
    memory_gib: int
    gpus: int = 0

    @property
    def amount(self) -> int:
        """Of the scarce resource. In one workload, all jobs want GPUs or none does."""
        return self.gpus or self.cpus


class Batch(NamedTuple):
    """Like jobs, or gangs of `members`. Times are in seconds."""

    queue: str
    number: int
    size: Size
    run: int
    at: int = 0
    # Between one and the next. Otherwise they come at once.
    every: int = 0
    members: int = 1
    priority_class: str = "default"


class Workload(NamedTuple):
    nodes: int
    node: Size
    weights: dict[str, int]
    batches: list[Batch]

    def jobs(self) -> int:
        return sum(batch.number * batch.members for batch in self.batches)


class Runs(NamedTuple):
    """One row for each attempt of each job."""

    queue: Column
    amount: Column
    start: Column
    end: Column
    # Otherwise it was preempted.
    succeeded: Column


def backlog(scale: float, draw: random.Random) -> Workload:
    """Ten teams hand in sweeps all at once, several times what the cluster holds."""
    weights = {f"team-{number}": 1 + number % 4 for number in range(10)}
    batches = [
        Batch(queue, round(4000 * scale), Size(cpus, 4 * cpus), draw.randint(5, 40) * MINUTE)
        for queue in weights
        for cpus in (1, 2, 4)
    ]
    return Workload(round(1000 * scale), Size(32, 256), weights, batches)


def borrowing(scale: float, draw: random.Random) -> Workload:
    """Teams come one by one to a cluster that the earlier ones have filled with preemptible jobs."""
    weights = {f"team-{number}": draw.randint(1, 3) for number in range(8)}
    batches = [
        Batch(
            queue,
            round(1200 * scale),
            Size(cpus, 4 * cpus),
            draw.randint(20, 60) * MINUTE,
            at=turn * 15 * MINUTE,
            priority_class="preemptible",
        )
        for turn, queue in enumerate(weights)
        for cpus in (1, 4)
    ]
    return Workload(round(150 * scale), Size(32, 256), weights, batches)


def training(scale: float, draw: random.Random) -> Workload:
    """Gangs of whole GPU nodes keep coming, and evict the low class of sweeps that fills the gaps."""
    weights = {f"lab-{number}": 1 + number % 2 for number in range(6)}
    nodes, batches = round(200 * scale), []
    for queue in weights:
        for members in (2, 8, min(32, nodes)):
            run, at = draw.randint(30, 120) * MINUTE, draw.randint(1, 60) * MINUTE
            every = round(members * 10 / scale) * MINUTE
            batches.append(
                Batch(queue, max(1, 8 * 60 * MINUTE // every), Size(64, 512, 8), run, at, every, members)
            )
        run = draw.randint(10, 30) * MINUTE
        batches.append(Batch(queue, round(3200 * scale), Size(8, 64, 1), run, priority_class="low"))
    return Workload(nodes, Size(64, 512, 8), weights, batches)


def trickle(scale: float, draw: random.Random) -> Workload:
    """Single jobs come and go at odd seconds, and keep a small cluster about full."""
    weights = {f"user-{number}": 1 for number in range(12)}
    batches = []
    for queue in weights:
        cpus, every = draw.choice((1, 2, 4, 8)), draw.randint(20, 60)
        run = round(every * 280 / cpus * draw.uniform(0.5, 1.5))
        number = round(12 * 60 * MINUTE * scale / every)
        batches.append(Batch(queue, number, Size(cpus, 4 * cpus), run, draw.randint(0, 60), every))
    return Workload(100, Size(32, 256), weights, batches)


WORKLOADS: list[Callable[[float, random.Random], Workload]] = [backlog, borrowing, training, trickle]


def misallocation(workload: Workload, runs: Runs) -> float:
    """The mean fraction of the cluster that queues lack of their weighted max-min fair shares."""
    times = np.linspace(0, runs.end.max(), _SAMPLES, endpoint=False)

    def total(at: Column, amount: Column) -> Column:
        return np.bincount(times.searchsorted(at), amount, _SAMPLES + 1).cumsum()[:-1]

    held, wanted = np.zeros((2, len(workload.weights), _SAMPLES))
    for row, queue in enumerate(workload.weights):
        _, amount, start, end, succeeded = (column[runs.queue == queue] for column in runs)
        held[row] = total(start, amount) - total(end, amount)
        wanted[row] = -total(end, amount * succeeded)
        for batch in (batch for batch in workload.batches if batch.queue == queue):
            arrivals = batch.at + batch.every * np.arange(batch.number)
            wanted[row] += total(arrivals, np.full(batch.number, batch.size.amount * batch.members))
    capacity = workload.nodes * workload.node.amount
    fair = _fair_shares(wanted, np.array([*workload.weights.values()])[:, None], capacity)
    return float(np.maximum(fair - held, 0).sum(axis=0).mean() / capacity)


def _fair_shares(wanted: Column, weights: Column, capacity: int) -> Column:
    """By queue and time. Each pass shares out what is left among those who want more."""
    shares = np.zeros_like(wanted)
    for _ in weights:
        hungry = weights * (shares < wanted)
        left = capacity - shares.sum(axis=0)
        shares = np.minimum(wanted, shares + left * hungry / np.maximum(hungry.sum(axis=0), 1))
    return shares

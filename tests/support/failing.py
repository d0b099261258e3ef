"""Seeded workloads in which a node is bad, or only jobs are."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from moorage_core.policy.rules import SECOND_US
from moorage_core.policy.shipped import shipped
from moorage_core.simulator.outcome import Outcome
from moorage_core.simulator.replay import replay
from moorage_core.simulator.workload import Arrival, Fault, Incident, Kind, Workload
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest
from moorage_wire.health_pb2 import HEALTH_QUARANTINED


class Cluster(NamedTuple):
    nodes: int
    slots: int

    def run(self, arrivals: list[Arrival], *incidents: Incident) -> Outcome:
        nodes = {
            f"n{number}": [model.Node(name=f"n{number}", capacity={"cpu": 1000 * self.slots})]
            for number in range(self.nodes)
        }
        nodes["n0"][0].labels["special"] = "yes"
        queues = [("", model.Queue(name=name)) for name in sorted({one.kind.queue for one in arrivals})]
        policy = ApplyPolicyRequest(source=shipped("default"))
        return replay(Workload(nodes, arrivals, queues, list(incidents)), policy)


def a_kind(user: str = "ann", queue: str = "default", pinned: bool = False) -> Kind:
    selectors = [model.Selector(key="special")] * pinned
    return Kind(user, model.Scheduling(queue=queue, resources={"cpu": "1"}, selectors=selectors))


def a_job(at: float, kind: Kind, run: float, fails: object = False) -> Arrival:
    return Arrival(round(at * SECOND_US), kind, round(run * SECOND_US), exit_code=int(bool(fails)))


def quarantines(outcome: Outcome) -> list[tuple[int, int]]:
    """When, and which node."""
    return [(one.at_us, one.node) for one in outcome.health_changes if one.health == HEALTH_QUARANTINED]


def failures_until_out(seed: int, jobs_per_slot: int = 12) -> int | None:
    """Of the node that the policy likes best, which breaks at some time. None if it is never taken out."""
    random = np.random.default_rng(seed)
    cluster = Cluster(int(random.integers(3, 9)), int(random.choice([1, 2, 4, 8])))
    users, queues = int(random.choice([1, 1, 2, 5])), int(random.choice([1, 3]))
    kinds = [a_kind(f"user{number}", f"queue{number % queues}") for number in range(users)]
    run, slots = float(random.choice([5, 60, 600])), cluster.nodes * cluster.slots
    # A backlog, or arrivals that would fill most or little of the cluster.
    gap = run / slots * random.choice([0, 1.3, 4])
    times = random.exponential(gap, max(120, jobs_per_slot * slots)).cumsum()
    arrivals = [a_job(at, kinds[random.integers(users)], run * random.uniform(0.5, 1.5)) for at in times]
    breaks_us = round(random.choice([0, 2]) * run * SECOND_US)
    outcome = cluster.run(arrivals, Incident(breaks_us, Fault("n0", True), ""))
    out, attempts = quarantines(outcome), outcome.attempts
    assert {node for _, node in out} <= {0}, "a sound node was quarantined"
    eaten = (attempts.node == 0) & (attempts.start_us >= breaks_us)
    return int((eaten & (attempts.end_us <= out[0][0])).sum()) if out else None


def _others(random: Generator, slots: int) -> Iterator[Arrival]:
    """Other users of the same queue, if any, whose jobs seldom fail."""
    for number in range(random.choice([0, 1, 4])):
        kind = a_kind(f"other{number}")
        for at in random.uniform(0, 1000, slots):
            yield a_job(at, kind, random.uniform(5, 400), random.random() < 0.03)


def _broken_queue(random: Generator, slots: int) -> Iterator[Arrival]:
    kind, gap, slow = a_kind(queue="broken"), random.choice([0, 5]), random.choice([2, 200])
    return (a_job(gap * number, kind, random.uniform(1, slow), True) for number in range(150))


def _sweep_mended(random: Generator, slots: int) -> Iterator[Arrival]:
    """It works, is broken, and works again."""
    kind = a_kind()
    for turn in range(5):
        for _ in range(random.integers(3, 2 * slots + 4)):
            yield a_job(200 * turn, kind, 1 if turn % 2 else random.uniform(20, 300), turn % 2)


def _bad_stretches(random: Generator, slots: int) -> Iterator[Arrival]:
    """Of a sweep whose other tasks keep the cluster full. One freed slot eats each whole stretch."""
    kind, length = a_kind(), random.integers(4, 40)
    for number in range(8 * (slots + length)):
        fails = number % (2 * slots + length) >= 2 * slots
        yield a_job(0, kind, 1 if fails else random.uniform(100, 300), fails)


def _debugging(random: Generator, slots: int) -> Iterator[Arrival]:
    """One job after another, in runs of failures and successes, beside a long one of the same shape."""
    kind, fails = a_kind(), True
    yield a_job(0, kind, 5000)
    for number in range(150):
        fails ^= random.random() < 0.3
        yield a_job(30 * number, kind, 2 if fails else 20, fails)


def _flaky(random: Generator, slots: int) -> Iterator[Arrival]:
    kind, chance = a_kind(), random.choice([0.1, 0.3, 0.5, 0.8])
    for fails in random.random(300) < chance:
        yield a_job(0, kind, 1 if fails else random.uniform(20, 200), fails)


def _pinned(random: Generator, slots: int) -> Iterator[Arrival]:
    """The broken jobs can run on one node only, and the same user's others work elsewhere."""
    broken, working = a_kind(pinned=True), a_kind()
    for number in range(80):
        yield a_job(10 * number, broken, 1, True)
        yield a_job(10 * number, working, 15)


BROKEN_JOBS: dict[str, Callable[[Generator, int], Iterator[Arrival]]] = {
    maker.__name__.strip("_").replace("_", " "): maker
    for maker in (_broken_queue, _sweep_mended, _bad_stretches, _debugging, _flaky, _pinned)
}


def with_broken_jobs(story: str, seed: int) -> Outcome:
    """On sound nodes."""
    random = np.random.default_rng(seed)
    cluster = Cluster(int(random.choice([1, 2, 3, 8])), int(random.choice([1, 4, 8])))
    slots = cluster.nodes * cluster.slots
    return cluster.run([*BROKEN_JOBS[story](random, slots), *_others(random, slots)])

"""Armada's load tester, with the fake executor."""

import time
from collections.abc import Iterator

from ops.armada.stage import Peer, Result, a_pod, attempt, staged

_QUEUES, _JOBS_PER_QUEUE = 5, 2_000


def check(peer: Peer) -> Iterator[Result]:
    with staged(peer, "--no-executor") as stage:
        every_second = dict.fromkeys(
            ("jobLeaseRenewalInterval", "allocateSpareClusterCapacityInterval"), "1s"
        )
        stage.start_fake_executor(task=every_second)
        # The tester starts to watch a queue while it is still creating it, and gives up if it is too early.
        for number in range(_QUEUES):
            stage.run("armadactl", "create", "queue", f"load-{number}")
        jobs = [{"name": "job", "count": _JOBS_PER_QUEUE, "namespace": "default", "spec": a_pod("true")}]
        submission = {"queuePrefix": "load", "count": _QUEUES, "queuePriorityFactor": 1, "jobs": jobs}
        file = stage.write("load", {"submissions": [submission]})

        def run() -> None:
            options = ("--watch", "--checkSuccess", "--timeout", "10m")
            stage.run("armada-load-tester", "loadtest", file, *options, seconds=700)

        started = time.monotonic()
        fault = attempt("", run).fault
        yield Result(
            f"{_QUEUES * _JOBS_PER_QUEUE:,} jobs succeed, in {time.monotonic() - started:.0f} s", fault
        )

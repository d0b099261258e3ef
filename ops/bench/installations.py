"""Throw-away installations on Moorage's defaults, each with a client that is already connected."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from moorage import Client
from ops.bench.figures import require
from tests.support.installation import Installation
from tests.support.waiting import wait_until


@contextmanager
def with_host_executor(*flags: str) -> Iterator[tuple[Installation, Client]]:
    """`flags` are for `moorage up`."""
    with Installation() as installation, Client(home=installation.up(*flags).home) as client:
        client.jobs(limit=1)
        yield installation, client


@contextmanager
def without_executor() -> Iterator[tuple[Installation, Client]]:
    with with_host_executor("--no-executor") as running:
        yield running


@contextmanager
def with_simulated_executors(count: int, *flags: str) -> Iterator[tuple[Installation, Client]]:
    """`flags` are for `moorage executor simulated`."""
    with without_executor() as (installation, client), tempfile.NamedTemporaryFile() as output:
        command = [*installation.command, "executor", "simulated", *flags]
        executors = [
            subprocess.Popen(
                [*command, f"--name=simulated-{number}"], env=installation.env, stdout=output, stderr=output
            )
            for number in range(count)
        ]

        def all_registered() -> bool:
            alive = all(executor.poll() is None for executor in executors)
            require(alive, f"A simulated executor exited: {Path(output.name).read_text()}")
            return len(client.status().executors) == count

        try:
            wait_until(all_registered)
            yield installation, client
        finally:
            for executor in executors:
                executor.kill()
                executor.wait()

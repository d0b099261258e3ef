"""A real installation that is filled with a WideCluster, and the longest hold of its scheduler's loop.

As a program, it is the cluster's executors: each has a stream of its own, and all share one process.
"""

import asyncio
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import nats

from moorage import Client
from moorage_core.errors import Unavailable
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Ledger
from moorage_executor.simulated import SimulatedRunner
from moorage_platform.commands import PULSES
from moorage_platform.home import Home
from moorage_platform.service import run_service
from moorage_wire import api_pb2 as api
from moorage_wire.commands_pb2 import Pulse
from ops.bench.figures import require
from ops.bench.installations import with_host_executor
from ops.bench.wide_cluster import WideCluster
from tests.support.armada_jobs import channel_to
from tests.support.installation import Installation
from tests.support.waiting import wait_until

_PATIENCE_SECONDS = 1800


class HoldWatcher:
    """Listens to the leader's pulses."""

    def __init__(self, installation: Installation) -> None:
        self._config = json.loads((installation.home / "nats" / "nats.conf").read_text())
        self._longest, self._pulses, self._stopped = 0.0, 0, threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._listen()))
        self._thread.start()

    def take(self) -> float:
        """The longest since it was last asked, in seconds."""
        wanted = self._pulses + 1
        wait_until(lambda: self._pulses >= wanted)
        longest, self._longest = self._longest, 0.0
        return longest

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    async def _listen(self) -> None:
        async def hear(message: Any) -> None:
            self._longest = max([self._longest, *Pulse.FromString(message.data).step_seconds])
            self._pulses += 1

        url, token = f"nats://{self._config['listen']}", self._config["authorization"]["token"]
        async with await nats.connect(url, token=token) as client:
            await client.subscribe(f"*.*.{PULSES}", cb=hear)
            await asyncio.to_thread(self._stopped.wait)


@dataclass
class Site:
    cluster: WideCluster
    installation: Installation
    client: Client
    # For Armada's methods, and for requests that are built as messages.
    channel: Any
    holds: HoldWatcher

    def call(self, method: str, request: Any, reply: Any) -> Any:
        path = f"/moorage.v1.Moorage/{method}"
        return self.channel.unary_unary(path, type(request).SerializeToString, reply.FromString)(request)

    def fill(self) -> None:
        for queue in self.cluster.queues():
            self.call("CreateQueue", api.SaveQueueRequest(queue=queue), type(queue))
        for specs in self.cluster.requests():
            self.call("Submit", api.SubmitRequest(specs=specs), api.SubmitResponse)
        self.await_read_model()

    def await_read_model(self) -> None:
        def has_caught_up() -> bool:
            with suppress(Unavailable):
                return bool(self.client.jobs(limit=1))
            return False

        wait_until(has_caught_up, _PATIENCE_SECONDS)


@contextmanager
def wide_site(cluster: WideCluster) -> Iterator[Site]:
    """With its executors but no jobs. The host has one CPU, which is too small for the backlog."""
    with with_host_executor("--cpu", "1") as (installation, client):
        home, holds = Home(installation.home), HoldWatcher(installation)
        fleet = subprocess.Popen(
            [sys.executable, "-m", __name__, str(cluster.nodes)],
            env=installation.env,
            cwd=Path(__file__).parents[2],
            stderr=subprocess.DEVNULL,
        )

        def all_registered() -> bool:
            require(fleet.poll() is None, "The simulated executors exited.")
            return sum(executor.nodes for executor in client.executors()) > cluster.nodes

        try:
            wait_until(all_registered, _PATIENCE_SECONDS)
            with channel_to(home.endpoints()["grpc"], f"Bearer {home.token('api')}") as channel:
                yield Site(cluster, installation, client, channel, holds)
        finally:
            fleet.kill()
            fleet.wait()
            holds.close()


async def _run_executors(nodes: int) -> None:
    async with anyio.create_task_group() as tasks:
        for hello in WideCluster(nodes, 0, 1).hellos():
            ledger = Ledger()
            tasks.start_soon(
                LeaseStream(hello.executor, list(hello.nodes), SimulatedRunner(ledger, 1), ledger).run
            )


if __name__ == "__main__":
    run_service("executor", lambda: _run_executors(int(sys.argv[1])))

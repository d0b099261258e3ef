"""A scheduler's start with 1,000,000 live jobs and no standby, and the pause that their snapshot causes.

The jobs have distinct keys and names, so their snapshot does not compress to nothing. The start runs from
kill -9 until a new job has run, so it includes Python's start and the wait for the dead leader's lease.
"""

import asyncio
import os
import signal
import time
from collections.abc import Iterator

from moorage import Client, JobSpec
from moorage_core.state import State
from moorage_platform.bus import Bus
from moorage_platform.snapshots import load_state, stored_snapshots
from moorage_scheduler.capturing import capture
from ops.bench.figures import Sample, Target, require
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.workload import await_success, submit_new
from tests.support.waiting import wait_until
from tests.system.inside import ask_nats, environment_of

_BATCH = 50_000
_TICK_SECONDS = 0.001


def measure(options: Options) -> Iterator[Sample]:
    count = options.size(1_000_000, quick=_BATCH)
    with with_host_executor() as (installation, client):
        for start in range(0, count, _BATCH):
            numbers = range(start, start + _BATCH)
            # They wait for a node that never comes.
            submit_new(
                client, [JobSpec(["true"], name=f"j{n}", key=f"k{n}", selectors=["x"]) for n in numbers]
            )
        client.jobs(limit=1)
        environment = environment_of(installation, "scheduler")
        for name, number in [("the log alone", signal.SIGKILL), ("a stop", signal.SIGTERM)] + [
            ("a snapshot", signal.SIGKILL)
        ] * options.repeats:
            seconds = _restart(client, installation.pid("scheduler"), number)
            yield Sample(f"start with {count:,} jobs, from {name}", seconds, "s", Target("<=", 5))
        require(wait_until(lambda: ask_nats(environment, stored_snapshots)), "No snapshot was taken.")
        for seconds in ask_nats(environment, lambda bus: _pauses(bus, options.repeats)):
            yield Sample("longest pause of the loop in a snapshot", 1e3 * seconds, "ms", Target("<=", 100))


def _restart(client: Client, scheduler: int, number: signal.Signals) -> float:
    started = time.perf_counter()
    os.kill(scheduler, number)
    wait_until(lambda: not os.path.exists(f"/proc/{scheduler}"))  # noqa: PTH110
    await_success(client, client.submit(JobSpec(["true"])))
    return time.perf_counter() - started


async def _pauses(bus: Bus, repeats: int) -> list[float]:
    state = await load_state(bus)
    return [await _longest_pause(state) for _ in range(repeats)]


async def _longest_pause(state: State) -> float:
    """As another task of the same loop feels it."""

    async def take() -> None:
        await capture(state)()

    longest, taking = 0.0, asyncio.create_task(take())
    while not taking.done():
        before = time.perf_counter()
        await asyncio.sleep(_TICK_SECONDS)
        longest = max(longest, time.perf_counter() - before - _TICK_SECONDS)
    await taking
    return longest

"""Following the log a little behind, for services that nothing waits on to start a job."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import anyio

from moorage_platform.bus import Bus
from moorage_platform.log import read_commits
from moorage_platform.service import now_us
from moorage_wire import log_pb2 as log


async def read_commits_lazily(
    bus: Bus, after: int, delay_seconds: float
) -> AsyncGenerator[list[tuple[int, log.Commit]]]:
    """As `read_commits`, but each batch is held until its last commit is `delay_seconds` old.

    Meanwhile the next batch grows, and the CPU is left to the services that are starting the job.
    A backlog is old already, and is read at full speed.
    """
    async with aclosing(read_commits(bus, after, pausing=True)) as batches:
        async for batch in batches:
            age_seconds = max(0.0, (now_us() - batch[-1][1].time_us) / 1e6)
            await anyio.sleep(max(0.0, delay_seconds - age_seconds))
            yield batch

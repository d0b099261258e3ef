"""Runs COUNT simulated executors of one node each in this process, each with a connection of its own."""

import sys

import anyio

from moorage_executor.offers import Offer
from moorage_executor.simulated import alike_nodes, run_simulated
from moorage_platform.service import run_service


async def _run(prefix: str, count: int) -> None:
    async with anyio.create_task_group() as tasks:
        for name in (f"{prefix}-{number}" for number in range(count)):
            tasks.start_soon(run_simulated, name, alike_nodes(name, 1), Offer({}, {}, {}), 1.0, None)


if __name__ == "__main__":
    run_service("executor", lambda: _run(sys.argv[1], int(sys.argv[2])))

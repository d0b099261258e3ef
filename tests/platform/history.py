"""A real leader whose steps a test takes by hand, writing to a real log."""

import os

import anyio

from moorage_core import snapshot
from moorage_core.admission import prepare
from moorage_core.leader import Leader
from moorage_core.state import State
from moorage_platform import snapshots
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.log import LogWriter
from moorage_platform.replica import Replica
from moorage_platform.specs import SpecStore
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model


class History:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self.state = State()
        self._leader = Leader(self.state)

    async def order(self, **order: object) -> None:
        step = self._leader.step([commands.Command(actor="ada", **order)], now_us())
        await LogWriter(self._bus).append(self.state.position, step.commit)

    async def submit(self, count: int = 1) -> int:
        """Returns the spec block. Random keys keep a snapshot from compressing well."""
        specs = [model.JobSpec(command=["work"], key=os.urandom(8).hex()) for _ in range(count)]
        order = prepare(specs)
        order.spec_block = await SpecStore(self._bus).write(specs)
        await self.order(submit=order)
        return order.spec_block

    async def save(self) -> None:
        await snapshots.save(self._bus, self.state.position, self.state.time_us, snapshot.capture(self.state))

    async def submit_and_save(self, times: int) -> None:
        for _ in range(times):
            await self.submit()
            await self.save()

    async def is_recovered_from(self, start: State) -> bool:
        """Whether a replica that follows the log from `start` comes to this state."""
        replica = Replica(self._bus, start)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(replica.follow)
            await replica.reach(self.state.position)
            tasks.cancel_scope.cancel()
        return snapshot.capture(replica.state) == snapshot.capture(self.state)

"""Finds jobs in the scheduler's memory, and in the read model those that it has forgotten."""

from typing import NamedTuple

from moorage_api.read_model import ReadModel
from moorage_api.scheduler import Scheduler, range_list
from moorage_core.decide.job_names import unknown_job
from moorage_core.decide.permissions import require_for_job
from moorage_core.errors import Unavailable
from moorage_platform.auth import caller
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model


class Found(NamedTuple):
    position: int
    inspection: commands.Inspection
    # As (first, count).
    forgotten: list[tuple[int, int]]

    def ranges(self) -> list[tuple[int, int]]:
        return sorted([*range_list(self.inspection.jobs), *self.forgotten])


class Lookup:
    def __init__(self, scheduler: Scheduler, read_model: ReadModel) -> None:
        self.scheduler, self.read_model = scheduler, read_model

    async def find(
        self, selection: model.Selection, allow_empty: bool = False, verb: model.Verb = model.VERB_WATCH
    ) -> Found:
        """The caller needs the verb for all of them. Those that it cannot see do not exist."""
        position, inspection = await self.scheduler.inspect(selection, allow_empty, verb)
        forgotten = range_list(inspection.forgotten)
        for name in inspection.unknown_names:
            try:
                await self.read_model.reach(position)
                group = await self.read_model.newest_named(name)
            except Unavailable:
                group = None
            if group is None:
                raise unknown_job(name)
            forgotten.append(group)
        if forgotten and not caller.get().everywhere(verb):
            await self._require(verb, forgotten, position)
        return Found(position, inspection, forgotten)

    async def _require(self, verb: int, ranges: list[tuple[int, int]], position: int) -> None:
        asking = caller.get()
        await asking.catch_up(position)
        await self.read_model.reach(position)
        for job, queue, owner in await self.read_model.owners(ranges):
            if not asking.may(model.VERB_WATCH, queue, owner) and not asking.may(verb, queue, owner):
                raise unknown_job(str(job))
            require_for_job(asking, verb, job, queue, owner)

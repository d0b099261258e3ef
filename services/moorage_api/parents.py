"""The jobs that specs wait for."""

from collections.abc import Sequence

from moorage_api.scheduler import Scheduler
from moorage_core.admission import spec_field
from moorage_core.decide.selection import unknown_job
from moorage_core.errors import InvalidInput, NotFound, quoted
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model


async def check_parents(scheduler: Scheduler, waits: Sequence[commands.Waits], specs: int) -> None:
    """For a dry run: raises unless the earlier jobs that are named exist."""
    dependants = {edge.job: wait.entry for wait in reversed(waits) for edge in wait.after if edge.job}
    if not dependants:
        return
    try:
        _, inspection = await scheduler.inspect(model.Selection(jobs=dependants))
        if inspection.unknown_names:
            raise unknown_job(min(inspection.unknown_names, key=dependants.__getitem__))
    except (NotFound, InvalidInput) as error:
        words = str(error)
        entry = next((entry for job, entry in dependants.items() if quoted(job) in words), waits[0].entry)
        raise type(error)(f"{spec_field(entry, specs)}after: {words}") from None


def name_parents(specs: Sequence[model.JobSpec], waits: Sequence[commands.Waits]) -> None:
    """An index means nothing to those who read one spec later, so it gives way to the parent's name."""
    for wait in waits:
        for edge in specs[wait.entry].after:
            if not edge.job and (name := specs[edge.spec].name):
                edge.job = name

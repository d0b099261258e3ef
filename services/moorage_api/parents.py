"""The jobs that specs wait for."""

from collections.abc import Sequence

from moorage_api.scheduler import Scheduler
from moorage_core import limits
from moorage_core.admission import spec_field
from moorage_core.decide.job_names import unknown_job
from moorage_core.errors import InvalidInput, MoorageError, NotFound, quoted
from moorage_core.locality.checks import unknown_data
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from moorage_wire.data_pb2 import ListDataRequest

# A stored spec's dependencies are only for people to read, and the spec travels with each lease.
_PARENTS_STORED = 100


async def check_parents(scheduler: Scheduler, waits: Sequence[commands.Waits], specs: int) -> None:
    """For a dry run: raises unless the earlier jobs and the data sets that are named exist."""
    for name, entry in {name: wait.entry for wait in waits for name in wait.data}.items():
        reply = await scheduler.ask(commands.Command(list_data=ListDataRequest(registered=name)))
        if not reply.data_sets.sets:
            raise unknown_data(spec_field(entry, specs), name)
    if references := {edge.job for wait in waits for edge in wait.after if edge.job}:
        try:
            _, inspection = await scheduler.inspect(model.Selection(jobs=references))
            if inspection.unknown_names:
                raise unknown_job(min(inspection.unknown_names))
        except (NotFound, InvalidInput) as error:
            raise with_dependant(type(error)(f"after: {error}"), waits, specs) from None


def with_dependant(error: MoorageError, waits: Sequence[commands.Waits], specs: int) -> MoorageError:
    """Says which spec a refusal of an earlier job concerns. The scheduler looks them all up at once."""
    if not (words := str(error)).startswith("after: "):
        return error
    naming = (wait for wait in waits if any(edge.job and quoted(edge.job) in words for edge in wait.after))
    return type(error)(spec_field(next(naming, waits[0]).entry, specs) + words)


def abridge_parents(request: api.SubmitRequest, waits: Sequence[commands.Waits]) -> None:
    """For storing. An index means nothing to a reader of one spec, so it gives way to the parent's name."""
    if not waits:
        return
    specs, room = request.specs, limits.SPEC_BLOCK_BYTES - request.ByteSize()
    names = [spec.name.encode() for spec in specs]
    for wait in waits:
        after = specs[wait.entry].after
        del after[_PARENTS_STORED:]
        for edge in after:
            if not edge.job and (name := names[edge.spec]) and (room := room - len(name) - 2) > 0:
                edge.job = name.decode()

"""Why a job stands as it does: from the scheduler while it is queued or moving, else from the read model."""

from moorage_api.lookup import Lookup
from moorage_core.errors import NotFound
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model


async def explain_job(lookup: Lookup, request: api.ExplainJobRequest) -> api.Why:
    found = await lookup.find(model.Selection(jobs=[request.job]))
    position, number = found.position, found.ranges()[0][0]
    if found.inspection.unfinished.first:
        reply = await lookup.scheduler.ask(commands.Command(explain_job=request))
        if reply.why.state == model.QUEUED or reply.why.moving:
            return reply.why
        position, number = reply.position, reply.why.job or number
    await lookup.read_model.reach(position)
    if (job := await lookup.read_model.job(number)) is None:
        raise NotFound(f"No record remains of job {number}. `moorage jobs` lists those that are known.")
    return api.Why(job=number, state=job.state, reason=job.reason)

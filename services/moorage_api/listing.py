"""Lists jobs from the read model, with the scheduler's word on why the queued ones wait."""

from contextlib import suppress

import anyio

from moorage_api.lookup import Lookup
from moorage_core.errors import Unavailable
from moorage_core.names import check_text
from moorage_core.references import is_name, parse_range
from moorage_platform.bus import Bus
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model

# A list is still useful while no scheduler leads.
_EXPLAIN_SECONDS = 1.0
_EXPLAINED_JOBS = 1_000


async def list_jobs(bus: Bus, lookup: Lookup, request: api.ListJobsRequest) -> api.ListJobsResponse:
    check_text(request.queue, "queue", 1_000)
    check_text(request.job_set, "job_set", 1_000)
    numbered = [parse_range(reference) for reference in request.jobs if not is_name(reference)]
    by_number = len(numbered) == len(request.jobs) == 1
    # A lone number needs no scheduler, unless it turns out to name nothing.
    ranges = numbered if by_number else None
    if request.jobs and not by_number:
        found = await lookup.find(model.Selection(jobs=request.jobs))
        position, ranges = found.position, found.ranges()
    else:
        position = await bus.log_end()
    await lookup.read_model.reach(position)
    response = await lookup.read_model.list_jobs(request, ranges)
    if (
        by_number
        and not request.before
        and not (response.jobs and response.jobs[0].id == sum(numbered[0]) - 1)
    ):
        await lookup.find(model.Selection(jobs=request.jobs))

    if queued := [job for job in response.jobs if job.state == model.QUEUED][:_EXPLAINED_JOBS]:
        with anyio.move_on_after(_EXPLAIN_SECONDS), suppress(Unavailable):
            question = commands.Explain(jobs=[job.id for job in queued])
            explanation = (await lookup.scheduler.ask(commands.Command(explain=question))).explanation
            for job, reason in zip(queued, explanation.reason, strict=True):
                job.reason = explanation.reasons[reason] or job.reason
    return response

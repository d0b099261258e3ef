"""Lists and counts jobs from the read model, with the scheduler's word on why the queued ones wait."""

from contextlib import suppress

import anyio
import numpy as np

from moorage_api.connections import Ranges
from moorage_api.lookup import Lookup
from moorage_api.scheduler import range_columns
from moorage_core.columns import as_ranges, expand_ranges, in_ranges
from moorage_core.errors import PermissionDenied, Unavailable
from moorage_core.references import is_name, parse_range
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model

# A list is still useful while no scheduler leads.
_EXPLAIN_SECONDS = 1.0
_EXPLAINED_JOBS = 1_000


async def list_jobs(bus: Bus, lookup: Lookup, request: api.ListJobsRequest) -> api.ListJobsResponse:
    query = request.query
    # A lone number needs no scheduler, unless it turns out to name nothing.
    lone = [parse_range(query.jobs[0])] if len(query.jobs) == 1 and not is_name(query.jobs[0]) else None
    response = await lookup.read_model.search.list_jobs(request, await _named(bus, lookup, query, lone))
    if lone and not request.cursor and not (response.jobs and response.jobs[0].id == sum(lone[0]) - 1):
        await lookup.find(model.Selection(jobs=query.jobs))

    queued = [job for job in response.jobs if job.state == model.QUEUED][:_EXPLAINED_JOBS]
    if queued and not request.without_reasons:
        with anyio.move_on_after(_EXPLAIN_SECONDS), suppress(Unavailable, PermissionDenied):
            question = commands.Explain(jobs=[job.id for job in queued])
            explanation = (await lookup.scheduler.ask(commands.Command(explain=question))).explanation
            for job, reason in zip(queued, explanation.reason, strict=True):
                job.reason = explanation.reasons[reason] or job.reason
    if (request.details or query.HasField("gpus_idle_us")) and (
        running := [j for j in response.jobs if j.state == model.RUNNING]
    ):
        with anyio.move_on_after(_EXPLAIN_SECONDS), suppress(Unavailable):
            question = commands.Explain(jobs=[job.id for job in running])
            loads = (await lookup.scheduler.ask(commands.Command(get_job_loads=question))).job_loads.jobs
            for job in running:
                if job.id in loads:
                    job.load.CopyFrom(loads[job.id])
    return response


async def count_jobs(bus: Bus, lookup: Lookup, request: api.CountJobsRequest) -> api.CountJobsResponse:
    return await lookup.read_model.search.count_jobs(request, await _named(bus, lookup, request.query))


async def find_jobs(bus: Bus, lookup: Lookup, query: api.JobQuery) -> api.FoundJobs:
    return await lookup.read_model.search.find_jobs(query, await _named(bus, lookup, query))


async def _named(
    bus: Bus, lookup: Lookup, query: api.JobQuery, ranges: Ranges | None = None
) -> Ranges | None:
    """The part of a query that only the scheduler can answer. Returns once the read model has come as far."""
    if query.jobs and ranges is None:
        found = await lookup.find(model.Selection(jobs=query.jobs))
        position, ranges = found.position, found.ranges()
    else:
        position = await bus.log_end()
    if query.HasField("gpus_idle_us"):
        position, ranges = await _with_idle_gpus(lookup, query.gpus_idle_us, ranges)
    if not caller.get().everywhere(model.VERB_READ):
        await caller.get().catch_up(position)
    await lookup.read_model.reach(position)
    return ranges


async def _with_idle_gpus(lookup: Lookup, least_us: int, among: Ranges | None) -> tuple[int, Ranges]:
    question = commands.FindIdleGpus(least_us=least_us)
    reply = await lookup.scheduler.ask(commands.Command(find_idle_gpus=question))
    idle = expand_ranges(*range_columns(reply.jobs))
    if among is not None:
        idle = idle[in_ranges(idle, *np.array(sorted(among), np.int64).reshape(-1, 2).T)]
    first, count = as_ranges(idle)
    return reply.position, list(zip(first.tolist(), count.tolist(), strict=True))

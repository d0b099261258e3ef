"""The jobs that dependencies link to a job, as a graph of groups."""

from moorage_api.connections import sql, watched
from moorage_api.lookup import Lookup
from moorage_core import limits
from moorage_core.decide.job_names import unknown_job
from moorage_core.errors import InvalidInput
from moorage_platform.auth import caller
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model


async def pipeline(lookup: Lookup, request: api.GetPipelineRequest) -> api.Pipeline:
    if request.limit > limits.PIPELINE_STEPS:
        raise InvalidInput(f"limit: {request.limit:,} is too many. Ask for at most {limits.PIPELINE_STEPS}.")
    limit, read_model = request.limit or limits.PIPELINE_STEPS, lookup.read_model
    found = await lookup.find(model.Selection(jobs=[request.job]))
    await caller.get().catch_up(found.position)
    await read_model.reach(found.position)
    if (own := await read_model.job(found.ranges()[0][0])) is None:
        raise unknown_job(request.job)

    # The size of each, by its first job.
    steps = newest = {own.group_first: own.group_size}
    edges, more = set[tuple[int, int, int]](), False
    async with read_model.connections.snapshot() as connection:
        while newest:
            links = await connection.fetch(
                sql("neighbours"), list(newest), list(newest.values()), limit, *watched()
            )
            edges.update((link["parent"], link["dependant"], link["condition"]) for link in links)
            met = sorted({(link["group_first"], link["group_size"]) for link in links} - steps.items())
            newest = dict(met[: limit - len(steps)])
            steps, more = steps | newest, more or len(newest) < len(met)
    folded = await read_model.search.list_jobs(api.ListJobsRequest(fold=True), list(steps.items()))
    by_first = {job.group_first: job for job in folded.jobs}
    answer = api.Pipeline(steps=[by_first[first] for first in steps if first in by_first], more=more)
    for parent, dependant, condition in sorted(edges):
        if parent in by_first and dependant in by_first:
            answer.edges.add(parent=parent, dependant=dependant, condition=condition)
    return answer

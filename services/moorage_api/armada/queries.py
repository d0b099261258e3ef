"""Answers questions about jobs and runs from the read model. Jobs that the caller may not see are unknown."""

from collections.abc import Collection, Sequence

from armada_client.armada import job_pb2 as queries
from armada_client.armada import submit_pb2 as armada

from moorage_api.armada.parts import Parts
from moorage_api.read_model import Note
from moorage_armada.ids import Ids
from moorage_armada.states import job_state, run_state
from moorage_armada.submissions import describe_job, task_of
from moorage_core.errors import InvalidInput
from moorage_platform.auth import caller
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

_IDS_PER_CALL = 500


async def stored_jobs(parts: Parts, numbers: Collection[int], details: bool) -> list[api.Job]:
    read_model, ranges = parts.lookup.read_model, [(number, 1) for number in numbers if number]
    await read_model.reach(await parts.bus.log_end())
    request, jobs = api.ListJobsRequest(details=details), list[api.Job]()
    while ranges:
        page = await read_model.search.list_jobs(request, ranges)
        jobs += (job for job in page.jobs if caller.get().may(model.VERB_WATCH, job.queue, job.user))
        if not page.next_cursor:
            break
        request.cursor = page.next_cursor
    return jobs


async def states(parts: Parts, request: queries.JobStatusRequest) -> queries.JobStatusResponse:
    # A missing entry would read as QUEUED.
    found = dict.fromkeys(request.job_ids, armada.UNKNOWN)
    found |= {job_id: job_state(job) for job_id, job in await _by_id(parts, request.job_ids, details=False)}
    return queries.JobStatusResponse(job_states=found)


async def states_by_uri(
    parts: Parts, request: queries.JobStatusUsingExternalJobUriRequest
) -> queries.JobStatusResponse:
    if not (request.queue and request.jobset and request.external_job_uri):
        raise InvalidInput("Give the queue, the job set and the external job URI.")
    read_model = parts.lookup.read_model
    await read_model.reach(await parts.bus.log_end())
    numbers = await read_model.known_as(
        request.external_job_uri, request.queue, request.jobset, _IDS_PER_CALL
    )
    jobs = await stored_jobs(parts, numbers, details=False)
    return queries.JobStatusResponse(job_states={parts.ids.job(job.id): job_state(job) for job in jobs})


async def errors(parts: Parts, request: queries.JobErrorsRequest) -> queries.JobErrorsResponse:
    unsuccessful = (armada.FAILED, armada.PREEMPTED, armada.REJECTED)
    jobs = await _by_id(parts, request.job_ids, details=False)
    notes = await parts.lookup.read_model.notes([job.id for _, job in jobs if job.state == model.PREEMPTED])
    response = queries.JobErrorsResponse()
    for job_id, job in jobs:
        given = [one.note.preempt for one in notes[job.id] if one.note.preempt][-1:]
        response.job_errors[job_id] = (
            ": ".join([job.reason, *given]) if job_state(job) in unsuccessful else ""
        )
    return response


async def details(parts: Parts, request: queries.JobDetailsRequest) -> queries.JobDetailsResponse:
    jobs, response = await _by_id(parts, request.job_ids, details=True), queries.JobDetailsResponse()
    notes = await parts.lookup.read_model.notes([job.id for _, job in jobs])
    for job_id, job in jobs:
        shown = response.job_details[job_id]
        _describe(shown, job, parts.ids, notes[job.id])
        if request.expand_job_run:
            shown.job_runs.extend(_run(parts.ids, job, one, notes[job.id]) for one in reversed(job.attempts))
        if request.expand_job_spec and caller.get().may(model.VERB_READ, job.queue, job.user):
            spec = shown.job_spec
            spec.id, spec.queue, spec.job_set_id, spec.owner = shown.job_id, job.queue, job.job_set, job.user
            spec.created.CopyFrom(shown.submitted_ts)
            describe_job(spec, task_of(job.spec, job.parameters), job.priority)
    return response


async def runs(parts: Parts, request: queries.JobRunDetailsRequest) -> queries.JobRunDetailsResponse:
    _check_count(request.run_ids)
    wanted = {attempt: run_id for run_id in request.run_ids if (attempt := parts.ids.attempt_of(run_id))}
    jobs = await stored_jobs(parts, {number for number, _ in wanted}, details=True)
    notes = await parts.lookup.read_model.notes([job.id for job in jobs])
    return queries.JobRunDetailsResponse(
        job_run_details={
            wanted[job.id, attempt.number]: _run(parts.ids, job, attempt, notes[job.id])
            for job in jobs
            for attempt in job.attempts
            if (job.id, attempt.number) in wanted
        }
    )


async def active_queues(parts: Parts, _: queries.GetActiveQueuesRequest) -> queries.GetActiveQueuesResponse:
    status, queues = await parts.scheduler.status(), await parts.queues()
    response = queries.GetActiveQueuesResponse()
    for one in status.queues:
        if (one.leased or one.running) and one.queue.name in queues.saved:
            response.active_queues_by_pool[queues.pool_of(one.queue.name)].queues.append(one.queue.name)
    return response


async def _by_id(parts: Parts, job_ids: Sequence[str], details: bool) -> list[tuple[str, api.Job]]:
    _check_count(job_ids)
    numbers = {job_id: parts.ids.number_of(job_id) for job_id in job_ids}
    jobs = {job.id: job for job in await stored_jobs(parts, set(numbers.values()), details)}
    return [(job_id, jobs[number]) for job_id, number in numbers.items() if number in jobs]


def _check_count(ids: Sequence[str]) -> None:
    if len(ids) > _IDS_PER_CALL:
        raise InvalidInput(f"{len(ids)} ids are too many. Ask for at most {_IDS_PER_CALL} at once.")


def _describe(shown: queries.JobDetails, job: api.Job, ids: Ids, notes: list[Note]) -> None:
    shown.job_id, shown.queue, shown.jobset = ids.job(job.id), job.queue, job.job_set
    shown.namespace, shown.state = job.spec.pod.namespace, job_state(job)
    shown.submitted_ts.FromMicroseconds(job.submitted_us)
    times = [time for one in job.attempts for time in (one.leased_us, one.started_us, one.ended_us)]
    shown.last_transition_ts.FromMicroseconds(max(job.submitted_us, job.ended_us, *times))
    if job.attempt:
        shown.latest_run_id = ids.run(job.id, job.attempt)
    if shown.state == armada.CANCELLED:
        shown.cancel_ts.FromMicroseconds(job.ended_us)
        for note in notes:
            if note.note.HasField("cancel"):
                shown.cancel_user, shown.cancel_reason = note.actor, note.note.cancel


def _run(ids: Ids, job: api.Job, attempt: api.Attempt, notes: list[Note]) -> queries.JobRunDetails:
    run = queries.JobRunDetails(
        run_id=ids.run(job.id, attempt.number),
        job_id=ids.job(job.id),
        state=run_state(attempt),
        cluster=attempt.executor,
        node=attempt.node,
    )
    stamps = (run.leased_ts, run.pending_ts, run.started_ts, run.finished_ts)
    times = (attempt.leased_us, attempt.leased_us, attempt.started_us, attempt.ended_us)
    for stamp, time_us in zip(stamps, times, strict=True):
        if time_us:
            stamp.FromMicroseconds(time_us)
    for note in notes:
        if note.note.attempt == attempt.number:
            run.ingress_addresses.update(note.note.pod.addresses)
    return run

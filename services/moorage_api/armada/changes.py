"""Submits, cancels, preempts and reprioritizes jobs."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from armada_client.armada import submit_pb2 as armada

from moorage_api.armada.parts import Parts
from moorage_armada import classes
from moorage_armada.states import live_state
from moorage_armada.submissions import specs_for
from moorage_core.errors import InvalidInput, NotFound, PermissionDenied, quoted
from moorage_platform.auth import caller
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command

_REASON_BYTES = 50
# Keeps a list of unknown ids from becoming an empty one, which would mean the whole job set.
_NO_JOB = 10**17
_SPEC = re.compile(r"^specs\[(\d+)\]\.")


async def submit(parts: Parts, request: armada.JobSubmitRequest) -> armada.JobSubmitResponse:
    name, response = request.queue, armada.JobSubmitResponse()
    if name and name not in parts.access.state.queues.saved:
        await parts.queues()
    # Armada's test suite waits for a new queue on exactly this code with these words.
    if name and not (name in parts.access.state.queues.saved and caller.get().sees_queue(name)):
        raise PermissionDenied(
            f"could not find queue {quoted(name)} among yours. Create it, or ask for access."
        )
    native = api.SubmitRequest()
    if specs_for(request, native.specs.add):
        try:
            submitted = await parts.submitter.submit(native, "")
        except InvalidInput as error:
            raise InvalidInput(_SPEC.sub(r"job \1: ", str(error))) from None
        add = response.job_response_items.add
        for number in submitted.first_job[:]:
            add(job_id=parts.ids.job(number))
    return response


async def cancel(parts: Parts, request: armada.JobCancelRequest) -> armada.CancellationResult:
    """With no ids, the whole job set."""
    job_ids = list(dict.fromkeys(filter(None, [*request.job_ids, request.job_id])))
    reason = _checked(request.reason)
    async with _selected(parts, request.queue, request.job_set_id, job_ids, model.VERB_CANCEL) as selection:
        await parts.scheduler.cancel(selection, reason=reason)
    return armada.CancellationResult(cancelled_ids=job_ids or [""])


async def cancel_set(parts: Parts, request: armada.JobSetCancelRequest) -> None:
    reason, states = _checked(request.reason), set(request.filter.states)
    if (armada.PENDING in states) != (armada.RUNNING in states):
        raise InvalidInput("filter: PENDING and RUNNING go together. Give both, or neither.")
    async with _selected(parts, request.queue, request.job_set_id, [], model.VERB_CANCEL) as selection:
        selection.filter.states.extend(map(live_state, states))
        await parts.scheduler.cancel(selection, reason=reason)


async def preempt(parts: Parts, request: armada.JobPreemptRequest) -> armada.PreemptionResult:
    reason, job_ids = _checked(request.reason), request.job_ids[:]
    if not job_ids:
        raise InvalidInput("job_ids: none was given. Name the jobs to preempt.")
    async with _selected(parts, request.queue, request.job_set_id, job_ids, model.VERB_PREEMPT) as selection:
        await parts.scheduler.order(Command(preempt=selection, reason=reason), "")
    return armada.PreemptionResult(preemption_results=dict.fromkeys(job_ids, ""))


async def reprioritize(
    parts: Parts, request: armada.JobReprioritizeRequest
) -> armada.JobReprioritizeResponse:
    """With no ids, the whole job set."""
    job_ids, job_set, priority = (
        request.job_ids[:],
        request.job_set_id,
        classes.to_moorage(request.new_priority),
    )
    async with _selected(parts, request.queue, job_set, job_ids, model.VERB_REPRIORITIZE) as selection:
        change = api.ChangeJobsRequest(selection=selection, priority=priority)
        await parts.scheduler.change(change, reason="" if job_ids else None)
    results = dict.fromkeys(job_ids or [f"all jobs in job set {job_set}"], "")
    return armada.JobReprioritizeResponse(reprioritization_results=results)


async def cancel_on_queue(parts: Parts, request: armada.QueueCancelRequest) -> None:
    selection = await _whole_queue(parts, request, model.VERB_CANCEL)
    selection.filter.states.extend(map(live_state, request.jobStates))
    await parts.scheduler.cancel(selection, reason="")


async def preempt_on_queue(parts: Parts, request: armada.QueuePreemptRequest) -> None:
    await parts.scheduler.order(Command(preempt=await _whole_queue(parts, request, model.VERB_PREEMPT)), "")


async def _whole_queue(
    parts: Parts, request: armada.QueueCancelRequest | armada.QueuePreemptRequest, verb: int
) -> model.Selection:
    await parts.queue(request.name)
    caller.get().require(verb, request.name)
    wanted = model.JobFilter(
        queues=parts.access.state.queues.subtree(request.name),
        priority_classes=classes.classes_meant(request.priorityClasses),
        pools=request.pools,
    )
    return model.Selection(filter=wanted)


@asynccontextmanager
async def _selected(
    parts: Parts, queue: str, job_set: str, job_ids: Sequence[str], verb: int
) -> AsyncIterator[model.Selection]:
    """Ids that name no job of this queue and set are passed over, as in Armada."""
    if not (queue and job_set):
        raise InvalidInput(
            "queue and job_set_id: both are needed. Give those that the jobs were submitted to."
        )
    numbers = [str(parts.ids.number_of(job_id) or _NO_JOB) for job_id in job_ids]
    try:
        await parts.queue(queue)
        yield model.Selection(jobs=numbers, filter=model.JobFilter(queues=[queue], job_set=job_set))
    except NotFound:
        caller.get().require(verb, queue)
        raise


def _checked(reason: str) -> str:
    if len(reason.encode()) > _REASON_BYTES:
        raise InvalidInput(f"reason: it is over {_REASON_BYTES} bytes. Shorten it.")
    return reason

"""Scheduling reports, which Armada gives as free text."""

from collections.abc import Iterator, Mapping

from moorage_api.armada.parts import Parts
from moorage_api.armada.queries import stored_jobs
from moorage_api.explaining import explain_job
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.quantities import format_amounts
from moorage_wire import api_pb2 as api
from moorage_wire.armada_reports_pb2 import ReportFilter, ReportSubject, ReportText
from moorage_wire.commands_pb2 import Command
from moorage_wire.model_pb2 import QUEUED

_QUEUES_LISTED = 2_000


async def overall(parts: Parts, request: ReportFilter) -> ReportText:
    return await (of_job(parts, request.job) if request.job.name else of_queue(parts, request.queue))


async def of_queue(parts: Parts, request: ReportSubject) -> ReportText:
    """With no name, of all."""
    report = (await parts.scheduler.ask(Command(get_report=api.GetReportRequest(queue=request.name)))).report
    latest = report.round
    lines = [
        f"Latest round: {latest.placed} placed and {latest.preempted} preempted "
        f"in {latest.seconds * 1e3:.1f} ms, under policy revision {latest.policy_revision}"
    ]
    lines += (
        f"Room is reserved for job {parts.ids.job(one.job)} of {one.queue}" for one in latest.reservations
    )
    lines += (line for queue in report.queues[:_QUEUES_LISTED] for line in _queue_lines(queue))
    if (others := len(report.queues) - _QUEUES_LISTED) > 0:
        lines.append(f"{others} more queues are left out. Ask for one by name.")
    return ReportText(text="\n".join(lines) + "\n")


async def of_job(parts: Parts, request: ReportSubject) -> ReportText:
    why = await explain_job(parts.lookup, api.ExplainJobRequest(job=str(parts.number_of(request.name))))
    lines = [f"Job {request.name} is {STATE_NAMES[why.state]}" + (f": {why.reason}" if why.reason else "")]
    # The report on a queued job does not wait for the read model.
    if why.state != QUEUED:
        for job in await stored_jobs(parts, [why.job], details=True):
            lines += (f"  Attempt {one.number}: node {one.node} of {one.executor}" for one in job.attempts)
    if why.place_in_queue:
        lines.append(f"  Place in queue: {why.place_in_queue} of {why.queue_length}")
    lines += (f"  {one.nodes} of {why.nodes} nodes: {one.cause}" for one in why.ruled_out)
    if why.remedy:
        lines.append(f"  To start now: {why.remedy}")
    return ReportText(text="\n".join(lines) + "\n")


def _queue_lines(queue: api.QueueReport) -> Iterator[str]:
    yield f"Queue {queue.name} ({queue.state}, pool {queue.pool})"
    yield f"  Jobs: {queue.running} running, {queue.queued} queued"
    yield f"  Share: {queue.share:.1%} now, {queue.past_share:.1%} lately"
    for name in ("used", "demand", "deserved", "guarantee", "cap"):
        amounts: Mapping[str, float] = getattr(queue, name)
        if whole := {resource: int(amount) for resource, amount in amounts.items() if amount}:
            yield f"  {name.capitalize()}: {format_amounts(whole)}"
    for cause, jobs in sorted(queue.held_by.items()):
        yield f"  Waiting on {cause}: {jobs}"

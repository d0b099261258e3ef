"""The api's messages as records."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import cast

from moorage import records
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.quantities import CPU, GPU, MILLI
from moorage_core.references import format_range
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

_STATES = cast(dict[int, records.State], STATE_NAMES)
_CAUSES: dict[int, str] = {
    number: name.removeprefix("CAUSE_").lower().replace("_", "-")
    for name, number in model.Cause.items()
    if number
}


def _time(microseconds: int) -> datetime | None:
    return datetime.fromtimestamp(microseconds / 1e6, UTC) if microseconds else None


def _exit_code(message: api.Job | api.Attempt | api.Outcome | api.EventRecord) -> int | None:
    return message.exit_code if message.HasField("exit_code") else None


def _amounts(amounts: Mapping[str, int]) -> dict[str, float]:
    return {name: amounts[name] / MILLI if name in (CPU, GPU) else amounts[name] for name in sorted(amounts)}


def submissions(response: api.SubmitResponse) -> list[records.Submission]:
    return list(map(records.Submission, response.first_job, response.job_count, response.duplicate))


def progress(message: api.Progress) -> records.Progress:
    outcomes = tuple(
        records.Outcome(end.job, _STATES[end.state], _exit_code(end), end.reason, _CAUSES.get(end.cause, ""))
        for end in message.unsuccessful
    )
    return records.Progress(
        message.total, message.succeeded, message.failed, message.cancelled, message.preempted, outcomes
    )


def job(message: api.Job) -> records.Job:
    return records.Job(
        id=message.id,
        name=message.name,
        state=_STATES[message.state],
        queue=message.queue,
        job_set=message.job_set,
        user=message.user,
        reason=message.reason,
        cause=_CAUSES.get(message.cause, ""),
        exit_code=_exit_code(message),
        command=message.command,
        attempt=message.attempt,
        node=message.node,
        submitted_at=_time(message.submitted_us),
        started_at=_time(message.started_us),
        ended_at=_time(message.ended_us),
        group=format_range(message.group_first, message.group_size),
        rank=message.id - message.group_first,
        spec=_request(message.spec) if message.HasField("spec") else None,
        attempts=tuple(_attempt(message.id, attempt) for attempt in message.attempts),
    )


def _attempt(job: int, message: api.Attempt) -> records.Attempt:
    return records.Attempt(
        job=job,
        number=message.number,
        executor=message.executor,
        node=message.node,
        gpus=tuple(message.gpus),
        leased_at=_time(message.leased_us),
        started_at=_time(message.started_us),
        ended_at=_time(message.ended_us),
        exit_code=_exit_code(message),
        reason=message.reason,
        cause=_CAUSES.get(message.cause, ""),
    )


def _request(spec: model.JobSpec) -> records.Request:
    scheduling = spec.scheduling
    return records.Request(
        command=tuple(spec.command),
        resources=dict(sorted(scheduling.resources.items())),
        selectors=tuple(map(_selector, scheduling.selectors)),
        tolerations=tuple(
            f"{rule.key}={rule.value}" if rule.HasField("value") else rule.key
            for rule in scheduling.tolerations
        ),
        priority=scheduling.priority,
        time_limit_s=scheduling.time_limit_seconds or None,
        grace_s=spec.grace_seconds if spec.HasField("grace_seconds") else None,
        env=dict(sorted(spec.env.items())),
        working_directory=spec.working_directory,
        image=spec.image,
        nodes=scheduling.gang_size or 1,
        array_start=spec.array.start if spec.HasField("array") else None,
        key=spec.key,
    )


def _selector(rule: model.Selector) -> str:
    negation = "!" if rule.negated else ""
    return f"{rule.key}{negation}={','.join(rule.values)}" if rule.values else negation + rule.key


def event(message: api.EventRecord) -> records.Event:
    return records.Event(
        id=f"{message.position}.{message.index}",
        time=_time(message.time_us),
        type=message.type,
        actor=message.actor,
        job=message.job or None,
        attempt=message.attempt or None,
        queue=message.queue,
        job_set=message.job_set,
        executor=message.executor,
        node=message.node,
        gpus=tuple(message.gpus),
        exit_code=_exit_code(message),
        reason=message.reason,
    )


def queue(message: model.Queue) -> records.Queue:
    return records.Queue(message.name, message.weight if message.HasField("weight") else 1.0)


def _queue_status(message: api.QueueStatus) -> records.QueueStatus:
    settings = queue(message.queue)
    return records.QueueStatus(
        name=settings.name,
        weight=settings.weight,
        queued=message.queued,
        leased=message.leased,
        running=message.running,
        allocated=_amounts(message.allocated),
        dominant_share=message.dominant_share,
    )


def _executor_status(message: api.ExecutorStatus) -> records.ExecutorStatus:
    return records.ExecutorStatus(
        name=message.name,
        state=message.state,
        nodes=message.nodes,
        jobs=message.jobs,
        capacity=_amounts(message.capacity),
        allocated=_amounts(message.allocated),
    )


def status(message: api.Status) -> records.Status:
    return records.Status(
        user=message.user,
        incarnation=message.incarnation,
        leader=message.leader,
        epoch=message.epoch,
        position=message.position,
        capacity=_amounts(message.capacity),
        allocated=_amounts(message.allocated),
        queues=tuple(map(_queue_status, message.queues)),
        executors=tuple(map(_executor_status, message.executors)),
        alerts=tuple(message.alerts),
    )

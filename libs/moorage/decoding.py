"""The api's messages about jobs, as records."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import cast

from moorage import input_files, records
from moorage.failure_rules import GANG_ACTIONS
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.quantities import CPU, GPU, MILLI, unit_of
from moorage_core.references import format_range
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

STATES = cast(dict[int, records.State], STATE_NAMES)
_CAUSES: dict[int, str] = {
    number: name.removeprefix("CAUSE_").lower().replace("_", "-")
    for name, number in model.Cause.items()
    if number
}
_GANG_ACTIONS: dict[int, str] = {action: word for word, action in GANG_ACTIONS.items()}


def moment(microseconds: int) -> datetime | None:
    return datetime.fromtimestamp(microseconds / 1e6, UTC) if microseconds else None


def scale_of(name: str) -> int:
    """How many of the api's units make one of the records'."""
    return MILLI if unit_of(name) in (CPU, GPU) else 1


def amounts(exact: Mapping[str, float]) -> dict[str, float]:
    return {name: exact[name] / MILLI if scale_of(name) > 1 else exact[name] for name in sorted(exact)}


def _used(message: api.Job | api.Attempt) -> records.Used | None:
    if not message.HasField("used"):
        return None
    used = message.used
    return records.Used(
        cpu_s=used.cpu_us / 1e6 if used.HasField("cpu_us") else None,
        peak_memory=used.peak_memory if used.HasField("peak_memory") else None,
        gpu_s=used.gpu_us / 1e6 if used.HasField("gpu_us") else None,
    )


def _load(message: api.Job) -> records.Load | None:
    if not message.HasField("load"):
        return None
    load = message.load
    whole = {name: round(amount) for name, amount in load.amounts.items()}
    return records.Load(amounts(whole), load.gpus_idle_us / 1e6 if load.HasField("gpus_idle_us") else None)


def _exit_code(message: api.Job | api.Attempt | api.Outcome | api.EventRecord) -> int | None:
    return message.exit_code if message.HasField("exit_code") else None


def submissions(
    request: api.SubmitRequest, response: api.SubmitResponse, expected: int
) -> list[records.Submission]:
    """One for each spec, or for all the specs of a mixed gang."""
    answers = map(records.Submission, response.first_job[:], response.job_count[:], response.duplicate[:])
    if len(request.specs) == expected:
        return list(answers)
    made: list[records.Submission] = []
    for spec, answer in zip(request.specs, answers, strict=False):  # A dry run has no answers.
        if not spec.joins_gang:
            made.append(answer)
        elif not answer.duplicate:  # Each spec of a duplicate answers with the whole earlier gang.
            made[-1] = records.Submission(made[-1].first, made[-1].count + answer.count, False)
    return made


def progress(message: api.Progress) -> records.Progress:
    outcomes = tuple(
        records.Outcome(end.job, STATES[end.state], _exit_code(end), end.reason, _CAUSES.get(end.cause, ""))
        for end in message.unsuccessful
    )
    return records.Progress(
        message.total,
        message.succeeded,
        message.failed,
        message.cancelled,
        message.preempted,
        outcomes,
        message.not_needed,
    )


def job(message: api.Job) -> records.Job:
    return records.Job(
        id=message.id,
        name=message.name,
        state=STATES[message.state],
        queue=message.queue,
        job_set=message.job_set,
        user=message.user,
        reason=message.reason,
        cause=_CAUSES.get(message.cause, ""),
        exit_code=_exit_code(message),
        command=message.command,
        attempt=message.attempt,
        node=message.node,
        submitted_at=moment(message.submitted_us),
        started_at=moment(message.started_us),
        ended_at=moment(message.ended_us),
        group=format_range(message.group_first, message.group_size),
        rank=message.id - message.group_first,
        spec=_request(message.spec) if message.HasField("spec") else None,
        attempts=tuple(_attempt(message.id, attempt) for attempt in message.attempts),
        requests=amounts(message.requests),
        priority=message.priority,
        priority_class=message.priority_class,
        time_limit_s=message.time_limit_us / 1e6 or None,
        held=message.held,
        spec_withheld=message.spec_withheld,
        parameters=dict(sorted(message.parameters.items())) if message.parameters else {},
        used=_used(message),
        load=_load(message),
        labels=dict(sorted(message.labels.items())) if message.labels else {},
        group_counts=_counts(message.group_states) if message.HasField("group_states") else {},
    )


def job_count(value: str | None, states: api.StateCounts) -> records.JobCount:
    return records.JobCount(value, states.total, _counts(states))


def _counts(states: api.StateCounts) -> dict[records.State, int]:
    return {state: count for state in STATES.values() if (count := getattr(states, state))}


def _attempt(job: int, message: api.Attempt) -> records.Attempt:
    return records.Attempt(
        job=job,
        number=message.number,
        executor=message.executor,
        node=message.node,
        gpus=tuple(message.gpus),
        leased_at=moment(message.leased_us),
        started_at=moment(message.started_us),
        ended_at=moment(message.ended_us),
        exit_code=_exit_code(message),
        reason=message.reason,
        cause=_CAUSES.get(message.cause, ""),
        requests=amounts(message.requests),
        time_limit_s=message.time_limit_us / 1e6 or None,
        used=_used(message),
    )


def _request(spec: model.JobSpec) -> records.Request:
    scheduling = spec.scheduling
    retry, rules, locality = scheduling.retry, scheduling.gang_rules, scheduling.locality
    on_success = _GANG_ACTIONS.get(rules.on_success, "")
    return records.Request(
        command=tuple(spec.command),
        resources=dict(sorted(scheduling.resources.items())),
        selectors=tuple(map(_selector, scheduling.selectors)),
        affinity=tuple(tuple(map(_selector, choice.all_of)) for choice in scheduling.any_of),
        tolerations=tuple(
            f"{rule.key}={rule.value}" if rule.HasField("value") else rule.key
            for rule in scheduling.tolerations
        ),
        host_ports=tuple(scheduling.host_ports),
        priority=scheduling.priority,
        priority_class=scheduling.priority_class,
        time_limit_s=scheduling.time_limit_seconds or None,
        grace_s=spec.grace_seconds if spec.HasField("grace_seconds") else None,
        movable=scheduling.movable,
        env=dict(sorted(spec.env.items())),
        working_directory=spec.working_directory,
        image=spec.image,
        nodes=scheduling.gang_size or 1,
        min_nodes=scheduling.gang_min or None,
        same=scheduling.same,
        near=tuple(scheduling.near),
        start_timeout_s=scheduling.start_timeout_seconds or None,
        array_start=spec.array.start if spec.HasField("array") else None,
        key=spec.key,
        max_running=spec.array.max_running or None,
        max_failures=spec.array.max_failures or None,
        after_ok=_parents(spec, model.AFTER_OK),
        after_any=_parents(spec, model.AFTER_ANY),
        after_failure=_parents(spec, model.AFTER_FAILURE),
        needs=_parents(spec, model.AFTER_OUTPUT) + _parents(spec, model.AFTER_STEP),
        data=tuple(locality.data),
        local_wait_s=locality.wait_seconds if locality.HasField("wait_seconds") else None,
        allow_lost=locality.allow_lost,
        spread=locality.spread,
        retries=retry.retries,
        retry_on=(*(_CAUSES[cause] for cause in retry.causes), *map(str, retry.exit_codes)),
        backoff_s=retry.backoff_seconds if retry.HasField("backoff_seconds") else None,
        grow_memory=retry.memory_factor or None,
        retry_same_node=retry.same_node,
        lost_retries=retry.lost if retry.HasField("lost") else None,
        on_member_failure=_GANG_ACTIONS.get(rules.on_failure, ""),
        on_member_success="" if rules.first_only else on_success,
        on_rank0_success=on_success if rules.first_only else "",
        application=spec.application,
        setup=spec.setup,
        files=tuple(input_files.decode(spec.files)),
        ports=spec.ports,
    )


def _parents(spec: model.JobSpec, condition: int) -> tuple[str, ...]:
    return tuple(edge.job or f"specs[{edge.spec}]" for edge in spec.after if edge.condition == condition)


def _selector(rule: model.Selector) -> str:
    negation = "!" if rule.negated else ""
    if rule.HasField("above") or rule.HasField("below"):
        above = f">{rule.above}" if rule.HasField("above") else ""
        return negation + rule.key + above + (f"<{rule.below}" if rule.HasField("below") else "")
    return f"{rule.key}{negation}={','.join(rule.values)}" if rule.values else negation + rule.key


def event(message: api.EventRecord) -> records.Event:
    return records.Event(
        id=f"{message.position}.{message.index}" + (message.era and f"@{message.era}"),
        time=moment(message.time_us),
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

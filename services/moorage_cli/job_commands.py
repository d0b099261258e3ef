"""moorage job."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime

import click
import msgspec

from moorage import Attempt, Job, JobGroup, Request
from moorage_cli.amounts import describe_amount, describe_amounts
from moorage_cli.connecting import connect
from moorage_cli.progress_display import describe_counts, describe_parameters
from moorage_cli.terminal import (
    json_option,
    local_time,
    print_fields,
    print_json,
    print_table,
    say,
)
from moorage_core import limits
from moorage_core.quantities import CPU, GPU, MEMORY, format_duration
from moorage_core.sweeps import substitute

_PARENTS_NAMED = 20


@click.command()
@click.argument("reference", metavar="JOB")
@json_option
def job(reference: str, as_json: bool) -> None:
    """Show one job, gang or array in full."""
    with connect() as client:
        found = client.job(reference)
    if as_json:
        print_json(found)
    elif isinstance(found, JobGroup):
        _print_group(found)
    else:
        _print_job(found)


def _print_job(job: Job) -> None:
    print_fields(
        [
            ("Job", job.id),
            ("Part of", "" if job.group == str(job.id) else f"{job.group}, at position {job.rank}"),
            *_common_fields(job),
            ("Parameters", describe_parameters(job)),
            ("Using", describe_load(job)),
            ("Used", _used(job)),
            ("Submitted", local_time(job.submitted_at)),
            ("Started", local_time(job.started_at)),
            ("Ended", local_time(job.ended_at)),
        ]
    )
    if job.attempts:
        # What the fields above have said is not repeated.
        lone = len(job.attempts) == 1 and job.used is not None
        changed = any(attempt.requests != job.requests for attempt in job.attempts)
        click.echo()
        print_table(
            ("ATTEMPT", "NODE", "GPUS", "STARTED", "RAN", "REQUESTED", "USED", "EXIT", "REASON"),
            (
                (
                    attempt.number,
                    attempt.node,
                    ",".join(map(str, attempt.gpus)),
                    local_time(attempt.started_at),
                    run_time(attempt),
                    describe_amounts(attempt.requests) if changed else "",
                    "" if lone else _used(attempt),
                    attempt.exit_code,
                    attempt.reason,
                )
                for attempt in job.attempts
            ),
        )


def _print_group(group: JobGroup) -> None:
    counts = describe_counts(dict([*group.counts.items(), ("not needed", group.not_needed)]))
    print_fields([("Jobs", f"{group.id} ({counts})"), *_common_fields(group)])
    requests = [describe_amounts(job.requests) for job in group.members]
    mixed = len(set(requests)) > 1
    click.echo()
    print_table(
        ("ID", "RANK", "STATE", "EXIT", "NODE", "RAN", "RESOURCES", "USING", "PARAMETERS", "REASON"),
        (
            (
                job.id,
                job.rank,
                job.state,
                job.exit_code,
                job.node,
                run_time(job),
                request if mixed else "",
                describe_load(job),
                describe_parameters(job),
                job.reason,
            )
            for job, request in zip(group.members, requests, strict=True)
        ),
    )
    if group.size > len(group.members):
        say(
            f"These are the first {len(group.members)}. `moorage jobs {group.id} --state STATE` finds others."
        )


def _common_fields(job: Job | JobGroup) -> list[tuple[str, object]]:
    return [
        ("Name", job.name),
        ("State", job.state),
        ("Reason", job.reason),
        ("Exit code", job.exit_code),
        ("Queue", job.queue),
        ("Set", job.job_set),
        ("User", job.user),
        ("Labels", describe_labels(job if isinstance(job, Job) else job.members[0])),
        *(_spec_fields(_as_it_runs(job, job.spec)) if job.spec else []),
        ("Withheld", "its variables, set-up and files" if getattr(job, "spec_withheld", False) else ""),
    ]


def describe_labels(job: Job) -> str:
    return " ".join(f"{key}={value}" for key, value in job.labels.items())


def _as_it_runs(job: Job | JobGroup, spec: Request) -> Request:
    """The spec with later changes, and for one task with its parameters."""
    now, values = (job, job.parameters) if isinstance(job, Job) else (job.members[0], {})
    return msgspec.structs.replace(
        spec,
        command=tuple(substitute(word, values) for word in spec.command),
        resources={
            name: describe_amount(name, now.requests.get(name, 0))
            for name in dict.fromkeys([CPU, *now.requests])
            if not name.startswith("port/")
        },
        priority=now.priority,
        time_limit_s=now.time_limit_s,
    )


def describe_load(job: Job) -> str:
    if (load := job.load) is None:
        return ""
    parts = []
    for name, amount in load.amounts.items():
        # Finer digits would be noise.
        shown = describe_amount(
            name, round(amount / limits.MIB) * limits.MIB if name == MEMORY else round(amount, 2)
        )
        asked = job.requests.get(name)
        parts.append(f"{name} {shown} of {describe_amount(name, asked)}" if asked else f"{name} {shown}")
    idle = "" if load.gpus_idle_s is None else f"GPUs idle for {format_duration(round(load.gpus_idle_s))}"
    return ", ".join(filter(None, [*parts, idle]))


def _used(run: Job | Attempt) -> str:
    if (used := run.used) is None:
        return ""
    parts = (
        "" if used.cpu_s is None else f"cpu {format_duration(round(used.cpu_s, 3))}",
        ""
        if used.gpu_s is None or GPU not in run.requests
        else f"gpu {format_duration(round(used.gpu_s, 3))}",
        "" if used.peak_memory is None else f"peak memory {describe_amount(MEMORY, used.peak_memory)}",
    )
    return ", ".join(filter(None, parts))


def _spec_fields(spec: Request) -> list[tuple[str, object]]:
    return [
        ("Command", shlex.join(spec.command)),
        ("Directory", spec.working_directory),
        ("Image", spec.image),
        ("Application", spec.application),
        ("Set-up", spec.setup),
        ("Files", ", ".join(file.path for file in spec.files)),
        ("Ports", spec.ports or None),
        # Values are often secrets, and screens are often shared. The JSON has them.
        ("Variables", ", ".join(spec.env)),
        ("Resources", _resources(spec)),
        ("Host ports", ", ".join(map(str, spec.host_ports))),
        ("Selectors", " ".join(spec.selectors)),
        ("Affinity", " or ".join(" ".join(rules) for rules in spec.affinity)),
        ("Tolerates", " ".join(spec.tolerations)),
        ("Min nodes", spec.min_nodes),
        ("Same", spec.same),
        ("Near", ", ".join(spec.near)),
        ("Start timeout", spec.start_timeout_s and format_duration(spec.start_timeout_s)),
        ("Member fails", spec.on_member_failure),
        ("Member succeeds", spec.on_member_success),
        ("Rank 0 succeeds", spec.on_rank0_success),
        ("Max running", spec.max_running),
        ("Max failures", spec.max_failures),
        ("After ok", _abridged(spec.after_ok)),
        ("Needs", _abridged(spec.needs)),
        ("Data", ", ".join(spec.data)),
        ("Local wait", None if spec.local_wait_s is None else format_duration(spec.local_wait_s)),
        ("Lost chunks", "allowed" * spec.allow_lost),
        ("Spread", "round the nodes" * spec.spread),
        ("After any", _abridged(spec.after_any)),
        ("After failure", _abridged(spec.after_failure)),
        ("Retries", _retries(spec)),
        ("Class", spec.priority_class),
        ("Priority", spec.priority or None),
        ("Time limit", spec.time_limit_s and format_duration(spec.time_limit_s)),
        ("Grace", None if spec.grace_s is None else format_duration(spec.grace_s)),
        ("Movable", "yes" * spec.movable),
        ("Key", spec.key),
    ]


def _abridged(parents: Sequence[str]) -> str:
    return ", ".join(parents[:_PARENTS_NAMED]) + " and more" * (len(parents) > _PARENTS_NAMED)


def _retries(spec: Request) -> str:
    parts = (
        spec.retries and str(spec.retries),
        spec.retry_on and f"on {' or '.join(spec.retry_on)}",
        spec.backoff_s is not None and f"back-off {format_duration(spec.backoff_s)}",
        spec.grow_memory and f"memory x{spec.grow_memory:g}",
        spec.retry_same_node and "same node",
        spec.lost_retries is not None and f"{spec.lost_retries} after lost nodes",
    )
    return ", ".join(str(part) for part in parts if part)


def _resources(spec: Request) -> str:
    return ", ".join(f"{name} {amount}" for name, amount in spec.resources.items())


def run_time(run: Job | Attempt) -> str:
    return elapsed(run.started_at, run.ended_at)


def elapsed(start: datetime | None, end: datetime | None) -> str:
    if start is None:
        return ""
    # Clocks of different hosts may disagree.
    seconds = max(((end or datetime.now(UTC)) - start).total_seconds(), 0)
    return format_duration(round(seconds, 3 if end else 0))

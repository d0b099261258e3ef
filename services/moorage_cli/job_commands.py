"""moorage jobs and moorage job."""

import shlex
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial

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
    print_json_array,
    print_table,
    say,
)
from moorage_core import limits
from moorage_core.quantities import CPU, GPU, MEMORY, format_duration, parse_duration
from moorage_core.sweeps import substitute

_TABLE_ROWS = 50
_NAME_WIDTH = 32
_PARENTS_NAMED = 20


@click.command()
@click.argument("references", metavar="[JOB]...", nargs=-1)
@click.option("--queue", metavar="QUEUE", default="", help="Only jobs of this queue.")
@click.option("--set", "job_set", metavar="SET", default="", help="Only jobs of this job set.")
@click.option(
    "--state",
    "states",
    metavar="STATE[,STATE]",
    multiple=True,
    help="Only jobs that are queued, leased, running, succeeded, failed, cancelled or preempted.",
)
@click.option("--idle-gpus", is_flag=True, help="Only running jobs that have left their GPUs idle for 5m.")
@click.option("--idle-for", metavar="DURATION", help="The same, for another time.")
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(min=1),
    help=f"The newest N. By default {_TABLE_ROWS} in the table, and all with --json.",
)
@json_option
def jobs(
    references: Sequence[str],
    queue: str,
    job_set: str,
    states: Sequence[str],
    idle_gpus: bool,
    idle_for: str | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List jobs, newest first."""
    wanted = [state.strip() for given in states for state in given.split(",")]
    idle_s = limits.IDLE_GPU_SECONDS if idle_gpus else None
    if idle_for is not None:
        idle_s = parse_duration(idle_for, "--idle-for")
    with connect() as client:
        pages = partial(
            client.job_pages, *references, queue=queue, job_set=job_set, states=wanted, gpus_idle_for=idle_s
        )
        if as_json:
            print_json_array(pages(limit=limit))
            return
        rows = limit or _TABLE_ROWS
        found = [job for page in pages(limit=rows + 1) for job in page]
    if found:
        _print_jobs(found[:rows])
    elif idle_s is not None:
        say(f"No such job has been seen to leave its GPUs idle for {format_duration(idle_s)}.")
    elif references or queue or job_set or states:
        say("No job matches.")
    else:
        say("No jobs yet. Try: moorage run -- echo hello")
    if len(found) > rows:
        say(f"These are the newest {rows:,}; there are more. Use --limit N, a filter or --json.")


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


def _print_jobs(listed: Iterable[Job]) -> None:
    print_table(
        ("ID", "NAME", "STATE", "EXIT", "QUEUE", "SET", "AGE", "RAN", "USING", "PARAMETERS", "COMMAND"),
        (
            (
                job.id,
                _shortened(job.name),
                job.state,
                job.exit_code,
                job.queue,
                job.job_set,
                elapsed(job.submitted_at, None),
                _run_time(job),
                _using(job),
                _shortened(describe_parameters(job)),
                job.command,
            )
            for job in listed
        ),
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _NAME_WIDTH else text[: _NAME_WIDTH - 1] + "…"


def _print_job(job: Job) -> None:
    print_fields(
        [
            ("Job", job.id),
            ("Part of", "" if job.group == str(job.id) else f"{job.group}, at position {job.rank}"),
            *_common_fields(job),
            ("Parameters", describe_parameters(job)),
            ("Using", _using(job)),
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
                    _run_time(attempt),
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
                _run_time(job),
                request if mixed else "",
                _using(job),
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
        *(_spec_fields(_as_it_runs(job, job.spec)) if job.spec else []),
        ("Withheld", "its variables, set-up and files" if getattr(job, "spec_withheld", False) else ""),
    ]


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


def _using(job: Job) -> str:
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


def _run_time(run: Job | Attempt) -> str:
    return elapsed(run.started_at, run.ended_at)


def elapsed(start: datetime | None, end: datetime | None) -> str:
    if start is None:
        return ""
    # Clocks of different hosts may disagree.
    seconds = max(((end or datetime.now(UTC)) - start).total_seconds(), 0)
    return format_duration(round(seconds, 3 if end else 0))

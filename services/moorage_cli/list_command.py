"""moorage jobs."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from moorage import Job, JobCount, JobFilters
from moorage.queries import COUNT_ORDERS, JOB_ORDERS
from moorage_cli.connecting import connect
from moorage_cli.job_commands import describe_load, elapsed, run_time
from moorage_cli.progress_display import describe_counts, describe_parameters
from moorage_cli.terminal import json_option, print_json, print_json_array, print_table, say
from moorage_cli.wait_commands import label_option
from moorage_core import limits
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.quantities import format_duration, parse_duration

_TABLE_ROWS = 50
_NAME_WIDTH = 32


@click.command()
@click.argument("references", metavar="[JOB]...", nargs=-1)
@click.option("--queue", metavar="QUEUE", default="", help="Only jobs of this queue.")
@click.option("--set", "job_set", metavar="SET", default="", help="Only jobs of this job set.")
@click.option("--user", metavar="USER", default="", help="Only this user's jobs.")
@click.option(
    "--state", "states", metavar="STATE[,STATE]", multiple=True,
    help="Only jobs that are queued, leased, running, succeeded, failed, cancelled or preempted.",
)  # fmt: skip
@label_option
@click.option("--executor", metavar="NAME", default="", help="Only jobs that run or ran on this executor.")
@click.option("--node", metavar="NODE", default="", help="Only jobs that run or ran on this node.")
@click.option("--since", metavar="TIME", help="Only jobs submitted since, such as 7d (ago) or 2026-03-01.")
@click.option("--until", metavar="TIME", help="Only jobs submitted before then.")
@click.option(
    "--search", metavar="WORDS", default="",
    help="Each word is the job's number, or occurs in its name or, if it has none, its command.",
)  # fmt: skip
@click.option("--idle-gpus", is_flag=True, help="Only running jobs that have left their GPUs idle for 5m.")
@click.option("--idle-for", metavar="DURATION", help="The same, for another time.")
@click.option(
    "--sort", metavar="[-]KEY",
    help=f"By {', '.join(JOB_ORDERS)}; with --group-by, by {', '.join(COUNT_ORDERS)}. "
    "A minus descends. By default -id, or -jobs.",
)  # fmt: skip
@click.option("--fold", is_flag=True, help="One row for each gang or sweep, with its progress.")
@click.option("--group-by", metavar="KEY", help="Count them for each queue, set, user, state or label:KEY.")
@click.option(
    "--limit", metavar="N", type=click.IntRange(min=1),
    help=f"The first N. By default {_TABLE_ROWS} in the table, and all with --json.",
)  # fmt: skip
@json_option
def jobs(
    references: Sequence[str],
    states: Sequence[str],
    idle_gpus: bool,
    idle_for: str | None,
    sort: str | None,
    fold: bool,
    group_by: str | None,
    limit: int | None,
    as_json: bool,
    **given: Any,
) -> None:
    """List jobs, newest first, or count them."""
    if fold and group_by:
        raise click.UsageError("--group-by counts jobs, so there is nothing to --fold. Give one of them.")
    idle_s = limits.IDLE_GPU_SECONDS if idle_gpus else None
    if idle_for is not None:
        idle_s = parse_duration(idle_for, "--idle-for")
    wanted = [state.strip() for text in states for state in text.split(",")]
    filters: JobFilters = {**given, "states": wanted, "gpus_idle_for": idle_s}  # type: ignore[typeddict-item]
    rows = limit or _TABLE_ROWS
    # One more than the table holds tells whether there are more.
    asked = limit if as_json else rows + 1
    with connect() as client:
        if group_by:
            counts = client.count_jobs(*references, by=group_by, sort=sort or "-jobs", limit=asked, **filters)
            if as_json:
                return print_json(counts)
            if found := len(counts):
                _print_counts(group_by, counts[:rows])
        else:
            pages = client.job_pages(*references, sort=sort or "-id", fold=fold, limit=asked, **filters)
            if as_json:
                return print_json_array(pages)
            listed = [job for page in pages for job in page]
            if found := len(listed):
                _print_jobs(listed[:rows])
    if found > rows:
        which = "first" if sort or group_by else "newest"
        say(f"These are the {which} {rows:,}; there are more. Use --limit N, a filter or --json.")
    elif not found:
        say(_none_found(bool(references) or any(filters.values()), idle_s))
    return None


def _none_found(is_filtered: bool, idle_s: float | None) -> str:
    if idle_s is not None:
        return f"No such job has been seen to leave its GPUs idle for {format_duration(idle_s)}."
    return "No job matches." if is_filtered else "No jobs yet. Try: moorage run -- echo hello"


def _print_jobs(listed: Iterable[Job]) -> None:
    print_table(
        ("ID", "NAME", "STATE", "EXIT", "QUEUE", "SET", "AGE", "RAN", "USING", "PARAMETERS", "COMMAND"),
        map(_cells, listed),
    )


def _cells(job: Job) -> tuple[object, ...]:
    name, place = _shortened(job.name), (job.queue, job.job_set, elapsed(job.submitted_at, None))
    if job.group_counts:
        return (
            job.group,
            name,
            describe_counts(dict(job.group_counts.items())),
            None,
            *place,
            run_time(job),
            "",
            "",
            job.command,
        )
    own = run_time(job), describe_load(job), _shortened(describe_parameters(job))
    return job.id, name, job.state, job.exit_code, *place, *own, job.command


def _print_counts(by: str, counts: Sequence[JobCount]) -> None:
    states = [] if by == "state" else list(STATE_NAMES.values())
    print_table(
        (by.removeprefix("label:").upper(), "JOBS", *map(str.upper, states)),
        (
            ("(none)" if one.value is None else one.value or '""', one.jobs, *map(one.counts.get, states))  # type: ignore[arg-type]
            for one in counts
        ),
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _NAME_WIDTH else text[: _NAME_WIDTH - 1] + "…"

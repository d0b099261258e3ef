"""moorage wait and moorage cancel."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import click
from msgspec.structs import asdict

from moorage import Client, Progress, Unavailable, WaitTimeout
from moorage_cli.connecting import BRIEF_PATIENCE_SECONDS, connect
from moorage_cli.job_settings import Function
from moorage_cli.progress_display import (
    ProgressBar,
    describe_counts,
    describe_state,
    name_unsuccessful,
    summary,
)
from moorage_cli.terminal import json_option, print_json, say
from moorage_core.quantities import parse_duration

_UNFINISHED_NAMED = 10


label_option = click.option(
    "--label", "labels", metavar="RULE", multiple=True,
    help="Only jobs with this label: KEY=VALUE, KEY for any value, or !KEY for none. Repeatable.",
)  # fmt: skip


def selection_options(function: Function) -> Function:
    for option in (
        click.option("--queue", metavar="QUEUE", default="", help="Narrow --set to one queue."),
        click.option("--set", "job_set", metavar="SET", default="", help="Every job of this job set."),
        click.argument("jobs", metavar="[JOB]...", nargs=-1),
    ):
        function = option(function)
    return function


@click.command()
@selection_options
@click.option("--timeout", metavar="DURATION", help="Give up after this long, such as 60s. The jobs go on.")
@json_option
def wait(jobs: Sequence[str], job_set: str, queue: str, timeout: str | None, as_json: bool) -> None:
    """Wait for jobs to end; fail unless all succeed.

    JOB is a number, a name, or the id of a gang or an array, such as 42-57.
    """
    require_selection(jobs, job_set)
    seconds = None if timeout is None else parse_duration(timeout, "--timeout")
    with connect() as client:
        progress, timed_out = _wait(client, jobs, job_set, queue, seconds)
    name_unsuccessful(progress)
    if as_json:
        print_json({**asdict(progress), "timed_out": timed_out})
    elif progress.total or not timed_out:
        click.echo(summary(progress))
    sys.exit(0 if progress.ok and not timed_out else 1)


@click.command()
@selection_options
@label_option
@click.option(
    "--no-wait", is_flag=True, help="Return once the stops are ordered, not once they are confirmed."
)
@click.option("--timeout", metavar="DURATION", default="60s", show_default=True, help="How long to wait.")
@json_option
def cancel(
    jobs: Sequence[str],
    job_set: str,
    queue: str,
    labels: Sequence[str],
    no_wait: bool,
    timeout: str,
    as_json: bool,
) -> None:
    """Cancel jobs, and wait until they have stopped.

    A running job gets TERM, and KILL after its grace. Cancelling one member of a gang cancels the gang.
    """
    require_selection([*jobs, *labels], job_set)
    seconds = parse_duration(timeout, "--timeout")
    with connect() as client:
        result = client.cancel(*jobs, job_set=job_set, queue=queue, labels=labels)
        stopping, timed_out = result.stopping, False
        if stopping and not no_wait:
            if labels:
                on_nodes = ("leased", "running")
                jobs = client.job_ranges(*jobs, job_set=job_set, queue=queue, labels=labels, states=on_nodes)
                job_set = queue = ""
            progress, timed_out = _wait(client, _with_gangs(jobs, stopping), job_set, queue, seconds)
            stopping = (
                min(stopping, progress.total - progress.ended)
                if progress.total or not timed_out
                else stopping
            )
    counts = {
        "cancelled": result.cancelled + result.stopping - stopping,
        "stopping": stopping,
        "already_ended": result.already_ended,
    }
    if as_json:
        print_json(counts)
    else:
        click.echo((describe_counts(counts).replace("_", " ") or "Nothing to cancel") + ".")
    sys.exit(1 if timed_out else 0)


def require_selection(jobs: Sequence[str], job_set: str) -> None:
    if not jobs and not job_set:
        raise click.UsageError("Name one or more jobs, or a job set with --set.")


def _with_gangs(jobs: Sequence[str], stopping: int) -> list[str]:
    """The jobs, and the other members of their gangs, which are being stopped too."""
    gangs: set[str] = set()
    if jobs and stopping > 1:
        # Cancelling works while the read model is down; then only the named jobs are awaited.
        with suppress(Unavailable), Client(patience=BRIEF_PATIENCE_SECONDS) as client:
            members = client.jobs(*jobs, details=True, limit=1000)
            gangs = {job.group for job in members if job.spec and job.spec.array_start is None}
    return [*jobs, *gangs]


def _wait(
    client: Client, jobs: Sequence[str], job_set: str, queue: str, seconds: float | None
) -> tuple[Progress, bool]:
    """How the jobs stand, and whether the time ran out."""
    try:
        with ProgressBar() as bar:
            return client.wait(
                *jobs, job_set=job_set, queue=queue, timeout=seconds, on_progress=bar.update
            ), False
    except WaitTimeout as timeout:
        say(str(timeout))
        _name_unfinished(jobs, job_set, queue)
        return timeout.progress or Progress(), True


def _name_unfinished(jobs: Sequence[str], job_set: str, queue: str) -> None:
    states = ("queued", "leased", "running")
    with suppress(Unavailable), Client(patience=BRIEF_PATIENCE_SECONDS) as client:
        found = client.jobs(*jobs, states=states, limit=_UNFINISHED_NAMED) if jobs else []
        if job_set:
            found += client.jobs(job_set=job_set, queue=queue, states=states, limit=_UNFINISHED_NAMED)
        for number, job in sorted({job.id: job for job in found}.items()):
            say(describe_state(number, job.state, job.reason))

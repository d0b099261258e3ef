"""moorage retry, hold, release and reprioritize."""

from collections.abc import Sequence
from typing import Any

import click

from moorage import Change
from moorage_cli.connecting import connect
from moorage_cli.job_settings import setting_options, stated
from moorage_cli.terminal import counted, json_option, print_outcome
from moorage_cli.wait_commands import label_option, require_selection, selection_options


@click.command()
@selection_options
@label_option
@click.option("--failed", is_flag=True, help="Only those that failed, or that --max-failures cancelled.")
@click.option(
    "--state", "states", metavar="STATE[,STATE]", multiple=True,
    help="Only those that ended like this: failed, cancelled, preempted or succeeded.",
)  # fmt: skip
@setting_options(["cpu", "memory", "gpus", "resources", "time_limit"])
@json_option
def retry(
    jobs: Sequence[str],
    job_set: str,
    queue: str,
    labels: Sequence[str],
    failed: bool,
    states: Sequence[str],
    as_json: bool,
    **terms: Any,
) -> None:
    """Queue ended jobs again, by default all that did not succeed.

    They keep their numbers and their earlier attempts. Resources and time stay as they were, unless given.
    """
    require_selection([*jobs, *labels], job_set)
    wanted = [state.strip() for given in states for state in given.split(",")] + ["failed"] * failed
    with connect() as client:
        change = client.retry(
            *jobs, job_set=job_set, queue=queue, labels=labels, states=wanted, **stated(terms)
        )
    why_not = f"not {' or '.join(dict.fromkeys(wanted))}" if wanted else "succeeded or unfinished"
    _report(change, "queued again", why_not, as_json)


@click.command()
@selection_options
@label_option
@json_option
def hold(jobs: Sequence[str], job_set: str, queue: str, labels: Sequence[str], as_json: bool) -> None:
    """Keep queued jobs from starting, until they are released."""
    require_selection([*jobs, *labels], job_set)
    with connect() as client:
        change = client.hold(*jobs, job_set=job_set, queue=queue, labels=labels)
    _report(change, "held", "not queued, or held already", as_json)


@click.command()
@selection_options
@label_option
@json_option
def release(jobs: Sequence[str], job_set: str, queue: str, labels: Sequence[str], as_json: bool) -> None:
    """Let held jobs start."""
    require_selection([*jobs, *labels], job_set)
    with connect() as client:
        change = client.release(*jobs, job_set=job_set, queue=queue, labels=labels)
    _report(change, "released", "not held", as_json)


@click.command()
@selection_options
@label_option
@click.option("--priority", metavar="N", type=int, required=True, help="Within a queue, higher goes first.")
@json_option
def reprioritize(
    jobs: Sequence[str], job_set: str, queue: str, labels: Sequence[str], priority: int, as_json: bool
) -> None:
    """Give unfinished jobs another priority."""
    require_selection([*jobs, *labels], job_set)
    with connect() as client:
        change = client.reprioritize(*jobs, priority=priority, job_set=job_set, queue=queue, labels=labels)
    _report(change, f"given priority {priority}", "ended, or at that priority already", as_json)


def _report(change: Change, done: str, why_not: str, as_json: bool) -> None:
    rest = f"; {change.unchanged:,} unchanged ({why_not})" if change.unchanged else ""
    print_outcome(change, f"{counted(change.changed, 'job')} {done}{rest}.", as_json)

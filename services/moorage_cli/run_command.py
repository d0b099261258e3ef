"""moorage run and moorage sweep: from flags to a job spec."""

import asyncio
import dataclasses
import re
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from moorage import Gang, InvalidInput, JobSpec, Submission
from moorage_cli.amounts import parse_amounts
from moorage_cli.attached_run import AttachedRun
from moorage_cli.connecting import connect
from moorage_cli.dry_run import print_tasks, rehearse
from moorage_cli.job_settings import SETTINGS, setting_options, stated
from moorage_cli.terminal import print_json, say
from moorage_core.errors import quoted

# Everything from the first word of the command on belongs to the job, with or without "--".
_job_command = partial(
    click.command, context_settings={"allow_interspersed_args": False}, options_metavar="[OPTIONS] --"
)
_detach_option = click.option("--detach", "-d", is_flag=True, help="Print the id and return at once.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Check it, list its commands, store nothing.")
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and job output on stderr.")
_command_argument = click.argument("command", nargs=-1, required=True)


@_job_command()
@_detach_option
@setting_options(field for field in SETTINGS if field not in ("grid", "params"))
@click.option(
    "--member", "members", metavar="COUNT:NAME=AMOUNT[,...]", multiple=True,
    help="Further ranks with other resources, such as 3:cpu=4,gpus=1. Repeatable.",
)  # fmt: skip
@_dry_run_option
@_json_option
@_command_argument
def run(detach: bool, dry_run: bool, as_json: bool, members: Sequence[str], **options: Any) -> None:
    """Run a command as a job, show its output, and exit with its code.

    No shell reads the command; for one, use: moorage run -- sh -c '...'

    Ctrl-C cancels the job and waits for it to stop. A second Ctrl-C leaves at once.
    """
    first = JobSpec(**stated(options))
    spec = Gang([first, *(_further_ranks(first, member) for member in members)]) if members else first
    _start(spec, detach, dry_run, as_json)


@_job_command()
@_detach_option
@setting_options(dict.fromkeys(["grid", "params", "max_running", "max_failures", *SETTINGS]))
@_dry_run_option
@_json_option
@_command_argument
def sweep(detach: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Run a command once for each set of parameters.

    {NAME} in the command and in --env stands for a task's value, exactly as it was typed. No shell reads it.

    \b
    moorage sweep --grid lr=1e-4,3e-4 --grid seed=0..9 -- python train.py --lr {lr} --seed {seed}

    Ctrl-C cancels the tasks and waits for them to stop. A second Ctrl-C leaves at once.
    """
    spec = JobSpec(**stated(options))
    if spec.grid is None and spec.params is None and spec.array is None:
        raise click.UsageError("Give the parameters with --grid NAME=VALUES or --params FILE.")
    _start(spec, detach, dry_run, as_json)


def submission_document(submission: Submission) -> dict[str, object]:
    return {
        "id": submission.first if submission.count == 1 else submission.id,
        "first": submission.first,
        "count": submission.count,
        "duplicate": submission.duplicate,
    }


def _start(spec: JobSpec | Gang, detach: bool, dry_run: bool, as_json: bool) -> None:
    if not detach and not dry_run:
        sys.exit(asyncio.run(AttachedRun(spec, as_json).until_ended()))
    with connect() as client:
        if dry_run:
            rehearse(client, spec)
            print_tasks(spec, as_json)
            return
        submission = client.submit(spec)
    if submission.duplicate:
        say(f"Job {submission.id} already has this key, so nothing new was submitted.")
    if as_json:
        print_json(submission_document(submission))
    else:
        click.echo(submission.id)


def _further_ranks(first: JobSpec, member: str) -> JobSpec:
    """Like the first ranks, but for the amounts that `member` states."""
    if not (match := re.fullmatch(r" *([1-9]\d{0,8}) *:(.+)", member, re.ASCII)):
        raise InvalidInput(
            f"--member: {quoted(member)} is not COUNT:NAME=AMOUNT. Write it like 3:cpu=4,gpus=1."
        )
    amounts = parse_amounts("--member", match[2].split(","), "3:cpu=4,gpus=1")
    return dataclasses.replace(
        first,
        nodes=int(match[1]),
        cpu=amounts.pop("cpu", first.cpu),
        memory=amounts.pop("memory", first.memory),
        gpus=amounts.pop("gpus", None) or amounts.pop("gpu", first.gpus),
        resources={**(first.resources or {}), **amounts},
    )

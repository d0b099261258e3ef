"""moorage run: from flags to a job spec."""

import asyncio
import dataclasses
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import click

from moorage import Gang, InvalidInput, JobSpec
from moorage_cli.amounts import parse_amounts
from moorage_cli.attached_run import AttachedRun
from moorage_cli.connecting import connect
from moorage_cli.terminal import print_json, say
from moorage_core.errors import quoted
from moorage_core.quantities import parse_duration


def _duration(_: click.Context, option: click.Parameter, text: str | None) -> float | None:
    return None if text is None else parse_duration(text, option.opts[0])


def _array(_: click.Context, __: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", text.strip(), re.ASCII)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise InvalidInput(f"--array: {quoted(text)} is not a range. Write FIRST-LAST, such as 0-999.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _variables(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    variables = {}
    for item in given:
        name, equals, value = item.partition("=")
        if not equals and name not in os.environ:
            raise InvalidInput(f"--env: {quoted(name)} is not set here. Export it, or write NAME=VALUE.")
        variables[name] = value if equals else os.environ[name]
    return variables


def _resources(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    return parse_amounts("--resource", given, "scratch=100G")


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


# Everything from the first word of the command on belongs to the job, with or without "--".
@click.command(context_settings={"allow_interspersed_args": False}, options_metavar="[OPTIONS] --")
@click.option("--detach", "-d", is_flag=True, help="Print the job's id and return at once.")
@click.option("--name", metavar="NAME", default="", help="A name to use in place of its number.")
@click.option("--queue", metavar="QUEUE", default="", help='By default "default".')
@click.option("--set", "job_set", metavar="SET", default="", help="A job set, to wait for or cancel as one.")
@click.option("--cpu", metavar="N", help="Cores, such as 4 or 0.5. By default 1.")
@click.option("--memory", metavar="SIZE", help="Such as 512Mi or 16Gi.")
@click.option("--gpus", metavar="[MODEL:]N", help="Such as 2, 0.5 or h100:8.")
@click.option(
    "--resource", "resources", metavar="NAME=AMOUNT", multiple=True, callback=_resources,
    help="Any other resource. Repeatable.",
)  # fmt: skip
@click.option(
    "--selector", "selectors", metavar="RULE", multiple=True,
    help="A rule for node labels: K=V[,V], K!=V, K, !K, K>N or K<N. Repeatable.",
)  # fmt: skip
@click.option(
    "--affinity", metavar="'RULE RULE'", multiple=True,
    help="Rules as for --selector. Repeatable: a node must match all the rules of one.",
)  # fmt: skip
@click.option(
    "--host-port", "host_ports", metavar="PORT", type=int, multiple=True,
    help="A port that no other job on its node may hold. Repeatable.",
)  # fmt: skip
@click.option("--tolerate", "tolerations", metavar="K[=V]", multiple=True, help="A node taint. Repeatable.")
@click.option("--priority", metavar="N", type=int, default=0, help="Within a queue, higher goes first.")
@click.option("--class", "priority_class", metavar="CLASS", default="", help="One of the policy's classes.")
@click.option(
    "--time", "time_limit", metavar="DURATION", callback=_duration, help="A time limit, such as 2h."
)
@click.option("--grace", metavar="DURATION", callback=_duration, help="From TERM to KILL. By default 10s.")
@click.option(
    "--env", metavar="NAME[=VALUE]", multiple=True, callback=_variables,
    help="A variable; without a value, the one it has here. Repeatable.",
)  # fmt: skip
@click.option("--workdir", "working_directory", metavar="DIR", help="By default the current directory.")
@click.option("--image", metavar="IMAGE", default="", help="A container image to run in.")
@click.option("--nodes", metavar="N", type=int, default=1, help="A gang of N that start together.")
@click.option(
    "--member", "members", metavar="COUNT:NAME=AMOUNT[,...]", multiple=True,
    help="Further ranks with other resources, such as 3:cpu=4,gpus=1. Repeatable.",
)  # fmt: skip
@click.option("--min-nodes", metavar="N", type=int, help="Start with N members; others join as room allows.")
@click.option("--same", metavar="LABEL", default="", help="A node label whose value all members must share.")
@click.option(
    "--near", metavar="LABEL[,LABEL]", default="", help="Labels to share if they can, tightest first."
)
@click.option(
    "--start-timeout", metavar="DURATION", callback=_duration,
    help="Requeue a gang that is placed but has not all started by then.",
)  # fmt: skip
@click.option("--array", metavar="FIRST-LAST", callback=_array, help="One task for each index.")
@click.option("--key", metavar="KEY", default="", help="If the queue has a job with this key, use that job.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, and send the job's output to stderr.")
@click.argument("command", nargs=-1, required=True)
def run(detach: bool, as_json: bool, members: Sequence[str], **options: Any) -> None:
    """Run a command as a job, show its output, and exit with its code.

    No shell reads the command; for one, use: moorage run -- sh -c '...'

    Ctrl-C cancels the job and waits for it to stop. A second Ctrl-C leaves at once.
    """
    first = JobSpec(**options)
    spec = Gang([first, *(_further_ranks(first, member) for member in members)]) if members else first
    if not detach:
        sys.exit(asyncio.run(AttachedRun(spec, as_json).until_ended()))
    with connect() as client:
        submission = client.submit(spec)
    if submission.duplicate:
        say(f"Job {submission.id} already has this key, so nothing new was submitted.")
    if as_json:
        print_json(
            {
                "id": submission.first if submission.count == 1 else submission.id,
                "first": submission.first,
                "count": submission.count,
                "duplicate": submission.duplicate,
            }
        )
    else:
        click.echo(submission.id)

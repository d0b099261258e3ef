"""moorage why and moorage report: the scheduler's own account of its decisions."""

from collections.abc import Sequence
from datetime import UTC, datetime

import click

from moorage import QueueReport, RoundReport, Why
from moorage_cli.amounts import describe_amount, describe_amounts
from moorage_cli.connecting import connect
from moorage_cli.progress_display import describe_counts, describe_state
from moorage_cli.queue_tables import indented_names
from moorage_cli.terminal import json_option, local_time, plain, print_fields, print_json, print_table
from moorage_core.quantities import format_duration


@click.command()
@click.argument("reference", metavar="JOB")
@json_option
def why(reference: str, as_json: bool) -> None:
    """Say why a job waits and what would start it, or why it ended as it did."""
    with connect() as client:
        answer = client.why(reference)
    if as_json:
        print_json(answer)
        return
    click.echo(plain(describe_state(answer.id, answer.state, answer.reason)))
    if answer.state == "queued":
        _print_obstacles(answer)


@click.command()
@click.option("--queue", metavar="QUEUE", default="", help="Only this queue.")
@json_option
def report(queue: str, as_json: bool) -> None:
    """Show the latest scheduling round, and each queue against its quotas."""
    with connect() as client:
        found = client.report(queue)
    if as_json:
        print_json(found)
    else:
        _print_round(found.round)
        _print_queues(found.queues)


def _print_obstacles(answer: Why) -> None:
    start = ", ".join(filter(None, [_when(answer.estimated_start), answer.estimate_basis]))
    facts = [
        (
            "Place",
            answer.place_in_queue and f"{answer.place_in_queue:,} of {answer.queue_length:,} in its queue",
        ),
        ("Start", start if answer.estimated_start or not start else f"no estimate: {answer.estimate_basis}"),
        ("Remedy", answer.remedy),
    ]
    if any(value for _, value in facts):
        click.echo()
        print_fields(facts)
    if answer.ruled_out:
        click.echo()
        print_table(
            ("NODES", "RULED OUT BY"),
            ((f"{one.nodes:,} of {answer.nodes:,}", one.cause) for one in answer.ruled_out),
        )
    if answer.holders:
        click.echo()
        print_table(
            ("HELD BY QUEUE", "USER", "JOBS", "HOLDS"),
            (
                (one.queue or "(others)", one.user, one.jobs, describe_amounts(one.allocated))
                for one in answer.holders
            ),
        )


def _print_round(latest: RoundReport) -> None:
    if latest.time is None:
        click.echo("No round has run yet.")
        return
    slowest_first = sorted(latest.action_seconds.items(), key=lambda action: -action[1])
    actions = ", ".join(f"{name} {_milliseconds(seconds)}" for name, seconds in slowest_first)
    print_fields(
        [
            ("Latest round", f"{local_time(latest.time)}, at log position {latest.position}"),
            ("Policy", f"revision {latest.policy_revision}"),
            ("Took", _milliseconds(latest.seconds) + (f" ({actions})" if actions else "")),
            ("Cut short", "at its budget, so another follows" if latest.cut_short else ""),
            ("Placed", f"{latest.placed:,}"),
            ("Optimised", f"{latest.optimised:,}" if "optimise" in latest.action_seconds else None),
            ("Preempted", f"{latest.preempted:,}"),
            ("Claims", f"{latest.claims:,}"),
            (
                "Moves",
                f"{latest.moving:,} under way, {latest.moved_last_hour:,} in the last hour"
                if latest.moving or latest.moved_last_hour
                else "",
            ),
        ]
    )
    if latest.reservations:
        click.echo()
        print_table(
            ("RESERVED FOR JOB", "QUEUE", "NODES", "START"),
            (
                (one.job, one.queue, one.nodes, _when(one.start) or "after jobs without a time limit")
                for one in latest.reservations
            ),
        )


def _print_queues(queues: Sequence[QueueReport]) -> None:
    names, by_name = indented_names(queues), {queue.name: queue for queue in queues}
    ordered = [by_name[name] for name in names]
    click.echo()
    print_table(
        ("QUEUE", "STATE", "POOL", "QUEUED", "RUNNING", "SHARE", "PAST", "HELD BY"),
        (
            (
                names[one.name],
                one.state,
                one.pool,
                one.queued,
                one.running,
                f"{one.share:.0%}",
                f"{one.past_share:.0%}",
                describe_counts(one.held_by),
            )
            for one in ordered
        ),
    )
    if rows := [(names[one.name], *row) for one in ordered for row in _resource_rows(one)]:
        click.echo()
        print_table(("QUEUE", "RESOURCE", "USED", "DEMAND", "GUARANTEE", "DESERVED", "CAP"), rows)


def _resource_rows(queue: QueueReport) -> list[tuple[str, ...]]:
    columns = queue.used, queue.demand, queue.guarantee, queue.deserved, queue.cap
    names = sorted({name for column in columns for name in column if column[name]} | queue.cap.keys())
    columns = dict.fromkeys(names, 0.0) | queue.used, *columns[1:]
    return [(name, *(describe_amount(name, column.get(name)) for column in columns)) for name in names]


def _when(moment: datetime | None) -> str:
    if moment is None:
        return ""
    seconds = round((moment - datetime.now(UTC)).total_seconds())
    return f"{local_time(moment)} ({f'in {format_duration(seconds)}' if seconds > 0 else 'any moment'})"


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.2f} ms"

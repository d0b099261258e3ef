"""moorage usage."""

import math
from collections.abc import Sequence

import click

from moorage.usage import KEYS, Usage, Window, key_values, parse_keys
from moorage.usage_csv import as_csv_text
from moorage_cli.connecting import connect
from moorage_cli.terminal import json_option, local_time, print_json, print_table, say, write

# The start of each resource's fields, and its heading.
_RESOURCES = {"cpu_hours": "CPU-H", "gpu_hours": "GPU-H", "memory_gib_hours": "MEMORY GiB-H"}
# Below this part of what was requested, the table says how much was measured.
_NEARLY_ALL = 0.995


@click.command()
@click.option(
    "--by",
    metavar="KEY[,KEY]",
    multiple=True,
    default=["queue"],
    help=f"One row for each {', '.join(KEYS)}, or combination. By default, queue.",
)
@click.option(
    "--since", metavar="TIME", help="Such as 7d (ago) or 2026-03-01. By default 30d before the end."
)
@click.option("--until", metavar="TIME", help="Likewise; a date means its start. By default now.")
@click.option("--queue", metavar="QUEUE", default="", help="Only this queue's jobs.")
@click.option("--user", metavar="USER", default="", help="Only this user's jobs.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def usage(
    by: Sequence[str],
    since: str | None,
    until: str | None,
    queue: str,
    user: str,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Show CPU-, GPU- and memory-hours, requested against used.

    Requested is what every attempt booked from its lease to its end, or to now. Use is known once an
    attempt has ended, if its executor measures it.
    """
    if as_csv and as_json:
        raise click.UsageError("--csv and --json exclude each other. Give one.")
    keys, window = parse_keys(by), Window(since, until)
    with connect() as client:
        rows = client.usage(by=keys, since=since, until=until, queue=queue, user=user)
    period = f"from {local_time(window.since)} to {local_time(window.until)}"
    if as_json:
        print_json(rows)
    elif as_csv:
        write(as_csv_text(keys, rows).encode())
    elif rows:
        _print_usage(keys, rows)
        say(f"Hours requested and used {period}.", *_caveats(rows))
    else:
        say(f"No {'such ' if queue or user else ''}job held a node {period}.")


def _print_usage(keys: Sequence[str], rows: Sequence[Usage]) -> None:
    # GPUs and memory get columns only if some job had to do with them.
    shown = [
        name for name in _RESOURCES if any(_sum(rows, f"{name}_{part}") for part in ("requested", "used"))
    ]

    def figures(summed: Sequence[Usage]) -> list[str]:
        return [cell for name in shown for cell in _cells(summed, name)]

    table = [[*key_values(row, keys), f"{row.jobs:,}", *figures([row])] for row in rows]
    if len(rows) > 1:
        # A job counts on each day that it ran.
        jobs = "" if "day" in keys else f"{sum(row.jobs for row in rows):,}"
        table.append(["(total)", *[""] * (len(keys) - 1), jobs, *figures(rows)])
    headings = [heading for name in shown for heading in (_RESOURCES[name], "USED")]
    print_table([*map(str.upper, keys), "JOBS", *headings], table)


def _cells(rows: Sequence[Usage], name: str) -> tuple[str, str]:
    requested, measured, used = (_sum(rows, f"{name}_{part}") for part in ("requested", "measured", "used"))
    if all(getattr(row, f"{name}_used") is None for row in rows):
        return _hours(requested), "?" if requested else "-"
    # Jobs may use memory without requesting any, so a percentage of that would mislead.
    notes = [f"{used / measured:.0%}"] if measured and not name.startswith("memory") else []
    if measured < _NEARLY_ALL * requested:
        notes.append(f"of {_hours(measured)}")
    return _hours(requested), _hours(used) + (f" ({' '.join(notes)})" if notes else "")


def _caveats(rows: Sequence[Usage]) -> list[str]:
    partial = any(
        getattr(row, f"{name}_measured") < _NEARLY_ALL * getattr(row, f"{name}_requested")
        for row in rows
        for name in _RESOURCES
    )
    words = 'Use is not known for attempts that still run or were not measured: see "?" and "of HOURS".'
    return [words] if partial else []


def _sum(rows: Sequence[Usage], field: str) -> float:
    return math.fsum(getattr(row, field) or 0.0 for row in rows)


def _hours(hours: float) -> str:
    """A short job must not read as none."""
    if hours < 0.001:
        return "<0.001" if hours else "0"
    return f"{hours:,.1f}" if hours >= 1 else f"{hours:.3f}"

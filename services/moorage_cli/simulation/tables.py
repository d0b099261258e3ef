"""Results as text, with a column for each policy."""

from collections import Counter
from collections.abc import Callable, Sequence

import click

from moorage_cli.terminal import counted, plain, print_table
from moorage_core.quantities import format_duration
from moorage_core.simulator.measures import Document
from moorage_core.simulator.outcome import REFUSED, Outcome

_REASONS_SHOWN = 5
_HEALTH_CHANGES_SHOWN = 20

_Format = Callable[[float], str]
_COUNT: _Format = "{:,.0f}".format
_PERCENT: _Format = "{:.1%}".format
_SLOWDOWN: _Format = "{:,.2f}".format
_MEASURES: dict[str, tuple[str, _Format]] = {
    "jobs": ("Jobs", _COUNT),
    "mean_wait_s": ("Mean wait", format_duration),
    "p95_wait_s": ("95% wait at most", format_duration),
    "max_wait_s": ("Longest wait", format_duration),
    "mean_bounded_slowdown": ("Mean bounded slowdown", _SLOWDOWN),
    "utilisation": ("{unit} utilisation", _PERCENT),
    "duration_s": ("First submit to last end", format_duration),
    "refused": ("Refused, and so not measured", _COUNT),
    "never_started": ("Never started", _COUNT),
    "preemptions": ("Preemptions", _COUNT),
    "moves": ("Moves", _COUNT),
    "work_lost_s": ("{unit} time lost", format_duration),
    "quarantines": ("Quarantines", _COUNT),
    "pods": ("Pods", _COUNT),
    "pods_dropped": ("Pods dropped", _COUNT),
}
_ONLY_IF_ANY = ("refused", "never_started", "preemptions", "moves", "work_lost_s", "quarantines")
_PER_QUEUE: dict[str, tuple[str, _Format]] = {
    "jobs": ("JOBS", _COUNT),
    "share": ("SHARE", _PERCENT),
    "mean_wait_s": ("MEAN WAIT", format_duration),
    "max_wait_s": ("LONGEST WAIT", format_duration),
    "mean_bounded_slowdown": ("SLOWDOWN", _SLOWDOWN),
    "preemptions": ("PREEMPTIONS", _COUNT),
}
_ALLOCATED = "gpu_allocated_pct_at_"


def print_results(documents: Sequence[Document]) -> None:
    first = documents[0]
    shown: dict[str, tuple[str, _Format]] = {
        key: (f"GPUs allocated, {key.removeprefix(_ALLOCATED)}% arrived", "{:.2f}%".format)
        for key in first
        if key.startswith(_ALLOCATED) and first[key] is not None
    }
    for key, measure in _MEASURES.items():
        if key in first and (key not in _ONLY_IF_ANY or any(document[key] for document in documents)):
            shown[key] = measure
    unit = first.get("resource", "").upper()
    print_table(
        ["POLICY", *(plain(document["policy"]) for document in documents)],
        (
            [label.format(unit=unit), *(_cell(document[key], form) for document in documents)]
            for key, (label, form) in shown.items()
        ),
    )
    if len(first.get("queues", ())) > 1:
        _print_queues(documents)
    _print_health(documents)
    if "job_list" in first:
        _print_jobs(documents)


def left_behind(outcome: Outcome) -> list[str]:
    """Lines that say why jobs were refused, or still wait."""
    counts = Counter((fate.state, fate.reason) for fate in outcome.fates if fate.state in (REFUSED, "queued"))
    lines = [
        f"{counted(count, 'job')} {'still queued' if state == 'queued' else state}: {reason}"
        for (state, reason), count in counts.most_common(_REASONS_SHOWN)
    ]
    return lines + (["--jobs lists the others."] if len(counts) > _REASONS_SHOWN else [])


def _print_queues(documents: Sequence[Document]) -> None:
    click.echo()
    print_table(
        ["QUEUE", "POLICY", *(heading for heading, _ in _PER_QUEUE.values())],
        (
            [
                name,
                document["policy"] if len(documents) > 1 else None,
                *(_cell(queue[key], form) for key, (_, form) in _PER_QUEUE.items()),
            ]
            for name in documents[0]["queues"]
            for document in documents
            if (queue := document["queues"].get(name))
        ),
    )


def _print_health(documents: Sequence[Document]) -> None:
    rows = [
        [
            document["policy"] * (len(documents) > 1),
            f"{one['at_s']:.10g}s",
            one["node"],
            one["health"],
            one["reason"],
        ]
        for document in documents
        for one in document.get("health_changes", [])[:_HEALTH_CHANGES_SHOWN]
    ]
    if rows:
        click.echo()
        print_table(["POLICY", "AT", "NODE", "HEALTH", "REASON"], rows)
    if any(len(document.get("health_changes", ())) > _HEALTH_CHANGES_SHOWN for document in documents):
        click.echo("--json lists the later changes.")


def _print_jobs(documents: Sequence[Document]) -> None:
    for document in documents:
        click.echo(f"\n{plain(document['policy'])}:" if len(documents) > 1 else "")
        print_table(
            ["JOB", "QUEUE", "STATE", "SUBMITTED", "STARTED", "ENDED", "ATTEMPTS", "NODES", "REASON"],
            map(_job_row, document["job_list"]),
        )


def _job_row(job: Document) -> list[object]:
    latest = list(dict.fromkeys({one["rank"]: one["node"] for one in job["attempts"]}.values()))
    nodes = ",".join(latest) if len(latest) <= 4 else f"{latest[0]} and {len(latest) - 1} more"
    times = (_cell(job[key], "{:.10g}s".format) for key in ("submitted_s", "started_s", "ended_s"))
    attempts = sum(one["rank"] == 0 for one in job["attempts"])
    return [job["name"], job["queue"], job["state"], *times, attempts, nodes, job["reason"]]


def _cell(value: float | None, form: _Format) -> str:
    return "-" if value is None else form(value)

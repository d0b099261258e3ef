"""What moorage top shows, cut to fit a screen."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from moorage import ExecutorStatus, Job, NodeStatus, QueueReport
from moorage_cli.amounts import describe_amount, describe_amounts, describe_use
from moorage_cli.fleet_commands import describe_state
from moorage_cli.job_commands import elapsed
from moorage_cli.queue_tables import indented_names
from moorage_cli.terminal import COLOURS, counted, local_time, plain
from moorage_core.quantities import CPU, GPU, MEMORY

_WIDEST_BAR = 40
_WIDEST_CELL = 40
_GAP = "  "
# A blank line and the headings.
_SECTION_LINES = 2


class Snapshot(Struct):
    time: datetime
    capacity: dict[str, float]
    allocated: dict[str, float]
    alerts: list[str]
    queues: list[QueueReport]
    executors: list[ExecutorStatus]
    nodes: list[NodeStatus] | None
    """None for a fleet too large to list."""
    running: list[Job]
    """The newest."""
    queued: list[Job]
    """The newest, and of each gang or array only one."""
    jobs_error: str
    """Why they could not be listed."""


class _Section(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    # May be more than `rows` holds. None: not known.
    total: int | None


def render(snapshot: Snapshot, width: int, height: int | None = None, trouble: str = "") -> Group:
    """Without a height, nothing is left out. `trouble` is why the snapshot is not being renewed."""
    tops = [queue for queue in snapshot.queues if not queue.parent]
    running, queued = sum(queue.running for queue in tops), sum(queue.queued for queue in tops)
    nodes = sum(executor.nodes for executor in snapshot.executors)
    title = f"{local_time(snapshot.time)}  {running:,} running, {queued:,} queued, {counted(nodes, 'node')}"
    lines = [Text.assemble((title, "bold"), ("" if height is None else "  (q quits)", "dim"))]
    warnings = [trouble and f"Out of date; still trying. {trouble}", *snapshot.alerts, snapshot.jobs_error]
    lines += (Text(plain(warning), "red") for warning in warnings if warning)
    lines += _gauges(snapshot.allocated, snapshot.capacity, width)

    sections = [_queues(snapshot), _fleet(snapshot), _running(snapshot, running), _queued(snapshot)]
    sections = [section for section in sections if section.rows]
    wanted = [len(section.rows) for section in sections]
    if height is not None:
        wanted = _share_out(height - len(lines) - _SECTION_LINES * len(sections), wanted)
    for section, rows in zip(sections, wanted, strict=True):
        if rows:
            lines += [Text(), *_table(section, rows)]
    for line in lines:
        line.rstrip()
        line.truncate(width, overflow="ellipsis")
    return Group(*lines[:height])


def _gauges(allocated: Mapping[str, float], capacity: Mapping[str, float], width: int) -> list[Text]:
    names = [name for name in (CPU, GPU, MEMORY) if capacity.get(name)]
    length = max(min(_WIDEST_BAR, width - 34), 4)
    gauges = []
    for name in names:
        part = allocated.get(name, 0) / capacity[name]
        filled = round(min(part, 1) * length)
        amounts = f"{describe_amount(name, allocated.get(name, 0))}/{describe_amount(name, capacity[name])}"
        bar = ("|" * filled, "green"), " " * (length - filled)
        gauges.append(Text.assemble(f"{name:<6} [", *bar, f"] {part:>4.0%}  {amounts}"))
    return gauges or [Text("No executor offers anything. Start one with `moorage executor host`.", "yellow")]


def _queues(snapshot: Snapshot) -> _Section:
    names = indented_names(snapshot.queues)
    # If they do not all fit, the idle ones should be those left out. A busy queue's parent is busy too.
    place = {name: index for index, name in enumerate(names)}
    queues = sorted(snapshot.queues, key=lambda one: (not (one.running or one.queued), place[one.name]))
    rows = [
        (
            names[one.name],
            "" if one.state == "open" else one.state,
            f"{one.running:,}",
            f"{one.queued:,}",
            f"{one.share:.0%}",
            f"{one.past_share:.0%}",
            describe_use(one.used, _shared(one.deserved)) or describe_amounts(_shared(one.used)),
        )
        for one in queues
    ]
    return _Section(
        ("QUEUE", "STATE", "RUNNING", "QUEUED", "SHARE", "PAST", "HOLDS/DESERVES"), rows, len(rows)
    )


def _fleet(snapshot: Snapshot) -> _Section:
    members: Sequence[NodeStatus | ExecutorStatus] = snapshot.nodes or snapshot.executors
    rows = [
        (one.name, describe_state(one), f"{one.jobs:,}", describe_use(one.allocated, _shared(one.capacity)))
        # Those in trouble first, then the busiest.
        for one in sorted(members, key=lambda one: (describe_state(one) == "ready", -one.jobs))
    ]
    return _Section(("NODE" if snapshot.nodes else "EXECUTOR", "STATE", "JOBS", "IN USE"), rows, len(rows))


def _running(snapshot: Snapshot, total: int) -> _Section:
    rows = [
        (
            job.id,
            job.name,
            job.user,
            job.queue,
            job.node,
            elapsed(job.started_at, None) or "leased",
            job.reason or job.command,
        )
        for job in snapshot.running
    ]
    return _Section(("RUNNING", "NAME", "USER", "QUEUE", "NODE", "RAN", "COMMAND"), rows, total)


def _queued(snapshot: Snapshot) -> _Section:
    rows = [
        (job.group, job.name, job.user, job.queue, elapsed(job.submitted_at, None), job.reason)
        for job in snapshot.queued
    ]
    return _Section(("QUEUED", "NAME", "USER", "QUEUE", "AGE", "WHY"), rows, None)


def _shared(amounts: Mapping[str, float]) -> dict[str, float]:
    return {name: amount for name, amount in amounts.items() if name != "jobs"}


def _share_out(lines: int, wanted: Sequence[int]) -> list[int]:
    """Equal parts, and what one does not need goes to the others."""
    given = [0] * len(wanted)
    for served, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        given[index] = max(min(wanted[index], lines // (len(wanted) - served)), 0)
        lines -= given[index]
    return given


def _table(section: _Section, lines: int) -> list[Text]:
    """The headings and at most `lines` more, of which the last counts the rows that are left out."""
    shown = lines - 1 if (section.total or len(section.rows)) > lines > 1 else lines
    cells = [[plain(str(value)) for value in row] for row in section.rows[:shown]]
    used = [column for column in range(len(section.headings)) if any(row[column] for row in cells)]
    rows = [section.headings, *cells]
    widths = {column: min(max(cell_len(row[column]) for row in rows), _WIDEST_CELL) for column in used[:-1]}

    def line(row: Sequence[str]) -> Text:
        parts = []
        for column in used:
            colour = COLOURS.get(row[column], "") if section.headings[column] == "STATE" else ""
            parts.append(Text(row[column], colour))
            if column in widths:
                parts[-1].truncate(widths[column], overflow="ellipsis", pad=True)
        return Text(_GAP).join(parts)

    table = list(map(line, rows))
    table[0].stylize("bold")
    if shown < lines:
        table.append(Text(f"and {section.total - shown:,} more" if section.total else "and more", "dim"))
    return table

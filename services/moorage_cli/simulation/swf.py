"""Reads a log in the Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from moorage_cli.simulation.source import Source
from moorage_cli.terminal import counted
from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import CPU, MILLI
from moorage_core.simulator.workload import Arrival, Kind, Workload
from moorage_platform.data_files import read_text
from moorage_wire import model_pb2 as model

_FIELDS = 18
# Those that are used, counted from 1 as in the format's description.
_USED = {
    1: "job number",
    2: "submit time",
    4: "run time",
    5: "allocated processors",
    8: "requested processors",
    9: "requested time",
    12: "user",
}
_LARGEST = 10**10
_MAX_PROCS = re.compile(r"^\s*;\s*MaxProcs\s*:\s*([1-9]\d{0,8})(?![\d.,])", re.MULTILINE | re.IGNORECASE)


def read_swf(path: Path, processors: int | None = None) -> Source:
    """The machine is one node with a CPU for each processor."""
    # Old logs name people in their comments, in any encoding.
    text = read_text(path, errors="replace")
    rows = [
        _numbers(fields, path, number)
        for number, line in enumerate(text.split("\n"), 1)
        if (fields := line.partition(";")[0].split())
    ]
    if processors is None:
        if not (stated := _MAX_PROCS.search(text)):
            raise InvalidInput(f"{path} has no line like '; MaxProcs: 128'. Add one, or give --processors.")
        processors = int(stated[1])

    @cache
    def request(size: float, limit: float) -> Kind:
        return Kind("user", model.Scheduling(resources={CPU: f"{size:.3f}"}, time_limit_seconds=limit))

    @cache
    def kind(user: float, size: float, limit: float) -> Kind:
        return request(size, limit).of_user(f"user-{user:.0f}")

    arrivals: list[Arrival] = []
    dropped: Counter[str] = Counter()
    for job, submit, run, allocated, requested, limit, user in sorted(rows, key=lambda row: (row[1], row[0])):
        size = requested if requested > 0 else allocated
        if size <= 0:
            dropped["without a size"] += 1
        elif max(requested, allocated) > processors:
            dropped["larger than the machine"] += 1
        elif run <= 0:
            dropped["without a run time"] += 1
        elif not 0 < limit <= limits.DURATION_SECONDS:
            dropped["without a usable requested time"] += 1
        elif submit < 0:
            dropped["without a submit time"] += 1
        else:
            at_us, run_us = round(submit * SECOND_US), round(min(run, limit) * SECOND_US)
            arrivals.append(Arrival(at_us, kind(user, size, limit), run_us, f"{job:.0f}"))
    causes = ", ".join(f"{count:,} {cause}" for cause, count in dropped.items())
    if not arrivals:
        raise InvalidInput(f"{path} has no job to simulate{causes and f' ({causes})'}. Give a log that has.")
    machine = model.Node(name="machine", capacity={CPU: processors * MILLI})
    notes = [f"Left out {counted(dropped.total(), 'job')}: {causes}."] if dropped else []
    title = f"{path.name} on {counted(processors, 'processor')}"
    return Source(title, Workload({"machine": [machine]}, arrivals), notes)


def _numbers(fields: list[str], path: Path, line: int) -> list[float]:
    if len(fields) != _FIELDS:
        raise InvalidInput(
            f"{path}, line {line}: it has {counted(len(fields), 'field')}. Give a job {_FIELDS} numbers "
            "between spaces, in plain text, and start a comment with ';'."
        )
    numbers = []
    for place, name in _USED.items():
        try:
            numbers.append(float(fields[place - 1]))
        except ValueError:
            numbers.append(_LARGEST)
        if not abs(numbers[-1]) < _LARGEST:
            raise InvalidInput(
                f"{path}, line {line}: field {place} ({name}) is {quoted(fields[place - 1])}. "
                "Write a number of at most ten digits, or -1 if it is unknown."
            )
    return numbers

"""Results as text for people, and as JSON."""

import os
import platform
from dataclasses import asdict

import click
import psutil

from ops.bench.figures import Figure
from ops.bench.options import Options
from ops.bench.running import Result

_VERDICTS = {True: click.style("met", fg="green"), False: click.style("MISSED", fg="red"), None: ""}


def heading(options: Options) -> str:
    machine = ", ".join(f"{name} {value}" for name, value in _machine().items())
    legend = "Each figure: the median, (least to most, number of samples), and the target."
    caveat = "\nThese are quick sizes. The targets are for the full ones." if options.quick else ""
    return f"{machine}\n{legend}{caveat}"


def as_text(result: Result) -> str:
    title = f"{click.style(result.name, bold=True)}: {result.summary}"
    lines = [f"\n{title} [{result.seconds:.0f} s, load before {result.load_average:.1f}]"]
    lines += map(_row, result.figures)
    if result.skipped:
        lines.append(f"  Skipped: {result.skipped}")
    if result.error:
        lines.append(click.style(f"  FAILED: {result.error}", fg="red"))
    return "\n".join(lines)


def as_document(results: list[Result], options: Options) -> dict[str, object]:
    return {
        "machine": _machine(),
        "quick": options.quick,
        "scale": options.scale,
        "benchmarks": [
            asdict(result) | {"figures": [_judged(figure) for figure in result.figures]} for result in results
        ],
    }


def _judged(figure: Figure) -> dict[str, object]:
    values = figure.values
    return asdict(figure) | {
        "median": figure.median,
        "min": min(values),
        "max": max(values),
        "met": figure.met,
    }


def _machine() -> dict[str, object]:
    return {
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "architecture": platform.machine(),
        "python": platform.python_version(),
    }


def _row(figure: Figure) -> str:
    values, target = figure.values, figure.target
    spread = f"({_number(min(values))} to {_number(max(values))}, {len(values)})" if len(values) > 1 else ""
    wanted = f"{target.comparison} {_number(target.bound)}" if target else ""
    measured = f"{_number(figure.median):>10} {figure.unit:<8}"
    return f"  {figure.name:<48}{measured}{spread:<27} {wanted:<11}{_VERDICTS[figure.met]}".rstrip()


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

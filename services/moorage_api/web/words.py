"""Figures, times and messages as the templates show them."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

from moorage_core.lifecycle import STATE_NAMES
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, format_amount, format_duration, unit_of
from moorage_core.text import counted
from moorage_wire import api_pb2 as api

_RESOURCES = {GPU: "GPU", CPU: "CPU", MEMORY: "Memory"}


def count(number: float) -> str:
    return f"{round(number):,}"


def amount(exact: float, resource: str) -> str:
    """From the units of Node.capacity."""
    if (unit := unit_of(resource)) in (CPU, GPU):
        if exact >= 100 * MILLI:
            return count(exact / MILLI)
        return format_amount(unit, round(round(exact, -2 if exact >= 10 * MILLI else -1) or exact))
    text = format_amount(unit, round(exact))
    if unit != MEMORY or not exact:
        return text
    digits = text.rstrip("kKMGTPEi")
    return (
        f"{float(digits):.{3 if float(digits) < 999 else 4}g}\N{NO-BREAK SPACE}{text.removeprefix(digits)}B"
    )


def resource_name(resource: str) -> str:
    return _RESOURCES.get(resource, resource)


def in_order(amounts: Mapping[str, Any]) -> list[str]:
    """The resources, with GPUs first."""
    return [name for name in _RESOURCES if name in amounts] + sorted(amounts.keys() - _RESOURCES.keys())


def amounts(exact: Mapping[str, float]) -> str:
    parts = (
        amount(exact[name], name) + ("" if name == MEMORY else f"\N{NO-BREAK SPACE}{resource_name(name)}")
        for name in in_order(exact)
        if exact[name]
    )
    return " · ".join(parts)


def percent(fraction: float) -> str:
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def width(fraction: float) -> str:
    """For an SVG attribute."""
    return f"{100 * min(1, max(0, fraction)):.2f}%"


def duration(microseconds: float) -> str:
    seconds = max(0, microseconds) / 1e6
    return format_duration(round(seconds) if seconds >= 10 else round(seconds, 2))


def utc(microseconds: int) -> str:
    return f"{datetime.fromtimestamp(microseconds // 1_000_000, UTC):%Y-%m-%d %H:%M:%S} UTC"


def moment(microseconds: int, form: str = "ago") -> Markup:
    """The script puts it in the reader's zone, and keeps it current without a new page."""
    if not microseconds:
        return Markup()
    stamp = datetime.fromtimestamp(microseconds / 1e6, UTC).isoformat(timespec="milliseconds")
    return Markup('<time datetime="{}" data-form="{}">{}</time>').format(stamp, form, utc(microseconds))


def sentence(message: str) -> Markup:
    """One of Moorage's own, whose commands are between backquotes."""
    parts = message.split("`")
    if not len(parts) % 2:
        return escape("`".join(parts))
    return Markup().join(
        Markup("<code>{}</code>").format(one) if at % 2 else one for at, one in enumerate(parts)
    )


def capital(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".")


def hours(number: float) -> str:
    """A short job must not read as none."""
    if number < 0.01:
        return "<0.01" if number else "0"
    return f"{number:,.{0 if number >= 100 else 1 if number >= 1 else 2}f}"


def standing(step: api.Job) -> str:
    """Of a gang or a sweep, the state that matters most among its jobs."""
    by_weight = "failed", "running", "leased", "queued", "preempted", "cancelled", "succeeded"
    return next((name for name in by_weight if getattr(step.group_states, name)), STATE_NAMES[step.state])


_BY_NAME = count, counted, amount, amounts, in_order, percent, width, duration, moment, sentence, capital
FILTERS: dict[str, Callable[..., object]] = {
    "state": STATE_NAMES.__getitem__,
    "resource": resource_name,
    **{one.__name__: one for one in (*_BY_NAME, hours, standing)},
}

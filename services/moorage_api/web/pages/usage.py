"""Usage reports, as a table and as CSV."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from moorage.usage import KEYS, Usage, UsageQuery, Window, key_values, parse_keys
from moorage.usage_csv import as_csv_text
from moorage_api.web.pages.downloads import attachment
from moorage_api.web.visit import Page, Visit
from moorage_wire.api_grpc import MoorageBase

_PER_PAGE = 100
# The start of each resource's fields, and its heading.
_RESOURCES = {"gpu_hours": "GPU-hours", "cpu_hours": "CPU-hours", "memory_gib_hours": "Memory GiB-hours"}


class Hours(NamedTuple):
    requested: float
    measured: float
    used: float | None


async def show(visit: Visit) -> Page:
    keys, window, rows = await _report(visit)
    totals = {name: _hours(rows, name) for name in _RESOURCES}
    names = [name for name, hours in totals.items() if hours.requested or hours.used]
    if names and "day" not in keys:
        rows.sort(key=lambda row: [-getattr(row, f"{name}_requested") for name in names])
    page = visit.fields.number("page")
    shown = {
        "keys": keys,
        "all_keys": KEYS,
        "since_us": round(window.since.timestamp() * 1e6),
        "until_us": round(window.until.timestamp() * 1e6),
        "headings": [_RESOURCES[name] for name in names],
        "totals": [totals[name] for name in names],
        "largest": [max(getattr(row, f"{name}_requested") for row in rows) or 1 for name in names],
        "rows": [
            (key_values(row, keys), row.jobs, [_hours([row], name) for name in names])
            for row in rows[page * _PER_PAGE :][:_PER_PAGE]
        ],
        "page": page,
        "pages": -(-len(rows) // _PER_PAGE),
    }
    return Page("usage.html", "Usage", shown)


async def export(visit: Visit) -> Response:
    keys, window, rows = await _report(visit)
    name = f"usage-{window.since:%Y-%m-%d}-to-{window.until:%Y-%m-%d}.csv"
    return Response(as_csv_text(keys, rows), headers=attachment(name.encode(), "text/csv; charset=utf-8"))


async def _report(visit: Visit) -> tuple[list[str], Window, list[Usage]]:
    fields = visit.fields
    keys = parse_keys(fields.texts("by")) or ["queue"]
    window = Window(fields.text("since", "7d"), fields.text("until") or None)
    query = UsageQuery(keys, window, fields.text("queue"), fields.text("user"))
    return keys, window, query.rows(await visit.calls.ask(MoorageBase.GetUsage, query.request))


def _hours(rows: Sequence[Usage], name: str) -> Hours:
    requested, measured, used = ([getattr(row, f"{name}_{part}") for row in rows] for part in Hours._fields)
    known = [hours for hours in used if hours is not None]
    return Hours(math.fsum(requested), math.fsum(measured), math.fsum(known) if known else None)

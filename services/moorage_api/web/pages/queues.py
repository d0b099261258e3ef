"""The queue tree, and one queue."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from moorage_api.web.history import SPANS, charts
from moorage_api.web.live import ALL_FACTS, Interest
from moorage_api.web.visit import Page, Visit, or_trouble
from moorage_api.web.words import in_order
from moorage_core.errors import NotFound, quoted
from moorage_core.quantities import CPU
from moorage_core.resources import JOBS
from moorage_core.verbs import VERB_NAMES
from moorage_wire import api_pb2 as api

_PER_PAGE = 100
_INTEREST = Interest(ALL_FACTS, seconds=30)


class Share(NamedTuple):
    """One queue's use of one resource, against what it is entitled to."""

    report: api.QueueReport
    used: float
    waiting: float
    entitled: float
    # What its bar's whole width stands for.
    scale: float

    @classmethod
    def of_all(cls, reports: Sequence[api.QueueReport], resource: str) -> list[Self]:
        parts = [[part.get(resource, 0) for part in (one.used, one.demand, one.deserved)] for one in reports]
        # A backlog has no bound, so it is cut off a little past the rest.
        scale = 1.25 * max((max(used, entitled) for used, _, entitled in parts), default=0)
        scale = scale or max((demand for _, demand, _ in parts), default=0) or 1
        return [
            cls(report, used, max(0, demand - used), entitled, scale)
            for report, (used, demand, entitled) in zip(reports, parts, strict=True)
        ]


def chosen_resource(visit: Visit, demand: Mapping[str, float]) -> tuple[list[str], str]:
    """Those that are asked for at all, and the one to show."""
    resources = [name for name in in_order(demand) if name != JOBS]
    return resources, visit.fields.text("resource", resources[0] if resources else CPU)


async def show(visit: Visit) -> Page:
    queues, search = await visit.questions.queues(visit.is_live), visit.fields.text("q").lower()
    rows = [row for row in queues.below() if search in row[1].lower()]
    page = visit.fields.number("page")
    on_page = rows[page * _PER_PAGE :][:_PER_PAGE]
    resources, resource = chosen_resource(visit, queues.figures.demand(queues.names))
    shares = Share.of_all([queues.figures.report(name) for _, name in on_page], resource)
    shown = {
        "rows": [(0 if search else depth, share) for (depth, _), share in zip(on_page, shares, strict=True)],
        "parents": queues.children,
        "settings": queues.settings.saved,
        "total": len(rows),
        "page": page,
        "pages": -(-len(rows) // _PER_PAGE),
        "resources": resources,
        "resource": resource,
    }
    return Page("queues.html", "Queues", shown, _INTEREST)


async def show_one(visit: Visit) -> Page:
    name, queues = visit.fields.text("name"), await visit.questions.queues(visit.is_live)
    if name not in queues.names:
        raise NotFound(f"There is no queue {quoted(name)} that you may see.")
    report, children = queues.figures.report(name), queues.children.get(name, [])
    resources = in_order({**report.demand, **report.guarantee, **report.cap, **report.deserved})
    lineage = list(queues.settings.lineage(name))
    shown = {
        "report": report,
        "queue": lineage[0],
        "above": [one.name for one in reversed(lineage) if one.name != name],
        "children": list(map(queues.figures.report, children[:_PER_PAGE])),
        "child_count": len(children),
        "shares": {resource: Share.of_all([report], resource)[0] for resource in resources},
        "history": None if children else await or_trouble(charts(visit, name)),
        "spans": SPANS,
        "grants": [
            (above.name, grant.subjects, [VERB_NAMES[verb] for verb in grant.verbs])
            for above in lineage
            for grant in above.access.permissions
        ],
    }
    return Page("queue.html", f"Queue {name}", shown, _INTEREST)

"""The queue tree, and one queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from moorage_api.web.history import SPANS, charts
from moorage_api.web.live import ALL_FACTS, Interest
from moorage_api.web.visit import Page, Visit, or_trouble
from moorage_api.web.words import in_order
from moorage_core.errors import NotFound, quoted
from moorage_core.quantities import CPU
from moorage_core.resources import JOBS
from moorage_core.verbs import VERB_NAMES
from moorage_platform.auth import caller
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


def chosen_resource(visit: Visit, reports: Sequence[api.QueueReport]) -> tuple[list[str], str]:
    """Those that are asked for at all, and the one to show."""
    resources = in_order({name: 0 for report in reports for name in report.demand if name != JOBS})
    return resources, visit.fields.text("resource", resources[0] if resources else CPU)


async def show(visit: Visit) -> Page:
    reports, search = await visit.questions.queues(visit.is_live), visit.fields.text("q").lower()
    rows = [row for row in _in_tree_order(reports) if search in row[1].name.lower()]
    page = visit.fields.number("page")
    on_page = rows[page * _PER_PAGE :][:_PER_PAGE]
    resources, resource = chosen_resource(visit, reports)
    shares = Share.of_all([report for _, report in on_page], resource)
    shown = {
        "rows": [(0 if search else depth, share) for (depth, _), share in zip(on_page, shares, strict=True)],
        "parents": {report.parent for report in reports},
        "settings": caller.get().follower.state.queues.saved,
        "total": len(rows),
        "page": page,
        "pages": -(-len(rows) // _PER_PAGE),
        "resources": resources,
        "resource": resource,
    }
    return Page("queues.html", "Queues", shown, _INTEREST)


async def show_one(visit: Visit) -> Page:
    name, reports = visit.fields.text("name"), await visit.questions.queues(visit.is_live)
    report = next((one for one in reports if one.name == name), None)
    queues = caller.get().follower.state.queues
    if report is None or name not in queues.saved:
        raise NotFound(f"There is no queue {quoted(name)} that you may see.")
    children = [one for one in reports if one.parent == name]
    resources = in_order({**report.demand, **report.guarantee, **report.cap, **report.deserved})
    lineage = list(queues.lineage(name))
    shown = {
        "report": report,
        "queue": queues.saved[name],
        "above": [one.name for one in reversed(lineage) if one.name != name],
        "children": children[:_PER_PAGE],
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


def _in_tree_order(reports: Sequence[api.QueueReport]) -> Iterator[tuple[int, api.QueueReport]]:
    """With the depth of each."""
    children = defaultdict(list)
    for report in reports:
        children[report.parent].append(report)

    def below(parent: str, depth: int) -> Iterator[tuple[int, api.QueueReport]]:
        for report in children[parent]:
            yield depth, report
            yield from below(report.name, depth + 1)

    return below("", 0)

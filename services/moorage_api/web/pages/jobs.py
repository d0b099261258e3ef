"""The list of jobs, or of their groups. Its whole view is in the URL."""

import re
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from moorage_api.web.live import JOB_FACTS, SETTING_FACTS, Interest
from moorage_api.web.nearest import nearest
from moorage_api.web.rendering import render
from moorage_api.web.visit import Fields, Page, Visit
from moorage_core.errors import InvalidInput, quoted
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.quantities import parse_duration
from moorage_platform.auth import caller
from moorage_platform.clock import now_us
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.api_grpc import MoorageBase

STATES: dict[str, model.JobState] = {name: getattr(model, name.upper()) for name in STATE_NAMES.values()}
# The fields of the URL that choose jobs, apart from "state".
FILTERS = ("q", "queue", "set", "no_set", "user", "label", "executor", "node", "since", "within")

_PER_PAGE = 50
# For a window such as "the last hour".
_IDLE_SECONDS = 60
_SUGGESTED_QUEUES = 200
_ORDERS = {
    "id": api.BY_NUMBER,
    "name": api.BY_NAME,
    "state": api.BY_STATE,
    "queue": api.BY_QUEUE,
    "set": api.BY_SET,
    "user": api.BY_USER,
    "started": api.BY_STARTED,
    "ended": api.BY_ENDED,
    "time": api.BY_RUN_TIME,
}
_GROUP_ORDERS = {"jobs": api.COUNTS_BY_JOBS, "newest": api.COUNTS_BY_NEWEST, "value": api.COUNTS_BY_VALUE}
_GROUPS = ("queue", "set", "user", "state", "label")
_TERM = re.compile(r'(?<!\S)(queue|set|user|state|label|node|executor):("[^"]*"|\S+)')
_STATE_TERM = re.compile(r"(?<!\S)state:\S+\s*")


class UnknownQueue(NamedTuple):
    # Empty if no name is near.
    meant: str
    link: str


def query_of(fields: Fields) -> api.JobQuery:
    """Terms such as "user:NAME" in the search count as that field."""
    given = {name: fields.texts(name) for name in (*FILTERS, "state")}
    for name, value in _TERM.findall(search := fields.text("q")):
        given[name].append(value.strip('"'))
    last = {name: values[-1] if values else "" for name, values in given.items()}
    states = [name.lower() for listed in given["state"] for name in listed.split(",")]
    if unknown := set(states) - STATES.keys():
        raise InvalidInput(f"state: {quoted(min(unknown))} is unknown. Use one of: {', '.join(STATES)}.")
    return api.JobQuery(
        jobs=given["within"],
        queue=last["queue"],
        job_set="" if last["no_set"] else last["set"] or None,
        states=sorted({STATES[name] for name in states}),
        user=last["user"],
        labels=given["label"],
        executor=last["executor"],
        node=last["node"],
        since_us=now_us() - round(1e6 * parse_duration(last["since"], "since")) if last["since"] else 0,
        search=_TERM.sub("", search).strip(),
    )


async def show(visit: Visit) -> Page:
    fields, query = visit.fields, query_of(visit.fields)
    group = fields.choice("group", _GROUPS)
    in_any_state = api.JobQuery()
    in_any_state.CopyFrom(query)
    in_any_state.ClearField("states")
    counts = (await visit.calls.ask(MoorageBase.CountJobs, api.CountJobsRequest(query=in_any_state))).total
    states = [STATE_NAMES[state] for state in query.states]
    asking = caller.get()
    queues = list(filter(asking.sees_queue, asking.follower.state.queues.saved))
    # A hidden queue reads as one that does not exist. Jobs outlast a deleted one, and are still listed.
    is_unknown = query.queue and not counts.total and query.queue not in queues
    shown = {
        "query": query,
        "group": group,
        "groups": _GROUPS,
        "counts": counts,
        "states": states,
        "stateless_search": _STATE_TERM.sub("", fields.text("q")).strip() or None,
        "matching": sum(getattr(counts, name) for name in states) if states else counts.total,
        "filters": [(name, value) for name in FILTERS for value in fields.texts(name)],
        "queues": sorted(queues[:_SUGGESTED_QUEUES]),
        "unknown_queue": _unknown_queue(visit, query.queue, queues) if is_unknown else None,
    }
    table, seconds = (
        (await _groups(visit, query, group), _IDLE_SECONDS) if group else await _rows(visit, query)
    )
    return Page("jobs.html", "Jobs", shown | table, Interest(JOB_FACTS | SETTING_FACTS, seconds=seconds))


def _unknown_queue(visit: Visit, name: str, seen: list[str]) -> UnknownQueue:
    meant = nearest(name, seen)
    search = _TERM.sub(lambda term: "" if term[1] == "queue" else term[0], visit.fields.text("q"))
    return UnknownQueue(meant, visit.link(queue=meant, q=search.strip() or None))


async def _rows(visit: Visit, query: api.JobQuery) -> tuple[dict[str, object], float]:
    """And for how long they will do, if nothing happens."""
    # Inside a sweep, its tasks are in their own order.
    default = "id" if query.jobs else "-id"
    sort = visit.fields.choice("sort", [*_ORDERS, *(f"-{name}" for name in _ORDERS)], default)
    is_folded = not query.jobs and visit.fields.choice("fold", ("yes", "no"), "yes") == "yes"
    request = api.ListJobsRequest(
        query=query,
        order=_ORDERS[sort.lstrip("-")],
        ascending=not sort.startswith("-"),
        cursor=visit.fields.text("after"),
        limit=_PER_PAGE,
        fold=is_folded,
        without_reasons=True,
    )
    listed = await visit.calls.ask(MoorageBase.ListJobs, request)
    is_explained = await visit.reasons.fill_in(listed.jobs, visit.is_live)
    view = visit.link().partition("?")[2]
    rows = Markup().join(_row(job.SerializeToString(deterministic=True), view) for job in listed.jobs)
    shown = {"rows": rows, "after": listed.next_cursor, "sort": sort, "is_folded": is_folded}
    # Why a job waits changes without an event of its own.
    is_waiting = any(job.state == model.QUEUED for job in listed.jobs)
    return shown, 1 if not is_explained else 10 if is_waiting else _IDLE_SECONDS


@lru_cache(maxsize=4096)
def _row(encoded: bytes, view: str) -> Markup:
    """From one refresh to the next, most rows are the same."""
    return Markup(render("job_row.html", job=api.Job.FromString(encoded), fields=Fields(view.encode())))


async def _groups(visit: Visit, query: api.JobQuery, group: str) -> dict[str, object]:
    sort, key = visit.fields.text("sort"), visit.fields.text("key")
    sort = sort if sort.lstrip("-") in _GROUP_ORDERS else "-jobs"
    if group == "label" and not key:
        return {"rows": None, "after": "", "sort": sort}
    request = api.CountJobsRequest(
        query=query,
        by=f"label:{key}" if group == "label" else group,
        order=_GROUP_ORDERS[sort.lstrip("-")],
        ascending=not sort.startswith("-"),
        cursor=visit.fields.text("after"),
        limit=_PER_PAGE,
    )
    counted = await visit.calls.ask(MoorageBase.CountJobs, request)

    def link(count: api.JobCount) -> str:
        narrowed: dict[str, object] = {group: count.value} if count.HasField("value") else {"no_set": "yes"}
        if group == "label":
            label = f"{key}={count.value}" if count.HasField("value") else f"!{key}"
            narrowed = {"label": [*visit.fields.texts("label"), label]}
        return visit.link(group=None, key=None, sort=None, **narrowed)

    rows = [(count, link(count)) for count in counted.counts]
    return {"rows": rows, "values": counted.values, "after": counted.next_cursor, "sort": sort}

"""Filters and orders for jobs, as the api's messages."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import TypedDict, TypeVar

from moorage import fields
from moorage.moments import Moment, microseconds, moment_of
from moorage.selection import JobReference, references
from moorage.specs import Duration
from moorage_core.errors import InvalidInput, quoted
from moorage_core.lifecycle import STATE_NAMES
from moorage_wire import api_pb2 as api

# Rules such as "project=atlas", "project" (any value) and "!project" (none), or {"project": "atlas"}.
Labels = str | Collection[str] | Mapping[str, str]
Order = TypeVar("Order")

JOB_ORDERS = {
    "id": api.BY_NUMBER,
    "name": api.BY_NAME,
    "queue": api.BY_QUEUE,
    "set": api.BY_SET,
    "user": api.BY_USER,
    "state": api.BY_STATE,
    "started": api.BY_STARTED,
    "ended": api.BY_ENDED,
    "ran": api.BY_RUN_TIME,
}
COUNT_ORDERS = {"jobs": api.COUNTS_BY_JOBS, "newest": api.COUNTS_BY_NEWEST, "name": api.COUNTS_BY_VALUE}


class JobFilters(TypedDict, total=False):
    """Each that is given must match."""

    queue: str
    job_set: str
    user: str
    states: Collection[str]
    labels: Labels
    executor: str
    node: str
    """Of its latest attempt, like `executor`."""
    since: Moment | None
    until: Moment | None
    """With `since`, when it was submitted."""
    search: str
    """Each word is the job's number, or occurs in its name (without one: its command), in any case."""
    gpus_idle_for: Duration | None
    """Running jobs whose GPUs have been seen idle for that long."""


def job_query(jobs: Iterable[JobReference], filters: JobFilters) -> api.JobQuery:
    if unknown := filters.keys() - JobFilters.__annotations__:
        raise InvalidInput(
            f"{min(unknown)}: there is no such filter. Use {', '.join(JobFilters.__annotations__)}."
        )
    states = map(state_name, fields.texts("states", filters.get("states", ())))
    query = api.JobQuery(jobs=references(jobs), states=states, labels=_label_rules(filters.get("labels", ())))
    for name in ("queue", "job_set", "user", "executor", "node", "search"):
        if text := fields.text(name, filters.get(name, "")):
            setattr(query, name, text)
    now = datetime.now(UTC)
    if (since := filters.get("since")) is not None:
        query.since_us = microseconds(moment_of("since", since, now))
    if (until := filters.get("until")) is not None:
        query.until_us = max(microseconds(moment_of("until", until, now)), 1)
    if (idle := filters.get("gpus_idle_for")) is not None:
        query.gpus_idle_us = round(fields.seconds("gpus_idle_for", idle) * 1e6)
    return query


def job_order(sort: str) -> tuple[api.JobOrder, bool]:
    """The order, and whether it ascends."""
    return _order(sort, JOB_ORDERS)


def count_order(sort: str) -> tuple[api.CountOrder, bool]:
    return _order(sort, COUNT_ORDERS)


def state_name(state: str) -> str:
    if state.lower() not in STATE_NAMES.values():
        raise InvalidInput(f"states: {quoted(state)} is not a state. Use {', '.join(STATE_NAMES.values())}.")
    return state.upper()


def _order(sort: str, orders: Mapping[str, Order]) -> tuple[Order, bool]:
    word = fields.text("sort", sort).strip().lower()
    if (name := word.removeprefix("-")) not in orders:
        raise InvalidInput(
            f"sort: cannot sort by {quoted(sort)}. Use {', '.join(orders)}. A minus before it descends."
        )
    return orders[name], name == word


def _label_rules(labels: Labels) -> list[str]:
    if isinstance(labels, Mapping):
        return [
            f"{fields.text('labels', key)}={fields.text(f'labels.{key}', value)}"
            for key, value in labels.items()
        ]
    return fields.texts("labels", labels)

"""The first page: what needs attention, use and backlog, and who has their share."""

from typing import NamedTuple

import anyio

from moorage_api.web.history import SPANS, Charts, charts
from moorage_api.web.live import ALL_FACTS, Interest
from moorage_api.web.pages.queues import Share, chosen_resource
from moorage_api.web.visit import Page, Trouble, Visit, or_trouble, url
from moorage_api.web.words import duration
from moorage_core import limits
from moorage_core.text import counted
from moorage_platform.bus import EVENTS
from moorage_platform.clock import now_us
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log

_QUEUES_SHOWN = 10
_NAMED = 5
# The ingester does not record how far it is after every commit.
_LAG_SECONDS = 15


class Concern(NamedTuple):
    is_grave: bool
    heading: str
    words: str
    link: str = ""


async def show(visit: Visit) -> Page:
    status = await or_trouble(visit.questions.status(visit.is_live))
    history = await or_trouble(charts(visit))
    concerns = [*_outages(status, history), *await _lag(visit)]
    concerns += [] if isinstance(status, Trouble) else _concerns(status)
    pool = visit.fields.text("pool") if isinstance(history, Trouble) else history.pool
    queues = {} if isinstance(status, Trouble) else await _queues(visit, pool)
    shown = {
        "status": status,
        "concerns": sorted(concerns, key=lambda concern: not concern.is_grave),
        "history": history,
        "spans": SPANS,
        **queues,
    }
    return Page("overview.html", "Overview", shown, Interest(ALL_FACTS, seconds=5))


async def _queues(visit: Visit, pool: str) -> dict[str, object]:
    queues = await visit.questions.queues(visit.is_live)
    figures, leaves = queues.figures, queues.leaves(pool)
    resources, resource = chosen_resource(visit, figures.demand(leaves))
    largest = figures.largest(leaves, resource, _QUEUES_SHOWN)
    queued, running = figures.own_jobs(queues.names)
    return {
        "running": running.sum(),
        "queued": queued.sum(),
        "waiting_queues": int((queued > 0).sum()),
        "shares": Share.of_all(list(map(figures.report, largest)), resource),
        "queue_count": len(leaves),
        "resources": resources,
        "resource": resource,
    }


def _outages(status: api.Status | Trouble, history: Charts | Trouble) -> list[Concern]:
    parts = {"No scheduler leads": status, "Job history is out of reach": history}
    return [Concern(True, name, part.complaint) for name, part in parts.items() if isinstance(part, Trouble)]


async def _lag(visit: Visit) -> list[Concern]:
    with anyio.move_on_after(limits.READY_LAG_SECONDS):
        oldest = await visit.bus.message_from(EVENTS, await visit.bus.ingested() + 1)
        age_us = now_us() - log.Commit.FromString(oldest.data or b"").time_us if oldest else 0
        if age_us > _LAG_SECONDS * 1e6:
            words = (
                f"Lists of jobs and usage are {duration(age_us)} behind. Check the ingester and PostgreSQL."
            )
            return [Concern(False, "The read model lags", words)]
    return []


def _concerns(status: api.Status) -> list[Concern]:
    concerns, troubled = [], url("/nodes", troubled="yes")
    for state, is_grave, meaning in (
        ("lost", True, "Jobs that ran there are started again elsewhere."),
        ("silent", False, "Jobs there are given up if that lasts."),
    ):
        if names := [one.name for one in status.executors if one.state == state]:
            more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
            words = f"{', '.join(names[:_NAMED])}{more}. {meaning}"
            heading = counted(len(names), f"{state} executor")
            concerns.append(Concern(is_grave, heading, words, troubled * is_grave))
    if status.policy_error:
        words = f"{status.policy_error} Revision {status.policy_revision} stays in force."
        concerns.append(Concern(True, "A policy was refused", words, "/policy"))
    for alert in status.alerts:
        heading, _, words = alert.partition(". ")
        concerns.append(Concern(False, heading, words, troubled * ("`moorage node" in alert)))
    if not status.executors:
        words = "No job can run until one connects. Start one with `moorage executor host`."
        concerns.append(Concern(False, "There is no executor", words))
    return concerns

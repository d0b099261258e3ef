"""Keeps open pages current. A view is rendered again only after a change, and once for all who show it."""

import asyncio
import hashlib
import math
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from moorage_api.web.pacing import Turns
from moorage_core.columns import I8, Column, unpack
from moorage_wire import log_pb2 as log

_ROW_FACTS = frozenset({"leased", "started", "stopping", "ended"})
_RANGE_FACTS = frozenset({"cancelled", "gated", "reopened", "amended"})
JOB_FACTS = frozenset({"submitted", "joined", *_ROW_FACTS, *_RANGE_FACTS})
FLEET_FACTS = frozenset({"executor_changed", "cordoned", "health_changed", "leased", "ended"})
SETTING_FACTS = frozenset({"queue_saved", "queue_deleted", "policy_applied", "pause_switched"})
ALL_FACTS = JOB_FACTS | FLEET_FACTS | SETTING_FACTS

_SHORTEST_REST_SECONDS = 0.3
# A change to one of so few jobs is rare, and need not wait for its turn.
_FEW_JOBS = 64
_UNWATCHED_SECONDS = 40.0
_VIEWS = 1_000


class Interest(NamedTuple):
    """What a page shows, and so when it is out of date."""

    facts: frozenset[str] = frozenset()
    jobs: range = range(0)
    # For what the log does not tell.
    seconds: float = math.inf


class Rendered(NamedTuple):
    html: str
    title: str
    interest: Interest
    # Of the log, before anything was asked.
    position: int
    status: int = 200

    @property
    def digest(self) -> str:
        return hashlib.blake2b(self.html.encode(), digest_size=8).hexdigest()


@dataclass
class _View:
    rendered: Rendered | None = None
    digest: str = ""
    interest: Interest = field(default_factory=lambda: Interest(ALL_FACTS))
    is_stale: bool = True
    is_urgent: bool = False
    is_rendering: bool = False
    expires: float = math.inf
    rest_until: float = 0.0
    ticket: int | None = None
    watched: float = 0.0
    news: asyncio.Event = field(default_factory=asyncio.Event)

    def announce(self) -> None:
        self.news.set()
        self.news = asyncio.Event()


class Views:
    def __init__(self) -> None:
        # The longest unwatched first.
        self._views: dict[Hashable, _View] = {}
        self._turns = Turns()

    def take(self, events: list[log.Event]) -> None:
        """From the api's reader of the log."""
        self._forget(anyio.current_time())
        if not self._views:
            return
        self._turns.count(sum(len(one.leased.job) // 8 + len(one.submitted.count) // 4 for one in events))
        facts = {event.WhichOneof("fact") for event in events}
        touched: list[_Touched] | None = None
        for view in self._views.values():
            if view.is_stale and (view.is_urgent or not view.interest.jobs):
                continue
            if jobs := view.interest.jobs:
                touched = list(_touched(events)) if touched is None else touched
                if any(one.overlaps(jobs) for one in touched):
                    view.is_stale, view.is_urgent = True, len(jobs) <= _FEW_JOBS
            view.is_stale |= not view.interest.facts.isdisjoint(facts)
            if view.is_stale:
                view.announce()

    async def newer(
        self,
        key: Hashable,
        render: Callable[[], Awaitable[Rendered]],
        position: int,
        digest: str,
        seconds: float,
    ) -> Rendered | None:
        """Than the one that the browser shows. It waits for so many seconds at most."""
        now = anyio.current_time()
        view = self._views[key] = self._views.pop(key, _View())
        view.watched, deadline = now, now + seconds
        self._forget(now)
        while True:
            if (due := self._due(view, now := anyio.current_time())) <= now:
                await self._refresh(view, render)
                continue
            if view.rendered and view.digest != digest and view.rendered.position >= position:
                return view.rendered
            if now >= deadline:
                return None
            # The loop's timers count whole milliseconds, and a shorter one would spin.
            with anyio.move_on_after(min(due, deadline) - now + 0.002):
                await view.news.wait()

    def _due(self, view: _View, now: float) -> float:
        if view.is_rendering:
            return math.inf
        if not view.is_stale and now < view.expires:
            return view.expires
        if view.is_urgent or now < view.rest_until:
            return view.rest_until
        view.ticket = view.ticket or self._turns.ticket()
        return now + self._turns.seconds_until(view.ticket)

    async def _refresh(self, view: _View, render: Callable[[], Awaitable[Rendered]]) -> None:
        began = anyio.current_time()
        view.is_rendering, view.is_stale, view.is_urgent, view.ticket = True, False, False, None
        try:
            rendered = await render()
        except BaseException:
            view.is_stale = True
            raise
        else:
            # A change to jobs that it has only now begun to show would have been missed.
            view.is_stale |= bool(view.rendered) and rendered.interest[:2] != view.interest[:2]
            view.rendered, view.digest, view.interest = rendered, rendered.digest, rendered.interest
        finally:
            now = anyio.current_time()
            view.is_rendering, view.expires = False, now + view.interest.seconds
            view.rest_until = now + min(max(_SHORTEST_REST_SECONDS, now - began), 2.0)
            view.announce()

    def _forget(self, now: float) -> None:
        while self._views:
            key, view = next(iter(self._views.items()))
            if len(self._views) <= _VIEWS and now < view.watched + _UNWATCHED_SECONDS:
                return
            del self._views[key]


class _Touched(NamedTuple):
    first: Column
    end: Column
    span: range

    def overlaps(self, jobs: range) -> bool:
        is_near = self.span.start < jobs.stop and jobs.start < self.span.stop
        return is_near and bool(((self.first < jobs.stop) & (jobs.start < self.end)).any())


def _touched(events: list[log.Event]) -> Iterable[_Touched]:
    for event in events:
        if (fact := event.WhichOneof("fact")) in _ROW_FACTS:
            first = unpack(getattr(event, fact).job, I8)
            end = first + 1
        elif fact in _RANGE_FACTS:
            first = unpack(getattr(event, fact).first, I8)
            end = first + unpack(getattr(event, fact).count, I8)
        else:
            continue
        if first.size:
            yield _Touched(first, end, range(first.min(), end.max()))

"""The metrics service: follows the log and the leader's pulses, and serves Prometheus."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing
from functools import partial
from typing import TypeVar

import anyio
from nats.aio.msg import Msg
from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from moorage_core import limits
from moorage_core.errors import LogGap, Unavailable
from moorage_core.load import Load
from moorage_core.load_reports import decode_samples
from moorage_core.state import State
from moorage_metrics.gauges import pool_gauges, state_gauges
from moorage_metrics.job_flow import JobFlow
from moorage_metrics.labels import Labels
from moorage_metrics.leader import LeaderWatch
from moorage_metrics.node_gauges import health_gauges, load_gauges
from moorage_metrics.queue_gauges import group_queues, queue_gauges
from moorage_metrics.services import ServiceWatch
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.commands import LOAD, subscribe_pulses
from moorage_platform.gates import UsersGate
from moorage_platform.http_server import serve_http
from moorage_platform.listener import Listener
from moorage_platform.pacing import read_commits_lazily
from moorage_platform.presence import attend
from moorage_platform.probes import probe_routes
from moorage_platform.settings import Settings
from moorage_platform.snapshots import load_state
from moorage_platform.vitals import vitals

LINGER_SECONDS = 0.25
# Less than the 10 s after which Prometheus gives up a scrape.
START_PATIENCE_SECONDS = 5.0

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

logger = logging.getLogger(__name__)
T = TypeVar("T")


async def serve(settings: Settings) -> None:
    settings.require("nats_url", "api_tokens" if settings.api_tokens else "metrics_token")
    exporter = _Exporter(settings)
    listener = Listener.of(settings, "metrics_listen")
    gate = UsersGate(settings, exporter, settings.metrics_token)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(serve_http, [*probe_routes(), Route("/metrics", exporter.scrape)], listener, gate)
        async with attend(settings, "metrics") as bus:
            tasks.start_soon(exporter.services.run, bus)
            await exporter.follow(bus)


class _Exporter(Collector):
    def __init__(self, settings: Settings) -> None:
        self._leader = LeaderWatch()
        self.services = ServiceWatch()
        self._queues, self._pools = Labels(limits.LABELLED_QUEUES), Labels(limits.LABELLED_POOLS)
        self._flow = JobFlow(State(), 0, self._queues)
        self._load = Load(self._flow.state)
        self._caught_up = anyio.Event()

    async def follow(self, bus: Bus) -> None:
        await subscribe_pulses(bus, self._leader.hear)
        history_end = await _through_outages(bus.log_end)
        self._flow = flow = JobFlow(
            await _through_outages(partial(load_state, bus)), history_end, self._queues
        )
        vitals().follow(bus, lambda: flow.state.position)
        self._load = Load(flow.state)
        await bus.client.subscribe(bus.subject(LOAD), cb=self._on_samples)
        while True:
            try:
                async with aclosing(read_commits_lazily(bus, flow.state.position, LINGER_SECONDS)) as batches:
                    while True:
                        if flow.state.position >= history_end:
                            self._caught_up.set()
                        flow.follow(commit for _, commit in await anext(batches))
            except LogGap as gap:
                newer = await _through_outages(partial(load_state, bus))
                if newer.position <= flow.state.position:
                    raise
                logger.warning("%s Going on from a snapshot; the jobs in between are not counted.", gap)
                flow.state, self._load = newer, Load(newer)

    async def _on_samples(self, message: Msg) -> None:
        self._load.take(decode_samples(message.data), now_us())

    def collect(self) -> Iterator[Metric]:
        state, now = self._flow.state, now_us()
        groups = group_queues(state, self._queues)
        yield from queue_gauges(state, groups, self._leader.deserved, now)
        yield from pool_gauges(state, self._pools)
        yield from state_gauges(state)
        yield from health_gauges(state, groups)
        yield from load_gauges(state, self._load, groups, now)
        yield from self._flow.collect(groups.labels)
        yield from self.services.collect()
        yield from self._leader.collect()

    async def scrape(self, request: Request) -> Response:
        # Gauges from the middle of a replay would pass for the present.
        await self.catch_up()
        return Response(generate_latest(self), media_type=_CONTENT_TYPE)

    @property
    def state(self) -> State:
        return self._flow.state

    async def catch_up(self, position: int = 0) -> None:
        """It follows at its own pace, so a token that is newer than that works at the next scrape."""
        with anyio.move_on_after(START_PATIENCE_SECONDS):
            await self._caught_up.wait()
        if not self._caught_up.is_set():
            raise Unavailable("The log is not read yet. If this lasts, check that NATS runs.")


async def _through_outages(call: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await call()
        except Unavailable as outage:
            logger.warning("%s", outage)

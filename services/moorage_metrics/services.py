"""The installation itself: which services run, how far they lag, and what NATS holds."""

import time
from collections.abc import Iterator
from typing import NoReturn

import anyio
import nats.errors
from nats.aio.msg import Msg
from prometheus_client.core import GaugeMetricFamily, Metric

from moorage_core.errors import MoorageError
from moorage_metrics.families import gauge
from moorage_platform.bus import EVENTS, SNAPSHOTS, SPECS, Bus
from moorage_platform.clock import now_us
from moorage_platform.presence import ROLL_CALL, SERVICES
from moorage_wire import log_pb2 as log
from moorage_wire.telemetry_pb2 import Presence

ROLL_CALL_SECONDS = 5.0
_ANSWER_SECONDS = 0.5
# A copy counts as gone after this many calls without an answer.
_MISSED_CALLS = 3


class ServiceWatch:
    """It asks in its own time, so that a scrape never waits for NATS."""

    def __init__(self) -> None:
        self._copies: dict[tuple[str, str], tuple[Presence, float]] = {}
        # By service: commits, and seconds.
        self._lags: dict[str, tuple[int, float]] = {}
        self._stream_bytes: dict[str, int] = {}
        self._snapshot: log.SnapshotChunk | None = None
        self._nats_answers = self._has_asked = False

    async def run(self, bus: Bus) -> NoReturn:
        inbox = bus.client.new_inbox()
        await bus.client.subscribe(inbox, cb=self._on_answer)
        while True:
            try:
                with anyio.fail_after(ROLL_CALL_SECONDS + 10 * _ANSWER_SECONDS):
                    await self._ask(bus, inbox)
                self._nats_answers = True
            except (MoorageError, nats.errors.Error, TimeoutError):
                self._nats_answers, self._lags = False, {}
            self._has_asked = True
            await anyio.sleep(ROLL_CALL_SECONDS)

    def collect(self) -> Iterator[Metric]:
        if not self._has_asked:
            return
        copies = {service: self._present(service) for service in SERVICES}
        yield GaugeMetricFamily("moorage_nats_up", "1 while NATS answers for the log.", self._nats_answers)
        yield gauge(
            "moorage_service_copies",
            "Copies that run and follow the log.",
            ["component"],
            (([name], sum(one.HasField("position") for one in found)) for name, found in copies.items()),
        )
        yield GaugeMetricFamily(
            "moorage_standby_schedulers",
            "Schedulers that could take the lead.",
            sum(one.HasField("position") and not one.leading for one in copies["scheduler"]),
        )
        yield gauge(
            "moorage_service_resident_bytes",
            "Memory of the largest copy.",
            ["component"],
            (([name], max(one.resident_bytes for one in found)) for name, found in copies.items() if found),
        )
        for at, (unit, meaning) in enumerate(
            (("commits", "Commits"), ("seconds", "Age of the oldest commit"))
        ):
            yield gauge(
                f"moorage_service_lag_{unit}",
                f"{meaning} not yet taken in by the slowest copy; for the ingester, by the read model.",
                ["component"],
                (([name], lag[at]) for name, lag in self._lags.items()),
            )
        yield gauge(
            "moorage_stream_bytes",
            "What NATS stores, before replication.",
            ["stream"],
            (([name], size) for name, size in self._stream_bytes.items()),
        )
        yield GaugeMetricFamily(
            "moorage_snapshot_position",
            "The last commit in the newest snapshot.",
            self._snapshot.position if self._snapshot else 0,
        )

    async def _ask(self, bus: Bus, inbox: str) -> None:
        streams = {stream: await bus.stream_state(stream) for stream in (EVENTS, SPECS, SNAPSHOTS)}
        self._stream_bytes = {
            name.removeprefix("MOORAGE_").lower(): one.bytes for name, one in streams.items()
        }
        if (last := streams[SNAPSHOTS].last_seq) and (message := await bus.message_from(SNAPSHOTS, last)):
            chunk = log.SnapshotChunk.FromString(message.data or b"")
            if chunk.index == chunk.count - 1:
                self._snapshot = chunk
        end, asked_us = streams[EVENTS].last_seq, now_us()
        await bus.client.publish(bus.subject(ROLL_CALL), reply=inbox)
        await anyio.sleep(_ANSWER_SECONDS)
        oldest = time.monotonic() - _MISSED_CALLS * (ROLL_CALL_SECONDS + _ANSWER_SECONDS)
        self._copies = {key: answer for key, answer in self._copies.items() if answer[1] > oldest}

        lags = {}
        for service in SERVICES:
            positions = [one.position for one in self._present(service) if one.HasField("position")]
            if service == "ingester":
                # They share one read model, which has a position even while none of them runs.
                positions = [max([await bus.ingested(), *positions])]
            if positions:
                lags[service] = await _lag(bus, min(positions), end, asked_us)
        self._lags = lags

    def _present(self, service: str) -> list[Presence]:
        return [presence for presence, _ in self._copies.values() if presence.service == service]

    async def _on_answer(self, message: Msg) -> None:
        presence = Presence.FromString(message.data)
        self._copies[presence.service, presence.instance] = presence, time.monotonic()


async def _lag(bus: Bus, position: int, end: int, asked_us: int) -> tuple[int, float]:
    if position >= end or not (message := await bus.message_from(EVENTS, position + 1)):
        return 0, 0.0
    return end - position, max(0.0, (asked_us - log.Commit.FromString(message.data or b"").time_us) / 1e6)

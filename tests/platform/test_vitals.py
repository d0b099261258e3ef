"""Liveness and readiness, the rate of traces, and logs as JSON."""

import json
import logging
import sys

import anyio
import pytest

from moorage_core import limits
from moorage_platform import tracing
from moorage_platform.logs import JsonFormatter
from moorage_platform.vitals import Vitals
from tests.ingester.histories import History
from tests.ingester.publishing import publish

pytestmark = pytest.mark.anyio


async def until(check, verdict: str) -> None:
    with anyio.fail_after(60):
        while await check() != verdict:
            await anyio.sleep(0.02)


async def test_a_reader_that_stands_still_is_first_not_ready_and_then_not_live(bus, monkeypatch):
    monkeypatch.setattr(limits, "READY_LAG_SECONDS", 0.3)
    vitals, position = Vitals("its start"), 0
    assert (await vitals.why_not_ready(), await vitals.why_not_live()) == ("waiting for its start", "")
    vitals.follow(bus, lambda: position)
    await until(vitals.why_not_ready, "")

    await publish(bus, History())
    await until(vitals.why_not_ready, "behind the log")
    assert await vitals.why_not_live() == ""
    monkeypatch.setattr(limits, "STUCK_SECONDS", 0)
    await until(vitals.why_not_live, "it has stopped reading the log")

    position = await bus.log_end()
    await until(vitals.why_not_ready, "")
    assert await vitals.why_not_live() == ""
    with vitals.busy():
        await until(vitals.why_not_live, "a step does not end")


async def test_without_nats_it_is_not_ready_but_no_restart_is_called_for(bus, nats_server, monkeypatch):
    monkeypatch.setattr(limits, "STUCK_SECONDS", 0)
    vitals = Vitals()
    vitals.follow(bus, lambda: 0)
    nats_server.stop()
    await until(vitals.why_not_ready, "waiting for NATS")
    assert [await vitals.why_not_live() for _ in range(3)] == [""] * 3
    nats_server.start()
    await until(vitals.why_not_ready, "")


def test_a_storm_of_requests_begins_only_so_many_traces(monkeypatch):
    now, parent = 0.0, f"00-{'1' * 32}-{'2' * 16}-01"
    monkeypatch.setattr(tracing.time, "monotonic", lambda: now)
    limited = tracing.Tracing("api", traces_per_second=2)

    def is_traced() -> bool:
        with limited.span("submit", parent, {}) as traceparent:
            return bool(traceparent)

    assert sum(is_traced() for _ in range(1000)) == 20
    now += 3
    assert sum(is_traced() for _ in range(1000)) == 6


def test_a_json_log_line_keeps_users_text_and_a_traceback_on_one_line():
    name = 'a"\n{"level": "error"}\udcff'
    try:
        raise ValueError("two\nlines")
    except ValueError:
        record = logging.getLogger("x").makeRecord(
            "x", logging.WARNING, "", 0, "Lost %s", (name,), sys.exc_info(), extra={"job": 7, "level": "x"}
        )
    line = JsonFormatter("api").format(record)

    entry = json.loads(line)
    assert "\n" not in line
    assert (entry["level"], entry["job"], entry["template"]) == ("warning", 7, "Lost %s")
    assert entry["message"] == 'Lost a"\n{"level": "error"}\\udcff'
    assert entry["exception"].endswith("ValueError: two\nlines")

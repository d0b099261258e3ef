"""Usage reports against sums in plain Python, on a real PostgreSQL."""

import random
import time
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from moorage.usage import UsageQuery, Window
from moorage_api.read_model import ReadModel
from moorage_api.usage import report_usage
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded
from moorage_ingester.projection import Projection
from moorage_wire import api_pb2 as api
from tests.ingester.histories import QUEUES, History, a_random_history, a_spec

pytestmark = pytest.mark.anyio

HOUR_US = 3_600_000_000
FIELDS = {"queue": "queue", "user": "user", "set": "job_set", "name": "name"}


@pytest.fixture
async def report(database_url):
    async with (
        Projection.open(database_url, "one") as projection,
        ReadModel.open(database_url, "one") as model,
    ):

        async def report(history: History, request: api.GetUsageRequest) -> api.UsageReport:
            await history.project(projection)
            return await report_usage(model, request, history.now_us + 1)

        yield report


def expected(history: History, request: api.GetUsageRequest) -> dict[tuple, float]:
    now_us = history.now_us + 1
    edges = [request.since_us, *request.cuts_us, request.until_us or now_us]
    sums, jobs = Counter(), defaultdict(set)
    for job in history.jobs.values():
        if request.queue not in ("", job.queue) or request.user not in ("", job.user):
            continue
        for attempt in job.attempts:
            leased, ended, used = attempt.leased_us, attempt.ended_us or now_us, attempt.used
            for period, (start, end) in enumerate(pairwise(edges)):
                if (hours := (min(ended, end) - max(leased, start)) / HOUR_US) <= 0:
                    continue
                row = (*(getattr(job, FIELDS[key]) for key in request.by), period)
                jobs[row].add(job.id)
                sums[row, "jobs"] = len(jobs[row])
                sums[row, "attempts"] += 1
                for name, unit, field, rate in (
                    ("cpu", 1000, "cpu_us", used.cpu_us / (ended - leased)),
                    ("gpu", 1000, "gpu_us", used.gpu_us / (ended - leased)),
                    ("memory", 1 << 30, "peak_memory", used.peak_memory / (1 << 30)),
                ):
                    booked = attempt.requests.get(name, 0) / unit * hours
                    sums[row, name, "requested"] += booked
                    sums[row, name, "measured"] += booked * used.HasField(field)
                    if used.HasField(field) and (booked or name != "gpu"):
                        sums[row, name, "used"] += rate * hours
    return dict(sums)


def flattened(report: api.UsageReport) -> dict[tuple, float]:
    sums = {}
    for one in report.rows:
        row = (*one.keys, one.period)
        assert (row, "jobs") not in sums
        sums[row, "jobs"], sums[row, "attempts"] = one.jobs, one.attempts
        for name in ("cpu", "gpu", "memory"):
            hours = getattr(one, name)
            sums[row, name, "requested"], sums[row, name, "measured"] = hours.requested, hours.measured
            if hours.HasField("used"):
                sums[row, name, "used"] = hours.used
    return sums


async def test_any_window_and_grouping_agree_with_a_plain_sum(report):
    history, dice = a_random_history(seed=11, steps=300), random.Random(11)
    compared = 0
    for _ in range(60):
        # Often exactly when an attempt begins or ends.
        times = range(history.commits[0].time_us, history.now_us + 3_000_000, 250_000)
        since_us, *cuts_us, until_us = sorted(dice.sample(times, dice.choice([2, 2, 3, 12])))
        request = api.GetUsageRequest(
            by=dice.sample(list(FIELDS), dice.randint(0, 3)),
            since_us=since_us,
            until_us=dice.choice([0, until_us]) if until_us < history.now_us else until_us,
            cuts_us=cuts_us,
            queue=dice.choice(["", "", *QUEUES]),
            user=dice.choice(["", "", "", "a", "'; --"]),
        )
        wanted = expected(history, request)
        assert flattened(await report(history, request)) == pytest.approx(wanted), request
        compared += len(wanted)
    assert compared > 2000


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


async def test_days_are_local_and_may_be_short(report, in_berlin):
    history = History()
    history.now_us = int(datetime(2024, 3, 30, 21, tzinfo=UTC).timestamp() - 2) * 10**6
    history.lease(history.submit(a_spec()))
    history.now_us += 30 * HOUR_US - 500_000
    history.end([1], cpu_us=15 * HOUR_US)
    query = UsageQuery("day", Window("2024-03-01", date(2024, 5, 1)), "", "")

    rows = query.rows(await report(history, query.request))

    assert [(str(row.day), row.jobs, row.cpu_hours_requested, row.cpu_hours_used) for row in rows] == [
        ("2024-03-30", 1, 2, 1),
        ("2024-03-31", 1, 23, 11.5),
        ("2024-04-01", 1, 5, 2.5),
    ]


async def test_a_report_that_is_too_long_or_malformed_is_refused(report, monkeypatch):
    history = a_random_history(seed=12)
    monkeypatch.setattr(limits, "USAGE_ROWS", 2)
    with pytest.raises(LimitExceeded, match="group by less"):
        await report(history, api.GetUsageRequest(by=["queue", "set"]))
    for field, value in (
        ("by", ["queue; --"]),
        ("by", ["set", "set"]),
        ("since_us", -1),
        ("cuts_us", [2, 1]),
    ):
        with pytest.raises(InvalidInput, match=f"^{field.removesuffix('_us')}"):
            await report(history, api.GetUsageRequest(**{field: value}))


def test_times_may_be_written_in_several_ways(in_berlin):
    noon = datetime(2024, 7, 1, 10, tzinfo=UTC)
    for given in ("2024-07-01T12:00", " 2024-07-01 10:00Z", datetime(2024, 7, 1, 12), noon):
        window = Window(None, given)
        assert (window.since, window.until) == (noon - timedelta(days=30), noon)
    window = Window("7d", timedelta(hours=1))
    assert window.until - window.since == timedelta(days=6, hours=23)
    for since in ("yesterday", "7", "2024-02-30", "9999-12-31", "2999-01-01", "", -1, [7]):
        with pytest.raises(InvalidInput, match=r"^since: "):
            Window(since, None)

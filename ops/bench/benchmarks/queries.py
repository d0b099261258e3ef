"""Lists, searches, orders and counts among 2,000,000 stored jobs: fixed hard cases, and a random mix.

Each figure is the slowest query of its kind, timed through the SDK or as the CLI's time beyond its start-up.
"""

import asyncio
import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import psutil

from moorage import Client
from moorage.connection import Connection
from moorage.queries import COUNT_ORDERS, JOB_ORDERS
from moorage_api.search.cursors import Cursor
from moorage_platform.home import Home, api_target
from moorage_wire import api_pb2 as api
from moorage_wire.access_pb2 import GetCallerRequest
from ops.bench.browsing import pages_in
from ops.bench.figures import Sample, Target, require
from ops.bench.large_history import RARE_LABEL, RARE_WORD, LargeHistory, with_large_history
from ops.bench.options import Options

_TARGET = Target("<=", 300)
_PAGE = 100
_MIXED_QUERIES = 100
_GROUPINGS = ("queue", "set", "user", "state", "label:project", "label:run")
_SEARCHES = ("e", "train", "train genome", "--config", RARE_WORD, "nowhere", "31415")
# Each matches every job, and keeps the api from recalling an earlier count.
_NEW_RULES = (f"!absent-{number}" for number in itertools.count())
_COMMANDS = (
    "--search=train --sort=name",
    "--fold --sort=-ran --state=succeeded",
    "--group-by=set",
    "--group-by=label:run --search=e",
)


def measure(options: Options) -> Iterator[Sample]:
    with with_large_history(options) as history:
        yield from pages_in(history)
        yield from measure_in(history, options.repeats)


def measure_in(history: LargeHistory, repeats: int) -> Iterator[Sample]:
    admin = history.admin
    require(admin.jobs(search=RARE_WORD, labels=RARE_LABEL), "The rare jobs are not found.")
    filters = _filters(history)
    sorts = [sign + name for name in JOB_ORDERS for sign in ("", "-")]
    for repeat in range(repeats):
        for who, client in (("the admin", admin), ("a user", history.member)):
            page, count = partial(client.jobs, limit=_PAGE), partial(_count_afresh, client, limit=_PAGE)
            kinds: dict[str, list[Callable[[], object]]] = {
                "filter": [partial(page, **one) for one in filters],
                "search": [partial(page, search=words, sort="name") for words in _SEARCHES],
                "order": [partial(page, sort=sort) for sort in sorts],
                "folded order": [partial(page, sort=sort, fold=True) for sort in sorts],
                "grouping": [
                    partial(count, by=by, sort=f"-{sort}") for by in _GROUPINGS for sort in COUNT_ORDERS
                ],
                "random mix": list(_mixed(random.Random(repeat), client, filters, sorts)),
                "history": [partial(client.history, span) for span in ("1h", "1d", "30d")],
            }
            for kind, queries in kinds.items():
                yield Sample(f"{who}: slowest {kind}", max(map(_milliseconds, queries)), "ms", _TARGET)
        yield Sample("slowest page from the middle of an order", max(_deep_pages(history)), "ms", _TARGET)
        cli = partial(history.installation.cli, "jobs")
        start_up = min(_milliseconds(partial(cli, "--limit=1")) for _ in range(3))
        slowest = max(
            _milliseconds(partial(cli, *flags.split(), f"--label={next(_NEW_RULES)}")) for flags in _COMMANDS
        )
        yield Sample("the CLI's slowest, beyond listing one job", slowest - start_up, "ms", _TARGET)
    process = psutil.Process(history.installation.pid("api"))
    yield Sample("the api's resident memory", process.memory_info().rss / (1 << 20), "MiB")
    process.kill()
    admin.status()
    first = _milliseconds(partial(admin.count_jobs, by="set", limit=_PAGE))
    yield Sample("a grouping as soon as a restarted api answers", first, "ms")


def _count_afresh(client: Client, labels: Sequence[str] = (), **given: Any) -> object:
    return client.count_jobs(labels=[*labels, next(_NEW_RULES)], **given)


def _filters(history: LargeHistory) -> list[dict[str, Any]]:
    """Of each kind, one that most jobs match and one that few or none do."""
    [early] = history.admin.jobs(sort="id", labels="project", search="e", limit=1)
    [middle] = history.admin.jobs(history.jobs // 2)
    assert middle.submitted_at
    return [
        *({"queue": name} for name in ("queue-0", "queue-293", "none")),
        *({"user": name} for name in ("user-0", "user-150")),
        {"job_set": early.job_set or "none"},
        *({"states": states} for states in (["succeeded"], ["running", "failed"], ["preempted"])),
        *({"labels": rules} for rules in (["stage=prod"], [RARE_LABEL], ["project", "!run"])),
        {"executor": "simulated-0"},
        {"node": "simulated-1-77"},
        {"since": middle.submitted_at},
        # With the last, it must leave a window.
        {"until": middle.submitted_at + timedelta(microseconds=1)},
    ]


def _mixed(
    dice: random.Random, client: Client, filters: list[dict[str, Any]], sorts: list[str]
) -> Iterator[Callable[[], object]]:
    for _ in range(_MIXED_QUERIES):
        given = {
            name: value for one in dice.sample(filters, dice.randint(0, 3)) for name, value in one.items()
        }
        given |= {"search": dice.choice(_SEARCHES) * (dice.random() < 0.5), "limit": _PAGE}
        if dice.random() < 0.5:
            yield partial(client.jobs, sort=dice.choice(sorts), fold=dice.random() < 0.5, **given)
        else:
            yield partial(_count_afresh, client, by=dice.choice(_GROUPINGS), **given)


def _deep_pages(history: LargeHistory) -> Iterator[float]:
    """A cursor names a place, so one can be made for the middle without paging there."""
    [job] = history.admin.jobs(f"1-{history.jobs // 2}", states=["succeeded"], limit=1)
    assert job.ended_at
    values: dict[str, int | str] = {
        "id": 0,
        "name": job.name or job.command,
        "queue": job.queue,
        "set": job.job_set,
        "ended": int(job.ended_at.timestamp() * 1e6),
    }

    async def milliseconds(request: api.ListJobsRequest) -> float:
        connection = Connection(lambda: api_target(None, None, Home(history.installation.home)), 60, None)
        await connection.call(lambda stub: stub.GetCaller, GetCallerRequest())
        started = time.perf_counter()
        page = await connection.call(lambda stub: stub.ListJobs, request)
        taken = 1e3 * (time.perf_counter() - started)
        connection.close()
        require(len(page.jobs) == _PAGE, "A deep page is short.")
        return taken

    for name, value in values.items():
        for fold in (False, True):
            cursor = str(Cursor(JOB_ORDERS[name], False, value, job.id))
            request = api.ListJobsRequest(order=JOB_ORDERS[name], fold=fold, limit=_PAGE, cursor=cursor)
            yield asyncio.run(milliseconds(request))


def _milliseconds(query: Callable[[], object]) -> float:
    started = time.perf_counter()
    query()
    return 1e3 * (time.perf_counter() - started)

"""Every filter, order, fold, count and page, against the same done in plain Python."""

import random
from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

from moorage_api.connections import range_ends
from moorage_api.read_model import ReadModel
from moorage_api.search import ordering
from moorage_api.search.cache import BlockCache
from moorage_api.search.matching import Filter
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.references import parse_range
from moorage_ingester import slices
from moorage_ingester.changes import Changes
from moorage_ingester.projection import Projection
from moorage_platform import job_slices
from moorage_platform.auth import Caller, Unfollowed, caller
from moorage_platform.database import open_connection
from moorage_platform.text_columns import Texts
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.ingester.histories import JOB_SETS, QUEUES, History, a_random_history, a_spec
from tests.ingester.reading import all_jobs, run_sql

pytestmark = pytest.mark.anyio

NAMES = ("", "", "train", "Train-17", "eval 100%", "STRASSE", "straße", "<b>⚓</b>", "a", "ab")
LABELS = {"team": ("x", "y", "x=y", ""), "team2": ("x",), "tea": ("É", "z")}
SEARCHES = (
    "train",
    "RAIN 7",
    "17",
    "31",
    "ss",
    "e a",
    "no. 12 3",
    "⚓",
    "%",
    "no. 1",
    "echo '",
    "b",
    "0",
    "nowhere",
    "3-70",
)
RULES = ("team", "!team", "team=x", "team=x=y", "team=", "tea=É", "!tea", "team2", "te", "team=z")


def a_varied_spec(dice):
    labels = {key: dice.choice(values) for key, values in LABELS.items() if dice.random() < 0.5}
    command, tasks = ["echo", f"no. {dice.randrange(1000)}"], dice.choice([0, 0, 0, 2, 15, 45])
    return a_spec(
        dice.choice(NAMES), command, dice.choice(QUEUES), dice.choice(JOB_SETS), tasks, labels=labels
    )


def a_query(dice, history):
    times = [commit.time_us for commit in history.commits]
    since = dice.choice(times)
    parts = [
        {"queue": dice.choice([*QUEUES, "none"])},
        {"job_set": dice.choice(JOB_SETS)},
        {"user": dice.choice("abc")},
        {"states": dice.sample(list(STATE_NAMES), dice.randint(1, 4))},
        {"labels": dice.sample(RULES, dice.choice([1, 1, 2]))},
        dice.choice([{"node": "node-1"}, {"executor": "rack"}, {"executor": "other", "node": "node-1"}]),
        dice.choice(
            [{"since_us": since}, {"until_us": since}, {"since_us": since, "until_us": since + 10**8}]
        ),
        {"search": dice.choice(SEARCHES)},
    ]
    fields = {
        name: value
        for part in dice.sample(parts, dice.choice([0, 1, 1, 2, 3]))
        for name, value in part.items()
    }
    ranges = [(dice.randint(1, len(history.jobs)), dice.randint(1, 90)) for _ in range(dice.randint(0, 6))]
    return api.JobQuery(**fields), dice.choice([None, None, None, ranges])


def title(job):
    return (job.name or job.command).casefold()


def has_label(job, rule):
    if "=" in rule:
        key, _, value = rule.partition("=")
        return job.labels.get(key) == value
    return rule[1:] not in job.labels if rule.startswith("!") else rule in job.labels


def is_number_of(job, word):
    return word == str(job.id) or (word == "3-70" and 3 <= job.id <= 70)


def matches(job, query, ranges):
    return (
        all(
            getattr(query, name) in ("", getattr(job, name)) for name in ("queue", "user", "executor", "node")
        )
        and (not query.HasField("job_set") or query.job_set == job.job_set)
        and job.state in (query.states or STATE_NAMES)
        and all(has_label(job, rule) for rule in query.labels)
        and query.since_us <= job.submitted_us < (query.until_us or 1 << 62)
        and all(word in title(job) or is_number_of(job, word) for word in query.search.casefold().split())
        and (ranges is None or any(first <= job.id < first + count for first, count in ranges))
        and caller.get().may(model.VERB_WATCH, job.queue, job.user)
    )


def state_counts(jobs):
    return api.StateCounts(total=len(jobs), **Counter(STATE_NAMES[job.state] for job in jobs))


def listed(history, wanted, order, ascending, fold):
    @cache
    def whole(first, size):
        group = [history.jobs[number] for number in range(first, first + size)]
        started = min((job.started_us for job in group if job.started_us), default=0)
        is_over = all(job.state >= model.SUCCEEDED for job in group)
        return state_counts(group), started, max(job.ended_us for job in group) if is_over else 0

    def shown(job):
        if fold and job.group_size > 1:
            return whole(job.group_first, job.group_size)
        return api.StateCounts(), job.started_us, job.ended_us

    def key(job):
        _, started, ended = shown(job)
        ran = max((ended or history.now_us) - started, 0) if started else -1
        values = 0, title(job), job.queue, job.job_set, job.user, job.state, started, ended, ran
        return values[order], job.id

    rows, seen = [], set()
    for job in sorted(wanted, key=key, reverse=not ascending):
        if not (fold and job.group_first in seen):
            seen.add(job.group_first)
            rows.append((job.id, *shown(job)))
    return rows


def counted(wanted, by, order, ascending):
    by_value = defaultdict(list)
    for job in wanted:
        plain = {
            "queue": job.queue,
            "set": job.job_set or None,
            "user": job.user,
            "state": STATE_NAMES[job.state],
        }
        by_value[plain[by] if by in plain else job.labels.get(by.removeprefix("label:"))].append(job)

    def key(value):
        jobs = by_value[value]
        name = jobs[0].state if by == "state" else (value is not None, value)
        return (len(jobs), jobs[-1].id, name)[order], jobs[-1].id

    return [
        api.JobCount(value=value, states=state_counts(by_value[value]), newest_job=by_value[value][-1].id)
        for value in sorted(by_value, key=key, reverse=not ascending)
    ]


@contextmanager
def watching_only(*queues):
    follower = Unfollowed()
    permission = model.Permission(subjects=[model.Subject(user="a")], verbs=[model.VERB_WATCH])
    for name in queues:
        follower.state.queues.save(model.Queue(name=name, access=model.Access(permissions=[permission])))
    token = caller.set(Caller("a", (), (), follower))
    try:
        yield
    finally:
        caller.reset(token)


async def check_one(dice, read_model, history):
    """Returns how many jobs matched."""
    query, ranges = a_query(dice, history)
    wanted = [job for job in history.jobs.values() if matches(job, query, ranges)]

    how = {"order": dice.choice(api.JobOrder.values()), "ascending": dice.random() < 0.5}
    how["fold"] = dice.random() < 0.5
    expected = listed(history, wanted, **how)
    jobs = await all_jobs(read_model, ranges, query=query, limit=len(expected) // 5 + 1, **how)
    found = [(job.id, job.group_states, job.started_us, job.ended_us) for job in jobs]
    assert found == expected, (query, ranges, how)

    by = dice.choice(["queue", "set", "user", "state", "label:team", "label:tea", "label:none"])
    how = {"by": by, "order": dice.choice(api.CountOrder.values()), "ascending": dice.random() < 0.5}
    request, counts = api.CountJobsRequest(query=query, limit=dice.choice([1, 2, 0]), **how), []
    while True:
        page = await read_model.search.count_jobs(request, ranges)
        counts += page.counts
        if not page.next_cursor:
            break
        request.cursor = page.next_cursor
    assert counts == counted(wanted, **how), (query, ranges, how)
    assert (page.total, page.values) == (state_counts(wanted), len(counts))

    found = await read_model.search.find_jobs(query, ranges)
    numbers = [first + at for first, count in map(parse_range, found.jobs) for at in range(count)]
    assert (numbers, found.count) == ([job.id for job in wanted], len(wanted))
    return len(wanted)


@pytest.fixture
async def stored(database_url, monkeypatch):
    """With blocks so small that a short history has many."""
    monkeypatch.setattr(job_slices, "BLOCK_JOBS", 64)
    monkeypatch.setattr(slices, "_MOST_SLICES", 4)
    monkeypatch.setattr(ordering, "_BLOCKS_PER_MERGE", 3)
    async with (
        Projection.open(database_url, "one") as projection,
        ReadModel.open(database_url, "one") as read_model,
    ):
        yield projection, read_model


@pytest.mark.parametrize(("seed", "cache_bytes"), [(1, limits.JOB_CACHE_BYTES), (2, 3_000)])
async def test_every_query_agrees_with_plain_python_while_the_log_grows(
    stored, monkeypatch, seed, cache_bytes
):
    projection, read_model = stored
    history, dice, found = History(), random.Random(seed), 0
    monkeypatch.setattr(limits, "JOB_CACHE_BYTES", cache_bytes)
    monkeypatch.setattr(ordering, "now_us", lambda: history.now_us)
    history.submit(a_spec())
    for step in range(30):
        for part in range(2):
            await a_random_history(1000 * seed + 2 * step + part, 3, history, a_varied_spec).project(
                projection
            )
        # The second recurs, and the third is the first for another: nothing stale or hidden may be recalled.
        found += await check_one(random.Random(100 * seed + step), read_model, history)
        await check_one(random.Random(step % 3), read_model, history)
        with watching_only(*dice.sample(QUEUES, dice.randint(0, 2))):
            found += await check_one(random.Random(100 * seed + step), read_model, history)
    assert found > 1000 and len(history.jobs) > 4 * job_slices.BLOCK_JOBS
    assert await all_jobs(read_model, ascending=True) == list(history.jobs.values())


async def test_an_api_that_has_read_the_jobs_notices_deletions_and_a_rebuild(stored, database_url):
    projection, read_model = stored
    history = History()
    history.submit(*(a_spec(f"job-{number}", labels={"n": str(number)}) for number in range(1, 201)))
    await history.project(projection)

    async def names():
        return [
            job.name for job in await all_jobs(read_model, query=api.JobQuery(labels=["n"]), ascending=True)
        ]

    await read_model.search.warm_up()
    connection = await open_connection(database_url)
    await slices.remove(connection, np.arange(1, 101), np.ones(100, int))
    kept = b"".join(
        job_slices.merge(0, [row[0]]).title.words.packed
        for row in await connection.fetch("SELECT data FROM slices WHERE series = 0")
    )
    await connection.close()
    assert await names() == [f"job-{number}" for number in range(101, 201)]
    assert b"job-101" in kept and b"job-99" not in kept

    await run_sql(database_url, "DROP SCHEMA moorage CASCADE")
    other = History()
    other.submit(a_spec("unlabelled"), a_spec("other", labels={"n": "1"}))
    async with Projection.open(database_url, "one") as afresh:
        await other.project(afresh)
    assert await names() == ["other"]


async def test_a_query_keeps_to_its_snapshot_after_a_later_one_has_read_on(stored):
    projection, read_model = stored
    history, cache = History(), BlockCache()
    tasks = history.submit(a_spec(tasks=10))
    await history.project(projection)

    async def states(connection):
        everything = Filter(api.JobQuery(), range_ends(None), None)
        return [block.states.state.tolist() async for block in cache.blocks(connection, everything, True)]

    async with read_model.connections.snapshot() as earlier:
        assert await states(earlier) == [[model.QUEUED]]
        history.lease(tasks[:1])
        await history.project(projection)
        for _ in range(2):
            async with read_model.connections.snapshot() as later:
                assert await states(later) == [[model.LEASED, model.QUEUED]]
            assert await states(earlier) == [[model.QUEUED]]


async def test_a_member_that_joins_its_gang_later_is_found_by_its_own_spec(stored):
    projection, read_model = stored
    history = History()
    history.submit(a_spec(command=["vacant"], labels={"a": "1"}), a_spec(command=["vacant"], joins_gang=True))
    history.commits[-1].events[0].traceparent = f"00-{'ab' * 16}-{'c' * 16}-01"
    await history.project(projection)
    await read_model.search.warm_up()
    changes, joined = Changes(), log.Joined(gang=log.Gathering(first_job=1, present=1), entry=bytes(4))
    changes.add(log.Event(joined=joined), 1, [a_spec(command=["arrived"], pod=model.Pod(labels={"b": "2"}))])
    async with projection.advancing_to(projection.position + 1):
        await projection.write(changes)

    async def found(**query):
        return [(job.id, dict(job.labels), job.trace_id) for job in await all_jobs(read_model, query=query)]

    assert await found(search="arrived") == await found(labels=["b=2"]) == [(1, {"b": "2"}, "ab" * 16)]
    assert await found(search="vacant") == [(2, {}, "ab" * 16)]
    assert await found(labels=["a"]) == []


def test_a_column_of_text_is_searched_as_python_would():
    dice = random.Random(0)

    def word(longest):
        return "".join(dice.choices("aaaaé", k=dice.randint(1, longest)))

    for count in (0, 3, 500):
        words = Texts.of([word(24) for _ in range(count)]).words
        for parts in ([word(17) for _ in range(dice.randint(1, 3))] for _ in range(100)):
            assert words.containing(parts).tolist() == [
                all(p in one for p in parts) for one in words.tolist()
            ]


async def test_a_block_keeps_few_slices(stored, database_url):
    projection, _ = stored
    history = History()
    for _ in range(30):
        history.cancel(history.submit(a_spec()))
        await history.project(projection)
    counts = await run_sql(database_url, "SELECT count(*) FROM moorage.slices GROUP BY series")
    assert max(counts) <= (slices._MOST_SLICES,)


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("limit", {"limit": 10_001}),
        ("order", {"order": 99}),
        ("cursor", {"cursor": "⚓"}),
        ("cursor", {"cursor": "WzEsZmFsc2UsMCw1LDBd", "order": 1}),
        ("states", {"query": {"states": [99_999]}}),
        ("queue", {"query": {"queue": "no\0ne"}}),
        ("labels", {"query": {"labels": ["!a=b"]}}),
        ("labels", {"query": {"labels": ["=b"]}}),
        ("search", {"query": {"search": "a\0"}}),
        ("search", {"query": {"search": "a " * 9}}),
        ("since", {"query": {"since_us": 5, "until_us": 5}}),
    ],
)
async def test_a_bad_query_is_refused_by_field(field, fields):
    async with ReadModel.open("postgresql:///never-connected", "one") as read_model:
        with pytest.raises((InvalidInput, LimitExceeded), match=f"^{field}: "):
            await read_model.search.list_jobs(api.ListJobsRequest(**fields), None)

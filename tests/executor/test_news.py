"""When the keeper tells its executor of starts and ends."""

import math
import random

import pytest

from moorage_executor.keeper.messages import Attempt
from moorage_executor.keeper.news import News


def start(news, job, at_us=0):
    attempt = Attempt((job, 1), mark=0, grace_seconds=0, traceparent="", tick=0, started_us=at_us)
    news.add_start(attempt)
    return attempt


def end(news, attempt, at_us):
    attempt.ended_us = at_us
    news.add_end(attempt)
    return news.take(at_us)


@pytest.mark.parametrize(("slots", "batches"), [(1, [1]), (3, [3]), (8, [4, 4]), (32, [16, 8, 4, 4])])
def test_short_jobs_end_in_batches_and_the_last_waits_for_nothing(slots, batches):
    news = News()
    attempts = [start(news, job) for job in range(slots)]
    assert [len(told) for attempt in attempts if (told := end(news, attempt, 1000))] == batches


def test_the_end_of_a_longer_job_is_told_at_once():
    news = News()
    longer = start(news, 1)
    assert news.take(20_000) == [longer]
    start(news, 2, 50_000)
    assert end(news, longer, 50_001) == [longer]


@pytest.mark.parametrize("seed", range(20))
def test_every_end_is_told_once_and_soon(seed):
    chance, news, now_us, running, told = random.Random(seed), News(), 1, [], []
    for job in range(300):
        running.append(start(news, job, now_us))
        news.unspawned = chance.randrange(20)
        while running and chance.random() < 0.5:
            told += [
                (now_us, one)
                for one in end(news, running.pop(chance.randrange(len(running))), now_us)
                if one.ended_us
            ]
        now_us += min(chance.randrange(3000), round(1e6 * min(1, news.seconds_left(now_us))))
        told += [(now_us, one) for one in news.take(now_us) if one.ended_us]
    while (seconds := news.seconds_left(now_us)) < math.inf:
        now_us += round(1e6 * seconds)
        told += [(now_us, one) for one in news.take(now_us) if one.ended_us]
    assert sorted(one.key[0] for one in [*running, *(one for _, one in told)]) == list(range(300))
    assert max(at_us - one.ended_us for at_us, one in told) <= 10_000

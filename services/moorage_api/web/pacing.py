"""What keeps open pages from taking time that scheduling needs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

# Refreshes a second, of all pages together, while few jobs move and while many do.
_MOST_TURNS, _FEWEST_TURNS = 100, 4
# In between, this is divided by the jobs that arrive or start in a second.
_TURNS_TIMES_JOBS = 2_000
_FADE_SECONDS = 0.5
# The rate of turns changes, so whoever waits for one looks again this often.
_LOOK_AGAIN_SECONDS = 0.25


class Turns:
    """A line in which views wait to be refreshed. It moves more slowly the busier the scheduler is."""

    def __init__(self) -> None:
        self._issued, self._served = 0, float(_MOST_TURNS)
        self._jobs_per_second, self._time = 0.0, anyio.current_time()

    def count(self, jobs: int) -> None:
        self._advance()
        self._jobs_per_second += jobs / _FADE_SECONDS

    def ticket(self) -> int:
        self._advance()
        self._issued += 1
        return self._issued

    def seconds_until(self, ticket: int) -> float:
        rate = self._advance()
        return min((ticket - self._served) / rate, _LOOK_AGAIN_SECONDS)

    def _advance(self) -> float:
        elapsed, self._time = (now := anyio.current_time()) - self._time, now
        self._jobs_per_second *= math.exp(-elapsed / _FADE_SECONDS)
        rate = min(_MOST_TURNS, max(_FEWEST_TURNS, _TURNS_TIMES_JOBS / max(1, self._jobs_per_second)))
        # A second's turns can be saved up.
        self._served = min(self._served + elapsed * rate, self._issued + rate)
        return rate


class Budget:
    """Of the leader's time, for one kind of question. Waiting for an answer counts as if it were work."""

    def __init__(self, part: float, saved_seconds: float) -> None:
        self._part, self._grace = part, saved_seconds / part
        self._paid_until = self._counted_until = 0.0

    @property
    def seconds_until_free(self) -> float:
        return self._paid_until - self._grace - anyio.current_time()

    @contextmanager
    def spending(self) -> Iterator[None]:
        """A failure costs nothing, so that pages are back as soon as the leader is."""
        began = anyio.current_time()
        yield
        now = anyio.current_time()
        # Questions that overlap have waited for the same commits.
        taken, self._counted_until = now - max(began, self._counted_until), now
        self._paid_until = min(max(self._paid_until, now) + taken / self._part, now + self._grace + 10)

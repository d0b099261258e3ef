"""The starts and ends that the executor has not heard of, and when they are worth telling.

A commit costs more than a very short job, so such jobs' ends go several at a time. Half of a host's
slots then start their jobs while the other half's are reported and replaced.
"""

import math

from moorage_core import limits
from moorage_executor.keeper.messages import Attempt, Key

_START_DELAY_US = round(1e6 * limits.START_REPORT_DELAY_SECONDS)
_END_DELAY_US = 10_000
_FEWEST_ENDS = 4


class News:
    def __init__(self) -> None:
        # A start waits a moment, for its end to overtake it.
        self._started: dict[Key, Attempt] = {}
        self._ended: list[Attempt] = []
        self._is_urgent = False
        # The attempts that are on record, and about to start.
        self.unspawned = 0

    def add_start(self, attempt: Attempt) -> None:
        self._started[attempt.key] = attempt

    def add_end(self, attempt: Attempt) -> None:
        was_short = self._started.pop(attempt.key, None)
        self._is_urgent |= not was_short
        self._ended.append(attempt)

    def seconds_left(self, now_us: int) -> float:
        """Until `take` has something."""
        return min(self._starts_left_us(now_us), self._ends_left_us(now_us)) / 1e6

    def take(self, now_us: int) -> list[Attempt]:
        """What is due."""
        if self.seconds_left(now_us):
            return []
        due, self._ended, self._is_urgent = self._ended, [], False
        if not self._starts_left_us(now_us):
            due += self._started.values()
            self._started.clear()
        return due

    def clear(self) -> None:
        self._started.clear()
        self._ended.clear()
        self._is_urgent = False

    def _starts_left_us(self, now_us: int) -> float:
        if not self._started:
            return math.inf
        return _left_us(_START_DELAY_US, next(iter(self._started.values())).started_us, now_us)

    def _ends_left_us(self, now_us: int) -> float:
        if not self._ended:
            return math.inf
        may_end_soon = len(self._started) + self.unspawned
        if self._is_urgent or not may_end_soon or len(self._ended) >= max(_FEWEST_ENDS, may_end_soon):
            return 0
        return _left_us(_END_DELAY_US, self._ended[0].ended_us, now_us)


def _left_us(delay_us: int, since_us: int, now_us: int) -> int:
    """A clock that is set back makes nothing wait for long."""
    return max(0, delay_us - abs(now_us - since_us))

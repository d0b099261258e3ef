"""Waiting for something that another process does."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(check: Callable[[], T | None], seconds: float = 60) -> T:
    """The first true value that `check` returns. The deadline only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not true after {seconds:g} s: {check}")
        time.sleep(0.02)
    return value

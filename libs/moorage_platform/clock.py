"""The time, as the log counts it."""

import time


def now_us() -> int:
    return time.time_ns() // 1000

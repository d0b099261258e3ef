"""Samples the stacks of this process's threads. It costs nothing until it is called."""

import sys
import threading
import time
from collections import Counter
from types import FrameType

_PERIOD_SECONDS = 0.01
# Otherwise the sampler would get its turn mostly where other threads give up the GIL of their own accord.
_SWITCH_SECONDS = 0.0001
# The innermost Python function of a thread that waits for work.
_IDLE = frozenset(
    {
        "asyncio.runners:Runner.run",
        "selectors:EpollSelector.select",
        "threading:Condition.wait",
        "concurrent.futures.thread:_worker",
    }
)


def sample_stacks(seconds: float, stop: threading.Event) -> tuple[int, Counter[str]]:
    """Blocks. Returns the number of samples, and how often each stack was in one."""
    samples, stacks = 0, Counter[str]()
    switch_seconds, deadline = sys.getswitchinterval(), time.monotonic() + seconds
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        while time.monotonic() < deadline and not stop.wait(_PERIOD_SECONDS):
            samples += 1
            names = {thread.ident: thread.name for thread in threading.enumerate()}
            for thread, frame in sys._current_frames().items():
                if thread != threading.get_ident() and _name(frame) not in _IDLE:
                    stacks[";".join([names.get(thread, "thread"), *_functions(frame)])] += 1
    finally:
        sys.setswitchinterval(switch_seconds)
    return samples, stacks


def _functions(frame: FrameType | None) -> list[str]:
    names = []
    while frame:
        names.append(_name(frame))
        frame = frame.f_back
    return names[::-1]


def _name(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__', '?')}:{frame.f_code.co_qualname}"

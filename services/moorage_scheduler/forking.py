"""Work on the state that would hold up the loop, done in a forked child.

The child sees the state as it is at the fork, and costs the parent only its page tables.
"""

import ctypes
import gc
import os
import signal
import traceback
import warnings
from collections.abc import Callable
from typing import IO, NoReturn

from moorage_core.errors import Unavailable
from moorage_core.state import State

# Up to about 10 ms of copying, a fork is no quicker. A row costs 0.1 µs, and an object some 20 times that.
_ROWS_FOR_FORK = 100_000
_ROWS_PER_OBJECT = 20
_CHILD_SECONDS = 600
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def is_worth_a_fork(state: State) -> bool:
    objects = len(state.receipts) + state.lines.size + state.nodes.size + state.queues.size
    return state.jobs.size + _ROWS_PER_OBJECT * objects > _ROWS_FOR_FORK


def in_child(work: Callable[[], bytes], niceness: int = 0) -> Callable[[], bytes]:
    """Call the result once, to wait for the bytes. Raises OSError if the kernel has no room for a child."""
    output = os.fdopen(os.memfd_create("result"), "r+b")
    with warnings.catch_warnings(action="ignore"):  # Of threads: the child takes no lock that they hold.
        child = os.fork()
    if not child:
        _write_and_exit(work, output, niceness)

    def collect() -> bytes:
        with output:
            if status := os.waitpid(child, 0)[1]:
                raise Unavailable(f"its process ended with {os.waitstatus_to_exitcode(status)}")
            output.seek(0)
            return output.read()

    return collect


def _write_and_exit(work: Callable[[], bytes], output: IO[bytes], niceness: int) -> NoReturn:
    try:
        gc.disable()
        os.nice(niceness)
        _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        # Its copy of a socket would keep a dead leader's connection open.
        os.closerange(3, output.fileno())
        os.closerange(output.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_CHILD_SECONDS)
        output.write(work())
        output.flush()
        os._exit(0)
    except Exception:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(1)

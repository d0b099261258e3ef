"""Takes a snapshot's bytes without holding up the loop for as long as copying the state would."""

import ctypes
import gc
import os
import signal
import warnings
from collections.abc import Awaitable, Callable
from functools import partial
from typing import IO, NoReturn

import anyio
import anyio.to_thread

from moorage_core import snapshot
from moorage_core.errors import Unavailable
from moorage_core.state import State
from moorage_platform.snapshots import compress

# Up to about 10 ms of copying, a fork is no quicker. A row costs 0.1 µs, and an object some 20 times that.
_ROWS_FOR_FORK = 100_000
_ROWS_PER_OBJECT = 20
_CHILD_SECONDS = 600
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl

Captured = Callable[[], Awaitable[bytes]]


def capture(state: State) -> Captured:
    """The state may change as soon as this returns. Call the result once, for the compressed snapshot."""
    objects = len(state.receipts) + state.lines.size + state.nodes.size + state.queues.size
    if state.jobs.size + _ROWS_PER_OBJECT * objects > _ROWS_FOR_FORK:
        try:
            return _in_child(state)
        except OSError:  # The kernel will not promise the memory. A pause is better than no snapshot.
            pass
    return partial(anyio.to_thread.run_sync, compress, snapshot.capture(state))


def _in_child(state: State) -> Captured:
    """A forked child sees the state as it is now, and costs the parent only its page tables."""
    output = os.fdopen(os.memfd_create("snapshot"), "r+b")
    with warnings.catch_warnings(action="ignore"):  # Of threads: the child takes no lock that they hold.
        child = os.fork()
    if not child:
        _write_and_exit(state, output)

    def collect() -> bytes:
        with output:
            if status := os.waitpid(child, 0)[1]:
                raise Unavailable(f"its process ended with {os.waitstatus_to_exitcode(status)}")
            output.seek(0)
            return output.read()

    return partial(anyio.to_thread.run_sync, collect, abandon_on_cancel=True)


def _write_and_exit(state: State, output: IO[bytes]) -> NoReturn:
    try:
        gc.disable()
        os.nice(10)
        _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        # Its copy of a socket would keep a dead leader's connection open.
        os.closerange(3, output.fileno())
        os.closerange(output.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_CHILD_SECONDS)
        output.write(compress(snapshot.capture(state, copy=False)))
        output.flush()
        os._exit(0)
    finally:
        os._exit(1)

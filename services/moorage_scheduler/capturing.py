"""Takes a snapshot's bytes without holding up the loop for as long as copying the state would."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio.to_thread

from moorage_core import snapshot
from moorage_core.state import State
from moorage_platform.snapshots import compress
from moorage_scheduler.forking import in_child, is_worth_a_fork

Captured = Callable[[], Awaitable[bytes]]


def capture(state: State) -> Captured:
    """The state may change as soon as this returns. Call the result once, for the compressed snapshot."""
    if is_worth_a_fork(state):
        with suppress(OSError):  # A pause is better than no snapshot.
            collect = in_child(lambda: compress(snapshot.capture(state, copy=False)), niceness=10)
            return partial(anyio.to_thread.run_sync, collect, abandon_on_cancel=True)
    return partial(anyio.to_thread.run_sync, compress, snapshot.capture(state))

"""Fetches spec blocks ahead of their use."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable, Sequence

from moorage_core.errors import NotFound
from moorage_platform.specs import SpecStore
from moorage_wire import model_pb2 as model

# Enough to hide the round trips, and few enough that the largest blocks fit in memory.
_BLOCKS_AT_ONCE = 16
# Changes are written early once they hold this much of specs.
HELD_SPEC_BYTES = 32 << 20

logger = logging.getLogger(__name__)


class SpecFeed:
    """Hands out the specs of `blocks`, one block at a time and in that order."""

    def __init__(self, store: SpecStore, blocks: Iterable[int]) -> None:
        self._store = store
        self._wanted = deque(blocks)
        self._fetched: deque[Sequence[model.JobSpec]] = deque()

    async def next_block(self) -> Sequence[model.JobSpec]:
        """Empty for a block that was deleted, as happens once the scheduler has forgotten its jobs."""
        if not self._fetched:
            blocks = [self._wanted.popleft() for _ in range(min(len(self._wanted), _BLOCKS_AT_ONCE))]
            self._fetched += await asyncio.gather(*map(self._read, blocks))
        return self._fetched.popleft()

    async def _read(self, block: int) -> Sequence[model.JobSpec]:
        try:
            return (await self._store.read(block)).specs
        except NotFound:
            logger.warning("Spec block %d is gone, so its jobs are listed without name or command", block)
            return ()

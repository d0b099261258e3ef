"""The EVENTS stream: fenced commits in, commits out."""

import logging
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing

import anyio
import nats.errors
from nats.js.errors import NotFoundError

from moorage_core import limits
from moorage_core.errors import Conflict
from moorage_platform.bus import EVENTS, RETRY_SECONDS, Bus, is_fenced, is_passing, patiently
from moorage_platform.reader import read_stream
from moorage_wire import log_pb2 as log

_COMMIT_TIMEOUT_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Deposed(Exception):
    """Another scheduler's commit is at this position."""


def check_format(version: int, what: str) -> None:
    if version > limits.FORMAT_VERSION:
        raise Conflict(
            f"{what} has format {version}, but this Moorage reads only up to {limits.FORMAT_VERSION}. "
            "Upgrade Moorage."
        )


async def read_commits(
    bus: Bus, after: int, pausing: bool = False
) -> AsyncGenerator[list[tuple[int, log.Commit]]]:
    """Follows the log for ever, in batches of (position, commit). Raises LogGap past its trimmed start."""
    async with aclosing(read_stream(bus, EVENTS, after, pausing)) as batches:
        async for batch in batches:
            commits = [(position, log.Commit.FromString(data)) for position, data in batch]
            check_format(max(commit.format for _, commit in commits), "The log")
            yield commits


class LogWriter:
    """One commit in flight at a time: pipelining would defeat the server's sequence check."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._subject = bus.stream_subject(EVENTS)

    async def append(self, position: int, data: bytes) -> None:
        """Returns once `data` is stored at `position`, however long NATS is away. Raises Deposed."""
        headers = {"Nats-Expected-Last-Sequence": str(position - 1)}
        complained = False
        while True:
            try:
                await self._bus.jetstream.publish(
                    self._subject, data, _COMMIT_TIMEOUT_SECONDS, headers=headers
                )
                return
            except nats.errors.Error as error:
                if is_fenced(error):
                    break
                if not is_passing(error):
                    raise
                if not complained:
                    complained = True
                    logger.warning(
                        "Commit %d is not acknowledged (%s); sending it until it is", position, error
                    )
            await anyio.sleep(RETRY_SECONDS)
        # An earlier try may have been stored with its acknowledgement lost.
        try:
            stored = await patiently(lambda: self._bus.jetstream.get_msg(EVENTS, position), math.inf)
        except NotFoundError:
            raise Deposed from None
        if stored.data != data:
            raise Deposed

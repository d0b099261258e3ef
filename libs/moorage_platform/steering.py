"""Keeps a service attached to a NATS server that is alive and part of the majority."""

import logging
from contextlib import suppress

import anyio
import nats.errors
from nats.aio.client import Client
from nats.js.kv import KeyValue

_PROBE_SECONDS = 2.0
# An election among the servers fails a few too, but moving costs little.
_FAILURES_TO_MOVE = 2

logger = logging.getLogger(__name__)


async def stay_with_majority(client: Client, expiring: KeyValue, name: str) -> None:
    """A server that is cut off from the others still answers pings, and reads. Only a write tells."""
    failures = 0
    while True:
        await anyio.sleep(_PROBE_SECONDS / (1 + 3 * bool(failures)))
        server, failures = client.connected_url, failures + 1
        with suppress(nats.errors.Error):
            if server:
                await expiring.put(f"probe.{name}", b"")
            failures = 0
        if failures >= _FAILURES_TO_MOVE and server == client.connected_url:
            logger.warning("NATS at %s stores nothing. Trying another server.", server and server.hostname)
            await client.force_reconnect()
            failures = 0

"""An installation's commits, read straight from NATS and not by Moorage's own reader."""

import asyncio
import json

import nats
from nats.js import JetStreamContext

from moorage_platform.bus import EVENTS
from moorage_wire import log_pb2 as log
from tests.support.installation import Installation


def stored_commits(installation: Installation) -> list[log.Commit]:
    config = json.loads((installation.home / "nats" / "nats.conf").read_text())
    return asyncio.run(_read(f"nats://{config['listen']}", config["authorization"]["token"]))


async def read_log(jetstream: JetStreamContext) -> list[log.Commit]:
    last = (await jetstream.stream_info(EVENTS)).state.last_seq
    messages = [await jetstream.get_msg(EVENTS, sequence) for sequence in range(1, last + 1)]
    return [log.Commit.FromString(message.data or b"") for message in messages]


async def _read(url: str, token: str) -> list[log.Commit]:
    async with await nats.connect(url, token=token) as client:
        return await read_log(client.jetstream())

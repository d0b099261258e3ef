from collections.abc import AsyncIterator

import pytest

from moorage_platform.bus import Bus, connect
from moorage_platform.settings import Settings
from tests.support.servers import NatsServer


@pytest.fixture
async def bus(nats_server: NatsServer) -> AsyncIterator[Bus]:
    async with connect(Settings(nats_url=nats_server.url, nats_token=nats_server.token), "test") as bus:
        yield bus

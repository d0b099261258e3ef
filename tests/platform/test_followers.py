"""The quicker NATS client, pacing, and offered specs, against a real nats-server."""

import asyncio
from contextlib import aclosing

import anyio
import nats.errors
import pytest

from moorage_core import limits
from moorage_platform import pacing, specs
from moorage_platform.bus import SPECS
from moorage_platform.clock import now_us
from moorage_platform.log import LogWriter
from moorage_platform.nats_client import never_waits
from moorage_wire import log_pb2 as log
from moorage_wire.model_pb2 import JobSpec

pytestmark = pytest.mark.anyio


async def test_large_and_small_messages_keep_their_order_and_outlast_a_failing_callback(bus):
    sent = [b"%d" % number + b" " * (limits.MIB if number % 7 == 3 else 0) for number in range(60)]
    received = asyncio.Queue()

    @never_waits
    async def take(message):
        received.put_nowait(message.data)
        raise ValueError("a fault in the callback")

    await bus.client.subscribe("numbers", cb=take)
    for data in sent:
        await bus.client.publish("numbers", data)
    assert [await received.get() for _ in sent] == sent


async def test_each_request_gets_its_own_answer_or_error(bus):
    asked = await bus.client.subscribe("echo")
    requests = asyncio.gather(*(bus.client.request("echo", b"%d" % number, 60) for number in range(50)))
    for message in reversed([await asked.next_msg(60) for _ in range(50)]):
        await message.respond(message.data)
    assert [int(answer.data) for answer in await requests] == list(range(50))
    with pytest.raises(nats.errors.TimeoutError):
        await bus.client.request("echo", timeout=0.01)
    with pytest.raises(nats.errors.NoRespondersError):
        await bus.client.request("nobody", timeout=60)
    assert not bus.client._resp_map


async def test_tiny_commits_are_held_until_somebody_waits_for_them(bus, monkeypatch):
    monkeypatch.setattr(pacing, "_BUSY_DELAY_SECONDS", 3600)
    held, reach = asyncio.Event(), pacing._Demand.reach

    async def noting_the_hold(demand, position):
        held.set()
        await reach(demand, position)

    monkeypatch.setattr(pacing._Demand, "reach", noting_the_hold)
    for position in range(1, 9):
        await LogWriter(bus).append(position, log.Commit(time_us=now_us()).SerializeToString())

    async def ask():
        await held.wait()
        await pacing.hurry(bus, 8)

    async with anyio.create_task_group() as tasks, aclosing(pacing.read_commits_lazily(bus, 0, 0)) as batches:
        tasks.start_soon(ask)
        assert len(await anext(batches)) == 8
        assert held.is_set()


async def test_a_small_block_reaches_a_reader_before_it_asks(bus):
    reader = specs.SpecStore(bus)
    await reader.accept_offers()
    number = await specs.SpecStore(bus).write([spec := JobSpec(command=["true"])])
    await bus.jetstream.delete_msg(SPECS, number)
    assert (await reader.read(number)).specs[:] == [spec]

"""The fence and the reader, against a real nats-server."""

import asyncio
from contextlib import aclosing

import anyio
import nats.errors
import pytest

from moorage_core import limits
from moorage_core.errors import Conflict, LogGap
from moorage_platform import reader
from moorage_platform.bus import EVENTS
from moorage_platform.log import Deposed, LogWriter, read_commits
from moorage_platform.reader import read_stream
from moorage_wire import log_pb2 as log

pytestmark = pytest.mark.anyio


def numbered(last, padding=0):
    return [(number, b"%d" % number + b" " * padding) for number in range(1, last + 1)]


async def write(bus, messages):
    for position, data in messages:
        await LogWriter(bus).append(position, data)


async def read(bus, last, after=0, pause=0.0):
    received = []
    async with aclosing(read_stream(bus, EVENTS, after)) as batches:
        while not received or received[-1][0] < last:
            received += await anext(batches)
            await anyio.sleep(pause)
    return received


@pytest.mark.parametrize("position", [1, 3, 5])
async def test_a_writer_that_is_not_at_the_logs_end_is_refused(bus, position):
    await write(bus, numbered(3))
    with pytest.raises(Deposed):
        await LogWriter(bus).append(position, b"stale")
    assert await bus.log_end() == 3


async def test_of_two_writers_at_once_exactly_one_is_stored(bus):
    results = await asyncio.gather(
        *(write(bus, [(1, data)]) for data in (b"a", b"b")), return_exceptions=True
    )
    assert {type(result) for result in results} == {type(None), Deposed}
    assert await read(bus, 1) == [(1, b"a" if results[0] is None else b"b")]


async def test_a_commit_whose_acknowledgement_was_lost_is_stored_once(bus, monkeypatch):
    publish = bus.jetstream.publish

    async def lose_the_answer(*arguments, **options):
        monkeypatch.undo()
        await publish(*arguments, **options)
        raise nats.errors.TimeoutError

    monkeypatch.setattr(bus.jetstream, "publish", lose_the_answer)
    await write(bus, numbered(2))
    assert await bus.log_end() == 2
    assert await read(bus, 2) == numbered(2)


@pytest.mark.parametrize(("count", "padding"), [(1500, 0), (20, limits.MIB)])
async def test_a_slow_reader_gets_a_large_backlog_exactly_once_and_in_order(bus, count, padding):
    messages = numbered(count, padding)
    await write(bus, messages)
    assert await read(bus, count, pause=0.2) == messages


async def test_a_reader_keeps_one_pull_open_however_many_have_completed(bus, monkeypatch):
    monkeypatch.setattr(reader, "_PULL_MESSAGES", 2)
    deliver = reader._Consumer._deliver

    async def deliver_statuses_late(consumer, message):
        await anyio.sleep(0 if message.reply else 0.005)
        await deliver(consumer, message)

    monkeypatch.setattr(reader._Consumer, "_deliver", deliver_statuses_late)
    await write(bus, numbered(21))
    async with aclosing(read_stream(bus, EVENTS, 0)) as batches:
        while (await anext(batches))[-1][0] < 21:
            pass
        waiting = [consumer.num_waiting for consumer in await bus.jetstream.consumers_info(EVENTS)]
    assert sum(waiting) <= 1


async def test_writer_and_reader_go_on_through_kills_of_the_server(bus, nats_server):
    messages = numbered(300)
    reading, writing = asyncio.create_task(read(bus, 300)), asyncio.create_task(write(bus, messages))
    for reached in (50, 150):
        while await bus.log_end() < reached:
            await anyio.sleep(0.001)
        nats_server.kill()
        nats_server.start()
    await writing
    assert await reading == messages


async def test_a_reader_behind_the_trimmed_start_says_so(bus):
    await write(bus, numbered(6))
    await bus.jetstream.purge_stream(EVENTS, seq=4)
    with pytest.raises(LogGap, match="kept from 4"):
        await read(bus, 6, after=2)
    assert await read(bus, 6, after=3) == numbered(6)[3:]


async def test_a_reader_stops_at_a_hole_and_not_before(bus):
    await write(bus, numbered(6))
    await bus.jetstream.delete_msg(EVENTS, 4)
    assert await read(bus, 3) == numbered(3)
    with pytest.raises(LogGap, match="Message 4 is missing"):
        await read(bus, 6)


async def test_a_reader_refuses_a_log_that_is_shorter_than_what_it_has_read(bus):
    with pytest.raises(Conflict, match="lost messages"):
        await read(bus, 6, after=5)


async def test_a_newer_format_is_refused(bus):
    await write(bus, [(1, log.Commit(format=limits.FORMAT_VERSION + 1).SerializeToString())])
    with pytest.raises(Conflict, match="Upgrade"):
        await anext(read_commits(bus, 0))


async def test_a_connection_that_is_closed_for_good_fails_and_does_not_hang(bus):
    await bus.client.close()
    for work in (read(bus, 1), write(bus, numbered(1))):
        with pytest.raises(nats.errors.ConnectionClosedError):
            await work

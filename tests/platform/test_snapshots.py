import pytest

from moorage_core import limits, snapshot
from moorage_core.errors import Conflict
from moorage_core.state import State
from moorage_platform import snapshots
from moorage_platform.bus import SNAPSHOTS
from moorage_platform.snapshots import load_state, stored_snapshots
from moorage_wire import log_pb2 as log
from tests.platform.history import History

pytestmark = pytest.mark.anyio


async def test_a_snapshot_of_many_chunks_comes_back_whole(bus, monkeypatch):
    monkeypatch.setattr(snapshots, "_CHUNK_BYTES", 4 * limits.KIB)
    history = History(bus)
    await history.submit(2000)
    await history.save()
    [stored] = await stored_snapshots(bus)
    assert stored.last_sequence > 8
    assert snapshot.capture(await load_state(bus)) == snapshot.capture(history.state)


@pytest.mark.parametrize("chunks_written", [1, 2])
async def test_a_torn_snapshot_is_ignored(bus, monkeypatch, chunks_written):
    history, publish = History(bus), bus.jetstream.publish
    await history.submit_and_save(1)
    await history.submit()

    async def die_midway(subject, data, **options):
        if log.SnapshotChunk.FromString(data).index == chunks_written:
            raise InterruptedError
        return await publish(subject, data, **options)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(bus.jetstream, "publish", die_midway)
        await history.save()
    assert (await load_state(bus)).position == 1
    await history.submit_and_save(1)
    assert [stored.position for stored in await stored_snapshots(bus)] == [1, 3]


async def test_a_damaged_snapshot_gives_way_to_the_one_before(bus):
    history = History(bus)
    await history.submit_and_save(2)
    await bus.jetstream.delete_msg(SNAPSHOTS, (await stored_snapshots(bus))[-1].last_sequence - 1)
    state = await load_state(bus)
    assert state.position == 1
    assert await history.is_recovered_from(state)


async def test_a_deposed_leaders_old_state_does_not_become_the_newest_snapshot(bus):
    await History(bus).submit_and_save(2)
    await snapshots.save(bus, 0, 0, snapshot.capture(State()))
    assert (await load_state(bus)).position == 2


async def test_a_snapshot_of_a_newer_format_is_refused(bus):
    chunk = log.SnapshotChunk(format=limits.FORMAT_VERSION + 1, count=1, first_sequence=1)
    await bus.jetstream.publish(bus.stream_subject(SNAPSHOTS), chunk.SerializeToString())
    with pytest.raises(Conflict, match="Upgrade"):
        await load_state(bus)

import anyio
import pytest

from moorage_core.errors import NotFound
from moorage_core.state import State
from moorage_platform.clock import now_us
from moorage_platform.settings import Settings
from moorage_platform.snapshots import load_state, stored_snapshots
from moorage_platform.specs import SpecStore
from moorage_scheduler import housekeeping
from moorage_scheduler.trimming import trim
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.platform.history import History

pytestmark = pytest.mark.anyio

DAY_US = 86_400_000_000


async def kept_positions(bus):
    return [stored.position for stored in await stored_snapshots(bus)]


@pytest.mark.parametrize(
    ("ingested", "days_later", "log_start"),
    [(5, 2, 5), (2, 2, 3), (0, 2, 1), (5, 0, 1)],
    ids=["two-snapshots-stay", "ingester-lags", "nothing-ingested", "within-retention"],
)
async def test_the_log_is_trimmed_only_as_far_as_nobody_needs_it(bus, ingested, days_later, log_start):
    history = History(bus)
    await history.submit_and_save(5)
    await bus.record_ingested(ingested)
    await trim(bus, now_us() + days_later * DAY_US, DAY_US)
    assert await bus.log_start() == log_start
    assert await kept_positions(bus) == sorted({max(1, log_start - 1), 4, 5})
    # With the snapshots between them thinned out, the oldest and the newest still load.
    oldest = await load_state(bus, oldest=True)
    assert oldest.position == max(1, log_start - 1)
    assert await history.is_recovered_from(oldest)
    assert await history.is_recovered_from(await load_state(bus))


async def test_a_replica_that_fell_behind_the_trimmed_log_goes_on_from_a_snapshot(bus):
    history = History(bus)
    await history.submit_and_save(3)
    await history.submit()
    await bus.record_ingested(4)
    await trim(bus, now_us() + DAY_US, 1)
    assert await bus.log_start() == 3
    assert await history.is_recovered_from(State())


async def test_only_unreferenced_spec_blocks_below_the_floor_go(bus):
    history, referenced, unreferenced = History(bus), [], []
    for _ in range(3):
        unreferenced.append(await SpecStore(bus).write([model.JobSpec()]))
        referenced.append(await history.submit())
    on_its_way = await SpecStore(bus).write([model.JobSpec()])
    await history.order(tidy=commands.Tidy(spec_floor=on_its_way))
    await history.submit_and_save(2)
    await bus.record_ingested(history.state.position)
    await trim(bus, now_us() + DAY_US, 1)
    for block in (*referenced, on_its_way):
        assert (await SpecStore(bus).read(block)).specs
    for block in unreferenced:
        with pytest.raises(NotFound):
            await SpecStore(bus).read(block)


async def test_a_log_that_is_always_due_a_snapshot_is_still_tidied(bus, monkeypatch):
    monkeypatch.setattr(housekeeping, "_COMMITS_PER_SNAPSHOT", 1)
    history, tidies = History(bus), []
    chores = housekeeping.Housekeeping(bus, Settings(snapshot_seconds=0.3), history.state, tidies.append)
    with anyio.fail_after(60):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(chores.run)
            while len(tidies) < 2:
                await history.submit()
                chores.committed()
            tasks.cancel_scope.cancel()
    assert tidies[1].spec_floor > tidies[0].spec_floor

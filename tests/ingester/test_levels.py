"""The history of capacity, use and backlog, against a sum over every second."""

import random
from collections import Counter

import pytest

from moorage_api.history import history as draw
from moorage_api.read_model import ReadModel
from moorage_core.errors import InvalidInput, PermissionDenied
from moorage_ingester import pruning
from moorage_ingester.projection import Projection
from moorage_ingester.seed import seed
from moorage_platform.bus import connect
from moorage_platform.database import open_connection
from moorage_platform.specs import SpecStore
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.ingester.histories import NODES, History, a_random_history, a_spec
from tests.ingester.publishing import publish, replayed
from tests.ingester.reading import run_sql
from tests.ingester.test_search import watching_only

pytestmark = pytest.mark.anyio

LEVELS = {model.QUEUED: "queued", model.LEASED: "allocated", model.RUNNING: "allocated"}


class Sampled(History):
    """It notes every amount as it was in the second before each commit."""

    def __init__(self):
        self.seconds = {}
        super().__init__()

    def commit(self, *events):
        amounts = self.seconds[self.now_us // 10**6] = Counter()
        for job in self.jobs.values():
            for resource, amount in {**job.requests, "jobs": 1}.items() if job.state in LEVELS else ():
                amounts[job.queue, resource, LEVELS[job.state]] += amount
        super().commit(*events)

    def means(self, answer, resource, level, queues=None):
        end = self.now_us // 10**6
        steps = [
            range(start, min(start + answer.step_us // 10**6, end))
            for start in range(answer.start_us // 10**6, end, answer.step_us // 10**6)
        ]
        return [
            sum(
                amount
                for second in step
                for (queue, *what), amount in self.seconds.get(second, {}).items()
                if what == [resource, level] and queue in (queues or [queue])
            )
            / len(step)
            for step in steps
        ]


def by_resource(answer):
    return {one.resource: one for one in answer.resources}


async def test_each_step_is_the_mean_over_its_seconds(database_url):
    history, dice = a_random_history(seed=7, steps=250, history=Sampled()), random.Random(7)
    history.commit()
    async with (
        Projection.open(database_url, "one") as projection,
        ReadModel.open(database_url, "one") as read_model,
    ):
        for position in (*sorted(dice.sample(range(1, 250), 9)), None):
            await history.project(projection, position)
            await projection.roll_up_levels(history.now_us)

        async def check(span, allocated, queued, queue=""):
            request = api.GetHistoryRequest(span_seconds=span, queue=queue)
            answer = await draw(read_model.connections, request, history.now_us)
            assert by_resource(answer).keys() == {"cpu", "gpu", "memory", "jobs"}
            for one in answer.resources:
                for level, queues in (("allocated", allocated), ("queued", queued)):
                    expected = history.means(answer, one.resource, level, queues)
                    assert getattr(one, level) == pytest.approx(expected, rel=1e-9, abs=1e-3), (
                        one.resource,
                        level,
                    )

        for span in (100, 3_600, 86_400):
            await check(span, None, None)
        await check(600, ["vision"], ["vision"], queue="vision")
        with watching_only("vision", "speech"):
            await check(600, None, ["vision", "speech"])
            with pytest.raises(PermissionDenied):
                await check(600, None, None, queue="default")
        for span in (0, float("nan"), 401 * 86_400):
            with pytest.raises(InvalidInput, match=r"^span: "):
                await check(span, None, None)


async def test_capacity_follows_nodes_and_lost_executors_and_outlives_its_changes(database_url):
    history = History()
    spare = model.Node(name="node-0", capacity={"cpu": 5, "jobs": 2}, labels={"pool": "spare"})
    moved, gone = log.NumberedNode(number=0, node=spare), log.NumberedNode(number=0, node=spare, removed=True)
    changes = [
        (log.EXECUTOR_READY, [moved], {"default": 2_000_000, "spare": 5}),
        (log.EXECUTOR_LOST, [], {}),
        (log.EXECUTOR_CLEARING, [gone], {"default": 2_000_000}),
    ]
    async with (
        Projection.open(database_url, "one") as projection,
        ReadModel.open(database_url, "one") as read_model,
    ):

        async def cpus(time_us):
            answer = await draw(read_model.connections, api.GetHistoryRequest(span_seconds=60), time_us)
            return {one.pool: one.capacity[-1] for one in answer.resources if one.resource in ("cpu", "jobs")}

        for state, nodes, expected in changes:
            history.commit(
                log.Event(executor_changed=log.ExecutorChanged(executor="rack", state=state, nodes=nodes))
            )
            await history.project(projection)
            await projection.roll_up_levels(history.now_us)
            assert await cpus(history.now_us + 10**9) == expected

        years_later = history.now_us + 10**14
        connection = await open_connection(database_url)
        await pruning.prune_levels(connection, years_later)
        await connection.close()
        assert await run_sql(database_url, "SELECT DISTINCT step, pool FROM moorage.levels") == [
            (0, "default")
        ]
        assert await cpus(years_later) == expected


async def test_a_rebuild_from_a_snapshot_begins_with_its_amounts(settings):
    history, url = History(), settings.database_url
    history.lease(history.submit(a_spec(tasks=10))[:3])
    async with (
        connect(settings, "test") as bus,
        Projection.open(url, bus.incarnation) as projection,
        ReadModel.open(url, bus.incarnation) as read_model,
    ):
        await publish(bus, history)
        await seed(projection, replayed(history), SpecStore(bus))
        await projection.roll_up_levels(history.now_us)
        request = api.GetHistoryRequest(span_seconds=60)
        cpu = by_resource(await draw(read_model.connections, request, history.now_us + 10**9))["cpu"]
    assert (cpu.capacity[-1], cpu.allocated[-1], cpu.queued[-1]) == (NODES * 1_000_000, 3_000, 7_000)

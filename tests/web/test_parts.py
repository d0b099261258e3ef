"""The map of the fleet, the graph, and the pacing of refreshes, each by itself."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from moorage_api.web import graph
from moorage_api.web.live import JOB_FACTS, Interest, Rendered, Views
from moorage_api.web.nearest import nearest
from moorage_api.web.pacing import Budget, Turns
from moorage_core import fleet_map
from moorage_core.columns import I8, device_list, pack
from moorage_core.queue_figures import QueueFigures
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire import web_pb2 as web
from tests.support.world import World, a_node


@pytest.mark.parametrize("seed", range(5))
def test_the_map_has_every_node_and_holder_once_at_every_level(seed, monkeypatch):
    monkeypatch.setattr(fleet_map, "NODES_PER_PAGE", 4)
    monkeypatch.setattr(fleet_map, "RACKS_PER_PAGE", 3)
    dice, world = random.Random(seed), World()
    assert not world.send(map_fleet=web.MapFleet()).fleet_map.racks
    places = {f"n{at}": (dice.choice(["", "a"]), dice.choice(["", "r2", "r10"])) for at in range(40)}
    for name, (cluster, rack) in places.items():
        labels = {key: value for key, value in (("cluster", cluster), ("rack", rack)) if value}
        world.register(name, a_node(name, labels, gpu=4))
    for _ in range(60):
        world.submit(user=dice.choice(["one", "two"]), gpu=dice.choice([0.5, 1, 2, 4]))

    def racks(**question):
        pages = world.send(map_fleet=web.MapFleet(**question)).fleet_map.pages
        asked = (web.MapFleet(page=page, **question) for page in range(pages))
        return [rack for one in asked for rack in world.send(map_fleet=one).fleet_map.racks]

    summed = racks()
    assert {(rack.cluster, rack.name): rack.size for rack in summed} == Counter(places.values())
    assert not any(rack.nodes for rack in summed)
    opened = [part for rack in summed for part in racks(cluster=rack.cluster, rack=rack.name)]
    nodes = [(node, (rack.cluster, rack.name)) for rack in opened for node in rack.nodes]
    assert sorted((node.status.node.name, place) for node, place in nodes) == sorted(places.items())
    tenants = [(one.job, node.status.node.name, one.devices) for node, _ in nodes for one in node.tenants]
    assert sorted(tenants) == [(job, world.node_of(job), world.devices_of(job)) for job in world.placed()]
    by_user = Counter()
    for tenant in (one for node, _ in nodes for one in node.tenants):
        by_user[tenant.user] += tenant.share * len(device_list(tenant.devices))
    holders = world.send(map_fleet=web.MapFleet()).fleet_map.holders
    assert {holder.user: holder.allocated["gpu"] for holder in holders} == by_user


@pytest.mark.parametrize("seed", range(10))
def test_each_step_is_drawn_in_a_place_of_its_own_right_of_its_parents(seed):
    dice = random.Random(seed)
    numbers = dice.sample(range(1, 100), 25)
    pairs = {tuple(numbers[at] for at in sorted(dice.sample(range(25), 2))) for _ in range(40)}
    edges = [api.PipelineEdge(parent=parent, dependant=dependant) for parent, dependant in pairs]

    drawn = graph.lay_out(api.Pipeline(steps=[api.Job(group_first=one) for one in numbers], edges=edges))

    boxes = {box.step.group_first: box for box in drawn.boxes}
    assert len({(box.x, box.y) for box in drawn.boxes}) == 25
    assert all(boxes[parent].x + graph.BOX_WIDTH < boxes[dependant].x for parent, dependant in pairs)
    assert all(box.y + graph.BOX_HEIGHT <= drawn.height for box in drawn.boxes)


@pytest.fixture
def clock(monkeypatch):
    """Its one entry is the time."""
    now = [1000.0]
    monkeypatch.setattr(anyio, "current_time", lambda: now[0])
    return now


def started(*jobs):
    return [log.Event(started=log.Started(job=pack(list(jobs), I8)))]


def test_a_view_is_rendered_once_for_all_and_only_after_a_change_that_concerns_it(clock):
    views, renders = Views(), Counter()
    interests = {"list": Interest(JOB_FACTS), "job": Interest(jobs=range(7, 8))}

    async def all_tabs_ask():
        clock[0] += 5
        for name in [*interests] * 25:

            async def render(name=name):
                renders[name] += 1
                return Rendered(str(renders[name]), name, interests[name], 1)

            assert (await views.newer(name, render, 1, "", 0)).html == str(renders[name])
        return renders["list"], renders["job"]

    async def story():
        assert await all_tabs_ask() == await all_tabs_ask() == (1, 1)
        views.take(started(6, 8))
        assert await all_tabs_ask() == (2, 1)
        views.take(started(7))
        assert await all_tabs_ask() == (3, 2)
        views.take([log.Event(leader_elected=log.LeaderElected())])
        assert await all_tabs_ask() == (3, 2)

    # This thread's event loop may be Playwright's.
    with ThreadPoolExecutor() as thread:
        thread.submit(anyio.run, story).result()


def test_refreshes_give_way_while_jobs_pour_in_and_no_longer(clock):
    turns = Turns()

    def served_after(seconds, jobs_per_second):
        for _ in range(10 * seconds):
            clock[0] += 0.1
            turns.count(jobs_per_second // 10)
        return sum(turns.seconds_until(ticket) <= 0 for ticket in tickets)

    tickets = [turns.ticket() for _ in range(50)]
    assert served_after(0, 0) == 50
    served_after(3, 10_000)
    tickets = [turns.ticket() for _ in range(50)]
    assert 8 <= served_after(2, 10_000) <= 12
    assert served_after(4, 0) == 50


def test_questions_stop_once_they_have_had_their_part_of_the_time(clock):
    budget, asked = Budget(part=0.05, saved_seconds=0.1), 0
    while clock[0] < 1100:
        clock[0] += max(0, budget.seconds_until_free)
        with budget.spending():
            clock[0] += 0.01
        asked += 1
    assert 490 <= asked <= 520


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("qeue-4321", "queue-4321"), ("nlp", "NLP"), ("visoin", "vision"), ("z", ""), ("zebra" * 200, "")],
    ids=lambda text: text[:10],
)
def test_the_nearest_name_is_found_among_thousands(typed, meant):
    assert nearest(typed, [*(f"queue-{number}" for number in range(5_000)), "NLP", "vision"]) == meant


def test_the_table_of_queues_says_what_the_report_does():
    world = World()
    world.register("a", a_node("a", gpu=8))
    for name, parent in (("lab", ""), ("big", "lab"), ("small", "lab"), ("stuck", "")):
        world.send(create_queue=model.Queue(name=name, parent=parent))
    for queue, gpus in (("big", 4), ("small", 1), ("small", 1), ("stuck", 8)):
        world.submit(queue=queue, gpu=gpus)

    table = world.send(get_report=api.GetReportRequest(), brief=True).queue_table
    figures = QueueFigures(table, world.state.queues)

    reports = world.send(get_report=api.GetReportRequest()).report.queues
    assert list(map(figures.report, figures.names)) == list(reports)
    assert figures.largest(["default", "stuck", "small", "big"], "gpu", 3) == ["big", "small", "stuck"]
    assert figures.largest(["default", "big"], "unheard-of", 1) == ["default"]
    assert figures.demand(["lab", "stuck"])["gpu"] == 14_000
    assert [column.sum() for column in figures.own_jobs(figures.names)] == [1, 3]
    assert not world.send(get_status=api.GetStatusRequest(), brief=True).status.queues

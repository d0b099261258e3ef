"""What keeps steps short on large installations changes none of their decisions."""

import itertools
import random

import numba
import numpy as np
import pytest

from moorage_core import limits, snapshot, table
from moorage_core.errors import PermissionDenied
from moorage_core.jobs import Jobs
from moorage_core.leader import Leader
from moorage_core.node_filters import filters, in_pool
from moorage_core.node_parts import hold_back_new_nodes
from moorage_core.round.outlines import next_that_covers
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.executor_pb2 import Hello
from tests.support.clockwork import a_policy
from tests.support.world import World, a_job, a_node

# Enough for the round to stop going through all of them.
NODES_PER_SITE, SITES = 100, 4


def site_nodes(site, dice):
    return [
        a_node(
            f"{site}-{index}",
            labels={"rack": f"{site}-{index // 10}", "zone": "ab"[index % 2]},
            cpu=dice.choice((2, 4, 9)),
            memory=f"{dice.choice((4, 16))}Gi",
            gpu=dice.choice((0, 0, 2)),
        )
        for index in range(NODES_PER_SITE)
    ]


def some_jobs(dice, count):
    racks = [f"{site}-{rack}" for site in range(SITES) for rack in range(10)]
    return [
        a_job(
            cpu=dice.choice((1, 2, 3, 8)),
            memory=f"{dice.randrange(100, 9000)}Mi",
            gpu=dice.choice((0, 0, 1, 2)),
            selectors=dice.choice(
                ([], [{"key": "zone", "values": ["a"]}], [{"key": "rack", "values": [dice.choice(racks)]}])
            ),
        )
        for _ in range(count)
    ]


def settle(world):
    while world.leader.has_work(world.now_us):
        world.step()


def places(world):
    jobs = world.state.jobs
    return jobs.state.tolist(), jobs.node.tolist()


def could_start(state):
    free = state.nodes.capacity - state.nodes.used
    for number in np.unique(state.lines.shape[state.jobs.line[state.jobs.state == model.QUEUED]]):
        shape = state.shapes.described(number)
        passing = [in_pool(state.nodes, shape), *(one for _, one in filters(state.nodes, shape))]
        if (np.logical_and.reduce(passing) & (free >= state.shapes.request[number]).all(axis=1)).any():
            return True
    return False


def check_allowed(state, shapes):
    for number, key in enumerate(state.shapes.constraints.keys):
        shape = log.Shape.FromString(key)
        passing = [in_pool(state.nodes, shape), *(one for _, one in filters(state.nodes, shape))]
        nodes = np.flatnonzero(np.logical_and.reduce(passing)).tolist()
        assert np.flatnonzero(shapes.allowed[number]).tolist() == nodes
        if (count := shapes.few_count[number]) > 0:
            assert shapes.few[number, : count - 1].tolist() == nodes


@pytest.mark.parametrize(("seed", "beside_a_round"), [(0, 10**6), (1, 10**6), (2, 0)])
def test_indexes_that_outlive_changes_decide_as_new_ones_do(monkeypatch, seed, beside_a_round):
    monkeypatch.setattr(limits, "INDEXED_BESIDE_A_ROUND", beside_a_round)
    dice, kept, anew = random.Random(seed), World(), World()

    def both(action):
        for world in (kept, anew):
            anew.leader.planner.indexes = None
            action(world)
            settle(world)
        assert places(kept) == places(anew)
        assert not could_start(kept.state)
        if (indexes := kept.leader.planner.indexes) and indexes.is_valid(kept.leader.planner.rules):
            check_allowed(kept.state, indexes.trial.shapes)

    both(lambda world: world.set_policy(a_policy("enqueue, allocate")))

    def forget(world):
        world.finish(*world.placed())
        world.now += 100
        world.send(tidy=commands.Tidy(finished_us=7_000_000))

    def take_turn(turn):
        site, specs = str(turn % SITES), some_jobs(dice, 60)
        nodes, ending = site_nodes(site, dice), [job for job in kept.placed() if dice.random() < 0.15]
        cordon = api.CordonRequest(
            executor=site, cordon=dice.choice((model.CORDON_NONE, model.CORDON_CLOSED))
        )
        policy, extra = a_policy("enqueue, allocate", more=f"# {turn}"), site_nodes(turn + SITES, dice)
        actions = [
            lambda world: world.register(site, *nodes),
            lambda world: world.send(cordon=cordon),
            lambda world: world.finish(*ending),
            lambda world: world.set_policy(policy),
            lambda world: world.register(f"extra-{turn}", *extra),
            forget,
        ]
        both(actions[0] if turn < SITES else dice.choice(actions))
        both(lambda world: world.submit_all(*specs))

    for turn in range(24):
        take_turn(turn)


def test_changing_nodes_put_off_a_large_round_only_once(monkeypatch):
    monkeypatch.setattr(limits, "INDEXED_BESIDE_A_ROUND", 0)
    world = World().add_nodes(1, cpu=1)
    world.submit_all(*(a_job(cpu=1) for _ in range(5)))
    world.register("second", a_node("second", cpu=1))
    assert world.placed() == [1]
    world.register("third", a_node("third", cpu=1))
    assert world.placed() == [1, 2, 3]


def test_what_leaving_jobs_hold_is_known_after_any_change():
    world = World().add_nodes(2, cpu=2)
    world.submit_all(*(a_job(cpu=1) for _ in range(6)))
    world.cancel(1, 3)
    changes = [
        (lambda: world.add_queue("other"), 2),
        (lambda: world.register("small", a_node("small", cpu="100m")), 2),
        (lambda: world.finish(1), 1),
        (lambda: world.restart(), 1),
        (lambda: world.finish(3), 0),
    ]
    for change, leaving in changes:
        change()
        settle(world)
        t = world.leader.planner.indexes.trial
        assert t.nodes.freeing[:, 0].sum() == t.tree.freeing[-1, 0] == -t.tree.soon[-1, 0] == 1000 * leaving


def test_a_next_covering_outline_is_the_one_that_a_plain_search_finds():
    dice = np.random.default_rng(0)
    search = numba.njit(lambda *arguments: next_that_covers(*arguments))
    for _ in range(300):
        outlines = (dice.integers(0, 8, 400) * (dice.random(400) < dice.choice((0.005, 0.3)))).astype("i4")
        (start, stop), wanted = sorted(dice.integers(0, 401, 2).tolist()), int(dice.integers(0, 8))
        covering = (place for place in range(start, stop) if outlines[place] & wanted == wanted)
        assert search(outlines, start, stop, wanted) == next(covering, stop)


def test_a_new_leader_takes_up_the_jobs_in_parts(monkeypatch):
    monkeypatch.setattr(limits, "ROWS_FOLLOWED_PER_ROUND", 7)
    world = World().add_nodes(2, cpu=2)
    world.submit_all(*(a_job(key=f"key-{index}", priority=index) for index in range(30)))
    settle(world)
    assert world.placed() == [27, 28, 29, 30]
    world.restart()
    world.finish(27)
    assert world.placed() == [28, 29, 30]
    assert world.leader.has_work(world.now_us)
    settle(world)
    assert world.placed() == [26, 28, 29, 30]
    assert world.submit_all(*(a_job(key=f"key-{index}") for index in range(31)))
    assert world.state.jobs.size == 31


@pytest.fixture
def small_portions(monkeypatch):
    monkeypatch.setattr(table, "BLOCK_ROWS", 4)
    monkeypatch.setattr(limits, "JOBS_PER_STEP", 5)


@pytest.mark.parametrize("ending", ["the last portion", "another command", "a second"])
def test_rounds_rest_between_portions_until(small_portions, ending):
    world = World().add_nodes(1, cpu=1)
    world.submit(cpu=2)
    world.submit_all(*(a_job(cpu=1, job_set="a", held=True) for _ in range(30)))
    release = api.ChangeJobsRequest(selection=model.Selection(job_set="a"), hold=False)
    resume_from = world.send(change_jobs=release).changed.more_from
    assert resume_from
    assert not (world.placed() or world.leader.has_work(world.now_us))
    if ending == "another command":
        world.send(get_status=api.GetStatusRequest())
    elif ending == "a second":
        world.now += 1
        settle(world)
    while ending == "the last portion" and resume_from:
        resume_from = world.send(change_jobs=release, resume_from=resume_from).changed.more_from
    assert world.placed() == [2]


@pytest.mark.parametrize("seed", range(5))
def test_portions_reach_each_selected_job_once_and_split_no_gang(small_portions, seed):
    dice, world = random.Random(seed), World().add_nodes(1, cpu=6)
    kinds = ({}, {"members": 3}, {"array": 7})
    world.submit_all(*(a_job(job_set=dice.choice("ab"), **dice.choice(kinds)) for _ in range(20)))
    jobs = world.state.jobs
    wanted = jobs.job_set == world.state.job_sets.numbers["a"]
    first, count = (
        np.frombuffer(getattr(world.inspect(job_set="a").jobs, name), int) for name in ("first", "count")
    )
    assert jobs.rows_in(first, count).tolist() == np.flatnonzero(wanted).tolist()
    counted, resume_from = 0, 0
    for _ in range(jobs.size):
        # Room is freed only once nothing is left that could take it.
        assert not (world.stopping() and (jobs.state[wanted] == model.QUEUED).any())
        step = world.send(cancel=model.Selection(job_set="a"), resume_from=resume_from).cancel
        counted += step.counts.cancelled + step.counts.stopping + step.counts.already_ended
        is_reached, gangs = (
            jobs.cause == model.CAUSE_CANCELLED,
            np.flatnonzero(world.state.in_gang(slice(None))),
        )
        assert (is_reached[gangs] == is_reached[gangs - jobs.member[gangs]]).all()
        if not (resume_from := step.more_from):
            break
    assert (counted, is_reached.tolist()) == (wanted.sum(), wanted.tolist())


def test_one_forbidden_job_in_a_later_portion_refuses_the_whole_change(small_portions):
    world = World()
    world.submit(array=20, job_set="shared")
    world.submit("bo", job_set="shared")
    standing = commands.Standing(rights=[model.RIGHT_WATCH])
    with pytest.raises(PermissionDenied, match="Job 21 is bo's"):
        world.send(cancel=model.Selection(job_set="shared"), standing=standing)
    assert not world.events("cancelled")


def test_a_step_that_is_out_of_time_takes_no_more_commands_and_answers_one_question():
    world = World()
    world.leader = Leader(world.state, stopwatch=itertools.count().__next__, step_seconds=2.5)
    question = commands.Command(actor="ada", get_status=api.GetStatusRequest())
    order = commands.Command(actor="ada", create_queue=model.Queue(name="new"))
    replies = world.step(question, order, question, question, question)
    assert [reply.WhichOneof("answer") for reply in replies] == ["status", "queue", None]
    assert len(replies[0].status.queues) == 2


def test_forgetting_frees_what_only_the_forgotten_jobs_used():
    world = World().add_nodes(1, cpu=4)
    gone = world.submit("bo", job_set="old", host_ports=[80], selectors=[{"key": "a", "negated": True}])
    kept = world.submit_all(a_job(cpu=3, key="kept"), a_job(cpu=2, members=2, near=["rack"]))
    world.finish(gone)
    world.now += 100
    world.send(tidy=commands.Tidy(finished_us=7_000_000))
    state = world.state
    assert (state.users.keys, state.job_sets.keys, state.shapes.size, state.lines.size) == (
        ["ada"],
        [""],
        2,
        2,
    )
    assert "port/80" not in state.resources.keys
    restored = snapshot.restore(b"".join(snapshot.capture(state)))
    assert (restored.queues.jobs == state.queues.jobs).all()
    assert (restored.nodes.used == state.nodes.used).all()
    world.submit(key="kept")
    world.finish(kept[0])
    assert world.placed() == [kept[1], kept[1] + 1]
    assert state.jobs.size == 3


@pytest.mark.parametrize("seed", range(3))
def test_a_large_table_closes_up_and_its_new_rows_are_zero(monkeypatch, seed):
    monkeypatch.setattr(table, "_COPIED_ROWS", 100)
    monkeypatch.setattr(table, "BLOCK_ROWS", 64)
    dice, jobs = np.random.default_rng(seed), Jobs()
    for share in (1, 0.5, 0.999, 0.01, 0, 0.9):
        new = jobs.extend(int(dice.integers(2_000, 9_000)))
        for name in Jobs.COLUMNS:
            assert not getattr(jobs, name)[new].any()
            getattr(jobs, name)[new] = dice.integers(1, 200, new.stop - new.start)
        rows = np.flatnonzero(dice.random(jobs.size) < share)
        expected = {name: getattr(jobs, name)[rows] for name in Jobs.COLUMNS}
        jobs.keep(rows)
        assert all(np.array_equal(getattr(jobs, name), values) for name, values in expected.items())


def test_a_large_hello_is_sent_in_parts_and_takes_no_node_away_meanwhile(monkeypatch):
    monkeypatch.setattr(limits, "NODES_PER_STEP", 2)
    world, nodes = World(), [a_node(f"n{index}") for index in range(8)]
    world.register("site", *nodes[5:])
    hello = Hello(executor="site", nodes=nodes)
    later = hold_back_new_nodes(hello, world.state.nodes)
    parts = [[node.name for node in part] for part in (hello.nodes, *(one.offered for one in later))]
    assert parts == [["n5", "n6", "n7", "n0", "n1"], ["n2", "n3"], ["n4"]]


def test_cordoned_nodes_are_listed_without_the_others():
    world = World().add_nodes(4)
    world.send(cordon=api.CordonRequest(nodes=["n2"], cordon=model.CORDON_DRAINING))
    world.send(cordon=api.CordonRequest(executor="n4", cordon=model.CORDON_CLOSED))
    listed = world.send(list_nodes=api.ListNodesRequest(cordoned=True)).nodes.nodes
    assert [one.node.name for one in listed] == ["n2", "n4"]

"""The optimise action, against brute force and against the greedy plan."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from moorage_core.errors import InvalidInput
from moorage_core.leader import Leader
from moorage_core.load import Samples
from moorage_core.locality.distance import COSTS, distances
from moorage_core.optimise import action
from moorage_core.optimise.network import Reads, Slots, cheapest_placement
from moorage_core.policy.shipped import shipped
from moorage_core.round.validate import InvalidPlan
from tests.locality.data_world import DataWorld, reading
from tests.support.log_checker import LogChecker
from tests.support.world import a_job

PLACES = ("a/1", "a/1", "a/2", "a/", "b/1", "b/")


def policy(plugins="{name: binpack}", actions="allocate, optimise", arguments=""):
    configured = f"configurations: [{{name: optimise, arguments: {{{arguments}}}}}]\n" * bool(arguments)
    return f"actions: {actions}\n{configured}tiers: [{{plugins: [{plugins}]}}]"


def reader(name, **fields):
    return a_job(locality=reading(name, wait_seconds=0), **fields)


def placements(jobs, room):
    """[placement, job]: every way to put the jobs on nodes with so much room."""
    every = np.array(list(itertools.product(range(len(room)), repeat=jobs)))
    return every[(counts(every, len(room)) <= room).all(axis=1)]


def counts(placed, nodes):
    return (placed[:, :, None] == np.arange(nodes)).sum(axis=1)


def total_costs(nodes, placed, prices, reads):
    """`prices` is [node, copy]."""
    filled = np.pad(prices.cumsum(axis=1), ((0, 0), (1, 0)))[
        np.arange(nodes.size), counts(placed, nodes.size)
    ]
    return filled.sum(axis=1) + COSTS[distances(nodes, placed[:, reads.job], reads.holder)] @ reads.cost


def test_the_flow_is_as_cheap_as_brute_force():
    for seed in range(150):
        random = np.random.default_rng(seed)
        nodes = DataWorld().add_hosts(*random.choice(PLACES, random.integers(2, 6))).state.nodes
        room = random.integers(0, 4, nodes.size)
        room[0] += not room.any()
        jobs, chunks = random.integers(1, min(5, room.sum()) + 1), random.integers(0, 12)
        prices = np.sort(random.integers(0, random.choice([1, 5, 200]), (nodes.size, 3))).astype(float)
        reads = Reads(
            *(random.integers(0, most, chunks) for most in (jobs, nodes.size)), random.random(chunks) * 9
        )
        slots = Slots(np.repeat(np.arange(nodes.size), room), prices[np.arange(3) < room[:, None]])
        found, every = cheapest_placement(nodes, jobs, slots, reads), placements(jobs, room)
        assert (np.bincount(found, minlength=nodes.size) <= room).all(), seed
        best = total_costs(nodes, every, prices, reads).min()
        assert total_costs(nodes, found[None], prices, reads)[0] == pytest.approx(best, abs=1e-5), seed


@pytest.mark.parametrize("seed", range(25))
def test_a_whole_round_with_spreading_load_and_locality_is_as_cheap_as_brute_force(seed):
    random = np.random.default_rng(seed)
    plugins = (
        "{name: nodeorder, arguments: {leastrequested.weight: 2}}, {name: load, arguments: {load.weight: 3}}"
    )
    world = DataWorld().add_hosts(*PLACES[:4], cpu=2).set_policy(policy(plugins, arguments="data-weight: 1"))
    nodes, load, jobs = world.state.nodes, random.random(4), random.integers(2, 6)
    world.leader.load.take(Samples(np.arange(4), np.column_stack((load, np.zeros((4, 2))))), world.now_us)
    reads = Reads(np.repeat(np.arange(jobs), 2), random.integers(0, 4, 2 * jobs), random.random(2 * jobs) * 3)
    for job in range(jobs):
        world.register_data(
            f"set{job}", *((f"n{reads.holder[n] + 1}", reads.cost[n]) for n in (2 * job, 2 * job + 1))
        )
    world.submit_all(*(reader(f"set{job}") for job in range(jobs)))
    # A job is half a node, which counts with the weights of spreading and of load.
    prices = 3 * load[:, None] + (2 + 3) * np.array([0, 0.5])
    best = total_costs(nodes, placements(jobs, np.full(4, 2)), prices, reads).min()
    assert total_costs(nodes, world.state.jobs.node[None], prices, reads)[0] == pytest.approx(best, abs=1e-5)


def contended(source=None):
    """Greedy gives n1 to the first job, which would do nearly as well on n2."""
    world = DataWorld().add_hosts("a/1", "a/2", cpu=2).set_policy(source or policy())
    world.register_data("mild", ("n1", 2), ("n2", 1.9))
    world.register_data("keen", ("n1", 9))
    return world


def nodes_for(world, *specs):
    return [world.node_of(job) for job in world.submit_all(*specs)]


PAIR = reader("mild", cpu=2), reader("keen", cpu=2)


def test_it_gives_a_node_to_the_job_that_needs_it_most():
    assert nodes_for(contended(policy(actions="allocate")), *PAIR) == ["n1", "n2"]
    world = contended()
    assert nodes_for(world, *PAIR) == ["n2", "n1"]
    assert world.leader.latest_round.optimised == 2


def test_a_job_of_another_shape_that_reads_nothing_makes_way():
    assert nodes_for(contended(), a_job(cpu=1), reader("keen", cpu=2)) == ["n2", "n1"]


def test_a_rank_that_would_still_wait_for_its_node_stays_on_it():
    assert nodes_for(contended(), a_job(locality=reading("mild"), cpu=2), PAIR[1]) == ["n1", "n2"]


def test_the_greedy_plan_stands_if_the_flow_is_no_better(monkeypatch):
    monkeypatch.setattr(action, "cheapest_placement", lambda *_: np.array([1, 0]))
    world = contended()
    assert nodes_for(world, *reversed(PAIR)) == ["n1", "n2"]
    assert not world.leader.latest_round.optimised


def test_the_validator_checks_what_it_proposes(monkeypatch):
    monkeypatch.setattr(action, "cheapest_placement", lambda *_: np.array([0, 0]))
    with pytest.raises(InvalidPlan, match="overfills"):
        contended().submit_all(*PAIR)


def test_the_greedy_plan_stands_once_the_budget_is_spent_by_reckoning_or_by_the_clock():
    assert nodes_for(contended(policy(arguments="budget: 1ms")), *PAIR) == ["n1", "n2"]
    world = contended()
    world.leader = Leader(world.state, stopwatch=itertools.count().__next__)
    assert nodes_for(world, *PAIR) == ["n1", "n2"]
    with pytest.raises(InvalidInput, match="at most 1s"):
        contended(policy(arguments="budget: 5s"))


def test_a_batch_beyond_the_budget_is_cut_to_size(monkeypatch):
    sizes = []
    monkeypatch.setattr(
        action,
        "cheapest_placement",
        lambda *problem: sizes.append(problem[1]) or cheapest_placement(*problem),
    )
    world = DataWorld().add_hosts("a/1", "a/2", cpu=500).set_policy(policy(arguments="budget: 5ms"))
    world.register_data("set", *[("n1", 1)] * 1000)
    world.submit_all(reader("set", array=1000))
    assert len(world.placed()) == 1000 and 0 < sum(sizes) < 500


@pytest.mark.parametrize("seed", range(20))
def test_with_mixed_work_it_starts_the_same_jobs_and_overfills_nothing(seed, monkeypatch):
    """The log is checked by code that shares none with it."""
    random, moved = np.random.default_rng(seed), []
    real = action.Optimiser.run

    def run(optimiser):
        plan = optimiser._t.plan
        rows = plan.row[: plan.size].tolist()
        gain = real(optimiser)
        assert (
            plan.row[: plan.size].tolist() == rows
            and gain.saved >= 0
            and bool(gain.saved) >= bool(gain.moved)
        )
        moved.append(gain.moved)
        return gain

    monkeypatch.setattr(action.Optimiser, "run", run)
    source = shipped(random.choice(["default", "dense"])).replace("backfill", "backfill, optimise", 1)
    world = (
        DataWorld().add_hosts(*PLACES, cpu=8, gpu=2).set_policy(source).add_queue("other", cap={"gpu": "3"})
    )
    for turn in range(8):
        specs = []
        for job in range(6):
            world.register_data(
                f"set{turn}-{job}", *((f"n{random.integers(1, 4)}", random.random()) for _ in range(3))
            )
            shape = {"cpu": random.integers(1, 5), "gpu": random.choice([0, 0, 0.3, 0.5, 1])}
            form = [{}, {"array": 3}, {"members": 2}, {"members": 2, "same": "cluster"}][random.integers(4)]
            turns = {
                "queue": random.choice(["default", "other"]),
                "priority_class": random.choice(["default", "low"]),
            }
            specs.append(reader(f"set{turn}-{job}", **shape, **form, **turns))
        world.submit_all(*specs)
        world.finish(*(job for job in world.placed() if random.random() < 0.6))
    checker = LogChecker()
    for commit in world.log:
        checker.add(commit)
    assert any(moved)
    # The kernels' books have followed the moves.
    world.pass_time(1)
    placed = world.placed()
    trial = world.leader.planner.indexes.trial
    rows = world.state.jobs.rows_of(np.array([job for job in placed if job not in world.stopping()], int))
    assert (trial.rows.node[rows] == world.state.jobs.node[rows]).all()
    assert (trial.rows.devices[rows] == world.state.jobs.devices[rows]).all()


def test_the_solver_is_not_loaded_until_it_is_needed():
    check = "import sys, moorage_core.optimise.network; sys.exit('pylmcf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0

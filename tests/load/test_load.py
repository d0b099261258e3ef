"""Smoothing, expiry, hot nodes, idle GPUs, and load as a cost."""

from collections import Counter

import numpy as np
import pytest

from moorage_core import limits
from tests.support.clockwork import a_policy
from tests.support.world import World

BY_LOAD = a_policy("enqueue, allocate, backfill", "{name: load}")


def cpu_of(world, kind="of_nodes"):
    return getattr(world.leader.load, kind)(world.now_us)[:, 0].tolist()


def hot(world):
    return world.leader.load.hot(world.now_us).tolist()


@pytest.mark.parametrize("period", [1, 5, 30])
def test_half_of_a_change_shows_after_the_half_life_at_any_rate_of_sampling(period):
    world = World().add_nodes(1, cpu=8)
    world.sample({"n1": {"cpu": 0.2}})
    while world.now < limits.LOAD_HALF_LIFE_SECONDS:
        world.now += period
        world.sample({"n1": {"cpu": 0.8}})
    assert cpu_of(world) == pytest.approx([0.5])


def test_each_resource_expires_by_itself_and_then_counts_as_booked():
    world = World().add_nodes(1, cpu=8)
    world.submit(cpu=2)
    world.sample({"n1": {"cpu": 1.0, "memory": 0.5}})
    for _ in range(2):
        world.now += limits.LOAD_EXPIRY_SECONDS * 0.6
        world.sample({"n1": {"memory": 0.5}})
    cpu, memory, gpu = world.leader.load.of_nodes(world.now_us)[0]
    assert np.isnan([cpu, gpu]).all() and memory == 0.5
    assert cpu_of(world, "expected") == [0.25]
    world.sample({"n1": {"cpu": 0.1}})
    assert cpu_of(world) == [0.1]


def test_a_job_counts_in_full_from_its_lease_until_its_end():
    world = World().add_nodes(1, cpu=8)
    world.sample({"n1": {"cpu": 0.25}})
    job = world.submit(cpu=4)
    for _ in range(60):
        assert cpu_of(world, "expected") == pytest.approx([0.75], abs=0.01)
        world.now += 5
        world.sample({"n1": {"cpu": 0.75}}, {job: {"cpu": 4000}})
    world.finish(job)
    assert cpu_of(world, "expected") == pytest.approx([0.25], abs=0.01)


def test_a_node_is_hot_only_from_use_that_nobody_booked():
    world = World().add_nodes(3, cpu=8)
    honest, squeezed, greedy = world.submit(cpu=8), world.submit(cpu=8), world.submit(cpu=1)
    full = {name: {"cpu": 1.0} for name in ("n1", "n2", "n3")}
    world.sample(full, {honest: {"cpu": 8000}, squeezed: {"cpu": 5000}, greedy: {"cpu": 8000}})
    assert hot(world) == [False, True, True]
    world.finish(greedy)
    assert hot(world) == [False, True, False]
    world.now += 1
    world.sample({"n2": {"cpu": 0.6}})
    assert hot(world) == [False, False, False]


def test_gpus_are_idle_from_when_they_were_last_busy_and_only_while_measured():
    world = World().add_nodes(1, gpu=4)
    jobs = [world.submit(gpu=1), world.submit(gpu=0.1), world.submit(gpu=1), world.submit(cpu=1)]
    for second in range(0, 101, 10):
        world.now = second
        uses = [{"gpu": 900 * (second <= 30)}, {"gpu": 40}, {"cpu": 1}, {"gpu": 0}]
        world.sample(jobs=dict(zip(jobs, uses, strict=True)))
    load = world.leader.load
    assert load.gpus_idle_us(np.arange(4), world.now_us).tolist() == [70_000_000, -1, -1, -1]
    world.now += limits.LOAD_EXPIRY_SECONDS + 1
    assert load.gpus_idle_us(np.arange(4), world.now_us).max() == -1


def test_a_retry_does_not_inherit_the_samples_of_the_attempt_before():
    world = World().add_nodes(1)
    job = world.submit(cpu=1, retry={"retries": 1, "backoff_seconds": 0})
    world.sample(jobs={job: {"cpu": 700}})
    world.finish(job, exit_code=1)
    assert world.attempt(job) == 2
    assert np.isnan(world.leader.load.of_jobs(np.array([0]), world.now_us)).all()


@pytest.mark.parametrize("at_once", [True, False])
def test_work_goes_to_the_least_loaded_nodes_without_a_stampede(at_once):
    world = World().set_policy(BY_LOAD).add_nodes(3, cpu=100)
    world.sample({"n1": {"cpu": 0.9}, "n2": {"cpu": 0.205}, "n3": {"cpu": 0.0}})
    for _ in range(1 if at_once else 60):
        world.now += 0 if at_once else 0.4
        world.submit(cpu=1, array=60 if at_once else 0)
    placed = Counter(map(world.node_of, world.placed()))
    assert placed.keys() == {"n2", "n3"} and 40 <= placed["n3"] <= 42


def test_jobs_count_in_the_place_of_idle_ones_that_have_just_ended():
    world = World().set_policy(BY_LOAD).add_nodes(1, cpu=100)
    idler = world.submit(cpu=100)
    world.add_nodes(1, cpu=100).now += 1000
    world.sample({"n1": {"cpu": 0.0}, "n2": {"cpu": 0.0}})
    world.submit(cpu=1)
    world.finish(idler)
    world.submit(cpu=1, array=39)
    assert Counter(map(world.node_of, world.placed())) == {"n1": 20, "n2": 20}


def test_below_its_floor_load_leaves_the_choice_to_packing():
    policy = a_policy("allocate", "{name: load, arguments: {load.above: 0.5}}")
    world = World().set_policy(policy).add_nodes(2, cpu=10)
    world.submit(cpu=1, array=8)
    assert Counter(map(world.node_of, world.placed())) == {"n1": 6, "n2": 2}


@pytest.mark.parametrize("seed", range(3))
def test_each_job_takes_the_node_with_the_least_expected_load(seed):
    random = np.random.default_rng(seed)
    world = World().set_policy("actions: allocate\ntiers: [{plugins: [{name: load}]}]").add_nodes(12, cpu=16)
    for _ in range(60):
        world.now += 2
        world.sample({f"n{number + 1}": {"cpu": random.random()} for number in random.choice(12, 3)})
        if len(placed := world.placed()) > 25:
            world.finish(random.choice(placed))
            world.now += 1
        cpus, nodes = int(random.integers(1, 4)), world.state.nodes
        loads = np.where(nodes.used[:, 0] <= (16 - cpus) * 1000, cpu_of(world, "expected"), np.inf)
        chosen = int(world.node_of(world.submit(cpu=cpus))[1:]) - 1
        assert loads[chosen] == pytest.approx(loads.min(), abs=1e-6)

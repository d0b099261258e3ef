import itertools
import random

import numpy as np
import pytest

from moorage_core import snapshot
from moorage_core.errors import InvalidInput
from moorage_core.leader import Leader
from moorage_core.policy.shipped import shipped
from moorage_core.round.device_worth import device_worth
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job

H100 = [model.Selector(key="gpu-model", values=["h100"])]


def world_under(policy):
    return World().set_policy(shipped(policy))


def teach(world, *specs):
    """They are seen, and never run."""
    for spec in specs:
        spec.held = True
    world.submit_all(*specs)


def learned(world):
    world.leader.planner.plan()
    mix = world.leader.planner.indexes.trial.mix
    arrays = (mix.request, mix.share, mix.welcome, mix.device_worth, mix.scarcity)
    return mix.cpu_per_gpu, mix.memory_per_gpu, [array.tolist() for array in arrays]


@pytest.mark.parametrize(("policy", "shares"), [("best-fit", True), ("dense", False)])
def test_a_fraction_leaves_a_gap_that_a_commoner_one_fills(policy, shares):
    world = world_under(policy).add_nodes(2, gpu=1)
    teach(world, a_job(gpu=0.6, array=40), a_job(gpu=0.4, array=80), a_job(gpu=0.25, array=8))
    large, small = world.submit(gpu=0.6), world.submit(gpu=0.25)
    assert (world.node_of(large) == world.node_of(small)) == shares


@pytest.mark.parametrize(("policy", "node"), [("best-fit", "n1"), ("dense", "n2")])
def test_gpus_are_not_left_without_cpus(policy, node):
    world = world_under(policy).add_nodes(cpu=16, gpu=4).add_nodes(cpu=64, gpu=4)
    teach(world, a_job(cpu=4, gpu=1, array=20))
    assert world.node_of(world.submit(cpu=15)) == node


@pytest.mark.parametrize(("policy", "node"), [("best-fit", "n1"), ("dense", "n2")])
def test_a_model_that_some_jobs_need_is_kept_for_them(policy, node):
    world = world_under(policy).add_nodes(gpu=2, labels={"gpu-model": "h100"})
    world.add_nodes(gpu=8, labels={"gpu-model": "t4"})
    teach(world, a_job(gpu=1, selectors=H100, array=10), a_job(gpu=1, array=10))
    assert world.node_of(world.submit(gpu=1)) == node


def test_a_gang_keeps_to_its_topology():
    world = world_under("dense")
    for rack in "abab":
        world.add_nodes(gpu=2, labels={"rack": rack})
    gang = world.submit(gpu=2, members=2, same="rack")
    assert {world.node_of(gang), world.node_of(gang + 1)} in ({"n1", "n3"}, {"n2", "n4"})


def test_neither_a_huge_sweep_nor_an_impossible_request_takes_over_the_mix():
    world = world_under("dense").add_nodes(gpu=8)
    teach(world, a_job(gpu=0.5, array=256), a_job(gpu=1, array=100_000), a_job(gpu=1, cpu=10**6, array=256))
    teach(world, a_job(array=100_000))
    cpu_per_gpu, _, (_, share, *_) = learned(world)
    assert (cpu_per_gpu, share) == (pytest.approx(2 / 1.5), [0.5, 0.5])


@pytest.mark.parametrize("seed", range(5))
def test_a_new_leader_has_the_same_mix(seed):
    rng = random.Random(seed)
    world = world_under("dense").add_nodes(2, gpu=4, labels={"gpu-model": "h100"}).add_nodes(2, gpu=8)
    for _ in range(rng.randint(20, 120)):
        gpu, selectors = rng.choice([0, 0.2, 0.35, 0.6, 1, 2]), rng.choice([[], [], H100])
        world.submit(gpu=gpu, cpu=rng.randint(1, 8), selectors=selectors, array=rng.choice([0, 0, 7, 300]))
    before = learned(world)
    world.restart()
    assert learned(world) == before
    world.leader = Leader(snapshot.restore(b"".join(snapshot.capture(world.replayed()))))
    assert learned(world) == before


@pytest.mark.parametrize("seed", range(10))
def test_prices_prove_a_bound_that_a_packing_reaches(seed):
    rng = np.random.default_rng(seed)
    sizes, counts = np.sort(rng.choice(np.arange(150, 900), 3, replace=False)), rng.integers(1, 50, 3)
    worth = device_worth(sizes, counts)
    fillings = [one for one in itertools.product(range(7), repeat=3) if 0 < sizes @ one <= 1000]
    assert (np.array(fillings) @ worth[sizes] <= 1000.01).all()
    bases = np.array(list(itertools.combinations(fillings, 3)), float).transpose(0, 2, 1)
    devices = np.linalg.solve(bases[abs(np.linalg.det(bases)) > 0.5], counts)
    fewest = devices[(devices > -1e-9).all(axis=1)].sum(axis=1).min()
    assert counts @ worth[sizes] / 1000 == pytest.approx(fewest, rel=1e-5)


def test_any_number_of_fractions_is_priced():
    worth = device_worth(np.arange(1, 1000), np.ones(999, int))
    assert (np.diff(worth) >= 0).all() and worth[0] == 0 and 400 < worth[500] < 600


def test_a_bad_argument_is_refused():
    source = "actions: allocate\ntiers: [{plugins: [{name: fragmentation, arguments: {%s}}]}]"
    with pytest.raises(InvalidInput, match="from 1 to"):
        World().set_policy(source % "fragmentation.breadth: 0")

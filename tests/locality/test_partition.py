"""Seeded properties of sharing chunks out, and of placing their readers among other work."""

import numpy as np
import pytest

from moorage_core import snapshot
from moorage_core.locality.distance import COSTS, distances
from moorage_core.locality.partition import share_out
from moorage_wire import model_pb2 as model
from ops.bench.benchmarks.locality import vineyard
from tests.locality.data_world import DataWorld, reading

PLACES = ("a/1", "a/1", "a/1", "a/2", "a/2", "a/", "b/1", "b/1")


def test_every_rank_gets_an_even_share_and_no_node_more_homes_than_slots():
    nodes = DataWorld().add_hosts(*PLACES).state.nodes
    for seed in range(200):
        random = np.random.default_rng(seed)
        count, ranks = random.integers(1, 60), int(random.integers(1, 12))
        holder, slots = random.integers(0, random.integers(1, 9), count), random.integers(0, 4, nodes.size)
        sizes = random.lognormal(8, random.choice([0, 1, 3]), count).astype(np.int64) + 1
        rank, home = share_out(nodes, holder, sizes, ranks, slots)
        assert set(rank) == set(range(min(ranks, count))), seed
        assert np.bincount(rank, sizes).max() <= 1.25 * sizes.sum() / ranks + sizes.max(), seed
        assert (np.bincount(home[home >= 0], minlength=nodes.size) <= slots).all(), seed
        assert all(node < 0 or node in holder[rank == one] for one, node in enumerate(home)), seed


def test_the_rule_that_is_compared_with_gives_the_published_example():
    rank, target = vineyard(np.repeat([0, 1, 2], [5, 1, 4]), 4)
    assert (rank.tolist(), target[::3].tolist()) == ([0, 0, 0, 1, 1, 1, 2, 2, 2, 3], [0, 0, 2, 0])


@pytest.mark.parametrize("seed", range(10))
def test_a_lone_reader_takes_the_cheapest_node_with_room(seed):
    random, world = np.random.default_rng(seed), DataWorld().add_hosts(*PLACES, cpu=1)
    free = list(range(len(PLACES)))
    while free:
        holder, sizes = random.integers(0, len(PLACES), 4), random.integers(1, 50, 4)
        world.register_data(
            "set", *((f"n{node + 1}", size) for node, size in zip(holder, sizes, strict=True))
        )
        chosen = int(world.node_of(world.submit(locality=reading("set", wait_seconds=0)))[1:]) - 1
        costs = {node: COSTS[distances(world.state.nodes, np.full(4, node), holder)] @ sizes for node in free}
        assert costs[chosen] == min(costs.values())
        free.remove(chosen)


@pytest.mark.parametrize("seed", range(12))
def test_among_other_work_and_restarts_every_reader_runs(seed):
    random, world = np.random.default_rng(seed), DataWorld().add_hosts(*PLACES, cpu=2)
    for turn in range(25):
        name = f"set{turn}"
        world.register_data(name, *((f"n{random.integers(1, 5)}", random.random()) for _ in range(6)))
        locality = reading(
            *[name] * random.integers(2), wait_seconds=random.choice([0, 3]), spread=random.random() < 0.3
        )
        form = [{}, {"array": 5}, {"members": 3}, {"members": 4, "gang_min": 2, "same": "rack"}][
            random.integers(4)
        ]
        urgency = {"priority_class": random.choice(["default", "low"]), "limit": random.choice([0, 50])}
        world.submit(locality=locality, cpu=random.integers(1, 3), **form, **urgency)
        world.finish(*(job for job in world.placed() if random.random() < 0.3))
        world.pass_time(1)
        if random.random() < 0.1:
            assert snapshot.capture(world.replayed()) == snapshot.capture(world.state)
            world.restart()
    for _ in range(100):
        world.finish(*world.placed())
        world.pass_time(1)
    assert not world.state.unfinished_jobs() and model.FAILED not in world.state.jobs.state

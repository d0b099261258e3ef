"""What holds of moves in a random history, by the plain-Python books of the round's properties."""

import os
import random
from collections import Counter

import pytest

from moorage_core import columns, snapshot
from moorage_core.lifecycle import MOVED
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from tests.core import test_round_properties as books
from tests.packing.test_shuffle import shuffling

SEEDS = range(int(os.environ.get("MOORAGE_ROUND_SEEDS", "12")))
AT_ONCE, PER_JOB = 6, 2


def random_world(rng):
    world = books.random_world(rng)
    plugins = rng.choice([[], ["{name: fragmentation}"], ["{name: nodeorder}"]])
    policy = shuffling(*plugins, after="0s", min_run_time="1s", at_once=AT_ONCE, per_job=PER_JOB)
    world.set_policy(f"{policy}\nfloating: {{licence: {books.LICENCES}}}")
    return world.add_nodes(3, cpu=8, memory="16Gi", gpu=2, labels={"rack": "1", "gpu-model": "t4"})


def disturb(world, rng):
    names, choice = [node.name for node in world.state.nodes.described], rng.random()
    world.now += 1
    if choice < 0.1:
        world.send(cordon=api.CordonRequest(nodes=[rng.choice(names[1:])], cordon=model.CORDON_DRAINING))
    elif choice < 0.2:
        world.send(cordon=api.CordonRequest(nodes=names[1:]))
    elif choice < 0.25:
        world.sample({name: {"cpu": rng.choice([0.1, 1])} for name in names})
        world.step()
    elif choice < 0.45:
        specs = books.random_specs(rng)
        specs[0].scheduling.movable, specs[0].scheduling.gang_min = True, 0
        world.submit_all(*specs)
    elif choice < 0.65 and world.placed():
        world.finish(*world.stopping() or [rng.choice(world.placed())])
    else:
        books.disturb(world, rng)


def check_moves(state, commit, counts):
    claims = dict(zip(state.claims.job.tolist(), state.claims.node.tolist(), strict=True))
    for event in commit.events:
        if event.stopping.cause in MOVED:
            jobs = set(columns.attempts_of(event.stopping)[0].tolist())
            for job in jobs:
                terms, first = books.terms_of(state, job), job - int(state.jobs.member[job - 1])
                assert terms.movable and job in claims, "moved without leave or without a destination"
                assert terms.gang_size == 1 or jobs >= set(range(first, first + terms.gang_size))
                counts[job] += event.stopping.cause != model.CAUSE_MOVED_OFF_DRAINING_NODE
                assert counts[job] <= PER_JOB
            served = claims.keys() | books.holdings(state).keys()
            assert set(columns.unpack(event.stopping.claimant, columns.I8)) <= served
        for job in columns.jobs_in(event.reopened).tolist():
            counts[job] = 0
    assert sum(state.jobs.cause[job - 1] in MOVED for job in claims) <= AT_ONCE


@pytest.mark.parametrize("seed", SEEDS)
def test_moves_are_allowed_bounded_and_can_come_true(seed):
    rng, counts = random.Random(seed), Counter()
    world = random_world(rng)
    for step in range(100):
        disturb(world, rng)
        state, commit = world.state, world.log[-1]
        assert not books.excesses(state, books.holdings(state)), f"step {step}"
        books.check_gangs(state, commit)
        # This checks that all claims fit together, before it yields anything about victims.
        list(books.check_victims(state, commit))
        check_moves(state, commit, counts)
    parts = snapshot.capture(world.state)
    assert parts == snapshot.capture(world.replayed()) == snapshot.capture(snapshot.restore(b"".join(parts)))

    for _ in range(30):
        world.now += 100
        world.finish(*world.stopping())
    assert not any(event.stopping.cause in MOVED for commit in world.log[-15:] for event in commit.events)

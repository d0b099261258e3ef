"""Every round of a random history places exactly what the plain-Python oracle does."""

import random

import pytest

from moorage_core import columns
from moorage_core.apply import apply_event, begin_commit, end_commit
from moorage_core.jobs import is_final
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.core.oracle import expected_placements
from tests.support.world import World, a_job, a_node

QUEUES = ("default", "a", "b")
ALLOCATE_ONLY = """
actions: allocate
tiers:
- plugins:
  - name: priority
  - name: drf
  - name: binpack
    arguments: {binpack.resources: gpu, binpack.resources.gpu: 4, binpack.others: 1}
  - name: quarantine
    arguments: {enabled: false}
"""


def random_node(rng, name):
    amounts = {"cpu": rng.choice([2, 4, 8, 16]), "memory": f"{rng.choice([4, 16, 64])}Gi"}
    amounts |= rng.choice([{}, {"gpu": 1}, {"gpu": 4}, {"gpu": 8, "scratch": "100G"}])
    return a_node(name, {"zone": rng.choice("xyz")}, rng.choice([{}, {}, {}, {"spot": "yes"}]), **amounts)


def random_job(rng):
    size = rng.choice([{}, {}, {"array": rng.randint(2, 12)}, {"members": rng.randint(2, 5)}])
    return a_job(
        queue=rng.choice(QUEUES),
        priority=rng.choice([0, 0, 0, 5, -1]),
        cpu=rng.choice(["500m", 1, 2, 6]),
        memory=rng.choice([0, "1Gi", "12Gi"]),
        gpu=rng.choice([0, 0, 0, 0.25, 0.6, 1, 2]),
        scratch=rng.choice([0, 0, 0, 0, "40G"]),
        selectors=rng.choice(
            [[], [], [model.Selector(key="zone", values=["x", "y"], negated=rng.random() < 0.5)]]
        ),
        tolerations=rng.choice(
            [[], [model.Toleration(key="spot")], [model.Toleration(key="spot", value="no")]]
        ),
        **size,
    )


def play(world, rng, steps):
    world.add_queue("a", weight=2).add_queue("b", weight=0.5)
    for step in range(steps):
        placed, jobs = world.placed(), world.state.jobs
        unfinished = jobs.number[~is_final(jobs.state)].tolist()
        executors = list(world.state.nodes.executors.values())
        choice = rng.random()
        if choice < 0.1 or step == 0:
            world.register(f"e{step}", *(random_node(rng, f"n{n}") for n in range(rng.randint(1, 14))))
        elif choice < 0.5:
            world.submit_all(*(random_job(rng) for _ in range(rng.randint(1, 12))))
        elif choice < 0.85 and placed:
            world.finish(*rng.sample(placed, rng.randint(1, len(placed))), exit_code=rng.choice([0, 0, 1]))
        elif choice < 0.93 and unfinished:
            world.cancel(*rng.sample(unfinished, min(3, len(unfinished))))
        elif choice < 0.97:
            lost = rng.choice(executors)
            world.send(lose_executor=commands.LoseExecutor(executor=lost.name, session=lost.session))
        else:
            world.restart()


@pytest.mark.parametrize("seed", range(40))
def test_the_kernels_place_what_the_oracle_places(seed):
    world = World().set_policy(ALLOCATE_ONLY)
    play(world, random.Random(seed), 45)
    state, total = State(), 0
    for position, commit in enumerate(world.log, 1):
        begin_commit(state, commit)
        actual, expected = {}, None
        for event in commit.events:
            if event.HasField("leased"):
                expected = expected_placements(state)
                leased = columns.Leased.of(event.leased)
                places = zip(leased.node.tolist(), leased.devices.tolist(), strict=True)
                actual = dict(zip(leased.job.tolist(), places, strict=True))
            apply_event(state, event)
        end_commit(state, commit)
        assert actual == (expected or expected_placements(state)), f"commit {position}"
        total += len(actual)
    assert total > 0

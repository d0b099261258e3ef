"""Once nothing more is submitted and nothing ends, evictions come to an end."""

import os
import random

import pytest

from tests.core.test_round_properties import LEAVES, random_world
from tests.support.world import a_job

# In these, a job's own queue preempted it for a borrower, which another queue reclaimed, which it reclaimed.
HARD_SEEDS = (509, 872, 1130, 1297)
SEEDS = (*HARD_SEEDS, *range(int(os.environ.get("MOORAGE_ROUND_SEEDS", "20"))))


def evictable_specs(rng):
    def shape():
        return {
            "cpu": rng.choice([1, 1, 2, 3, 4]),
            "memory": rng.choice([0, "2Gi", "8Gi"]),
            "gpu": rng.choice([0, 0, 0, 0.4, 1, 1, 2]),
        }

    members = rng.choice([1, 1, 1, 2, 3])
    first = a_job(
        queue=rng.choice(LEAVES),
        priority_class=rng.choice(["low", "preemptible", "preemptible", "high-preemptible"]),
        members=members,
        gang_min=rng.choice([0, 0, 1, 2]) if members > 1 else 0,
        **shape(),
    )
    if members == 1 or rng.random() < 0.5:
        return [first]
    joined = a_job(**shape())
    joined.joins_gang = True
    return [first, joined]


@pytest.mark.parametrize("seed", SEEDS)
def test_evictions_do_not_go_round_in_a_circle(seed):
    rng = random.Random(seed)
    world = random_world(rng)
    for _ in range(8):
        world.now += 10
        world.submit_all(*(spec for _ in range(3) for spec in evictable_specs(rng)))
    for _ in range(40):
        world.now += 1000
        world.step()
        if not (victims := world.stopping()):
            break
        world.finish(*victims, exit_code=143)
    assert not victims

import random

import pytest

from moorage_core import columns, snapshot
from moorage_core.errors import InvalidInput, NotFound
from moorage_core.leader import Leader
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import AFTER_ANY, AFTER_FAILURE, AFTER_OK
from tests.support.world import World, a_job


def after(parent, condition=AFTER_OK):
    """An int is the index of a spec in the same request."""
    return model.Dependency(condition=condition, **{"spec" if isinstance(parent, int) else "job": parent})


def test_a_dependant_is_leased_in_the_commit_that_ends_its_parent():
    world = World().add_nodes()
    parent = world.submit(name="prep", array=2)
    child = world.submit(after=[after("prep")])
    world.finish(parent)
    assert world.why(child) == "waiting for job 2 to end"
    world.finish(parent + 1)
    assert world.state_of(child) == "leased"


def test_a_pipeline_goes_on_after_a_restart_between_stages():
    world = World().add_nodes(cpu=4)
    stages = world.submit_all(a_job(), a_job(after=[after(0)]), a_job(after=[after(1)]))
    for stage in stages:
        assert world.placed() == [stage]
        world.finish(stage)
        world.leader = Leader(snapshot.restore(b"".join(snapshot.capture(world.state))))
        world.step()
    assert [(world.state_of(stage), world.attempt(stage)) for stage in stages] == [("succeeded", 1)] * 3


def test_a_failure_ends_the_whole_chain_naming_each_cause_and_a_rerun_waits_again():
    world = World().add_nodes()
    world.submit_all(
        a_job(),
        a_job(after=[after(0)], array=2),
        a_job(after=[after(1)]),
        a_job(after=[after(2, AFTER_FAILURE)]),
    )
    world.finish(1, exit_code=1)
    [cancelled] = world.events("cancelled")
    assert columns.jobs_in(cancelled).tolist() == [2, 3, 4]
    assert columns.unpack(cancelled.blamed, columns.I8).tolist() == [1, 2]
    assert world.placed() == [5]
    world.change("1-4", rerun=api.Rerun())
    assert world.placed() == [1, 5]
    world.finish(1)
    assert world.placed() == [2, 3, 5]


def test_a_gang_that_starts_again_has_not_ended():
    world = World().add_nodes()
    gang, child = world.submit_all(
        a_job(members=2, retry=model.Retry(retries=1)), a_job(after=[after(0, AFTER_ANY)])
    )
    world.finish(gang)
    world.finish(gang + 1, exit_code=1)
    world.pass_time(1)
    assert (world.placed(), world.state_of(child)) == ([gang, gang + 1], "queued")


def test_a_chain_of_failures_longer_than_one_commit_ends_too():
    world = World().add_nodes()
    world.submit_all(a_job(), *(a_job(after=[after(index)]) for index in range(7000)))
    world.cancel(1)
    world.finish(1)
    while world.leader.has_work(world.now_us):
        world.step()
    assert world.inspect("1-7001").progress.cancelled == 7001


def test_unknown_and_later_parents_are_refused_and_nothing_is_stored():
    world = World()
    with pytest.raises(NotFound, match="after: There is no job 'nope'"):
        world.submit_all(a_job(), a_job(after=[after("nope")]))
    with pytest.raises(InvalidInput, match=r"specs\[0\]\.after"):
        world.submit_all(a_job(after=[after(1)]), a_job())
    assert world.state.jobs.size == 0


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_end_as_their_conditions_say(seed):
    rng, world = random.Random(seed), World().add_nodes(cpu=3)
    sizes = [rng.choice([1, 1, 3]) for _ in range(25)]
    graph = [
        [
            (rng.randrange(index), rng.choice([AFTER_OK, AFTER_OK, AFTER_ANY, AFTER_FAILURE]))
            for _ in range(rng.randint(0, 2))
        ]
        for index in range(1, 25)
    ]
    specs = [
        a_job(array=size, after=[after(*edge) for edge in edges])
        for size, edges in zip(sizes, [[], *graph], strict=True)
    ]
    groups = [range(first, first + size) for first, size in zip(world.submit_all(*specs), sizes, strict=True)]
    fails = {job for group in groups for job in group if rng.random() < 0.15}
    while world.placed():
        job = rng.choice(world.placed())
        [edges] = [edges for edges, group in zip([[], *graph], groups, strict=True) if job in group]
        assert not any(world.inspect(*groups[parent]).unfinished.first for parent, _ in edges)
        world.finish(job, exit_code=int(job in fails))
        if rng.random() < 0.1:
            world.restart()
    is_ok = []
    for edges, group in zip([[], *graph], groups, strict=True):
        runs = all(
            condition == AFTER_ANY or is_ok[parent] == (condition == AFTER_OK) for parent, condition in edges
        )
        expected = ["cancelled" if not runs else "failed" if job in fails else "succeeded" for job in group]
        assert world.states_of(*group) == expected
        is_ok.append(set(expected) == {"succeeded"})

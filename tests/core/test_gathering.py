"""Gangs whose members are submitted one by one, and jobs that are rejected, handed back or lost."""

import random

import pytest

from moorage_core.admission import prepare
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job, a_node


def join(world, *members, user="ada"):
    reply = world.send(user, submit=prepare(members))
    numbers = dict(zip(reply.admitted.member_entry, reply.admitted.member_job, strict=True))
    numbers |= zip(reply.admitted.duplicate_entry, reply.admitted.duplicate_first, strict=True)
    return [numbers.get(entry) for entry in range(len(members))]


@pytest.mark.parametrize("seed", range(15))
def test_members_in_any_order_with_repeats_and_restarts_start_whole_and_once(seed):
    chance, world = random.Random(seed), World()
    world.add_nodes(4, cpu=100)
    sizes = {gang: chance.randint(2, 6) for gang in "abc"}
    members = {
        f"{gang}{rank}": a_job(key=f"{gang}{rank}", gang_id=gang, members=size, cpu=chance.choice((1, 1, 2)))
        for gang, size in sizes.items()
        for rank in range(size)
    }
    waiting, numbers = [*members, *chance.sample(sorted(members), 4)], {}
    chance.shuffle(waiting)
    while waiting:
        cut = chance.randint(1, 4)
        keys, waiting = waiting[:cut], waiting[cut:]
        for key, number in zip(keys, join(world, *(members[key] for key in keys)), strict=True):
            assert numbers.setdefault(key, number) == number
        if chance.random() < 0.3:
            world.restart()
        complete = [key for key in numbers if sum(other[0] == key[0] for other in numbers) == sizes[key[0]]]
        assert sorted(world.placed()) == sorted(numbers[key] for key in complete)
    assert len(set(numbers.values())) == len(members) == world.state.next_job - 1
    assert world.usage(resource="cpu") == sum(
        int(spec.scheduling.resources["cpu"]) for spec in members.values()
    )


def test_a_member_that_does_not_belong_changes_nothing():
    world = World()
    world.add_nodes(1)
    member = a_job(gang_id="g", members=2)
    join(world, member)
    for user, specs, words in (
        ("bob", [member], "another user's"),
        ("ada", [a_job(gang_id="g", members=3)], "differ in gang_size"),
        ("ada", [a_job(), member, member], "would make 3"),
    ):
        with pytest.raises(Exception, match=words):
            join(world, *specs, user=user)
    assert (world.state.next_job, world.placed()) == (3, [])
    world.cancel(1)
    world.change(1, rerun={})
    assert world.placed() == []
    assert join(world, member) == [2] == world.placed()[1:]
    world.finish(1, 2)
    assert join(world, member, member) == [3, 4]


@pytest.mark.parametrize(("seconds", "longest"), [((1, 9, 5), 9), ((9, 1, 1), 9), ((5, 0, 9), 0)])
def test_no_member_is_stopped_before_its_own_time_limit(seconds, longest):
    world = World()
    world.add_nodes(1, cpu=4)
    for limit in seconds:
        join(world, a_job(gang_id="g", members=3, limit=limit))
    jobs, lines = world.state.jobs, world.state.lines
    assert world.placed() == [1, 2, 3]
    assert lines.time_limit_us[jobs.line[:3]].tolist() == [longest * 10**6] * 3


def test_only_what_could_never_fit_is_rejected():
    world = World()
    early = world.submit(cpu=99, must_fit=True)
    world.register("e", a_node("a", cpu=4), a_node("b", cpu=4, taints={"t": ""}))
    full, waits, too_large = (world.submit(cpu=cpu, must_fit=True) for cpu in (4, 4, 5))
    gang = join(world, *[a_job(gang_id="g", members=3, cpu=2, must_fit=True)] * 3)
    assert world.states_of(early, full, waits, too_large, gang[2]) == [
        "queued",
        "leased",
        "queued",
        "cancelled",
        "cancelled",
    ]
    reasons = [event.note.rejection for event in world.events("noted")]
    assert (
        "1 with taint t; 1 with less than 5 of cpu" in reasons[0] and "only 2 of its gang's 3" in reasons[1]
    )


def test_a_job_that_its_node_could_not_take_uses_up_no_retry():
    world = World()
    world.add_nodes(2)
    job = world.submit(retry=model.Retry(lost=0))
    nodes = []
    for _ in range(3):
        nodes.append(world.node_of(job))
        world.finish(job, cause=model.CAUSE_UNPLACED, exit_code=-1)
        world.pass_time(3)
    world.finish(job, cause=model.CAUSE_EVICTED, exit_code=-1)
    assert (nodes[0] != nodes[1], world.attempt(job), world.state_of(job)) == (True, 4, "failed")


def test_a_running_job_takes_a_new_priority_into_its_next_attempt():
    world = World()
    world.add_nodes(1, cpu=1)
    job, other = world.submit(retry=model.Retry(retries=1, backoff_seconds=0)), world.submit(priority=-1)
    assert world.change(job, priority=-5).counts.changed == 1
    world.finish(job, exit_code=1)
    assert (world.placed(), world.usage(resource="cpu")) == ([other], 1)


def test_an_executor_may_ask_for_more_patience_than_the_default():
    world = World()
    hello = protocol.Hello(executor="slow", instance="one", nodes=[a_node("n")], loss_seconds=200)
    world.send("executor:slow", register=hello)
    job = world.submit(retry=model.Retry(lost=0))
    world.restart()
    world.pass_time(150, silent=["slow"])
    assert world.state_of(job) == "leased"
    world.pass_time(60, silent=["slow"])
    assert world.state_of(job) == "failed"

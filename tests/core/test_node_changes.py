"""An executor changes its nodes without registering again."""

import pytest

from moorage_core.errors import InvalidInput, Superseded
from moorage_wire import commands_pb2 as commands
from moorage_wire.executor_pb2 import NodeChanges
from moorage_wire.model_pb2 import CORDON_CLOSED, CORDON_NONE, Selector
from tests.support.world import World, a_node


@pytest.fixture
def world():
    world = World()
    world.register("lab", a_node("a", cpu=2), a_node("b", cpu=0))
    return world


def change(world, *offered, removed=(), session=1):
    changes = NodeChanges(offered=offered, removed=removed)
    world.send(change_nodes=commands.ChangeNodes(executor="lab", session=session, changes=changes))


def test_a_new_or_relabelled_node_takes_waiting_jobs_and_only_the_changes_are_logged(world):
    large, picky = world.submit(cpu=8), world.submit(selectors=[Selector(key="disk")])
    change(world, a_node("a", {"disk": "ssd"}, cpu=2), a_node("b", cpu=0), a_node("c", cpu=8), removed=["x"])
    assert [world.node_of(large), world.node_of(picky)] == ["c", "a"]
    assert [entry.node.name for entry in world.events("executor_changed")[-1].nodes] == ["a", "c"]
    change(world, a_node("c", cpu=8))
    assert len(world.events("executor_changed")) == 2
    assert world.replayed().nodes.described == world.state.nodes.described


def test_a_node_that_shrinks_keeps_its_jobs_and_takes_no_more_until_they_fit(world):
    first, second, third = (world.submit() for _ in range(3))
    change(world, a_node("a", cpu=1))
    world.finish(first)
    assert world.states_of(second, third) == ["leased", "queued"]
    world.finish(second)
    assert world.state_of(third) == "leased"


def test_a_removed_nodes_jobs_stay_booked_until_they_end_even_if_it_returns(world):
    first = world.submit(cpu=2)
    change(world, removed=["a"])
    second = world.submit(cpu=1)
    change(world, a_node("a", cpu=2))
    assert world.states_of(first, second) == ["leased", "queued"]
    change(world, removed=["a"])
    world.finish(first)
    assert world.states_of(first, second) == ["succeeded", "queued"]


def test_bad_changes_and_those_of_an_old_stream_change_nothing(world):
    with pytest.raises(Superseded):
        change(world, a_node("c"), session=0)
    with pytest.raises(InvalidInput, match="both offered and removed"):
        change(world, a_node("a"), removed=["a"])
    with pytest.raises(InvalidInput, match="whole GPUs"):
        change(world, a_node("c", gpu=0.5), removed=["a"])
    assert len(world.events("executor_changed")) == 1


def test_a_node_that_its_executor_closes_counts_as_cordoned_until_it_is_opened(world):
    node = a_node("a", cpu=2)
    node.closed = "not ready"
    change(world, node)
    job = world.submit()
    assert [one.cordon for one in world.send(list_nodes={}).nodes.nodes] == [CORDON_CLOSED, CORDON_NONE]
    assert "cordoned" in world.why(job)
    assert "wait for node a (not ready)" in str(world.send(explain_job={"job": str(job)}).why)
    change(world, a_node("a", cpu=2))
    assert world.state_of(job) == "leased"

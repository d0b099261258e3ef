"""Producers, consumers and their chunks, on the real core with a virtual clock."""

import pytest

from moorage_core import limits, snapshot
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, PermissionDenied
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import data_pb2 as wire
from moorage_wire import model_pb2 as model
from tests.locality.data_world import GB, DataWorld, needs, reading
from tests.support.world import a_job, a_node


@pytest.fixture
def world():
    world = DataWorld().add_hosts("a/1", "a/1", "a/2", "b/1", cpu=1)
    yield world
    assert snapshot.capture(world.replayed()) == snapshot.capture(world.state)


def nodes_of(world, first, count):
    return [world.node_of(first + rank) for rank in range(count)]


def why(world, job):
    return world.send(explain_job=api.ExplainJobRequest(job=str(job))).why


@pytest.mark.parametrize("form", ["members", "array"])
def test_a_consumer_waits_for_its_producer_and_its_ranks_go_to_their_chunks(world, form):
    producer = world.submit()
    consumer = world.submit(after=needs(producer), **{form: 2})
    assert world.why(consumer) == f"waiting for job {producer} to end"
    world.produce(producer, ("n4", 3), ("n3", 4), ("n4", 1))
    assert nodes_of(world, consumer, 2) == ["n3", "n4"]
    assert [world.names_read_by(consumer + rank) for rank in (0, 1)] == [["c1"], ["c0", "c2"]]
    assert {(one.source, one.distance) for one in world.inputs(f"{consumer}-{consumer + 1}")} == {
        ("1", "node")
    }


def test_a_chunk_without_a_node_lies_on_that_of_its_producer(world):
    producer = world.occupy("n3")
    world.produce(producer, ("", 1))
    assert world.node_of(world.submit(after=needs(producer))) == "n3"


def test_bytes_count_and_not_chunks_and_a_rack_can_outweigh_a_node(world):
    world.register_data("few", ("n1", 1), ("n1", 1), ("n1", 1), ("n3", 5))
    world.register_data("rack", ("n1", 9), ("n2", 8), ("n3", 10))
    assert [world.node_of(world.submit(locality=reading(name))) for name in ("few", "rack")] == ["n3", "n1"]


def test_without_waiting_it_takes_the_rack_then_the_cluster_then_anything():
    world = DataWorld().add_hosts("b/1", "a/2", "a/1", "a/1", cpu=1)
    world.register_data("set", ("n4", 1))
    jobs = [world.submit(locality=reading("set", wait_seconds=0)) for _ in range(4)]
    assert [world.node_of(job) for job in jobs] == ["n4", "n3", "n2", "n1"]
    assert [world.inputs(job)[0].distance for job in jobs] == ["node", "rack", "cluster", "far"]


def test_each_kubernetes_executor_is_a_cluster_of_its_own():
    world = DataWorld()
    for executor in ("far", "near"):
        nodes = [a_node(f"{executor}{n}", cpu=1) for n in (1, 2)]
        for node in nodes:
            node.runs_pods = True
        world.register(executor, *nodes)
    world.register_data("set", ("near1", 1))
    jobs = [world.submit(locality=reading("set", wait_seconds=0)) for _ in range(3)]
    assert [world.inputs(job)[0].distance for job in jobs] == ["node", "cluster", "far"]


@pytest.mark.parametrize("restart", [DataWorld.restart, DataWorld.restart_from_snapshot])
def test_the_wait_for_a_local_slot_is_bounded_and_explained_also_across_a_restart(world, restart):
    world.register_data("set", ("n2", 2))
    world.occupy("n2")
    job = world.submit(locality=reading("set"))
    world.pass_time(20)
    restart(world)
    world.pass_time(9)
    answer = why(world, job)
    assert answer.held_by == "local-slot"
    assert answer.reason == "waiting up to 1s more for room on n2, with 2GB of its 2GB of input"
    world.pass_time(1)
    assert (world.state_of(job), world.node_of(job)) == ("leased", "n1")


def test_a_rank_takes_its_slot_as_it_comes_free_and_holds_up_nobody_meanwhile(world):
    world.register_data("set", ("n2", 1), ("n3", 1))
    blocker = world.occupy("n2")
    first = world.submit(locality=reading("set"), array=2)
    assert world.states_of(first, first + 1, world.submit()) == ["queued", "leased", "leased"]
    world.finish(blocker)
    assert nodes_of(world, first, 2) == ["n2", "n3"]


def test_when_time_is_up_a_free_slot_still_goes_to_the_task_whose_chunks_are_there(world):
    world.register_data("set", *((f"n{n}", 1) for n in range(1, 5)))
    blockers = [world.occupy(f"n{n}") for n in range(1, 5)]
    first = world.submit(locality=reading("set"), array=4)
    world.pass_time(60)
    for blocker in reversed(blockers):
        world.finish(blocker)
    assert nodes_of(world, first, 4) == ["n1", "n2", "n3", "n4"]


def test_a_gang_waits_whole_and_then_keeps_the_homes_that_are_free(world):
    world.register_data("set", ("n1", 1), ("n2", 1))
    world.occupy("n1")
    gang = world.submit(locality=reading("set"), members=2)
    assert "room on n1, with 1GB of its 2GB" in why(world, gang + 1).reason
    world.pass_time(30)
    assert nodes_of(world, gang, 2) == ["n3", "n2"]


def test_a_gang_keeps_its_topology_and_leaves_nothing_to_surplus_members(world):
    world.register_data("set", ("n1", 1), ("n2", 1), ("n4", 1))
    gang = world.submit(locality=reading("set"), members=4, gang_min=2, same="cluster")
    assert sorted(nodes_of(world, gang, 3)) == ["n1", "n2", "n3"]
    assert {one.reader for one in world.inputs(f"{gang}-{gang + 3}")} == {gang, gang + 1}


def test_nobody_waits_for_a_node_that_could_never_run_it(world):
    world.add_hosts("b/1", cpu=2).add_hosts("a/2", cpu=2)
    world.register_data("set", ("n3", 1))
    assert world.node_of(world.submit(locality=reading("set"), cpu=2)) == "n6"


def test_ranks_without_inputs_go_round_the_nodes():
    world = DataWorld().add_nodes(3, cpu=10)
    first = world.submit(locality=reading(spread=True), members=4)
    second = world.submit(locality=reading(spread=True), array=3)
    assert nodes_of(world, first, 4) == ["n1", "n2", "n3", "n1"]
    assert nodes_of(world, second, 3) == ["n2", "n3", "n1"]


def test_a_consumer_fails_with_its_step_and_is_cancelled_with_its_producer(world):
    step = world.submit()
    consumer = world.submit(after=needs(step, model.AFTER_STEP), members=2)
    reader = world.submit(after=needs(consumer))
    world.finish(step, exit_code=3)
    assert world.states_of(consumer, consumer + 1, reader) == ["failed", "failed", "cancelled"]
    assert world.events("cancelled")[0].detail == f"job {step}: exited with code 3"

    world.change(step, consumer, rerun=api.Rerun())
    world.produce(step, ("n3", 1), ("n4", 1))
    assert nodes_of(world, consumer, 2) == ["n3", "n4"]


def test_a_step_is_cancelled_with_the_last_job_that_waits_for_it(world):
    step = world.submit(after=needs(producer := world.submit()), array=2)
    consumer = world.submit(after=needs(f"{step}-{step + 1}", model.AFTER_STEP), array=2)
    other = world.submit(after=needs(step + 1))
    world.cancel(consumer, other)
    assert world.states_of(step, step + 1) == ["queued"] * 2
    world.change(other, rerun=api.Rerun())
    world.cancel(consumer + 1)
    assert world.states_of(step, step + 1) == ["queued"] * 2
    world.cancel(other, consumer)
    assert world.states_of(producer, step, step + 1) == ["leased", "cancelled", "cancelled"]


def test_naming_somebody_elses_job_as_a_step_does_not_cancel_it(world):
    step = world.submit("bo", after=needs(world.submit("bo")))
    world.cancel(world.submit(after=needs(step, model.AFTER_STEP)))
    assert world.state_of(step) == "queued"


@pytest.mark.parametrize(
    ("declared", "words"),
    [({"error": "line 2 is wrong"}, "line 2 is wrong"), ({}, "there is no node 'nowhere'")],
)
def test_a_producer_fails_if_its_chunks_cannot_be_recorded(world, declared, words):
    producer = world.submit(retry=model.Retry(retries=2))
    consumer = world.submit(after=needs(producer))
    world.produce(producer, ("n1", 1), ("nowhere", 1), **declared)
    assert world.states_of(producer, consumer) == ["failed", "cancelled"]
    assert words in world.events("ended")[-1].detail[0]
    assert not world.sets()


def test_chunks_on_a_lost_node_fail_only_their_readers_until_it_is_back(world):
    world.register_data("set", ("n1", 1), ("n2", 1))
    first = world.submit(locality=reading("set"), array=2)
    world.pass_time(62, silent=["n2"])
    assert world.states_of(first, first + 1) == ["leased", "failed"]
    assert world.failure().startswith("Chunk 'c1' was lost with node n2.")
    assert world.sets()[0].lost_chunks == 1
    assert world.state_of(world.submit(locality=reading("set"), members=2)) == "failed"
    tolerant = world.submit(locality=reading("set", allow_lost=True, wait_seconds=0))
    assert (world.state_of(tolerant), [one.lost for one in world.inputs(tolerant)]) == (
        "leased",
        [False, True],
    )

    world.register("n2", a_node("n2", cpu=1), instance="second")
    world.change(first + 1, rerun=api.Rerun())
    assert (world.node_of(first + 1), world.names_read_by(first + 1)) == ("n2", ["c1"])


def test_what_a_job_made_is_gone_with_its_sandbox_and_a_rerun_replaces_it(world):
    producer = world.submit()
    world.produce(producer, ("n3", 1), ("n4", 1))
    first = world.submit(after=needs(producer), array=2)
    world.finish(first)
    world.pass_time(62, silent=["n4"])
    world.register("n4", a_node("n4", cpu=1), instance="second")
    assert (world.state_of(first + 1), world.sets()[0].lost_chunks) == ("failed", 1)

    world.change(producer, rerun=api.Rerun(states=[model.SUCCEEDED]))
    world.change(first + 1, rerun=api.Rerun())
    world.produce(producer, ("n1", 1), ("n2", 1))
    assert (world.node_of(first + 1), world.names_read_by(first + 1)) == ("n2", ["c1"])


def test_a_task_does_not_run_again_alone_on_other_chunks(world):
    world.register_data("set", ("n1", 1), ("n2", 1))
    first = world.submit(locality=reading("set"), array=2)
    world.finish(first)
    world.finish(first + 1, exit_code=1)
    world.register_data("set", ("n1", 1), ("n2", 1), ("n3", 1))
    world.change(first + 1, rerun=api.Rerun())
    assert world.state_of(first + 1) == "failed"
    assert "no longer the chunks" in world.failure()


def test_removed_data_is_missed_by_name_but_stays_with_those_who_have_it(world):
    producer = world.submit()
    world.produce(producer, ("n1", 1))
    world.register_data("set", ("n2", 1))
    running = world.submit(after=needs(producer), locality=reading("set"))
    blocker = world.submit()
    late = world.submit(after=needs(blocker), locality=reading("set"))
    for name in ("set", str(producer)):
        assert world.send(remove_data=wire.RemoveDataRequest(name=name)).data_set.size == GB
    assert not world.sets() and len(world.inputs(running)) == 2
    world.finish(blocker)
    assert (world.state_of(late), world.failure()) == (
        "failed",
        "Data set 'set' was removed. Register it again.",
    )
    assert world.state_of(world.submit(after=needs(producer))) == "failed"
    with pytest.raises(NotFound, match="no data set 'set'"):
        world.submit(locality=reading("set"))


def test_users_see_and_change_only_their_own(world):
    world.produce(world.submit(), ("n1", 1))
    world.register_data("set", ("n1", 1))
    eve = {"actor": "eve", "standing": commands.Standing()}
    assert [[one.name for one in world.sets(**who)] for who in ({}, eve)] == [["set", "1"], ["set"]]
    with pytest.raises(PermissionDenied, match="ada's"):
        world.register_data("set", ("n2", 1), **eve)
    with pytest.raises(PermissionDenied, match="ada's"):
        world.send(remove_data=wire.RemoveDataRequest(name="set"), **eve)
    with pytest.raises(NotFound):
        world.send(list_chunks=wire.ListChunksRequest(name="1"), **eve)


def test_a_node_name_that_two_executors_have_needs_its_executor(world):
    world.register("other", a_node("n1"))
    with pytest.raises(InvalidInput, match="several executors"):
        world.register_data("set", ("n1", 1))
    chunk = wire.Chunk(name="c", node="n1", executor="other")
    world.send(register_data=wire.RegisterDataRequest(name="set", chunks=[chunk]))
    assert world.inputs(world.submit(locality=reading("set")))[0].executor == "other"


def test_limits_refuse_by_name_and_finished_consumers_make_room(world, monkeypatch):
    monkeypatch.setattr(limits, "CHUNKS", 3)
    monkeypatch.setattr(limits, "INPUTS", 3)
    world.register_data("set", ("n1", 1), ("n2", 1))
    with pytest.raises(LimitExceeded, match="moorage data remove"):
        world.register_data("more", ("n1", 1), ("n2", 1))
    first, second = (world.submit(locality=reading("set")) for _ in range(2))
    assert world.states_of(first, second) == ["leased", "failed"]
    world.finish(first)
    assert world.state_of(world.submit(locality=reading("set"))) == "leased"
    assert not world.inputs(first)


def test_chunks_are_forgotten_with_their_producer_unless_a_consumer_still_waits(world):
    forgotten, kept, slow = (world.submit() for _ in range(3))
    world.produce(forgotten, ("n1", 1), ("n2", 1))
    world.finish(world.submit(after=needs(forgotten)))
    consumer = world.submit(after=needs(kept) + needs(slow))
    world.produce(kept, ("n4", 1))
    world.now += limits.FINISHED_JOB_SECONDS + 2 * 86_400
    world.send(tidy=commands.Tidy())
    assert (world.state.data.chunks.size, world.state.data.inputs.size) == (1, 0)
    world.finish(slow)
    assert world.node_of(consumer) == "n4"


def test_very_many_consumers_are_let_go_over_several_commits():
    world = DataWorld().add_nodes(2)
    world.register_data("set", ("n2", 1))
    jobs = world.submit_all(*[a_job(locality=reading("set"))] * 150)
    assert 0 < len(world.placed()) < len(jobs)
    world.restart()
    world.pass_time(1)
    assert world.placed() == jobs and {world.node_of(job) for job in jobs} == {"n2"}

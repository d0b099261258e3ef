import random

import pytest

from moorage_core import limits, snapshot
from moorage_core.admission import prepare
from moorage_core.errors import AlreadyExists, Conflict, InvalidInput, NotFound, Superseded, Unavailable
from moorage_core.leader import Leader
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job, a_node


def test_a_key_makes_one_job_per_queue():
    world = World().add_queue("a")
    world.submit(key="k", array=3)
    specs = [a_job(key="new"), a_job(key="k"), a_job(key="k", queue="a"), a_job(key="new", array=9)]
    admitted = world.send(submit=prepare(specs)).admitted
    assert list(admitted.duplicate_entry) == [1, 3]
    assert (list(admitted.duplicate_first), list(admitted.duplicate_count)) == ([1, 4], [3, 1])
    assert world.state.next_job == 6


@pytest.mark.parametrize("seed", range(5))
def test_keys_agree_with_a_dictionary(seed):
    rng, world, seen = random.Random(seed), World(), set()
    for _ in range(60):
        keys = [str(rng.randrange(800)) for _ in range(rng.randint(1, 40))]
        world.send(submit=prepare([a_job(key=key) for key in keys]))
        seen.update(keys)
        assert world.state.jobs.size == len(seen)


def test_a_repeated_command_gets_its_first_reply_even_from_a_new_leader():
    world = World()
    command = commands.Command(id=b"once", actor="ada", submit=prepare([a_job()]))
    first, same_commit = world.step(command, command)
    world.restart()
    assert first == same_commit == world.step(command)[0]
    assert world.state.jobs.size == 1


def test_a_question_is_answered_as_of_its_whole_commit():
    world = World().add_nodes()
    job = world.submit()
    question = commands.Command(
        actor="ada", inspect=commands.Inspect(selection=model.Selection(jobs=[str(job)]))
    )
    answer, _ = world.step(question, world.report_command(job, ended=True))
    assert answer.inspection.progress.succeeded == 1


def test_every_event_names_who_caused_it():
    world = World().add_nodes()
    world.finish(world.submit(user="grace"))
    assert [event.actor for commit in world.log[1:] for event in commit.events] == [
        "grace", "scheduler", "executor:n1", "executor:n1",
    ]  # fmt: skip
    with pytest.raises(InvalidInput, match="actor"):
        world.send("", cancel=model.Selection(jobs=["1"]))


def test_a_request_with_an_unknown_queue_admits_nothing():
    world = World().add_queue("vision")
    with pytest.raises(NotFound, match="Did you mean 'vision'"):
        world.submit_all(a_job(), a_job(queue="visoin"))
    assert world.state.jobs.size == 0


def test_a_queue_with_unfinished_jobs_is_kept_until_it_is_empty():
    world = World().add_queue("a")
    with pytest.raises(AlreadyExists):
        world.add_queue("a")
    with pytest.raises(InvalidInput, match="weight"):
        world.send(update_queue=model.Queue(name="a", weight=0))
    job = world.submit(queue="a")
    assert world.send(delete_queue=model.Queue(name="a")).queue.removed
    world.pass_time(60)
    assert "a" in world.state.queues.saved
    world.cancel(job)
    world.pass_time(60)
    assert list(world.state.queues.saved) == ["default"]


@pytest.mark.parametrize("started", [False, True])
def test_a_cancelled_job_holds_its_room_until_the_stop_is_confirmed(started):
    world = World().add_nodes(gpu=8)
    first, second = world.submit_all(a_job(gpu=8), a_job(gpu=8))
    assert world.cancel(first).counts.stopping == 1
    if started:
        world.start(first)
    assert (world.stopping(), world.state_of(second)) == ([first], "queued")
    world.finish(first)
    world.finish(first, exit_code=1)
    assert world.states_of(first, second) == ["cancelled", "leased"]
    assert len(world.events("ended")) == 1


def test_a_cancel_too_large_for_one_commit_goes_on_in_the_next(monkeypatch):
    monkeypatch.setattr(limits, "ROWS_PER_STEP", 3)
    world = World()
    world.submit_all(*(a_job(job_set="ab"[index % 2], members=2) for index in range(14)))
    steps, resume_from = [], 0
    for _ in range(4):
        steps.append(world.send(cancel=model.Selection(job_set="a"), resume_from=resume_from).cancel)
        resume_from = steps[-1].more_from
    assert [(step.counts.cancelled, step.more_from) for step in steps] == [(6, 13), (6, 25), (2, -1), (0, 0)]


def test_a_name_means_its_newest_job_unless_an_older_one_is_unfinished():
    world = World()
    old, new = world.submit(name="train"), world.submit(name="train", array=2)
    with pytest.raises(InvalidInput, match=r"several jobs \(1, 2-3\)"):
        world.cancel("train")
    world.cancel(old)
    assert world.inspect("train").first.job == new
    with pytest.raises(NotFound, match="no job '4'"):
        world.inspect("2-999999999999")


def test_a_failed_member_stops_its_gang():
    world = World().add_nodes()
    gang = world.submit(members=3)
    world.finish(gang + 1, exit_code=7)
    assert world.stopping() == [gang, gang + 2]
    world.finish(gang, gang + 2)
    assert world.inspect("1-3").progress.failed == 3


def test_a_gang_that_loses_a_node_starts_again_whole():
    world = World().add_nodes(3, gpu=8)
    gang = world.submit(members=2, gpu=8)
    world.start(gang, gang + 1)
    world.pass_time(100)
    world.leader.liveness.hear_from("n2")
    world.pass_time(59, silent=["n2"])
    assert world.states_of(gang, gang + 1) == ["running", "running"]
    world.pass_time(1, silent=["n2"])
    assert (world.stopping(), world.state_of(gang + 1)) == ([gang], "queued")
    assert "rest of its gang" in world.why(gang + 1)
    world.finish(gang, exit_code=143)
    assert [(world.node_of(job), world.attempt(job)) for job in world.placed()] == [("n1", 2), ("n3", 2)]
    assert world.usage() == 16


def test_an_executor_lost_across_a_restart_returns_with_a_stale_attempt():
    world = World(loss_seconds=120).add_nodes(2, gpu=8)
    job = world.submit(gpu=8)
    world.start(job)
    world.pass_time(50, silent=["n1"])
    world.restart()
    world.pass_time(119, silent=["n1"])
    assert world.attempt(job) == 1
    world.pass_time(1, silent=["n1"])
    assert (world.attempt(job), world.node_of(job)) == (2, "n2")

    waiting = world.submit(gpu=8)
    assert list(world.register("n1", a_node("n1", gpu=8), held=[(job, 1)]).stale.job) == [job]
    assert world.state_of(waiting) == "queued"
    world.finish(job, attempt=1, executor="n1", exit_code=1, cleared=True)
    assert world.states_of(job, waiting) == ["leased", "leased"]


def test_silence_does_not_count_while_no_executor_api_is_heard():
    world = World().add_nodes()
    job = world.submit()
    world.pass_time(1)
    world.now += 3600
    world.pass_time(30, silent=["n1"])
    assert world.attempt(job) == 1 and world.placed() == [job]


def test_losing_most_of_a_large_fleet_pauses_expiry():
    world = World().add_nodes(10, cpu=1)
    world.submit(array=10)
    world.pass_time(90, silent=[f"n{n}" for n in range(1, 8)])
    assert len(world.placed()) == 10
    assert "silent at once" in world.send(get_status=api.GetStatusRequest()).status.alerts[0]


def test_a_job_whose_nodes_keep_getting_lost_fails_in_the_end():
    world = World()
    job = world.submit()
    for number in range(limits.DEFAULT_LOST_RETRIES + 1):
        world.register("host", a_node("host"), instance=f"boot{number}")
        world.pass_time(60, silent=["host"])
    assert (world.state_of(job), world.attempt(job)) == ("failed", limits.DEFAULT_LOST_RETRIES + 1)


def test_an_older_stream_is_fenced_and_a_name_in_use_is_refused():
    world = World().add_nodes()
    job = world.submit()
    late = world.report_command(job, ended=True)
    world.register("n1", a_node("n1"), held=[(job, 1)])
    assert world.step(late)[0].refusal.code == Superseded.code
    with pytest.raises(AlreadyExists):
        world.register("n1", a_node("n1"), instance="another")


def test_a_delayed_hello_loses_no_running_job():
    world = World()
    world.register("host", a_node("host"), sent_us=2)
    job = world.submit()
    world.start(job)
    with pytest.raises(Superseded):
        world.register("host", a_node("host"), sent_us=1)
    assert (world.state_of(job), world.attempt(job)) == ("running", 1)


def test_simulated_nodes_may_not_take_real_jobs():
    world = World().add_nodes()
    with pytest.raises(Conflict, match="--taint"):
        world.register("fake", a_node("fake"), simulated=True)
    world.register("fake", a_node("fake", taints={"simulated": ""}), simulated=True)
    assert world.state.nodes.usable.all()


def test_old_finished_jobs_are_forgotten_with_their_keys_and_the_rest_go_on():
    world = World().add_nodes(cpu=2)
    done, array, running, waiting = world.submit_all(
        a_job(key="old", memory="1Gi", job_set="gone"), a_job(array=2), a_job(), a_job(cpu=2, job_set="kept")
    )
    world.finish(done, array)
    world.now += limits.FINISHED_JOB_SECONDS + 86_400
    world.send(tidy=commands.Tidy())
    assert world.state.jobs.number.tolist() == [array, array + 1, running, waiting]
    assert world.inspect(done).forgotten.first
    world.finish(array + 1, running)
    assert world.inspect(job_set="kept").first.state == model.LEASED
    assert world.submit(key="old") == waiting + 1 == world.state.jobs.number[-1]


def test_a_snapshot_with_the_jobs_of_a_deleted_queue_loads():
    world = World().add_queue("a")
    world.cancel(world.submit(queue="a"))
    world.send(delete_queue=model.Queue(name="a"))
    parts = snapshot.capture(world.state)
    assert snapshot.capture(snapshot.restore(b"".join(parts))) == parts


def test_a_spec_block_below_the_floor_is_refused_without_a_receipt():
    world = World()
    world.send(tidy=commands.Tidy(spec_floor=5))
    with pytest.raises(Unavailable):
        world.send(id=b"retry", submit=prepare([a_job()]))
    assert not world.state.receipts


def test_a_snapshot_holds_everything():
    world = World().add_queue("a", weight=2).add_nodes(2, gpu=2, fpga=1, labels={"zone": "x"})
    jobs = world.submit_all(
        a_job(queue="a", gpu=0.5, key="k", array=3), a_job(members=2, gpu=2), a_job(fpga=1)
    )
    world.send(id=b"cancel", cancel=model.Selection(jobs=[str(jobs[0])]))
    parts = snapshot.capture(world.state)
    restored = snapshot.restore(b"".join(parts))
    assert snapshot.capture(restored) == parts == snapshot.capture(world.replayed())
    assert (restored.nodes.device_used == world.state.nodes.device_used).all()
    world.leader = Leader(restored)
    world.cancel(jobs[0] + 1, jobs[0] + 2)
    world.finish(*world.placed())
    assert world.placed()[:2] == [jobs[1], jobs[1] + 1]

"""Faults that users of other schedulers have reported, each as a story with numbers."""

import pytest

from moorage_core.errors import Conflict, InvalidInput
from moorage_core.queues import amounts_of
from moorage_wire import model_pb2 as model
from tests.support.clockwork import Clockwork, a_policy
from tests.support.world import a_job, a_node


def test_two_gangs_with_room_for_one_go_one_after_the_other():
    world = Clockwork().add_nodes(4, gpu=8).add_queue("a").add_queue("b")
    first, second = world.submit_all(*(a_job(queue=queue, members=4, gpu=8) for queue in "ab"), runs=100)
    assert (world.usage("a"), world.usage("b")) == (32, 0)
    world.run_to(200)
    assert [world.started[job] for job in range(first, second + 4)] == [[0]] * 4 + [[100]] * 4
    assert world.inspect("1-8").progress.succeeded == 8
    assert all(len(leased.job) == 4 * 8 for leased in world.events("leased"))


def test_a_large_job_is_not_starved_by_a_stream_of_small_ones():
    world = Clockwork().add_nodes(gpu=8)
    for seconds in range(10, 90, 10):
        world.submit(gpu=1, limit=seconds, runs=seconds)
    big, stream = world.run_to(1).submit(gpu=8, runs=10), []
    for second in range(5, 85, 5):
        stream.append(world.run_to(second).submit(gpu=1, limit=100, runs=100))
        if second == 15:
            filler = world.submit(gpu=1, limit=20, runs=20)
    assert (world.started[filler], world.started[big]) == ([15], [80])
    assert not any(job in world.started for job in stream)


def test_jobs_without_a_time_limit_do_not_starve_a_large_one_either():
    world = Clockwork().add_nodes(2, gpu=4).add_queue("a").add_queue("b")
    for offset in range(8):
        world.submit(queue="ab"[offset % 2], gpu=1, runs=10 + offset)
    big = world.submit(queue="a", gpu=4, runs=5)
    world.submit_all(a_job(queue="a", gpu=1, array=100), a_job(queue="b", gpu=1, array=100), runs=9)
    assert world.run_to(30).state_of(big) == "succeeded"


def test_a_wait_for_gpus_leaves_no_large_cpu_job_to_starve():
    world = Clockwork().add_nodes(cpu=1, gpu=1).add_nodes(cpu=4)
    world.submit_all(a_job(gpu=1), a_job(gpu=1))
    for offset in range(4):
        world.submit(runs=5 + offset)
    big = world.submit(cpu=4, runs=1)
    world.submit(array=50, runs=5)
    assert world.run_to(10).started[big] == [8]


def test_the_victim_does_not_take_the_room_back():
    world = Clockwork().add_nodes(gpu=12).add_queue("c")
    world.add_queue("a", guarantee={"gpu": "6"}).add_queue("b", guarantee={"gpu": "6"})
    world.submit(queue="a", gpu=10, priority_class="high")
    victim = world.submit(queue="c", gpu=2, priority_class="low", stops=10)
    claimant = world.run_to(1).submit(queue="a", gpu=2, priority_class="high")
    world.run_to(5).restart()
    world.run_to(51)
    assert (world.preemptions, world.started[claimant], world.state_of(victim)) == ([victim], [11], "queued")
    assert (world.usage("a"), world.usage("c")) == (12, 0)


def test_only_what_is_needed_is_taken_back_from_an_elastic_gang():
    world = (
        Clockwork()
        .add_nodes(cpu=16)
        .add_queue("a", guarantee={"cpu": "4"})
        .add_queue("b", guarantee={"cpu": "12"})
    )
    elastic = world.submit(queue="a", members=16, gang_min=4, priority_class="preemptible")
    claimant = world.run_to(1).submit(queue="b", cpu=2)
    world.run_to(11)
    assert world.preemptions == [elastic + 14, elastic + 15]
    assert world.state_of(claimant) == "running"
    assert (world.usage("a", "cpu"), world.usage("b", "cpu")) == (14, 2)


def test_one_freed_slot_under_a_cap_starts_one_job():
    world = Clockwork().add_nodes(2, gpu=8).add_queue("a", cap={"gpu": "6"})
    jobs = world.submit_all(*(a_job(queue="a", gpu=2) for _ in range(5)))
    world.finish(jobs[0])
    world.run_to(5)
    assert world.states_of(*jobs) == ["succeeded", "running", "running", "running", "queued"]
    assert world.usage("a") == 6
    assert "cap" in world.why(jobs[4])


def test_a_start_timeout_gives_the_quota_back():
    world = Clockwork(
        a_policy("allocate, backfill", "{name: gang, arguments: {start-timeout: 120s, back-off: 60s}}")
    )
    world.add_nodes(3, gpu=8).add_queue("a", cap={"gpu": "16"}).never_start.add(2)
    gang = world.submit(queue="a", members=2, gpu=8, stops=5)
    other = world.run_to(1).submit(queue="a", gpu=8, runs=30)
    assert world.run_to(119).stopping() == []
    assert [world.run_to(second).usage("a") for second in (124, 125, 155, 184)] == [16, 8, 0, 0]
    assert (world.started[other], world.state_of(gang)) == ([125], "queued")
    assert world.run_to(185).attempt(gang + 1) == 2


def test_very_large_and_oddly_written_quantities_are_exact():
    world = Clockwork().add_nodes(cpu=4, memory="8Gi", scratch="100G")
    world.add_queue("a", cap={"cpu": "2E", "scratch": "20P"})
    job = world.submit(queue="a", cpu="1500m", memory="1.5Gi", scratch="1e9")
    world.restart()
    with pytest.raises(InvalidInput, match=r"cap\.cpu: '12XB'"):
        world.send(update_queue=model.Queue(name="a", cap={"cpu": "12XB"}))
    assert world.state_of(job) == "running"
    assert [world.usage("a", name) for name in ("cpu", "memory", "scratch")] == [1.5, 1610612736, 10**9]
    assert amounts_of(world.state.queues.saved["a"].cap) == {"cpu": 2 * 10**21, "scratch": 2 * 10**16}


def test_a_bad_policy_keeps_the_last_good_one():
    packing = "{name: binpack, arguments: {binpack.resources.gpu: 10}}"
    spreading = "actions: allocate\ntiers:\n- plugins:\n  - name: nodeorder\n"
    spreading += "    arguments: {nodeorder.resources.gpu: %s}"
    world = Clockwork(a_policy("allocate", packing)).add_nodes(2, gpu=8)
    first = world.submit(gpu=1)
    with pytest.raises(InvalidInput, match=r"line 5.*nodeorder\.resources\.gpu"):
        world.set_policy(spreading % "heavy")
    assert (world.state.policy.revision, world.node_of(world.submit(gpu=1))) == (1, "n1")
    world.set_policy(spreading % 10)
    assert (world.state.policy.revision, world.node_of(world.submit(gpu=1))) == (2, "n2")
    assert world.started[first] == [0]


def test_a_queue_is_removed_and_put_back():
    world = Clockwork().add_queue("a", cap={"gpu": "4"})
    world.register("n1", a_node("n1", gpu=8))
    first = world.submit(queue="a", gpu=2, runs=30)
    world.run_to(10).send(delete_queue=model.Queue(name="a"))
    with pytest.raises(Conflict, match="draining"):
        world.run_to(15).submit(queue="a", gpu=6)
    assert world.run_to(20).add_queue("a", cap={"gpu": "6"}).usage("a") == 2
    last = world.run_to(130).submit(queue="a", gpu=6)
    assert (world.state_of(first), world.attempt(first)) == ("succeeded", 1)
    assert (world.started[last], world.usage("a")) == ([130], 6)


@pytest.mark.parametrize(
    ("name", "right"),
    [("gpus", "gpu"), ("CPUs", "cpu"), ("mem", "memory"), ("nvidia.com/gpu", "gpu"), ("gpus/t4", "gpu/t4")],
)
def test_a_quota_on_a_misnamed_resource_is_refused(name, right):
    with pytest.raises(InvalidInput, match=f"cap: '{name}' would match nothing. Write it as '{right}'"):
        Clockwork().add_queue("a", cap={name: "2"})

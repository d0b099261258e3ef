import pytest

from moorage_core.errors import Conflict, InvalidInput, LimitExceeded
from moorage_wire import model_pb2 as model
from tests.support.clockwork import Clockwork, a_policy
from tests.support.world import a_job


def test_shares_are_divided_down_the_tree():
    world = Clockwork().add_queue("lab").add_queue("other")
    world.add_queue("x", parent="lab", weight=3).add_queue("y", parent="lab")
    world.submit_all(*(a_job(queue=queue, array=50) for queue in ("x", "y", "other")))
    world.add_nodes(cpu=16)
    assert [world.usage(queue, "cpu") for queue in ("x", "y", "other")] == [6, 2, 8]


def test_a_parents_cap_binds_its_children_together():
    world = Clockwork().add_nodes(gpu=8).add_queue("lab", cap={"gpu": "4"})
    world.add_queue("x", parent="lab").add_queue("y", parent="lab")
    world.submit_all(*(a_job(queue=queue, gpu=1, array=9) for queue in "xy"))
    assert (world.usage("x"), world.usage("y")) == (2, 2)


def test_a_cap_on_one_gpu_model_sends_the_rest_to_another():
    world = (
        Clockwork()
        .add_nodes(gpu=4, labels={"gpu-model": "h100"})
        .add_nodes(gpu=8, labels={"gpu-model": "t4"})
    )
    world.add_queue("a", cap={"gpu/h100": "1"}).submit(queue="a", gpu=1, array=12)
    assert sorted(map(world.node_of, world.placed())) == ["n1"] + ["n2"] * 8


def test_running_jobs_are_capped_exactly_per_queue_and_overall():
    world = (
        Clockwork(a_policy(more="limits: {running-jobs: 5}")).add_nodes(2).add_queue("a", cap={"jobs": "2"})
    )
    world.submit_all(a_job(queue="a", array=9), a_job(array=9))
    assert (world.usage("a", "jobs"), world.usage("default", "jobs")) == (2, 3)


def test_a_large_job_is_not_starved_under_its_queues_cap():
    world = Clockwork().add_nodes(gpu=16).add_queue("a", cap={"gpu": "4"})
    for offset in range(4):
        world.submit(queue="a", gpu=1, runs=5 + offset)
    big = world.submit(queue="a", gpu=4, runs=1)
    world.submit(queue="a", gpu=1, array=30, runs=5)
    assert world.run_to(10).started[big] == [8]


def test_a_job_larger_than_the_cap_blocks_nobody():
    world = Clockwork().add_nodes(gpu=8).add_queue("a", cap={"gpu": "4"})
    _, small = world.submit_all(a_job(queue="a", gpu=8), a_job(queue="a", gpu=1))
    assert world.placed() == [small]


def test_a_floating_resource_is_counted_across_all_nodes():
    world = Clockwork(a_policy(more="floating: {licence: 3}")).add_nodes(2, cpu=2)
    world.submit(licence=1, array=9, runs=5)
    assert len(world.placed()) == 3
    world.restart()
    assert world.run_to(5).placed() == [4, 5, 6]


def test_pools_keep_their_own_nodes_and_shares():
    world = Clockwork().add_queue("a", pool="big").add_queue("b", pool="big")
    world.submit_all(*(a_job(queue=queue, array=20) for queue in ("default", "a", "b")))
    world.add_nodes(cpu=3).add_nodes(2, cpu=4, labels={"pool": "big"})
    assert [world.usage(queue, "cpu") for queue in ("default", "a", "b")] == [3, 4, 4]


def test_past_usage_counts_and_fades():
    world = Clockwork(a_policy("allocate", "{name: drf, arguments: {half-life: 100s}}"))
    world.add_nodes(cpu=8).add_queue("a").add_queue("b").submit(queue="a", array=8, runs=100)
    world.run_to(100).submit_all(*(a_job(queue=queue, array=8) for queue in "ab"), runs=1)
    assert (world.usage("a", "cpu"), world.usage("b", "cpu")) == (2, 6)
    world.run_to(105).now += 3000
    world.submit_all(*(a_job(queue=queue, array=8) for queue in "ab"))
    assert (world.usage("a", "cpu"), world.usage("b", "cpu")) == (4, 4)


def test_a_queue_below_what_it_deserves_goes_first():
    world = Clockwork().add_queue("a", deserved={"cpu": "6"}).add_queue("b")
    world.submit_all(a_job(queue="b", array=9), a_job(queue="a", array=9))
    assert world.add_nodes(cpu=8).usage("a", "cpu") == 6


def test_an_idle_guarantee_is_lent_unless_the_policy_holds_it():
    world = Clockwork(
        a_policy("allocate", "{name: capacity, arguments: {hold-guarantees: true}}").replace(
            "{name: proportion}, ", ""
        )
    )
    world.add_nodes(gpu=8).add_queue("a", guarantee={"gpu": "3"}).submit(gpu=1, array=9)
    assert world.usage() == 5
    assert world.set_policy(a_policy()).usage() == 8


def test_starts_keep_to_a_rate():
    world = Clockwork().add_nodes().add_queue("a", start_rate=2, start_burst=3)
    world.submit(queue="a", array=20)
    assert [len(world.run_to(second).placed()) for second in (0, 1, 2)] == [3, 5, 7]


def test_a_job_over_the_largest_size_is_refused_at_submit():
    world = Clockwork(a_policy(more="limits: {largest-job: {cpu: 100}}")).add_queue(
        "a", largest_job={"gpu": "8"}
    )
    with pytest.raises(LimitExceeded, match=r"specs\[1\]\.resources\.gpu: .*16 in all.*at most 8"):
        world.submit_all(a_job(), a_job(queue="a", gpu=8, members=2))
    with pytest.raises(LimitExceeded, match="the policy"):
        world.submit(cpu=101)
    assert world.state.jobs.size == 0


def test_a_cordoned_queue_takes_jobs_and_starts_none():
    world = Clockwork().add_nodes().add_queue("lab", cordoned=True).add_queue("x", parent="lab")
    job = world.submit(queue="x")
    assert world.state_of(job) == "queued"
    world.send(update_queue=model.Queue(name="lab", cordoned=False))
    assert world.state_of(job) == "leased"


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (model.Queue(name="lab", parent="x"), InvalidInput, "lies under"),
        (model.Queue(name="x", guarantee={"gpu": "5"}), InvalidInput, "children of 'lab'"),
        (model.Queue(name="x", guarantee={"cpu": "5"}, cap={"cpu": "4"}), InvalidInput, "more than its cap"),
        (model.Queue(name="x", cap={"GPU": "4"}), InvalidInput, "'gpu'"),
        (model.Queue(name="x", pool="big"), InvalidInput, "parent's pool"),
        (model.Queue(name="lab", pool="big"), Conflict, "unfinished jobs"),
        (model.Queue(name="x", priority_class="nope"), InvalidInput, "no class"),
    ],
)
def test_a_tree_that_makes_no_sense_is_refused(change, error, words):
    world = Clockwork().add_queue("lab", guarantee={"gpu": "4"}).add_queue("x", parent="lab")
    world.submit(queue="x")
    with pytest.raises(error, match=words):
        world.send(update_queue=change)
    with pytest.raises(InvalidInput, match="has children"):
        world.submit(queue="lab")


def test_an_overdue_job_goes_before_fair_share():
    world = Clockwork(a_policy("allocate", "{name: sla, arguments: {sla-waiting-time: 10s}}")).add_nodes(
        cpu=4
    )
    world.add_queue("a", weight=0.001).submit(queue="a")
    for offset in range(3):
        world.submit(runs=4 + offset)
    big = world.submit(queue="a", cpu=3, runs=1)
    world.submit(array=60, runs=4)
    assert 10 <= world.run_to(20).started[big][0] <= 14

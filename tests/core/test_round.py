import numpy as np
import pytest

from moorage_core.round.planner import Planner
from moorage_core.round.validate import InvalidPlan, validate_placements
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job, a_node


def test_queues_share_by_weight():
    world = World().add_queue("a", weight=3).add_queue("b")
    world.submit_all(a_job(queue="b", array=100), a_job(queue="a", array=100))
    world.add_nodes(cpu=40)
    assert (world.usage("a", "cpu"), world.usage("b", "cpu")) == (30, 10)


def test_shares_are_of_each_queues_dominant_resource():
    world = World().add_queue("a").add_queue("b")
    world.submit_all(
        a_job(queue="a", cpu=1, memory="4Gi", array=9), a_job(queue="b", cpu=3, memory="1Gi", array=9)
    )
    world.add_nodes(cpu=9, memory="18Gi")
    assert (world.usage("a", "cpu"), world.usage("b", "cpu")) == (3, 6)


def test_higher_priority_goes_first_and_then_the_older():
    world = World()
    _, urgent, _ = world.submit_all(a_job(), a_job(priority=1), a_job(priority=1))
    world.add_nodes(cpu=1)
    assert world.placed() == [urgent]


def test_best_fit_takes_the_tightest_node_and_spares_gpu_nodes():
    world = World().add_nodes(cpu=16).add_nodes(cpu=2, gpu=8).add_nodes(cpu=4)
    assert world.node_of(world.submit(cpu=2)) == "n3"


def test_fractions_are_booked_per_device():
    world = World().add_nodes(gpu=2)
    jobs = world.submit_all(*(a_job(gpu=share) for share in (0.6, 0.6, 0.6, 0.4)))
    assert world.states_of(*jobs) == ["leased", "leased", "queued", "leased"]
    assert [world.devices_of(job) for job in world.placed()] == [0b01, 0b10, 0b01]


def test_all_sixty_four_devices_can_be_booked():
    world = World().add_nodes(gpu=64)
    assert world.devices_of(world.submit(gpu=64)) == 2**64 - 1


def test_a_job_that_no_node_could_hold_says_why_and_blocks_nobody():
    world = World().add_nodes(cpu=4)
    huge, small = world.submit_all(a_job(cpu=100), a_job())
    assert world.placed() == [small]
    assert "too little cpu (needs 100, has at most 4)" in world.why(huge)
    world.add_nodes(cpu=100)
    assert world.state_of(huge) == "leased"


def test_a_resource_may_be_requested_before_any_node_offers_it():
    world = World().add_nodes()
    job = world.submit(fpga=2)
    assert "too little fpga" in world.why(job)
    world.add_nodes(fpga=2)
    assert world.node_of(job) == "n2"


def test_selectors_taints_and_images_rule_nodes_out():
    world = World().add_nodes(labels={"zone": "a"}, taints={"spot": ""}).add_nodes(labels={"zone": "b"})
    in_a = [model.Selector(key="zone", values=["a"])]
    assert "1 without label zone=a, 1 with taint spot" in world.why(world.submit(selectors=in_a))
    assert world.node_of(world.submit(selectors=in_a, tolerations=[model.Toleration(key="spot")])) == "n1"
    assert "cannot run images" in world.why(world.submit(image="ubuntu"))


def test_a_round_that_spends_its_budget_is_followed_by_another():
    world = World().add_nodes()
    world.leader.planner = Planner(world.state, world.leader.policies.rules, budget=4)
    world.submit(array=10)
    counts = [len(world.placed())]
    while world.leader.has_work(world.now_us):
        world.step()
        counts.append(len(world.placed()))
    assert counts == [4, 8, 10]


def test_a_node_that_shrinks_under_its_jobs_takes_no_more():
    world = World().add_nodes(cpu=4)
    first = world.submit(cpu=3)
    world.register("n1", a_node("n1", cpu=2), held=[(first, 1)])
    second = world.submit(cpu=1)
    assert world.state_of(second) == "queued"
    world.finish(first)
    assert world.state_of(second) == "leased"


@pytest.mark.parametrize(
    ("rows", "nodes", "devices", "fault"),
    [
        ([0, 0], [0, 0], [1, 2], "twice"),
        ([0, 1], [0, 0], [1, 1], "overfills a GPU"),
        ([0], [0], [4], "GPU that the node lacks"),
        ([0], [0], [3], "wrong number of GPUs"),
        ([2], [0], [0], "overfills a node"),
        ([3], [0], [0], "part of a gang"),
        ([0], [1], [1], "may not"),
        ([0], [-1], [1], "may not"),
        ([0], [0], [0], "wrong number of GPUs"),
    ],
)
def test_the_validator_refuses_a_bad_plan(rows, nodes, devices, fault):
    world = World().add_nodes(cpu=4, gpu=2).add_nodes(gpu=2, taints={"spot": ""})
    world.leader.planner.has_work = lambda now_us: False
    world.submit_all(a_job(gpu=0.6, array=2), a_job(cpu=5), a_job(members=2))
    world.leader.planner.plan()
    indexes = world.leader.planner.indexes
    with pytest.raises(InvalidPlan, match=fault):
        validate_placements(
            world.state, indexes, np.array(rows), np.array(nodes, "i4"), np.array(devices, "u8")
        )


def racks_of_two(nodes):
    world = World()
    world.register("e", *(a_node(f"n{n}", {"rack": f"r{n // 2}"}, gpu=8) for n in range(nodes)))
    return world


def test_gangs_that_are_dear_to_place_are_spread_over_rounds():
    world = racks_of_two(3000)
    world.submit_all(*[a_job(gpu=8, members=2, same="rack")] * 1500)
    assert 0 < world.leader.latest_round.placed < 3000
    while world.leader.has_work(world.now_us):
        world.step()
    assert world.state.queues.jobs[:, model.LEASED].sum() == 3000


def test_vain_searches_do_not_keep_a_round_from_the_jobs_behind_them():
    world = racks_of_two(3000)
    too_wide = (a_job(gpu=8, members=3, same="rack", cpu=f"{milli}m") for milli in range(1, 1500))
    *_, last = world.submit_all(*too_wide, a_job(gpu=1))
    # The first round has only found out that most of them can never start.
    world.step()
    assert world.state_of(last) == "leased"


def test_a_gang_that_is_too_wide_for_any_rack_does_not_hold_back_a_narrower_one():
    world = racks_of_two(4)
    gangs = world.submit_all(*(a_job(gpu=8, members=members, same="rack") for members in (3, 4, 2)))
    assert [world.state_of(gang) for gang in gangs] == ["queued", "queued", "leased"]

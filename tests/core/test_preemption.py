from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from tests.support.clockwork import Clockwork, a_policy
from tests.support.world import a_job


def test_a_job_is_not_preemptible_unless_its_class_says_so():
    world = Clockwork().add_nodes(gpu=1)
    world.submit(gpu=1)
    world.run_to(1).submit(gpu=1, priority_class="high")
    assert world.run_to(5).preemptions == []


def test_nobody_is_evicted_unless_the_claimant_will_start():
    world = Clockwork().add_nodes(2, gpu=4)
    world.submit_all(a_job(gpu=4, priority_class="low"), a_job(gpu=1), a_job(gpu=3, priority_class="low"))
    world.run_to(1).submit(gpu=4, members=2, priority_class="high")
    assert world.run_to(5).preemptions == []


def test_the_least_work_is_lost():
    world = Clockwork().add_nodes(3, gpu=2)
    world.submit(gpu=2, priority_class="low")
    young = world.run_to(50).submit(gpu=2, priority_class="low")
    world.run_to(60).submit(gpu=2, priority_class="preemptible")
    world.run_to(70).submit(gpu=2, priority_class="high")
    assert world.preemptions == [young]


def test_one_larger_victim_is_taken_where_several_would_lose_more():
    world = Clockwork().add_nodes(gpu=8)
    world.submit(gpu=1, array=4, priority_class="low")
    large = world.run_to(4).submit(gpu=4, priority_class="low")
    world.run_to(10).submit(gpu=4, priority_class="high")
    assert world.preemptions == [large]


def test_a_gang_is_evicted_whole_and_its_other_nodes_serve_the_same_claim():
    world = Clockwork().add_nodes(4, gpu=8)
    world.submit(gpu=8, array=2, priority_class="low")
    gang = world.run_to(90).submit(gpu=8, members=2, priority_class="low", stops=3)
    claimant = world.run_to(100).submit(gpu=8, members=2, runs=10)
    assert world.run_to(120).preemptions == [gang, gang + 1]
    assert (world.started[claimant], world.started[gang], world.started[gang + 1]) == (
        [103],
        [90, 113],
        [90, 113],
    )


def test_room_that_is_being_freed_anyway_is_claimed_without_a_victim():
    world = Clockwork().add_nodes(2, gpu=1)
    leaving, _ = world.submit_all(a_job(gpu=1), a_job(gpu=1, priority_class="low"), stops=5)
    world.run_to(1).cancel(leaving)
    claimant = world.submit(gpu=1)
    assert (world.run_to(9).preemptions, world.started[claimant]) == ([leaving], [6])


def test_a_minimum_run_time_is_honoured_and_then_acted_on():
    world = Clockwork().add_nodes(gpu=1)
    world.submit(gpu=1, priority_class="patient")
    claimant = world.run_to(1).submit(gpu=1)
    assert world.run_to(40).started[claimant] == [30]


def test_a_class_may_end_its_victims_for_good():
    world = Clockwork().add_nodes(gpu=1)
    victim = world.submit(gpu=1, priority_class="once")
    world.run_to(1).submit(gpu=1)
    assert world.state_of(victim) == "preempted"


def test_a_cancelled_claimant_gives_the_room_back():
    world = Clockwork().add_nodes(gpu=1)
    victim = world.submit(gpu=1, priority_class="low", stops=5)
    world.cancel(world.run_to(1).submit(gpu=1))
    assert world.run_to(9).started[victim] == [0, 6]
    assert not world.state.claims.job.size


def test_a_claim_on_a_cordoned_node_is_dropped():
    world = Clockwork().add_nodes(gpu=1)
    world.submit(gpu=1, priority_class="low", stops=5)
    claimant = world.run_to(1).submit(gpu=1)
    world.send(cordon=api.CordonRequest(nodes=["n1"], cordon=model.CORDON_CLOSED))
    assert (world.run_to(9).state_of(claimant), world.state.claims.job.size) == ("queued", 0)


def test_an_urgent_job_frees_its_queues_cap():
    world = Clockwork().add_nodes(gpu=8).add_queue("a", cap={"gpu": "2"})
    victim = world.submit(queue="a", gpu=2, priority_class="low", stops=2)
    claimant = world.run_to(1).submit(queue="a", gpu=2)
    assert (world.run_to(9).preemptions, world.started[claimant]) == ([victim], [3])


def test_a_borrower_gives_back_down_to_its_fair_share_and_no_further():
    world = Clockwork().add_nodes(2, gpu=4).add_queue("a").add_queue("b", weight=3)
    world.submit(queue="a", gpu=1, array=20, priority_class="preemptible")
    world.run_to(1).submit(queue="b", gpu=1, array=20, priority_class="preemptible")
    assert (len(world.run_to(20).preemptions), world.usage("a"), world.usage("b")) == (6, 2, 6)


def test_a_whole_node_is_reclaimed_although_no_one_queue_has_borrowed_that_much():
    world = Clockwork().add_nodes(2, gpu=8).add_queue("a", guarantee={"gpu": "8"}).add_queue("b")
    for queue in ("b", "default"):
        world.submit(queue=queue, gpu=1, array=8, priority_class="preemptible")
    world.run_to(1).submit(queue="a", gpu=8)
    assert [world.run_to(20).usage(queue) for queue in ("a", "b", "default")] == [8, 4, 4]


def test_a_team_reclaims_from_its_sibling_before_its_neighbour():
    world = Clockwork().add_nodes(gpu=8).add_queue("lab").add_queue("other")
    world.add_queue("x", parent="lab").add_queue("y", parent="lab")
    world.submit_all(
        *(a_job(queue=queue, gpu=1, array=9, priority_class="preemptible") for queue in ("x", "other"))
    )
    world.run_to(1).submit(queue="y", gpu=1, array=9, priority_class="preemptible")
    assert [world.run_to(9).usage(queue) for queue in ("x", "y", "other")] == [2, 2, 4]


def test_a_guarantee_is_safe_from_a_higher_class_and_reclaimed_from_one():
    world = Clockwork().add_nodes(gpu=4).add_queue("a", guarantee={"gpu": "3"}).add_queue("b")
    world.submit(queue="b", gpu=1, array=9, priority_class="high-preemptible")
    world.run_to(1).submit(queue="a", gpu=1, array=9, priority_class="low")
    assert (len(world.run_to(20).preemptions), world.usage("a"), world.usage("b")) == (3, 3, 1)


def test_a_guarantee_covers_the_roles_of_a_gang_that_use_none_of_it():
    world = Clockwork().add_nodes(cpu=4, gpu=2).add_queue("a", guarantee={"gpu": "1"}).add_queue("b")
    loader = a_job(cpu=2)
    loader.joins_gang = True
    world.submit_all(a_job(queue="a", priority_class="low", cpu=1, gpu=1), loader)
    world.run_to(1).submit(queue="b", cpu=3, priority_class="high-preemptible")
    assert not world.run_to(20).preemptions


def test_a_guarantee_of_one_gpu_model_is_reclaimed_while_another_is_idle():
    world = (
        Clockwork().add_nodes(gpu=4, labels={"gpu-model": "h100"}).add_queue("a", guarantee={"gpu/h100": "2"})
    )
    world.submit(gpu=1, array=4, priority_class="preemptible")
    world.add_nodes(gpu=8, labels={"gpu-model": "t4"})
    h100 = [model.Selector(key="gpu-model", values=["h100"])]
    world.run_to(1).submit(queue="a", gpu=1, array=3, selectors=h100)
    assert (len(world.run_to(9).preemptions), world.usage("a"), world.usage()) == (2, 2, 4)


def test_overcommit_bounds_the_evictions_in_flight():
    world = Clockwork(a_policy("allocate, preempt", "{name: overcommit}")).add_nodes(gpu=10)
    world.submit(gpu=1, array=10, priority_class="low", stops=5)
    world.run_to(1).submit(gpu=1, array=10)
    assert len(world.stopping()) == 2
    assert len(world.run_to(30).preemptions) == 10


def test_a_dry_run_lists_what_a_policy_would_do_and_changes_nothing():
    world = Clockwork(a_policy("allocate")).add_nodes(gpu=1)
    victim = world.submit(gpu=1, priority_class="low")
    claimant = world.run_to(1).submit(gpu=1)
    tried = world.send(apply_policy=api.ApplyPolicyRequest(source=a_policy(), dry_run=True)).policy_applied
    assert [(move.job, move.claimant) for move in tried.would_preempt] == [(victim, claimant)]
    assert [(move.job, move.node, move.after_preemption) for move in tried.would_start] == [
        (claimant, "n1", True)
    ]
    assert (world.state.policy.revision, world.run_to(5).preemptions) == (1, [])


def test_a_drain_requeues_what_is_preemptible_and_with_force_the_rest():
    world = Clockwork().add_nodes(cpu=2)
    soft, firm = world.submit_all(a_job(priority_class="preemptible"), a_job())
    world.add_nodes(cpu=2)
    drained = world.send(cordon=api.CordonRequest(executor="n1", cordon=model.CORDON_DRAINING)).cordoned
    world.run_to(1)
    assert (drained.stopping, drained.running, world.node_of(soft), world.node_of(firm)) == (1, 1, "n2", "n1")
    world.send(cordon=api.CordonRequest(executor="n1", cordon=model.CORDON_DRAINING, force=True))
    assert (world.run_to(2).node_of(firm), world.attempt(firm)) == ("n2", 2)

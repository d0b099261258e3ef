import pytest

from moorage_core.admission import prepare
from moorage_core.errors import InvalidInput
from moorage_wire import model_pb2 as model
from tests.support.clockwork import Clockwork
from tests.support.world import a_job


def joining(**description):
    spec = a_job(**description)
    spec.joins_gang = True
    return spec


def racked(*racks):
    """One 8-GPU node for each "block/rack"."""
    world = Clockwork()
    for place in racks:
        block, rack = place.split("/")
        world.add_nodes(gpu=8, labels={"block": block, "rack": rack})
    return world


def test_members_of_different_shapes_start_together_and_the_largest_choose_first():
    world = Clockwork().add_nodes(cpu=4, gpu=8)
    driver, workers = world.submit_all(a_job(cpu=4, name="train"), joining(cpu=2, gpu=4, members=2))
    assert world.placed() == []
    world.add_nodes(cpu=400)
    assert [world.node_of(job) for job in (driver, workers, workers + 1)] == ["n2", "n1", "n1"]
    assert world.inspect("train").first.group_size == 3


def test_a_mixed_gang_is_one_submission_for_its_key():
    world, specs = Clockwork(), [a_job(key="k"), joining(gpu=1, members=2), a_job()]
    world.submit_all(*specs)
    admitted = world.send(submit=prepare(specs)).admitted
    assert (list(admitted.duplicate_first), list(admitted.duplicate_count)) == ([1, 1], [3, 3])
    assert world.state.jobs.size == 5
    with pytest.raises(InvalidInput, match=r"specs\[1\]\.priority: it differs"):
        prepare([a_job(), joining(priority=1)])


def test_an_elastic_gang_starts_at_its_minimum_and_grows():
    world = Clockwork().add_nodes(gpu=1)
    world.submit(members=5, gang_min=2, gpu=1)
    assert [len(world.add_nodes(gpu=gpus).placed()) for gpus in (0, 2, 8)] == [0, 3, 5]


def test_surplus_that_never_ran_does_not_spoil_the_gangs_success():
    world = Clockwork().add_nodes(gpu=2)
    world.submit(members=5, gang_min=2, gpu=1, runs=3)
    progress = world.run_to(3).inspect("1-5").progress
    assert (progress.succeeded, progress.not_needed, list(progress.unsuccessful)) == (2, 3, [])


def test_a_surplus_members_failure_leaves_the_gang_running():
    world = Clockwork().add_nodes()
    gang = world.submit(members=3, gang_min=2)
    world.finish(gang + 2, exit_code=1)
    assert (world.placed(), world.stopping()) == ([gang, gang + 1], [])


def test_a_required_topology_takes_the_tightest_domain_or_waits():
    world = racked("x/1", "x/1", "x/1", "x/2", "y/3", "y/3")
    pair = world.submit(members=2, gpu=8, same="rack")
    assert {world.node_of(pair), world.node_of(pair + 1)} == {"n5", "n6"}
    assert world.state_of(world.submit(members=4, gpu=8, same="rack")) == "queued"
    assert world.state_of(world.submit(members=4, gpu=8, same="block")) == "running"


def test_a_preferred_topology_gives_way_level_by_level():
    world = racked("x/1", "y/2", "y/3", "z/1")
    pair = world.submit(members=2, gpu=8, same="block", near=["rack"])
    assert {world.node_of(pair), world.node_of(pair + 1)} == {"n2", "n3"}
    assert world.state_of(world.submit(members=2, gpu=8, near=["block"])) == "running"


def test_a_reservation_and_a_claim_keep_to_the_required_topology():
    world = racked("x/1", "x/1", "x/2", "x/2")
    for seconds in (10, 40, 20, 30):
        world.submit(gpu=8, limit=seconds, runs=seconds)
    gang = world.submit(members=2, gpu=8, same="rack", priority_class="low")
    world.submit(gpu=8, array=2, limit=100, priority_class="low", runs=100)
    assert world.run_to(41).started[gang] == [30]
    claimant = world.submit(members=2, gpu=8, same="rack")
    assert len({world.node_of(claimant), world.node_of(claimant + 1)} & {"n1", "n2"}) in (0, 2)
    assert len(world.preemptions) == 2


def test_host_ports_and_a_nodes_job_limit_count_in_placement():
    world = Clockwork().add_nodes(2, jobs=2)
    served = world.submit_all(*(a_job(host_ports=[8080], limit=10) for _ in range(3)))
    assert world.states_of(*served) == ["running", "running", "queued"]
    world.submit(array=5, limit=1)
    assert len(world.placed()) == 4


def test_required_affinity_takes_any_alternative_and_compares_numbers():
    world = Clockwork().add_nodes(cpu=1, labels={"gen": "3"}).add_nodes(cpu=1, labels={"gen": "10"})
    world.add_nodes(cpu=1, labels={"gen": "new", "zone": "a"})
    newer, in_a = model.Selector(key="gen", above=4), model.Selector(key="zone", values=["a"])
    world.submit(array=3, any_of=[model.Affinity(all_of=[newer]), model.Affinity(all_of=[in_a])])
    assert sorted(map(world.node_of, world.placed())) == ["n2", "n3"]

import pytest

from moorage_core.errors import InvalidInput
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.clockwork import Clockwork, a_policy

ACTIONS = "allocate, preempt, reclaim, backfill, shuffle"


def shuffling(*plugins, **arguments):
    arguments = {"every": "1s", "after": "2s", "min_run_time": "10s", **arguments}
    listed = ", ".join(f"{key.replace('_', '-')}: {value}" for key, value in arguments.items())
    return a_policy(ACTIONS, *plugins, more=f"configurations: [{{name: shuffle, arguments: {{{listed}}}}}]")


def scattered(world, racks="aaaa", **description):
    """Nodes of 4 GPUs, with a job of one GPU on each."""
    jobs = []
    for rack in racks:
        world.add_nodes(gpu=4, labels={"rack": rack})
        jobs.append(world.submit(**{"gpu": 1, "movable": True, "stops": 3, **description}))
        world.submit(gpu=3, job_set="filler")
    world.cancel(job_set="filler")
    world.settle()
    return jobs


def moved(world):
    return [job for job in world.preemptions if world.state_of(job) != "cancelled"]


def drain(world, *nodes):
    world.send(cordon=api.CordonRequest(nodes=nodes, cordon=model.CORDON_DRAINING))


def told(world, job):
    return world.send(explain_job=api.ExplainJobRequest(job=str(job))).why.reason


def test_whole_nodes_are_freed_for_a_blocked_gang_once_jobs_have_run_their_minimum():
    world = Clockwork(shuffling())
    small = scattered(world)
    gang = world.submit(gpu=4, members=3)
    assert moved(world.run_to(9)) == []
    movers = moved(world.run_to(10))
    [stayer] = set(small) - set(movers)
    assert told(world, gang) == f"waiting for jobs {', '.join(map(str, movers))} to move away"
    assert told(world, movers[0]) == f"being moved; room is held for it on node {world.node_of(stayer)}"
    assert world.run_to(100).started[gang] == [13]
    assert [world.started[job] for job in movers] == [[0, 13]] * 3
    assert (moved(world), len({world.node_of(job) for job in small})) == (movers, 1)


def test_the_destination_is_held_also_across_a_takeover_and_a_new_priority():
    world = Clockwork(shuffling())
    scattered(world, "aa")
    whole = world.submit(gpu=4)
    [mover] = moved(world.run_to(10))
    world.restart()
    world.change(mover, priority=5)
    rival = world.submit(gpu=3, priority_class="high")
    assert world.why(rival).startswith("the free room is held for job")
    assert world.run_to(13).states_of(mover, whole, rival) == ["running", "running", "queued"]


@pytest.mark.parametrize(
    ("policy", "description"),
    [
        (shuffling(), {"movable": False}),
        (a_policy(), {}),
        (shuffling(at_once=2), {}),
        (shuffling(per_hour=2), {}),
        (shuffling(per_job=0), {}),
        (shuffling(per_start=0), {}),
        (shuffling(after="1h"), {}),
        (shuffling("{name: cooldown}"), {}),
        (shuffling("{name: conformance, arguments: {queues: default}}"), {}),
    ],
)
def test_nothing_moves_against_the_job_or_the_policy(policy, description):
    world = Clockwork(policy)
    scattered(world, **description)
    gang = world.submit(gpu=4, members=3)
    assert (moved(world.run_to(30)), world.state_of(gang)) == ([], "queued")


def test_nothing_moves_unless_the_gang_starts_and_every_job_has_a_place():
    world = Clockwork(shuffling())
    scattered(world)
    world.submit(gpu=4, members=4)
    commits = len(world.run_to(12).log)
    # Nor does the search go on once nothing changes.
    assert (moved(world.run_to(60)), len(world.log)) == ([], commits)


def test_nothing_moves_for_a_unit_that_is_about_to_start_or_is_over_its_cap():
    world = Clockwork(shuffling(after="9s")).add_queue("capped", cap={"gpu": "3"})
    scattered(world, "aa", limit=15, runs=15)
    soon = world.submit(gpu=4)
    world.submit(gpu=4, queue="capped")
    assert (moved(world.run_to(20)), world.started[soon]) == ([], [15])


def test_a_gang_gets_one_rack():
    world = Clockwork(shuffling())
    scattered(world, "abab")
    gang = world.submit(gpu=4, members=2, same="rack")
    world.run_to(20)
    assert {world.node_of(gang), world.node_of(gang + 1)} in ({"n1", "n3"}, {"n2", "n4"})


def test_a_chain_of_moves_joins_gaps_on_devices():
    world = Clockwork(shuffling())
    for stays, moves in ((0, 0.5), (0.5, 0.3), (0.7, 0)):
        world.add_nodes(gpu=1, labels={"own": str(stays)})
        if stays:
            world.submit(gpu=stays, selectors=[model.Selector(key="own", values=[str(stays)])])
        if moves:
            world.submit(gpu=moves, movable=True)
        if not stays:
            filler = world.submit(gpu=0.5)
    world.cancel(filler)
    whole = world.submit(gpu=1)
    assert (len(moved(world.run_to(20))), world.node_of(whole), world.usage()) == (2, "n1", 3)


def test_two_jobs_trade_places_to_give_a_free_gpu_its_cpus():
    world = Clockwork(shuffling()).add_nodes(cpu=8, gpu=2)
    heavy = world.submit(cpu=8, gpu=1, movable=True, stops=1)
    light = world.add_nodes(cpu=9, gpu=1).submit(cpu=2, gpu=1, movable=True, stops=3)
    blocked = world.submit(cpu=4, gpu=1)
    world.run_to(20)
    assert [world.node_of(job) for job in (heavy, light, blocked)] == ["n2", "n1", "n1"]
    assert world.states_of(heavy, light, blocked) == ["running"] * 3


def test_a_drain_moves_jobs_within_the_budget_which_outlasts_a_takeover():
    world = Clockwork(shuffling(at_once=1, per_hour=2)).add_nodes(cpu=4)
    first, second, third = (world.submit(movable=True, stops=3) for _ in range(3))
    firm = world.submit()
    drain(world, "n1")
    assert told(world.run_to(2), first).endswith("which is draining; it moves once it can start elsewhere")
    world.add_nodes(cpu=4).run_to(20).restart()
    assert [world.run_to(30).started[job] for job in (first, second, third)] == [[0, 5], [0, 8], [0]]
    assert told(world, third).endswith("it moves once the policy's budget for moves allows")
    world.now = 3600
    assert (world.run_to(3620).started[third], world.node_of(firm)) == ([0, 3605], "n1")


def test_why_speaks_of_the_member_that_is_on_a_draining_node():
    world = Clockwork(shuffling()).add_nodes(2, cpu=1)
    gang = world.submit(members=2, movable=True)
    drain(world, node := world.node_of(gang + 1))
    assert told(world.run_to(2), f"{gang}-{gang + 1}").startswith(f"on node {node}, which is draining")


def test_a_gang_moves_whole_and_keeps_the_places_that_it_can():
    world = Clockwork(shuffling())
    for rack in "aaba":
        world.add_nodes(gpu=4, labels={"rack": rack})
    gang = world.submit(gpu=4, members=2, same="rack", movable=True, stops=100)
    drain(world, "n1")
    assert moved(world.run_to(2)) == [gang, gang + 1]
    world.finish(gang + 1)
    assert world.state_of(world.submit(gpu=4, members=2)) == "queued"
    world.finish(gang)
    assert [world.node_of(gang), world.node_of(gang + 1), world.attempt(gang)] == ["n4", "n2", 2]


@pytest.mark.parametrize("upset", ["cancel", "cordon", "lose"])
def test_a_move_that_is_upset_leaves_no_room_held(upset):
    world = Clockwork(shuffling()).add_nodes(2, cpu=2)
    gang = world.submit(members=2, movable=True, stops=100)
    drain(world, "n1")
    world.run_to(2).finish(gang)
    if upset == "cancel":
        world.cancel(gang)
    elif upset == "cordon":
        world.send(cordon=api.CordonRequest(nodes=["n2"], cordon=model.CORDON_CLOSED))
    else:
        session = world.state.nodes.executors["n2"].session
        world.send(lose_executor=commands.LoseExecutor(executor="n2", session=session))
    assert world.state.claims.job.size == 0
    world.finish(gang + 1)
    world.add_nodes(cpu=2)
    assert world.states_of(gang, gang + 1) == ["cancelled" if upset == "cancel" else "leased"] * 2


def heat(world, seconds, use, outside):
    """`use` is the CPUs that each job uses; `outside`, the part of each node that something else does."""
    for _ in range(seconds):
        nodes = dict(outside)
        for job in world.placed():
            nodes[world.node_of(job)] += use[job] / 10
        jobs = {job: {"cpu": use[job] * 1000} for job in world.placed()}
        world.sample({node: {"cpu": min(1, load)} for node, load in nodes.items()}, jobs)
        world.run_to(world.now + 1)


def test_a_hot_node_loses_the_lightest_job_that_cools_it_to_the_coolest_measured_node():
    world = Clockwork(shuffling()).add_nodes(4, cpu=10)
    use = {world.submit(cpu=cpu, movable=True): cpu for cpu in (3, 1.5, 0.1)}
    heat(world, 60, use, {"n1": 0.52, "n2": 0.4, "n3": 0.1})
    assert [(use[job], world.node_of(job)) for job in moved(world)] == [(1.5, "n3")]


def test_a_job_that_would_heat_any_node_is_not_passed_around():
    world = Clockwork(shuffling()).add_nodes(3, cpu=10)
    heat(world, 60, {world.submit(movable=True): 9.5}, {"n1": 0, "n2": 0, "n3": 0})
    assert world.leader.load.hot(world.now_us).any() and moved(world) == []


def test_a_job_that_heat_follows_moves_only_so_often():
    world = Clockwork(shuffling(per_job=2)).add_nodes(2, cpu=10)
    job = world.submit(movable=True)
    for _ in range(4):
        world.now += 300
        heat(world, 3, {job: 1}, {"n1": 0, "n2": 0} | {world.node_of(job): 0.9})
        world.restart()
    assert moved(world) == [job, job]


def test_a_dry_run_lists_the_moves_and_makes_none():
    world = Clockwork()
    scattered(world, "aa")
    whole = world.submit(gpu=4)
    request = api.ApplyPolicyRequest(source=shuffling(), dry_run=True)
    tried = world.run_to(20).send(apply_policy=request).policy_applied
    [move], [start] = tried.would_move, tried.would_start
    assert (move.reason, move.source) == (f"moved: to make room for job {whole}", start.node)
    assert (tried.moves, start.job, moved(world)) == (1, whole, []) and move.node != move.source


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(InvalidInput, match="movable: only a gang of a fixed size"):
        Clockwork().submit(members=3, gang_min=2, movable=True)
    with pytest.raises(InvalidInput, match="every: with 0"):
        Clockwork(shuffling(every="0s"))
    with pytest.raises(InvalidInput, match="from 1 to 1000"):
        Clockwork(shuffling(at_once=0))

import pytest

from moorage_core.errors import NotFound
from moorage_core.explain import explain_job, scheduling_report
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.world import EPOCH_US, World, a_job

SECOND_US = 1_000_000


def why(world, job):
    answer = world.send(explain_job=api.ExplainJobRequest(job=str(job))).why
    if answer.state == model.QUEUED:
        assert answer.reason == world.why(answer.job)
    return answer


def held(world, job):
    answer = why(world, job)
    return answer.held_by, answer.reason


def report(world, queue=""):
    return world.send(get_report=api.GetReportRequest(queue=queue)).report


def policy(sections):
    return f"actions: enqueue, allocate, backfill\ntiers:\n- plugins:\n  - name: drf\n{sections}"


def test_a_job_short_of_resources_learns_who_holds_them_when_it_starts_and_what_would_fit():
    world = World().add_queue("a").add_nodes(cpu=8).add_nodes(cpu=2).add_nodes(taints={"spot": ""}, cpu=1)
    world.submit(user="bob", queue="a", cpu=3, limit=600)
    world.submit(cpu=1, array=4, limit=60)
    answer = why(world, world.submit(cpu=7))
    assert answer.held_by == "resources"
    assert answer.reason == (
        "waiting for resources (cpu 7): of 1 node that could hold it, 1 with too little free cpu; "
        "room on 1 node is reserved for it"
    )
    assert (answer.nodes, [(one.cause, one.nodes) for one in answer.ruled_out]) == (
        3,
        [
            ("with taint spot", 1),
            ("with too little cpu (needs 7, has at most 2)", 1),
            ("with too little free cpu", 1),
        ],
    )
    assert [(one.queue, one.user, one.jobs, dict(one.allocated)) for one in answer.holders] == [
        ("a", "bob", 1, {"cpu": 3000}),
        ("default", "ada", 2, {"cpu": 2000}),
    ]
    assert answer.estimated_start_us == EPOCH_US + 600 * SECOND_US
    assert "reservation" in answer.estimate_basis
    assert answer.remedy == "request cpu 3 instead of 7"


def test_the_place_in_the_queue_goes_by_priority_and_then_by_age():
    world = World().add_queue("other")
    _, first, urgent, last = world.submit_all(
        a_job(queue="other"), a_job(array=2), a_job(priority=5), a_job()
    )
    answers = [why(world, job) for job in (urgent, first, first + 1, last)]
    assert [(one.place_in_queue, one.queue_length) for one in answers] == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_a_missing_fleet_and_an_empty_pool_are_told_apart():
    world = World().add_queue("far", pool="east")
    job = world.submit(queue="far")
    assert "start an executor" in why(world, job).reason
    assert held(world.add_nodes(), job) == ("no-nodes", "its pool, east, has no node whose executor is ready")


def test_a_cordon_is_named_by_its_queue():
    world = World().add_nodes().add_queue("lab", cordoned=True).add_queue("eyes", parent="lab")
    job = world.submit(queue="eyes")
    assert held(world, job) == ("cordon", "queue lab is cordoned, and starts no jobs")
    assert why(world, job).remedy == "uncordon queue lab"


def test_a_rate_limit_says_when_it_lifts():
    world = World().add_nodes().add_queue("slow", start_rate=0.1)
    job = world.submit(queue="slow", array=2) + 1
    assert held(world, job) == ("rate", "queue slow is at its limit of 0.1 starts a second")
    assert why(world, job).estimated_start_us == pytest.approx(EPOCH_US + 10 * SECOND_US, abs=2)


def test_a_gang_that_started_late_waits_for_its_rest_to_stop_and_then_backs_off():
    world = World().add_nodes()
    job = world.submit(members=2, start_timeout_seconds=5)
    world.pass_time(10)
    world.finish(job)
    assert why(world, job).held_by == "gang-stopping"
    world.finish(job + 1)
    answer = why(world, job)
    assert (answer.held_by, "for another" in answer.reason) == ("back-off", True)
    world.pass_time((answer.estimated_start_us - world.now_us) // SECOND_US - 1)
    assert world.state_of(job) == "queued"
    world.pass_time(1)
    assert world.state_of(job) == "leased"


def test_surplus_members_wait_for_their_gang_and_then_for_room():
    world = World().add_nodes(cpu=2)
    blocker, gang = world.submit(), world.submit(members=3, gang_min=2)
    assert "room for 1 of its 2 members (cpu 1 each)" in why(world, gang + 1).reason
    assert why(world, gang).remedy == "let it start with 1 member instead of 2"
    assert why(world, gang + 2).held_by == "gang-not-started"
    world.finish(blocker)
    answer = why(world, f"{gang}-{gang + 2}")
    assert (answer.job, answer.held_by) == (gang + 2, "resources")


def test_a_parents_cap_comes_with_its_numbers_and_its_room_is_kept_for_the_first():
    world = World().add_nodes().add_queue("lab", cap={"cpu": "4"}).add_queue("eyes", parent="lab")
    world.submit(cpu=9)
    _, large = world.submit_all(a_job(queue="eyes", cpu=3), a_job(queue="eyes", cpu=2))
    assert held(world, large) == ("cap", "queue lab has a cap of 4 on cpu: 3 in use, and it needs 2")
    answer = why(world, large)
    assert answer.remedy == "request cpu 1 instead of 2, or raise the cap of queue lab on cpu to 5"
    assert [one.queue for one in answer.holders] == ["eyes"]
    assert held(world, world.submit(queue="eyes")) == (
        "cap-kept",
        f"queue lab has a cap of 4 on cpu: 3 in use, and the rest is kept for job {large}",
    )
    assert why(world, world.submit(queue="eyes", cpu=5)).reason.endswith("it needs 5 by itself")
    world.send(update_queue=model.Queue(name="lab", cap={"cpu": "5"}))
    assert world.state_of(large) == "leased"


@pytest.mark.parametrize(
    ("sections", "reason"),
    [
        ("limits: {running-jobs: 1}\nfloating: {licence: 9}", "a cap of 1 on running jobs: 1 in use"),
        ("floating: {licence: 3}", "3 of the floating resource licence: 2 in use, and it needs 2"),
    ],
)
def test_the_installations_limits_are_named(sections, reason):
    world = World().set_policy(policy(sections)).add_nodes()
    assert f"the installation has {reason}" in why(world, world.submit(licence=2, array=2) + 1).reason


def test_a_cap_on_a_gpu_model_rules_its_nodes_out():
    world = World().add_nodes(gpu=8, labels={"gpu-model": "H100"}).add_queue("a", cap={"gpu/h100": "2"})
    answer = why(world, world.submit(queue="a", gpu=2, array=2) + 1)
    assert answer.reason == "queue a has a cap of 2 on gpu/h100: 2 in use, and it needs 2"
    assert [one.cause for one in answer.ruled_out] == ["barred by the cap on gpu/h100"]


def test_a_claimant_names_its_victims_and_others_the_claimant():
    world = World().add_nodes(cpu=4)
    victim = world.submit(cpu=3, priority_class="low")
    world.pass_time(1)
    claimant = world.submit(cpu=4)
    assert held(world, claimant) == ("victims", f"waiting for its victims to stop: job {victim}")
    assert held(world, world.submit()) == (
        "claim",
        f"the free room is held for job {claimant}, whose victims are stopping",
    )
    assert why(world, victim).reason == "being stopped: preempted"


def test_reserved_room_comes_with_the_time_limit_that_may_use_it():
    world = World().add_nodes(cpu=4)
    _, large, small = (world.submit(**job) for job in ({"cpu": 3, "limit": 600}, {"cpu": 4}, {}))
    world.pass_time(30)
    assert held(world, small) == (
        "reservation",
        f"the free room is reserved for job {large}, which starts within 9m30s; "
        "a job with a time limit of at most 9m may use it",
    )
    assert why(world, small).remedy == "give it a time limit of at most 9m"
    [reservation] = report(world).round.reservations
    assert (reservation.job, reservation.nodes, reservation.start_us) == (
        large,
        1,
        EPOCH_US + 600 * SECOND_US,
    )


@pytest.mark.parametrize(("limit", "start_us"), [(900, EPOCH_US + 900 * SECOND_US), (0, 0)])
def test_without_a_reservation_only_time_limits_give_an_estimate(limit, start_us):
    world = World().add_nodes(2, cpu=1)
    world.submit_all(a_job(limit=60), a_job(limit=limit))
    answer = why(world, world.submit(array=2) + 1)
    assert (answer.estimated_start_us, "time limit" in answer.estimate_basis) == (start_us, True)
    assert answer.reason.endswith(f"reserved for job {answer.job - 1}, which is ahead of it")


def test_strict_order_names_the_job_in_front():
    strict = policy("configurations:\n- {name: allocate, arguments: {strict: true}}").replace(
        ", backfill", ""
    )
    world = World().set_policy(strict).add_nodes(cpu=4)
    _, _, large, small = world.submit_all(a_job(cpu=100), a_job(cpu=3), a_job(cpu=4), a_job())
    assert held(world, small) == (
        "first-come",
        f"the policy lets no job pass job {large}, which waits ahead of it",
    )
    assert why(world, small).remedy == ""


def test_topology_is_blamed_only_if_the_room_exists_elsewhere():
    world = World().add_nodes(cpu=2, labels={"rack": "a"}).add_nodes(cpu=2, labels={"rack": "b"})
    world.submit(cpu=1, members=2, selectors=[model.Selector(key="rack")])
    gang = world.submit(members=3, same="rack")
    assert held(world, gang) == (
        "topology",
        "no present rack can hold it: the largest has room for 2 of its 3 members (cpu 1 each)",
    )
    assert why(world, world.submit(members=5, same="rack")).held_by == "no-suitable-node"


def test_a_topology_label_that_no_node_has_is_named():
    world = World().add_nodes(cpu=2, labels={"rack": "a"})
    assert held(world, world.submit(members=2, same="rakc")) == (
        "topology",
        "its members must share the label rakc, and no node has it",
    )


@pytest.mark.parametrize(
    ("node", "job", "word", "cause"),
    [
        ({}, {"host_ports": [80], "array": 3}, "ports", "with port 80 in use"),
        ({"jobs": 2}, {"array": 3}, "job-limit", "at the limit on jobs per node"),
        ({"gpu": 2}, {"gpu": 0.6, "array": 3}, "resources", "with too little free gpu"),
    ],
)
def test_ports_job_limits_and_single_devices_rule_nodes_out(node, job, word, cause):
    world = World().add_nodes(**node)
    answer = why(world, world.submit(**job) + 2)
    assert (answer.held_by, [one.cause for one in answer.ruled_out]) == (word, [cause])


def test_a_job_that_is_not_queued_gets_its_state_and_a_short_reason():
    world = World().add_nodes()
    job = world.submit(name="train")
    assert held(world, "train") == ("", "on node n1")
    world.finish(job, exit_code=3)
    assert (why(world, job).state, why(world, job).reason) == (model.FAILED, "exited with code 3")
    with pytest.raises(NotFound):
        why(world, "nameless")


def test_a_long_list_gets_a_sentence_for_every_job():
    world = World().add_nodes(cpu=1)
    world.submit()
    jobs = world.submit_all(*(a_job(memory=f"{size}Mi") for size in range(1, 300)))
    answer = world.send(explain=commands.Explain(jobs=[*jobs, 1, 10**6])).explanation
    reasons = [answer.reasons[index] for index in answer.reason]
    assert all(reason.startswith("waiting for resources") for reason in reasons[:-2])
    assert "memory 1Mi" in reasons[0]
    assert reasons[-3:] == ["waiting for resources", "", ""]


def test_before_any_round_a_job_waits_for_the_next():
    world = World().add_nodes(cpu=1)
    job = world.submit(cpu=2)
    world.restart()
    assert explain_job(world.state, world.leader.planner, str(job)).held_by == "next-round"
    found = scheduling_report(world.state, world.leader.planner, None, "")
    assert (found.HasField("round"), dict(found.queues[0].held_by)) == (False, {"next-round": 1})


def test_the_report_adds_children_to_parents_and_divides_the_pool():
    world = World().add_queue("lab", weight=3).add_queue("eyes", parent="lab").add_queue("ears", parent="lab")
    world.submit_all(a_job(queue="eyes", array=10), a_job(queue="ears", cpu=100), a_job(array=10))
    found = report(world.add_nodes(cpu=8))
    queues = {queue.name: queue for queue in found.queues}
    lab = queues["lab"]
    assert (found.round.placed, lab.queued, lab.running, lab.share) == (8, 5, 6, 0.75)
    assert (lab.used["cpu"], lab.demand["cpu"], lab.deserved["cpu"]) == (6000, 110_000, 6000)
    assert dict(lab.held_by) == {"resources": 4, "no-suitable-node": 1}
    assert [queue.name for queue in report(world, "eyes").queues] == ["eyes"]
    with pytest.raises(NotFound):
        report(world, "nowhere")


def test_the_report_is_right_when_nothing_is_queued_and_so_no_round_has_run():
    world = World().add_nodes(cpu=8)
    _, second = world.submit_all(a_job(cpu=2), a_job(cpu=3))
    world.finish(second)
    world.add_queue("new", deserved={"cpu": "4"}, cap={"cpu": "2E"})
    default, new = report(world).queues
    assert dict(default.used) == dict(default.demand) == dict(default.deserved) == {"cpu": 2000}
    assert (default.share, new.deserved["cpu"], new.cap["cpu"]) == (0.25, 4000, 2e21)


def test_the_remedy_for_a_held_array_releases_all_of_it():
    world = World().add_nodes(1, cpu=1)
    world.submit(name="sweep", array=10, held=True)
    why = world.send(explain_job=api.ExplainJobRequest(job="sweep")).why
    assert why.remedy == "release it: moorage release sweep"

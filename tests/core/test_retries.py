import pytest

from moorage_core.admission import prepare
from moorage_core.errors import InvalidInput
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job

AT_ONCE = {"backoff_seconds": 0}


def test_a_failure_is_tried_again_after_a_doubling_back_off_and_then_given_up():
    world = World().add_nodes()
    job = world.submit(retry=model.Retry(retries=2, backoff_seconds=5))
    for attempt, seconds in ((2, 5), (3, 10)):
        world.finish(job, exit_code=1)
        world.pass_time(seconds - 1)
        assert "backing off" in world.why(job)
        world.pass_time(1)
        assert (world.state_of(job), world.attempt(job)) == ("leased", attempt)
    world.finish(job, exit_code=1)
    assert world.state_of(job) == "failed"


@pytest.mark.parametrize(
    ("retry", "cause", "exit_code", "retried"),
    [
        (model.Retry(exit_codes=[75]), model.CAUSE_EXITED, 75, True),
        (model.Retry(exit_codes=[75]), model.CAUSE_EXITED, 1, False),
        (model.Retry(causes=[model.CAUSE_TIME_LIMIT]), model.CAUSE_TIME_LIMIT, 143, True),
        (model.Retry(causes=[model.CAUSE_TIME_LIMIT]), model.CAUSE_OUT_OF_MEMORY, 137, False),
    ],
)
def test_only_the_named_causes_are_tried_again(retry, cause, exit_code, retried):
    world, retry.retries = World().add_nodes(), 1
    job = world.submit(retry=retry)
    world.finish(job, cause=cause, exit_code=exit_code)
    assert world.state_of(job) == ("queued" if retried else "failed")


def test_a_retry_avoids_the_node_that_it_failed_on_unless_no_other_could_hold_it():
    world = World().add_nodes(2, cpu=1)
    job, other = world.submit_all(a_job(retry=model.Retry(retries=5, **AT_ONCE)), a_job())
    world.finish(job, exit_code=1)
    assert "other than n1" in world.why(job)
    assert world.node_of(world.submit(limit=1)) == "n1"
    world.finish(other)
    assert (world.node_of(job), world.attempt(job)) == ("n2", 2)
    world.finish(job, exit_code=1)
    assert world.attempt(job) == 3


def test_memory_grows_after_running_out_but_no_further_than_a_node_has():
    world = World().add_nodes(memory="5Gi")
    job, booked = world.submit(memory="2Gi", retry=model.Retry(retries=9, memory_factor=2, **AT_ONCE)), []
    for cause in (model.CAUSE_EXITED, *[model.CAUSE_OUT_OF_MEMORY] * 3):
        world.finish(job, cause=cause, exit_code=137)
        booked.append(world.usage(resource="memory") >> 30)
    assert booked == [2, 4, 5, 5]


def test_a_lost_node_uses_up_no_retry_and_touches_only_its_own_jobs():
    world = World().add_nodes(2, cpu=1)
    lost, safe = world.submit_all(a_job(retry=model.Retry(retries=1, **AT_ONCE)), a_job())
    world.pass_time(60, silent=["n1"])
    assert (world.state_of(lost), world.attempt(safe)) == ("queued", 1)
    world.finish(safe)
    world.finish(lost, exit_code=1)
    assert world.attempt(lost) == 3


def test_restarted_members_are_charged_again():
    world = World().add_nodes(cpu=64).add_queue("a", cap={"cpu": "40"})
    rules = model.GangRules(on_failure=model.GANG_RESTART)
    gang = world.submit(queue="a", members=4, cpu=10, gang_rules=rules, retry=model.Retry(**AT_ONCE))
    world.finish(gang, gang + 1, gang + 2)
    assert world.usage("a", "cpu") == 10
    world.finish(gang + 3, exit_code=1)
    other = world.submit(queue="a", cpu=20)
    assert (world.usage("a", "cpu"), {world.attempt(gang + rank) for rank in range(4)}) == (40, {2})
    world.finish(gang)
    assert (world.state_of(other), world.usage("a", "cpu")) == ("queued", 30)
    world.finish(gang + 1)
    assert (world.state_of(other), world.usage("a", "cpu")) == ("leased", 40)


def test_a_gang_shares_one_count_of_retries():
    world = World().add_nodes()
    gang = world.submit(members=3, retry=model.Retry(retries=1, **AT_ONCE))
    world.finish(gang + 1, gang + 2, exit_code=1)
    world.finish(gang, exit_code=143)
    assert world.states_of(gang, gang + 1, gang + 2) == ["leased"] * 3
    world.finish(gang, exit_code=1)
    world.finish(gang + 1, gang + 2)
    assert world.inspect("1-3").progress.failed == 3


@pytest.mark.parametrize(
    ("rules", "rank", "exit_code", "stopped", "outcome"),
    [
        (model.GangRules(on_success=model.GANG_COMPLETE), 1, 0, True, (1, 0, 1)),
        (model.GangRules(on_success=model.GANG_COMPLETE, first_only=True), 1, 0, False, (2, 0, 0)),
        (model.GangRules(on_success=model.GANG_FAIL), 0, 0, True, (0, 2, 0)),
        (model.GangRules(on_failure=model.GANG_CONTINUE), 0, 1, False, (1, 1, 0)),
        (model.GangRules(on_failure=model.GANG_COMPLETE), 0, 1, True, (0, 0, 2)),
    ],
)
def test_a_members_end_does_to_its_gang_what_the_rules_say(rules, rank, exit_code, stopped, outcome):
    world = World().add_nodes()
    gang = world.submit(members=2, gang_rules=rules)
    world.finish(gang + rank, exit_code=exit_code)
    assert bool(world.stopping()) == stopped
    world.finish(gang + 1 - rank)
    progress = world.inspect("1-2").progress
    assert (progress.succeeded, progress.failed, progress.not_needed) == outcome


def test_a_sweep_keeps_to_its_cap_and_its_failure_limit_and_reruns_only_failures():
    world = World().add_nodes()
    world.submit(name="lr", memory="1Gi", array=model.Array(count=10, max_running=3, max_failures=2))
    assert world.placed() == [1, 2, 3]
    assert "as many tasks running as it may (3)" in world.why(4)
    world.finish(1)
    world.finish(2, 3, exit_code=1)
    world.finish(4)
    progress = world.inspect("lr").progress
    assert (progress.succeeded, progress.failed, progress.cancelled) == (2, 2, 6)

    world.restart()
    counts = world.change("lr", rerun=api.Rerun(states=[model.FAILED], resources={"memory": "64Gi"})).counts
    assert (counts.changed, counts.unchanged, world.placed(), world.attempt(2)) == (8, 2, [2, 3, 5], 2)
    assert world.usage(resource="memory") == 3 * 64 << 30


def test_held_jobs_wait_until_released_and_priorities_can_change():
    world = World()
    held, second, third = world.submit_all(a_job(held=True), a_job(), a_job(members=2, cpu=0.5))
    assert world.change(third + 1, priority=9).counts.changed == 2
    world.change(second, hold=True)
    assert "release" in world.add_nodes(cpu=1).why(second)
    assert world.placed() == [third, third + 1]
    world.finish(third, third + 1)
    assert world.placed() == []
    assert world.change(held, second, third, hold=False).counts.changed == 2
    assert world.placed() == [held]


def test_a_change_too_large_for_one_commit_goes_on_in_the_next():
    world = World()
    world.submit_all(*(a_job(cpu=1 + index % 2) for index in range(1500)))
    first = world.change("1-1500", priority=1)
    request = api.ChangeJobsRequest(selection=model.Selection(jobs=["1-1500"]), priority=1)
    rest = world.send(change_jobs=request, resume_from=first.more_from).changed
    assert (first.counts.changed + rest.counts.changed, first.more_from, rest.more_from) == (1500, 1001, 0)


@pytest.mark.parametrize(
    ("description", "field"),
    [
        ({"retry": model.Retry(causes=[model.CAUSE_CANCELLED], retries=1)}, "retry.causes"),
        ({"retry": model.Retry(exit_codes=[3])}, "retry.retries"),
        ({"retry": model.Retry(retries=1, memory_factor=2)}, "retry.memory_factor"),
        ({"gang_rules": model.GangRules(on_failure=model.GANG_RESTART)}, "gang_rules"),
        ({"array": model.Array(grid=[model.Parameter(name="a b", count=2)])}, "array"),
    ],
)
def test_rules_that_could_not_be_honoured_are_refused(description, field):
    with pytest.raises(InvalidInput, match=f"^{field}: "):
        prepare([a_job(**description)])

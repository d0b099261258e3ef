"""Blame for failures, and the quarantine of nodes that fail every job."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from moorage_cli.simulate_command import simulate
from moorage_core import snapshot
from moorage_core.errors import InvalidInput, NotFound
from moorage_core.leader import Leader
from moorage_core.lifecycle import HEALTH_NAMES
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.health_pb2 import ReleaseNodesRequest
from tests.support.clockwork import a_policy
from tests.support.failing import BROKEN_JOBS, failures_until_out, quarantines, with_broken_jobs
from tests.support.world import World, a_job

SCENARIOS = Path(__file__).parents[2] / "ops" / "scenarios"
USERS = ("ann", "bo", "cy", "di")


class Fleet(World):
    """Jobs fail on the nodes in `bad`. Those elsewhere run until they are finished."""

    def __init__(self, nodes=3, slots=2, bad=("n1",), quarantine="{}"):
        super().__init__()
        self.set_policy(a_policy("allocate", f"{{name: quarantine, arguments: {quarantine}}}"))
        self.add_nodes(nodes, cpu=slots)
        self.bad, self.failures = set(bad), 0

    def tick(self, seconds=1):
        for _ in range(seconds):
            self.now += 1
            eaten = [job for job in self.placed() if self.node_of(job) in self.bad]
            self.failures += len(eaten)
            self.finish(*eaten, exit_code=1)
        return self

    def eat_everyones_jobs(self):
        for _ in range(8):
            for user in USERS:
                self.submit(user, array=2)
            self.finish(*(job for job in self.placed() if self.node_of(job) not in self.bad))
            self.tick()
        return self

    def until_out(self, seconds=200):
        """With one user's stream of short jobs."""
        self.submit(array=1000)
        while "quarantined" not in self.health().values() and (seconds := seconds - 1):
            self.finish(*(job for job in self.placed() if self.node_of(job) not in self.bad))
            self.tick()
        return self

    def nodes(self):
        return {one.node.name: one for one in self.send(list_nodes=api.ListNodesRequest()).nodes.nodes}

    def health(self):
        return {name: HEALTH_NAMES[one.health] for name, one in self.nodes().items() if one.health}

    def status(self):
        return self.send(get_status=api.GetStatusRequest()).status

    def on(self, node):
        return [job for job in self.placed() if self.node_of(job) == node]

    def jump(self, seconds):
        self.now += seconds
        self.step()


@pytest.mark.parametrize("seed", range(4))
def test_a_node_that_fails_every_job_is_out_after_at_most_ten_failures(seed):
    assert failures_until_out(seed, jobs_per_slot=6) <= 10


def test_a_node_that_was_refilled_before_it_was_suspected_needs_only_one_trial():
    assert failures_until_out(55) == 10


@pytest.mark.parametrize("story", BROKEN_JOBS)
def test_broken_jobs_take_no_node_out_and_all_get_their_turn(story):
    outcome = with_broken_jobs(story, seed=1)
    assert not quarantines(outcome)
    assert {fate.state for fate in outcome.fates} <= {"succeeded", "failed"}


def test_the_shipped_scenarios_tell_both_stories():
    def run(name):
        return json.loads(CliRunner().invoke(simulate, [str(SCENARIOS / name), "--json"]).stdout)

    bad_node, bad_queue = run("bad-node.yaml"), run("bad-queue.yaml")
    first = next(one for one in bad_node["health_changes"] if one["health"] == "quarantined")
    assert first["reason"].startswith("10 jobs in a row failed") and first["node"] == "n1"
    assert bad_node["health_changes"][-1]["reason"] == "a probe has worked there"
    assert (bad_node["quarantines"], bad_queue["quarantines"]) == (1, 0)


def test_blame_falls_on_the_side_that_fails():
    world = Fleet().until_out()
    assert [one.success < 0.2 for one in world.nodes().values()] == [True, False, False]
    assert world.status().queues[0].success > 0.8

    world = Fleet(bad=("n1", "n2", "n3"))
    world.submit(array=60)
    world.tick(12)
    assert world.status().queues[0].success < 0.1 and not world.health()
    assert min(one.success for one in world.nodes().values()) > 0.95


@pytest.mark.parametrize("cause", [model.CAUSE_TIME_LIMIT, model.CAUSE_OUT_OF_MEMORY])
def test_what_a_job_brings_on_itself_counts_for_nothing(cause):
    world = Fleet(slots=12)
    world.submit(array=12)
    world.finish(*world.placed(), exit_code=137, cause=cause)
    assert not world.health() and world.nodes()["n1"].success == 0.99


def test_a_node_is_probed_by_one_job_at_growing_intervals_and_released_by_one_that_works():
    world = Fleet(quarantine="{probe-after: 10s}").until_out()
    assert "In quarantine for failing every job: n1." in world.status().alerts[0]
    before = world.failures
    assert world.tick(9).on("n1") == []
    assert len(world.tick(1).on("n1")) == 1 and world.health() == {"n1": "probing"}
    assert world.tick(20).failures == before + 1 and world.health() == {"n1": "quarantined"}
    world.bad.clear()
    assert len(world.tick(5).on("n1")) == 1
    world.jump(15)
    assert len(world.on("n1")) == 2 and not world.health() and not world.status().alerts


def test_a_gang_is_not_used_as_a_probe():
    world = Fleet().until_out()
    world.cancel("1-1000")
    world.finish(*world.placed())
    world.jump(300)
    gang = world.submit(members=2, cpu=2)
    assert {world.node_of(gang), world.node_of(gang + 1)} == {"n2", "n3"}
    assert world.node_of(world.submit()) == "n1"


@pytest.mark.parametrize("how", ["replay", "snapshot"])
@pytest.mark.parametrize("seconds", [4, 6, 200])
def test_estimates_and_every_stage_survive_a_restart(how, seconds):
    world = Fleet().until_out(seconds)
    assert world.health()
    before, captured = world.nodes(), snapshot.capture(world.state)
    if how == "replay":
        world.restart()
    else:
        world.leader = Leader(snapshot.restore(b"".join(captured)))
    assert snapshot.capture(world.state) == captured
    assert world.nodes() == before
    assert world.until_out().health() == {"n1": "quarantined"} and world.failures <= 10


def test_an_operator_releases_a_node_and_why_says_so():
    world = Fleet().until_out()
    world.cancel("1-1000")
    world.finish(*world.placed())
    waiting = world.submit_all(*[a_job(cpu=2)] * 3)[-1]
    why = world.send(explain_job=api.ExplainJobRequest(job=str(waiting))).why
    assert ("in quarantine", 1) in [(one.cause, one.nodes) for one in why.ruled_out]
    assert "release node n1 from quarantine (its next probe is in 5m)" in why.remedy
    with pytest.raises(NotFound):
        world.send(release_nodes=ReleaseNodesRequest(nodes=["n1", "n9"]))
    assert world.send(release_nodes=ReleaseNodesRequest(nodes=["n1", "n2"])).released.released == ["n1"]
    assert world.node_of(waiting) == "n1"


def test_a_backlog_is_kept_off_a_suspect_while_other_users_may_use_it():
    world = Fleet()
    last = world.submit(array=50) + 49
    world.tick(10)
    assert world.failures <= 6 and world.health() == {"n1": "suspect"}
    assert "on a node other than n1, where jobs have kept failing" in world.why(last)
    world.bad.clear()
    world.finish(other := world.submit("bo"))
    world.jump(1)
    assert world.node_of(other) == "n1" and len(world.on("n1")) == 2


def test_only_a_share_of_a_pool_is_out_at_once():
    world = Fleet(nodes=10, bad=("n1", "n2", "n3"), quarantine="{share: 0.2}").until_out()
    for _ in range(20):
        world.finish(*(job for job in world.placed() if world.node_of(job) not in world.bad))
        world.tick()
    assert world.health().keys() == world.bad and [*world.health().values()].count("quarantined") == 2
    world.send(cordon=api.CordonRequest(nodes=["n9", "n10"], cordon=model.CORDON_CLOSED))
    world.jump(1)
    assert [*world.health().values()].count("quarantined") == 1


def test_the_only_node_is_never_taken_out():
    world = Fleet(nodes=1).eat_everyones_jobs().tick(30)
    assert world.failures == 64 and not any(change.reason for change in world.events("health_changed"))


def test_a_policy_can_turn_it_off():
    world = Fleet().until_out()
    world.set_policy(a_policy("allocate", "{name: quarantine, arguments: {enabled: false}}"))
    before = world.failures
    assert not world.tick(20).health() and world.failures >= before + 38
    with pytest.raises(InvalidInput, match="share"):
        Fleet(quarantine="{share: 10}")

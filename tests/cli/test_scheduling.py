"""Classes, gangs and queues on a real host with 8 CPUs and 2 GPUs."""

import pytest

from moorage import Client, Gang, JobSpec
from tests.metrics.scraping import scrape
from tests.support.waiting import wait_until

RANK = "echo $MOORAGE_RANK of $MOORAGE_WORLD_SIZE, at least $MOORAGE_MIN_WORLD_SIZE"


@pytest.fixture
def client(installation):
    with Client(home=installation.home) as client:
        yield client


def test_a_preempted_job_gets_its_grace_and_run_follows_it_into_the_next_attempt(installation, client, start):
    script = """
        [ $MOORAGE_ATTEMPT = 2 ] && echo resumed && exit
        trap 'echo saved; exit 1' TERM; echo working; sleep 600 & wait
    """
    victim = start("run", "--name", "victim", "--class", "low", "--gpus", 2, "--", "sh", "-c", script)
    assert victim.stdout.readline() == b"working\n"
    claimant = client.submit(JobSpec(["sleep", "600"], gpus=2))
    assert f"preempted: to make room for job {claimant.id}" in victim.stderr.readline().decode()
    assert "queued again" in victim.stderr.readline().decode()
    wait_until(lambda: client.job(claimant).state == "running")
    client.cancel(claimant)
    assert (victim.stdout.read(), victim.wait()) == (b"saved\nresumed\n", 0)

    job = installation.json("job", "victim")
    assert job["spec"]["priority_class"] == "low"
    assert [attempt["reason"] for attempt in job["attempts"]] == [
        f"preempted: to make room for job {claimant.id}",
        "",
    ]
    assert [event.type for event in client.events(claimant)][:3] == ["submitted", "claimed", "leased"]
    address = installation.json("status")["endpoints"]["metrics"].split("/")[2]
    token = installation.json("token")["token"]
    wait_until(lambda: scrape(address, token).get(("moorage_preemptions_total", "default")) == 1)
    wait_until(lambda: scrape(address, token).get(("moorage_action_seconds_total", "preempt")))


def test_members_of_other_shapes_are_further_ranks_of_one_gang(installation):
    script = f"{RANK} with [$CUDA_VISIBLE_DEVICES]"
    flags = "--name", "mixed", "--cpu", 2, "--member", "2:cpu=1,gpus=1", "--start-timeout", "5m"
    lines = sorted(installation.cli("run", *flags, "--", "sh", "-fc", script).stdout.splitlines())
    assert lines == [
        "[0] 0 of 3, at least 3 with []",
        "[1] 1 of 3, at least 3 with [0]",
        "[2] 2 of 3, at least 3 with [1]",
    ]
    gang = installation.json("job", "mixed")
    assert [(one["name"], one["group"], one["rank"]) for one in gang["members"]] == [
        ("mixed", gang["id"], rank) for rank in range(3)
    ]
    assert gang["spec"]["start_timeout_s"] == 300
    assert "cpu 1, gpu 1" in installation.cli("job", "mixed").stdout


def test_a_gang_of_several_commands_is_one_submission_with_one_key_and_time_limit(client):
    gang = Gang([JobSpec(["true"], key="once", time_limit=0.2), JobSpec(["sleep", "600"], nodes=2)])
    before, first, again, after = client.submit_many([JobSpec(["true"]), gang, gang, JobSpec(["true"])])
    assert (first.first, first.count, after.first) == (before.first + 1, 3, before.first + 4)
    assert (again.id, again.duplicate, client.submit(gang).id) == (first.id, True, first.id)
    assert client.wait(first).culprit.cause == "time-limit"


def test_an_elastic_gang_succeeds_without_the_members_that_found_no_room(installation, client):
    flags = "--name", "elastic", "--cpu", 4, "--nodes", 40, "--min-nodes", 2
    done = installation.cli("run", *flags, "--", "sh", "-c", RANK + "; sleep 0.5")
    assert {"[0] 0 of 40, at least 2", "[1] 1 of 40, at least 2"} <= set(done.stdout.splitlines())
    gang = client.job("elastic")
    assert (gang.state, gang.counts["succeeded"] + gang.not_needed) == ("succeeded", 40)
    assert (gang.members[-1].state, gang.members[-1].cause) == ("cancelled", "not-needed")
    assert f"{gang.not_needed} not needed" in installation.cli("wait", "elastic").stdout
    assert installation.cli("why", "elastic").stdout == f"Job {gang.id} succeeded.\n"


def test_a_parents_cap_holds_its_children_and_why_and_report_say_so(installation, client):
    quotas = "--guarantee", "gpu=0.5", "--deserved", "gpu=1", "--cap", "cpu=2E,gpu/h100=4", "--max-running", 1
    lab = installation.json("queue", "create", "lab", *quotas)
    assert lab["cap"]["cpu"] == {"quantity": "2E", "amount": 2 * 10**18}
    assert (lab["guarantee"]["gpu"]["amount"], lab["cap"]["jobs"]["amount"]) == (0.5, 1)
    settings = "--largest-job", "cpu=2", "--class", "preemptible", "--start-rate", 50, "--start-burst", 9
    installation.cli("queue", "create", "eyes", "--parent", "lab", *settings)
    refused = installation.cli("run", "--queue", "eyes", "--cpu", 3, "--", "true", check=False)
    assert (refused.returncode, "at most 2" in refused.stderr) == (2, True)

    first, second = client.submit_many([JobSpec(["sleep", "600"], queue="eyes")] * 2)
    wait_until(lambda: client.job(first).state == "running")
    assert client.job(first).spec.priority_class == "preemptible"
    why = installation.json("why", second.id)
    assert (why["state"], why["place_in_queue"], "lab" in why["reason"]) == ("queued", 1, True)
    assert "1 of 1 in its queue" in installation.cli("why", second.id).stdout
    assert installation.json("report", "--queue", "eyes")["queues"][0]["held_by"] == {why["held_by"]: 1}
    assert "\n  eyes " in installation.cli("report").stdout
    assert "\n  eyes " in installation.cli("queue", "list").stdout
    shown = installation.json("queue", "show", "lab")
    assert (shown["children"], shown["queued"], shown["allocated"]) == (["eyes"], 1, {"cpu": 1})
    assert shown["dominant_share"] == 1 / 8
    assert "50 a second, saving up to 9" in installation.cli("queue", "show", "eyes").stdout

    assert set(installation.json("queue", "update", "lab", "--cap", "jobs=")["cap"]) == {"cpu", "gpu/h100"}
    wait_until(lambda: client.job(second).state == "running")
    assert "unfinished jobs" in installation.cli("queue", "delete", "eyes").stdout
    assert installation.json("queue", "show", "eyes")["state"] == "removed"
    client.cancel(first, second)


def test_a_cordoned_queue_starts_nothing_and_a_draining_one_takes_nothing(installation, client):
    client.create_queue("night")
    assert "starts no jobs" in installation.cli("queue", "cordon", "night").stdout
    held = client.submit(JobSpec(["true"], queue="night"))
    assert "cordoned" in client.why(held).reason
    installation.cli("queue", "drain", "night")
    assert "draining" in installation.cli("run", "--queue", "night", "--", "true", check=False).stderr
    assert installation.json("queue", "uncordon", "night")["state"] == "draining"
    assert client.wait(held).ok
    assert installation.json("queue", "open", "night")["state"] == "open"


def test_a_wait_that_begins_after_the_end_still_says_why_the_job_could_not_start(client):
    job = client.run(JobSpec(["no-such-program"]))
    assert "no-such-program" in client.wait(job).culprit.reason


def test_status_shows_the_policy_in_force(installation, client):
    source = client.policy().source + "\n# Reviewed.\n"
    assert not client.apply_policy(source, dry_run=True).changed
    assert client.apply_policy(source, origin="reviewed.yaml").revision == 1
    assert (client.policy().source, client.policy().origin) == (source, "reviewed.yaml")
    assert "revision 1" in installation.cli("status").stdout
    assert [event.reason for event in client.events() if event.type == "policy-applied"] == [
        "revision 1, from reviewed.yaml"
    ]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["run", "--member", "cpu=4", "--", "true"], "3:cpu=4,gpus=1"),
        (["run", "--class", "gold", "--", "true"], "preemptible"),
        (["queue", "create", "bad", "--cap", "gpu"], "gpu=8"),
        (["queue", "update", "default"], "--weight"),
        (["queue", "show", "nowhere"], "queue list"),
        (["node", "drain", "nowhere"], "node list"),
    ],
)
def test_bad_input_names_a_remedy(installation, arguments, remedy):
    done = installation.cli(*arguments, check=False)
    assert (done.returncode, remedy in done.stderr) == (2, True), done.stderr

"""Sweeps, dependencies, retries and gang rules on one real installation."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moorage import Client, JobSpec, NotFound
from moorage_core import limits
from tests.support.waiting import wait_until
from tests.system.inside import tracebacks

FAILS_ONCE = ["sh", "-c", "[ $MOORAGE_ATTEMPT != 1 ]"]


@pytest.fixture
def client(installation) -> Iterator[Client]:
    with Client(home=installation.home) as client:
        yield client
    assert not tracebacks(installation)


def awaiting(file: Path) -> str:
    return f"until [ -e {file} ]; do sleep 0.02; done"


def test_a_sweep_stops_at_its_failure_limit_and_only_the_rest_is_retried(installation, client):
    script = '[ {n} = 007 ] || [ $MOORAGE_ATTEMPT = 2 ] || [ {n} != 008 ] && echo "$0"'
    flags = ["--name", "limited", "--grid", "n=007..010", "--grid", 'text="a; b"']
    done = installation.cli(
        "sweep", *flags, "--max-running", 1, "--max-failures", 1, "sh", "-c", script, "{text}", check=False
    )
    assert done.returncode == 1
    assert "(n=008 text='a; b') failed: exited with code 1" in done.stderr
    assert "4 jobs: 1 succeeded, 1 failed, 2 cancelled" in done.stderr

    assert installation.json("retry", "limited", "--failed", "--time", "1h") == {"changed": 3, "unchanged": 1}
    assert client.wait("limited").ok
    tasks = client.job("limited").members
    assert [(task.attempt, task.time_limit_s) for task in tasks] == [
        (1, None),
        (2, 3600),
        (1, 3600),
        (1, 3600),
    ]
    assert b"".join(client.logs("limited", rank=1)) == b"a; b\n"


def test_ctrl_c_cancels_a_sweep(installation, client):
    command = [*installation.command, "sweep", "--set", "interrupted", "--grid", "n=1..20", "sleep", "60"]
    with subprocess.Popen(command, env=installation.env, stderr=subprocess.PIPE) as sweep:
        wait_until(lambda: client.jobs(job_set="interrupted", states=["running"]))
        sweep.send_signal(signal.SIGINT)
        assert b"20 cancelled" in sweep.communicate()[1]
    assert sweep.returncode == 130


def test_dependants_follow_their_conditions_and_name_what_stopped_them(installation, client):
    parent = JobSpec(FAILS_ONCE, name="parent", hold=True)
    specs = [JobSpec(["true"], **{field: parent}) for field in ("after_ok", "after_any", "after_failure")]
    *dependants, first = client.submit_many([*specs, parent])
    heard = []
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(client.wait, *dependants, on_progress=heard.append)
        wait_until(lambda: heard)
        installation.cli("release", "parent")
        [outcome] = waiting.result().unsuccessful
    assert (outcome.job, outcome.cause) == (dependants[0].first, "dependency")
    assert f"job {first.id} failed" in outcome.reason
    assert client.job(dependants[0]).spec.after_ok == ("parent",)
    # Watched live, looked up afterwards, and read in the log.
    assert client.wait(dependants[0]).unsuccessful == (outcome,)
    assert list(client.events(dependants[0]))[-1].reason == outcome.reason

    client.retry(first, dependants[0])
    assert client.wait(first, *dependants).ok


def test_held_jobs_change_priority_and_a_waiter_sees_a_retry_through(installation, client):
    failed, held = client.submit_many(
        [JobSpec(FAILS_ONCE, job_set="changing"), JobSpec(["true"], job_set="changing", hold=True)]
    )
    client.wait(failed)
    assert installation.json("reprioritize", "--set", "changing", "--priority", 5)["changed"] == 1
    assert installation.json("hold", held.id) == {"changed": 0, "unchanged": 1}
    heard = []
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(client.wait, job_set="changing", on_progress=heard.append)
        watching = client.events(job_set="changing", until_idle=True)
        seen = [next(watching)]
        wait_until(lambda: heard)
        client.retry(job_set="changing")
        client.wait(failed)
        client.release(job_set="changing")
        assert (heard[0].failed, waiting.result().succeeded) == (1, 2)
        seen += watching
    stories = [" ".join(event.type for event in seen if event.job == one.first) for one in (failed, held)]
    assert re.fullmatch("submitted leased.* failed reopened leased.* succeeded", stories[0])
    assert re.fullmatch("submitted amended released leased.* succeeded", stories[1])
    assert client.job(held).priority == 5


def test_retries_apply_only_to_the_causes_that_are_named(installation):
    script = "echo try $MOORAGE_ATTEMPT; exit $((MOORAGE_ATTEMPT + 74))"
    flags = ["--retries", 5, "--retry-on", "oom,75", "--backoff", 0]
    done = installation.cli("run", *flags, "sh", "-c", script, check=False)
    assert (done.returncode, done.stdout) == (76, "try 1\ntry 2\n")


def test_run_follows_a_member_that_had_succeeded_into_its_gangs_restart(installation, client, tmp_path):
    script = f"""echo attempt $MOORAGE_ATTEMPT
        if [ $MOORAGE_RANK$MOORAGE_ATTEMPT = 11 ]; then {awaiting(tmp_path / "fail")}; exit 1; fi"""
    flags = ["--set", "restarts", "--nodes", 2, "--on-member-failure", "restart", "--backoff", 0]
    with ThreadPoolExecutor() as threads:
        running = threads.submit(installation.cli, "run", *flags, "sh", "-c", script)
        wait_until(lambda: client.jobs(job_set="restarts", states=["succeeded"]))
        (tmp_path / "fail").touch()
    lines = sorted(running.result().stdout.splitlines())
    assert lines == [f"[{rank}] attempt {attempt}" for rank in (0, 1) for attempt in (1, 2)]


def test_a_mixed_gang_from_stdin_is_complete_when_its_chief_is(installation):
    file = "on-rank0-success: complete\nmembers:\n- command: 'true'\n- {command: sleep 60, nodes: 2}\n"
    result = json.loads(installation.cli("submit", "-", "--wait", "--json", input=file).stdout)
    assert (result["jobs"][0]["count"], result["succeeded"], result["not_needed"]) == (3, 1, 2)


def test_a_pipeline_succeeds_without_its_jobs_for_a_failure(installation):
    file = (
        "defaults: {command: 'true'}\njobs: {work: , alert: {after-failure: work}, page: {after-ok: alert}}"
    )
    assert "1 succeeded, 2 cancelled" in installation.cli("submit", "-", "--wait", input=file).stderr


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("after-ok: prepp", "line 5: after-ok: there is no job 'prepp', .* Did you mean 'prep'"),
        ("after-any: 99999999", "line 5: after-any: there is no job '99999999'"),
        ("memory: 12XB", "line 5: memory: '12XB' is not a quantity"),
        ("queue: nowhere", "line 5: queue: .*'nowhere'"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_what_only_the_installation_can_refuse_gets_its_line_too(installation, client, fault, words, flags):
    before = client.jobs(limit=1)
    file = f"jobs:\n  prep: {{command: 'true'}}\n  train:\n    command: 'true'\n    {fault}\n"
    done = installation.cli("submit", "-", *flags, input=file, check=False)
    assert (done.returncode, client.jobs(limit=1)) == (2, before)
    assert re.search(words, done.stderr), done.stderr


def test_a_pipeline_that_spans_requests_is_linked_and_stored_whole_or_not_at_all(client):
    root = JobSpec(["true"], hold=True)
    middle = [JobSpec(["true"], after_ok=root) for _ in range(limits.SPECS_PER_REQUEST)]
    last = JobSpec(["true"], after_ok=middle, after_any="no-such-job")
    before = client.jobs(limit=1)
    with pytest.raises(NotFound, match=r"^specs\[0\]\.after: .*'no-such-job'"):
        client.submit_many([last, *middle, root])
    assert client.jobs(limit=1) == before

    last.after_any = ()
    submissions = client.submit_many([last, *middle, root])
    client.cancel(submissions[-1])
    assert client.wait(*submissions).cancelled == len(submissions)
    assert client.job(submissions[0]).cause == "dependency"


def test_a_pipeline_outlives_its_control_plane_between_two_stages(installation, client, tmp_path):
    story = tmp_path / "story"
    client.create_queue("a")
    (tmp_path / "pipeline.yaml").write_text(f"""
        defaults: {{queue: a, set: stages}}
        jobs:
          score: {{command: [sh, -c, 'echo score >> {story}'], after-ok: train}}
          train: {{command: [sh, -c, 'echo train >> {story}'], after-ok: prep}}
          prep: {{command: [sh, -c, '{awaiting(tmp_path / "go")}; echo prep >> {story}']}}
    """)
    installation.cli("submit", tmp_path / "pipeline.yaml")
    # Otherwise train would be placed in the very commit that stores prep's success.
    client.cordon_queue("a")
    (tmp_path / "go").touch()
    assert client.wait("prep").ok

    killed = {name: installation.pid(name) for name in ("scheduler", "api", "executor-api", "nats")}
    for pid in killed.values():
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: all(installation.pids().get(name, pid) != pid for name, pid in killed.items()))
    client.uncordon_queue("a")
    assert client.wait(job_set="stages").ok
    assert story.read_text().split() == ["prep", "train", "score"]
    assert [job.attempt for job in client.jobs(job_set="stages")] == [1, 1, 1]

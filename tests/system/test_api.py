"""Events, cancels and refusals, on one running installation."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorage import JobSpec
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound
from moorage_platform.bus import SPECS
from tests.system.inside import (
    ask_nats,
    checked_log,
    environment_of,
    kill_and_await_restart,
    paused,
    tracebacks,
)


def successes(events):
    return [event.job for event in events if event.type == "succeeded"]


def test_waiting_on_a_job_set_that_was_once_idle(client, workload):
    first = workload.submit(job_set="idle")
    client.wait(first)
    second = workload.start_held(job_set="idle")
    watch, seen = client.events(job_set="idle", until_idle=True), []
    while not (seen and (seen[-1].job, seen[-1].type) == (second, "running")):
        seen.append(next(watch))
    assert successes(seen) == [first]
    workload.release()
    seen += watch
    assert successes(seen) == [first, second]
    assert list(client.events(job_set="idle", until_idle=True)) == seen


def test_a_watcher_resumes_from_its_last_id_after_delivery_fails(installation, client, workload):
    jobs = [workload.start_held(job_set="resumed") for _ in range(3)]
    seen = list(client.events(job_set="resumed"))
    watch = client.events(job_set="resumed", start=seen[1].id, until_idle=True)
    seen[2:] = [next(watch)]
    with paused(installation.pid("nats")):
        workload.release()
        kill_and_await_restart(installation, "api")
    seen += watch
    assert sorted(successes(seen)) == jobs
    ids = [tuple(map(int, event.id.split("."))) for event in seen]
    assert ids == sorted(set(ids))
    assert list(client.events(job_set="resumed")) == seen
    assert [job.state for job in client.jobs(job_set="resumed")] == ["succeeded"] * 3
    assert not any(client.status().allocated.values())


@pytest.mark.parametrize("name", ["executor", "api"])
def test_following_output_through_a_restart_gives_each_byte_once(installation, client, workload, name):
    output = client.logs(workload.start_held("echo before", "echo after"), follow=True)
    assert next(output) == b"before\n"
    kill_and_await_restart(installation, name)
    workload.release()
    assert b"".join(output) == b"after\n"
    workload.check_each_ran_once()


def test_a_read_of_output_that_a_dying_executor_api_swallows_is_repeated(installation, client, workload):
    client.wait(job := workload.submit("echo said"))
    with ThreadPoolExecutor(1) as thread, paused(installation.pid("executor-api")):
        output = thread.submit(b"".join, client.logs(job))
        time.sleep(0.5)  # For the request to get there.
        kill_and_await_restart(installation, "executor-api")
        assert output.result() == b"said\n"


@pytest.mark.parametrize("behind", ["executor-api", "executor"])
def test_a_cancel_that_overtakes_the_lease_ends_the_job_once(installation, client, workload, behind):
    with paused(installation.pid(behind)):
        doomed = workload.submit("sleep 600", gpus=2)
        waiting = workload.submit(gpus=2)
        assert client.cancel(doomed).stopping == 1
        assert [job.state for job in client.jobs(doomed, waiting)] == ["queued", "leased"]
    assert client.wait(waiting, timeout=60).ok
    assert [event.type for event in client.events(doomed)][-2:] in (
        ["stopping", "cancelled"],
        ["running", "cancelled"],
    )
    assert not checked_log(installation).unfinished


def test_many_submits_of_one_key_at_once_make_one_job(client):
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(client.submit, [JobSpec(["true"], key="only")] * 16))
    assert len({answer.first for answer in answers}) == 1
    assert sum(not answer.duplicate for answer in answers) == 1


def test_a_refused_submit_stores_nothing(installation, client):
    def stored():
        specs = ask_nats(environment_of(installation, "api"), lambda bus: bus.stream_state(SPECS))
        return specs.messages, len(checked_log(installation).jobs)

    # The api remembers this queue, so only the scheduler can refuse it.
    client.create_queue("gone")
    client.run(JobSpec(["true"], queue="gone"))
    client.delete_queue("gone")
    before = stored()
    for bad, refusal in (
        (JobSpec(["true"], queue="gone"), NotFound),
        (JobSpec(["true"], queue="never"), NotFound),
        (JobSpec(["true"], gpus=1.5), InvalidInput),
        (JobSpec(["true", "x" * 200_000]), LimitExceeded),
    ):
        with pytest.raises(refusal):
            client.submit_many([JobSpec(["true"]), bad])
        assert stored() == before
    assert not tracebacks(installation)

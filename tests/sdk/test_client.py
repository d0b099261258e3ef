"""The SDK against a real installation."""

import asyncio
import multiprocessing
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from moorage import (
    AlreadyExists,
    AsyncClient,
    Client,
    InvalidInput,
    JobSpec,
    MoorageError,
    NotFound,
    Unauthenticated,
    WaitTimeout,
)
from moorage_core import limits
from moorage_platform.home import Home
from tests.support.waiting import wait_until


def shell(script: str, **fields) -> JobSpec:
    return JobSpec(["sh", "-c", script], **fields)


def unplaceable(**fields) -> JobSpec:
    return JobSpec(["true"], cpu=1000, **fields)


def test_run_returns_the_job_as_it_ended(client, tmp_path):
    spec = shell(
        "echo $GREETING $PWD; echo oops >&2; exit 3", env={"GREETING": "hi"}, working_directory=tmp_path
    )
    job = client.run(spec)
    assert (job.state, job.exit_code, job.cause) == ("failed", 3, "exited")
    assert job.spec.command == tuple(spec.command)
    assert [attempt.exit_code for attempt in job.attempts] == [3]
    assert job.submitted_at <= job.ended_at
    assert b"".join(client.logs(job)) == f"hi {tmp_path}\n".encode()
    assert b"".join(client.logs(job.id, stderr=True)) == b"oops\n"


def test_a_key_answers_with_the_earlier_jobs(client):
    first = client.submit(JobSpec(["true"], key="once", array=range(3)))
    again = client.submit(JobSpec(["false"], key="once"))
    assert (first.duplicate, again.duplicate) == (False, True)
    assert again.id == first.id == f"{first.first}-{first.first + 2}"


def test_wait_reports_progress_to_a_callback_that_may_use_the_client(client):
    submissions = client.submit_many(shell(f"exit {code}", job_set="codes") for code in (0, 0, 4))
    seen = []
    progress = client.wait(job_set="codes", on_progress=lambda now: seen.append((now, client.queues())))
    assert (progress.total, progress.succeeded, progress.ok) == (3, 2, False)
    assert [(end.job, end.exit_code) for end in progress.unsuccessful] == [(submissions[2].first, 4)]
    assert seen[-1][0] == progress == client.wait(*submissions, timeout=0)


def test_a_job_that_cannot_start_times_out_says_why_and_can_be_cancelled(client):
    waiting = client.submit(unplaceable(name="huge"))
    with pytest.raises(WaitTimeout) as timeout:
        client.wait(waiting, timeout=0.05)
    assert (timeout.value.progress.total, timeout.value.progress.ended) == (1, 0)
    assert "cpu" in client.why("huge").reason.lower()
    assert client.cancel("huge").cancelled == 1
    assert client.wait(waiting).cancelled == 1


def test_no_jobs_means_none_and_not_all(client):
    waiting = client.submit(unplaceable())
    assert client.submit_many([]) == []
    assert client.wait().total == client.cancel().cancelled == 0
    assert client.cancel(waiting).cancelled == 1


def test_a_long_batch_is_split_and_listed_whole(client):
    count = limits.SPECS_PER_REQUEST + 5
    submissions = client.submit_many(unplaceable(job_set="long", name=f"n{index}") for index in range(count))
    listed = client.jobs(job_set="long", states=["queued"])
    assert [(job.id, job.name) for job in reversed(listed)] == [
        (submission.first, f"n{index}") for index, submission in enumerate(submissions)
    ]
    assert client.jobs(job_set="long", limit=3) == listed[:3]
    assert client.cancel(*submissions).cancelled == count


@pytest.mark.parametrize("good_specs", [2, 3, 5])
def test_one_bad_spec_in_any_part_stores_nothing(client, good_specs):
    halves = [unplaceable(job_set="refused", array=range(limits.JOBS_PER_REQUEST // 2))] * good_specs
    with pytest.raises(InvalidInput, match=rf"^specs\[{good_specs}\]\.resources\.memory: "):
        client.submit_many([*halves, JobSpec(["true"], memory="12XB")])
    assert client.jobs(job_set="refused") == []


def test_the_schedulers_refusal_of_a_later_part_names_the_jobs_to_cancel(client, monkeypatch):
    monkeypatch.setattr(limits, "SPECS_PER_REQUEST", 3)
    with pytest.raises(MoorageError, match=r"^specs\[4\]\.priority_class: ") as refusal:
        client.submit_many([*[unplaceable(job_set="part")] * 4, JobSpec(["true"], priority_class="none")])
    assert refusal.type is MoorageError
    [stored] = re.findall(r"(?s)stored 3 jobs.*The rest were not.*`moorage cancel (.+)`", str(refusal.value))
    assert client.cancel(stored).cancelled == len(client.jobs(job_set="part")) == 3


def test_a_gang_is_summed_up_by_the_member_that_failed(client):
    gang = client.run(shell('[ "$MOORAGE_RANK" = 1 ] && exit 9; sleep 60', nodes=3))
    assert (gang.state, gang.exit_code, gang.size) == ("failed", 9, 3)
    assert [member.rank for member in gang.members] == [0, 1, 2]
    assert str(gang.members[1].id) in gang.reason


def test_a_huge_array_is_counted_in_full_but_listed_in_part(client):
    array = client.submit(JobSpec(["sleep", "60"], cpu=4, array=range(100_000), name="wide"))
    wait_until(lambda: len(client.jobs(array, states="running")) == 2)
    group = client.job("wide")
    assert (group.id, group.state, group.size) == (array.id, "running", 100_000)
    assert (group.counts["running"], group.counts["queued"]) == (2, 99_998)
    assert [member.id for member in group.members] == list(array.jobs[:100])
    client.cancel(array)
    assert client.wait(array).cancelled == client.job(array).counts["cancelled"] == 100_000


def test_events_go_on_after_any_id(client):
    client.submit(JobSpec(["true"], job_set="told", array=range(3)))
    events = list(client.events(job_set="told", until_idle=True))
    assert sum(event.type == "succeeded" for event in events) == 3
    for seen, event in enumerate(events, 1):
        assert list(client.events(job_set="told", start=event.id)) == events[seen:]


def test_queues_are_created_changed_and_deleted(client):
    assert client.create_queue("vision").weight == 1
    with pytest.raises(AlreadyExists):
        client.create_queue("vision")
    assert client.update_queue("vision", weight=2.5).weight == 2.5
    assert {queue.name: queue.weight for queue in client.queues()} == {"default": 1, "vision": 2.5}
    client.delete_queue("vision")
    with pytest.raises((NotFound, InvalidInput), match="queue"):
        client.submit(JobSpec(["true"], queue="vision"))


def test_status_counts_in_cpus_gpus_and_bytes(client):
    assert client.status().capacity == {"cpu": 8, "gpu": 2, "memory": 8 * 2**30}


def test_bad_arguments_are_refused_by_name(client):
    with pytest.raises(NotFound):
        client.job(10**12)
    with pytest.raises(InvalidInput, match=r"^job: .*spread a list"):
        client.wait([1, 2])
    with pytest.raises(InvalidInput, match=r"^states: 'done'"):
        client.jobs(states=["done"])
    with pytest.raises(InvalidInput, match=r"^rank: "):
        next(client.logs(1, rank=-1))
    with pytest.raises(InvalidInput, match=r"^weight: "):
        client.create_queue("odd", weight=float("nan"))


def test_an_address_needs_the_right_token(installation):
    home = Home(installation.home)
    with Client(home.endpoints()["grpc"], home.token("api")) as client:
        assert client.status().user
    with pytest.raises(MoorageError, match="closed"):
        client.status()
    with Client(home.endpoints()["grpc"], "not-the-token-at-all") as client, pytest.raises(Unauthenticated):
        client.status()


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(8) as threads:
        jobs = list(threads.map(lambda code: client.run(shell(f"exit {code}")), range(16)))
    assert [job.exit_code for job in jobs] == list(range(16))


def test_the_sync_client_works_where_a_loop_is_running(client):
    async def notebook_cell():
        return client.run(JobSpec(["true"]))

    assert asyncio.run(notebook_cell()).state == "succeeded"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_and_its_parent_both_go_on(client):
    client.status()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: client.submit(JobSpec(["true"], name="from-child"))
    )
    child.start()
    child.join()
    assert client.wait("from-child").ok


def test_an_unread_stream_does_not_stall_other_calls(client):
    size = 24 * limits.MIB
    job = client.run(JobSpec(["head", "-c", str(size), "/dev/zero"]))
    paused = client.logs(job)
    first = next(paused)
    assert sum(map(len, client.logs(job))) == size
    assert len(first) + sum(map(len, paused)) == size


@pytest.mark.anyio
async def test_hundreds_of_waits_leave_room_for_the_cancel_that_ends_them(installation):
    async with AsyncClient(home=installation.home) as client:
        array = await client.submit(unplaceable(array=range(150)))
        heard = asyncio.Semaphore(0)
        waits = asyncio.gather(
            *(client.wait(job, on_progress=lambda _: heard.release()) for job in array.jobs)
        )
        for _ in array.jobs:
            await heard.acquire()
        await client.cancel(array)
        assert [progress.cancelled for progress in await waits] == [1] * 150


def test_the_manuals_examples_run(installation):
    manual = (Path(__file__).parents[2] / "docs" / "sdk.md").read_text()
    outputs = [
        subprocess.check_output([sys.executable, "-c", example], env=installation.env, text=True)
        for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    ]
    assert outputs == ["succeeded b'hello\\n'\n20 of 20\n", "rank 1\n", "True\n"]


def test_ctrl_c_ends_a_wait_whichever_thread_the_signal_reaches(client):
    stuck = client.submit(JobSpec(["true"], hold=True))

    def interrupt_this_thread(_):
        time.sleep(0.05)  # Not needed to pass: it lets the main thread fall asleep first.
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        client.wait(stuck, on_progress=interrupt_this_thread)
    client.cancel(stuck)

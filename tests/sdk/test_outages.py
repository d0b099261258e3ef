"""Restarts show as a pause: never as a gap, a repeat or a second job."""

import asyncio
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest

from moorage import AsyncClient, Client, JobSpec, Unavailable, WaitTimeout, connection
from moorage_platform.home import Home, api_target
from tests.support.waiting import wait_until


@asynccontextmanager
async def lossy_link(target, swallow_replies: asyncio.Event, restore: asyncio.Event):
    """A relay to the api that can lose the replies on a connection, and then the connection."""

    async def relay(reader, writer):
        api_reader, api_writer = await asyncio.open_connection(target.host, target.port)

        async def copy(source, sink, lossy):
            while data := await source.read(1 << 16):
                if not (lossy and swallow_replies.is_set()):
                    sink.write(data)

        ends = [copy(reader, api_writer, False), copy(api_reader, writer, True)]
        tasks = [asyncio.create_task(end) for end in (ends if restore.is_set() else [*ends, restore.wait()])]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            swallow_replies.clear()
            for task in tasks:
                task.cancel()
            writer.close()
            api_writer.close()

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.mark.anyio
async def test_a_submit_whose_reply_is_lost_makes_one_job(installation):
    target, swallow_replies, restore = (
        api_target(home=Home(installation.home)),
        asyncio.Event(),
        asyncio.Event(),
    )
    async with (
        lossy_link(target, swallow_replies, restore) as address,
        AsyncClient(address, target.token) as client,
        AsyncClient(home=installation.home) as witness,
    ):
        await client.status()
        swallow_replies.set()
        submitting = asyncio.create_task(client.submit(JobSpec(["true"], job_set="lost-reply")))
        while not await witness.jobs(job_set="lost-reply"):
            await asyncio.sleep(0.02)
        assert not submitting.done()
        restore.set()
        submission = await submitting
        assert [job.id for job in await witness.jobs(job_set="lost-reply")] == [submission.first]


@pytest.mark.anyio
async def test_a_timeout_still_fires_after_a_reconnect(installation):
    target, restore = api_target(home=Home(installation.home)), asyncio.Event()
    async with (
        lossy_link(target, asyncio.Event(), restore) as address,
        AsyncClient(address, target.token) as client,
    ):
        waiting = await client.submit(JobSpec(["true"], cpu=1000))
        with pytest.raises(WaitTimeout):
            await client.wait(waiting, timeout=1, on_progress=lambda _: restore.set())
        assert asyncio.current_task().cancelling() == 0


def test_output_events_and_waits_resume_after_the_api_is_killed(installation, client, tmp_path):
    script = "seq 1 500; until [ -e go ]; do sleep 0.05; done; seq 501 1000"
    jobs = client.submit(
        JobSpec(["sh", "-c", script], working_directory=tmp_path, job_set="s", array=range(3))
    )
    chunks, watcher = client.logs(jobs, follow=True), client.events(job_set="s", until_idle=True)
    output, events = next(chunks), [next(watcher)]
    with ThreadPoolExecutor() as thread:
        heard = []
        waiting = thread.submit(client.wait, jobs, on_progress=heard.append)
        wait_until(lambda: heard)
        os.kill(installation.pid("api"), signal.SIGKILL)
        (tmp_path / "go").touch()
        assert waiting.result().succeeded == 3

    assert (output + b"".join(chunks)).split() == [b"%d" % number for number in range(1, 1001)]
    events += watcher
    assert sorted(event.job for event in events if event.type == "succeeded") == list(jobs.jobs)
    assert events == list(client.events(job_set="s"))


def test_a_client_follows_its_home_to_a_new_address(new_installation):
    installation = new_installation().up("--no-executor")
    notices = []
    with Client(home=installation.home, on_outage=notices.append) as client, ThreadPoolExecutor() as thread:
        first = client.submit(JobSpec(["true"]))
        old = api_target(home=Home(installation.home))
        installation.down()
        submitting = thread.submit(client.submit, JobSpec(["true"]))
        wait_until(lambda: notices)
        with socket.create_server((old.host, old.port)):
            installation.up("--no-executor")
            assert submitting.result().first == first.first + 1


def test_a_home_that_is_not_up_says_how_to_start_it(tmp_path):
    with Client(home=tmp_path) as client, pytest.raises(Unavailable, match="moorage up"):
        client.wait(1)


@pytest.mark.parametrize("listening", [False, True])
def test_even_a_follower_gives_up_on_an_address_that_never_answered(monkeypatch, listening):
    monkeypatch.setattr(connection, "FIRST_CONTACT_SECONDS", 0.6)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with Client(address, "any-token") as client, pytest.raises(Unavailable, match=address):
            next(client.events(follow=True))

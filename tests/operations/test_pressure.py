"""Pauses, limits for one user, and what happens to those who send too much or read too little."""

import anyio
import pytest
import zstandard

from moorage_api import tail
from moorage_api.access_copy import AccessCopy
from moorage_core import limits, snapshot
from moorage_core.errors import LimitExceeded, Unavailable
from moorage_core.policy.shipped import shipped
from moorage_core.state import State
from moorage_platform.allowance import Allowances, Call
from moorage_platform.unpacked_size import check_unpacked_size
from moorage_scheduler import capturing, forking
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.world import World


def test_nothing_starts_during_a_pause_which_outlasts_the_leader():
    world = World().add_nodes()
    running = world.submit()
    assert world.send(pause=api.PauseRequest(paused=True, reason="new switches")).paused.changed
    waiting = world.submit()
    world.restart()
    world.finish(running)
    assert world.states_of(running, waiting) == ["succeeded", "queued"]
    assert world.why(waiting) == "scheduling is paused (new switches)"
    assert snapshot.restore(b"".join(snapshot.capture(world.state))).pause.paused
    world.send(pause=api.PauseRequest())
    assert world.state_of(waiting) == "leased"


def test_one_user_is_held_to_the_policys_number_of_unfinished_jobs():
    world = World().set_policy(shipped("default") + "limits: {unfinished-jobs-per-user: 4}")
    first = world.submit(key="known")
    world.submit(array=3)
    with pytest.raises(LimitExceeded, match="You have 4 unfinished jobs"):
        world.submit()
    world.submit(key="known")
    world.submit(user="bob", array=4)
    world.cancel(first)
    world.submit()
    assert world.state.unfinished_jobs() == 8


def test_finished_jobs_are_forgotten_after_the_time_that_is_set():
    world = World()
    world.cancel(world.submit())
    for world.now, remembered in ((50, 1), (90, 0)):
        world.send(tidy=commands.Tidy(finished_us=70_000_000))
        assert world.state.jobs.size == remembered


def test_one_users_large_requests_keep_out_neither_others_nor_small_ones(monkeypatch):
    monkeypatch.setattr(limits, "CALLS_PER_USER", 2)
    port = Allowances()
    with (
        Call(port, "ada", True) as first,
        Call(port, "ada", True) as second,
        Call(port, "bob", True) as other,
    ):
        first.hold(limits.REQUEST_BYTES_PER_USER)
        with pytest.raises(Unavailable, match="in progress"):
            second.hold(limits.MIB)
        second.hold(100)
        other.hold(limits.MIB)
        with pytest.raises(Unavailable, match="calls open"), Call(port, "ada", True):
            pass
    assert not (port.calls or port.request_bytes or port.all_request_bytes or port.brief_calls)


def test_a_request_that_would_swell_is_refused_and_a_large_honest_one_is_not():
    spec = model.JobSpec(command=["b" * 60, "rzj"], env={f"b{n}": "r" * 8 for n in range(16)})
    honest = api.SubmitRequest(specs=[spec] * limits.SPECS_PER_REQUEST).SerializeToString()
    for data in (honest, honest[:-1], b"\xfa" * limits.MIB):
        check_unpacked_size(data, api.SubmitRequest.DESCRIPTOR)
    swelling = api.SubmitRequest(specs=[model.JobSpec()]).SerializeToString() * limits.MIB
    with pytest.raises(LimitExceeded, match="once decoded"):
        check_unpacked_size(swelling, api.SubmitRequest.DESCRIPTOR)


@pytest.mark.anyio
async def test_a_stopping_service_ends_its_calls_and_takes_no_more():
    port = Allowances()
    async with anyio.create_task_group() as tasks:
        with Call(port, "ada", is_brief=False), Call(port, "ada", is_brief=True):
            tasks.start_soon(port.drain)
            await anyio.wait_all_tasks_blocked()
            with pytest.raises(Unavailable, match="stopping"), Call(port, "bob", True):
                pass


@pytest.mark.anyio
async def test_a_waiter_that_stops_reading_holds_no_more_and_is_told_to_ask_again(monkeypatch):
    monkeypatch.setattr(tail, "_HELD_BYTES", 10_000)
    world = World().add_nodes()
    world.submit()
    leased = next(event for event in world.log[-1].events if event.HasField("leased"))
    follower = tail.Tail(None, AccessCopy(None, State()))
    with follower.watch() as watch:
        for position in range(100):
            follower._offer(position, leased)
        assert not watch.events
        with pytest.raises(Unavailable, match="Ask again"):
            await watch.take(0)


@pytest.mark.anyio
@pytest.mark.parametrize("rows_for_fork", [0, 10**9])
async def test_a_snapshot_holds_the_state_as_it_was_when_it_began(monkeypatch, rows_for_fork):
    monkeypatch.setattr(forking, "_ROWS_FOR_FORK", rows_for_fork)
    world = World().add_nodes()
    job = world.submit(array=100)
    before, captured = b"".join(snapshot.capture(world.state)), capturing.capture(world.state)
    world.finish(job)
    assert zstandard.decompress(await captured()) == before

"""Slow questions are answered by a child, from the state as it was, and leave the leader's state alone."""

import anyio
import pytest

from moorage_core import snapshot
from moorage_scheduler import forking
from moorage_scheduler.asides import Asides
from moorage_wire import api_pb2 as api
from moorage_wire.commands_pb2 import Command, Reply
from tests.support.clockwork import a_policy
from tests.support.world import World


@pytest.mark.anyio
async def test_a_repeat_gets_the_running_answer_and_a_later_question_a_new_one(monkeypatch):
    world = World().set_policy(a_policy(more="limits: {running-jobs: 1}")).add_nodes(1)
    world.submit(array=3)
    send, answers = anyio.create_memory_object_stream(10)
    asides = Asides(world.leader, lambda *answer: send.send(answer), lambda: None)

    def dry_run(command_id):
        request = api.ApplyPolicyRequest(source=a_policy(), dry_run=True)
        return Command(id=command_id, actor="ada", apply_policy=request)

    async def answer():
        reply_to, data = await answers.receive()
        return reply_to, Reply.FromString(data).policy_applied.starts

    assert not asides.accept(dry_run(b"small"), "unused")
    monkeypatch.setattr(forking, "_ROWS_FOR_FORK", 0)
    assert asides.accept(dry_run(b"a"), "first try")
    assert asides.accept(dry_run(b"b"), "another asker")
    asides.begin(asides.take())
    assert asides.accept(dry_run(b"a"), "second try")
    assert asides.accept(dry_run(b"c"), "later")
    assert asides.take() is None
    world.submit()
    before = snapshot.capture(world.state)
    async with send, answers, anyio.create_task_group() as tasks:
        tasks.start_soon(asides.run)
        assert [await answer(), await answer()] == [("second try", 2), ("another asker", 2)]
        asides.begin(asides.take())
        assert await answer() == ("later", 3)
        tasks.cancel_scope.cancel()
    assert snapshot.capture(world.state) == before

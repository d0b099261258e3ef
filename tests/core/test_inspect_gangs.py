"""Counting what a change would take along."""

from moorage_core import table
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model
from tests.support.world import World, a_job


def test_a_gang_that_lies_in_several_blocks_is_counted_once(monkeypatch):
    monkeypatch.setattr(table, "BLOCK_ROWS", 2)
    world = World()
    world.submit_all(a_job(), a_job(members=5), a_job())

    def total(with_gangs):
        question = commands.Inspect(selection=model.Selection(jobs=["1", "3-5", "7"]), with_gangs=with_gangs)
        return world.send(inspect=question).inspection.progress.total

    assert (total(False), total(True)) == (5, 7)

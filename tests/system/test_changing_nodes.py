"""Node changes on the lease stream, from the executor's end to the scheduler and back."""

import asyncio
from types import SimpleNamespace

import pytest

from moorage import Client, JobSpec
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Ledger
from tests.support.world import a_node


@pytest.mark.anyio
async def test_leases_name_nodes_that_came_after_the_hello(new_installation, monkeypatch):
    installation = new_installation().up("--no-executor")
    monkeypatch.setenv("MOORAGE_HOME", str(installation.home))
    leased = asyncio.Queue()

    async def join(incarnation):
        runner.incarnation = incarnation

    runner = SimpleNamespace(simulated=False, credit_window=10, instance="one", incarnation="", join=join)
    runner.start = lambda leases, _: leased.put_nowait([leases.node_names[node] for node in leases.node])
    stream = LeaseStream("lab", [a_node("a", cpu=1)], runner, Ledger())
    running = asyncio.create_task(stream.run())
    try:
        with Client(home=installation.home) as client:
            client.submit(JobSpec(["true"]))
            assert await leased.get() == ["a"]
            client.submit(JobSpec(["true"]))
            stream.change_nodes([a_node("b", cpu=1)], removed=["a"])
            assert await leased.get() == ["b"]
            assert [node.name for node in client.nodes()] == ["b"]
    finally:
        running.cancel()
    assert installation.log("executor-api").count("lab connected") == 1

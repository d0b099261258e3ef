"""What the executor-api puts into a lease message."""

from types import SimpleNamespace

import numpy as np
import pytest

from moorage_armada.ids import Ids
from moorage_core import limits
from moorage_executor_api.leases import Due, fill_leases
from moorage_platform.tracing import Tracing
from moorage_wire.executor_pb2 import Grant, Leases
from moorage_wire.log_pb2 import SpecBlock
from moorage_wire.model_pb2 import Array, JobSpec


async def leases_for(array: Array, members: list[int]) -> Leases:
    async def read(_):
        return SpecBlock(specs=[JobSpec(command=["train", "{lr}"], env={"A": "1"}, array=array)])

    count, leases = len(members), Leases()
    zeros, ones = np.zeros(count, int), np.ones(count, int)
    due = Due(
        *(np.array(members) + 1, ones, zeros, zeros, np.array(members), ones, zeros, zeros),
        grant=[0] * (count - 1) + [1],
        grants=[Grant(user="ada"), Grant(user="ada", requests={"memory": 2})],
        rendezvous={},
        inputs={},
        floating=(),
    )
    sent = await fill_leases(
        leases, due, SimpleNamespace(read=read, prefetch=read), Tracing("test"), Ids("0" * 12)
    )
    assert sent == len(leases.job) == len(leases.grant) == len(leases.parameters)
    return leases


@pytest.mark.anyio
async def test_a_sweeps_task_travels_with_its_own_values_and_without_the_others():
    grid = [{"name": "lr", "values": ["1e-4", "3e-4"]}, {"name": "seed", "count": 250}]
    leases = await leases_for(Array(start=5, count=500, grid=grid), members=[0, 257])
    assert leases.specs == [
        JobSpec(command=["train", "{lr}"], env={"A": "1"}, array={"start": 5, "count": 500})
    ]
    assert leases.parameters[1].values == {"lr": "3e-4", "seed": "7"}
    assert leases.grants[leases.grant[1]].requests == {"memory": 2}


@pytest.mark.anyio
async def test_long_values_leave_the_rest_for_the_next_message():
    grid = [{"name": "lr", "values": ["x" * limits.PARAMETER_LENGTH]}, {"name": "seed", "count": 500}]
    leases = await leases_for(Array(grid=grid), members=list(range(500)))
    assert 100 < len(leases.job) < 500
    assert leases.ByteSize() < limits.REQUEST_BYTES
    assert len(leases.grants) == 1

"""Capacity, use and backlog over time."""

from datetime import UTC, datetime
from typing import Self

from msgspec import Struct

from moorage.decoding import scale_of
from moorage_wire import api_pb2 as api


class ResourceHistory(Struct, frozen=True):
    """The mean of each step, in CPUs, GPUs, jobs, and bytes or units of everything else."""

    pool: str
    resource: str
    capacity: tuple[float, ...]
    """Of the nodes whose executor is not lost."""
    allocated: tuple[float, ...]
    queued: tuple[float, ...]
    """What queued jobs asked for, in the queues that you may watch."""


class History(Struct, frozen=True):
    start: datetime
    step_s: float
    """The last step ends now, and so is shorter."""
    resources: tuple[ResourceHistory, ...]

    @classmethod
    def of(cls, message: api.History) -> Self:
        start = datetime.fromtimestamp(message.start_us / 1e6, UTC)
        return cls(start, message.step_us / 1e6, tuple(map(_resource_history, message.resources)))


def _resource_history(message: api.ResourceHistory) -> ResourceHistory:
    scale = scale_of(message.resource)
    lists = message.capacity, message.allocated, message.queued
    return ResourceHistory(
        message.pool, message.resource, *(tuple(mean / scale for mean in own) for own in lists)
    )

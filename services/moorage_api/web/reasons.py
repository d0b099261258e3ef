"""Why jobs wait. Finding out is work for the leader, so pages remember it, and ask within a budget."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

import anyio

from moorage_api.scheduler import Scheduler
from moorage_api.web.calls import Calls
from moorage_api.web.pacing import Budget
from moorage_core.errors import PermissionDenied, Unavailable
from moorage_platform.auth import caller
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.api_grpc import MoorageBase
from moorage_wire.commands_pb2 import Command, Explain

T = TypeVar("T")

_FRESH_SECONDS = 2.5
_REMEMBERED = 20_000
# A list is still useful while no scheduler leads.
_LIST_PATIENCE_SECONDS, _PATIENCE_SECONDS = 1.0, 5.0


class _Known(NamedTuple, Generic[T]):
    answer: T
    time: float

    @property
    def is_fresh(self) -> bool:
        return anyio.current_time() < self.time + _FRESH_SECONDS


class Reasons:
    def __init__(self, scheduler: Scheduler, calls: Calls) -> None:
        self._scheduler, self._calls = scheduler, calls
        self._sentences: dict[Hashable, _Known[str]] = {}
        self._whys: dict[Hashable, _Known[api.Why]] = {}
        self._for_lists, self._for_jobs = Budget(0.02, 0.05), Budget(0.03, 0.2)
        self._asking = anyio.Lock()

    async def fill_in(self, jobs: Sequence[api.Job], is_live: bool) -> bool:
        """For jobs that the caller has been shown. Returns whether each queued one has its sentence."""
        queued = {_key(job): job for job in jobs if job.state == model.QUEUED}
        if self._outdated(queued):
            with anyio.move_on_after(_LIST_PATIENCE_SECONDS), suppress(Unavailable, PermissionDenied):
                async with self._asking:
                    if not (is_live and self._for_lists.seconds_until_free > 0):
                        await self._ask(self._outdated(queued))
        for key, job in queued.items():
            if known := self._sentences.get(key):
                job.reason = known.answer or job.reason
        return queued.keys() <= self._sentences.keys()

    async def why(self, job: api.Job, is_live: bool) -> api.Why:
        """It names whoever is in the way, if the caller may see them."""
        asking = caller.get()
        key = (
            _key(job),
            asking.name,
            frozenset(asking.groups),
            asking.held,
            asking.follower.state.queues.edits,
        )
        if (known := self._whys.get(key)) and is_live and self._for_jobs.seconds_until_free > 0:
            return known.answer
        with anyio.move_on_after(_PATIENCE_SECONDS), self._for_jobs.spending():
            why = await self._calls.ask(MoorageBase.ExplainJob, api.ExplainJobRequest(job=str(job.id)))
            _remember(self._whys, key, why)
            return why
        raise Unavailable("No scheduler answers, so no job starts. `moorage status` tells more.")

    def _outdated(self, queued: dict[Hashable, api.Job]) -> list[api.Job]:
        return [
            job for key, job in queued.items() if not ((one := self._sentences.get(key)) and one.is_fresh)
        ]

    async def _ask(self, jobs: list[api.Job]) -> None:
        if jobs:
            with self._for_lists.spending():
                reply = await self._scheduler.ask(Command(explain=Explain(jobs=[job.id for job in jobs])))
            for job, index in zip(jobs, reply.explanation.reason, strict=True):
                _remember(self._sentences, _key(job), reply.explanation.reasons[index])


def _key(job: api.Job) -> Hashable:
    """After a change to the job itself, nothing that was known of it holds."""
    return job.id, job.attempt, job.held, job.priority


def _remember(known: dict[Hashable, _Known[T]], key: Hashable, answer: T) -> None:
    if len(known) >= _REMEMBERED:
        known.clear()
    known[key] = _Known(answer, anyio.current_time())

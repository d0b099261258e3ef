"""The part of AsyncClient that cancels and changes jobs."""

from collections.abc import Collection, Mapping

from moorage import fields
from moorage.connection import new_request_id
from moorage.encoding import amounts_of
from moorage.queries import Labels, state_name
from moorage.query_client import QueryClient
from moorage.records import (
    Cancellation,
    Change,
)
from moorage.selection import JobReference, selection
from moorage.specs import Duration, Quantity
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model


class ChangeClient(QueryClient):
    """With `labels`, a call takes the jobs that match it and all else that is given, as `jobs` would."""

    async def cancel(
        self, *jobs: JobReference, job_set: str = "", queue: str = "", labels: Labels = ()
    ) -> Cancellation:
        """Ends queued jobs, and orders the others to stop. `wait` returns once they have."""
        request = api.CancelRequest(
            request_id=new_request_id(), selection=await self._select(jobs, job_set, queue, labels)
        )
        if _is_empty(request.selection):
            return Cancellation()
        reply = await self._connection.call(lambda stub: stub.Cancel, request)
        return Cancellation(reply.cancelled, reply.stopping, reply.already_ended)

    async def hold(
        self, *jobs: JobReference, job_set: str = "", queue: str = "", labels: Labels = ()
    ) -> Change:
        """Keeps queued jobs from starting until they are released."""
        return await self._change(
            api.ChangeJobsRequest(selection=await self._select(jobs, job_set, queue, labels), hold=True)
        )

    async def release(
        self, *jobs: JobReference, job_set: str = "", queue: str = "", labels: Labels = ()
    ) -> Change:
        chosen = await self._select(jobs, job_set, queue, labels)
        return await self._change(api.ChangeJobsRequest(selection=chosen, hold=False))

    async def reprioritize(
        self, *jobs: JobReference, priority: int, job_set: str = "", queue: str = "", labels: Labels = ()
    ) -> Change:
        """Gives unfinished jobs another priority."""
        checked = fields.whole("priority", priority, -limits.PRIORITY, limits.PRIORITY)
        chosen = await self._select(jobs, job_set, queue, labels)
        return await self._change(api.ChangeJobsRequest(selection=chosen, priority=checked))

    async def retry(
        self,
        *jobs: JobReference,
        job_set: str = "",
        queue: str = "",
        labels: Labels = (),
        states: Collection[str] = (),
        cpu: Quantity | None = None,
        memory: Quantity | None = None,
        gpus: Quantity | None = None,
        resources: Mapping[str, Quantity] | None = None,
        time_limit: Duration | None = None,
    ) -> Change:
        """Queues ended jobs again under the same numbers: those in `states`, or all that did not succeed."""
        if isinstance(gpus, str) and ":" in gpus:
            raise InvalidInput("gpus: a retry keeps its node rules, the GPU model too. Give only the count.")
        rerun = api.Rerun(
            states=map(state_name, fields.texts("states", states)),
            resources=amounts_of(cpu, memory, gpus, resources),
            time_limit_seconds=None if time_limit is None else fields.seconds("time_limit", time_limit),
        )
        ended = ["failed", "cancelled", "preempted", *fields.texts("states", states)]
        chosen = await self._select(jobs, job_set, queue, labels, ended)
        return await self._change(api.ChangeJobsRequest(selection=chosen, rerun=rerun))

    async def _change(self, request: api.ChangeJobsRequest) -> Change:
        if _is_empty(request.selection):
            return Change()
        request.request_id = new_request_id()
        reply = await self._connection.call(lambda stub: stub.ChangeJobs, request)
        return Change(reply.changed, reply.unchanged)

    async def _select(
        self,
        jobs: Collection[JobReference],
        job_set: str,
        queue: str,
        labels: Labels,
        states: Collection[str] = ("queued", "leased", "running"),
    ) -> model.Selection:
        """Only the read model knows labels. `states` keeps its long history out of the selection."""
        if not labels:
            return selection(jobs, job_set, queue)
        found = await self.job_ranges(*jobs, job_set=job_set, queue=queue, labels=labels, states=states)
        # With a filter, jobs that the scheduler has forgotten are no error.
        return model.Selection(jobs=found, filter=model.JobFilter())


def _is_empty(chosen: model.Selection) -> bool:
    return not (chosen.jobs or chosen.job_set)

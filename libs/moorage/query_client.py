"""The part of AsyncClient that lists, counts and looks at jobs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Unpack

from moorage import cluster_decoding, decoding, fields, groups
from moorage.cluster_records import Why
from moorage.connection import Connection
from moorage.queries import JobFilters, count_order, job_order, job_query
from moorage.records import (
    Job,
    JobCount,
    JobGroup,
    Progress,
)
from moorage.selection import JobReference, reference
from moorage_core import limits
from moorage_core.references import format_range, is_name, parse_range
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

_ALL = 1 << 62


class QueryClient:
    _connection: Connection

    async def jobs(
        self,
        *jobs: JobReference,
        sort: str = "-id",
        fold: bool = False,
        limit: int | None = None,
        details: bool = False,
        **filters: Unpack[JobFilters],
    ) -> list[Job]:
        """The jobs that match every filter. `details` fills `spec` and `attempts`.

        `sort` is id, name, queue, set, user, state, started, ended or ran, after "-" to descend. With `fold`,
        the first that matches stands for each gang or array, and has its `group_counts` and times.
        """
        pages = self.job_pages(*jobs, sort=sort, fold=fold, limit=limit, details=details, **filters)
        return [job async for page in pages for job in page]

    async def job_pages(
        self,
        *jobs: JobReference,
        sort: str = "-id",
        fold: bool = False,
        limit: int | None = None,
        details: bool = False,
        **filters: Unpack[JobFilters],
    ) -> AsyncGenerator[list[Job]]:
        """`jobs` a page at a time, for lists too long to hold."""
        left = _ALL if limit is None else fields.whole("limit", limit, 0, _ALL)
        request = api.ListJobsRequest(query=job_query(jobs, filters), fold=bool(fold), details=bool(details))
        request.order, request.ascending = job_order(sort)
        while left > 0:
            request.limit = min(left, limits.JOBS_PER_PAGE)
            page = await self._connection.call(lambda stub: stub.ListJobs, request)
            yield list(map(decoding.job, page.jobs))
            request.cursor = page.next_cursor
            left = left - len(page.jobs) if page.next_cursor else 0

    async def count_jobs(
        self,
        *jobs: JobReference,
        by: str = "",
        sort: str = "-jobs",
        limit: int | None = None,
        **filters: Unpack[JobFilters],
    ) -> list[JobCount]:
        """The matching jobs by state: in all, or `by` "queue", "set", "user", "state" or "label:KEY".

        `sort` is jobs, newest or name, after "-" to descend.
        """
        left = _ALL if limit is None else fields.whole("limit", limit, 0, _ALL)
        request = api.CountJobsRequest(query=job_query(jobs, filters), by=fields.text("by", by))
        request.order, request.ascending = count_order(sort)
        found = []
        while left > 0:
            request.limit = min(left, limits.JOBS_PER_PAGE)
            page = await self._connection.call(lambda stub: stub.CountJobs, request)
            if not by:
                return [decoding.job_count(None, page.total)]
            found += [
                decoding.job_count(one.value if one.HasField("value") else None, one.states)
                for one in page.counts
            ]
            request.cursor = page.next_cursor
            left = left - len(page.counts) if page.next_cursor else 0
        return found

    async def job_ranges(self, *jobs: JobReference, **filters: Unpack[JobFilters]) -> list[str]:
        """All matching jobs as numbers and ranges, which `wait`, `cancel` and the like take."""
        return (await self._connection.call(lambda stub: stub.FindJobs, job_query(jobs, filters))).jobs[:]

    async def job(self, job: JobReference) -> Job | JobGroup:
        """One job in full, or the sum of a gang or an array."""
        found = await self.jobs(job, limit=groups.MEMBERS_LISTED + 1, details=True)
        newest = found[0]
        if len(found) == 1:
            return newest
        if len(found) <= groups.MEMBERS_LISTED:
            found.reverse()
            return groups.summarise(f"{found[0].id}-{newest.id}", found, groups.progress_of(found), found)

        group = newest.group if is_name(reference(job)) else reference(job)
        first, count = parse_range(group)
        members = await self.jobs(format_range(first, min(count, groups.MEMBERS_LISTED)), details=True)
        async with aclosing(self._progress(model.Selection(jobs=[group]), endless=False)) as reports:
            progress = await anext(reports)
        unfinished = await self.jobs(group, states=["leased", "running"])
        unfinished += await self.jobs(group, states=["queued"], limit=1)
        return groups.summarise(group, members[::-1], progress, unfinished)

    async def why(self, job: JobReference) -> Why:
        """What holds a queued job and what would start it; or why it is being stopped, or ended as it did."""
        request = api.ExplainJobRequest(job=reference(job))
        answer = await self._connection.call(lambda stub: stub.ExplainJob, request)
        why = cluster_decoding.why(answer)
        if why.state == "queued" or answer.moving or request.job == str(why.id):
            return why
        whole = await self.job(job)  # Its first member does not speak for a gang or an array.
        return Why(whole.id, whole.state, whole.reason)

    async def _progress(self, chosen: model.Selection, endless: bool) -> AsyncGenerator[Progress]:
        request = api.WaitRequest(selection=chosen)
        async with aclosing(
            self._connection.stream(lambda stub: stub.Wait, request, endless=endless)
        ) as stream:
            async for message in stream:
                yield decoding.progress(message)

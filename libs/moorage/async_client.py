"""Every operation of the SDK. `Client` wraps these for code that does not await."""

import asyncio
import inspect
import os
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import Self

from moorage import cluster_decoding, decoding, fields, groups
from moorage.access_client import AccessClient
from moorage.batches import Batch
from moorage.cluster_client import ClusterClient
from moorage.cluster_records import Why
from moorage.connection import FIRST_CONTACT_SECONDS, Connection, new_request_id
from moorage.data_client import DataClient
from moorage.dependencies import Graph
from moorage.encoding import amounts_of
from moorage.file_client import FileClient
from moorage.records import (
    Cancellation,
    Change,
    Event,
    Job,
    JobGroup,
    Progress,
    Submission,
    WaitTimeout,
)
from moorage.selection import JobReference, reference, references, selection
from moorage.specs import Duration, Gang, JobSpec, Quantity
from moorage.uploads import with_uploads
from moorage_core import limits
from moorage_core.errors import InvalidInput, MoorageError, Unavailable, quoted
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.quantities import format_duration
from moorage_core.references import format_range, is_name, parse_range
from moorage_platform.home import Home, api_target
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model


class AsyncClient(AccessClient, ClusterClient, DataClient, FileClient):
    """Talks to `url` or to `home`; with neither, to MOORAGE_URL or else MOORAGE_HOME.

    During an outage a request is repeated, safely, for `patience` seconds, and `on_outage` hears of it.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        home: str | os.PathLike[str] | None = None,
        *,
        patience: float = limits.CLIENT_PATIENCE_SECONDS,
        on_outage: Callable[[Unavailable], object] | None = None,
    ) -> None:
        # Any later, and the scheduler might have forgotten the request that is being repeated.
        if fields.number("patience", patience) > limits.RECEIPT_SECONDS / 2:
            raise InvalidInput(f"patience: too long. The most is {limits.RECEIPT_SECONDS / 2:g} seconds.")
        folder = None if home is None else Home(Path(home).expanduser().absolute())
        self._connection = Connection(lambda: api_target(url, token, folder), patience, on_outage)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._connection.close()

    async def submit(self, spec: JobSpec | Gang) -> Submission:
        """Returns once the job is stored for good."""
        with _unnumbered():
            return (await self.submit_many([spec]))[0]

    async def submit_many(self, specs: Iterable[JobSpec | Gang]) -> list[Submission]:
        """Submits any number of specs, in order but for parents first. If one is bad, none is stored."""
        batch = await self._batch(list(specs))
        stored: list[Submission] = []
        # The first part needs no rehearsal: if it is refused, nothing has been stored yet.
        for number in range(1, len(batch.parts)):
            await self._submit_part(batch, number, stored, dry_run=True)
        for number in range(len(batch.parts)):
            batch.link_to_stored(number, stored)
            stored += await self._submit_part(batch, number, stored, dry_run=False)
        return batch.in_callers_order(stored)

    async def check(self, specs: JobSpec | Gang | Iterable[JobSpec | Gang]) -> None:
        """Raises what `submit` or `submit_many` would, but stores nothing."""
        if isinstance(specs, JobSpec | Gang):
            with _unnumbered():
                return await self.check([specs])
        batch = await self._batch(list(specs), dry_run=True)
        for number in range(len(batch.parts)):
            await self._submit_part(batch, number, [], dry_run=True)
        return None

    async def _batch(self, specs: list[JobSpec | Gang], dry_run: bool = False) -> Batch:
        graph = Graph(specs)
        return Batch(await with_uploads(self._connection, graph.specs, dry_run), graph)

    async def _submit_part(
        self, batch: Batch, number: int, stored: list[Submission], dry_run: bool
    ) -> list[Submission]:
        request = batch.parts[number]
        request.request_id, request.dry_run = new_request_id(), dry_run
        try:
            response = await self._connection.call(lambda stub: stub.Submit, request)
        except MoorageError as error:
            message = batch.renumbered(str(error), number)
            if stored:
                message += f" The first {len(stored):,} specs were accepted, up to job {stored[-1].id}."
            raise type(error)(message) from None
        return decoding.submissions(request, response, len(batch.span(number)))

    async def run(self, spec: JobSpec | Gang, *, timeout: Duration | None = None) -> Job | JobGroup:
        """Submits, waits, and returns the job as it ended. A failed job is a result, not an error."""
        seconds = None if timeout is None else fields.seconds("timeout", timeout)
        submission = await self.submit(spec)
        await self.wait(submission, timeout=seconds)
        return await self.job(submission)

    async def wait(
        self,
        *jobs: JobReference,
        job_set: str = "",
        queue: str = "",
        timeout: Duration | None = None,
        on_progress: Callable[[Progress], object] | None = None,
    ) -> Progress:
        """Returns once all the jobs have ended, however they did. Raises WaitTimeout after `timeout`."""
        chosen = selection(jobs, job_set, queue)
        seconds = None if timeout is None else fields.seconds("timeout", timeout)
        if not jobs and not job_set:
            return Progress()
        began, latest = asyncio.get_running_loop().time(), Progress()
        # However short the timeout, there is time to learn that the jobs have already ended.
        timer = asyncio.timeout(None if seconds is None else max(seconds, FIRST_CONTACT_SECONDS + 1))
        try:
            async with timer, aclosing(self._progress(chosen, endless=True)) as reports:
                async for latest in reports:
                    if seconds is not None:
                        timer.reschedule(None if latest.ended == latest.total else began + seconds)
                    if on_progress is not None and inspect.isawaitable(result := on_progress(latest)):
                        await result
        except TimeoutError:
            if seconds is None or not timer.expired():
                raise
            raise _timed_out(seconds, latest) from None
        return latest

    async def _progress(self, chosen: model.Selection, endless: bool) -> AsyncGenerator[Progress]:
        request = api.WaitRequest(selection=chosen)
        async with aclosing(
            self._connection.stream(lambda stub: stub.Wait, request, endless=endless)
        ) as stream:
            async for message in stream:
                yield decoding.progress(message)

    async def cancel(self, *jobs: JobReference, job_set: str = "", queue: str = "") -> Cancellation:
        """Ends queued jobs, and orders the others to stop. `wait` returns once they have."""
        request = api.CancelRequest(request_id=new_request_id(), selection=selection(jobs, job_set, queue))
        if not jobs and not job_set:
            return Cancellation()
        reply = await self._connection.call(lambda stub: stub.Cancel, request)
        return Cancellation(reply.cancelled, reply.stopping, reply.already_ended)

    async def hold(self, *jobs: JobReference, job_set: str = "", queue: str = "") -> Change:
        """Keeps queued jobs from starting until they are released."""
        return await self._change(api.ChangeJobsRequest(selection=selection(jobs, job_set, queue), hold=True))

    async def release(self, *jobs: JobReference, job_set: str = "", queue: str = "") -> Change:
        chosen = selection(jobs, job_set, queue)
        return await self._change(api.ChangeJobsRequest(selection=chosen, hold=False))

    async def reprioritize(
        self, *jobs: JobReference, priority: int, job_set: str = "", queue: str = ""
    ) -> Change:
        """Gives unfinished jobs another priority."""
        checked = fields.whole("priority", priority, -limits.PRIORITY, limits.PRIORITY)
        chosen = selection(jobs, job_set, queue)
        return await self._change(api.ChangeJobsRequest(selection=chosen, priority=checked))

    async def retry(
        self,
        *jobs: JobReference,
        job_set: str = "",
        queue: str = "",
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
            states=map(_state_name, fields.texts("states", states)),
            resources=amounts_of(cpu, memory, gpus, resources),
            time_limit_seconds=None if time_limit is None else fields.seconds("time_limit", time_limit),
        )
        chosen = selection(jobs, job_set, queue)
        return await self._change(api.ChangeJobsRequest(selection=chosen, rerun=rerun))

    async def _change(self, request: api.ChangeJobsRequest) -> Change:
        if not request.selection.jobs and not request.selection.job_set:
            return Change()
        request.request_id = new_request_id()
        reply = await self._connection.call(lambda stub: stub.ChangeJobs, request)
        return Change(reply.changed, reply.unchanged)

    async def jobs(
        self,
        *jobs: JobReference,
        queue: str = "",
        job_set: str = "",
        states: Collection[str] = (),
        limit: int | None = None,
        details: bool = False,
        one_per_group: bool = False,
        gpus_idle_for: Duration | None = None,
    ) -> list[Job]:
        """The jobs that match every filter, newest first. `details` fills `spec` and `attempts`.

        With `one_per_group`, the newest of them stands for each gang or array. `gpus_idle_for` keeps the
        running jobs whose GPUs have been seen idle for that long.
        """
        pages = self.job_pages(
            *jobs,
            queue=queue,
            job_set=job_set,
            states=states,
            limit=limit,
            details=details,
            one_per_group=one_per_group,
            gpus_idle_for=gpus_idle_for,
        )
        return [job async for page in pages for job in page]

    async def job_pages(
        self,
        *jobs: JobReference,
        queue: str = "",
        job_set: str = "",
        states: Collection[str] = (),
        limit: int | None = None,
        details: bool = False,
        one_per_group: bool = False,
        gpus_idle_for: Duration | None = None,
    ) -> AsyncGenerator[list[Job]]:
        """`jobs` a page at a time, for lists too long to hold."""
        left = 1 << 62 if limit is None else fields.whole("limit", limit, 0, 1 << 62)
        request = api.ListJobsRequest(
            jobs=references(jobs),
            queue=fields.text("queue", queue),
            job_set=fields.text("job_set", job_set),
            states=map(_state_name, fields.texts("states", states)),
            details=bool(details),
            one_per_group=bool(one_per_group),
        )
        if gpus_idle_for is not None:
            request.gpus_idle_us = round(fields.seconds("gpus_idle_for", gpus_idle_for) * 1e6)
        while left > 0:
            request.limit = min(left, limits.JOBS_PER_PAGE)
            page = await self._connection.call(lambda stub: stub.ListJobs, request)
            yield list(map(decoding.job, page.jobs))
            request.before = page.next_before
            left = left - len(page.jobs) if page.next_before else 0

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

    async def logs(
        self,
        job: JobReference,
        *,
        follow: bool = False,
        stderr: bool = False,
        attempt: int | None = None,
        rank: int | None = None,
        later_attempts: bool = False,
    ) -> AsyncGenerator[bytes]:
        """A job's output in chunks. `follow` waits for the job to start, and goes on until it has ended.

        With an `attempt` it stops at that attempt's end, unless `later_attempts` is set.
        """
        request = api.ReadOutputRequest(
            job=reference(job),
            rank=None if rank is None else fields.whole("rank", rank, 0, fields.UINT32_MAX),
            attempt=0 if attempt is None else fields.whole("attempt", attempt, 1, fields.UINT32_MAX),
            stream=model.STDERR if stderr else model.STDOUT,
            follow=bool(follow),
            later_attempts=bool(follow and (later_attempts or attempt is None)),
        )
        stream = self._connection.stream(lambda stub: stub.ReadOutput, request, endless=follow)
        async with aclosing(stream):
            async for piece in stream:
                data = piece.data
                request.attempt, request.offset = piece.attempt, piece.offset + len(data)
                if data:
                    yield data

    async def events(
        self,
        *jobs: JobReference,
        job_set: str = "",
        queue: str = "",
        start: str | int | None = None,
        follow: bool = False,
        until_idle: bool = False,
    ) -> AsyncGenerator[Event]:
        """What happened to the given jobs, or to everything, in order.

        `start` is a log position, or the id of the last event already seen. `until_idle` follows until
        none of the jobs is unfinished.
        """
        pages = self.event_pages(
            *jobs, job_set=job_set, queue=queue, start=start, follow=follow, until_idle=until_idle
        )
        async with aclosing(pages):
            async for page in pages:
                for event in page:
                    yield event

    async def event_pages(
        self,
        *jobs: JobReference,
        job_set: str = "",
        queue: str = "",
        start: str | int | None = None,
        follow: bool = False,
        until_idle: bool = False,
    ) -> AsyncGenerator[list[Event]]:
        """`events` in the batches in which they arrive."""
        request = api.WatchEventsRequest(
            selection=selection(jobs, job_set, queue),
            start="" if start is None else fields.text("start", str(start) if type(start) is int else start),
            follow=bool(follow or until_idle),
            until_idle=bool(until_idle),
        )
        stream = self._connection.stream(lambda stub: stub.WatchEvents, request, endless=request.follow)
        async with aclosing(stream):
            async for message in stream:
                if page := list(map(decoding.event, message.records)):
                    request.start = page[-1].id
                    yield page


@contextmanager
def _unnumbered() -> Iterator[None]:
    """For a refusal of the only spec."""
    try:
        yield
    except MoorageError as error:
        raise type(error)(str(error).removeprefix("specs[0].")) from None


def _state_name(state: str) -> str:
    if state.lower() not in STATE_NAMES.values():
        raise InvalidInput(f"states: {quoted(state)} is not a state. Use {', '.join(STATE_NAMES.values())}.")
    return state.upper()


def _timed_out(seconds: float, latest: Progress) -> WaitTimeout:
    if not latest.total:
        return WaitTimeout(f"Timed out after {format_duration(seconds)} with no word from Moorage.")
    error = WaitTimeout(
        f"Timed out after {format_duration(seconds)} with {latest.total - latest.ended:,} of "
        f"{latest.total:,} still unfinished."
    )
    error.progress = latest
    return error

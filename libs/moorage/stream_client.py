"""The part of AsyncClient that follows output and events."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from moorage import decoding, fields
from moorage.connection import Connection
from moorage.records import (
    Event,
)
from moorage.selection import JobReference, reference, selection
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model


class StreamClient:
    _connection: Connection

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

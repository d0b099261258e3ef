"""Submitting and waiting, joined with the other operations. `Client` wraps them all."""

import asyncio
import inspect
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import Self

from moorage import decoding, fields
from moorage.access_client import AccessClient
from moorage.batches import Batch
from moorage.change_client import ChangeClient
from moorage.cluster_client import ClusterClient
from moorage.connection import FIRST_CONTACT_SECONDS, Connection, new_request_id, start
from moorage.data_client import DataClient
from moorage.dependencies import Graph
from moorage.file_client import FileClient
from moorage.query_client import QueryClient
from moorage.records import (
    Job,
    JobGroup,
    Progress,
    Submission,
    WaitTimeout,
)
from moorage.selection import JobReference, selection
from moorage.specs import Duration, Gang, JobSpec
from moorage.stream_client import StreamClient
from moorage.uploads import with_uploads
from moorage_core import limits
from moorage_core.errors import InvalidInput, MoorageError, Unavailable
from moorage_core.quantities import format_duration
from moorage_platform.home import Home, api_target

# One that the api is checking, and one that waits there.
_REHEARSALS_AT_ONCE = 2


class AsyncClient(
    AccessClient, ChangeClient, ClusterClient, DataClient, FileClient, QueryClient, StreamClient
):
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
        """Submits any number of specs, in order but for parents first. All are checked beforehand."""
        batch = await self._rehearsed(list(specs), dry_run=False)
        stored: list[Submission] = []
        for number in range(len(batch.parts)):
            batch.link_to_stored(number, stored)
            stored += await self._submit_part(batch, number, stored, dry_run=False)
        return batch.in_callers_order(stored)

    async def check(self, specs: JobSpec | Gang | Iterable[JobSpec | Gang]) -> None:
        """Raises what `submit` or `submit_many` would, but stores nothing."""
        if isinstance(specs, JobSpec | Gang):
            with _unnumbered():
                return await self.check([specs])
        await self._rehearsed(list(specs), dry_run=True)
        return None

    async def _rehearsed(self, specs: list[JobSpec | Gang], dry_run: bool) -> Batch:
        """The api checks each part while the next is encoded."""
        graph = Graph(specs)
        batch = Batch(await with_uploads(self._connection, graph.specs, dry_run), graph, now=False)
        # The first part of a submit needs no rehearsal: if it is refused, nothing has been stored yet.
        number, rehearsals = 0 if dry_run else 1, deque[asyncio.Task[list[Submission]]]()
        try:
            for complete in batch.encoding:
                while number < complete:
                    if len(rehearsals) == _REHEARSALS_AT_ONCE:
                        await rehearsals.popleft()
                    rehearsals.append(start(self._submit_part(batch, number, [], dry_run=True)))
                    number += 1
                if rehearsals:
                    await asyncio.sleep(0)
            while rehearsals:
                await rehearsals.popleft()
        finally:
            for rehearsal in rehearsals:
                rehearsal.cancel()
        return batch

    async def _submit_part(
        self, batch: Batch, number: int, stored: list[Submission], dry_run: bool
    ) -> list[Submission]:
        request = batch.parts[number]
        request.request_id, request.dry_run = new_request_id(), dry_run
        try:
            response = await self._connection.call(lambda stub: stub.Submit, request)
        except MoorageError as error:
            raise batch.failure(error, number, stored) from None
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


@contextmanager
def _unnumbered() -> Iterator[None]:
    """For a refusal of the only spec."""
    try:
        yield
    except MoorageError as error:
        raise type(error)(str(error).removeprefix("specs[0].")) from None


def _timed_out(seconds: float, latest: Progress) -> WaitTimeout:
    if not latest.total:
        return WaitTimeout(f"Timed out after {format_duration(seconds)} with no word from Moorage.")
    error = WaitTimeout(
        f"Timed out after {format_duration(seconds)} with {latest.total - latest.ended:,} of "
        f"{latest.total:,} still unfinished."
    )
    error.progress = latest
    return error

"""Reads a job's output from its executor, through the executor-api that holds the stream."""

import asyncio
import math
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing, suppress

import anyio

from moorage_api.lookup import Lookup
from moorage_api.relay import RECONNECT_SECONDS, Relay
from moorage_api.tail import Tail, Watch
from moorage_api.waiting import wait
from moorage_core import limits
from moorage_core.decide.job_names import unknown_job
from moorage_core.errors import Conflict, InvalidInput, NotFound, Unavailable
from moorage_core.lifecycle import FINAL_STATES
from moorage_core.references import format_range
from moorage_platform.bus import Bus
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import model_pb2 as model
from moorage_wire.files_pb2 import FileAddress

HOLD_SECONDS = 5.0
_RETRY_SECONDS = 0.25


async def read_output(
    bus: Bus, lookup: Lookup, tail: Tail, request: api.ReadOutputRequest
) -> AsyncGenerator[api.OutputPiece]:
    with tail.watch() as watch:
        job = Followed(lookup, watch)
        await job.choose(request)
        moving_on = request.follow and (not request.attempt or request.later_attempts)
        waiting_for_next = request.follow and job.where.state == model.QUEUED
        attempt, offset = request.attempt or max(1, job.where.attempt + waiting_for_next), request.offset
        while True:
            while attempt > job.where.attempt:
                if job.ended and moving_on and job.where.in_gang:
                    await job.outlast_gang(tail)
                    if not job.ended or attempt <= job.where.attempt:
                        continue
                # The first attempt of a queued job is sure to come, and has written nothing so far.
                if request.attempt and not moving_on and (job.ended or (attempt > 1 and not request.follow)):
                    raise job.no_such_attempt(attempt)
                if job.ended or not request.follow:
                    return
                await job.next_change()
            ask = protocol.OutputRequest(
                job=job.where.job,
                attempt=attempt,
                stream=request.stream,
                offset=offset,
                max_bytes=limits.OUTPUT_PIECE_BYTES,
                wait_seconds=HOLD_SECONDS if request.follow else 0,
            )
            async with aclosing(read_attempt(bus, job, ask, moving_on)) as replies:
                async for reply in replies:
                    if data := reply.data:
                        yield api.OutputPiece(attempt=attempt, offset=ask.offset, data=data)
                        ask.offset += len(data)
            if not moving_on:
                return
            attempt, offset = attempt + 1, 0


class Followed:
    """One job's whereabouts, asked for again only when the log says that something happened."""

    def __init__(self, lookup: Lookup, watch: Watch) -> None:
        self._lookup, self._watch = lookup, watch
        self._position = 0
        self.where = commands.Whereabouts()

    @property
    def ended(self) -> bool:
        return self.where.state in FINAL_STATES

    def is_live(self, attempt: int) -> bool:
        return self.where.attempt == attempt and self.where.state in (model.LEASED, model.RUNNING)

    def no_such_attempt(self, attempt: int) -> NotFound:
        had = f"{self.where.attempt} attempt{'' if self.where.attempt == 1 else 's'}"
        return NotFound(f"Job {self.where.job} has had {had}, so none is {attempt}.")

    async def choose(self, request: api.ReadOutputRequest | FileAddress) -> None:
        await self._locate(request.job)
        if request.HasField("rank"):
            if request.rank >= self.where.group_size:
                raise InvalidInput(
                    f"rank: {request.rank} is out of range. Give 0 to {self.where.group_size - 1}."
                )
            if (number := self.where.group_first + request.rank) != self.where.job:
                await self._locate(str(number))
        self._watch.lowest = self._watch.highest = self.where.job

    async def next_change(self, seconds: float | None = None) -> None:
        with anyio.move_on_after(seconds) as timer:
            await self._watch.take(self._position)
        if not timer.cancelled_caught:
            await self._locate(str(self.where.job))

    async def outlast_gang(self, tail: Tail) -> None:
        """Returns when its gang has ended, or has restarted and so brought this member back."""
        gang = model.Selection(jobs=[format_range(self.where.group_first, self.where.group_size)])

        async def until_reopened(scope: anyio.CancelScope) -> None:
            with suppress(Unavailable):  # The other watch breaks too, and tells the caller.
                await self._watch.take(self._position)
                scope.cancel()

        with anyio.CancelScope() as waiting:
            reopening = asyncio.create_task(until_reopened(waiting))
            try:
                async with aclosing(wait(self._lookup, tail, gang)) as reports:
                    async for _ in reports:
                        pass
            finally:
                reopening.cancel()
        await self._locate(str(self.where.job))

    async def record(self, attempt: int) -> api.Attempt:
        attempts = (await self.stored(self.where.job)).attempts
        return next((record for record in attempts if record.number == attempt), api.Attempt())

    async def _locate(self, reference: str) -> None:
        found = await self._lookup.find(model.Selection(jobs=[reference]), verb=model.VERB_READ)
        self._position, self.where = found.position, found.inspection.first
        if not self.where.job:
            job = await self.stored(found.forgotten[0][0])
            self.where = commands.Whereabouts(
                job=job.id,
                state=job.state,
                attempt=job.attempt,
                group_first=job.group_first,
                group_size=job.group_size,
            )

    async def stored(self, number: int) -> api.Job:
        await self._lookup.read_model.reach(self._position)
        if (job := await self._lookup.read_model.job(number, details=True)) is None:
            raise unknown_job(str(number))
        return job


async def read_attempt(
    bus: Bus, job: Followed, ask: protocol.OutputRequest, moving_on: bool, end: int | None = None
) -> AsyncGenerator[protocol.OutputReply]:
    """The executor's replies about an attempt that it knows. The caller advances `ask.offset`."""
    latest = job.where.executor if job.where.attempt == ask.attempt else ""
    executor = latest or (await job.record(ask.attempt)).executor
    following, give_up_at = bool(ask.wait_seconds), math.inf
    wanted = f"the {'files' if ask.HasField('file') else 'output'} of job {ask.job}"
    with closing(Relay(bus, executor)) as relay:
        while True:
            live = job.is_live(ask.attempt)
            reply = await relay.ask(ask, end)
            if reply is not None:
                give_up_at = math.inf
                if reply.error:
                    raise Conflict(f"Executor {executor!r} cannot read {wanted}: {reply.error}")
                if not reply.unknown:
                    # An executor need not know the size, and then only a short piece tells of the end.
                    more = reply.size > ask.offset + ask.max_bytes or len(reply.data) == ask.max_bytes
                    last = reply.complete or not (following or more)
                    yield reply
                    if last:
                        return
                    continue
                started = not live and (await job.record(ask.attempt)).started_us
                if started and not (moving_on and not job.ended):
                    raise NotFound(
                        f"Executor {executor!r} no longer has {wanted}. An attempt's output and files are "
                        "removed when their retention is over, and are out of reach after a restore."
                    )
                if not (live and following):
                    return
            elif not (live and following):
                if moving_on and (job.where.attempt > ask.attempt or not job.ended):
                    return  # Its node was lost, and the job goes on elsewhere.
                # Counted from the first failure, since a request that a restart swallowed takes long to fail.
                give_up_at = min(give_up_at, anyio.current_time() + RECONNECT_SECONDS)
                if anyio.current_time() > give_up_at:
                    if not bus.client.is_connected:
                        raise Unavailable(
                            f"NATS does not answer, so {wanted} cannot be read. Check that it runs."
                        )
                    raise Conflict(
                        f"Executor {executor!r}, which has {wanted}, is not connected. "
                        "Start it, and try again."
                    )
            await job.next_change(_RETRY_SECONDS)

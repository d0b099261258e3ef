"""Carries an executor's calls to Moorage in batches, and follows all of their jobs on one stream."""

import asyncio
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, TypeVar

from moorage.async_client import AsyncClient
from moorage.functions.calls import Call, CallSpecs, outcome_of
from moorage.records import Event
from moorage_core import limits
from moorage_core.errors import Conflict, MoorageError

Result = TypeVar("Result")

# They fit one request, which is accepted or refused whole.
_CALLS_PER_BATCH = 64
_RESULTS_AT_ONCE = 16
_RETRY_SECONDS = 1.0
_ENDS = ("succeeded", "failed", "cancelled", "preempted")


class JobFuture(Future[Result]):
    """It is running, and can no longer be cancelled, once its job has been placed on a node."""

    job: int | None = None
    """Its job's number, once that is submitted."""
    _claimed = False

    def claim(self) -> bool:
        """Marks it as running, unless it is done or was cancelled. Future itself allows only one try."""
        if not self._claimed:
            self._claimed = True
            self.set_running_or_notify_cancel()
        return self.running()

    def fail(self, error: BaseException) -> None:
        if self.claim():
            self.set_exception(error)


class Dispatcher(threading.Thread):
    """Its public methods are for other threads."""

    def __init__(self, client: AsyncClient, specs: CallSpecs, job_set: str) -> None:
        super().__init__(name="moorage-executor", daemon=True)
        self._client, self._specs, self._job_set = client, specs, job_set
        self._loop = asyncio.new_event_loop()
        self._wanted = asyncio.Event()
        self._unsent: deque[tuple[JobFuture[Any], Call]] = deque()
        # Those whose job has not ended, by its number.
        self._sent: dict[int, JobFuture[Any]] = {}
        self._to_cancel: list[int] = []
        # Held while a batch is submitted, whose events may overtake the reply.
        self._numbering = asyncio.Lock()
        self._readers = asyncio.Semaphore(_RESULTS_AT_ONCE)
        self._finishing = self._aborting = False
        # Reentrant, since the garbage collector may finish a dropped executor at any point.
        self._guard = threading.RLock()
        self._open: set[JobFuture[Any]] = set()
        self._broken: BaseException | None = None
        # Unlike `join`, waiting for this survives Ctrl-C.
        self.ended = threading.Event()

    def add(self, call: Call) -> JobFuture[Any]:
        future: JobFuture[Any] = JobFuture()
        with self._guard:
            if self._broken:
                raise self._broken
            if self._finishing:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._open.add(future)
            future.add_done_callback(lambda _: self._on_done(future))
            self._unsent.append((future, call))
        self._soon(self._wanted.set)
        return future

    def finish(self, cancel_futures: bool) -> None:
        """The thread ends once every future is done."""
        with self._guard:
            self._finishing, futures = True, list(self._open)
        if cancel_futures:
            for future in futures:
                future.cancel()
        self._soon(self._wanted.set)

    def abort(self) -> None:
        """Also stops the jobs that run."""
        self._aborting = True
        self.finish(cancel_futures=True)

    def run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except* Exception as errors:
            with self._guard:
                self._broken, futures = errors.exceptions[0], list(self._open)
            for future in futures:
                future.fail(errors.exceptions[0])
        finally:
            self.ended.set()

    def _soon(self, step: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The loop has ended, and with it all that there was to do.
            self._loop.call_soon_threadsafe(step)

    def _on_done(self, future: JobFuture[Any]) -> None:
        def forget() -> None:
            with self._guard:
                self._open.discard(future)
            if future.cancelled():
                future.claim()  # Wakes `wait` and `as_completed`.
                self._withdraw(future)
            self._wanted.set()

        self._soon(forget)

    def _withdraw(self, future: JobFuture[Any]) -> None:
        if future.job is not None and future.job in self._sent:
            del self._sent[future.job]
            self._to_cancel.append(future.job)

    async def _serve(self) -> None:
        async with self._client, asyncio.TaskGroup() as tasks:
            position = (await self._client.status()).position
            watcher = tasks.create_task(self._watch(position, tasks))
            while self._open or self._to_cancel or not self._finishing:
                await self._wanted.wait()
                self._wanted.clear()
                while self._unsent or self._to_cancel or (self._aborting and self._sent):
                    await self._send_batch()
                    await self._send_cancels()
            watcher.cancel()

    async def _send_batch(self) -> None:
        taken = [self._unsent.popleft() for _ in range(min(len(self._unsent), _CALLS_PER_BATCH))]
        if not (batch := [(future, call) for future, call in taken if not future.cancelled()]):
            return
        async with self._numbering:
            try:
                with tempfile.TemporaryDirectory(prefix="moorage-calls-") as folder:
                    specs = [self._specs.spec(call, Path(folder)) for _, call in batch]
                    submissions = await self._client.submit_many(specs)
            except (MoorageError, OSError) as error:
                for future, _ in batch:
                    future.fail(error)
                return
            for (future, _), submission in zip(batch, submissions, strict=True):
                future.job, self._sent[submission.first] = submission.first, future
                if future.cancelled():
                    self._withdraw(future)

    async def _send_cancels(self) -> None:
        if self._aborting:
            for future in list(self._sent.values()):
                self._withdraw(future)
                future.fail(
                    MoorageError(f"Job {future.job} was stopped, because its caller was interrupted.")
                )
        jobs, self._to_cancel = self._to_cancel, []
        await self._client.cancel(*jobs)

    async def _watch(self, position: int, tasks: asyncio.TaskGroup) -> None:
        pages = self._client.event_pages(job_set=self._job_set, start=position + 1, follow=True)
        async with aclosing(pages):
            async for page in pages:
                async with self._numbering:
                    for event in page:
                        if event.job is None or event.job not in self._sent:
                            continue
                        if event.type == "leased":
                            self._sent[event.job].claim()
                        elif event.type in _ENDS and (future := self._sent.pop(event.job)).claim():
                            tasks.create_task(self._resolve(future, event.job, event))

    async def _resolve(self, future: JobFuture[Any], job: int, end: Event) -> None:
        try:
            value, raised = await self._outcome(job, end)
        except Exception as error:
            value, raised = None, error
        if raised is None:
            future.set_result(value)
        else:
            future.set_exception(raised)

    async def _outcome(self, job: int, end: Event) -> tuple[object, BaseException | None]:
        give_up_at = self._loop.time() + limits.CLIENT_PATIENCE_SECONDS
        while True:
            try:
                async with self._readers:
                    return await outcome_of(self._client, job, end)
            except Conflict:  # Its host is not connected, as happens while either side restarts.
                if self._aborting or self._loop.time() > give_up_at:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

"""A concurrent.futures.Executor whose calls are jobs."""

import concurrent.futures.thread
import os
import re
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, ParamSpec, TypeVar

from moorage import fields
from moorage.async_client import AsyncClient
from moorage.client import SIGNAL_CHECK_SECONDS
from moorage.functions.calls import Call, CallSpecs, Pickled
from moorage.functions.dispatch import Dispatcher, JobFuture

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_dispatchers: weakref.WeakSet[Dispatcher] = weakref.WeakSet()


class Executor(concurrent.futures.Executor):
    """Runs each call as a job. `options` are those of JobSpec, such as cpu, gpus, queue and retries.

    `python` is the interpreter on the hosts: by default the caller's, or with an image, an application or
    a set-up, python3. `url`, `token` and `home` are as for Client.
    """

    def __init__(
        self,
        *,
        python: str | os.PathLike[str] | None = None,
        url: str | None = None,
        token: str | None = None,
        home: str | os.PathLike[str] | None = None,
        job_set: str = "",
        **options: Any,
    ) -> None:
        self.job_set = job_set or f"functions-{os.urandom(6).hex()}"
        specs = CallSpecs(python, options | {"job_set": self.job_set})
        self._dispatcher = Dispatcher(AsyncClient(url, token, home), specs, self.job_set)
        self._dispatcher.start()
        _dispatchers.add(self._dispatcher)
        weakref.finalize(self, self._dispatcher.finish, cancel_futures=False).atexit = False

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None and issubclass(kind, KeyboardInterrupt):
            self._dispatcher.abort()
        self.shutdown()

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> JobFuture[Result]:
        """Pickles the call at once, so later changes to its arguments do not reach it."""
        return self._dispatcher.add(
            Call(_label(fn), Pickled.of(fn, "function"), Pickled.of((args, kwargs), "arguments"))
        )

    def map(
        self,
        fn: Callable[..., Result],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
    ) -> Iterator[Result]:
        """Submits all calls at once, `chunksize` to a job, and yields their results in order."""
        size = fields.whole("chunksize", chunksize, 1, fields.UINT32_MAX)
        deadline = None if timeout is None else time.monotonic() + timeout
        label, function = _label(fn), Pickled.of(_for_each(fn), "function")
        items = zip(*iterables, strict=False)
        futures: deque[JobFuture[list[Result]]] = deque()
        while chunk := list(islice(items, size)):
            futures.append(self._dispatcher.add(Call(label, function, Pickled.of((chunk, {}), "arguments"))))
        return _results(futures, deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` cancels the calls that are still queued. Ctrl-C while it waits stops all."""
        self._dispatcher.finish(cancel_futures)
        if wait:
            _await_end(self._dispatcher)


def _label(function: object) -> str:
    """Ends its job's command line, for lists."""
    while isinstance(function, partial):
        function = function.func
    return re.sub(r"\W", "", str(getattr(function, "__name__", type(function).__name__)))[:100]


def _for_each(function: Callable[..., Result]) -> Callable[..., list[Result]]:
    # A closure is pickled by value, so that the host need not have Moorage.
    return lambda *chunk: [function(*arguments) for arguments in chunk]


def _results(futures: deque[JobFuture[list[Result]]], deadline: float | None) -> Iterator[Result]:
    try:
        while futures:
            yield from futures[0].result(None if deadline is None else deadline - time.monotonic())
            futures.popleft()
    finally:
        for future in futures:
            future.cancel()


def _await_end(dispatcher: Dispatcher) -> None:
    try:
        while not dispatcher.ended.wait(SIGNAL_CHECK_SECONDS):
            pass
    except KeyboardInterrupt:
        dispatcher.abort()
        dispatcher.ended.wait()
        raise


def _finish_all() -> None:
    for dispatcher in list(_dispatchers):
        if dispatcher.is_alive():  # Not in a forked child.
            dispatcher.finish(cancel_futures=False)
            _await_end(dispatcher)


# As the standard executors do. Under `atexit`, asyncio could no longer start the threads that it needs.
threading._register_atexit(_finish_all)  # type: ignore[attr-defined]

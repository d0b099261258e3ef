"""The SDK for code that does not await: AsyncClient, run on a background thread.

The thread has its own event loop, so this also works where a loop is already running, as in Jupyter.
"""

import asyncio
import functools
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from contextlib import suppress
from typing import Concatenate, ParamSpec, Self, TypeVar

from moorage.async_client import AsyncClient
from moorage.records import Progress, Submission
from moorage.selection import JobReference
from moorage.specs import Duration, Gang, JobSpec
from moorage_core import limits
from moorage_core.errors import MoorageError, Unavailable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# By process, because a forked child inherits the loop but not its thread.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_THREAD_NAME = "moorage-client"
# The kernel may hand Ctrl-C to another thread, and Python then acts on it only once the main one wakes.
SIGNAL_CHECK_SECONDS = 0.2


def _background_loop() -> asyncio.AbstractEventLoop:
    if (process := os.getpid()) not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(process, loop) is loop:
            threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
        else:
            loop.close()
    return _loops[process]


def _block_on(work: Callable[[], Awaitable[Result]]) -> Result:
    if threading.current_thread().name == _THREAD_NAME:
        raise MoorageError("A Client cannot be used inside on_outage. Use it from another thread.")

    async def run() -> Result:
        return await work()

    future = asyncio.run_coroutine_threadsafe(run(), _background_loop())
    try:
        while not future.done():
            with suppress(TimeoutError):
                future.exception(SIGNAL_CHECK_SECONDS)
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C.


def _blocking(
    method: Callable[Concatenate[AsyncClient, Arguments], Awaitable[Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return _block_on(lambda: method(self._client, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, Arguments], AsyncGenerator[Result]],
) -> Callable[Concatenate["Client", Arguments], Generator[Result]]:
    @functools.wraps(method)
    def iterate(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Generator[Result]:
        # If the caller stops early, the loop closes the generator as it is dropped.
        items = method(self._client, *args, **kwargs)
        while (item := _block_on(lambda: anext(items, None))) is not None:
            yield item

    return iterate


def _flattened(
    pages: Callable[Arguments, Generator[list[Result]]], like: Callable[..., object]
) -> Callable[Arguments, Generator[Result]]:
    """Crosses between the threads once a page, not once an item."""

    @functools.wraps(like)
    def iterate(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Generator[Result]:
        for page in pages(*args, **kwargs):
            yield from page

    return iterate


def _close_soon(client: AsyncClient) -> None:
    asyncio.run_coroutine_threadsafe(client.close(), _background_loop())


class Client:
    """Talks to `url` or to `home`; with neither, to MOORAGE_URL or else MOORAGE_HOME.

    It has the arguments and methods of AsyncClient, and threads may share it.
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
        self._client = AsyncClient(url, token, home, patience=patience, on_outage=on_outage)
        self._when_dropped = weakref.finalize(self, _close_soon, self._client)
        self._when_dropped.atexit = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._when_dropped.detach():
            _block_on(self._client.close)

    submit = _blocking(AsyncClient.submit)
    run = _blocking(AsyncClient.run)
    cancel = _blocking(AsyncClient.cancel)
    hold = _blocking(AsyncClient.hold)
    release = _blocking(AsyncClient.release)
    reprioritize = _blocking(AsyncClient.reprioritize)
    retry = _blocking(AsyncClient.retry)
    jobs = _blocking(AsyncClient.jobs)
    job_pages = _iterating(AsyncClient.job_pages)
    count_jobs = _blocking(AsyncClient.count_jobs)
    job_ranges = _blocking(AsyncClient.job_ranges)
    job = _blocking(AsyncClient.job)
    why = _blocking(AsyncClient.why)
    logs = _iterating(AsyncClient.logs)
    files = _blocking(AsyncClient.files)
    read_file = _iterating(AsyncClient.read_file)
    download = _blocking(AsyncClient.download)
    save_application = _blocking(AsyncClient.save_application)
    applications = _blocking(AsyncClient.applications)
    application = _blocking(AsyncClient.application)
    disable_application = _blocking(AsyncClient.disable_application)
    enable_application = _blocking(AsyncClient.enable_application)
    register_data = _blocking(AsyncClient.register_data)
    remove_data = _blocking(AsyncClient.remove_data)
    data_sets = _blocking(AsyncClient.data_sets)
    chunks = _blocking(AsyncClient.chunks)
    inputs = _blocking(AsyncClient.inputs)
    event_pages = _iterating(AsyncClient.event_pages)
    events = _flattened(event_pages, like=AsyncClient.events)
    status = _blocking(AsyncClient.status)
    profile = _blocking(AsyncClient.profile)
    report = _blocking(AsyncClient.report)
    usage = _blocking(AsyncClient.usage)
    history = _blocking(AsyncClient.history)
    policy = _blocking(AsyncClient.policy)
    apply_policy = _blocking(AsyncClient.apply_policy)
    queues = _blocking(AsyncClient.queues)
    create_queue = _blocking(AsyncClient.create_queue)
    update_queue = _blocking(AsyncClient.update_queue)
    cordon_queue = _blocking(AsyncClient.cordon_queue)
    uncordon_queue = _blocking(AsyncClient.uncordon_queue)
    drain_queue = _blocking(AsyncClient.drain_queue)
    open_queue = _blocking(AsyncClient.open_queue)
    delete_queue = _blocking(AsyncClient.delete_queue)
    whoami = _blocking(AsyncClient.whoami)
    grant = _blocking(AsyncClient.grant)
    withdraw = _blocking(AsyncClient.withdraw)
    users = _blocking(AsyncClient.users)
    create_user = _blocking(AsyncClient.create_user)
    update_user = _blocking(AsyncClient.update_user)
    delete_user = _blocking(AsyncClient.delete_user)
    groups = _blocking(AsyncClient.groups)
    create_group = _blocking(AsyncClient.create_group)
    update_group = _blocking(AsyncClient.update_group)
    delete_group = _blocking(AsyncClient.delete_group)
    tokens = _blocking(AsyncClient.tokens)
    create_token = _blocking(AsyncClient.create_token)
    invite_executor = _blocking(AsyncClient.invite_executor)
    revoke_token = _blocking(AsyncClient.revoke_token)
    nodes = _blocking(AsyncClient.nodes)
    cordon_nodes = _blocking(AsyncClient.cordon_nodes)
    release_nodes = _blocking(AsyncClient.release_nodes)
    uncordon_nodes = _blocking(AsyncClient.uncordon_nodes)
    drain_nodes = _blocking(AsyncClient.drain_nodes)
    executors = _blocking(AsyncClient.executors)
    cordon_executor = _blocking(AsyncClient.cordon_executor)
    uncordon_executor = _blocking(AsyncClient.uncordon_executor)
    drain_executor = _blocking(AsyncClient.drain_executor)
    pause = _blocking(AsyncClient.pause)
    resume = _blocking(AsyncClient.resume)
    forget_executor = _blocking(AsyncClient.forget_executor)

    # These run the caller's code, which must stay off the loop: it may block, or use this client.

    def submit_many(self, specs: Iterable[JobSpec | Gang]) -> list[Submission]:
        """Submits any number of specs, in order but for parents first. If one is bad, none is stored."""
        listed = list(specs)
        return _block_on(lambda: self._client.submit_many(listed))

    def check(self, specs: JobSpec | Gang | Iterable[JobSpec | Gang]) -> None:
        """Raises what `submit` or `submit_many` would, but stores nothing."""
        listed = specs if isinstance(specs, JobSpec | Gang) else list(specs)
        _block_on(lambda: self._client.check(listed))

    def wait(
        self,
        *jobs: JobReference,
        job_set: str = "",
        queue: str = "",
        timeout: Duration | None = None,
        on_progress: Callable[[Progress], object] | None = None,
    ) -> Progress:
        """Returns once all the jobs have ended, however they did. Raises WaitTimeout after `timeout`."""
        report = None if on_progress is None else lambda progress: asyncio.to_thread(on_progress, progress)
        return _block_on(
            lambda: self._client.wait(
                *jobs, job_set=job_set, queue=queue, timeout=timeout, on_progress=report
            )
        )

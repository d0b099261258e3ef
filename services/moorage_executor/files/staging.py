"""Puts an attempt's input files into its sandbox, and only then passes it on to the keeper.

Nothing here is recorded. After a restart the executor does not hold the attempt, and is leased it again.
"""

import asyncio
import io
import logging
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import anyio

from moorage_core import limits
from moorage_core.errors import MoorageError, quoted
from moorage_core.quantities import format_duration
from moorage_core.references import UPLOAD_SCHEME
from moorage_executor.files.cache import Cache
from moorage_executor.files.sources import Sink, fetch_upload, fetch_url
from moorage_executor.files.unpacking import Unpacker
from moorage_executor.keeper.messages import Key, Launch
from moorage_executor.keeper.spawn import was_spawned
from moorage_platform.chunk_files import INPUTS_FILE
from moorage_wire import model_pb2 as model

log = logging.getLogger(__name__)

_DOWNLOADS_AT_ONCE = 16
_COPIES_AT_ONCE = 4


class Staging:
    def __init__(self, state: Path, on_ready: Callable[[list[Launch]], None]) -> None:
        """`on_ready` also gets the launches that failed, with a refusal for the keeper to record."""
        self._on_ready = on_ready
        self._cache = Cache(state / "cache")
        self._drafts = state / "staging"
        shutil.rmtree(self._drafts, ignore_errors=True)
        self._under_way: dict[Key, anyio.CancelScope] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._downloads = anyio.Semaphore(_DOWNLOADS_AT_ONCE)
        self._copies = anyio.CapacityLimiter(_COPIES_AT_ONCE)

    def begin(
        self, launch: Launch, files: Sequence[model.InputFile], sandbox: str, inputs: bytes | None
    ) -> None:
        """`inputs` lists its chunks."""
        scope = self._under_way[launch.key] = anyio.CancelScope()
        task = asyncio.create_task(self._run(launch, files, inputs, Path(sandbox), scope))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def cancel(self, keys: Iterable[Key]) -> list[Key]:
        """Returns those that were being staged. They will never start."""
        cancelled = [key for key in keys if key in self._under_way]
        for key in cancelled:
            self._under_way.pop(key).cancel()
        return cancelled

    async def _run(
        self,
        launch: Launch,
        files: Sequence[model.InputFile],
        inputs: bytes | None,
        sandbox: Path,
        scope: anyio.CancelScope,
    ) -> None:
        try:
            with scope, anyio.fail_after(limits.INPUT_SECONDS):
                # A sandbox appears whole. One that exists was staged before, and may be in use.
                if not sandbox.exists() and not was_spawned(str(sandbox)):
                    await self._stage(launch, files, inputs, sandbox)
        except TimeoutError:
            launch.refusal = f"Its input files were not there after {format_duration(limits.INPUT_SECONDS)}."
        except MoorageError as error:
            launch.refusal = str(error)
        except Exception as error:  # Whatever it was, the attempt must come to an end.
            log.exception("Staging job %d failed.", launch.key[0])
            launch.refusal = f"Its input files cannot be prepared: {error}."
        if not scope.cancel_called:
            del self._under_way[launch.key]
            self._on_ready([launch])

    async def _stage(
        self, launch: Launch, files: Sequence[model.InputFile], inputs: bytes | None, sandbox: Path
    ) -> None:
        self._drafts.mkdir(0o700, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self._drafts))
        unpacker = Unpacker(draft, anyio.from_thread.check_cancelled)
        try:
            for file in files:
                try:
                    await self._add(unpacker, file, launch)
                except (MoorageError, OSError) as error:
                    cause = str(getattr(error, "strerror", None) or error).rstrip(".")
                    raise MoorageError(f"Input file {_name(file)}: {cause}.") from None
            if inputs is not None:
                await anyio.to_thread.run_sync(unpacker.add_file, INPUTS_FILE, io.BytesIO(inputs), False)
            await anyio.to_thread.run_sync(unpacker.finish)
            sandbox.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(sandbox)
        finally:
            if draft.exists():
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(shutil.rmtree, draft, True)

    async def _add(self, unpacker: Unpacker, file: model.InputFile, launch: Launch) -> None:
        uploaded = file.url.startswith(UPLOAD_SCHEME)
        sha256 = file.url.removeprefix(UPLOAD_SCHEME) if uploaded else file.sha256.lower()

        async def fetch(sink: Sink) -> None:
            async with self._downloads:
                await (
                    fetch_upload(sha256, sink)
                    if uploaded
                    else fetch_url(file.url, launch, bool(sha256), sink)
                )

        with await self._cache.open(sha256, fetch) as content:
            if file.unpack:
                copy: Callable[[], object] = partial(unpacker.add_archive, file.path, content)
            else:
                copy = partial(unpacker.add_file, file.path, content, file.executable)
            await anyio.to_thread.run_sync(copy, limiter=self._copies)


def _name(file: model.InputFile) -> str:
    """Without a URL's query, which may hold a signature."""
    return quoted(file.path if file.url.startswith(UPLOAD_SCHEME) else file.url.partition("?")[0])

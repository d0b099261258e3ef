"""A call as a job's spec, and the job's end as the call's outcome."""

import base64
import dataclasses
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from moorage import fields
from moorage.async_client import AsyncClient
from moorage.encoding import encode_one
from moorage.functions import worker
from moorage.functions.errors import JobFailed, RemoteTraceback
from moorage.input_files import InputFile, listed
from moorage.records import Event
from moorage.remote_files import address_of, read_pieces
from moorage.specs import JobSpec
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, MoorageError, NotFound
from moorage_wire.files_pb2 import ReadFileRequest

# Anything larger is uploaded.
_INLINE_BYTES = 16 * limits.KIB
_STDERR_TAIL_BYTES = 2 * limits.KIB
_START = f"import os; exec(os.environ['{worker.PREFIX}WORKER'])"
# These would make more jobs than one for a call, or one job for many calls.
_NOT_FOR_CALLS = (
    "command",
    "nodes",
    "min_nodes",
    "array",
    "grid",
    "params",
    "max_running",
    "max_failures",
    "key",
)


class Pickled(NamedTuple):
    data: bytes
    # Of data that is too large to go into a spec.
    checksum: str

    @classmethod
    def of(cls, value: object, what: str) -> "Pickled":
        data = cloudpickle.dumps(value)
        if len(data) > limits.CALL_BYTES:
            raise LimitExceeded(
                f"{what}: {len(data) / limits.MIB:,.1f} MiB when pickled, and the most is "
                f"{limits.CALL_BYTES // limits.MIB} MiB. Save the data to a file, and pass its path or URL."
            )
        return cls(data, hashlib.sha256(data).hexdigest() if len(data) > _INLINE_BYTES else "")


class Call(NamedTuple):
    label: str
    function: Pickled
    arguments: Pickled


class CallSpecs:
    """Makes the specs of an executor's calls from the options that they share."""

    def __init__(self, python: str | os.PathLike[str] | None, options: dict[str, Any]) -> None:
        known = {field.name for field in dataclasses.fields(JobSpec)}.difference(_NOT_FOR_CALLS)
        if refused := sorted(options.keys() - known):
            raise InvalidInput(
                f"{refused[0]}: an Executor has no such option. Use {', '.join(sorted(known))}."
            )
        elsewhere = any(options.get(name) for name in ("image", "application", "setup"))
        program = python or ("python3" if elsewhere else sys.executable)
        self._shared = shared = JobSpec([program, "-u", "-c", _START], **options)
        # The caller may change directory before its calls are sent.
        if directory := shared.working_directory:
            shared.working_directory = Path(fields.text("working_directory", directory)).absolute()
        encode_one(dataclasses.replace(shared, files=(), upload=False))  # Refuses bad options at once.
        self._files = listed(shared.files)
        self._env = {
            **(shared.env or {}),
            f"{worker.PREFIX}WORKER": inspect.getsource(worker),
            f"{worker.PREFIX}PYTHON": worker.python_version(),
            f"{worker.PREFIX}PATH": os.pathsep.join(_own_import_paths(shared)),
        }

    def spec(self, call: Call, folder: Path) -> JobSpec:
        """`folder` holds what is to be uploaded, until the spec is submitted."""
        env, files = dict(self._env), list(self._files)
        for name, part in ((worker.FUNCTION, call.function), (worker.ARGUMENTS, call.arguments)):
            if part.checksum:
                if not (file := folder / part.checksum).exists():
                    file.write_bytes(part.data)
                files.append(InputFile(file, worker.PREFIX + name))
            else:
                env[worker.PREFIX + name] = base64.b64encode(part.data).decode()
        return dataclasses.replace(
            self._shared, command=[*self._shared.command, call.label], env=env, files=files
        )


def _own_import_paths(shared: JobSpec) -> list[str]:
    """Where the caller's own modules are, such as its script's folder. Libraries are the host's affair."""
    libraries = sys.prefix, sys.base_prefix
    paths = [Path(entry).absolute() for entry in sys.path]
    own = [path for path in paths if not any(map(path.is_relative_to, libraries))]
    if shared.upload:
        # The job starts in a copy of that folder.
        top = Path(shared.working_directory or ".").absolute()
        own = [path.relative_to(top) for path in own if path.is_relative_to(top)]
    return list(map(str, own))


async def outcome_of(client: AsyncClient, job: int, end: Event) -> tuple[object, BaseException | None]:
    """What the function returned, or else what it raised. Raises JobFailed if it did neither."""
    if end.type == "succeeded" or (end.type == "failed" and end.exit_code == worker.RAISED_EXIT_CODE):
        with suppress(NotFound):
            address = address_of(job, worker.RESULT_FILE, None, end.attempt)
            # `read_file` would also try the working directory, where such a file may be anybody's.
            address.in_sandbox = True
            pieces = read_pieces(client._connection, ReadFileRequest(address=address))
            return _unpickled(job, b"".join([piece async for piece in pieces]))
    if end.type == "succeeded":
        words = f"Job {job} succeeded, but its sandbox holds no result."
    else:
        words = f"Job {job} {end.type} without a result: {end.reason.rstrip('.')}."
    if end.attempt and (tail := await _tail(client.logs(job, stderr=True))):
        words += f" Its stderr ends:\n{tail}"
    raise _failed(job, words)


def _unpickled(job: int, data: bytes) -> tuple[object, BaseException | None]:
    trace, outcome = pickle.loads(data)
    cause = RemoteTraceback(f"in job {job}\n{trace.rstrip()}") if trace else None
    try:
        value = pickle.loads(outcome)
    except Exception as error:
        if cause:
            raise _failed(
                job, f"Job {job} raised what cannot be unpickled: {trace.splitlines()[-1]}"
            ) from cause
        raise _failed(job, f"The result of job {job} cannot be unpickled here: {error!r}") from error
    if not cause:
        return value, None
    value.__cause__ = cause
    return None, value


async def _tail(output: AsyncIterator[bytes]) -> str:
    tail = b""
    with suppress(MoorageError):  # Its host may be gone.
        async for chunk in output:
            tail = (tail + chunk)[-_STDERR_TAIL_BYTES:]
    return tail.decode(errors="replace").strip()


def _failed(job: int, words: str) -> JobFailed:
    error = JobFailed(words)
    error.job = job
    return error

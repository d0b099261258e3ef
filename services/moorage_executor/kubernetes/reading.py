"""Answers requests for a pod's output and files, while it runs and once it is gone."""

from pathlib import Path

import anyio

from moorage_armada.manifests import SANDBOX
from moorage_core.errors import MoorageError
from moorage_executor.files.reading import FileReader
from moorage_executor.host.accounts import Accounts
from moorage_executor.host.output import OutputReader
from moorage_executor.keeper.spawn import was_spawned
from moorage_executor.kubernetes.api import ApiError
from moorage_executor.kubernetes.escort import UNKEPT_SUFFIX, Escort
from moorage_executor.ledger import Ledger
from moorage_wire.executor_pb2 import OutputReply, OutputRequest
from moorage_wire.model_pb2 import STDOUT

_LOOK_AGAIN_SECONDS = 0.5
# The api waits four seconds longer than it asks to be held.
_ANSWER_SECONDS = 3.0
_NO_HELPER = "a pod's files can be read only if its job has input files, --upload or --workdir ''."


class Reader:
    def __init__(self, state: Path, ledger: Ledger) -> None:
        self._ledger = ledger
        self._output, self._files = (
            OutputReader(ledger),
            FileReader(state, ledger, Accounts({}, False, state)),
        )

    async def read(self, request: OutputRequest, sandbox: str, escort: Escort | None) -> OutputReply:
        if escort and not self._ledger.is_live(escort.attempt.key):
            escort = None
        if not request.HasField("file"):
            if escort and request.stream == STDOUT:
                await escort.logs.refresh(bool(request.wait_seconds), _ANSWER_SECONDS)
            return await self._output.read(request, sandbox)
        if request.file.directory:
            return OutputReply(complete=not escort)
        reply = await self._from_pod(request, escort) if escort else None
        reply = reply or await self._from_copy(request, sandbox)
        if reply.HasField("found"):
            # One for all, so that a file is the same one in the pod and in the copy.
            reply.found.root, reply.found.in_sandbox, reply.found.identity = SANDBOX, True, 1
        return reply

    async def _from_pod(self, request: OutputRequest, escort: Escort) -> OutputReply | None:
        """None once there is a copy, or no pod."""
        attempt, deadline = escort.attempt, anyio.current_time() + request.wait_seconds
        if attempt.uid and not escort.has_helper:
            raise MoorageError(_NO_HELPER)
        while not Path(attempt.sandbox).exists() and self._ledger.is_live(attempt.key):
            if not attempt.started_us:
                return OutputReply()
            try:
                if escort.helper_runs:
                    reply = await escort.helper.read(request)
                    is_idle = reply.HasField("found") and reply.size == request.offset
                    if not is_idle or anyio.current_time() >= deadline:
                        return reply
            except MoorageError as error:
                is_going = Path(attempt.sandbox).exists() or not escort.helper_runs
                if not is_going and not (isinstance(error, ApiError) and error.may_pass):
                    raise
            if anyio.current_time() > deadline + _ANSWER_SECONDS:
                raise MoorageError("its pod does not answer. Try again.")
            await anyio.sleep(_LOOK_AGAIN_SECONDS)
        return None

    async def _from_copy(self, request: OutputRequest, sandbox: str) -> OutputReply:
        if was_spawned(sandbox) and not Path(sandbox).exists():
            note = Path(sandbox + UNKEPT_SUFFIX)
            raise MoorageError(f"they were not kept, as {note.read_text()}." if note.exists() else _NO_HELPER)
        return await self._files.read(request, sandbox)

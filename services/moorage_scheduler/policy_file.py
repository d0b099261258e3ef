"""Watches MOORAGE_POLICY_FILE for the leader."""

import os
from collections.abc import Callable
from pathlib import Path

import anyio
import anyio.to_thread

from moorage_core.errors import InvalidInput
from moorage_platform.policy_text import path_text, read_policy_text
from moorage_wire.api_pb2 import ApplyPolicyRequest
from moorage_wire.commands_pb2 import Command

# Reading a small file by its name sees renames, symlink swaps and network mounts, where notices get lost.
_POLL_SECONDS = 0.4


class PolicyFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: ApplyPolicyRequest | None = None
        self._reported: ApplyPolicyRequest | None = None

    def poll(self) -> ApplyPolicyRequest | None:
        """What the file holds at the first poll, and after each change that lasts from one to the next.

        A file is missing, empty or cut short for a moment while it is saved, and its first half may be valid.
        """
        before, self._seen = self._seen, self._read()
        if self._seen == self._reported or before not in (None, self._seen):
            return None
        self._reported = self._seen
        return self._seen

    def _read(self) -> ApplyPolicyRequest:
        """With no source, the origin says why there is none."""
        # Opening a pipe would block for good. Unlike Path's, these two never raise.
        if os.path.exists(self._path) and not os.path.isfile(self._path):  # noqa: PTH110, PTH113
            return ApplyPolicyRequest(origin=f"{path_text(self._path)}: it is not a regular file. Name one.")
        try:
            return ApplyPolicyRequest(source=read_policy_text(self._path), origin=path_text(self._path))
        except InvalidInput as error:
            return ApplyPolicyRequest(origin=str(error))


async def watch_policy_file(path: str, fire: Callable[[Command], None]) -> None:
    """Runs until cancelled, unless there is no path."""
    file = PolicyFile(Path(path))
    while path:
        # In a thread, so that a mount that hangs does not cost the leader its lease.
        if change := await anyio.to_thread.run_sync(file.poll, abandon_on_cancel=True):
            fire(Command(policy_file=change))
        await anyio.sleep(_POLL_SECONDS)

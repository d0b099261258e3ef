"""Copies the output of a job, or of every member of a gang, to this process's own."""

import asyncio
import os
import select
import sys
from collections.abc import AsyncIterator

from moorage import AsyncClient, MoorageError, Submission
from moorage_core import limits

# A longer line of a gang's member is broken, so that memory stays bounded.
_LONGEST_LINE_BYTES = 1 * limits.MIB


class OutputRelay:
    def __init__(self, client: AsyncClient, submission: Submission, stdout_to_stderr: bool) -> None:
        self._client = client
        self._submission = submission
        self._stdout = sys.stderr if stdout_to_stderr else sys.stdout
        self._writing = asyncio.Lock()
        self.failures: list[MoorageError] = []

    async def copy(self) -> None:
        """Returns when the jobs have ended and all is written. A closed pipe raises BrokenPipeError."""
        streams = [
            asyncio.create_task(self._copy(rank, stderr))
            for rank in range(self._submission.count)
            for stderr in (False, True)
        ]
        try:
            await asyncio.gather(*streams)
        finally:
            for stream in streams:
                stream.cancel()

    async def _copy(self, rank: int, stderr: bool) -> None:
        # A quick first attempt may be over already. Those of a job that is only being joined are no news.
        attempt = None if self._submission.duplicate else 1
        chunks: AsyncIterator[bytes] = self._client.logs(
            self._submission.first + rank, follow=True, stderr=stderr, attempt=attempt, later_attempts=True
        )
        if self._submission.count > 1:
            chunks = tagged_lines(chunks, f"[{rank}] ".encode())
        descriptor = (sys.stderr if stderr else self._stdout).fileno()
        try:
            async for chunk in chunks:
                # In a thread, so that Ctrl-C still cancels the job while a pager is not reading.
                async with self._writing:
                    await asyncio.to_thread(_write_all, descriptor, chunk)
        except MoorageError as error:
            self.failures.append(error)


async def tagged_lines(chunks: AsyncIterator[bytes], tag: bytes) -> AsyncIterator[bytes]:
    """Whole lines, each behind the tag. A carriage return ends one too, for progress bars."""
    held = b""
    async for chunk in chunks:
        lines = (held + chunk).splitlines(keepends=True)
        # A final "\r" may be the first half of "\r\n".
        held = b"" if lines[-1].endswith(b"\n") else lines.pop()
        if len(held) > _LONGEST_LINE_BYTES:
            lines.append(held + b"\n")
            held = b""
        if lines:
            yield tag + tag.join(lines)
    if held:
        yield tag + held + b"\n"


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # Whoever shares the descriptor has made it non-blocking.
            select.select([], [descriptor], [])

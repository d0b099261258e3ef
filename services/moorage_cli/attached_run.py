"""moorage run without --detach: the job behaves like a command that was typed here."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime

import click

from moorage import AsyncClient, Gang, JobSpec, MoorageError, Progress, Submission
from moorage_cli.connecting import OutageNotice
from moorage_cli.output_relay import OutputRelay
from moorage_cli.progress_display import (
    ProgressBar,
    describe_state,
    name_unsuccessful,
    summary,
)
from moorage_cli.terminal import print_json, say

_FIRST_NARRATION_SECONDS = 0.1
_FIRST_EXPLANATION_SECONDS = 1.0
_LONGEST_EXPLANATION_PAUSE_SECONDS = 60.0
_SHOW_CURSOR = "\x1b[?25h"


class AttachedRun:
    def __init__(self, spec: JobSpec | Gang, as_json: bool) -> None:
        self._spec = spec
        self._parts = spec.specs if isinstance(spec, Gang) else [spec]
        self._as_json = as_json
        self._client = AsyncClient(on_outage=OutageNotice())
        self._submission: Submission | None = None
        # Set by a signal, or by a closed pipe, which then stands for SIGPIPE.
        self._interrupted = asyncio.Event()
        self._signal = 0

    async def until_ended(self) -> int:
        """Returns the exit status."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        async with self._client:
            # An interrupt does not abandon this: the job might be stored, and then nobody would cancel it.
            self._submission = submission = await self._client.submit(self._spec)
            if submission.duplicate:
                say(f"Job {submission.id} already has this key. Following it; Ctrl-C will leave it running.")
            following = asyncio.create_task(self._follow(submission))
            interrupted = asyncio.create_task(self._interrupted.wait())
            try:
                await asyncio.wait([following, interrupted], return_when=asyncio.FIRST_COMPLETED)
                if self._signal and not following.done():
                    if submission.duplicate:
                        self._leave()
                    await self._client.cancel(submission)
                status = await following
            finally:
                following.cancel()
                interrupted.cancel()
            if self._as_json:
                print_json(await self._client.job(submission))
        return 128 + self._signal if self._signal else status

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGINT and sys.stderr.isatty():
            click.echo(err=True)  # Past the "^C" that the terminal has echoed.
        first = self._signal in (0, signal.SIGPIPE)
        self._signal = number
        submission = self._submission
        if not first or (submission and submission.duplicate):
            self._leave()
        self._interrupted.set()
        job = f"job {submission.id}" if submission else "the job"
        with suppress(BrokenPipeError):
            say(f"Cancelling {job}. Ctrl-C again to leave now.")

    def _leave(self) -> None:
        with suppress(OSError):
            click.echo(_SHOW_CURSOR if sys.stderr.isatty() else "", nl=False, err=True)
            if self._submission is None:
                say("Left without an answer. `moorage jobs` shows whether the job was stored.")
            elif self._signal != signal.SIGPIPE:
                say(f"Left. `moorage job {self._submission.id}` shows how it stands.")
        # An orderly exit would wait for a thread that may be stuck writing to a full pipe.
        os._exit(128 + self._signal)

    async def _follow(self, submission: Submission) -> int:
        explaining = asyncio.create_task(_explain_waiting(submission))
        try:
            if submission.count in (1, sum(part.nodes for part in self._parts)):
                return await self._follow_output(submission)
            return await self._follow_array(submission)
        finally:
            explaining.cancel()

    async def _follow_array(self, submission: Submission) -> int:
        say(f"Jobs {submission.id}. `moorage logs {submission.id} --rank N` prints a task's output.")
        with ProgressBar() as bar:
            progress = await self._client.wait(submission, on_progress=bar.update)
        if not self._signal:
            await asyncio.to_thread(name_unsuccessful, progress)
        say(summary(progress))
        if progress.failed and not self._signal:
            say(f"To run them again: moorage retry {submission.id} --failed")
        return 0 if progress.ok else 1

    async def _follow_output(self, submission: Submission) -> int:
        relay = OutputRelay(self._client, submission, stdout_to_stderr=self._as_json)
        copying = asyncio.create_task(self._copy(relay))
        narrating = asyncio.create_task(_narrate_restarts(submission))
        try:
            progress = await self._client.wait(submission)
            await copying
        finally:
            copying.cancel()
            narrating.cancel()
        if self._signal:
            return 1
        if relay.failures:
            say(f"The output is incomplete. {relay.failures[0]}")
        return await self._report(submission, progress) or int(bool(relay.failures))

    async def _copy(self, relay: OutputRelay) -> None:
        try:
            await relay.copy()
        except BrokenPipeError:
            # As for a local command, `| head` is the end of it.
            self._signal = self._signal or signal.SIGPIPE
            self._interrupted.set()
        except OSError as error:
            relay.failures.append(MoorageError(f"It could not be written here: {error.strerror}."))

    async def _report(self, submission: Submission, progress: Progress) -> int:
        """Says what the exit status alone would not, and returns that status."""
        if (culprit := progress.culprit) is None:
            return 0 if progress.ok else 1
        job = _name_member(submission, culprit.job)
        if culprit.cause != "exited" or submission.count > 1:
            say(describe_state(job, culprit.state, culprit.reason))
        command = self._parts[0].command
        if culprit.cause == "start-failed" and len(command) == 1 and " " in str(command[0]):
            say("The command was one word with spaces. Drop the quotes, or use: moorage run -- sh -c '...'")
        return culprit.exit_code if culprit.exit_code and 0 < culprit.exit_code < 256 else 1


async def _narrate_restarts(submission: Submission) -> None:
    """Says when the job is stopped to be queued again, and when it runs anew."""
    # Most jobs end sooner, and are spared a watch on the log. It starts from their submission all the same.
    await asyncio.sleep(_FIRST_NARRATION_SECONDS)
    # Earlier attempts of a job that is only being joined are no news.
    since = datetime.now(UTC) if submission.duplicate else None
    with suppress(MoorageError, BrokenPipeError):
        async with AsyncClient() as client:
            async for event in client.events(submission, follow=True):
                if not event.job or (since and event.time and event.time < since):
                    continue
                job = _name_member(submission, event.job)
                if event.type == "stopping" and event.reason.startswith(("preempted", "moved")):
                    say(f"Job {job} is being {event.reason}.")
                elif event.type in ("requeued", "reopened"):
                    say(f"Job {job} is queued again ({event.reason}). Following it into its next attempt.")
                elif event.type == "leased" and event.attempt != 1:
                    say(f"Job {job} starts again on {event.node}, as attempt {event.attempt}.")


def _name_member(submission: Submission, job: int) -> str:
    return f"{submission.id} (rank {job - submission.first})" if submission.count > 1 else str(job)


async def _explain_waiting(submission: Submission) -> None:
    """Says why the job has not started, and again when the reason changes."""
    pause, said = _FIRST_EXPLANATION_SECONDS, ""
    # Its own client, which keeps quiet: the job does not need the read model that this asks.
    async with AsyncClient() as client:
        while True:
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_EXPLANATION_PAUSE_SECONDS)
            with suppress(MoorageError, BrokenPipeError):
                [job] = await client.jobs(submission.first)
                if job.state != "queued":
                    return
                if (words := describe_state(submission.id, job.state, job.reason)) != said:
                    say(said := words)

"""Accompanies one attempt from its lease until its pod is cleared away."""

import asyncio
import logging
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from moorage_core import limits
from moorage_core.errors import MoorageError
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_executor.files.declared import declared_in
from moorage_executor.kubernetes import endings
from moorage_executor.kubernetes.api import ApiError, KubeApi
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.endings import Ended, Ending
from moorage_executor.kubernetes.exposure import GangServices
from moorage_executor.kubernetes.guests import Guests
from moorage_executor.kubernetes.helper import INPUTS_SUFFIX, READER, STAGER, Helper
from moorage_executor.kubernetes.logs import LogCopy
from moorage_executor.kubernetes.settings import Settings
from moorage_executor.ledger import Ledger
from moorage_platform.clock import now_us
from moorage_wire import model_pb2 as model

log = logging.getLogger(__name__)

# Beside a sandbox: why it was not kept.
UNKEPT_SUFFIX = ".unkept"
# Others' finished pods may stay for long, and need not be reported again at each restart.
SETTLED_SUFFIX = ".settled"
# A kubelet rotates logs, and a node may be lost with them.
_LOG_COPY_SECONDS = 60.0
# Kubernetes tells times to the second, so the executor's own clock is better for what has just happened.
_JUST_NOW_US = 2_000_000


@dataclass(frozen=True)
class Means:
    api: KubeApi
    settings: Settings
    ledger: Ledger
    guests: Guests
    gang_services: GangServices
    log_turns: asyncio.Semaphore


class Escort:
    def __init__(self, means: Means, attempt: Attempt) -> None:
        self.attempt, self.helper = attempt, Helper(means.api, attempt)
        self.logs = LogCopy(means.api, attempt, means.settings.max_output, means.log_turns)
        self._means, self._settings = means, means.settings
        self._delivered = False
        self._pending_since = self._copied_at = anyio.current_time()

    @property
    def has_helper(self) -> bool:
        return not self.attempt.mark.guest and any(
            one.name == READER for one in self.attempt.pod.spec.containers
        )

    @property
    def helper_runs(self) -> bool:
        running = endings.state_of(self.attempt.pod, READER).HasField("running")
        return self.has_helper and running and not self.attempt.is_over

    async def run(self, begin: Callable[[Attempt], Awaitable[None]] | None) -> None:
        """Without `begin`, its pod exists already."""
        attempt, means = self.attempt, self._means
        try:
            ending = await self._until_ended(begin)
            try:
                await self._wind_up()
            except Exception:  # Whatever it was, the attempt must come to an end.
                log.exception("What job %d leaves cannot be saved.", attempt.key[0])
                await self._remove()
            if ending.exit_code == NO_EXIT_CODE and attempt.started_us:
                ending = ending._replace(exit_code=endings.exit_code_of(attempt.pod))
            if ending[:2] != (model.CAUSE_EXITED, 0):
                attempt.report.MergeFrom(endings.report_of(attempt.pod))
            self._describe()
            own = (one for one in attempt.pod.status.containerStatuses if one.name != READER)
            finishes = (one.state.terminated.finishedAt.seconds for one in own)
            ended_us = max(attempt.started_us, _moment(max(finishes, default=0)))
            if ending[:2] == (model.CAUSE_EXITED, 0) and (chunks := declared_in(attempt.sandbox)):
                means.ledger.declare(attempt.key, chunks)
            means.ledger.report_ends([(attempt.key, attempt.started_us, ended_us, *ending)])
            # Until then, the pod is the record from which a restarted executor would report again.
            await attempt.until(lambda: attempt.settled)
            await self._clear_away()
        finally:
            self.logs.abandon()

    async def _until_ended(self, begin: Callable[[Attempt], Awaitable[None]] | None) -> Ending:
        try:
            if begin:
                await begin(self.attempt)
                self._pending_since = anyio.current_time()
            while True:
                await self._step()
        except Ended as ended:
            return ended.ending
        except ApiError as error:
            return Ending(model.CAUSE_START_FAILED, detail=f"Kubernetes refuses it: {error}")
        except MoorageError as error:
            return Ending(model.CAUSE_START_FAILED, detail=str(error))
        except Exception as error:  # One malformed pod must not end the executor.
            log.exception("Job %d cannot be handled.", self.attempt.key[0])
            return Ending(model.CAUSE_START_FAILED, detail=f"Its pod cannot be handled: {error}.")

    async def _step(self) -> None:
        """Does the one thing that is due, or waits for a change. Raises Ended."""
        attempt, pod = self.attempt, self.attempt.pod
        self._note_start()
        if attempt.stopping:
            raise Ended(Ending(model.CAUSE_STOPPED))
        time_left = (attempt.started_us + attempt.mark.time_limit_us - now_us()) / 1e6
        is_limited = bool(attempt.mark.time_limit_us and attempt.started_us)
        if (
            self.has_helper
            and self._job_has_ended()
            and not pod.status.reason
            and Path(attempt.sandbox).exists()
        ):
            attempt.disturbed = False  # An earlier life of this executor was removing the helper.
        if attempt.disturbed:
            if is_limited and time_left <= 0:  # An earlier life of this executor was stopping it.
                raise Ended(Ending(model.CAUSE_TIME_LIMIT))
            if attempt.mark.guest:
                await self.logs.follow()
                await self._means.guests.cancel(attempt.key[0])
            raise Ended(Ending(model.CAUSE_EVICTED, detail=endings.disruption_of(pod)))
        if self.has_helper and self._job_has_ended() and not pod.status.reason:
            job = next(one for one in pod.status.containerStatuses if one.name == pod.spec.containers[0].name)
            raise Ended(endings.container_ending(pod, job))
        if attempt.is_over:
            raise Ended(endings.ending_of(pod))
        if is_limited and time_left <= 0:
            raise Ended(Ending(model.CAUSE_TIME_LIMIT))
        if attempt.started_us:
            await attempt.change(min(time_left, _LOG_COPY_SECONDS) if is_limited else _LOG_COPY_SECONDS)
            if anyio.current_time() - self._copied_at >= _LOG_COPY_SECONDS:
                self._copied_at = anyio.current_time()
                self.logs.catch_up()
        elif self.has_helper and endings.state_of(pod, STAGER).HasField("running") and not self._delivered:
            await self._deliver_inputs()
        else:
            await self._wait_for_start()

    def _job_has_ended(self) -> bool:
        return bool(endings.first_state(self.attempt.pod).HasField("terminated"))

    def _note_start(self) -> None:
        attempt = self.attempt
        if attempt.uid:
            self.logs.note_start()
        if not attempt.started_us and attempt.uid and (started := endings.start_of(attempt.pod)):
            attempt.started_us = _moment(started)
            self._describe()
            report = attempt.key, attempt.started_us, 0, model.CAUSE_UNSPECIFIED, NO_EXIT_CODE, ""
            self._means.ledger.report_starts([report])

    def _describe(self) -> None:
        if self.attempt.report.ListFields():
            self._means.ledger.describe_pod(self.attempt.key, self.attempt.report)

    async def _wait_for_start(self) -> None:
        settings = self._settings
        if not (
            obstacle := endings.obstacle_of(self.attempt.pod, settings.stuck_after, settings.image_patience)
        ):
            await self.attempt.change()
            self._pending_since = anyio.current_time()
        elif (left := self._pending_since + obstacle[0] - anyio.current_time()) > 0:
            await self.attempt.change(left)
        else:
            raise Ended(obstacle[1])

    async def _deliver_inputs(self) -> None:
        attempt = self.attempt
        delivery = asyncio.create_task(self.helper.deliver_inputs())
        delivery.add_done_callback(lambda _: attempt.wake())
        try:
            await attempt.until(
                lambda: delivery.done() or attempt.stopping or attempt.gone, limits.INPUT_SECONDS
            )
            failure = delivery.exception() if delivery.done() else "it took too long"
        finally:
            delivery.cancel()
        self._delivered = True
        # The container that received them exits at once, and may cut off the answer.
        if failure and not await attempt.until(lambda: attempt.stopping or self._has_inputs(), 5):
            may_pass = isinstance(failure, ApiError) and failure.may_pass
            cause = model.CAUSE_RETURNED if may_pass else model.CAUSE_START_FAILED
            raise Ended(Ending(cause, detail=f"Its input files cannot be put into its pod: {failure}."))

    def _has_inputs(self) -> bool:
        return bool(endings.state_of(self.attempt.pod, STAGER).HasField("terminated"))

    async def _wind_up(self) -> None:
        """Saves what there is to save. Afterwards its pod holds nothing of its node."""
        attempt = self.attempt
        if attempt.uid and not attempt.is_over:
            await self.logs.follow()
        if self.helper_runs and not attempt.disturbed:
            await self._save_sandbox()
        if self.has_helper and self._job_has_ended():
            await self.logs.finish()
        await self._remove()
        self._note_start()
        await self.logs.finish()
        if (inputs := Path(attempt.sandbox + INPUTS_SUFFIX)).exists():
            await anyio.to_thread.run_sync(shutil.rmtree, inputs, True)
        if self.has_helper and attempt.started_us and not Path(attempt.sandbox).exists():
            self._note_unkept("its helper container was not running at its end")

    async def _save_sandbox(self) -> None:
        attempt = self.attempt
        patience = {
            "TERM": attempt.pod.spec.terminationGracePeriodSeconds,
            "KILL": self._settings.deletion_patience,
        }
        try:
            for signal, seconds in patience.items():
                if endings.first_state(attempt.pod).HasField("running"):
                    await self.helper.signal_job(signal)
                    await attempt.until(lambda: self._job_has_ended() or attempt.is_over, seconds)
            if not Path(attempt.sandbox).exists():
                await self.helper.collect(self._settings.max_sandbox)
        except (MoorageError, OSError) as error:
            self._note_unkept(str(error))

    def _note_unkept(self, why: str) -> None:
        with suppress(OSError), Path(self.attempt.sandbox + UNKEPT_SUFFIX).open("x") as file:
            file.write(why.rstrip("."))

    async def _remove(self) -> None:
        attempt, api = self.attempt, self._means.api
        while attempt.uid and not attempt.is_over:
            patience = attempt.pod.spec.terminationGracePeriodSeconds + self._settings.deletion_patience
            try:
                if endings.is_being_deleted(attempt.pod):
                    patience = (
                        attempt.pod.metadata.deletionGracePeriodSeconds + self._settings.deletion_patience
                    )
                elif attempt.mark.guest:
                    attempt.gone |= not await self._means.guests.evict(attempt.pod)
                else:
                    attempt.gone |= not await api.delete(attempt.path(), attempt.uid)
                if not await attempt.until(lambda: attempt.is_over, patience):
                    log.warning("The kubelet does not end the pod of job %d. Forcing it.", attempt.key[0])
                    await api.delete(attempt.path(), attempt.uid, grace_seconds=0)
                    attempt.gone = True
            except ApiError as error:
                log.warning("The pod of job %d cannot be removed: %s", attempt.key[0], error)
                await attempt.until(lambda: attempt.is_over, patience)

    async def _clear_away(self) -> None:
        attempt = self.attempt
        if attempt.mark.guest and attempt.started_us:
            with suppress(OSError):
                Path(attempt.sandbox + SETTLED_SUFFIX).touch()
        try:
            await self._means.gang_services.leave(attempt)
            if attempt.uid and not (attempt.gone or attempt.mark.guest):
                await self._means.api.delete(attempt.path(), attempt.uid)
        except ApiError as error:
            log.warning("What job %d has left cannot be removed: %s", attempt.key[0], error)


def _moment(seconds: int) -> int:
    now, then = now_us(), seconds * 1_000_000
    return then if 0 < then < now - _JUST_NOW_US else now

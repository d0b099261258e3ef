"""Pods that others create with Moorage as their scheduler: makes jobs of them, binds them and evicts them."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from http import HTTPStatus
from itertools import islice

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1 import generated_pb2 as meta

from moorage_core import limits
from moorage_core.errors import InvalidInput, MoorageError, Unavailable, quoted
from moorage_executor.kubernetes import guest_terms as terms
from moorage_executor.kubernetes.api import ApiError, KubeApi, path_of, patiently, pauses
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.endings import Ended, Ending, is_being_deleted
from moorage_executor.kubernetes.marks import MARK, Identity
from moorage_executor.kubernetes.notices import Notices
from moorage_executor.kubernetes.settings import Settings
from moorage_platform.home import executor_target
from moorage_platform.rpc_client import CALL_FAILURES, as_error, credentials, open_channel
from moorage_wire import model_pb2 as model
from moorage_wire.executor_grpc import ExecutorsStub
from moorage_wire.executor_pb2 import GuestsRequest, GuestsResponse

log = logging.getLogger(__name__)

_SURVEY_SECONDS, _IDLE_SURVEY_SECONDS = 2.0, 30.0
_REFUSED_SECONDS = 10.0
# So that a burst of pods makes a few requests, and not one each.
_GATHER_SECONDS = 0.05
_REQUEST_BYTES = limits.MIB

Gang = tuple[str, str]


class Guests:
    def __init__(self, name: str, api: KubeApi, settings: Settings, identity: Identity) -> None:
        self._name, self._api, self._settings, self._identity = name, api, settings, identity
        self.notices = Notices(api, settings.scheduler_name)
        # All by uid: the pods without a node, those of them that have no job yet, and the others' jobs.
        self._waiting: dict[str, core.Pod] = {}
        self._jobless: dict[str, float] = {}
        self._jobs: dict[str, tuple[int, int]] = {}
        # Each gang's pods that have a node and have not failed, with the owner of those that succeeded.
        self._placed: defaultdict[Gang, dict[str, str | None]] = defaultdict(dict)
        self._gangs: dict[str, Gang] = {}
        self._abandoned: set[int] = set()
        self._wake = asyncio.Event()

    def see(self, pod: core.Pod) -> None:
        if pod.spec.schedulerName != self._settings.scheduler_name:
            return
        uid = pod.metadata.uid
        if is_being_deleted(pod) or pod.status.phase == "Failed":
            self.lose(uid)
        elif pod.spec.nodeName:
            self._stop_waiting(uid)
            if gang := _gang_of(pod):
                self._gangs[uid] = gang
                self._placed[gang][uid] = terms.owner_of(pod) if pod.status.phase == "Succeeded" else None
                self._wake.set()
        elif not pod.spec.schedulingGates:
            self._waiting[uid] = pod
            if uid not in self._jobs:
                self._jobless[uid] = 0
                self._wake.set()

    def lose(self, uid: str) -> None:
        if gang := self._gangs.pop(uid, None):
            del self._placed[gang][uid]
            if not self._placed[gang]:
                del self._placed[gang]
        if unit := self._jobs.get(uid):
            self._abandoned.add(unit[0])
            self._wake.set()
        self._stop_waiting(uid)

    def start_afresh(self) -> None:
        """The jobs belonged to another log."""
        self._jobs.clear()
        self._abandoned.clear()
        self._jobless = dict.fromkeys(self._waiting, 0)
        self._wake.set()

    def take(self, uid: str) -> core.Pod | None:
        """Once its job is leased. None if it waits no more."""
        pod = self._waiting.get(uid)
        self._stop_waiting(uid)
        return pod

    async def bind(self, node: str, attempt: Attempt) -> None:
        """The binding's annotations become the pod's, in the same write."""
        if attempt.uid:
            of = attempt.pod.metadata
            mark = self._identity.sign(attempt.mark, of)
            metadata = meta.ObjectMeta(
                name=of.name, namespace=of.namespace, uid=of.uid, annotations={MARK: mark}
            )
            binding = core.Binding(metadata=metadata, target=core.ObjectReference(kind="Node", name=node))
            try:
                await patiently(partial(self._api.call, "POST", attempt.path("binding"), binding))
                return
            except ApiError as error:
                if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                    self.notices.tell(attempt.pod, "FailedBinding", f"Moorage has given it up: {error}")
                    attempt.pod = core.Pod()
                    raise
            # An earlier try may have got through.
            await attempt.until(lambda: attempt.gone or attempt.pod.spec.nodeName, self._settings.stuck_after)
            if attempt.pod.metadata.annotations.get(MARK) == mark:
                return
            attempt.pod = core.Pod()
        await self.cancel(attempt.key[0])
        raise Ended(Ending(model.CAUSE_STOPPED, detail="Its pod is gone, or has a node already."))

    async def evict(self, pod: core.Pod) -> bool:
        """Returns whether it was there. A disruption budget can delay this, but not prevent it."""
        of, waits = pod.metadata, pauses()
        self.notices.tell(pod, "Evicted", "Moorage has ended its job. `moorage jobs` tells why.")
        eviction: dict[str, object] = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": of.name, "namespace": of.namespace},
            "deleteOptions": {"preconditions": {"uid": of.uid}},
        }
        with anyio.move_on_after(self._settings.deletion_patience):
            while True:
                try:
                    await self._api.call("POST", path_of("pods", of.namespace, of.name, "eviction"), eviction)
                    return True
                except ApiError as error:
                    if not error.may_pass:
                        break
                await anyio.sleep(next(waits))
        return await self._api.delete(path_of("pods", of.namespace, of.name), of.uid)

    async def cancel(self, job: int) -> None:
        waits = pauses()
        while True:
            try:
                await self._ask(GuestsRequest(cancel=[job]))
                return
            except Unavailable:
                await anyio.sleep(next(waits))
            except MoorageError as error:
                log.warning("Job %d cannot be cancelled: %s", job, error)
                return

    async def run(self) -> None:
        surveyed, complaint = -_IDLE_SURVEY_SECONDS, ""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.notices.run)
            while True:
                self._wake.clear()
                try:
                    if self._identity.incarnation:
                        await self._withdraw()
                        await self._submit()
                        period = _SURVEY_SECONDS if self._jobs else _IDLE_SURVEY_SECONDS
                        if self._settings.guests and anyio.current_time() - surveyed >= period:
                            for pod in await self._survey():
                                tasks.start_soon(self._turn_away, pod)
                            surveyed = anyio.current_time()
                except MoorageError as error:
                    if str(error) != complaint:
                        log.warning("Waiting pods cannot be attended to: %s", complaint := str(error))
                    await anyio.sleep(1)
                await anyio.sleep(_GATHER_SECONDS)
                with anyio.move_on_after(_SURVEY_SECONDS):
                    await self._wake.wait()

    def _stop_waiting(self, uid: str) -> None:
        if self._waiting.pop(uid, None):
            self._jobless.pop(uid, None)
            self._jobs.pop(uid, None)
            self.notices.waits_no_more(uid)

    async def _withdraw(self) -> None:
        """Cancels the jobs of deleted pods. The rest of their gangs wait for others to take their place."""
        if abandoned := set(islice(self._abandoned, limits.SPECS_PER_REQUEST)):
            await self._ask(GuestsRequest(cancel=abandoned))
            self._abandoned -= abandoned
            for uid in [uid for uid, (first, _) in self._jobs.items() if first in abandoned]:
                del self._jobs[uid]
                self._jobless[uid] = 0

    async def _submit(self) -> None:
        request, offered, size = GuestsRequest(), [], 0
        for pods in self._units():
            try:
                request.submit.append(terms.unit_for(pods, self._settings))
            except InvalidInput as error:
                self._refuse(pods, str(error))
                continue
            offered.append(pods)
            size += request.submit[-1].ByteSize()
            if size > _REQUEST_BYTES or len(offered) == limits.GUEST_UNITS_PER_REQUEST:
                self._wake.set()
                break
        if not offered:
            return
        answer = await self._ask(request)
        for place, (pods, first) in enumerate(zip(offered, answer.first_job, strict=True)):
            if not first:
                self._refuse(pods, answer.refusals[place])
                continue
            for rank, uid in enumerate(pod.metadata.uid for pod in pods):
                if self._jobless.pop(uid, None) is not None:
                    self._jobs[uid] = first, rank

    def _units(self) -> Iterator[list[core.Pod]]:
        """The pods that can be submitted now, alone or as a gang."""
        gangs: defaultdict[Gang, list[core.Pod]] = defaultdict(list)
        now = anyio.current_time()
        for uid, not_before in list(self._jobless.items()):
            if gang := _gang_of(pod := self._waiting[uid]):
                gangs[gang].append(pod)
            elif not_before <= now:
                yield [pod]
        queued = {_gang_of(self._waiting[uid]) for uid in self._jobs} if gangs else set()
        for gang, pods in gangs.items():
            if any(self._jobless[pod.metadata.uid] <= now for pod in pods):
                yield from self._units_of_gang(gang, sorted(pods, key=terms.seniority), gang in queued)

    def _units_of_gang(self, gang: Gang, pods: list[core.Pod], is_queued: bool) -> Iterator[list[core.Pod]]:
        try:
            size = terms.gang_size(pods)
        except InvalidInput as error:
            self._refuse(pods, str(error))
            return
        placed = Counter(self._placed.get(gang, {}).values())
        running, done = placed[None], placed[owner] if (owner := terms.owner_of(pods[0])) else 0
        if running + done >= size:
            # The gang has started, and these are further pods of its Job.
            yield from ([pod] for pod in pods)
        elif is_queued:
            self._tell_all(pods, f"It waits for the first {size} pods of gang {quoted(gang[1])} to start.")
        elif len(pods) >= size - done:
            yield pods[: size - done]
        else:
            self._tell_all(
                pods, f"Gang {quoted(gang[1])} has {len(pods)} of the {size - done} pods that it needs."
            )

    def _tell_all(self, pods: Sequence[core.Pod], why: str) -> None:
        for pod in pods:
            if pod.metadata.uid in self._waiting:
                self.notices.waits(pod, why)

    def _refuse(self, pods: Sequence[core.Pod], why: str) -> None:
        self._tell_all(pods, f"Moorage cannot take it: {why}")
        for uid in self._jobless.keys() & {pod.metadata.uid for pod in pods}:
            self._jobless[uid] = anyio.current_time() + _REFUSED_SECONDS

    async def _survey(self) -> list[core.Pod]:
        """Tells pods why they wait, and withdraws jobs without a pod. Returns pods whose job has ended."""
        # Before asking, since a job that the answer calls queued may be leased by the time that it comes.
        with_pods = {first + rank for first, rank in self._jobs.values()}
        answer = await self._ask(GuestsRequest(survey=True))
        reasons = {
            job: answer.reasons[index] for job, index in zip(answer.unfinished, answer.reason, strict=True)
        }
        ended = []
        for uid, (first, rank) in list(self._jobs.items()):
            if (reason := reasons.get(first + rank)) is None and first not in self._abandoned:
                ended.append(self._waiting[uid])
                self._stop_waiting(uid)
            elif reason:
                self.notices.waits(self._waiting[uid], f"Moorage job {first + rank} is queued: {reason}")
        # A pod that has yet to be offered again may turn out to have one of them.
        if all(self._jobless.values()) or not self._wake.is_set():
            self._abandoned.update(job for job, reason in reasons.items() if reason and job not in with_pods)
        return ended

    async def _turn_away(self, pod: core.Pod) -> None:
        try:
            await self.evict(pod)
        except ApiError as error:
            log.warning("Pod %s, whose job has ended, cannot be removed: %s", pod.metadata.name, error)

    async def _ask(self, request: GuestsRequest) -> GuestsResponse:
        request.executor, request.incarnation = self._name, self._identity.incarnation
        # In a task of its own, since grpclib reports a lost connection by cancelling it.
        return await asyncio.create_task(_call(request))


async def _call(request: GuestsRequest) -> GuestsResponse:
    target = executor_target()
    try:
        with closing(open_channel(target)) as channel:
            patience = limits.CLIENT_PATIENCE_SECONDS
            return await ExecutorsStub(channel).Guests(
                request, metadata=credentials(target), timeout=patience
            )
    except CALL_FAILURES as failure:
        raise as_error(failure, target) from None


def _gang_of(pod: core.Pod) -> Gang | None:
    return (pod.metadata.namespace, name) if (name := terms.stated(pod, terms.GANG)) else None

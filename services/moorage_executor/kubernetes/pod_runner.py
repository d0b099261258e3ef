"""Gives each lease an escort, and tells each pod that the watch sees to whoever it concerns."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from functools import partial
from pathlib import Path

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_executor.host.retention import keep_longer
from moorage_executor.keeper.layout import Sandboxes
from moorage_executor.kubernetes import marks
from moorage_executor.kubernetes.api import ApiError, KubeApi, path_of
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.endings import is_being_deleted
from moorage_executor.kubernetes.escort import SETTLED_SUFFIX, Escort, Means
from moorage_executor.kubernetes.fleet import Fleet
from moorage_executor.kubernetes.guests import Guests
from moorage_executor.kubernetes.launching import Launcher
from moorage_executor.kubernetes.reading import Reader
from moorage_executor.kubernetes.settings import Settings
from moorage_executor.ledger import Key, Ledger
from moorage_wire.executor_pb2 import Leases, OutputReply, OutputRequest

log = logging.getLogger(__name__)

Begin = Callable[[Attempt], Awaitable[None]]


class PodRunner:
    simulated = False
    credit_window = 2048

    def __init__(
        self, name: str, api: KubeApi, settings: Settings, fleet: Fleet, state: Path, ledger: Ledger
    ) -> None:
        self._name, self._api, self._fleet, self._state, self._ledger = name, api, fleet, state, ledger
        self._identity = identity = marks.Identity(state)
        self.instance, self.incarnation = identity.instance, identity.incarnation
        self.sandboxes = Sandboxes(state, self.incarnation)
        self.guests = Guests(name, api, settings, identity)
        self._launcher, self._reader = (
            Launcher(name, api, settings, identity, fleet, state),
            Reader(state, ledger),
        )
        log_turns = asyncio.Semaphore(limits.KUBERNETES_CALLS_AT_ONCE)
        self._means = Means(api, settings, ledger, self.guests, self._launcher.gang_services, log_turns)
        self._escorts: dict[Key, tuple[Escort, asyncio.Task[None]]] = {}
        self._by_uid: dict[str, Attempt] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        # Until the first list is complete: the marked pods. Escorts must not start on a part of it.
        self._found: dict[str, tuple[marks.Mark, core.Pod]] | None = {}
        # Pods with this executor's name and a mark that it cannot verify.
        self._orphans: dict[str, core.Pod] = {}

    def attempts(self) -> list[Attempt]:
        return list(self._by_uid.values())

    def see(self, pod: core.Pod) -> None:
        uid, mark = pod.metadata.uid, None
        if not (attempt := self._by_uid.get(uid)) and (mark := self._identity.mark_of(pod.metadata)):
            held = self._escorts.get(mark.key)
            if held and not mark.guest and held[0].attempt.uid in ("", uid):
                attempt = self._by_uid[uid] = held[0].attempt
        if not attempt or pod.spec.nodeName:
            self.guests.see(pod)
        if attempt:
            attempt.see(pod)
        elif mark and self._found is not None:
            self._found[uid] = mark, pod
        else:
            self._fleet.see_tenant(pod)
            if mark and not mark.guest and not is_being_deleted(pod):
                self._spawn(self._delete(pod))  # Its creation got through after it was given up.
            elif not self.incarnation and pod.metadata.labels.get(marks.EXECUTOR_LABEL) == self._name:
                self._orphans[uid] = pod

    def lose(self, uid: str, last: core.Pod | None) -> None:
        self.guests.lose(uid)
        self._fleet.lose_tenant(uid)
        (self._found or {}).pop(uid, None)
        if attempt := self._by_uid.pop(uid, None):
            attempt.see(last or attempt.pod, gone=True)

    def adopt(self) -> None:
        """Takes up the pods of this executor's earlier life."""
        found, self._found = self._found or {}, None
        for uid, (mark, pod) in found.items():
            if mark.key in self._escorts or Path(self.sandboxes.sandbox(mark.key) + SETTLED_SUFFIX).exists():
                self._fleet.see_tenant(pod)
                continue
            self._ledger.hold([mark.key])
            attempt = self._by_uid[uid] = self._escort(mark, None)
            attempt.see(pod)
            self._launcher.gang_services.note(attempt)
        if self._escorts:
            log.info("Adopted %d pods.", len(self._escorts))

    def start(self, leases: Leases, fresh: Iterable[tuple[Key, int]]) -> None:
        for key, entry in fresh:
            guests = leases.specs[leases.spec[entry]].pod.guests
            if not guests:
                self._escort(marks.Mark(key, 0, False), partial(self._launcher.launch, leases, entry))
                continue
            grant, node = leases.grants[leases.grant[entry]], leases.node_names[leases.node[entry]]
            mark = marks.Mark(key, grant.time_limit_us, True)
            # Or any user could have another's pod bound, and then evicted.
            if grant.user != f"executor:{self._name}":
                self._escort(mark, _refuse_guests)
                continue
            attempt = self._escort(mark, partial(self.guests.bind, node))
            uid = guests.get(leases.member[entry], "")
            if (pod := self.guests.take(uid)) and uid not in self._by_uid:
                attempt.pod, self._by_uid[uid] = pod, attempt

    def stop(self, keys: Sequence[Key]) -> None:
        for attempt in self._attempts(keys):
            attempt.stopping = True
            attempt.wake()

    def forget(self, keys: Sequence[Key]) -> None:
        for attempt in self._attempts(keys):
            attempt.settled = True
            attempt.wake()

    async def read_output(self, request: OutputRequest) -> OutputReply:
        key = request.job, request.attempt
        held = self._escorts.get(key)
        return await self._reader.read(request, self.sandboxes.sandbox(key), held[0] if held else None)

    async def join(self, incarnation: str) -> None:
        """Others' pods go on, as tenants. So do those of another installation's executor of the same name."""
        own = [
            pod
            for pod in self._orphans.values()
            if pod.metadata.labels.get(marks.INSTALLATION_LABEL) == incarnation
        ]
        for escort, task in self._escorts.values():
            task.cancel()
            if escort.attempt.uid and not escort.attempt.gone:
                self._fleet.see_tenant(escort.attempt.pod)
                if not escort.attempt.mark.guest:
                    own.append(escort.attempt.pod)
                    self._spawn(self._launcher.gang_services.leave(escort.attempt))
        for pod in own:
            self._spawn(self._delete(pod))
        self._escorts, self._by_uid, self._orphans = {}, {}, {}
        self._identity.join(incarnation)
        self.incarnation, self.sandboxes = incarnation, Sandboxes(self._state, incarnation)
        self.guests.start_afresh()

    async def close(self) -> None:
        """The pods go on."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _attempts(self, keys: Iterable[Key]) -> list[Attempt]:
        return [self._escorts[key][0].attempt for key in keys if key in self._escorts]

    def _escort(self, mark: marks.Mark, begin: Begin | None) -> Attempt:
        escort = Escort(self._means, Attempt(mark, self.sandboxes.sandbox(mark.key)))
        self._escorts[mark.key] = escort, self._spawn(self._run(escort, begin))
        return escort.attempt

    async def _run(self, escort: Escort, begin: Begin | None) -> None:
        attempt, uid = escort.attempt, escort.attempt.uid
        await escort.run(begin)
        keep_longer(self.sandboxes.shard(attempt.key))
        del self._escorts[attempt.key]
        self._by_uid.pop(attempt.uid or uid, None)

    async def _delete(self, pod: core.Pod) -> None:
        try:
            await self._api.delete(
                path_of("pods", pod.metadata.namespace, pod.metadata.name), pod.metadata.uid
            )
        except ApiError as error:
            log.warning(
                "Pod %s belongs to no job any more, but cannot be removed: %s", pod.metadata.name, error
            )

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task


async def _refuse_guests(_: Attempt) -> None:
    raise InvalidInput("pod.guests: only the executor submits these. Leave them out.")

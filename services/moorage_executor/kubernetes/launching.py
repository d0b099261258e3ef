"""Turns a lease into a pod that is bound to its node from the start, in one write."""

import math
from http import HTTPStatus
from pathlib import Path

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada.manifests import SANDBOX, add_variables, is_native, pod_for
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.quantities import GPU
from moorage_core.references import DEFAULT_QUEUE
from moorage_executor.files.staging import Staging
from moorage_executor.keeper.messages import Launch
from moorage_executor.kubernetes import marks
from moorage_executor.kubernetes.api import ApiError, KubeApi, path_of, pauses
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.endings import Ended, Ending
from moorage_executor.kubernetes.exposure import Exposure, GangServices
from moorage_executor.kubernetes.fleet import Fleet
from moorage_executor.kubernetes.guard import VISIBLE_GPUS, Guard
from moorage_executor.kubernetes.helper import INPUTS_SUFFIX, READER, add_helpers
from moorage_executor.kubernetes.settings import Settings
from moorage_executor.leased import inputs_at
from moorage_executor.ledger import Key
from moorage_platform.chunk_files import INPUTS_FILE, INPUTS_VARIABLE
from moorage_wire import model_pb2 as model
from moorage_wire.executor_pb2 import Leases


class Launcher:
    def __init__(
        self, name: str, api: KubeApi, settings: Settings, identity: marks.Identity, fleet: Fleet, state: Path
    ) -> None:
        self._name, self._api, self._settings, self._identity, self._fleet = (
            name,
            api,
            settings,
            identity,
            fleet,
        )
        self.gang_services = GangServices(api)
        self._staging = Staging(state, self._staged)
        self._being_staged: dict[Key, Attempt] = {}

    async def launch(self, leases: Leases, entry: int, attempt: Attempt) -> None:
        """Raises Ended, or the reason why it cannot start."""
        spec, node = leases.specs[leases.spec[entry]], leases.node_names[leases.node[entry]]
        queue = leases.grants[leases.grant[entry]].queue or DEFAULT_QUEUE
        guard = Guard(queue, self._settings.allowance_of(queue))
        own_labels = {
            marks.INSTALLATION_LABEL: self._identity.incarnation,
            marks.EXECUTOR_LABEL: self._name,
            marks.JOB_LABEL: str(attempt.key[0]),
            marks.ATTEMPT_LABEL: str(attempt.key[1]),
        }
        pod = self._pod(leases, entry, attempt, guard)
        exposure = Exposure(spec.pod, own_labels, guard, self._settings)
        pod.spec.nodeName = node
        pod.metadata.labels.update(own_labels)
        pod.metadata.annotations[marks.MARK] = self._identity.sign(attempt.mark, pod.metadata)
        if spec.files or entry in leases.inputs:
            await self._stage(
                attempt, spec, inputs_at(leases, entry), "private-urls" in guard.allowance.allow
            )
        if node not in self._fleet:
            raise Ended(Ending(model.CAUSE_UNPLACED, detail=f"Node {node} has left the cluster."))
        attempt.pod = pod
        await self.gang_services.enter(attempt)
        await self._create(attempt, pod)
        attempt.report.addresses.update(
            await exposure.create(self._api, attempt.pod, self._fleet.address(node))
        )

    def _pod(self, leases: Leases, entry: int, attempt: Attempt, guard: Guard) -> core.Pod:
        spec, grant = leases.specs[leases.spec[entry]], leases.grants[leases.grant[entry]]
        namespace, prefix = guard.namespace(spec.pod.namespace), f"moorage-{self._identity.incarnation[:6]}"
        gang, peers = "", {}
        if entry in leases.rendezvous and not _names_itself(spec):
            rendezvous = leases.rendezvous[entry]
            # The port changes with the attempt, so that no member finds one of an earlier attempt.
            gang = f"{prefix}-gang-{attempt.key[0] - leases.member[entry]}-{rendezvous.port}"
            peers["MOORAGE_PEER_DOMAIN"] = f"{gang}.{namespace}.svc"
            if self._fleet.has_address(rendezvous.address):
                peers["MASTER_ADDR"] = f"rank-0.{gang}.{namespace}.svc"
        pod = pod_for(leases, entry, self._settings.default_image, peers)
        guard.check_pod(pod, grant.requests)
        pod.metadata.namespace = namespace
        pod.metadata.name = pod.metadata.name or f"{prefix}-{attempt.key[0]}-{attempt.key[1]}"
        if gang:
            pod.metadata.labels[marks.GANG_LABEL] = pod.spec.subdomain = gang
            pod.spec.hostname = f"rank-{leases.member[entry]}"
        if not (
            pod.spec.serviceAccountName or pod.spec.serviceAccount or pod.spec.automountServiceAccountToken
        ):
            pod.spec.automountServiceAccountToken = False
        has_inputs = bool(spec.files) or entry in leases.inputs
        if is_native(spec):
            if entry in leases.inputs:
                add_variables(pod.spec.containers[0], {INPUTS_VARIABLE: f"{SANDBOX}/{INPUTS_FILE}"})
            if has_inputs or not spec.working_directory:
                add_helpers(pod.spec, self._settings.helper_image, has_inputs)
            if grant.time_limit_us:
                # A deadline would count pulling the image too, so it serves only while the executor is down.
                attempt.mark = attempt.mark._replace(time_limit_us=grant.time_limit_us)
                slack = math.ceil(self._settings.stuck_after) + limits.INPUT_SECONDS * has_inputs
                pod.spec.activeDeadlineSeconds += slack + pod.spec.terminationGracePeriodSeconds
        elif has_inputs or spec.setup or spec.ports:
            raise InvalidInput("pod: it cannot go with files, setup or ports. Say those in the pod spec.")
        elif any(container.name == READER for container in pod.spec.containers):
            raise InvalidInput(f"containers: the name {READER} is Moorage's own. Choose another.")
        # CUDA's images ask for every GPU of the node.
        if not grant.requests.get(GPU) and self._fleet.has_gpus(leases.node_names[leases.node[entry]]):
            for container in (*pod.spec.initContainers, *pod.spec.containers):
                add_variables(container, {VISIBLE_GPUS: "void"})
        return pod

    async def _stage(
        self, attempt: Attempt, spec: model.JobSpec, inputs: bytes | None, private_urls: bool
    ) -> None:
        launch = Launch(attempt.key, [], dict(spec.env), "", 0, 0, "", public_urls_only=not private_urls)
        self._being_staged[attempt.key] = attempt
        self._staging.begin(launch, spec.files, attempt.sandbox + INPUTS_SUFFIX, inputs)
        try:
            await attempt.until(lambda: attempt.stopping or attempt.key not in self._being_staged)
        finally:
            self._being_staged.pop(attempt.key, None)
            self._staging.cancel([attempt.key])
        if launch.refusal:
            raise InvalidInput(launch.refusal)

    def _staged(self, launches: list[Launch]) -> None:
        for launch in launches:
            self._being_staged.pop(launch.key).wake()

    async def _create(self, attempt: Attempt, pod: core.Pod) -> None:
        """If an answer is lost, the name keeps a second try from making a second pod, and the watch tells."""
        waits, give_up_at = pauses(), math.inf
        while not attempt.uid:
            if attempt.stopping:
                raise Ended(Ending(model.CAUSE_STOPPED))
            try:
                created = await self._api.create(path_of("pods", pod.metadata.namespace), pod)
                if not attempt.uid:
                    attempt.pod = created
            except ApiError as error:
                # Also in the way for a while: a namespace's quota, and the pod of the attempt before.
                may_pass = (
                    error.may_pass or error.status == HTTPStatus.CONFLICT or "exceeded quota" in str(error)
                )
                if not may_pass:
                    raise
                give_up_at = min(give_up_at, anyio.current_time() + self._settings.stuck_after)
                if anyio.current_time() >= give_up_at:
                    raise Ended(
                        Ending(model.CAUSE_RETURNED, detail=f"Its pod cannot be made: {error}")
                    ) from None
                await attempt.change(next(waits))


def _names_itself(spec: model.JobSpec) -> bool:
    pod = core.PodSpec.FromString(spec.pod.spec)
    return bool(pod.hostname or pod.subdomain)

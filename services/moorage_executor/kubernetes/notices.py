"""Kubernetes events that tell a pod's owner why it waits."""

import asyncio
import logging
import re
import time

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1 import generated_pb2 as meta

from moorage_executor.kubernetes.api import ApiError, KubeApi, path_of

log = logging.getLogger(__name__)

# Kubernetes keeps an event for an hour.
_REPEAT_SECONDS = 1800.0
_MESSAGE_LENGTH = 1000


class Notices:
    """Sent one at a time, so that a crowd of waiting pods costs the API server little."""

    def __init__(self, api: KubeApi, component: str) -> None:
        self._api, self._component = api, component
        self._unsent: dict[str, core.Event] = {}
        self._told: dict[str, tuple[str, float]] = {}
        self._wake = asyncio.Event()

    def waits(self, pod: core.Pod, why: str) -> None:
        uid, gist = pod.metadata.uid, re.sub(r"[\d.]+[a-z]*", "", why)
        told, at = self._told.get(uid, ("", 0.0))
        if gist != told or time.monotonic() - at > _REPEAT_SECONDS:
            self._told[uid] = gist, time.monotonic()
            self.tell(pod, "FailedScheduling", why)

    def tell(self, pod: core.Pod, reason: str, message: str) -> None:
        of, now = pod.metadata, meta.Time(seconds=int(time.time()))
        self._unsent[f"{reason} {of.uid}"] = core.Event(
            metadata=meta.ObjectMeta(generateName=f"{of.name[:200].rstrip('.-')}-", namespace=of.namespace),
            involvedObject=core.ObjectReference(
                apiVersion="v1", kind="Pod", namespace=of.namespace, name=of.name, uid=of.uid
            ),
            type="Warning",
            reason=reason,
            message=message[:_MESSAGE_LENGTH],
            source=core.EventSource(component=self._component),
            firstTimestamp=now,
            lastTimestamp=now,
            count=1,
        )
        self._wake.set()

    def waits_no_more(self, uid: str) -> None:
        self._told.pop(uid, None)
        self._unsent.pop(f"FailedScheduling {uid}", None)

    async def run(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            while self._unsent:
                event = self._unsent.pop(next(iter(self._unsent)))
                try:
                    await self._api.call("POST", path_of("events", event.metadata.namespace), event)
                except ApiError as error:
                    log.warning("Pod %s cannot be given an event: %s", event.involvedObject.name, error)
                    if error.may_pass:
                        self._told.pop(event.involvedObject.uid, None)

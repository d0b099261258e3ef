"""Keeps up with all objects of one kind: lists them once, then watches from the last version seen."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Generic, TypeVar

import aiohttp
import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1 import generated_pb2 as meta

from moorage_core.errors import Conflict
from moorage_executor.kubernetes.api import ApiError, KubeApi, decode, pauses

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", core.Pod, core.Node)

_PAGE = 500
_WATCH_SECONDS = 240
# The server sends a bookmark each minute, so a longer silence means a dead connection.
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=150)


class Watch(Generic[Kind]):
    def __init__(
        self,
        api: KubeApi,
        kind: type[Kind],
        seen: Callable[[Kind], None],
        gone: Callable[[str, Kind | None], None],
        selector: str = "",
    ) -> None:
        """`gone` gets the uid, and the object's last state unless that was missed."""
        self.listed = asyncio.Event()
        self._api, self._selector = api, selector
        self._kind: type[Kind] = kind
        self._seen: Callable[[Kind], None] = seen
        self._gone: Callable[[str, Kind | None], None] = gone
        self._resource = f"{kind.DESCRIPTOR.name.lower()}s"
        self._uids: set[str] = set()
        self._version = ""

    async def run(self) -> None:
        waits, complaint = pauses(), ""
        while True:
            before = self._version
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except ApiError as error:
                if not self.listed.is_set() and error.status in (400, 401, 403):
                    raise Conflict(
                        f"Cannot list {self._resource}: {error}. Check the credentials, any --node-selector, "
                        "and that ops/kubernetes/rbac.yaml is applied."
                    ) from None
                if error.status == HTTPStatus.GONE or "Too large resource version" in str(error):
                    self._version = before = ""
                if str(error) != complaint:
                    log.warning("Watching %s: %s. Trying again.", self._resource, complaint := str(error))
            if self._version != before:
                waits = pauses()
            else:
                await anyio.sleep(next(waits))

    async def _list(self) -> None:
        kind_of_list = core.PodList if self._kind is core.Pod else core.NodeList
        present, more = set(), ""
        while True:
            query: dict[str, str | int] = {"limit": _PAGE, "continue": more, "labelSelector": self._selector}
            async with self._api.stream(f"/api/v1/{self._resource}", query) as content:
                page = decode(kind_of_list, await content.read())
            for item in page.items:
                present.add(item.metadata.uid)
                self._uids.add(item.metadata.uid)
                # A copy, or whoever keeps it would keep the whole page.
                self._seen(self._kind.FromString(item.SerializeToString()))
            if not (more := getattr(page.metadata, "continue")):
                break
        for uid in self._uids - present:
            self._gone(uid, None)
        self._uids, self._version = present, page.metadata.resourceVersion
        self.listed.set()

    async def _watch(self) -> None:
        """Returns when the server ends it, as it does when it falls behind in a burst."""
        query: dict[str, str | int] = {
            "watch": 1,
            "resourceVersion": self._version,
            "allowWatchBookmarks": 1,
            "timeoutSeconds": _WATCH_SECONDS,
            "labelSelector": self._selector,
        }
        async with self._api.stream(f"/api/v1/{self._resource}", query, _WATCH_TIMEOUT) as content:
            while first := await content.read(1):
                length = int.from_bytes(first + await content.readexactly(3))
                self._handle(meta.WatchEvent.FromString(await content.readexactly(length)))

    def _handle(self, event: meta.WatchEvent) -> None:
        if event.type == "ERROR":
            status = decode(meta.Status, event.object.raw)
            raise ApiError(status.code, status.message)
        item = decode(self._kind, event.object.raw)
        self._version, uid = item.metadata.resourceVersion, item.metadata.uid
        if event.type == "DELETED":
            self._uids.discard(uid)
            self._gone(uid, item)
        elif event.type != "BOOKMARK":
            self._uids.add(uid)
            self._seen(item)

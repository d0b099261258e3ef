"""What nodes and pods use, from metrics.k8s.io where the cluster serves that."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Generic, TypeVar

import anyio
import msgspec

from moorage_core.errors import InvalidInput
from moorage_core.quantities import CPU, MEMORY, MILLI, parse_rounded_up
from moorage_executor.kubernetes.api import ApiError, KubeApi, Query
from moorage_executor.kubernetes.attempts import Attempt
from moorage_executor.kubernetes.marks import EXECUTOR_LABEL
from moorage_executor.ledger import Key
from moorage_executor.sampling import UNMEASURED, Measured, Use

log = logging.getLogger(__name__)

_PATH = "/apis/metrics.k8s.io/v1beta1"
# metrics-server has nothing new any sooner. A cluster without one is asked seldom.
_EVERY_SECONDS, _UNSERVED_SECONDS = 15.0, 300.0

T = TypeVar("T")


class _Metadata(msgspec.Struct):
    name: str
    namespace: str = ""


class _Container(msgspec.Struct):
    usage: dict[str, str]


class _Node(_Container):
    metadata: _Metadata


class _Pod(msgspec.Struct):
    metadata: _Metadata
    containers: list[_Container] | None = None


class _List(msgspec.Struct, Generic[T]):
    items: list[T] | None = None


class LoadMeter:
    def __init__(
        self,
        executor: str,
        api: KubeApi,
        capacity_of: Callable[[str], Mapping[str, int]],
        attempts: Callable[[], Collection[Attempt]],
    ) -> None:
        self._executor, self._api, self._capacity_of, self._attempts = executor, api, capacity_of, attempts
        self._due, self._complaint = 0.0, ""

    async def sample(self) -> Measured:
        if anyio.current_time() >= self._due:
            self._due = anyio.current_time() + _EVERY_SECONDS
            try:
                return Measured(await self._nodes(), await self._jobs())
            except ApiError as error:
                if not error.may_pass:
                    self._due += _UNSERVED_SECONDS
                if self._complaint != str(error):
                    self._complaint = str(error)
                    log.info("Load is not measured, as metrics.k8s.io does not answer: %s", error)
        return Measured({}, {})

    async def _nodes(self) -> dict[str, Use]:
        uses = {}
        for node in await self._list("nodes", _List[_Node], {}):
            capacity, used = self._capacity_of(node.metadata.name), _amounts([node])
            if capacity.get(CPU) and capacity.get(MEMORY):
                uses[node.metadata.name] = Use(used[CPU] / capacity[CPU], used[MEMORY] / capacity[MEMORY])
        return uses

    async def _jobs(self) -> dict[Key, Use]:
        running = {
            (one.pod.metadata.namespace, one.pod.metadata.name): one
            for one in self._attempts()
            if one.started_us and not one.is_over
        }
        if not running:
            return {}
        # A pod that another made has none of this executor's labels.
        has_guests = any(one.mark.guest for one in running.values())
        query: Query = {} if has_guests else {"labelSelector": f"{EXECUTOR_LABEL}={self._executor}"}
        uses = {}
        for pod in await self._list("pods", _List[_Pod], query):
            if pod.containers and (attempt := running.get((pod.metadata.namespace, pod.metadata.name))):
                used = _amounts(pod.containers)
                uses[attempt.key] = Use(used[CPU] / MILLI, used[MEMORY])
        return uses

    async def _list(self, resource: str, kind: type[_List[T]], query: Query) -> list[T]:
        async with self._api.stream(f"{_PATH}/{resource}", query, accept="application/json") as content:
            return msgspec.json.decode(await content.read(), type=kind).items or []


def _amounts(parts: Collection[_Container]) -> dict[str, float]:
    """Their sums, or a negative number for what one of them does not tell."""
    amounts = dict.fromkeys((CPU, MEMORY), UNMEASURED)
    for name in amounts:
        with suppress(KeyError, InvalidInput):
            amounts[name] = sum(parse_rounded_up(name, part.usage[name], name) for part in parts)
    return amounts

"""One attempt and its pod, as far as the watch has told."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_executor.kubernetes.api import path_of
from moorage_executor.kubernetes.endings import is_finished, was_cut_short
from moorage_executor.kubernetes.marks import Mark
from moorage_wire.model_pb2 import PodReport


class Attempt:
    def __init__(self, mark: Mark, sandbox: str) -> None:
        self.mark, self.key = mark, mark.key
        # Its place in the state folder. Files beside it have suffixes.
        self.sandbox = sandbox
        # It has a uid once it is known to exist.
        self.pod = core.Pod()
        self.gone = False
        # Its pod was deleted before it had finished, by this executor or anyone else.
        self.disturbed = False
        # By order of the scheduler.
        self.stopping = False
        # Its end is in the log.
        self.settled = False
        self.started_us = 0
        self.report = PodReport()
        self._waiters: set[asyncio.Future[None]] = set()

    @property
    def uid(self) -> str:
        return str(self.pod.metadata.uid)

    @property
    def is_over(self) -> bool:
        """No container of it runs or will."""
        return self.gone or is_finished(self.pod)

    def path(self, part: str = "") -> str:
        return path_of("pods", self.pod.metadata.namespace, self.pod.metadata.name, part)

    def see(self, pod: core.Pod, gone: bool = False) -> None:
        if not self.is_over:
            self.disturbed |= was_cut_short(pod) or (gone and not is_finished(pod))
        self.pod = pod
        self.gone |= gone
        self.wake()

    def wake(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def change(self, seconds: float | None = None) -> None:
        self._waiters.add(waiter := asyncio.get_running_loop().create_future())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await waiter
        finally:
            self._waiters.discard(waiter)

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self.change()
        return bool(condition())

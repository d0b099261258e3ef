"""Passes leases and stops to the keeper, and what becomes of them to the ledger."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path

from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.quantities import MEMORY, format_amount
from moorage_executor.files.declared import declared_in
from moorage_executor.files.reading import FileReader
from moorage_executor.files.staging import Staging
from moorage_executor.host.keeper_link import KeeperLink
from moorage_executor.host.launches import Launches, inherited_environment
from moorage_executor.host.output import OutputReader
from moorage_executor.host.retention import keep_longer
from moorage_executor.keeper.layout import Sandboxes
from moorage_executor.keeper.messages import Attempt, Ending, Header, Launch, Orders, Update
from moorage_executor.leased import inputs_at
from moorage_executor.ledger import Key, Ledger, Report, Usage
from moorage_platform.chunk_files import INPUTS_FILE, INPUTS_VARIABLE
from moorage_platform.clock import now_us
from moorage_wire import model_pb2
from moorage_wire.executor_pb2 import Leases, OutputReply, OutputRequest

_CAUSES: dict[Ending | None, model_pb2.Cause] = {
    "exited": model_pb2.CAUSE_EXITED,
    "signalled": model_pb2.CAUSE_SIGNALLED,
    "start_failed": model_pb2.CAUSE_START_FAILED,
    "time_limit": model_pb2.CAUSE_TIME_LIMIT,
    "stopped": model_pb2.CAUSE_STOPPED,
    "unknown": model_pb2.CAUSE_EXIT_UNKNOWN,
    "out_of_memory": model_pb2.CAUSE_OUT_OF_MEMORY,
    "killed": model_pb2.CAUSE_SIGNALLED,
}
# Settled attempts are named to the keeper with the next launch, or after this long.
_FORGET_SECONDS = 1.0


class HostRunner:
    simulated = False
    credit_window = 1024

    def __init__(self, state: Path, ledger: Ledger, launches: Launches) -> None:
        self.instance = self.incarnation = ""
        self.sandboxes = Sandboxes(state, "")
        # Set once the keeper has said which instance and incarnation this is, and what it holds.
        self.ready = asyncio.Event()
        self.running: dict[Key, Attempt] = {}
        self._state = state
        self._ledger = ledger
        self._launches = launches
        self._link = KeeperLink(state)
        self._output = OutputReader(ledger)
        self._files = FileReader(state, ledger, launches.accounts)
        self._staging = Staging(state, self._launch)
        # Orders whose effect has not been seen. A new keeper gets them again.
        self._launching: dict[Key, Launch] = {}
        self._stopping: set[Key] = set()
        self._joining: str | None = None
        self._settled: list[Key] = []
        self._forget_timer: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        await self._link.run(self._apply, lambda pid: any(a.pid == pid for a in self.running.values()))

    def start(self, leases: Leases, fresh: Iterable[tuple[Key, int]]) -> None:
        entries, ready = dict(fresh), []
        for launch in self._launches.prepare(leases, entries.items()):
            entry = entries[launch.key]
            files, inputs = leases.specs[leases.spec[entry]].files, inputs_at(leases, entry)
            if (files or inputs) and not launch.refusal:
                sandbox = self.sandboxes.sandbox(launch.key)
                if inputs:
                    launch.environment[INPUTS_VARIABLE] = f"{sandbox}/{INPUTS_FILE}"
                self._staging.begin(launch, files, sandbox, inputs)
            else:
                ready.append(launch)
        self._launch(ready)

    def _launch(self, launches: list[Launch]) -> None:
        self._send(Orders(launch=launches))
        self._launching.update((launch.key, launch) for launch in launches)

    def stop(self, keys: Sequence[Key]) -> None:
        for key in self._staging.cancel(keys):
            self._launches.gpu_meter.settle(key)
            self._ledger.report_ends([(key, 0, now_us(), model_pb2.CAUSE_STOPPED, NO_EXIT_CODE, "")])
        keys = [key for key in keys if self._ledger.is_live(key)]
        self._stopping.update(keys)
        self._send(Orders(stop=list(keys)))

    def kill(self, verdicts: list[tuple[Key, str]]) -> None:
        self._send(Orders(kill=verdicts))

    def forget(self, keys: Sequence[Key]) -> None:
        self._settled += keys
        if self._settled and self._forget_timer is None:
            self._forget_timer = asyncio.get_running_loop().call_later(_FORGET_SECONDS, self._flush_settled)

    async def read_output(self, request: OutputRequest) -> OutputReply:
        reader = self._files if request.HasField("file") else self._output
        return await reader.read(request, self.sandboxes.sandbox((request.job, request.attempt)))

    async def join(self, incarnation: str) -> None:
        self._staging.cancel(self._ledger)
        self._launching.clear()
        self._joining = incarnation
        self.ready.clear()
        self._send(Orders(join=incarnation))
        await self.ready.wait()

    def _send(self, orders: Orders) -> None:
        orders.forget, self._settled = self._settled, []
        self._link.send(orders)

    def _flush_settled(self) -> None:
        self._forget_timer = None
        if self._settled:
            self._send(Orders())

    def _apply(self, update: Update) -> None:
        starts: list[Report] = []
        ends: list[Report] = []
        usage: dict[Key, Usage] = {}
        for attempt in update.attempts:
            key = attempt.key
            self._launching.pop(key, None)
            if attempt.ended_us:
                ends.append(self._ended(attempt))
                usage[key] = attempt.cpu_us, attempt.peak_memory, self._launches.gpu_meter.settle(key)
            else:
                self.running[key] = attempt
                starts.append((key, attempt.started_us, 0, model_pb2.CAUSE_UNSPECIFIED, NO_EXIT_CODE, ""))
        self._ledger.report_starts(starts)
        self._ledger.report_ends(ends, usage)
        if update.header:
            self._catch_up(update.header)

    def _ended(self, attempt: Attempt) -> Report:
        key, cause = attempt.key, _CAUSES[attempt.ending]
        exit_code = NO_EXIT_CODE if attempt.exit_code is None else attempt.exit_code
        self._stopping.discard(key)
        if self.running.pop(key, None):
            keep_longer(self.sandboxes.shard(key))
        if attempt.traceparent:  # The lease may have come before this process started.
            self._ledger.trace(key, attempt.traceparent)
        has_succeeded = cause == model_pb2.CAUSE_EXITED and not exit_code
        if has_succeeded and (chunks := declared_in(self.sandboxes.sandbox(key))):
            self._ledger.declare(key, chunks)
        detail = attempt.detail
        if attempt.ending == "out_of_memory" and attempt.cgroup:
            limit = format_amount(MEMORY, attempt.cgroup.memory_bytes)
            detail = (
                f"Its limit was {limit}{' bytes' if limit.isdecimal() else ''}. Ask for more with --memory."
            )
        return key, attempt.started_us, attempt.ended_us, cause, exit_code, detail

    def _catch_up(self, header: Header) -> None:
        self.instance, self.incarnation = header.instance, header.incarnation
        self.sandboxes = Sandboxes(self._state, header.incarnation)
        if self._joining in (None, header.incarnation):
            self._joining = None
            self.ready.set()
        self._send(
            Orders(
                environment=inherited_environment(),
                launch=list(self._launching.values()),
                stop=list(self._stopping),
                join=self._joining,
            )
        )

"""An executor that stands in for thousands of nodes and runs nothing."""

import asyncio
import heapq
import math
import re
import time
import uuid
from collections.abc import Iterable, Sequence
from functools import lru_cache

import anyio

from moorage_core.leased import command_with, parameters_at
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_executor.lease_stream import LeaseStream
from moorage_executor.ledger import Key, Ledger, Report
from moorage_executor.nodes_file import ListedNode
from moorage_executor.offers import Offer
from moorage_platform.clock import now_us
from moorage_wire.executor_pb2 import Leases, OutputReply, OutputRequest
from moorage_wire.model_pb2 import (
    CAUSE_EXITED,
    CAUSE_STOPPED,
    CAUSE_TIME_LIMIT,
    CAUSE_UNSPECIFIED,
    Cause,
)

_DEFAULT_CAPACITY = {CPU: 32 * MILLI, MEMORY: 256 << 30, GPU: 8 * MILLI}
_TERMINATED = 128 + 15
_SLEEP_ARGUMENT = re.compile(r"(inf(?:inity)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)([smhd]?)", re.ASCII)
_SLEEP_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def alike_nodes(executor: str, count: int) -> list[ListedNode]:
    return [ListedNode(f"{executor}-{index}", _DEFAULT_CAPACITY, "") for index in range(count)]


async def run_simulated(
    name: str, listed: Sequence[ListedNode], offer: Offer, speed: float, racks: int | None
) -> None:
    nodes = [offer.node(*node) for node in listed]
    for index, node in enumerate(nodes):
        node.address, node.runs_images, node.runs_pods = node.name, True, True
        if racks:
            node.labels["rack"] = f"{name}-r{index * racks // len(nodes)}"
    ledger = Ledger()
    await LeaseStream(name, nodes, SimulatedRunner(ledger, speed), ledger).run()


class SimulatedRunner:
    simulated = True
    credit_window = 50_000

    def __init__(self, ledger: Ledger, speed: float) -> None:
        self.instance = uuid.uuid4().hex
        self.incarnation = ""
        self._ledger = ledger
        self._speed = speed
        self._started_us: dict[Key, int] = {}
        # A heap of due time, attempt, cause and exit code. Stopped attempts linger in it.
        self._endings: list[tuple[float, Key, Cause, int]] = []
        self._timer: asyncio.TimerHandle | None = None

    def start(self, leases: Leases, fresh: Iterable[tuple[Key, int]]) -> None:
        fates = [_pretend(*spec.command[:]) for spec in leases.specs]
        time_limits = [grant.time_limit_us / 1e6 for grant in leases.grants]
        spec_of, grant_of, swept = leases.spec[:], leases.grant[:], set(leases.parameters)
        now, clock = now_us(), time.monotonic()
        starts: list[Report] = []
        ends: list[Report] = []
        for key, entry in fresh:
            cause, (seconds, exit_code) = CAUSE_EXITED, fates[spec_of[entry]]
            if entry in swept:
                command = command_with(leases.specs[spec_of[entry]], parameters_at(leases, entry))
                seconds, exit_code = _pretend(*command)
            if 0 < (limit := time_limits[grant_of[entry]]) < seconds:
                seconds, cause, exit_code = limit, CAUSE_TIME_LIMIT, _TERMINATED
            if seconds:
                self._started_us[key] = now
                heapq.heappush(self._endings, (clock + seconds / self._speed, key, cause, exit_code))
                starts.append((key, now, 0, CAUSE_UNSPECIFIED, NO_EXIT_CODE, ""))
            else:
                ends.append((key, now, now, cause, exit_code, ""))
        self._ledger.report_starts(starts)
        self._ledger.report_ends(ends)
        self._set_timer()

    def stop(self, keys: Sequence[Key]) -> None:
        self._end((key, CAUSE_STOPPED, _TERMINATED) for key in keys)
        if len(self._endings) > 2 * len(self._started_us):
            self._endings = [ending for ending in self._endings if ending[1] in self._started_us]
            heapq.heapify(self._endings)

    def forget(self, keys: Sequence[Key]) -> None:
        """Nothing of an attempt outlasts its end here."""

    async def read_output(self, request: OutputRequest) -> OutputReply:
        key, changed = (request.job, request.attempt), asyncio.Event()
        if key in self._started_us:
            with anyio.move_on_after(request.wait_seconds), self._ledger.watching(key, changed):
                await changed.wait()
        return OutputReply(complete=key not in self._started_us)

    async def join(self, incarnation: str) -> None:
        self._started_us.clear()
        self._endings.clear()
        self.incarnation = incarnation

    def _end(self, endings: Iterable[tuple[Key, Cause, int]]) -> None:
        now = now_us()
        self._ledger.report_ends(
            [
                (key, started, now, cause, exit_code, "")
                for key, cause, exit_code in endings
                if (started := self._started_us.pop(key, 0))
            ]
        )

    def _end_due(self) -> None:
        clock, due = time.monotonic(), []
        while self._endings and self._endings[0][0] <= clock:
            due.append(heapq.heappop(self._endings)[1:])
        self._end(due)
        self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._endings and self._endings[0][0] < math.inf:
            # The loop's timers count whole milliseconds, and a shorter one would spin.
            delay = max(0.001, self._endings[0][0] - time.monotonic())
            self._timer = asyncio.get_running_loop().call_later(delay, self._end_due)


@lru_cache(maxsize=256)
def _pretend(program: str, *arguments: str) -> tuple[float, int]:
    """How long the command would run, and its exit code."""
    program = program.rpartition("/")[2]
    if program != "sleep":
        return 0.0, int(program == "false")
    seconds = 0.0
    for argument in arguments or ("",):
        if not (match := _SLEEP_ARGUMENT.fullmatch(argument)):
            return 0.0, 1
        seconds += float(match[1]) * _SLEEP_UNITS[match[2]]
    return seconds, 0

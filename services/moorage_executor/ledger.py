"""The attempts that an executor holds, and which reports about them the control plane still lacks."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from moorage_core import limits
from moorage_platform.clock import now_us
from moorage_platform.tracing import Tracing
from moorage_wire.data_pb2 import Chunks
from moorage_wire.executor_pb2 import Held, Reports
from moorage_wire.model_pb2 import Cause, PodReport

# Job and attempt.
Key = tuple[int, int]
# Key, started_us, ended_us, cause, exit code and detail. A plain tuple is the cheapest thing to build.
Report = tuple[Key, int, int, Cause, int, str]
# cpu_us, peak_memory and gpu_us, each -1 if unknown.
Usage = tuple[int, int, int]

_UNKNOWN_USAGE = (-1, -1, -1)
_DETAIL_BYTES_PER_BATCH = limits.REQUEST_BYTES // 4


class Ledger:
    def __init__(self, measured: bool = False) -> None:
        """If `measured`, every batch has the usage columns, so that batches can be joined."""
        self._measured = measured
        self._usage: dict[Key, Usage] = {}
        self._chunks: dict[Key, Chunks] = {}
        self._pods: dict[Key, PodReport] = {}
        self._tracing = Tracing("executor")
        self._traceparents: dict[Key, str] = {}
        # Set when reports should go out. The lease stream waits on it, and sets it for its own reasons too.
        self.send_now = asyncio.Event()
        # The latest report of each attempt whose end has not been acknowledged, if there is one yet.
        self._held: dict[Key, Report | None] = {}
        self._unsent: dict[Key, Report] = {}
        self._in_flight: deque[tuple[int, list[Report]]] = deque()
        self._last_batch = 0
        self._start_timer: asyncio.TimerHandle | None = None
        self._watchers: dict[Key, list[asyncio.Event]] = {}

    def __len__(self) -> int:
        return len(self._held)

    def __contains__(self, key: Key) -> bool:
        return key in self._held

    def __iter__(self) -> Iterator[Key]:
        return iter(self._held)

    def is_live(self, key: Key) -> bool:
        report = self._held.get(key)
        return not report[2] if report else key in self._held

    def hold(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._held.setdefault(key)

    def declare(self, key: Key, chunks: Chunks) -> None:
        """They go with the report of its end, so call this first."""
        self._chunks[key] = chunks

    def trace(self, key: Key, traceparent: str) -> None:
        """Its end will add a span."""
        self._traceparents[key] = traceparent

    def describe_pod(self, key: Key, pod: PodReport) -> None:
        """It goes with the attempt's later reports."""
        self._pods[key] = pod

    def report_starts(self, starts: Sequence[Report]) -> None:
        """They wait a moment, so that a short job needs only its end report."""
        self._note(starts)
        if starts and self._start_timer is None:
            age = max(0, now_us() - starts[0][1]) / 1e6
            delay = max(0.0, limits.START_REPORT_DELAY_SECONDS - age)
            self._start_timer = asyncio.get_running_loop().call_later(delay, self._release_starts)

    def report_ends(self, ends: Sequence[Report], usage: Mapping[Key, Usage] | None = None) -> None:
        if not ends:
            return
        self._usage.update(usage or {})
        self._note(ends)
        for key, started_us, ended_us, _, exit_code, _ in ends if self._traceparents else ():
            if parent := self._traceparents.pop(key, ""):
                attributes = {
                    "moorage.job": key[0],
                    "moorage.attempt": key[1],
                    "process.exit.code": exit_code,
                }
                self._tracing.record("run", parent, started_us or ended_us, ended_us, attributes)
        self.send_now.set()

    @contextmanager
    def watching(self, key: Key, changed: asyncio.Event) -> Iterator[None]:
        """Sets `changed` when the attempt starts or ends."""
        watchers = self._watchers.setdefault(key, [])
        watchers.append(changed)
        try:
            yield
        finally:
            watchers.remove(changed)
            if not watchers:
                del self._watchers[key]

    def open_stream(self, held: Held) -> None:
        """Fills in a Hello. What the last stream left unacknowledged will be sent again."""
        for _, reports in self._in_flight:
            for report in reports:
                if latest := self._held.get(report[0]):
                    self._unsent[report[0]] = latest
        self._in_flight.clear()
        self._last_batch = 0
        held.job.extend(job for job, _ in self._held)
        held.attempt.extend(attempt for _, attempt in self._held)
        held.ended.extend(not self.is_live(key) for key in self._held)

    def take_batch(self, batch: Reports) -> None:
        if not self._unsent:
            return
        # In the order of the job DB, which spares the leader from sorting them.
        reports = sorted(islice(self._unsent.values(), limits.REPORTS_PER_BATCH))
        del reports[_add_details(batch, reports, self._chunks, self._pods) :]
        keys, started, ended, causes, exit_codes, _ = zip(*reports, strict=True)
        jobs, attempts = zip(*keys, strict=True)
        self._last_batch += 1
        batch.batch = self._last_batch
        batch.job.extend(jobs)
        batch.attempt.extend(attempts)
        batch.started_us.extend(started)
        batch.ended_us.extend(ended)
        batch.cause.extend(causes)
        batch.exit_code.extend(exit_codes)
        if self._measured:
            columns = zip(*(self._usage.get(key, _UNKNOWN_USAGE) for key in keys), strict=True)
            for field, column in zip((batch.cpu_us, batch.peak_memory, batch.gpu_us), columns, strict=True):
                field.extend(column)
        self._in_flight.append((self._last_batch, reports))
        for key in keys:
            del self._unsent[key]
        if self._unsent:
            self.send_now.set()

    def acknowledge(self, batch: int) -> list[Key]:
        """Lets go of the attempts whose ends are now in the log, and returns them."""
        settled: list[Key] = []
        while self._in_flight and self._in_flight[0][0] <= batch:
            settled += [report[0] for report in self._in_flight.popleft()[1] if report[2]]
        for key in settled:
            self._held.pop(key, None)
            self._usage.pop(key, None)
            self._chunks.pop(key, None)
            self._pods.pop(key, None)
        return settled

    def clear(self) -> None:
        self._held.clear()
        self._traceparents.clear()
        self._usage.clear()
        self._chunks.clear()
        self._pods.clear()
        self._unsent.clear()
        self._in_flight.clear()

    def _note(self, reports: Sequence[Report]) -> None:
        by_key = {report[0]: report for report in reports}
        self._held.update(by_key)
        self._unsent.update(by_key)
        for key, watchers in self._watchers.items():
            if key in by_key:
                for changed in watchers:
                    changed.set()

    def _release_starts(self) -> None:
        self._start_timer = None
        self.send_now.set()


def _add_details(
    batch: Reports, reports: list[Report], chunks: Mapping[Key, Chunks], pods: Mapping[Key, PodReport]
) -> int:
    """Returns how many of the reports fit in one message."""
    room = _DETAIL_BYTES_PER_BATCH
    for entry, report in enumerate(reports):
        if report[5]:
            batch.detail[entry] = detail = report[5][: limits.DETAIL_LENGTH]
            room -= len(detail.encode())
        if report[2] and report[0] in chunks:
            batch.chunks[entry].CopyFrom(chunks[report[0]])
            room -= batch.chunks[entry].ByteSize()
        if pods and report[0] in pods:
            batch.pods[entry].CopyFrom(pods[report[0]])
            room -= batch.pods[entry].ByteSize()
        if room < 0:
            return entry + 1
    return len(reports)

"""Passes samples of load on to the leader and the metrics, by number and in batches."""

import itertools
from collections import defaultdict
from contextlib import suppress

import anyio
import nats.errors
import numpy as np

from moorage_core import limits
from moorage_core.columns import I8, Column
from moorage_core.decide.cordons import existing_executor
from moorage_core.errors import InvalidInput, LimitExceeded, Unavailable
from moorage_core.fleet import Executor
from moorage_core.jobs import holds_node
from moorage_core.load import SAMPLED, Samples
from moorage_core.load_reports import encode_samples
from moorage_core.quantities import MILLI
from moorage_core.state import State
from moorage_platform.bus import Bus
from moorage_platform.commands import LOAD
from moorage_platform.replica import Replica
from moorage_wire.load_pb2 import LoadSamples, ReportLoadRequest, ReportLoadResponse

_NODE_FIELDS, _JOB_FIELDS = ([f"{kind}_{name}" for name in SAMPLED] for kind in ("node", "job"))
_JOB_UNITS = np.array([MILLI, 1, MILLI])
_NONE = -1
# Executors may overshoot by rounding. A collector that sends more has probably sent percentages.
_HIGHEST_FRACTION = 1.05


class Gathered:
    """The samples of many messages. Plain lists, since most messages describe one node."""

    def __init__(self) -> None:
        self._columns: defaultdict[str, list[float]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._columns["node"]) + len(self._columns["job"])

    def add(self, samples: LoadSamples, numbers: dict[str, int], executor: int = _NONE) -> None:
        """`numbers` are those of the nodes. With `executor`, only its own jobs count."""
        nodes, jobs, columns = len(samples.node), len(samples.job), self._columns
        if nodes + jobs > limits.SAMPLES_PER_MESSAGE:
            raise LimitExceeded(
                f"samples: send at most {limits.SAMPLES_PER_MESSAGE:,} nodes and jobs at once."
            )
        lists = {}
        for fields, kind, count in ((_NODE_FIELDS, "node", nodes), ([*_JOB_FIELDS, "attempt"], "job", jobs)):
            for field in fields:
                lists[field] = getattr(samples, field)[:] or [_NONE] * count
                if len(lists[field]) != count:
                    raise InvalidInput(f"{field}: give one number for each {kind}, or none.")
        for field, values in lists.items():
            columns[field] += values
        columns["node"] += map(numbers.get, samples.node[:], itertools.repeat(_NONE))
        columns["job"] += samples.job[:]
        columns["executor"] += [executor] * jobs

    def known(self, state: State) -> Samples:
        jobs = state.jobs
        node, job, attempt, sender = (
            np.array(self._columns[name], I8) for name in ("node", "job", "attempt", "executor")
        )
        entries, rows = jobs.find(job)
        attempt, sender, running = attempt[entries], sender[entries], holds_node(jobs.state[rows])
        entries, rows, attempt, sender = (column[running] for column in (entries, rows, attempt, sender))
        own = (attempt <= 0) | (attempt == jobs.attempt[rows])
        own &= (sender == _NONE) | (sender == state.nodes.executor[jobs.node[rows]])
        return Samples(
            node[node != _NONE],
            np.minimum(self._use(_NODE_FIELDS)[node != _NONE], 1),
            job[entries[own]],
            jobs.attempt[rows[own]],
            self._use(_JOB_FIELDS)[entries[own]] * _JOB_UNITS,
        )

    def _use(self, fields: list[str]) -> Column:
        use = np.array([self._columns[field] for field in fields], float).T
        return np.where((use >= 0) & (use <= limits.AMOUNT), use, np.nan)


class LoadRelay:
    def __init__(self, bus: Bus, replica: Replica) -> None:
        self._bus, self._replica = bus, replica
        self._batches: list[Gathered] = []
        self._waiting = anyio.Event()
        # Of all executors' nodes, as of a layout. A name that several use stands for none.
        self._numbers: dict[str, int] = {}
        self._layout: object = None

    def hear(self, executor: Executor, samples: LoadSamples) -> None:
        if not self._batches or len(self._batches[-1]) >= limits.SAMPLES_PER_MESSAGE:
            self._batches.append(Gathered())
        self._batches[-1].add(samples, executor.nodes, executor.number)
        self._waiting.set()

    async def run(self) -> None:
        while True:
            await self._waiting.wait()
            await anyio.sleep(limits.PULSE_SECONDS)
            batches, self._batches, self._waiting = self._batches, [], anyio.Event()
            for batch in batches:
                with suppress(Unavailable):
                    await self._publish(batch.known(self._replica.state))

    async def report(self, request: ReportLoadRequest) -> ReportLoadResponse:
        """An outside collector's. It goes by itself, as an executor may describe the same jobs."""
        given, gathered = request.samples, Gathered()
        for field in _NODE_FIELDS:
            if (highest := max(getattr(given, field), default=0)) > _HIGHEST_FRACTION:
                raise InvalidInput(
                    f"{field}: {highest:g} is more than the node. Give a fraction from 0 to 1."
                )
        await self._replica.reach(await self._bus.log_end())
        state = self._replica.state
        if request.executor:
            executor = existing_executor(state, request.executor)
            gathered.add(given, numbers := executor.nodes, executor.number)
        else:
            gathered.add(given, numbers := self._all_nodes())
        await self._publish(samples := gathered.known(state))
        return ReportLoadResponse(
            unknown_nodes=[name for name in given.node if numbers.get(name, _NONE) == _NONE],
            jobs_not_running=np.setdiff1d(np.array(given.job[:], I8), samples.job).tolist(),
        )

    def _all_nodes(self) -> dict[str, int]:
        nodes = self._replica.state.nodes
        if self._layout != (nodes, nodes.layouts):
            self._layout, self._numbers = (nodes, nodes.layouts), {}
            for number in np.flatnonzero(nodes.usable).tolist():
                name = nodes.described[number].name
                self._numbers[name] = _NONE if name in self._numbers else number
        return self._numbers

    async def _publish(self, samples: Samples) -> None:
        # What waited in a buffer for NATS to return would tell of the past.
        if self._bus.client.is_connected:
            with suppress(nats.errors.Error):
                await self._bus.client.publish(self._bus.subject(LOAD), encode_samples(samples))
                return
        raise Unavailable("NATS cannot be reached. Send the next samples when they are due.")

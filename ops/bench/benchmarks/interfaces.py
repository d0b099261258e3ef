"""Every CLI command, SDK call and Armada method, on a full cluster with a deep backlog and on a tenth of it.

The large installation has 1,000,000 jobs in 10,000 shapes, 5,000 nodes, 500 queues and 50 executors, all
times `--scale`. The slowest calls come first. A hold is one step of the scheduler's loop, in wall time.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

import anyio
import psutil

from moorage import AsyncClient, JobSpec, Progress
from ops.bench.figures import Sample, Target, require
from ops.bench.interface_calls import LEFT_OUT, Fixtures, all_names
from ops.bench.options import Options
from ops.bench.roles import roles
from ops.bench.wide_cluster import JOB_SET, WideCluster
from ops.bench.wide_installation import Site, wide_site

_HOLD, _GROWTH = Target("<=", 250), Target("<=", 12)
_GROWTHS_LISTED = 10
_CLIENTS, _JOBS_PER_CLIENT, _WATCHERS = 200, 10, 100


def measure(options: Options) -> Iterator[Sample]:
    nodes = options.size(5_000, quick=500) * options.scale
    cluster = WideCluster(nodes, jobs=200 * nodes, jobs_per_shape=100)
    if options.quick:
        yield from _Measured(cluster, repeats=1).samples()
        return
    small, large = (_Measured(one, options.repeats) for one in (cluster.tenth(), cluster))
    for name, used in large.memory.items():
        yield Sample(f"memory over a tenth's: {name}", used / small.memory[name], "x", _GROWTH)
    growths = {name: seconds / small.seconds[name] for name, seconds in large.seconds.items()}
    for name in sorted(growths, key=growths.__getitem__, reverse=True)[:_GROWTHS_LISTED]:
        yield Sample(f"time over a tenth's: {name}", growths[name], "x", _GROWTH)
    yield from large.samples()


class _Measured:
    def __init__(self, cluster: WideCluster, repeats: int) -> None:
        self._times: defaultdict[str, list[float]] = defaultdict(list)
        self.holds: dict[str, float] = {}
        with wide_site(cluster) as site:
            with self._timing("the backlog, submitted and visible"):
                site.fill()
            self.holds["while it fills"], self.memory = site.holds.take(), _memory(site)
            fixtures = Fixtures(site)
            for calls in (fixtures.cli_calls, *[fixtures.sdk_calls, fixtures.armada_calls] * repeats):
                for name, call in calls():
                    with self._timing(name):
                        call()
            missing = all_names() - self._times.keys() - LEFT_OUT.keys()
            require(not missing, f"No call is timed for: {', '.join(sorted(missing))}.")
            self.holds["by any call"] = site.holds.take()
            anyio.run(self._crowds, site)
            self.holds["by the clients and watchers"] = site.holds.take()
            with self._timing("cancel the whole backlog"):
                site.client.cancel(job_set=JOB_SET)
            self.holds["by cancelling the backlog"] = site.holds.take()
        self.seconds = {name: statistics.median(times) for name, times in self._times.items()}

    def samples(self) -> Iterator[Sample]:
        for name, seconds in self.holds.items():
            yield Sample(f"longest hold {name}", 1e3 * seconds, "ms", _HOLD)
        for name, used in self.memory.items():
            yield Sample(f"memory once full: {name}", used / 2**20, "MiB")
        for name, seconds in sorted(self.seconds.items(), key=lambda item: -item[1]):
            yield Sample(name, 1e3 * seconds, "ms")

    @contextmanager
    def _timing(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._times[name].append(time.perf_counter() - started)

    async def _crowds(self, site: Site) -> None:
        """Each client has a connection of its own. Half of them then watch."""
        teams, listening, all_listen = site.cluster.teams, set[int](), anyio.Event()

        async def submit(number: int) -> None:
            for index in range(number * _JOBS_PER_CLIENT, (number + 1) * _JOBS_PER_CLIENT):
                queue, memory = teams[number % len(teams)], f"{1 + index}Mi"
                await clients[number].submit(
                    JobSpec(["true"], queue=queue, job_set="crowd", cpu=64, memory=memory)
                )

        async def watch(number: int) -> None:
            def hear(_: Progress) -> None:
                listening.add(number)
                if len(listening) == _WATCHERS:
                    all_listen.set()

            progress = await clients[number].wait(job_set="crowd", on_progress=hear)
            require(progress.cancelled == _CLIENTS * _JOBS_PER_CLIENT, "A watcher missed some ends.")

        async with AsyncExitStack() as stack:
            clients = [AsyncClient(home=site.installation.home) for _ in range(_CLIENTS)]
            for client in clients:
                await (await stack.enter_async_context(client)).whoami()
            with self._timing(f"{_CLIENTS} clients submit {_JOBS_PER_CLIENT} jobs each, one a request"):
                async with anyio.create_task_group() as tasks:
                    for number in range(_CLIENTS):
                        tasks.start_soon(submit, number)
            with self._timing(f"{_WATCHERS} watchers begin, and see those cancelled"):
                async with anyio.create_task_group() as tasks:
                    for number in range(_WATCHERS):
                        tasks.start_soon(watch, number)
                    await all_listen.wait()
                    await clients[-1].cancel(job_set="crowd")


def _memory(site: Site) -> dict[str, int]:
    """Pages that several processes share count once."""
    totals: defaultdict[str, int] = defaultdict(int)
    supervised = site.installation.pids()
    for process, role in roles(site.installation).items():
        with suppress(psutil.Error):
            if role in supervised:
                totals[role] += process.memory_full_info().pss
    return dict(sorted(totals.items()))

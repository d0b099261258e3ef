"""An installation's own jobs, queues and nodes as a workload, and what really happened to it."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from moorage import Client, Job, JobSpec, NodeStatus, QueueStatus, Request
from moorage.encoding import encode_one
from moorage_cli.simulation.source import Source
from moorage_cli.terminal import counted
from moorage_core.errors import InvalidInput
from moorage_core.quantities import CPU, GPU, MILLI, format_duration, parse_amount
from moorage_core.simulator.outcome import Attempts, Fate, Outcome
from moorage_core.simulator.workload import Arrival, Kind, Workload
from moorage_wire import model_pb2 as model
from moorage_wire.api_pb2 import ApplyPolicyRequest

_MICROSECOND = timedelta(microseconds=1)


def read_history(client: Client, since_seconds: float) -> Source:
    """Each job holds its room for as long as its last attempt did, or has so far."""
    now = datetime.now(UTC)
    submitted = _units(client, now - timedelta(seconds=since_seconds))
    # Of the others, nobody knows how long they would have run.
    units = [unit for unit in submitted if unit[0].attempts]
    period = f"the last {format_duration(since_seconds)}"
    if not units:
        raise InvalidInput(f"No job of {period} has started. Look further back with --since.")
    clock = _Clock(units[0][0].submitted_at or now, now)

    kinds: dict[str, Kind] = {}
    arrivals = []
    for unit in units:
        first, last = unit[0], unit[0].attempts[-1]
        parts = list(_parts(unit))
        if (key := f"{first.user} {parts}") not in kinds:
            kinds[key] = Kind(first.user, *parts)
        run_us = clock.us(last.ended_at) - clock.us(last.leased_at)
        arrivals.append(Arrival(clock.us(first.submitted_at), kinds[key], max(run_us, 0), str(first.id)))

    used = {(one.executor, one.node) for unit in units for job in unit for one in job.attempts}
    nodes: dict[str, list[model.Node]] = {}
    for node in client.nodes():
        if node.state != "lost" or (node.executor, node.name) in used:
            nodes.setdefault(node.executor, []).append(_node(node))
    queues = {queue.name: _queue(queue) for queue in client.queues()}
    for kind in kinds.values():
        queues.setdefault(kind.queue, model.Queue(name=kind.queue))
    workload = Workload(nodes, arrivals, [(f"queue {name}", queue) for name, queue in queues.items()])

    left_out = len(submitted) - len(units)
    notes = [f"Left out {counted(left_out, 'job')} that never started."] if left_out else []
    policy = ApplyPolicyRequest(source=client.policy().source, origin="current")
    return Source(f"The jobs of {period}", workload, notes, policy, _actual(units, workload, clock))


class _Clock:
    def __init__(self, zero: datetime, now: datetime) -> None:
        self._zero, self._now = zero, now

    def us(self, moment: datetime | None) -> int:
        """What has not happened yet counts as happening now."""
        return max(0, ((moment or self._now) - self._zero) // _MICROSECOND)


def _units(client: Client, since: datetime) -> list[list[Job]]:
    """Whole gangs and single jobs, oldest first."""
    newest_first = itertools.chain.from_iterable(client.job_pages(details=True))
    jobs = list(itertools.takewhile(lambda job: (job.submitted_at or since) >= since, newest_first))
    # A spec is missing if the read model was rebuilt after it had been trimmed.
    known = (job for job in reversed(jobs) if job.spec)
    grouped = itertools.groupby(known, lambda job: job.group if _spec(job).array_start is None else job.id)
    return [list(members) for _, members in grouped]


def _spec(job: Job) -> Request:
    assert job.spec
    return job.spec


def _parts(unit: list[Job]) -> Iterator[model.Scheduling]:
    for spec, members in itertools.groupby(unit, _spec):
        again = JobSpec(
            ["simulated"],
            queue=unit[0].queue,
            resources=spec.resources,
            selectors=spec.selectors,
            affinity=spec.affinity,
            tolerations=spec.tolerations,
            host_ports=spec.host_ports,
            priority=spec.priority,
            priority_class=_spec(unit[0]).priority_class,
            time_limit=spec.time_limit_s,
            nodes=len(list(members)),
            min_nodes=spec.min_nodes,
            same=spec.same,
            near=spec.near,
            movable=_spec(unit[0]).movable,
        )
        yield encode_one(again).specs[0].scheduling


def _node(node: NodeStatus) -> model.Node:
    capacity = {
        name: round(amount * MILLI if name in (CPU, GPU) else amount)
        for name, amount in node.capacity.items()
    }
    return model.Node(name=node.name, capacity=capacity, labels=node.labels, taints=node.taints)


def _queue(queue: QueueStatus) -> model.Queue:
    """Open, whatever it is now."""
    saved = model.Queue(
        name=queue.name,
        weight=queue.weight,
        parent=queue.parent,
        pool=queue.pool,
        start_rate=queue.start_rate,
        start_burst=queue.start_burst,
    )
    for field in ("guarantee", "deserved", "cap", "largest_job"):
        getattr(saved, field).update({name: quota.quantity for name, quota in getattr(queue, field).items()})
    return saved


def _actual(units: list[list[Job]], workload: Workload, clock: _Clock) -> Outcome:
    resource = workload.main_resource()
    nodes: dict[str, int] = {}
    rows = []
    for fate, unit in enumerate(units):
        for member, job in enumerate(unit):
            amount = parse_amount(resource, {CPU: "1", GPU: "0", **_spec(job).resources}[resource], resource)
            for attempt in job.attempts:
                node = nodes.setdefault(attempt.node, len(nodes))
                cause = model.Cause.Value(f"CAUSE_{attempt.cause or 'unspecified'}".upper().replace("-", "_"))
                start_us, end_us = clock.us(attempt.leased_at), clock.us(attempt.ended_at)
                rows.append((fate, member, node, start_us, max(start_us, end_us), cause, amount))
    attempts = Attempts(*np.array(sorted(rows, key=lambda row: row[3]), np.int64).T)
    fates = [
        Fate(str(job.id), job.queue, clock.us(job.submitted_at), job.state, job.reason) for job, *_ in units
    ]
    end_us = int(attempts.end_us.max())
    return Outcome(fates, attempts, list(nodes), resource, workload.capacity(resource), end_us)

"""Builds lease messages from the replica's job DB and the spec blocks."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moorage_armada.ids import Ids
from moorage_armada.leasing import finished
from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.locality.checks import READING
from moorage_core.locality.describing import describe_inputs, entries_of
from moorage_core.state import State
from moorage_core.sweeps import parameters_of
from moorage_platform.clock import now_us
from moorage_platform.specs import SpecStore
from moorage_platform.tracing import TRACED_JOBS_PER_REQUEST, Tracing
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.data_pb2 import Chunks

# Below Linux's ephemeral ports, and Kubernetes' node ports.
_RENDEZVOUS_PORTS = range(20_000, 30_000)


class Due(NamedTuple):
    """Leases to send, copied out of the job DB, which moves on while their specs are fetched."""

    job: Column
    attempt: Column
    # Index into `node_names`.
    node: Column
    devices: Column
    member: Column
    spec_block: Column
    spec_entry: Column
    leased_us: Column
    # Index into `grants`, which are in the order of their first use.
    grant: list[int]
    grants: list[protocol.Grant]
    # By entry.
    rendezvous: dict[int, protocol.Rendezvous]
    # Likewise. None for an entry that must wait for another message.
    inputs: dict[int, Chunks | None]
    node_names: Sequence[str] = ()
    # The resources that belong to no node.
    floating: Collection[str] = ()


def still_due(state: State, job: Column, attempt: Column) -> Due:
    """Leaves out the attempts that have ended or are to be stopped."""
    jobs = state.jobs
    index, rows = jobs.find(job)
    rows = rows[
        (jobs.state[rows] == model.LEASED) & (jobs.attempt[rows] == attempt[index]) & (jobs.cause[rows] == 0)
    ]
    rendezvous = {}
    for entry in state.in_gang(rows).nonzero()[0].tolist():
        first = rows[entry] - jobs.member[rows[entry]]
        turn = int(jobs.number[first]) + 4999 * int(jobs.attempt[first])
        rendezvous[entry] = protocol.Rendezvous(
            address=state.nodes.described[jobs.node[first]].address,
            port=_RENDEZVOUS_PORTS[turn % len(_RENDEZVOUS_PORTS)],
            world_size=jobs.group_size[first],
        )
    lines: dict[int, int] = {}
    grant = [lines.setdefault(line, len(lines)) for line in jobs.line[rows].tolist()]
    nodes: dict[int, int] = {}
    node = [nodes.setdefault(number, len(nodes)) for number in jobs.node[rows].tolist()]
    return Due(
        jobs.number[rows],
        jobs.attempt[rows],
        np.array(node),
        jobs.devices[rows],
        jobs.member[rows],
        jobs.spec_block[rows],
        jobs.spec_entry[rows],
        jobs.since_us[rows],
        grant,
        [_grant(state.lines.encoded.keys[line]) for line in lines],
        rendezvous,
        _inputs(state, rows) if state.data.inputs.size else {},
        [state.nodes.described[number].name for number in nodes],
        state.resources.floating,
    )


def _inputs(state: State, rows: Column) -> dict[int, Chunks | None]:
    jobs, inputs, size = state.jobs, dict[int, Chunks | None](), 0
    for entry, first in enumerate((jobs.number[rows] - jobs.member[rows]).tolist()):
        if first in state.data.inputs.spans:
            if size > limits.RESPONSE_BYTES:
                return inputs | {entry: None}
            inputs[entry] = chunks = Chunks(chunks=describe_inputs(state, entries_of(state, rows[entry])))
            size += chunks.ByteSize()
    return inputs


async def fill_leases(leases: protocol.Leases, due: Due, specs: SpecStore, tracing: Tracing, ids: Ids) -> int:
    """Returns how many of `due` fitted in the message."""
    sources = list(zip(due.spec_block.tolist(), due.spec_entry.tolist(), strict=True))
    await specs.prefetch({number for number, _ in sources})
    places: dict[tuple[int, int], int] = {}
    sweeps: dict[tuple[int, int], model.Array] = {}
    spec_of: list[int] = []
    readers: set[tuple[int, int]] = set()
    size, block_number = 0, 0
    for entry, source in enumerate(sources):
        if source[0] != block_number:
            block_number = source[0]
            block = await specs.read(block_number)
            block_specs, traceparent = block.specs, block.traceparent
        spec = values = None
        if source not in places:
            spec = block_specs[source[1]]
            if spec.HasField("array") and (spec.array.grid or spec.array.table):
                sweeps[source], spec = spec.array, _without_parameters(spec)
            elif spec.HasField("pod") and spec.pod.origin:
                job, attempt, grant = (
                    int(due.job[entry]),
                    int(due.attempt[entry]),
                    due.grants[due.grant[entry]],
                )
                spec = finished(spec, ids, job, attempt, grant, due.floating)
            size += spec.ByteSize()
            if spec.after and any(edge.condition in READING for edge in spec.after):
                readers.add(source)
        if source in sweeps:
            values = protocol.Values(values=parameters_of(sweeps[source], int(due.member[entry])))
            size += values.ByteSize()
        if entry in due.inputs:
            if (inputs := due.inputs[entry]) is None:
                break
            size += inputs.ByteSize()
        if size > limits.RESPONSE_BYTES and entry:
            break
        if entry in due.inputs or source in readers:
            # Also if there is nothing to read at all, a consumer is told so.
            leases.inputs[entry].CopyFrom(due.inputs.get(entry) or Chunks())
        if spec is not None:
            places[source] = len(places)
            leases.specs.append(spec)
        if values is not None:
            leases.parameters[entry].CopyFrom(values)
        if traceparent and source[1] + due.member[entry] < TRACED_JOBS_PER_REQUEST:
            attributes = {"moorage.job": int(due.job[entry]), "moorage.attempt": int(due.attempt[entry])}
            leased_us = int(due.leased_us[entry])
            leases.traceparent[entry] = tracing.record("lease", traceparent, leased_us, now_us(), attributes)
        spec_of.append(places[source])

    count = len(spec_of)
    leases.spec.extend(spec_of)
    leases.node_names.extend(due.node_names)
    leases.grant.extend(due.grant[:count])
    leases.grants.extend(due.grants[: max(due.grant[:count]) + 1])
    for name in ("job", "attempt", "node", "devices", "member"):
        getattr(leases, name).extend(getattr(due, name)[:count].tolist())
    for entry, rendezvous in due.rendezvous.items():
        if entry < count:
            leases.rendezvous[entry].CopyFrom(rendezvous)
    return count


@lru_cache(maxsize=4096)
def _grant(encoded_line: bytes) -> protocol.Grant:
    """From the line and not the spec, which knows nothing of amended or grown requests."""
    line = log.Line.FromString(encoded_line)
    return protocol.Grant(
        user=line.user,
        queue=line.terms.queue,
        requests=line.terms.shape.requests,
        time_limit_us=line.terms.time_limit_us,
    )


def _without_parameters(spec: model.JobSpec) -> model.JobSpec:
    """Built field by field, because copying a table would cost megabytes with every message."""
    fields = {field.name: value for field, value in spec.ListFields()}
    fields["array"] = model.Array(start=spec.array.start, count=spec.array.count)
    return model.JobSpec(**fields)

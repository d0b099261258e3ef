"""What is simulated: a cluster, the jobs that come to it, and what befalls it. Times count from 0."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from moorage_core.admission import prepare
from moorage_core.columns import U4, Submitted, unpack
from moorage_core.quantities import CPU, GPU
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command

# A time that never comes. Sums of a few still fit in int64.
NEVER = 1 << 60


class Kind:
    """What one user submits, checked once however often it arrives: a job, or the specs of one gang."""

    def __init__(self, user: str, *parts: model.Scheduling) -> None:
        specs = [
            model.JobSpec(command=["simulated"], scheduling=part, joins_gang=index > 0)
            for index, part in enumerate(parts)
        ]
        order = prepare(specs)
        terms = order.terms[unpack(order.terms_index, U4)[0]]
        self.user, self.order = user, order
        self._parts = parts
        # What is decided about this one holds for its copies too.
        self.original = self
        self.queue, self.members = terms.queue, terms.gang_size
        self.limit_us = terms.time_limit_us or NEVER
        self.wants_gpus = any(GPU in one.shape.requests for one in order.terms)

    def of_user(self, user: str) -> "Kind":
        other = copy(self)
        other.user = user
        return other

    def repeated(self, times: int) -> log.Submitted:
        """One order for so many jobs or gangs."""
        if times == 1:
            return self.order
        order, specs = log.Submitted(terms=self.order.terms), Submitted.of(self.order)
        specs = Submitted(*(np.tile(column, times) for column in specs))
        specs._replace(entry=np.arange(specs.entry.size)).write(order)
        return order

    def movable(self) -> "Kind":
        """The same, allowing moves if a job like it can."""
        first = model.Scheduling.FromString(self._parts[0].SerializeToString())
        first.movable = first.gang_min in (0, self.members)
        return Kind(self.user, first, *self._parts[1:])


class Arrival(NamedTuple):
    """One job or gang. The scheduler sees only its kind."""

    at_us: int
    kind: Kind
    run_us: int
    name: str = ""
    # From its lease until it runs, and from a stop order until it is gone.
    start_us: int = 0
    stop_us: int = 0
    exit_code: int = 0


class Fault(NamedTuple):
    """From now on, the node fails every job that starts there; or no longer does."""

    node: str
    is_broken: bool


class Incident(NamedTuple):
    """Something that an operator or a fault does: a command, a fault, or the cancel of all jobs of a name."""

    at_us: int
    action: Callable[[State], Command] | Fault | str
    # Where it was asked for, for messages.
    origin: str


@dataclass(frozen=True)
class Workload:
    # By executor.
    nodes: dict[str, list[model.Node]]
    # Of one instant, the earlier in this list is the older.
    arrivals: list[Arrival]
    # Parents first, each with where it was asked for.
    queues: list[tuple[str, model.Queue]] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    until_us: int = NEVER

    def main_resource(self) -> str:
        """The one that utilisation and shares are measured in."""
        return GPU if any(arrival.kind.wants_gpus for arrival in self.arrivals) else CPU

    def capacity(self, resource: str) -> int:
        return sum(node.capacity.get(resource, 0) for own in self.nodes.values() for node in own)

    def movable(self) -> Self:
        kinds = {kind: kind.movable() for kind in {arrival.kind for arrival in self.arrivals}}
        return replace(self, arrivals=[one._replace(kind=kinds[one.kind]) for one in self.arrivals])

    def jittered(self, most_us: int, seed: int) -> Self:
        """With each arrival later by less than `most_us`."""
        if not most_us:
            return self
        delays = np.random.default_rng(seed).integers(most_us, size=len(self.arrivals)).tolist()
        arrivals = [
            arrival._replace(at_us=arrival.at_us + delay)
            for arrival, delay in zip(self.arrivals, delays, strict=True)
        ]
        return replace(self, arrivals=arrivals)
